"""Recognises ladders ("above 3", "above 4") and numeric ranges in outcome labels.

Every function expects lower-case labels.
"""

import math
import re
from collections.abc import Sequence
from enum import Enum
from itertools import pairwise

from foresay.domain.scale import MULTIPLIERS
from foresay.domain.times import MONTHS

_NUMBER = re.compile(
    r"(?<![\w.])([-−+]?)[$€£]?(\d[\d,]*(?:\.\d+)?|\.\d+)(?:\s?(k|m|b|t|thousand|million|billion|trillion)\b)?"
)
_DECIMAL_COMMA = re.compile(r"^(\d+),(?=\d\d?$)")
_UPWARD = re.compile(
    r"(?:\b(?:above|over|(?:more|greater|higher) than|at least|exceeds?)|>=?|≥|↑) ?#"
    r"|#[^#]{0,20}?(?:\+|\b(?:or|and) (?:above|more|higher|over|greater|up)\b)"
)
_DOWNWARD = re.compile(
    r"(?:\b(?:below|under|(?:less|fewer|lower) than|at most|up to|top)|<=?|≤|↓) ?#"
    r"|#[^#]{0,20}?\b(?:or|and) (?:below|less|lower|under|fewer)\b"
)
_STRICT = re.compile(r"above|over|below|under|exceed|[a-z]{4,7} than|[<>](?!=)")
_NEGATION = re.compile(r"\b(?:no|not|never)\b|n['’]t\b")
# "3rd or higher" means a smaller number, and "3rd or later" a larger one.
_RANK = re.compile(r"##|#(?:st|nd|rd|th)\b|\b(?:seed|place|rank|position)")
_MONTH = rf"({'|'.join(MONTHS)})[a-z]*\.?"
_DEADLINE = re.compile(r"(on or before|before|by|on or after|after) (.+)")
_DAY = r"(\d\d?)(?:st|nd|rd|th)?"
_DATE = re.compile(rf"(?:{_DAY} )?(?:{_MONTH})?(?: {_DAY}\b)?,? ?(\d{{4}})?")
_NEW_YEAR = 32
_RANGE_DASH = re.compile(r"(?<=[\d%°kmb])\s?[-–]\s?(?=[-$€£\d])")

_Span = tuple[float, float]


class Buckets(Enum):
    """Whether a set of non-overlapping numeric ranges covers every possible value, or only some."""

    COMPLETE = "complete"
    PARTIAL = "partial"
    LEVELS = "levels"
    """Only bare numbers, or only open ends. A price can touch several of them on its way."""


def ladder_order(names: Sequence[str]) -> tuple[int, ...] | None:
    """Return the labels' positions from the easiest to meet to the hardest, if they form a ladder.

    In a ladder each outcome implies all easier ones: ["above 5", "above 3"] gives (1, 0). Other labels give
    None.
    """
    hardness = _threshold_hardness(names) or _deadline_hardness(names)
    if not hardness or len(set(hardness)) < len(names):
        return None
    return tuple(sorted(range(len(names)), key=hardness.__getitem__))


def bucket_order(names: Sequence[str]) -> tuple[int, ...] | None:
    """Return the labels' positions from the lowest range to the highest.

    Returns None unless every label is a numeric range and no two overlap.
    """
    spans = _separate_spans(names)
    return tuple(sorted(range(len(names)), key=spans.__getitem__)) if spans else None


def buckets_of(names: Sequence[str]) -> Buckets | None:
    """Say whether labels such as "under 3", "3 to 5" and "over 5" cover every value.

    Returns None unless every label is a numeric range and no two overlap.
    """
    spans = sorted(_separate_spans(names))
    if not spans:
        return None
    if _cover_everything(spans, names):
        return Buckets.COMPLETE
    bare_numbers = all(low == high for low, high in spans) and not names[0].startswith("exactly")
    open_ends = all(math.isinf(high - low) for low, high in spans)
    return Buckets.LEVELS if bare_numbers or open_ends else Buckets.PARTIAL


def ranges_holding(value: float, names: Sequence[str]) -> list[int] | None:
    """Return the positions of the ranges or thresholds that a value meets.

    It is None if the labels are neither, or leave it unclear: 20 for "10-20" and "20-30", or 19.5 for
    "10 to 19" and "20 to 29".
    """
    spans = list(filter(None, map(_span, names)))
    if len(spans) < len(names):
        return None
    # "Under 10" leaves 10 out, where "10 or less" has it.
    met = [
        at
        for at, (low, high) in enumerate(spans)
        if low < value < high or (value in (low, high) and not _STRICT.match(names[at]))
    ]
    if not _separate_spans(names):
        # Thresholds can be met together. Ranges that overlap were probably misread.
        return met if all(math.isinf(high - low) for low, high in spans) else None
    return met if len(met) == 1 or (not met and not min(spans)[0] < value < max(spans)[1]) else None


def _separate_spans(names: Sequence[str]) -> list[_Span]:
    """Return each label's range, or nothing if a label is not a range or two of them overlap."""
    spans = list(filter(None, map(_span, names)))
    overlap = any(following[0] < span[1] for span, following in pairwise(sorted(spans)))
    return [] if len(spans) < len(names) or overlap else spans


