"""A pack's file format: a zip of JSON, with one member of each kind for every chunk of the run.

    study.json, README.txt        what it holds, and the versions
    run.json, answers.json        the variants, and the questions with their results
    scores.json, report.html
    forecasts/N.jsonl, traces/N.jsonl, tasks/N.json, journal/N.jsonl
    code/VARIANT/…, store/…       users' forecasters, and the tables and manifests of the store

A pack is outside input, so its names and sizes are checked before any of it is read.
"""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import IO, TypeVar

import ijson
import orjson

from foresay.backtest.records import RunStatus
from foresay.backtest.store import Slot
from foresay.domain.errors import InputError, Notice, StoreError, notice
from foresay.domain.forecast import Forecast
from foresay.domain.question import Case
from foresay.domain.records import FORMAT, decode

PACK_FORMAT = 1
IMPORTED = "imported from a pack"
"""The title of a run that came from one."""
ANSWERS = "answers.json"
MAX_MEMBER_BYTES, MAX_SWELLING, MAX_MEMBERS = 256_000_000, 200, 20_000
_ALWAYS_ALLOWED_BYTES = 20_000_000

_ENCRYPTED = 0x1

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class _Version:
    """What `study.json` holds in every format."""

    pack_format: int


@dataclass(frozen=True, slots=True)
class Contents:
    """What `study.json` says of a pack."""

    pack_format: int
    run_id: str
    versions: dict[str, str] = field(default_factory=dict)
    variants: tuple[str, ...] = ()
    n_forecasts: int = 0
    n_replies: int = 0
    n_sources: int = 0
    code: tuple[str, ...] = ()
    has_text: bool = True
    """False if the replies and the evidence were left out, so that it can be scored but not rerun."""


@dataclass(frozen=True, slots=True)
class PackedForecast:
    """A forecast, with its place in the run and the attempt that made it."""

    slot: tuple[int, int, int]
    attempt: int
    forecast: Forecast

    @property
    def place(self) -> Slot:
        return Slot(*self.slot)


class Pack:
    """An open pack."""

    def __init__(self, archive: zipfile.ZipFile, size: int) -> None:
        self._archive, members = archive, archive.infolist()
        self.names = dict.fromkeys(member.filename for member in members if not member.is_dir())
        for name in self.names:
            if name.startswith("/") or ".." in PurePosixPath(name).parts or set(name) & set("\\:\0"):
                raise InputError(f"holds a path that leaves its folder: {name[:100]!r}")
        sizes = [member.file_size for member in members]
        too_large = max(sizes, default=0) > MAX_MEMBER_BYTES or sum(sizes) > max(
            MAX_SWELLING * size, _ALWAYS_ALLOWED_BYTES
        )
        if too_large or len(sizes) > MAX_MEMBERS:
            raise InputError(
                f"swells past the limit: {MAX_MEMBERS:,} files of {MAX_MEMBER_BYTES:,} bytes each, and"
                f" {MAX_SWELLING} times its own size"
            )
        if any(member.flag_bits & _ENCRYPTED for member in members):
            raise InputError("is locked by a password, which a pack never is")
        found = self.record(_Version, "study.json").pack_format
        if found > PACK_FORMAT:
            raise InputError(f"has format {found}; upgrade Foresay to open it")
        self.contents = self.record(Contents, "study.json")

    def read(self, name: str) -> bytes:
        """Return one member."""
        with self._open(name) as member:
            # A size that the zip understates must not be read past.
            return member.read(self._archive.getinfo(name).file_size + 1)

    def cases(self) -> Iterator[Case]:
        """Yield the questions with their results, one at a time."""
        with self._open(ANSWERS) as member:
            for stored in stored_cases(member):
                yield _decoded(Case, b'{"format":%d,%s' % (FORMAT, stored[1:]), ANSWERS)

    def _open(self, name: str) -> IO[bytes]:
        if name not in self.names:
            raise InputError(f"is not a whole pack: it lacks {name}")
        return self._archive.open(name)

    def record(self, kind: type[T], name: str) -> T:
        """Return the record that a member holds."""
        return _decoded(kind, self.read(name), name)

    def records(self, kind: type[T], name: str) -> list[T]:
        """Return the record on each of a member's lines."""
        return [_decoded(kind, line, name) for line in self.read(name).splitlines()]


def stored_cases(answers: IO[bytes]) -> Iterator[bytes]:
    """Yield the JSON of each case in a run's answers, without holding the others."""
    try:
        yield from map(orjson.dumps, ijson.items(answers, "cases.item", use_float=True))
    except (ijson.JSONError, orjson.JSONEncodeError):
        raise InputError(f"{ANSWERS}: is damaged") from None


@contextmanager
def open_pack(path: Path) -> Iterator[Pack]:
    """Open a pack, and name it in any error that comes of reading it."""
    try:
        with zipfile.ZipFile(path) as archive:
            yield Pack(archive, path.stat().st_size)
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise InputError(f"{path}: is not a pack, or is damaged ({error})", field="pack") from None
    except (FileNotFoundError, IsADirectoryError) as error:
        raise InputError(f"{path}: {error.strerror}", field="pack") from None
    except InputError as error:
        raise InputError(f"{path}: {error}", field="pack") from None


def _decoded(kind: type[T], stored: bytes, name: str) -> T:
    try:
        return decode(kind, stored)
    except StoreError as error:
        raise InputError(f"{name}: {error}") from None


def unfinished_warnings(status: str) -> list[Notice]:
    """Return the warning on a pack of a run with this status, unless it is complete."""
    text = f"the run is {status}, so its scores are no result"
    return [] if status == RunStatus.COMPLETE else [notice("unfinished", text)]
