"""From a path or an upload to named bytes, within limits. Nothing is ever unpacked to disk."""

import gzip
import io
import os
import tarfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from pydantic import ValidationError

from foresay.domain.errors import InputError
from foresay.domain.event import as_input_error
from foresay.domain.text import clip, well_formed

MAX_BYTES = 100_000_000
MAX_FOLDER_BYTES = 500_000_000
MAX_FILES = 2_000
MAX_ROWS = 200_000

# Excel saves tab-separated text as .txt. An .xls is taken only so that it is refused by name.
DATA_SUFFIXES = (
    ".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".txt", ".xlsx", ".xls", ".tar.gz", ".tgz", ".gz", ".zip",
)  # fmt: skip
ZIP = b"PK\x03\x04"
_GZIP = b"\x1f\x8b"
_DAMAGE = (
    OSError, EOFError, ValueError, OverflowError, RuntimeError,
    zlib.error, tarfile.TarError, zipfile.BadZipFile,
)  # fmt: skip


class Unrecognised(InputError):
    """Not a format that we read, as opposed to a faulty file of one. A folder skips these."""


@dataclass(frozen=True, slots=True)
class File:
    name: str
    data: bytes


@contextmanager
def located(place: str) -> Iterator[None]:
    """Put the file or the row in front of whatever is wrong inside it."""
    try:
        yield
    except (InputError, ValidationError) as error:
        cause = as_input_error(error) if isinstance(error, ValidationError) else error
        raise type(cause)(well_formed(f"{place}: {clip(str(cause), 1000)}"), field=cause.field) from None


def read_file(path: Path) -> File:
    name = well_formed(str(path))
    try:
        with path.open("rb") as stream:
            # A pipe has no size, so the read is bounded too.
            check_size(name, os.fstat(stream.fileno()).st_size)
            data = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{name}: {error.strerror or 'cannot be read'}") from None
    check_size(name, len(data))
    return File(name, data)


def read_folder(folder: Path) -> Iterator[File]:
    """The data files under a folder, in name order, one in memory at a time."""
    paths: list[Path] = []
    for root, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not _is_litter(name)]
        paths += [Path(root, name) for name in names if _is_data(name) and Path(root, name).is_file()]
        _check_count(str(folder), len(paths))
    check_size(str(folder), sum(path.stat().st_size for path in paths), MAX_FOLDER_BYTES)
    return map(read_file, sorted(paths))


def exists(path: Path) -> bool:
    try:
        return path.exists()
    except OSError:
        return False


def stem(name: str) -> str:
    base = PurePosixPath(well_formed(name).replace("\\", "/")).name
    while suffix := next((end for end in DATA_SUFFIXES if base.lower().endswith(end)), None):
        base = base[: -len(suffix)]
    return base or "dataset"


def check_size(name: str, size: int, limit: int | None = None) -> None:
    if size > (limit := limit or MAX_BYTES):
        raise InputError(f"{name}: holds more than the limit of {limit / 1e6:g} MB")


def check_rows(count: int) -> None:
    if count > MAX_ROWS:
        raise InputError(f"has more than the limit of {MAX_ROWS:,} rows")


def unpacked(file: File) -> Sequence[File]:
    """The data files in a gzip, tar or zip archive, or else the file itself. Only one level is opened."""
    try:
        if file.data.startswith(_GZIP):
            with gzip.GzipFile(fileobj=io.BytesIO(file.data)) as stream:
                file = File(file.name, stream.read(MAX_BYTES + 1))
            check_size(file.name, len(file.data))
        if file.data[257:262] == b"ustar" and b"\0" in file.data[:257]:
            return _tar_members(file)
        return _zip_members(file) if file.data.startswith(ZIP) else [file]
    except _DAMAGE as error:
        raise InputError(f"{file.name}: is a damaged archive ({clip(ascii(error), 100)})") from None


def _tar_members(file: File) -> list[File]:
    found = []
    size = 0
    with tarfile.open(fileobj=io.BytesIO(file.data), mode="r:") as archive:
        for count, member in enumerate(archive, 1):
            _check_count(file.name, count)
            # A sparse member is larger than the archive that holds it.
            check_size(file.name, size := size + max(member.size, 0))
            if member.isfile() and _is_data(member.name) and (stream := archive.extractfile(member)):
                found.append(File(well_formed(f"{file.name}/{member.name}"), stream.read()))
    return found


def _zip_members(file: File) -> list[File]:
    with zipfile.ZipFile(io.BytesIO(file.data)) as archive:
        members = checked_members(archive, file.name)
        if "[Content_Types].xml" in archive.namelist():
            return [file]
        return [
            File(f"{file.name}/{member.filename}", archive.open(member).read(member.file_size))
            for member in sorted(members, key=lambda member: member.filename)
            if _is_data(member.filename)
        ]


def checked_members(archive: zipfile.ZipFile, name: str, limit: int | None = None) -> list[zipfile.ZipInfo]:
    """zipfile stops at a member's declared size, so the declared sizes bound what can come out."""
    members = archive.infolist()
    _check_count(name, len(members))
    check_size(name, sum(member.file_size for member in members), limit)
    # The other methods are inflated whole before that size is looked at.
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        raise InputError(f"{name}: uses a compression method other than deflate")
    return members


def _check_count(name: str, count: int) -> None:
    if count > MAX_FILES:
        raise InputError(f"{name}: holds more than the limit of {MAX_FILES:,} files")


def _is_data(name: str) -> bool:
    path = PurePosixPath(name)
    prose = path.name.lower() in ("readme.txt", "license.txt", "notes.txt")
    return name.lower().endswith(DATA_SUFFIXES) and not prose and not any(map(_is_litter, path.parts))


def _is_litter(name: str) -> bool:
    """Hidden files, and what Office and macOS leave beside real ones."""
    return name.startswith((".", "~$", "__MACOSX"))
