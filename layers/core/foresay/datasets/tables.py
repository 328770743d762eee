"""Reads the rows of a table, from delimited text or a workbook."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from foresay.datasets.cases import one_row
from foresay.datasets.cells import (
    DAY_NUMBER,
    decimal_mark,
    has_unclear_mark,
    is_blank,
    read_date,
    with_decimal_point,
)
from foresay.datasets.files import PARQUET, check_rows
from foresay.datasets.options import DEFAULT_OPTIONS, ReadOptions
from foresay.datasets.parquet import parquet_sheet
from foresay.datasets.sheets import (
    MAX_COLUMNS,
    Header,
    Layout,
    Sheet,
    candidate_sheets,
    clean,
    find_headers,
    likely_columns,
)
from foresay.datasets.workbook import read_sheets
from foresay.domain.errors import FieldError, InputError, notice
from foresay.domain.names import name_key
from foresay.domain.times import TimeOrDay, is_day_first, iso, read_time

# `scheduled_close_time` is another name for `close_time`, and a field of its own where a row has both.
SCHEDULE_FIELDS = ("close_time", "scheduled_close_time", "actual_close_time", "open_time")
DATE_FIELDS = (*SCHEDULE_FIELDS, "resolved_at", "as_of_date", "snapshot_time", "timestamp")
NEVER = "9999-"

_RESULT_FIELDS = ("resolved_outcome", "outcome")
_VALUE_FIELDS = ("resolved_outcome", "value", "min", "max")
_DAY_AND_MONTH = re.compile(r"\d\d?([/.-])\d\d?\1\d\d(?:\d\d)?\b")
_SHEET_ERROR = re.compile(r"#(?:N/A|REF!|VALUE!|DIV/0!|NAME\?|NUM!|NULL!|SPILL!)")
_SERIAL_ZERO = datetime(1899, 12, 30, tzinfo=UTC)
IN_HUNDREDTHS = re.compile(r"[%¢]|percent(?!ile)|(?<![a-z\d])(?:100|pct|cents)(?![a-z\d])", re.IGNORECASE)
_KALSHI_CENTS = ("yesbid", "yesask", "noask", "lastprice")
_RULE = re.compile(r":?-{3,}:?")
_BARE_NUMBER = re.compile(r"(?:^|(?<=\|))\s*+(\d{0,9}[.,]?\d{1,40}(?:[eE][-+]?\d\d?)?)\s*+(?=\||$)")


@dataclass(frozen=True, slots=True)
class Line:
    """One row of a table. `line["title"]` is its cell in that column, or "" if there is none."""

    place: str
    cells: dict[str, str]
    unread: dict[str, str] = field(default_factory=dict)
    """The start of each cell that is not read, by its column's name."""
    before_digits: tuple[str, ...] = ()
    """The columns of probabilities whose next cell is digits alone, as when 0,45 is split at its comma."""
    day_first: Mapping[str, bool | None] = field(default_factory=dict)
    """The order of each column of dates, where it is known."""

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    def need(self, column: str) -> str:
        """Return the cell in a column, refusing an empty one."""
        if not self[column]:
            raise FieldError(column, "is empty")
        return self[column]

    def time(self, column: str) -> TimeOrDay | None:
        """Return the date in a column, or None if it is blank or in the year 9999, which means never."""
        is_missing = is_blank(self[column]) or self[column].startswith(NEVER)
        return None if is_missing else read_date(self[column], column, self.day_first.get(column))


@dataclass(frozen=True, slots=True)
class FileTable:
    """The rows of a table, with the layout that its header matched."""

    layout: Layout
    lines: list[Line]
    names: dict[str, str]
    """Maps each field that the table has to its column's name, as written."""
    unread: list[str]
    """The columns that hold no field of the layout."""


def sheets_of(content: bytes | str | Sheet | list[Sheet]) -> list[Sheet]:
    """Return the sheets that a file may hold a table in."""
    if isinstance(content, list):
        return content
    if isinstance(content, bytes):
        return [parquet_sheet(content)] if content.startswith(PARQUET) else read_sheets(content)
    return [content] if isinstance(content, Sheet) else candidate_sheets(content)


