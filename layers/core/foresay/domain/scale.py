"""The scale of a question that asks for a number or a date, and how its values are read and written.

A date is held as Unix seconds, so that one piece of arithmetic serves both.
"""

import math
import re
from dataclasses import dataclass
from datetime import UTC, date, datetime
from enum import StrEnum
from numbers import Real

from foresay.domain.errors import FieldError
from foresay.domain.text import normalize
from foresay.domain.times import as_utc, iso, midnight, read_time

DAY_S = 86_400
MAX_MAGNITUDE = 1e100
"""Beyond this, a score's squares would overflow."""
MULTIPLIERS = {"k": 1e3, "thousand": 1e3, "m": 1e6, "million": 1e6, "b": 1e9, "billion": 1e9}
MULTIPLIERS |= {"t": 1e12, "trillion": 1e12}
WRITTEN_NUMBER = re.compile(
    r"\A([-+]?)[$€£]? ?(\d[\d,. ']{0,120}|[.,]\d{1,30})(e[-+]?\d{1,3})? ?([a-z]{1,8}|%)?\Z"
)
GROUPED_DIGITS = re.compile(r"\A[1-9]\d{0,2}(?:([,. '])\d{3})(?:\1\d{3}){0,40}(?=(?!\1)[.,]\d+\Z|\Z)")
_FIRST_SECOND, _LAST_SECOND = -62_000_000_000, 253_000_000_000


class ScaleKind(StrEnum):
    """What a question asks for: any number, a count or a date."""

    NUMERIC = "numeric"
    DISCRETE = "discrete"
    DATE = "date"


@dataclass(frozen=True, slots=True)
class Scale:
    """The values that can answer a question. A result may lie beyond an open bound, but not a closed one."""

    kind: ScaleKind = ScaleKind.NUMERIC
    low: float | None = None
    high: float | None = None
    open_low: bool = False
    open_high: bool = False
    log: bool = False
    unit: str = ""
    zero: float = 0.0
    """The value from which a log axis is measured."""
    step: float = 0.0
    """The gap between a discrete question's values."""
    buckets: int = 200
    """How many equal parts of the axis Metaculus scores by."""

    def __post_init__(self) -> None:
        if self.low is not None and self.high is not None and self.low >= self.high + self.step:
            raise FieldError("min", "must be below max")
        if self.log and self.is_bounded and self.ends[0] <= self.zero <= self.ends[1]:
            raise FieldError("log", f"a log axis cannot include {self.zero:g}")

    @property
    def is_bounded(self) -> bool:
        """Whether it has both bounds, open or closed."""
        return self.low is not None and self.high is not None

    @property
    def ends(self) -> tuple[float, float]:
        """The ends of its axis. A discrete one reaches half a step past its first and last values."""
        low = -math.inf if self.low is None else self.low - self.step / 2
        return low, math.inf if self.high is None else self.high + self.step / 2

    @property
    def limits(self) -> tuple[float, float]:
        """The least and the most that a belief can hold: its closed ends."""
        low, high = self.ends
        most = (_FIRST_SECOND, _LAST_SECOND) if self.kind is ScaleKind.DATE else (-math.inf, math.inf)
        return max(most[0], -math.inf if self.open_low else low), min(
            most[1], math.inf if self.open_high else high
        )

    def value_at(self, position: float) -> float:
        """Return the value at a position from 0 to 1 along a bounded axis."""
        low, high = self.ends
        if self.log and 0 < position < 1:
            return float(self.zero + (low - self.zero) * ((high - self.zero) / (low - self.zero)) ** position)
        return high if position == 1 else low + (high - low) * position

    def position_of(self, value: float) -> float:
        """Return how far along a bounded axis a value between its ends lies, from 0 to 1."""
        low, high = self.ends
        if self.log:
            span = math.log((high - self.zero) / (low - self.zero))
            return math.log((value - self.zero) / (low - self.zero)) / span
        return (value - low) / (high - low)

    def read(self, written: object, field: str) -> float:
        """Read one of its values as a file or a model gives it, with or without the unit."""
        if self.kind is ScaleKind.DATE:
            # A year or 20270101 is no count of seconds.
            is_seconds = isinstance(written, Real) and abs(float(written)) > 1e8
            return as_number(written if is_seconds or isinstance(written, date) else str(written), field)
        if isinstance(written, str):
            return self._in_its_unit(normalize(written).removesuffix(normalize(self.unit)), field)
        if isinstance(written, date):
            raise FieldError(field, f"{written} is a date, and the question asks for a number")
        return as_number(written, field)

    def _in_its_unit(self, text: str, field: str) -> float:
        """Read a number in the unit's own size: "1.2 billion" is 1,200 where the unit is "USD millions"."""
        value, found = read_number(text, field), WRITTEN_NUMBER.match(text.strip().replace("−", "-"))
        after = found and found[4]
        if not after or after not in MULTIPLIERS:
            return value
        words = [word.removesuffix("s") for word in re.findall("[a-z]+", normalize(self.unit))]
        size = next((MULTIPLIERS[word] for word in words if len(word) > 1 and word in MULTIPLIERS), 1)
        if size == 1 and len(after) == 1 and any(word.startswith(after) for word in words[:1]):
            raise FieldError(field, f"in {text[:40]!r}, {after} may stand for {self.unit}; write only digits")
        return value / size

    def written(self, value: float) -> float | str:
        """Return a value as files and replies hold it: a date in ISO 8601, and a number as it is."""
        return iso(as_moment(value)) if self.kind is ScaleKind.DATE else value

    def shown(self, value: float, digits: int = 6) -> str:
        """Return a value as a person reads it."""
        if self.kind is ScaleKind.DATE:
            return as_moment(value).date().isoformat()
        return f"{value:,.0f}" if 10 ** min(digits, 4) <= abs(value) < 1e15 else f"{value:.{digits}g}"

    def describe(self) -> str:
        """Say what it asks for, as in "a number in %, at least 0"."""
        what = {ScaleKind.DATE: "a date", ScaleKind.NUMERIC: "a number"}.get(self.kind, "a whole number")
        if self.step not in (0, 1):
            what = f"a number in steps of {self.step:g}"
        parts = [f"{what} in {self.unit}" if self.unit else what]
        words = ("from", "until") if self.kind is ScaleKind.DATE else ("at least", "at most")
        for word, bound, is_open in zip(
            words, (self.low, self.high), (self.open_low, self.open_high), strict=True
        ):
            if bound is not None:
                parts.append(f"{'probably ' if is_open else ''}{word} {self.shown(bound)}")
        return ", ".join(parts)


