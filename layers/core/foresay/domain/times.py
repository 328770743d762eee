"""Parses and formats times, and defines the clock. Every time is in UTC, and text with no zone means UTC."""

import re
import time
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from typing import Protocol

from foresay.domain.errors import FieldError

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_ZONE_HOURS = {
    "UTC": 0, "GMT": 0, "UT": 0, "Z": 0, "EST": -5, "EDT": -4, "CST": -6, "CDT": -5,
    "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "CET": 1, "CEST": 2, "BST": 1, "JST": 9, "EET": 2, "EEST": 3,
}  # fmt: skip
_YEARS = range(1900, 9000)
_YEAR_FIRST = re.compile(r"\d{4}\D")
_SHORT_DASHED = re.compile(r"(\d\d)-(?:0\d|1[0-2])-([0-2]\d|3[01])(?!\d)")
_DAY_AND_MONTH = re.compile(r"(?<![\d/.-])(\d\d?)([/. -])(\d\d?)\2(\d{4}|\d\d)(?![\d:])")
_EPOCH = re.compile(r"(\d{10})(\d{3})?(?:\.\d+)?", re.ASCII)
_SPAN = re.compile(r"(\d{1,5}(?:\.\d+)?)\s*([mhdw])")
_SPAN_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


class Clock(Protocol):
    """Tells the time and waits. Tests pass in a fake one, so that they never really sleep."""

    def now(self) -> datetime: ...
    def sleep(self, seconds: float) -> None: ...


class SystemClock:
    """The real clock."""

    def now(self) -> datetime:
        return datetime.now(UTC)

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)


@dataclass(frozen=True, slots=True)
class TimeOrDay:
    """A parsed time, which is a whole day when the text gave only a date.

    A cutoff uses the day's `first` moment and a publication date its `last`, so that a source from the same
    day is never taken to be earlier than the cutoff.
    """

    first: datetime
    date_only: bool = False

    @property
    def last(self) -> datetime:
        return self.first + timedelta(days=1, microseconds=-1) if self.date_only else self.first


class DateOrderError(FieldError):
    """A date such as 03/04/2026 could be day-first or month-first."""


def read_time(text: str, field: str = "date", day_first: bool | None = None) -> TimeOrDay:
    """Parse an ISO 8601, RFC 2822 or spelled-out date, or Unix time in seconds or milliseconds.

    An ambiguous date, such as 03/04/2026, is refused unless `day_first` gives its order.
    """
    text = text.strip()
    try:
        when = _read_epoch(text) or _read_iso(text) or _read_spelled(_in_order(text, day_first))
        if when.first.year not in _YEARS:
            raise ValueError
    except _Ambiguous as doubt:
        kind = DateOrderError if isinstance(doubt, _AmbiguousOrder) else FieldError
        raise kind(field, f"{text!r} {doubt}; write it as YYYY-MM-DD") from None
    except (ValueError, OverflowError, ArithmeticError):
        order = {None: "", True: "day-first ", False: "month-first "}[day_first]
        raise FieldError(field, f"{text[:80]!r} is not a {order}date such as 2026-03-02") from None
    return when


def is_day_first(dates: Iterable[str]) -> bool | None:
    """Tell the order of a column's dates from those that can be read only one way, such as 25/11/2026.

    Returns None if there are none, or if they disagree.
    """
    orders = set()
    for found in filter(None, map(_DAY_AND_MONTH.search, dates)):
        could_be_year_first = found[2] == "-" and len(found[4]) == 2
        if int(found[1]) > 12 and could_be_year_first:
            return None
        if max(int(found[1]), int(found[3])) > 12 and not could_be_year_first:
            orders.add(int(found[1]) > 12)
    return orders.pop() if len(orders) == 1 else None


def read_span(text: str, field: str) -> timedelta:
    """Parse a length of time such as 7d or 36h. The units are m (minutes), h, d and w."""
    found = _SPAN.fullmatch(text.strip().lower())
    if not found:
        raise FieldError(field, f"{text[:80]!r} is not a length of time such as 7d or 36h")
    return timedelta(**{_SPAN_UNITS[found[2]]: float(found[1])})


