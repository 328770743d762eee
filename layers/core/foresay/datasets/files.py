"""Reads files, folders and archives as bytes or text, within size limits. Nothing is unpacked to disk."""

import gzip
import io
import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from pydantic import ValidationError

from foresay.datasets.options import DEFAULT_OPTIONS, ReadOptions
from foresay.domain.errors import InputError, flag, notice
from foresay.domain.event import as_input_error
from foresay.domain.text import well_formed
from foresay.storage.text_files import NotTextError, decode_bytes

MAX_BYTES = 100_000_000
MAX_FOLDER_BYTES = 500_000_000
MAX_FILES = 2_000
MAX_ROWS = 200_000

# Excel saves tab-separated text as .txt.
DATA_SUFFIXES = (
    ".parquet", ".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods",
    ".tar.gz", ".tgz", ".gz", ".zip",
)  # fmt: skip
DAMAGED = "is damaged, cut short or locked by a password; download or save it again"
PARQUET = b"PAR1"
ZIP = b"PK\x03\x04"
XLS = b"\xd0\xcf\x11\xe0"
_GZIP = b"\x1f\x8b"
_ARCHIVE_ERRORS = (
    OSError, EOFError, ValueError, OverflowError, RuntimeError,
    zlib.error, tarfile.TarError, zipfile.BadZipFile,
)  # fmt: skip

_JSON_START = re.compile(r'^\s*(?:\{\s*(?:["\'}]|$)|\[\s*(?:[\[\]{]|$))')


class UnknownFormatError(InputError):
    """The file is in no format that Foresay reads. In a folder, such a file is skipped with a warning."""


@dataclass(frozen=True, slots=True)
class File:
    """A file's bytes, with the name to show in messages."""

    name: str
    data: bytes


@contextmanager
def located(place: str) -> Iterator[None]:
    """Prefix any input error raised inside the block with a place, such as a file name or "row 3"."""
    try:
        yield
    except (InputError, ValidationError) as error:
        cause = as_input_error(error) if isinstance(error, ValidationError) else error
        raise cause.at(place) from None


def read_file(path: Path) -> File:
    """Read a whole file. One that is unreadable or over the size limit raises `InputError`."""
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
    """Read the data files under a folder in name order, one at a time."""
    paths: list[Path] = []
    for root, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not _is_hidden(name)]
        paths += [Path(root, name) for name in names if _is_data(name) and Path(root, name).is_file()]
        _check_count(str(folder), len(paths))
    check_size(str(folder), sum(path.stat().st_size for path in paths), MAX_FOLDER_BYTES)
    return map(read_file, sorted(paths))


def exists(path: Path) -> bool:
    """Say whether a path exists. A name that is too long to be a path does not."""
    try:
        return path.exists()
    except OSError:
        return False


def stem(name: str) -> str:
    """Return a file's name without its folder and data suffixes: "a/b.csv.gz" gives "b"."""
    base = PurePosixPath(well_formed(name).replace("\\", "/")).name
    while base.lower().endswith(DATA_SUFFIXES):
        base = base[: -max(len(end) for end in DATA_SUFFIXES if base.lower().endswith(end))]
    return base or "dataset"


def check_size(name: str, size: int, limit: int | None = None) -> None:
    """Refuse a size in bytes that is over the limit, which is `MAX_BYTES` by default."""
    limit = limit or MAX_BYTES
    if size > limit:
        raise InputError(f"{name}: holds more than the limit of {limit / 1e6:g} MB")


def check_rows(count: int) -> None:
    """Refuse a number of rows that is over `MAX_ROWS`."""
    if count > MAX_ROWS:
        raise InputError(f"has more than the limit of {MAX_ROWS:,} rows")


