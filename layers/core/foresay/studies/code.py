"""Finds the files that a user's forecaster needs, and the keys that they hold."""

import re
from pathlib import Path

from foresay.domain.errors import InputError
from foresay.domain.text import is_secret
from foresay.domain.variant import Variant
from foresay.forecasting.commands import code_in, files_in
from foresay.forecasting.registry import file_of, folder_of, imports_of

_ASSIGNED = re.compile(r"""(\w{1,80})["']? {0,9}[:=] {0,9}["']?([\w+/=.-]{16,400})""", re.ASCII)
_QUOTED_FILE = re.compile(
    r"""["'](?:[\w.-]{1,80}/){0,9}([\w-]{1,80}\.(?:txt|md|j2|jinja|ya?ml|toml|csv|json))["']"""
)
_MOST_NAMED = 5


def files_of(variant: Variant) -> tuple[Path, list[Path]]:
    """Return the folder of a forecaster's file or command, and the files under it that it may read.

    Those are its code, the modules that it imports, and the files and folders that it names.
    """
    file = file_of(variant.forecaster)
    home = file.parent if file else folder_of(variant.forecaster)
    if not (file or home).exists():
        raise InputError(f"variant {variant.name}: its code is no longer at {file or home}", field="run")
    found = [file] if file else code_in(home)
    others = {path: path.relative_to(home) for path in files_in(home) if path not in found}
    for each in found:
        text, imported = each.read_text(errors="replace"), _imported(each)
        for path, inside in list(others.items()):
            module, folder = inside.parts[0].removesuffix(".py"), inside.parent.name
            is_in_a_named_folder = folder and re.search(f"[\"'/]{re.escape(folder)}[\"'/]", text)
            is_named = path.suffix and (path.name in text or is_in_a_named_folder)
            is_needed = module in imported if path.suffix == ".py" else is_named
            if is_needed:
                found.append(path)
                del others[path]
    return home, found


def named_but_missing(files: list[Path]) -> list[str]:
    """Return the prompts and data files that some Python code names, and that are not among its files."""
    code = " ".join(file.read_text(errors="replace") for file in files if file.suffix == ".py")
    return sorted(set(_QUOTED_FILE.findall(code)) - {file.name for file in files})[:_MOST_NAMED]


def keys_in(text: str) -> set[str]:
    """Return what some code or settings assign to a name such as `api_key`, if that looks like a key."""
    assigned = (value for name, value in _ASSIGNED.findall(text) if is_secret(name))
    return {value for value in assigned if any(map(str.isdigit, value))}


def may_hold_keys(path: Path) -> bool:
    """Say whether a file is of the kinds that people keep keys in."""
    return path.name.startswith(".") or (path.suffix != ".py" and is_secret(path.name))


def _imported(file: Path) -> set[str]:
    try:
        return {name.partition(".")[0] for name in imports_of(file)} if file.suffix == ".py" else set()
    except (SyntaxError, ValueError):
        return set()
