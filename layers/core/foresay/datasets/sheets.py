"""Finds a table in a file: its sheet, its header among the first rows, and which column holds which field.

Delimited text gives one sheet for each common separator, and the best header chooses among them.
"""

import csv
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, count, islice
from typing import Any

from foresay.datasets.cases import abbreviate
from foresay.datasets.files import UnknownFormatError
from foresay.datasets.options import NeedsOptionError
from foresay.datasets.syntax import MAX_CELL_CHARS
from foresay.domain.errors import InputError, column_flag, flag
from foresay.domain.names import ALIASES, match_fields, name_key
from foresay.domain.text import clip

HEADER_WITHIN = 50

_BY_QUESTION = "; if it has a column for each question, give their titles and results with " + flag("against")
_FORMULA = r"'*\s*[=+\-@＝＋－＠]|'*[\t\r]"
_INVISIBLE = "\u200b\u200e\u200f\u2060\ufeff"

MAX_LINE_CHARS = 2 * MAX_CELL_CHARS

_LONG_CELL = f"a cell is over the limit of {MAX_CELL_CHARS:,} characters"
_NUMBER_OR_DATE = re.compile(r"^\s*\d[\d\s.,/:TZ%+-]*")


Lines = Callable[[], Iterator[str]]
"""Gives a text's lines from its start."""

MAX_COLUMNS = 200


@dataclass(frozen=True, slots=True)
class Sheet:
    """One grid of text: a sheet of a workbook, or a text file split on one separator."""

    prefix: str
    """Names the sheet in messages, in front of the row number."""
    rows: Callable[[bool], Iterable[list[str]]]
    """Gives the rows. Pass True to refuse faulty quoting, or False when only looking for the header."""
    delimiter: str = ""
    places: Sequence[str] = ()
    """Where each row came from, if that is not its number."""

    def place(self, row: int) -> str:
        """Name a row for a message. The first is 1."""
        return self.places[row - 1] if self.places else f"{self.prefix}row {row}"


def candidate_sheets(text: str | Lines) -> list[Sheet]:
    """Return the text as one sheet for each common separator. The caller picks the one with a header."""
    lines = partial(_text_lines, text) if isinstance(text, str) else text
    return [Sheet("", partial(_split, lines, delimiter), delimiter) for delimiter in ",;\t|"]


def _text_lines(text: str) -> Iterator[str]:
    """Yield the lines one at a time. `splitlines` would also break at characters that a cell may hold."""
    for number, line in enumerate(re.finditer(r"[^\r\n]+(?:\r\n?|\n)?|\r\n?|\n", text), 1):
        if line.end() - line.start() > MAX_LINE_CHARS:
            raise InputError(f"line {number}: is over the limit of {MAX_LINE_CHARS:,} characters")
        yield line[0]


def _split(lines: Lines, delimiter: str, checked: bool) -> Iterator[list[str]]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARS))
    dialect: dict[str, Any] = {"delimiter": delimiter, "skipinitialspace": True}
    if checked:
        _check_quotes(lines, dialect)
    try:
        yield from csv.reader(lines(), **dialect)
    except csv.Error:
        if checked:
            raise InputError(_LONG_CELL) from None


def _check_quotes(lines: Lines, dialect: dict[str, Any]) -> None:
    """Refuse a quotation mark that swallows later rows.

    Only strict parsing notices one. It also rejects harmless quoting, so its other errors are ignored.
    """
    spanned: list[str] = []

    def recorded_lines() -> Iterator[str]:
        for line in lines():
            spanned.append(line)
            yield line

    reader = csv.reader(recorded_lines(), strict=True, **dialect)
    for row in count(1):
        spanned.clear()
        try:
            cells = next(reader, None)
            if cells is None:
                return
            if len(spanned) > 1 and _are_rows(spanned, dialect["delimiter"], len(cells)):
                raise InputError(f"row {row}: a stray quotation mark joins it to the rows below")
        except csv.Error as error:
            if "limit" in str(error):
                raise InputError(f"row {row}: {_LONG_CELL}") from None
            if len(spanned) > 1 or "end of data" in str(error):
                raise InputError(f"row {row}: a quotation mark opens a cell and never closes it") from None


def _are_rows(lines: Sequence[str], delimiter: str, width: int) -> bool:
    """Say whether the lines of one record are really separate rows, joined by two stray quotes.

    They are if each is as wide as the record and all have numbers in the same columns.
    """
    rows = [line.split(delimiter) for line in lines if line.strip()]
    figures = {tuple(bool(_NUMBER_OR_DATE.fullmatch(cell)) for cell in row) for row in rows}
    return len(rows) > 1 and len(figures) == 1 and len(rows[0]) == width and any(*figures)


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
