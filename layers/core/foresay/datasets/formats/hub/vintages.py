"""Reads a hub's target data, which holds each series as it was published on each of many days."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date
from functools import lru_cache, partial

from foresay.datasets.cells import is_blank, read_date
from foresay.datasets.files import File, content_of, located
from foresay.datasets.formats.hub.config import TARGET_DAY, same_code
from foresay.datasets.options import ReadOptions
from foresay.datasets.sheets import Layout, find_headers
from foresay.datasets.tables import plain_rows, sheets_of
from foresay.domain.errors import InputError
from foresay.domain.scale import read_number

MAX_OBSERVATIONS = 5_000_000
UNDATED = date.min
"""Stands for the vintage of a table that has no `as_of`, and so holds only today's figures."""


class Vintages:
    """The observations of every series, by the day on which they were published."""

    def __init__(self, files: Sequence[File], columns: Sequence[str], options: ReadOptions) -> None:
        self._published: dict[tuple[str, ...], dict[date, dict[date, float]]] = defaultdict(
            partial(defaultdict, dict)
        )
        self._columns = list(columns)
        for file in files:
            with located(file.name):
                self._read(file, options)

    def of(self, series: dict[str, str]) -> Iterator[tuple[date, dict[date, float]]]:
        """Yield each vintage of a series, oldest first, with the values that it published."""
        key = tuple(same_code(series.get(column, "")) for column in self._columns)
        yield from sorted(self._published.get(key, {}).items())

    def _read(self, file: File, options: ReadOptions) -> None:
        layout = Layout(
            (*self._columns, "as_of", TARGET_DAY, "date", "observation"), required=("observation",)
        )
        header = find_headers(sheets_of(content_of(file, options)), [layout], {})[0]
        # A hub with one target may leave its name out.
        self._columns = [column for column in self._columns if column in header.names]
        day_column = TARGET_DAY if TARGET_DAY in header.names else "date"
        if day_column not in header.names:
            raise InputError(f"the header lacks {TARGET_DAY}", field=TARGET_DAY)
        day_of = lru_cache(maxsize=None)(
            lambda text, column: read_date(text, column, options.day_first).first.date()
        )
        code_of, number_of = lru_cache(maxsize=None)(same_code), lru_cache(maxsize=65_536)(read_number)
        fields = ("as_of", day_column, "observation", *self._columns)
        for number, (as_of, day, value, *series) in plain_rows(header, fields, MAX_OBSERVATIONS):
            if value[:1].isdigit() or not is_blank(value):
                try:
                    vintage = day_of(as_of, "as_of") if "as_of" in header.names else UNDATED
                    self._published[tuple(map(code_of, series))][vintage][day_of(day, day_column)] = (
                        number_of(value, "observation")
                    )
                except InputError as error:
                    raise InputError(f"{header.sheet.place(number)}: {error}", field=error.field) from None
