"""Reads the text and TOML files that ship with the package, and the user's files that extend them."""

import logging
import tomllib
from importlib.resources import files
from typing import Any

from foresay.domain.encoding import decode_bytes
from foresay.domain.errors import InputError
from foresay.storage.protocols import Blobs

USER_TABLES = ("models.toml", "dashboards.toml", "priors.toml")


def packaged_text(package: str, name: str) -> str:
    """Read a text file that ships inside a package."""
    return files(package).joinpath(name).read_text(encoding="utf-8")


def decode_text(data: bytes, origin: str) -> str:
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
    return read_toml(decode_text(data, origin), origin) if data else {}