def _cover_everything(spans: Sequence[_Span], names: Sequence[str]) -> bool:
    """Return whether ranges, given in rising order, leave no value out."""
    if spans[0][0] > -math.inf or spans[-1][1] < math.inf:
        return False
    # A gap wider than one unit of the last digit is a range that no label covers.
    decimals = max((len(digits) for name in names for digits in re.findall(r"\.(\d+)", name)), default=0)
    scale = max(MULTIPLIERS.get(found[3], 1.0) for name in names for found in _NUMBER.finditer(name))
    widest_gap = max((following[0] - span[1] for span, following in pairwise(spans)), default=0)
    return widest_gap <= 1.001 * scale * 10.0**-decimals


def _numbers(name: str) -> tuple[str, list[float]]:
    """Return the label with each number replaced by #, and those numbers."""
    values = [
        float(_DECIMAL_COMMA.sub(r"\1.", digits).replace(",", ""))
        * MULTIPLIERS.get(scale, 1)
        * (-1 if sign in ("-", "−") else 1)
        for sign, digits, scale in _NUMBER.findall(name)
    ]
    return _NUMBER.sub("#", name), values


def _threshold_hardness(names: Sequence[str]) -> list[float] | None:
    """Score labels such as "above 3" so that a harder threshold scores higher, or return None."""
    templates, numbers = zip(*map(_numbers, names), strict=True)
    # One wording throughout: "A by over 3" and "B by over 5" are not rungs of one ladder.
    if len({re.sub(r"(?:es?|s)\b", "", template) for template in templates}) > 1:
        return None
    if any(len(values) != 1 for values in numbers):
        return None
    template = templates[0]
    upward, downward = _UPWARD.search(template), _DOWNWARD.search(template)
    comparison = upward or downward
    if not comparison or (upward and downward) or _RANK.search(template):
        return None
    rising = bool(upward)
    negations = list(_NEGATION.finditer(template))
    if negations:
        if len(negations) > 1 or not 0 <= comparison.start() - negations[0].end() <= len(" go "):
            return None
        rising = not rising
    return [values[0] if rising else -values[0] for values in numbers]


def _deadline_hardness(names: Sequence[str]) -> list[float] | None:
    """Score labels such as "before july" so that a harder deadline scores higher, or return None."""
    found = list(filter(None, map(_DEADLINE.fullmatch, names)))
    if len(found) < len(names) or len({match[1] for match in found}) > 1:
        return None
    word = found[0][1]
    dates = list(filter(None, (_date(match[2], starts=word in ("before", "on or after")) for match in found)))
    if len(dates) < len(names):
        return None
    years = [year for year, _ in dates]
    days = [day for _, day in dates]
    if all(years):
        moments = [float(year * 400 + day) for year, day in dates]
    elif not any(years) and _within_one_year(days):
        moments = [float(day) for day in days]
    elif dates == sorted(dates) and any(years) and all(day == _NEW_YEAR for year, day in dates if year):
        # "Before July", "Before October", "Before 2027": whole years close the list.
        moments = [float(step) for step in range(len(days))]
    else:
        # With no years, "Before December" and "Before February" could come in either order.
        return None
    return moments if word.endswith("after") else [-moment for moment in moments]


def _within_one_year(days: list[int]) -> bool:
    climbs_steadily = all(0 < later - earlier <= 4 * 31 for earlier, later in pairwise(days))
    return climbs_steadily or max(days) - min(days) <= 5 * 31


def _date(text: str, *, starts: bool) -> tuple[int, int] | None:
    """Parse a date as its year (0 if absent) and a number that grows through the year.

    A bare month, quarter or year means its first day if `starts` is set, and otherwise its last.
    """
    exact = re.fullmatch(r"(\d{4})-(\d\d)-(\d\d)", text)
    if exact:
        return int(exact[1]), int(exact[2]) * 31 + int(exact[3])
    if text.startswith(("end of ", "the end of ")):
        text, starts = text.partition("end of ")[2], False
    quarter = re.match(r"q([1-4])\b", text)
    if quarter:
        text = MONTHS[3 * int(quarter[1]) - (3 if starts else 1)] + text[2:]
    found = _DATE.fullmatch(text)
    if not found or not (found[2] or found[4]):
        return None
    default_month, default_day = (1, 1) if starts else (12, 31)
    month = MONTHS.index(found[2]) + 1 if found[2] else default_month
    return int(found[4] or 0), month * 31 + int(found[1] or found[3] or default_day)


def _span(name: str) -> _Span | None:
    """Return the lowest and highest value that a label covers, or None if it is not a range."""
    spelt = _RANGE_DASH.sub(" to ", name)
    template, values = _numbers(spelt)
    if len(values) == 2 and re.fullmatch(r"(?:between )?#\S* (?:to|and) #\S*(?: \w+)?", template):
        # In "90-100k", the first number takes the second's multiplier.
        first, second = (MULTIPLIERS.get(found[3], 1) for found in _NUMBER.finditer(spelt))
        if first == 1 and values[0] * second <= values[1]:
            values[0] *= second
        return min(values), max(values)
    if len(values) != 1:
        return None
    if _UPWARD.match(template):
        return values[0], math.inf
    if _DOWNWARD.match(template):
        return -math.inf, values[0]
    return (values[0], values[0]) if re.fullmatch(r"#(?:°[cf]|\W)?|exactly #.*", template) else None