def plain_rows(
    header: Header, fields: Sequence[str], most: int, *, has_prose: bool = False
) -> Iterator[tuple[int, list[str]]]:
    """Yield each row's number and its cells for these fields. It is quick, for tables that programs write.

    With `has_prose`, a quotation mark that swallows rows is refused, which takes a second reading.
    """
    positions = [header.position(field) if field in header.names else None for field in fields]
    width, checked = len(header.cells), has_prose or not header.sheet.delimiter
    for number, row in enumerate(header.sheet.rows(checked), 1):
        if number > most:
            raise InputError(f"has more than the limit of {most:,} rows")
        if number > header.row and any(row):
            row = row + [""] * (width - len(row))
            yield number, ["" if at is None else row[at].strip() for at in positions]


def read_table(
    content: bytes | str | Sheet | list[Sheet], *layouts: Layout, options: ReadOptions = DEFAULT_OPTIONS
) -> FileTable:
    """Read the rows under the header that best fits one of the layouts.

    In a workbook, every sheet that has such a header is read.
    """
    sheets = sheets_of(content)
    try:
        headers = find_headers(sheets, layouts, options.columns)
    except InputError:
        # The user can then be asked which column is which.
        if options.on_columns:
            options.on_columns(likely_columns(sheets, layouts, options.columns))
        raise
    lines = [line for header in headers for line in _checked_lines(header, options)]
    check_rows(len(lines))
    names = {ours: theirs for header in headers for ours, theirs in header.names.items()}
    unread = list(dict.fromkeys(name for header in headers for name in header.unread))
    if options.on_columns:
        options.on_columns({theirs: ours for ours, theirs in names.items()} | dict.fromkeys(unread))
    return FileTable(headers[0].layout, lines, names, unread)


def _checked_lines(header: Header, options: ReadOptions) -> list[Line]:
    """Read one sheet's rows, then settle what only a whole column tells: its date order and its scale."""
    orders = dict.fromkeys(DATE_FIELDS, options.day_first)
    lines = list(_lines(header, orders, options))
    if options.day_first is None:
        orders |= {column: is_day_first(line[column][:80] for line in lines) for column in DATE_FIELDS}
    for column in (column for column in DATE_FIELDS if column in header.names):
        _spell_out_serials(lines, column, header.names[column], options)
    _settle_values(lines, header, options)
    for column in (column for column in header.layout.shares if column in header.names):
        _refuse_torn_decimals(lines, column)
        if IN_HUNDREDTHS.search(f"{header.names[column]} {options.columns.get(column, '')}"):
            read_percentages(lines, column)
        elif _holds_hundredths(header, column, lines):
            _add_percent_signs(lines, column)
    return lines


def _holds_hundredths(header: Header, column: str, lines: list[Line]) -> bool:
    """Say whether a column holds levels of quantiles or Kalshi's prices in cents, and no fraction of 1."""
    has_tickers = any("ticker" in name_key(cell) for cell in header.cells)
    is_kalshis = has_tickers and name_key(header.names[column]) in _KALSHI_CENTS
    if not (is_kalshis or column == "quantile"):
        return False
    numbers = [number for number, _ in _bare_numbers(lines, column)]
    return not any(0 < number < 1 for number in numbers) and (is_kalshis or max(numbers, default=0) > 1)


def _settle_values(lines: list[Line], header: Header, options: ReadOptions) -> None:
    """Rewrite what only the rest of its table makes clear, such as 3,125 or 03/04/2026."""
    columns = [column for column in _VALUE_FIELDS if column in header.names]
    cells = [(line, c) for line in lines if not (line["outcomes"] or line["outcome"]) for c in columns]
    refused = _settle_decimal_marks(cells, lines, header, options)
    lines[:] = [line for line in lines if line.place not in refused]
    dates = [(line, column) for line, column in cells if _DAY_AND_MONTH.match(line[column])]
    order = (
        is_day_first(line[c][:80] for line, c in dates) if options.day_first is None else options.day_first
    )
    for line, column in dates:
        # A row's own error is reported when the row is read.
        with suppress(InputError):
            line.cells[column] = iso(read_time(line[column], column, order).first)


def _settle_decimal_marks(
    cells: list[tuple[Line, str]], lines: list[Line], header: Header, options: ReadOptions
) -> set[str]:
    """Read a number such as 3,125 by the mark that the others show. Return the places of the rows refused."""
    unclear = [(line, column) for line, column in cells if has_unclear_mark(line[column])]
    refused: set[str] = set()
    if not unclear:
        return refused
    mark = decimal_mark(line[column] for line, column in cells)
    mark = mark or decimal_mark(line[column] for line in lines for column in header.layout.shares)
    for line, column in unclear:
        if mark == ",":
            line.cells[column] = with_decimal_point(line[column])
        elif not mark and header.sheet.delimiter == ";" and "," in line[column]:
            problem = f"the comma in {line[column][:40]!r} may be a decimal one, or may part thousands"
            refused.add(line.place)
            with one_row(line.place, options):
                raise FieldError(column, problem, advice="write it as 3.125 or 3125")
    return refused


