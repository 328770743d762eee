"""Hold graded rows as NumPy arrays, for fast scoring.

NaN marks a void outcome or a missing price. It becomes None before a figure leaves this package.
"""

from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from foresay.scoring.bootstrap import Floats, Sample, by_event
from foresay.scoring.graded import Row, Rule
from foresay.scoring.other_rules import log_scores, ranked_scores

Mask = NDArray[np.bool_]


class Columns:
    """Graded rows as arrays.

    `p` (probability), `y` (result), `price` and `row` have one entry for each outcome. `event`, `size`,
    `start`, `p_first` and `y_first` have one for each row.
    """

    def __init__(self, rows: Sequence[Row]) -> None:
        self._rows = rows
        numbers: dict[str, int] = {}
        self.event = np.array([numbers.setdefault(row.event_id, len(numbers)) for row in rows], dtype=np.intp)
        self.event_ids = list(numbers)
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

    def sample(self, values: Floats, rule: Rule, rows: Mask | None = None) -> Sample:
        """Group one value for each row by event, weighted as `rule` says. `rows` selects a subset."""
        chosen = slice(None) if rows is None else rows
        return by_event(values[chosen], self.event[chosen], equal_events=rule is Rule.ARENA)

    def _by_row(self, values: Floats, *, summed: bool = False) -> Floats:
        """Average or sum one value for each outcome into one for each row, skipping NaN values."""
        present = ~np.isnan(values)
        counts = np.bincount(self.row[present], minlength=len(self.size))
        totals = np.bincount(self.row[present], values[present], minlength=len(self.size))
        return np.where(counts > 0, totals if summed else totals / np.maximum(counts, 1), np.nan)


def _flatten(tuples: Iterable[Sequence[float | None]]) -> Floats:
    return np.array(list(chain.from_iterable(tuples)), dtype=float)
