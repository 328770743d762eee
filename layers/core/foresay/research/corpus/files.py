"""Streams documents from a user's files: JSON Lines, CSV, Parquet or WARC, gzipped or not."""

import csv
import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import IO, Any

import chardet

from foresay.datasets.cases import abbreviate
from foresay.datasets.cells import is_blank, read_date
from foresay.datasets.files import MAX_BYTES, PARQUET, ZIP, located, read_file, read_text
from foresay.datasets.options import NeedsOptionError, ReadOptions
from foresay.datasets.parquet import parquet_sheet
from foresay.datasets.sheets import Layout, Sheet, candidate_sheets, find_headers
from foresay.datasets.syntax import read_json, records
from foresay.datasets.tables import plain_rows, sheets_of
from foresay.domain.document import Document
from foresay.domain.errors import FieldError, InputError, column_flag, notice
from foresay.domain.names import field_named, match_fields
from foresay.domain.text import clip, well_formed
from foresay.research.extract import main_text
from foresay.services.search.provider import MAX_URL_CHARS

MAX_DOCUMENT_CHARS = 1_000_000
_MAX_RECORD_BYTES = 8 * MAX_DOCUMENT_CHARS
_FIELDS = ("observed_at", "published_at", "url", "title", "text")
_SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".parquet", ".warc", ".wet", ".xlsx")
# An API's reply, which lists its documents under one of these keys.
_WRAPPED = re.compile(r'\{[^{\[]{0,2000}"(articles|documents|results|data|items)"\s{0,9}:\s{0,9}\[\s{0,99}\{')
_BAD_ROWS_LISTED, _HEAD_BYTES = 20, 200_000

_Record = tuple[str, Any]


@dataclass
class DocumentFiles:
    """Reads files as documents, and keeps a list of the rows that gave none."""

    options: ReadOptions
    now: datetime
    trust_published: bool = False
    """The user's word that a text is as it was when it was published."""
    n_bad: int = 0
    bad_rows: list[str] = field(default_factory=list)

    def documents(self, paths: Sequence[Path]) -> Iterator[Document]:
        """Yield the documents in these files, and in the files under these folders."""
        for path in [file for each in paths for file in _files_at(each)]:
            with located(str(path)):
                try:
                    yield from self._in_file(path)
                except UnicodeError:
                    raise NeedsOptionError("is not all in one encoding", advice="give --encoding") from None
                except (OSError, EOFError, zlib.error, csv.Error) as error:
                    raise InputError(
                        f"cannot be read to its end ({error}); what came before was added"
                    ) from None

    def _in_file(self, path: Path) -> Iterator[Document]:
        for count, (place, record) in enumerate(self._records(path)):
            try:
                yield self._document(record)
            except InputError as error:
                if isinstance(error, NeedsOptionError) and not count:
                    raise
                self.n_bad += 1
                self.bad_rows += [f"{path}: {place}: {error}"][: _BAD_ROWS_LISTED - len(self.bad_rows)]

    def _document(self, record: Any) -> Document:
        if not isinstance(record, Mapping):
            raise InputError(str(record) if isinstance(record, Exception) else "is not a JSON object")
        nested = ((key, inner) for key, inner in record.items() if isinstance(inner, dict))
        lifted = {f"{key}.{name}": value for key, inner in nested for name, value in inner.items()}
        record = {**lifted, **record}
        names = match_fields(list(record), _FIELDS, self.options.columns)
        given = {ours: _as_text(record[theirs], ours, theirs) for ours, theirs in names.items()}
        url, title, text = (given.get(name, "") for name in _FIELDS[2:])
        stated = "observed_at" if given.get("observed_at") or "published_at" not in given else "published_at"
        is_dated = field_named(names.get(stated, "")) == "published_at"
        if stated not in names or (stated == "published_at" and not self.trust_published):
            problem = "has no observed_at, which is when that very text was captured"
            advice = (
                "give --column observed_at=NAME or, if no text was edited after it was published,"
                " --trust-published"
            )
            if "observed_at" in names:
                raise InputError(f"{problem}; {advice}")
            raise NeedsOptionError(problem, advice=advice)
        if not (title or text):
            error = NeedsOptionError("has no text or title", advice="give --column text=NAME")
            raise InputError(error.problem) if names.keys() & {"title", "text"} else error
        if len(text) > MAX_DOCUMENT_CHARS or len(url) > MAX_URL_CHARS:
            raise InputError(
                f"is over the limit of {MAX_DOCUMENT_CHARS:,} characters, or {MAX_URL_CHARS:,} for a URL"
            )
        when = read_date(given[stated], names[stated], self.options.day_first)
        if when.first > self.now:
            raise InputError(f"{names[stated]}: {given[stated][:40]} is in the future")
        return Document(url.partition("#")[0], clip(title, 300), text, when.last, is_dated)

    def _records(self, path: Path) -> Iterator[_Record]:
        with _opened(path) as stream:
            head = stream.read(_HEAD_BYTES)
        if head.startswith(b"WARC/"):
            return _captures(path)
        if head.startswith((PARQUET, ZIP)):
            return self._rows(
                [parquet_sheet(path)] if head.startswith(PARQUET) else sheets_of(read_file(path).data)
            )
        guess = chardet.detect(head)["encoding"] or "ascii"
        encoding = self.options.encoding or ("utf-8-sig" if guess.lower() in ("ascii", "utf-8") else guess)
        start = head.decode(encoding, "ignore").lstrip()
        wrapped = _WRAPPED.match(start)
        if start.startswith("[") or wrapped:
            with _opened(path) as stream:
                values = read_json(read_text(stream.read(MAX_BYTES + 1), self.options))
            return (row for value in values for row in records([value], wrapped[1] if wrapped else ""))
        if start.startswith("{"):
            return _json_lines(path, encoding)
        return self._rows(candidate_sheets(partial(_lines, path, encoding)))

    def _rows(self, sheets: Sequence[Sheet]) -> Iterator[_Record]:
        layouts = [Layout(_FIELDS, required=("title",), marker="title"), Layout(_FIELDS, required=("text",))]
        for header in find_headers(sheets, layouts, self.options.columns):
            if "text" not in header.names and header.unread and self.options.warn:
                unread = abbreviate(header.unread, 20)
                self.options.warn(
                    notice(
                        "only_titles",
                        f"only titles are kept; if one of {unread} is the text, give --column text=NAME",
                    )
                )
            for number, cells in plain_rows(header, list(header.names), 10**9, has_prose=True):
                yield header.sheet.place(number), dict(zip(header.names.values(), cells, strict=True))


