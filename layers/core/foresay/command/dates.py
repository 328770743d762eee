"""Replaces the machine's date with the cutoff's in a prompt, for a bot whose clock could not be set."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

_SPELLINGS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%m/%d/%Y", "%d/%m/%Y", "%d.%m.%Y", "{month}/{day}/%Y"),
    *(
        weekday + spelling
        for weekday in ("%A, ", "%a, ", "%a ", "")
        for month in ("%B", "%b")
        for day in ("%d", "{day}")
        for spelling in (f"{month} {day}, %Y", f"{month} {day} %Y", f"{day} {month} %Y")
    ),
)
_TIME = r"(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,9})?)?)?"
_CONTEXT_CHARS = 10


def at_the_cutoff(text: str, cutoff: datetime, given: Iterable[str]) -> str:
    """Return a prompt with today's date changed to the cutoff's, except where it quotes a text in `given`."""
    now = datetime.now(UTC)
    # A forecast may have begun before midnight.
    days = (now, now - timedelta(minutes=15))
    instead = {
        _spelt(day, spelling): _spelt(cutoff, spelling) for spelling in reversed(_SPELLINGS) for day in days
    }
    dates = "|".join(map(re.escape, sorted(instead, key=len, reverse=True)))

    def replaced(found: re.Match[str]) -> str:
        start, end = found.span()
        around = text[max(0, start - _CONTEXT_CHARS) : end], text[start : end + _CONTEXT_CHARS]
        if any(each != found[0] and each in source for source in given for each in around):
            return found[0]
        return instead[found[1]] + (f"{found[2][0]}{cutoff:%H:%M:%S}" if found[2] else "")

    return re.sub(rf"(?<!\d)({dates})(?!\d)({_TIME})", replaced, text)


def _spelt(moment: datetime, spelling: str) -> str:
    return moment.strftime(spelling.format(day=moment.day, month=moment.month))
