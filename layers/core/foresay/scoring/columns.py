"""Hold graded rows as NumPy arrays, for fast scoring.

NaN marks a void outcome or a missing price. It becomes None before a figure leaves this package.
"""

import math
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from foresay.scoring.graded import Row, Rule
from foresay.scoring.implied import Outcomes, ranked_variances
from foresay.scoring.intervals import Floats, Interval, Numbers, Sample
from foresay.scoring.other_rules import LOG_CLIP, log_scores, ranked_scores

Mask = NDArray[np.bool_]


class Columns:
    """Graded rows as arrays.

    `p` (probability), `y` (result), `price` and `row` have one entry for each outcome. `event`, `group`,
    `size`, `start`, `p_first` and `y_first` have one for each row.
    """

    def __init__(self, rows: Sequence[Row]) -> None:
        self._rows = rows
        self.event, self.group = events_and_groups(rows)
        self.event_ids = list(dict.fromkeys(row.event_id for row in rows))
        self.size = np.array([len(row.happened) for row in rows], dtype=np.intp)
        self.start = np.cumsum(self.size) - self.size
        self.row = np.repeat(np.arange(len(rows)), self.size)
        self.p = _flatten(row.probabilities for row in rows)
        self.y = _flatten(row.happened for row in rows)
        self.price = _flatten(row.prices for row in rows)
        self.p_first: Floats = np.array([row.p_first for row in rows], dtype=float)
        self.y_first: Floats = self.y[self.start]

    def losses(self, rule: Rule) -> Floats:
        """Return each row's score under a rule, or NaN where the rule does not apply."""
        if rule is Rule.LOG:
            return log_scores(self._rows)
        if rule is Rule.RPS:
            return ranked_scores(self._rows)
        if rule is Rule.SINGLE_BINARY:
            return (self.p_first - self.y_first) ** 2
        return self._by_row((self.p - self.y) ** 2, summed=rule is Rule.MULTICLASS)

    def crowd_losses(self, rule: Rule) -> Floats:
        """Return each row's market Brier score: the mean of (price - y)² over its priced outcomes."""
        errors = (self.price - self.y) ** 2
        return errors[self.start] if rule is Rule.SINGLE_BINARY else self._by_row(errors)

    def skills(self, rule: Rule) -> Floats:
        """Return each row's skill: the market's Brier score minus the forecast's, on priced outcomes.

        Positive means that the forecast beat the market. A row with no price is NaN.
        """
        if rule is Rule.SINGLE_BINARY:
            return self.crowd_losses(rule) - self.losses(rule)
        return self._by_row((self.price - self.y) ** 2 - (self.p - self.y) ** 2)

    def sample(
        self, values: Floats, rule: Rule, rows: Mask | None = None, variances: Floats | None = None
    ) -> Sample:
        """Make a sample of one value for each row, weighted as `rule` says. `rows` selects a subset."""
        chosen = values if rows is None else np.where(rows, values, np.nan)
        return Sample.of(chosen, self.event, self.group, variances, equal_events=rule is Rule.ARENA)

    def loss_interval(self, losses: Sample, rule: Rule) -> Interval | None:
        """Return the 95% interval of a mean loss under a rule."""
        # A large loss is a clear miss: a Brier score of 0.5, or one chance in ten under the log score.
        if rule is Rule.LOG:
            return losses.skewed_interval(large=-math.log(0.1), most=-math.log(LOG_CLIP))
        if rule is Rule.MULTICLASS:
            return losses.skewed_interval(large=1, most=float(self.size.max(initial=1)))
        return losses.skewed_interval(large=0.5, most=1)

    def skill_sample(self, rows: Mask | None = None) -> Sample:
        """Make the sample of skills under the arena rule. `rows` selects a subset."""
        variances = self._outcomes.brier_variances(self.price, self._scored_p)
        return self.sample(self.skills(Rule.ARENA), Rule.ARENA, rows, variances)

    def minus(self, other: "Columns", rule: Rule) -> Sample:
        """Make the sample of these losses minus those of other forecasts of the same rows."""
        if rule is Rule.RPS:
            variances = ranked_variances(other._rows, self._rows)
        elif rule is Rule.SINGLE_BINARY:
            middle = (self.p_first + other.p_first) / 2
            variances = 4 * (self.p_first - other.p_first) ** 2 * middle * (1 - middle)
        elif rule is Rule.LOG:
            variances = self._outcomes.log_variances(other._scored_p, self._scored_p)
        else:
            summed = rule is Rule.MULTICLASS
            variances = self._outcomes.brier_variances(other._scored_p, self._scored_p, summed=summed)
        # One side's answers may know of groups that the other's do not.
        grouped = min(other, self, key=lambda side: int(side.group.max(initial=0)))
        return grouped.sample(self.losses(rule) - other.losses(rule), rule, variances=variances)

    @cached_property
    def _outcomes(self) -> Outcomes:
        return Outcomes(self._rows, self.row)

    @property
    def _scored_p(self) -> Floats:
        return np.where(np.isnan(self.y), np.nan, self.p)

    def _by_row(self, values: Floats, *, summed: bool = False) -> Floats:
        """Average or sum one value for each outcome into one for each row, skipping NaN values."""
        present = ~np.isnan(values)
        counts = np.bincount(self.row[present], minlength=len(self.size))
        totals = np.bincount(self.row[present], values[present], minlength=len(self.size))
        return np.where(counts > 0, totals if summed else totals / np.maximum(counts, 1), np.nan)


def events_and_groups(rows: Sequence[Row]) -> tuple[Numbers, Numbers]:
    """Number each row's event and its group. A row with no group is grouped with its event."""
    return _numbered(row.event_id for row in rows), _numbered(row.group or (row.event_id,) for row in rows)


def _numbered(keys: Iterable[Hashable]) -> Numbers:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], dtype=np.intp)


def _flatten(tuples: Iterable[Sequence[float | None]]) -> Floats:
    return np.array(list(chain.from_iterable(tuples)), dtype=float)
