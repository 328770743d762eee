"""Finds a table's header among its first rows, and decides which column holds which field."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from foresay.datasets.cases import abbreviate
from foresay.datasets.delimited import MAX_COLUMNS, Sheet
from foresay.datasets.files import UnknownFormatError
from foresay.datasets.options import NeedsOptionError
from foresay.domain.errors import InputError, column_flag, flag
from foresay.domain.fields import ALIASES, match_fields, name_key
from foresay.domain.text import clip

HEADER_WITHIN = 50

_BY_QUESTION = "; if it has a column for each question, give their titles and results with " + flag("against")
_FORMULA = r"'*\s*[=+\-@＝＋－＠]|'*[\t\r]"
_INVISIBLE = "\u200b\u200e\u200f\u2060\ufeff"


@dataclass(frozen=True, slots=True)
class Layout:
    """Describes one kind of table: its fields, and which of them are required."""

    fields: tuple[str, ...]
    required: tuple[str, ...]
    shares: tuple[str, ...] = ()
    """The fields that hold probabilities."""
    marker: str | None = None
    """A column that only this kind of table has. A header that has it is read as no other kind."""


@dataclass(frozen=True, slots=True)
class Header:
    """One row of a sheet, read as the header of one kind of table."""

    sheet: Sheet
    layout: Layout
    row: int
    cells: list[str]
    names: dict[str, str]
    """Maps each field that was found to its column's name, as written."""

    @property
    def place(self) -> str:
        return self.sheet.place(self.row)

    @property
    def missing(self) -> list[str]:
        return [field for field in self.layout.required if field not in self.names]

    @property
    def unread(self) -> list[str]:
        return [cell for cell in self.cells if cell and cell not in self.names.values()]

    def position(self, field: str) -> int:
        """Return where a field's column is, refusing two columns of that name."""
        key = name_key(self.names[field])
        positions = [at for at, cell in enumerate(self.cells) if name_key(cell) == key]
        if len(positions) > 1:
            raise InputError(f"{self.place}: two columns are named {field}", field=field)
        return positions[0]


def guarded(text: str) -> str:
    """Put an apostrophe before text that starts like a formula, so that a spreadsheet will not run it."""
    return f"'{text}" if re.match(_FORMULA, text) else text


def unguarded(text: str) -> str:
    """Remove the apostrophe that `guarded` added."""
    return text[1:] if text.startswith("'") and re.match(_FORMULA, text[1:]) else text


def clean(cell: str) -> str:
    """Return a cell without stray spaces, invisible marks or a guarding apostrophe."""
    cell = cell.strip().strip(_INVISIBLE).strip().replace("\r\n", "\n")
    return unguarded(cell if cell.isascii() else unicodedata.normalize("NFC", cell).replace("\xa0", " "))


def find_headers(
    sheets: Sequence[Sheet], layouts: Sequence[Layout], chosen: Mapping[str, str]
) -> list[Header]:
    """Return the header that names the most fields and, in a workbook, those of the sheets like it."""
    candidates = (_best_reading(sheet, layouts, chosen) for sheet in sheets)
    headers = [header for header in candidates if header]
    best = max(headers, key=_rank, default=None)
    # One familiar word, such as "Title", is too little to tell a header from a note.
    if not best or (len(best.names) < 2 and not best.names.keys() & chosen.keys()):
        wanted = layouts[-1].required[0]
        raise UnknownFormatError(
            f"is not JSON, and none of its first {HEADER_WITHIN} rows is a header with {wanted} and another"
            f" known column; if it has other names, give "
            + column_flag(wanted)
            + _BY_QUESTION * (wanted == "probability"),
            field=wanted,
        )
    if best.missing:
        lacks, others = ", ".join(best.missing), abbreviate([clip(cell, 40) for cell in best.unread], 8)
        problem = f"{best.place}: the header lacks {lacks}" + (f" (not read: {others})" if others else "")
        if best.layout.marker:
            raise InputError(problem, field=best.missing[0])
        advice = "name its column with " + column_flag(best.missing[0])
        if best.missing == ["probability"]:
            advice += (
                _BY_QUESTION
                if sum("?" in cell for cell in best.unread) > 1
                else "; a dataset goes after " + flag("against")
            )
        raise NeedsOptionError(problem, field=best.missing[0], advice=advice)
    # The sheets of a text file are one text split on different separators.
    return [best] if best.sheet.delimiter else [header for header in headers if _is_like(header, best)]


def likely_columns(
    sheets: Sequence[Sheet], layouts: Sequence[Layout], chosen: Mapping[str, str]
) -> dict[str, str | None]:
    """Guess the columns of a table whose header was refused, each with the field that it would become.

    They are the cells of the first row that is as wide as any.
    """
    rows = (_cells(raw) for sheet in sheets for raw in islice(sheet.rows(False), HEADER_WITHIN))
    cells = max(([cell for cell in row if cell] for row in rows), key=len, default=list[str]())
    fields = {theirs: ours for ours, theirs in match_fields(cells, layouts[-1].fields, chosen).items()}
    return {cell: fields.get(cell) for cell in cells}


def _cells(raw: Sequence[str]) -> list[str]:
    return [clean(cell[:300]) for cell in raw[:MAX_COLUMNS]]


def _readings(sheet: Sheet, layouts: Sequence[Layout], chosen: Mapping[str, str]) -> Iterator[Header]:
    fields = {field for layout in layouts for field in layout.fields}
    known = set(map(name_key, chain(fields, chosen.values(), *ALIASES.values())))
    for row, raw in enumerate(islice(sheet.rows(False), HEADER_WITHIN), 1):
        cells = _cells(raw)
        # Most rows are data, with no known name in them.
        if known.isdisjoint(map(name_key, cells)):
            continue
        for layout in layouts:
            names = match_fields(cells, layout.fields, chosen)
            header = Header(sheet, layout, row, cells, names)
            # Beside a probability, a column such as "percentile" does not make a table of another kind.
            is_stray = header.missing and match_fields(header.unread, ["probability"], chosen)
            if names and (not layout.marker or (layout.marker in names and not is_stray)):
                yield header


def _best_reading(sheet: Sheet, layouts: Sequence[Layout], chosen: Mapping[str, str]) -> Header | None:
    """Choose the row before the kind of table, so that a marker's name in a cell of data changes nothing."""
    readings = list(_readings(sheet, layouts, chosen))
    fullest = max(readings, key=lambda header: len(header.names), default=None)
    return max((header for header in readings if header.row == fullest.row), key=_rank) if fullest else None


def _rank(header: Header) -> tuple[bool, int]:
    return bool(header.layout.marker) and len(header.names) > 1, len(header.names)


def _is_like(header: Header, best: Header) -> bool:
    """Say whether a sheet holds more rows of the same table. One that lacks only a key is refused."""
    keys = (*best.layout.required, "id", "close_time")
    lacking = [field for field in dict.fromkeys(keys) if field in best.names and field not in header.names]
    if lacking and best.names.keys() <= {*header.names, *lacking} and len(header.names) > 1:
        raise InputError(f"{header.place}: the header lacks {', '.join(lacking)}; add it, or hide the sheet")
    return header.layout is best.layout and not lacking and len(header.names) >= min(2, len(best.names))
