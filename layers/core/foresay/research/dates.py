"""Reads the dates that pages claim, from search results and URLs.

A late date is enough to reject a page. An early one proves nothing, since the page may have been edited.
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from foresay.domain.errors import InputError
from foresay.domain.times import TimeOrDay, read_time

_RELATIVE = re.compile(r"(\d{1,4}|an?) (second|min(?:ute)?|hour|day|week|month|year)s? ago")
# The shortest that each unit can be, so that a page is never dated earlier than it was.
_UNIT_HOURS = {"second": 0, "min": 1 / 60, "minute": 1 / 60, "hour": 1, "day": 24, "week": 168}
_UNIT_HOURS |= {"month": 28 * 24, "year": 365 * 24}
_URL_DAY = re.compile(r"(?<![\da-z])(20\d\d)([/_-]?)(\d\d|(?<=/)[a-z]{3})\2(\d\d)(?![\da-z])")
_URL_MONTH = re.compile(r"/(20\d\d)/(\d\d)/")


@dataclass(frozen=True, slots=True)
class ClaimedDate:
    """A publication date that a page claims, and where that date was found."""

    at: datetime
    """The latest moment that the date could mean, such as the end of the day."""
    source: str


def parse_claimed_date(text: str | None, source: str, fetched_at: datetime) -> ClaimedDate | None:
    """Parse a date or an age such as "3 days ago", returning None if it is unreadable.

    An age counts back from `fetched_at`, never from the cutoff.
    """
    if not text:
        return None
    lowered = text.strip().lower().replace("yesterday", "1 day ago").replace("today", "0 days ago")
    age = _RELATIVE.fullmatch(lowered)
    if age:
        count = int(age[1]) if age[1].isdecimal() else 1
        moment = fetched_at - timedelta(hours=min(count * _UNIT_HOURS[age[2]], 1e6))
        if _UNIT_HOURS[age[2]] >= 24:
            moment = TimeOrDay(moment.replace(hour=0, minute=0, second=0, microsecond=0), date_only=True).last
        return ClaimedDate(moment, source)
    with suppress(InputError):
        return ClaimedDate(read_time(text).last, source)
    return None


def date_in_url(url: str) -> ClaimedDate | None:
    """Return the date in a URL's path, such as /2026/03/02/ or /2026/03/, or None."""
    path = url.lower().partition("://")[2].partition("/")[2].partition("?")[0]
    for year, _, month, day in _URL_DAY.findall(path):
        with suppress(InputError):
            spelled = f"{year}-{month}-{day}" if month.isdigit() else f"{day} {month} {year}"
            return ClaimedDate(read_time(spelled).last, "url")
    found = _URL_MONTH.search(f"/{path}")
    if found and 1 <= int(found[2]) <= 12:
        year, month = divmod(int(found[1]) * 12 + int(found[2]), 12)
        return ClaimedDate(datetime(year, month + 1, 1, tzinfo=UTC) - timedelta(microseconds=1), "url")
    return None
