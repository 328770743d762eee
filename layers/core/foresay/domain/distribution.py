"""A belief about a number or a date."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from statistics import median
from typing import Any

from foresay.domain.errors import InputError
from foresay.domain.scale import Scale, ScaleKind, as_moment, as_number

LEVELS = (0.01, 0.025, *(round(step / 20, 2) for step in range(1, 20)), 0.975, 0.99)
"""The 23 levels that forecast hubs use. Every stored forecast holds them, and WIS is taken over them."""
MAX_LEVELS = 2001
_FINE_LEVELS = tuple(sorted({0.001, 0.005, *LEVELS, *(step / 100 for step in range(1, 100)), 0.995, 0.999}))
_EDGE = 1e-12


@dataclass(frozen=True, slots=True)
class Quantiles:
    """Values at rising levels, and the curve through them. It is what a `Distribution` is stored as."""

    levels: tuple[float, ...]
    values: tuple[float, ...]
    is_date: bool = False

    def ppf(self, level: float) -> float:
        """Return the value at a level from 0 to 1. A date is in Unix seconds."""
        at, share = between(self.levels, level)
        low, high = self.values[at : at + 2]
        return high if share == 1 else low + (high - low) * share

    def quantile(self, level: float) -> float | datetime:
        """Return the value that the result has this chance of being at or below."""
        if not 0 <= level <= 1:
            raise ValueError(f"a level is from 0 to 1, not {level!r}")
        return as_moment(self.ppf(level)) if self.is_date else self.ppf(level)

    def cdf(self, value: float | date | str) -> float:
        """Return the chance that the result is at most this value."""
        number = value if isinstance(value, float) else as_number(value)
        return self._level_at(number, bisect_right(self.values, number))

    def chance_below(self, value: float) -> float:
        """Return the chance that the result is less than this value."""
        return self._level_at(value, bisect_left(self.values, value))

    def _level_at(self, value: float, after: int) -> float:
        at = min(max(after - 1, 0), len(self.levels) - 2)
        (low, high), (first, last) = self.values[at : at + 2], self.levels[at : at + 2]
        if low == high:
            return float(after > 0)
        share = (value - low) / (high - low)
        if share in (0, 1) or first == 0 or last == 1:
            return last if share == 1 else min(1.0, max(0.0, first + (last - first) * share))
        odds = log_odds(first) + (log_odds(last) - log_odds(first)) * share
        return 1 / (1 + math.exp(min(-odds, 700)))

    def within(self, scale: Scale) -> "Quantiles":
        """Return it with the standard levels too, and with what lay past a closed bound on that bound."""
        low, high = scale.limits
        levels = self.levels if self.levels == LEVELS else tuple(sorted({*self.levels, *LEVELS}))
        values = self.values if levels == self.levels else sorted(map(self.ppf, levels))
        return Quantiles(
            levels, tuple([min(high, max(low, each)) for each in values]), scale.kind is ScaleKind.DATE
        )

    def written(self) -> dict[str, float | str]:
        """Return it as replies and files hold it, by level. Dates are in ISO 8601."""
        scale = _DATES if self.is_date else _NUMBERS
        return {
            repr(level): scale.written(value) for level, value in zip(self.levels, self.values, strict=True)
        }

    def __str__(self) -> str:
        low, middle, high = map(
            (_DATES if self.is_date else _NUMBERS).shown, map(self.ppf, (0.05, 0.5, 0.95))
        )
        return f"{middle} (90%: {low} to {high})"


class Distribution(Quantiles):
    """A belief about a number or a date, given as two quantiles or more.

    Between them, the value is linear in the log-odds of the level. The outermost pieces run on, which gives
    tails that fall exponentially. A piece that ends at level 0 or 1 is flat instead, and has no tail.
    Values that cross are sorted. A value may be a number, a date, or a date in ISO 8601.

    Example:
        Distribution({0.1: 3.0, 0.5: 3.3, 0.9: 3.8}).cdf(3.5)
    """

    was_crossed: bool

    def __init__(self, quantiles: Mapping[Any, Any]) -> None:
        if not 2 <= len(quantiles) <= MAX_LEVELS:
            raise InvalidBelief(f"a distribution needs 2 to {MAX_LEVELS:,} quantiles, not {len(quantiles):,}")
        try:
            given = sorted(
                (_level(level), as_number(value, f"level {level}")) for level, value in quantiles.items()
            )
        except InputError as error:
            raise InvalidBelief(str(error)) from None
        levels, values = zip(*given, strict=True)
        if len(set(levels)) < len(levels):
            raise InvalidBelief("a level is given twice")
        is_date = any(isinstance(value, date | str) for value in quantiles.values())
        Quantiles.__init__(self, levels, tuple(sorted(values)), is_date)
        object.__setattr__(self, "was_crossed", values != self.values)

    @classmethod
    def from_samples(cls, values: Iterable[Any]) -> "Distribution":
        """Return the distribution of some draws, such as a simulation's, at about a hundred levels."""
        draws = list(values)
        try:
            ordered = sorted(as_number(draw, "a sample") for draw in draws)
        except InputError as error:
            raise InvalidBelief(str(error)) from None
        if not ordered:
            raise InvalidBelief("a distribution needs at least one sample")

        def at(level: float) -> float | datetime:
            rank, share = divmod(level * (len(ordered) - 1), 1)
            low, high = ordered[int(rank)], ordered[min(int(rank) + 1, len(ordered) - 1)]
            value = low + (high - low) * share
            return as_moment(value) if isinstance(draws[0], date | str) else value

        return cls({level: at(level) for level in _FINE_LEVELS})

    @classmethod
    def from_ppf(cls, belief: Any) -> "Distribution":
        """Return the distribution of whatever has a `ppf`, as SciPy's do, at about a hundred levels."""
        return cls({level: float(belief.ppf(level)) for level in _FINE_LEVELS})

    @classmethod
    def flat(cls, scale: Scale) -> "Distribution":
        """Return the belief that is even along a bounded axis, with 5% beyond each open bound."""
        first, last = 0.05 * scale.open_low, 1 - 0.05 * scale.open_high
        levels = [first, *(level for level in LEVELS if first < level < last), last]
        return cls({level: scale.value_at((level - first) / (last - first)) for level in levels})

    @classmethod
    def pooled(cls, beliefs: Sequence[Quantiles]) -> "Distribution":
        """Return the belief whose CDF is the median of these CDFs, so that one wild belief moves little."""
        own = {level for belief in beliefs for level in belief.levels}
        levels = sorted(own | set(LEVELS)) if len(own) < len(_FINE_LEVELS) else _FINE_LEVELS

        def at(level: float) -> float:
            # The answer lies between the two middle quantiles, which an odd count makes one.
            values = sorted(belief.ppf(level) for belief in beliefs)
            low, high = values[(len(values) - 1) // 2], values[len(values) // 2]
            for _ in range(40 if low < high else 0):
                middle = (low + high) / 2
                is_past = median(belief.cdf(middle) for belief in beliefs) >= level
                low, high = (low, middle) if is_past else (middle, high)
            return high

        return cls(dict(zip(levels, sorted(map(at, levels)), strict=True)))


class InvalidBelief(InputError, ValueError):
    """Some quantiles or samples make no distribution."""


def between(levels: Sequence[float], level: float) -> tuple[int, float]:
    """Return which piece of a curve holds a level, and how far along it. A tail is outside 0 to 1."""
    at = min(max(bisect_right(levels, level) - 1, 0), len(levels) - 2)
    first, last = levels[at : at + 2]
    if first == 0 or last == 1:
        return at, (level - first) / (last - first)
    return at, (log_odds(level) - log_odds(first)) / ((log_odds(last) - log_odds(first)) or 1)


def log_odds(level: float) -> float:
    """Return a level's log-odds, which are finite even at 0 and 1."""
    return math.log(max(level, _EDGE) / max(1 - level, _EDGE))


def _level(written: Any) -> float:
    try:
        level = float(written)
    except (TypeError, ValueError):
        level = math.nan
    if not 0 <= level <= 1:
        raise InputError(f"the level {written!r:.40} is not from 0 to 1, as 0.05 is")
    return level


_NUMBERS, _DATES = Scale(), Scale(ScaleKind.DATE)