def is_span(text: str) -> bool:
    """Return whether the text is a length of time such as 7d."""
    return bool(_SPAN.fullmatch(text.strip().lower()))


def as_utc(moment: datetime) -> datetime:
    """Convert a time to UTC. One with no zone is taken to be in UTC already."""
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


@lru_cache(maxsize=4096)
def midnight(day: date) -> datetime:
    """Return the start of a day in UTC."""
    return datetime(day.year, day.month, day.day, tzinfo=UTC)


def iso(moment: datetime) -> str:
    """Format a time in UTC, as in 2026-03-02T12:00:00Z."""
    return moment.astimezone(UTC).isoformat().replace("+00:00", "Z")


class _Ambiguous(Exception):
    """The text could mean more than one time."""


class _AmbiguousOrder(_Ambiguous):
    """The text would mean one time, if it were known whether the day or the month comes first."""


def _in_order(text: str, day_first: bool | None) -> str:
    """Rewrite a date such as 03/04/26 as YYYY-MM-DD, if its order is known."""
    found = _DAY_AND_MONTH.search(text)
    if day_first is None or not found:
        return text
    day, month = (found[1], found[3]) if day_first else (found[3], found[1])
    year = datetime.strptime(found[4], "%y" if len(found[4]) == 2 else "%Y").year  # noqa: DTZ007
    return text.replace(found[0], date(year, int(month), int(day)).isoformat(), 1)


def _read_epoch(text: str) -> TimeOrDay | None:
    found = _EPOCH.fullmatch(text)
    return TimeOrDay(datetime.fromtimestamp(float(f"{found[1]}.{found[2] or 0}"), UTC)) if found else None


def _read_iso(text: str) -> TimeOrDay | None:
    # Web archives write a time with no mark between its day and its hour.
    text = f"{text[:8]}T{text[8:]}" if len(text) == 14 and text.isdigit() else text
    try:
        return TimeOrDay(as_utc(datetime.fromisoformat(text)), date_only=len(text) <= len("2026-03-02"))
    except ValueError:
        return None


def _read_spelled(text: str) -> TimeOrDay:
    from dateutil import parser

    if len(text) > 80 or not re.search(r"\d{4}|\d+([/.-])\w+\1\d\d", text):
        raise ValueError
    # dateutil reads "GMT+2" the POSIX way, as two hours behind.
    text = re.sub(r"\b(?:GMT|UTC)(?=[+-]\d)", "", text)

    def parse(default: datetime, day_first: bool) -> datetime:
        return parser.parse(text, default=default, dayfirst=day_first, tzinfos=_zone_offset)

    # Parse twice with different defaults: any part that differs was missing from the text.
    early, late = datetime(2000, 1, 1, 0), datetime(2004, 3, 3, 1)  # noqa: DTZ001
    reading, check = parse(early, False), parse(late, False)
    if reading.date() != check.date():
        raise _Ambiguous("lacks a day, month or year")
    short = _SHORT_DASHED.match(text)
    if _YEAR_FIRST.match(text):
        numeric = re.match(r"\d{4}\D(\d\d?)\D", text)
        if numeric and int(numeric[1]) != reading.month:
            raise ValueError
    elif parse(early, True).date() != reading.date():
        raise _AmbiguousOrder("could be day-first or month-first")
    elif short and short[1] != short[2]:
        raise _AmbiguousOrder("could be day-first or year-first")
    return TimeOrDay(as_utc(reading), date_only=reading.hour != check.hour)


def _zone_offset(name: str | None, offset: int | None) -> int:
    if offset is not None:
        return offset
    if name and name.upper() not in _ZONE_HOURS:
        raise _Ambiguous(f"names the time zone {name}, whose offset is unknown")
    return _ZONE_HOURS[name.upper()] * 3600 if name else 0
