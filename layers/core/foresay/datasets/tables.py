"""Reads a table from delimited text or a workbook, finding its header among the first rows."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice

from foresay.datasets.delimited import candidate_sheets
from foresay.datasets.files import XLS, ZIP, File, UnknownFormatError, check_rows
from foresay.datasets.options import DEFAULT_OPTIONS, ReadOptions
from foresay.datasets.syntax import read_text
from foresay.datasets.workbook import MAX_COLUMNS, Sheet, read_sheets
from foresay.domain.errors import InputError
from foresay.domain.text import normalize

HEADER_WITHIN = 50

_FORMULA = r"'*\s*[=+\-@＝＋－＠]|'*[\t\r]"
_SHEET_ERROR = re.compile(r"#(?:N/A|REF!|VALUE!|DIV/0!|NAME\?|NUM!|NULL!|SPILL!)")
_BARE_NUMBER = re.compile(r"(?:^|(?<=\|))\s*(\d{0,9}[.,]?\d{1,40})\s*(?=\||$)")
_INVISIBLE = "\u200b\u200e\u200f\u2060\ufeff"


@dataclass(frozen=True, slots=True)
class Layout:
    """Describes one kind of table: its columns, and which of them are required."""

    columns: Mapping[str, tuple[str, ...]]
    """Maps each column's name to its aliases."""
    required: tuple[str, ...]
    shares: tuple[str, ...] = ()
    """The columns that hold probabilities."""


@dataclass(frozen=True, slots=True)
class Line:
    """One row of a table. `line["title"]` is its cell in that column, or "" if there is none."""

    place: str
    cells: dict[str, str]
    torn: tuple[str, ...] = ()
    """The columns that hold 0 before a cell of digits, as when 0,45 is split at its comma."""

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    def need(self, column: str) -> str:
        """Return the cell in a column, refusing an empty one."""
        if not self[column]:
            raise InputError(f"{column}: is empty", field=column)
        return self[column]


@dataclass(frozen=True, slots=True)
class Table:
    """The rows of a table, with the layout that its header matched."""

    layout: Layout
    lines: list[Line]
    ignored: tuple[str, ...]
    """Headers that the layout does not have."""


@dataclass(frozen=True, slots=True)
class _Header:
    layout: Layout
    row: int
    cells: list[str]
    positions: dict[str, list[int]]

    @property
    def missing(self) -> list[str]:
        return [column for column in self.layout.required if column not in self.positions]

    @property
    def shares(self) -> list[str]:
        return [column for column in self.layout.shares if column in self.positions]


def guarded(text: str) -> str:
    """Put an apostrophe before text that starts like a formula, so that a spreadsheet will not run it."""
    return f"'{text}" if re.match(_FORMULA, text) else text


def unguarded(text: str) -> str:
    """Remove the apostrophe that `guarded` added."""
    return text[1:] if text.startswith("'") and re.match(_FORMULA, text[1:]) else text


def content_of(file: File, options: ReadOptions = DEFAULT_OPTIONS) -> bytes | str:
    """Return a workbook's bytes as they are, and any other file as text."""
    return file.data if file.data.startswith((ZIP, XLS)) else read_text(file.data, options, file.name)


def read_table(content: bytes | str, *layouts: Layout) -> Table:
    """Read the rows under the first header that fits one of the layouts.

    In a workbook, every sheet that has such a header is read.
    """
    sheets = read_sheets(content) if isinstance(content, bytes) else candidate_sheets(content)
    headed = [(sheet, header) for sheet in sheets if (header := _find_header(sheet, layouts))]
    fitting = [(sheet, header) for sheet, header in headed if not header.missing]
    if not fitting:
        raise _no_header([header for _, header in headed], layouts)
    first = fitting[0][1]
    chosen = [(sheet, header) for sheet, header in fitting if header.layout is first.layout]
    if isinstance(content, bytes):
        _refuse_near_misses(headed, first)
    else:
        # These are one text split on different separators, so only the first counts.
        chosen = chosen[:1]
    lines = [
        line for sheet, header in chosen for line in _check_probabilities(list(_lines(sheet, header)), header)
    ]
    check_rows(len(lines))
    used = {positions[0] for positions in first.positions.values()}
    ignored = tuple(cell for at, cell in enumerate(first.cells) if cell and at not in used)
    return Table(first.layout, lines, ignored)


def _refuse_near_misses(headed: list[tuple[Sheet, _Header]], first: _Header) -> None:
    """Refuse a sheet that lacks only a required column, since its author meant it to be read."""
    for sheet, header in headed:
        if header.missing and first.positions.keys() <= {*header.positions, *header.missing}:
            lacks = ", ".join(header.missing)
            raise InputError(
                f"{sheet.prefix}row {header.row}: the header lacks {lacks}; add it, or hide the sheet"
            )


