"""Checks a path that the user has named for output, and writes to it."""

import os
from collections.abc import Iterable
from pathlib import Path

from foresay.domain.errors import FieldError


def check_writable(path: Path | None, field: str = "out", inputs: Iterable[object] = ()) -> None:
    """Refuse an output path that cannot be written, or that is one of the command's `inputs`.

    Call it before anything is spent.
    """
    if path is None:
        return
    if path.is_dir() or not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise FieldError(field, f"cannot write a file at {path}")
    read = {os.path.realpath(name) for name in inputs if isinstance(name, str)}
    if path.is_file() and os.path.realpath(path) in read:
        raise FieldError(field, f"{path} is also an input, and would be overwritten")


def write_file(path: Path, content: bytes) -> None:
    """Write an output file, replacing any old one atomically."""
    from foresay.storage.local import write_atomically

    check_writable(path)
    if path.exists() and not path.is_file():
        # A pipe or a device must be written to, not replaced.
        path.write_bytes(content)
    else:
        write_atomically(path.resolve(), content)
