"""Checks a variant's `command`, and finds the code, data and keys in its folder."""

import os
import shlex
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from dotenv import dotenv_values

from foresay.domain.errors import FieldError
from foresay.domain.text import is_secret

_CODE_AND_PROMPTS = (
    *(".py", ".js", ".mjs", ".ts", ".sh", ".rb", ".r", ".jl", ".go", ".rs", ".java", ".pl", ".php"),
    *(".txt", ".md", ".yaml", ".yml", ".j2", ".jinja", ".prompt"),
)
_DATA = (".json", ".jsonl", ".toml", ".ini", ".cfg", ".csv", ".tsv")
_NOT_ITS_OWN = ("node_modules", "__pycache__", "logs", "target", "site-packages")
_MOST_FILES, _MOST_FOLDERS, _MOST_BYTES = 500, 500, 1_000_000


def check_command(command: str) -> None:
    """Raise `InputError` unless a command can be split into words. No shell reads it."""
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise FieldError("command", str(error)) from None
    if not words or "\0" in command or os.name != "posix":
        raise FieldError("command", "it needs a program to run, on Linux, macOS or WSL")


def code_in(folder: Path) -> list[Path]:
    """Return the code and prompts under a command's folder, which tell one version of it from another."""
    return files_in(folder, _CODE_AND_PROMPTS)


def data_in(folder: Path) -> list[Path]:
    """Return the settings and tables there that its code names. It may read them, or write them."""
    code = b"".join(file.read_bytes() for file in code_in(folder))
    return [file for file in files_in(folder, _DATA) if os.fsencode(file.name) in code]


def files_in(folder: Path, suffixes: tuple[str, ...] = ("",)) -> list[Path]:
    """Return the first small files under a folder, apart from installed packages and logs."""
    if not folder.is_dir():
        raise FieldError("command", f"its folder, {folder}, is not there")

    def walk() -> Iterator[Path]:
        for root, folders, names in islice(os.walk(folder), _MOST_FOLDERS):
            own = (name for name in folders if name[0] != "." and name not in _NOT_ITS_OWN)
            folders[:] = sorted(name for name in own if not Path(root, name, "pyvenv.cfg").exists())
            paths = (Path(root, name) for name in sorted(names) if name.lower().endswith(suffixes))
            yield from (path for path in paths if path.is_file() and path.stat().st_size <= _MOST_BYTES)

    return list(islice(walk(), _MOST_FILES))


def keys_in_dotenv(folder: Path) -> dict[str, str]:
    """Return the keys that a folder's `.env` holds, by name."""
    # Names and keys are ASCII in any encoding.
    values = dotenv_values(folder / ".env", interpolate=False, encoding="latin-1")
    return {name: value for name, value in values.items() if value and is_secret(name)}