def read_number(text: str, field: str) -> float:
    """Read a number as people type it: 1,200.5, 1.200,5, 3,1, $2.5 million or 4%, which is 4."""
    found = WRITTEN_NUMBER.match(normalize(text).replace("−", "-"))
    if found and (found[4] or "%") in ("%", *MULTIPLIERS):
        digits = found[2].strip()
        grouped = GROUPED_DIGITS.match(digits)
        # A lone point before three digits is a decimal point.
        if grouped and not (grouped[1] == "." and digits.count(".") == 1 and "," not in digits):
            digits = digits.replace(grouped[1], "")
        try:
            value = float(found[1] + digits.replace(",", ".") + (found[3] or ""))
        except ValueError:
            pass
        else:
            return as_number(value * MULTIPLIERS.get(found[4], 1), field)
    raise FieldError(field, f"{text[:40]!r} is not a number")


def as_number(value: object, field: str = "value") -> float:
    """Return a finite number as a float, and a date or its text as Unix seconds."""
    if isinstance(value, str):
        value = read_time(value, field).first
    if isinstance(value, date):
        return (as_utc(value) if isinstance(value, datetime) else midnight(value)).timestamp()
    if isinstance(value, bool) or not isinstance(value, float | Real) or not abs(value) < MAX_MAGNITUDE:  # type: ignore[operator]
        shown = "NaN" if value != value else f"{value!r:.40}"
        raise FieldError(field, f"{shown} is not a finite number or a date")
    return float(value)


def as_moment(seconds: float) -> datetime:
    """Return the time that some Unix seconds stand for, to the second."""
    return datetime.fromtimestamp(round(min(max(seconds, _FIRST_SECOND), _LAST_SECOND)), UTC)