def _bare_numbers(lines: list[Line], column: str) -> list[tuple[float, Line]]:
    return [(float(n.replace(",", ".")), line) for line in lines for n in _BARE_NUMBER.findall(line[column])]


def _spell_out_serials(lines: list[Line], column: str, name: str, options: ReadOptions) -> None:
    """Turn a spreadsheet's counts of days into dates. A warning shows one, since old Macs count from 1904."""
    serials = [(line, line[column]) for line in lines if DAY_NUMBER.fullmatch(line[column])]
    for line, serial in serials:
        moment = _SERIAL_ZERO + timedelta(seconds=round(float(serial.replace(",", ".")) * 86_400))
        line.cells[column] = iso(moment).removesuffix("T00:00:00Z")
    if serials and options.warn:
        line, serial = serials[0]
        options.warn(
            notice(
                "day_numbers",
                f"{name}: holds a spreadsheet's day numbers; {serial} was read as {line[column]}",
                column=name,
            )
        )


def _lines(header: Header, day_first: Mapping[str, bool | None], options: ReadOptions) -> Iterator[Line]:
    sheet = header.sheet
    positions = {column: header.position(column) for column in header.names}
    others = {name: header.cells.index(name) for name in header.unread}
    # Digits that land in a column of results or prices are checked there.
    checked = {at for column, at in positions.items() if column in (*header.layout.shares, *_RESULT_FIELDS)}
    tearable = {
        column: at
        for column, at in positions.items()
        if column in header.layout.shares and at + 1 not in checked and sheet.delimiter == ","
    }
    width = max(at for at, cell in enumerate(header.cells) if cell) + 1
    for row, raw in enumerate(sheet.rows(True), 1):
        check_rows(row)
        place = sheet.place(row)
        if len(raw) > MAX_COLUMNS and any(raw[MAX_COLUMNS:]):
            raise InputError(f"{place}: has more than the limit of {MAX_COLUMNS} columns")
        cells = [clean(cell) for cell in raw[:MAX_COLUMNS]]
        # Files that were joined end to end repeat their header.
        if row <= header.row or not any(cells) or cells == header.cells:
            continue
        cells += [""] * (width + 1 - len(cells))
        named = {column: cells[at] for column, at in positions.items()}
        # Such a row holds a total under an unread column, or is the rule under a Markdown header.
        if not any(cells[width:]) and (not any(named.values()) or all(map(_RULE.fullmatch, named.values()))):
            continue
        line = None
        with one_row(place, options):
            _check_cells(named, cells[width:])
            unread = {name: cells[at][:10] for name, at in others.items() if cells[at]}
            before_digits = tuple(column for column, at in tearable.items() if cells[at + 1].isdigit())
            line = Line(place, named, unread, before_digits, day_first)
        if line:
            yield line


def _check_cells(named: Mapping[str, str], extra: Sequence[str]) -> None:
    if any(extra):
        raise InputError("has more cells than the header; quote any text that holds the separator")
    for column, cell in named.items():
        if _SHEET_ERROR.fullmatch(cell):
            raise FieldError(column, f"holds {cell}, a formula with no value")


def _refuse_torn_decimals(lines: list[Line], column: str) -> None:
    suspects = [line for line in lines if column in line.before_digits and line[column]]
    # Digits after any other number than 0 show that the next column simply holds numbers.
    if {line[column] for line in suspects} == {"0"} and not any(
        re.search("[.%]", line[column]) for line in lines
    ):
        message = "is 0 before a cell of digits, like a decimal comma; write decimals as 0.0 or 0.45"
        raise FieldError(column, message).at(suspects[0].place)


def read_percentages(lines: list[Line], column: str) -> None:
    """Mark a column's bare numbers as percentages, as its header says, unless they look like fractions."""
    largest, where = max(_bare_numbers(lines, column), key=lambda pair: pair[0], default=(0, None))
    if where and 0 < largest <= 1:
        message = "its header says percent, but no number is over 1; write them as 45%, or drop the sign"
        raise FieldError(column, message).at(where.place)
    _add_percent_signs(lines, column)


def _add_percent_signs(lines: list[Line], column: str) -> None:
    for line in lines:
        line.cells[column] = _BARE_NUMBER.sub(r"\1%", line[column])
