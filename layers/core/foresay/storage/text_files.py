"""Turns files into text and TOML: those that ship with the package, and the user's own."""

import logging
import tomllib
from importlib.resources import files
from typing import Any

from foresay.domain.errors import InputError
from foresay.storage.protocols import Blobs

USER_TABLES = ("models.toml", "dashboards.toml", "priors.toml")

# What spreadsheets and editors save in. Each further candidate makes a short file easier to misread.
_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_WINDOWS = ("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256")
_EAST_ASIAN = ("cp932", "cp949", "gb18030", "big5hkscs")
# Text pasted from a terminal holds these, and chardet would take a short file with them for binary.
_PASTED_CODES = bytes.maketrans(b"\x07\x08\x1b", b"   ")


class NotTextError(InputError):
    """The bytes are not text in any encoding, as with an image."""


def decode_bytes(data: bytes, encoding: str | None = None) -> tuple[str, str | None]:
    """Decode a file in the given encoding, or else in the one that chardet detects.

    Returns the text, and the encoding's name if it was a guess, which is when the file is not Unicode.
    """
    import chardet

    candidates = _UNICODE + _WINDOWS + _EAST_ASIAN
    taken = encoding or chardet.detect(
        data.translate(_PASTED_CODES),
        max_bytes=len(data) + 1, include_encodings=candidates, compat_names=False,
    )["encoding"]  # fmt: skip
    if taken is None:
        raise NotTextError("is not a text file")
    try:
        text = data.decode(taken)
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(f"line {line}: is not valid {taken}; save the file as UTF-8") from None
    return text, None if encoding or taken in _UNICODE else taken


def packaged_text(package: str, name: str) -> str:
    """Read a text file that ships inside a package."""
    return files(package).joinpath(name).read_text(encoding="utf-8")


def decode_settings(data: bytes, origin: str) -> str:
    """Decode a user's settings or prompt file, with Unix line ends. `origin` names it in messages."""
    try:
        text, guessed = decode_bytes(data)
    except InputError as error:
        raise InputError(f"{origin}: {error}") from None
    if guessed:
        logging.getLogger(__name__).warning("%s: was read as %s; save it as UTF-8", origin, guessed)
    return text.replace("\r\n", "\n")


def read_toml(text: str, origin: str) -> dict[str, Any]:
    """Parse TOML text. `origin` names the file in errors."""
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{origin}: is not valid TOML: {error}") from None


def user_table(blobs: Blobs, name: str) -> dict[str, Any]:
    """Read one of the user's TOML files from the store. A missing file gives an empty table."""
    origin = blobs.location(name)
    data = blobs.get(name)
    return read_toml(decode_settings(data, origin), origin) if data else {}
