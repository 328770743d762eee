"""Finds the lines of today's page that were written after a cutoff, by the dates that they name.

It serves `evidence=dated`. When in doubt it drops a line, since a lost line costs less than a leak.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from foresay.domain.times import MONTHS

_ANY_CASE_MONTH = (
    r"(?i:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t(?:ember)?)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)(?![A-Za-z])"
)
_MONTH = rf"(?P<month>{_ANY_CASE_MONTH})\.?"
_DAY = r"(?P<day>\d\d?)(?i:st|nd|rd|th)?(?!\w|:\d)"
_YEAR = r"(?:,?[ -](?P<year>(?:19|20)\d\d)\b)?"
_SPELLED = tuple(
    re.compile(rf"\b{pattern}")
    for pattern in (
        rf"{_MONTH} ?(?:the )?{_DAY}{_YEAR}",
        # In "9 may join", the word is a verb.
        rf"{_DAY}\.?[ -](?i:of )?(?!may [a-z]){_MONTH}{_YEAR}",
    )
)
_WHOLE_MONTH = re.compile(rf"\b(?=[A-Z]){_MONTH} (?P<year>(?:19|20)\d\d)\b")
_YEAR_FIRST = re.compile(r"\b(20\d\d)[-/.](\d\d?)[-/.](\d\d?)(?!\d)")
_YEAR_LAST = re.compile(r"(?<![\d/.-])(\d\d?)([-/.])(\d\d?)\2(20\d\d|\d\d)\b")
# Without a year, 3/9 may be a fraction. It is a date where it leads a line or follows a word such as "on".
_NO_YEAR = re.compile(r"(?:^|[(\[]|\b(?i:on|as of|since) )(\d\d?)/(\d\d?)(?![\d/]| of\b)")
_NO_YEAR_IN_STAMP = re.compile(r"(?<![\d/.:-])(\d\d?)[-/.](\d\d?)(?![-/.]?\d|%)")
# The label of a note that was added to a page, and its stamp, which runs to a colon or a dash.
_NOTE = re.compile(
    r"(?:^\W{0,3}|(?<=[.!?] )|[(\[])(?:last |latest )?"
    r"(?:update[ds]?|edit(?:ed)?|correct(?:ion|ed)|editor.s note|addendum|revised|modified)\b"
    r"(?P<stamp>(?:[^:–—)\]]|(?<=\d):(?=\d)){0,60})(?P<colon>:)?",
    re.IGNORECASE,
)
_WORD = re.compile(r"[^\W\d_]{3,}")
_HEADING_WORDS = re.compile(
    rf"{_ANY_CASE_MONTH}|[a-z]{{2,6}}day|last|latest|update[ds]?|edit\w*|correct\w+|note|[a-z]{{1,2}}t|utc",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(r"(?<=[.!?]) (?=[A-Z])")
_CLAUSE_END = re.compile(r";| (?:and|but|as|while) ")
_PAST_VERB = re.compile(r"\b[a-z]{3,}ed\b")
_LOOKS_AHEAD = re.compile(
    r"\b(?:will|scheduled|expected|due|upcoming|plans?|planned|set (?:to|for)|slated|to be|next"
    r"|until|deadline)\b"
)
_LOOKS_BACK = re.compile(
    r"\b(?:won|lost|beat|defeated|finished|ended|closed|rose|fell|announced|updated|published|happened"
    r"|was (?!scheduled|expected|due|set)|were (?!scheduled|expected|due|set))"
)


def lines_written_by(cutoff: datetime, lines: Iterable[str]) -> Iterator[str]:
    """Yield the lines that show no sign of having been written after the cutoff.

    A heading such as "Update, March 9" does not say where its update ends, so it ends the page.
    """
    for line in lines:
        if not reports_the_future(line, cutoff):
            yield line
        elif _is_heading_of_a_note(line):
            return


def reports_the_future(passage: str, cutoff: datetime) -> bool:
    """Return whether a passage was added after the cutoff, or tells of a later day as past.

    With a cutoff of June 1, "They won on June 9" and "Update 6/9: they will replay it" do.
    "The final will be played on June 9" does not.
    """

    def names_a_later_day(text: str) -> bool:
        return any(day > cutoff for day in _days_named(text, cutoff))

    passage = " ".join(passage.split())
    if any(_may_be_later(note, cutoff) for note in _NOTE.finditer(passage)):
        return True
    for sentence in filter(names_a_later_day, _SENTENCE_END.split(passage)):
        if _LOOKS_BACK.search(sentence.lower()) or not _LOOKS_AHEAD.search(sentence.lower()):
            return True
        # One clause may look ahead while the dated one looks back.
        for clause in filter(names_a_later_day, _CLAUSE_END.split(sentence)):
            if _PAST_VERB.search(clause) and not _LOOKS_AHEAD.search(clause.lower()):
                return True
    return False


def _may_be_later(note: re.Match[str], cutoff: datetime) -> bool:
    """Return whether a note's stamp is after the cutoff. "Update:" with no date cannot be shown not to be."""
    # The date may also follow the colon, as in "Updated: 3/9".
    stamp = note["stamp"] if note["stamp"].strip() else note.string[note.end() : note.end() + 30]
    days = list(_days_named(stamp, cutoff))
    for first, second in _NO_YEAR_IN_STAMP.findall(stamp) if not days else ():
        days += _either_order(first, second, None, cutoff)
    return max(days) > cutoff if days else bool(note["colon"])


def _is_heading_of_a_note(line: str) -> bool:
    """Return whether a line is a note's label and stamp, with none of its text."""
    return bool(_NOTE.match(line.strip())) and all(map(_HEADING_WORDS.fullmatch, _WORD.findall(line)))


def _days_named(text: str, cutoff: datetime) -> Iterator[datetime]:
    """Yield the end of every day that a text may mean, and the start of every month that it names."""
    for pattern in _SPELLED:
        for found in pattern.finditer(text):
            yield from _day_end(found["year"], _month_number(found), int(found["day"]), cutoff)
    for found in _WHOLE_MONTH.finditer(text):
        yield datetime(int(found["year"]), _month_number(found), 1, tzinfo=UTC)
    for year, month, day in _YEAR_FIRST.findall(text):
        yield from _day_end(year, int(month), int(day), cutoff)
    for first, _, second, year in _YEAR_LAST.findall(text):
        yield from _either_order(first, second, f"20{year[-2:]}", cutoff)
    for first, second in _NO_YEAR.findall(text):
        yield from _either_order(first, second, None, cutoff)


def _either_order(first: str, second: str, year: str | None, cutoff: datetime) -> list[datetime]:
    return [
        *_day_end(year, int(first), int(second), cutoff),
        *_day_end(year, int(second), int(first), cutoff),
    ]


def _day_end(year: str | None, month: int, day: int, cutoff: datetime) -> list[datetime]:
    """Return the last moment of a day, or nothing if there is no such day.

    With no year, the reading nearest the cutoff is the one that could leak.
    """
    readings = []
    for each in [int(year)] if year else range(cutoff.year - 1, cutoff.year + 2):
        with suppress(ValueError):
            readings.append(datetime(each, month, day, tzinfo=UTC) + timedelta(days=1, microseconds=-1))
    return sorted(readings, key=lambda reading: abs(reading - cutoff))[:1]


def _month_number(found: re.Match[str]) -> int:
    return MONTHS.index(found["month"][:3].casefold()) + 1
