"""Defines a sheet, which is a grid of text, and splits CSV, TSV and the like into one."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any

from foresay.datasets.syntax import MAX_CELL_CHARS
from foresay.domain.errors import InputError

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
