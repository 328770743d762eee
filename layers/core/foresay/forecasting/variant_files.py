"""Where variants, prompts and forecasters' files are found, and who may name which."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from foresay.domain.errors import InputError
from foresay.storage.protocols import Blobs

MAX_FILE_BYTES = 200_000
_STORED = "variants/"


@dataclass(frozen=True, slots=True)
class VariantFiles:
    """The files that one caller's variants may come from."""

    read: Callable[[str], bytes | None]
    """It returns a variant's or a prompt's bytes, or None for a file that this caller may not name."""
    locate: Callable[[str], Path]
    """It returns the full path of a forecaster's file."""
    listed: Callable[[], list[str]]
    """It returns the names of the variant files that an operator has put in place."""
    may_name_code: bool = False
    """False for anything that came over HTTP. A variant file that `read` returns may always name code."""


@dataclass(frozen=True, slots=True)
class VariantFolders:
    """The two folders that only an operator writes to: the store's `variants`, and the deployed one."""

    blobs: Blobs
    home: Path
    deployed: Path

    def stored(self, *, may_name_code: bool = False) -> VariantFiles:
        """Return the files in these two folders."""
        return VariantFiles(self._read_stored, self._stored_path, self._listed, may_name_code)

    def own(self) -> VariantFiles:
        """Return any file on this machine, and failing that those in these two folders."""
        return VariantFiles(self._read_own, self._own_path, self._listed, may_name_code=True)

    def _listed(self) -> list[str]:
        names = [key.removeprefix(_STORED) for key in self.blobs.keys(_STORED)]
        names += [path.name for path in self.deployed.glob("*.toml")]
        return sorted({name for name in names if name.endswith(".toml")})

    def _read_stored(self, name: str) -> bytes | None:
        plain = name.isascii() and name.isprintable() and len(name) < 200 and not name.startswith("/")
        if not plain or ".." in name or "\\" in name:
            return None
        stored = self.blobs.get(f"{_STORED}{name}")
        return _read(self.deployed / name) if stored is None else stored

    def _read_own(self, name: str) -> bytes | None:
        own = _read(Path(name))
        return self._read_stored(name) if own is None else own

    def _stored_path(self, name: str) -> Path:
        stored = self.home / _STORED / name
        return stored if stored.is_file() else self.deployed / name

    def _own_path(self, name: str) -> Path:
        own, stored = Path(name).absolute(), self._stored_path(name)
        return stored if stored.is_file() and not own.is_file() else own


def _read(path: Path) -> bytes | None:
    try:
        with path.expanduser().open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except (OSError, ValueError, RuntimeError):
        return None
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"{path}: is larger than {MAX_FILE_BYTES:,} bytes")
    return content
