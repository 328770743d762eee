"""TOML tables that ship with the package and that a user's file in the store extends."""

import tomllib
from importlib.resources import files
from typing import Any

from foresay.domain.errors import InputError
from foresay.storage.protocols import Blobs

USER_TABLES = ("models.toml", "dashboards.toml")


def packaged_text(package: str, name: str) -> str:
    return files(package).joinpath(name).read_text(encoding="utf-8")


def decode_text(data: bytes, origin: str) -> str:
    """UTF-8, or the UTF-16 that Windows tools write, with Unix line ends."""
    try:
        text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{origin}: is not UTF-8 text; save it as UTF-8") from None
    return text.replace("\r\n", "\n")


def read_toml(text: str, origin: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{origin}: is not valid TOML: {error}") from None


def user_table(blobs: Blobs, name: str) -> dict[str, Any]:
    origin = blobs.location(name)
    return read_toml(decode_text(blobs.get(name) or b"", origin), origin)