def unpacked(file: File) -> Sequence[File]:
    """Return the data files in a gzip, tar or zip archive, or else the file itself.

    An archive inside an archive is not opened.
    """
    try:
        if file.data.startswith(_GZIP):
            with gzip.GzipFile(fileobj=io.BytesIO(file.data)) as stream:
                file = File(file.name, stream.read(MAX_BYTES + 1))
            check_size(file.name, len(file.data))
        if file.data[257:262] == b"ustar" and b"\0" in file.data[:257]:
            return _tar_members(file)
        return _zip_members(file) if file.data.startswith(ZIP) else [file]
    except _ARCHIVE_ERRORS:
        raise InputError(f"{file.name}: {DAMAGED}") from None


def _tar_members(file: File) -> list[File]:
    found = []
    size = 0
    with tarfile.open(fileobj=io.BytesIO(file.data), mode="r:") as archive:
        for count, member in enumerate(archive, 1):
            _check_count(file.name, count)
            # A sparse member is larger than the archive that holds it.
            size += max(member.size, 0)
            check_size(file.name, size)
            stream = archive.extractfile(member) if member.isfile() else None
            if stream and _is_data(member.name):
                found.append(File(well_formed(f"{file.name}/{member.name}"), stream.read()))
    return found


def _zip_members(file: File) -> list[File]:
    with zipfile.ZipFile(io.BytesIO(file.data)) as archive:
        members = checked_members(archive, file.name)
        # An .xlsx or .ods workbook is a zip too, and is read whole.
        if {"[Content_Types].xml", "META-INF/manifest.xml"} & set(archive.namelist()):
            return [file]
        return [
            File(f"{file.name}/{member.filename}", archive.open(member).read(member.file_size))
            for member in sorted(members, key=lambda member: member.filename)
            if _is_data(member.filename)
        ]


def checked_members(archive: zipfile.ZipFile, name: str, limit: int | None = None) -> list[zipfile.ZipInfo]:
    """List a zip's members, refusing an archive that has too many or unpacks to more than the limit."""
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
    return name.lower().endswith(DATA_SUFFIXES) and not prose and not any(map(_is_hidden, path.parts))


def _is_hidden(name: str) -> bool:
    """Say whether a file is hidden, or is one that Office or macOS leaves beside the real ones."""
    return name.startswith((".", "~$", "__MACOSX"))


def read_text(data: bytes, options: ReadOptions = DEFAULT_OPTIONS, name: str = "the file") -> str:
    """Decode a data file, dropping any byte order mark, NUL padding and code fence.

    If the encoding had to be guessed, `options.warn` gets a line that says so about `name`.
    """
    try:
        text, guessed = decode_bytes(data, options.encoding)
    except NotTextError:
        raise UnknownFormatError(
            "is not a text file or a workbook; if it is text, give its " + flag("encoding"), field="encoding"
        ) from None
    if guessed and options.warn:
        options.warn(
            notice(
                "guessed_encoding",
                f"{name}: is not Unicode, so it was read as {guessed}; "
                + flag("encoding")
                + " overrides that",
                encoding=guessed,
            )
        )
    text = _unfenced(text.replace("\0", "").lstrip("\ufeff").rstrip("\x1a"))
    if not text.strip():
        raise UnknownFormatError("is empty")
    if text.startswith("version https://git-lfs"):
        raise UnknownFormatError("is a Git LFS pointer, not the data; fetch it with `git lfs pull`")
    return text


def _unfenced(text: str) -> str:
    """Remove the code fence around text copied from a chat, keeping the line numbers as they were."""
    opening = re.match(r"\s*```\w*", text)
    return text[opening.end() :].rstrip().removesuffix("```") if opening else text


def is_json(text: str) -> bool:
    """Say whether text starts like a JSON object or list."""
    return bool(_JSON_START.match(text))


def content_of(file: File, options: ReadOptions = DEFAULT_OPTIONS) -> bytes | str:
    """Return the bytes of a workbook or Parquet as they are, and any other file as text."""
    return (
        file.data if file.data.startswith((ZIP, XLS, PARQUET)) else read_text(file.data, options, file.name)
    )
