"""Reads the dates that pages claim, from search results, URLs and prose.

A late date is enough to reject a page. An early one proves nothing, since the page may have been edited.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from foresay.domain.errors import InputError
from foresay.domain.times import TimeOrDay, read_time

_RELATIVE = re.compile(r"(\d{1,4}|an?) (second|min(?:ute)?|hour|day|week|month|year)s? ago")
# The shortest that each unit can be, so that a page is never dated earlier than it was.
_UNIT_HOURS = {"second": 0, "min": 1 / 60, "minute": 1 / 60, "hour": 1, "day": 24, "week": 168}
_UNIT_HOURS |= {"month": 28 * 24, "year": 365 * 24}
_MONTH = r"(?=[A-Z])(?i:(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6})\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_IN_PROSE = re.compile(
    rf"\b(?:(?:{_MONTH} {_DAY}|{_DAY} (?:of )?{_MONTH})(?![\w:])(?:,? (\d{{4}}))?"
    rf"|(\d{{4}})-\d\d-\d\d|(?P<month>{_MONTH}) (\d{{4}}))"
)
_NUMERIC_DAY = re.compile(r"\b(\d\d?)[/.](\d\d?)[/.](20\d\d)\b")
_CLAUSE_END = re.compile(r";| (?:and|but|as|while) ")
_PAST_VERB = re.compile(r"\b[a-z]{3,}ed\b")
_URL_DAY = re.compile(r"(?<![\da-z])(20\d\d)([/_-]?)(\d\d|(?<=/)[a-z]{3})\2(\d\d)(?![\da-z])")
_URL_MONTH = re.compile(r"/(20\d\d)/(\d\d)/")
_LOOKS_AHEAD = re.compile(
    r"\b(?:will|scheduled|expected|due|upcoming|plans?|planned|set (?:to|for)|slated|to be|next"
    r"|until|deadline)\b"
)
_LOOKS_BACK = re.compile(
    r"\b(?:won|lost|beat|defeated|finished|ended|closed|rose|fell|announced|updated|published|happened"
    r"|was (?!scheduled|expected|due|set)|were (?!scheduled|expected|due|set))"
)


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


def reports_the_future(passage: str, cutoff: datetime) -> bool:
    """Return whether a passage describes a day after the cutoff as if it had already happened.

    With a cutoff of June 1, "They won on June 9" does, and "The final will be played on June 9" does not.
    """

    def names_a_later_day(text: str) -> bool:
        return any(day > cutoff for day in _days_named(text, cutoff))

    for sentence in filter(names_a_later_day, re.split(r"(?<=[.!?])\s+(?=[A-Z])", passage)):
        if _LOOKS_BACK.search(sentence.lower()) or not _LOOKS_AHEAD.search(sentence.lower()):
            return True
        # One clause may look ahead while the dated one looks back.
        for clause in filter(names_a_later_day, _CLAUSE_END.split(sentence)):
            if _PAST_VERB.search(clause) and not _LOOKS_AHEAD.search(clause.lower()):
                return True
    return False


def _days_named(sentence: str, cutoff: datetime) -> Iterator[datetime]:
    """Yield every date that a sentence mentions."""
    for first, second, year in _NUMERIC_DAY.findall(sentence):
        # Either reading could be the one meant.
        for month, day in ((first, second), (second, first)):
            with suppress(InputError):
                yield read_time(f"{year}-{month:0>2}-{day:0>2}").last
    for found in _IN_PROSE.finditer(sentence):
        text = re.sub("sept(?!ember)", "sep", found[0].lower()).replace(".", "")
        with suppress(InputError):
            if found["month"]:
                yield read_time(f"1 {text}").first
            elif any(found.groups()):
                yield read_time(text).last
            else:
                # With no year, the reading nearest the cutoff is the one that could leak.
                readings = [read_time(f"{text} {cutoff.year + shift}").last for shift in (-1, 0, 1)]
                yield min(readings, key=lambda day: abs(day - cutoff))