def _as_text(value: object, field: str, key: str) -> str:
    """Return a JSON value or a cell as text. A list is its paragraphs."""
    if isinstance(value, dict):
        inner = f"{key}.{next(iter(value), 'KEY')}"
        raise FieldError(key, "is an object, not text", advice="give " + column_flag(field, inner))
    text = "\n\n".join(map(str, value)) if isinstance(value, list) else str(value or "")
    return "" if len(text) < 9 and is_blank(text) else well_formed(text).strip()


def _files_at(path: Path) -> list[Path]:
    if not path.exists():
        raise InputError(f"{path}: no such file or folder", field="path")
    under = (
        each for each in path.rglob("[!.]*") if each.name.lower().removesuffix(".gz").endswith(_SUFFIXES)
    )
    found = sorted(under) if path.is_dir() else [path]
    if not found:
        raise InputError(f"{path}: holds no file that ends in {', '.join(_SUFFIXES)}", field="path")
    return found


def _opened(path: Path) -> IO[bytes]:
    with path.open("rb") as file:
        is_gzip = file.read(2) == b"\x1f\x8b"
    opened: Any = gzip.open(path) if is_gzip else path.open("rb")  # noqa: SIM115
    return opened  # type: ignore[no-any-return]


def _lines(path: Path, encoding: str) -> Iterator[str]:
    with io.TextIOWrapper(_opened(path), encoding, newline="") as text:
        for line in iter(partial(text.readline, _MAX_RECORD_BYTES), ""):
            if len(line) == _MAX_RECORD_BYTES:
                raise InputError(f"has a line that is over the limit of {_MAX_RECORD_BYTES:,} characters")
            yield line


def _json_lines(path: Path, encoding: str) -> Iterator[_Record]:
    for number, line in enumerate(_lines(path, encoding), 1):
        if line.strip():
            try:
                record = json.loads(line)
            except (ValueError, RecursionError):
                record = InputError("is not JSON")
            yield f"line {number}", record


def _captures(path: Path) -> Iterator[_Record]:
    """Yield the pages in a web archive, each with the time of its crawl."""
    from warcio.archiveiterator import ArchiveIterator
    from warcio.exceptions import ArchiveLoadFailed

    with _opened(path) as stream:
        try:
            for number, record in enumerate(ArchiveIterator(stream), 1):
                http, about = record.http_headers, record.rec_headers
                kind = (http or about).get_header("Content-Type") or ""
                is_a_page = record.rec_type in ("response", "resource", "conversion") and (
                    "html" in kind or "text/plain" in kind
                )
                if is_a_page and (not http or http.get_statuscode() == "200"):
                    page = main_text(record.content_stream().read(_MAX_RECORD_BYTES), kind)
                    named = {
                        "url": about.get_header("WARC-Target-URI"),
                        "observed_at": about.get_header("WARC-Date"),
                    }
                    yield f"record {number}", named | {"title": page.title, "text": page.text}
        except ArchiveLoadFailed:
            raise InputError("is a damaged WARC file; what came before the damage was added") from None