def _find_header(sheet: Sheet, layouts: Iterable[Layout]) -> _Header | None:
    """Find the first row that has every required column, or else the row that comes closest."""
    nearest = None
    for row, cells in enumerate(islice(sheet.rows(False), HEADER_WITHIN), 1):
        keys = [_key(cell) for cell in cells[:MAX_COLUMNS]]
        for layout in layouts:
            header = _Header(
                layout, row, [_clean(cell) for cell in cells[:MAX_COLUMNS]], _match(keys, layout)
            )
            if not header.missing:
                return header
            if len(header.positions) > (len(nearest.positions) if nearest else 1):
                nearest = header
    return nearest


def _match(keys: list[str], layout: Layout) -> dict[str, list[int]]:
    """Find the positions of each column in a header. A column's own name wins over its aliases."""
    found = {}
    for column, others in layout.columns.items():
        key = next((key for key in map(_key, (column, *others)) if key in keys), None)
        if key:
            found[column] = [at for at, written in enumerate(keys) if written == key]
    return found


def _key(header: str) -> str:
    return re.sub(r"[\W_]+", "", normalize(header[:100]))


def _clean(cell: str) -> str:
    cell = cell.strip().strip(_INVISIBLE).strip().replace("\r\n", "\n")
    return unguarded(cell if cell.isascii() else unicodedata.normalize("NFC", cell).replace("\xa0", " "))


def _no_header(near: list[_Header], layouts: tuple[Layout, ...]) -> InputError:
    if not near:
        wanted = ", ".join(layouts[-1].required)
        return UnknownFormatError(
            f"is not JSON, and none of its first {HEADER_WITHIN} rows is a header with {wanted}"
        )
    best = max(near, key=lambda header: len(header.positions))
    return InputError(f"row {best.row}: the header lacks {', '.join(best.missing)}", field=best.missing[0])


def _lines(sheet: Sheet, header: _Header) -> Iterator[Line]:
    for column, positions in header.positions.items():
        if len(positions) > 1:
            raise InputError(f"{sheet.prefix}row {header.row}: two columns are named {column}", field=column)
    width = max(at for at, cell in enumerate(header.cells) if cell) + 1
    for row, raw in enumerate(sheet.rows(True), 1):
        check_rows(row)
        place = f"{sheet.prefix}row {row}"
        if len(raw) > MAX_COLUMNS and any(raw[MAX_COLUMNS:]):
            raise InputError(f"{place}: has more than the limit of {MAX_COLUMNS} columns")
        cells = [_clean(cell) for cell in raw[:MAX_COLUMNS]]
        # Files that were joined end to end repeat their header.
        if row <= header.row or not any(cells) or cells == header.cells:
            continue
        if any(cells[width:]):
            raise InputError(
                f"{place}: has more cells than the header; quote any text that holds the separator"
            )
        named = {column: cells[at] if at < len(cells) else "" for column, (at,) in header.positions.items()}
        for column, cell in named.items():
            if _SHEET_ERROR.fullmatch(cell):
                raise InputError(f"{place}: {column}: holds {cell}, a formula with no value", field=column)
        yield Line(place, named, _torn(cells, header) if sheet.delimiter == "," else ())


def _torn(cells: list[str], header: _Header) -> tuple[str, ...]:
    pairs = ((column, cells[header.positions[column][0] :][:2]) for column in header.shares)
    return tuple(column for column, pair in pairs if len(pair) == 2 and pair[0] == "0" and pair[1].isdigit())


def _check_probabilities(lines: list[Line], header: _Header) -> list[Line]:
    """Refuse split decimals, and read bare numbers as percentages under a header with "%"."""
    for column in header.shares:
        _refuse_torn_decimals(lines, column)
        if "%" in header.cells[header.positions[column][0]]:
            _add_percent_signs(lines, column)
    return lines


def _refuse_torn_decimals(lines: list[Line], column: str) -> None:
    torn = next((line for line in lines if column in line.torn), None)
    if torn and not any(re.search("[.%]", line[column]) for line in lines):
        message = "is 0 before a cell of digits, like a decimal comma; write decimals as 0.0 or 0.45"
        raise InputError(f"{torn.place}: {column}: {message}", field=column)


def _add_percent_signs(lines: list[Line], column: str) -> None:
    bare = [(float(n.replace(",", ".")), line) for line in lines for n in _BARE_NUMBER.findall(line[column])]
    largest, where = max(bare, key=lambda pair: pair[0], default=(0, None))
    if where and 0 < largest <= 1:
        message = "its header says percent, but no number is over 1; write them as 45%, or drop the sign"
        raise InputError(f"{where.place}: {column}: {message}", field=column)
    for line in lines:
        line.cells[column] = _BARE_NUMBER.sub(r"\1%", line[column])
