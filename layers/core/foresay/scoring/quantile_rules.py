"""Scores beliefs about numbers and dates: WIS, CRPS and coverage. A date's losses are in days.

Where a result is known only to be past a bound, the belief is cut off at that bound too.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from foresay.domain.distribution import LEVELS, between
from foresay.domain.scale import DAY_S, ScaleKind
from foresay.scoring.graded import GradedRow
from foresay.scoring.intervals import Floats

# Gauss-Legendre levels crowd toward the ends, where a quantile function is steepest.
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(200)
_BLOCK = 5000


class QuantileRows:
    """The beliefs and results of some rows, as arrays. A row with no belief is NaN throughout."""

    def __init__(self, rows: Sequence[GradedRow]) -> None:
        self._rows = rows
        self.truth: Floats = np.array([row.truth and row.truth.value for row in rows], dtype=float)
        self._per_unit: Floats = np.array([DAY_S if row.scale.kind is ScaleKind.DATE else 1 for row in rows])

    @cached_property
    def wis(self) -> Floats:
        """Each row's weighted interval score."""
        losses: Floats = _pinball(self.standard, self.truth, np.array(LEVELS)).mean(axis=1)
        return 2 * losses / self._per_unit

    @cached_property
    def crps(self) -> Floats:
        """Each row's continuous ranked probability score."""
        levels, losses = (_NODES + 1) / 2, np.empty(len(self._rows))
        for start in range(0, len(losses), _BLOCK):
            block = slice(start, start + _BLOCK)
            losses[block] = _pinball(_values(self._rows[block], levels), self.truth[block], levels) @ _WEIGHTS
        return losses / self._per_unit

    @cached_property
    def standard(self) -> Floats:
        """Each row's values at the 23 standard levels."""
        return _values(self._rows, np.array(LEVELS))

    def covered(self, percent: int) -> Floats:
        """Return 1 where the central interval of this width holds the result, ends included, and else 0."""
        low, high = (self.standard[:, LEVELS.index((100 + side * percent) / 200)] for side in (-1, 1))
        return np.where(np.isnan(low), np.nan, (low <= self.truth) & (self.truth <= high))

    @property
    def at_or_below(self) -> Floats:
        """For each row and standard level, 1 if the result was below the value there, and half for a tie."""
        signs: Floats = np.sign(self.standard - self.truth[:, None])
        return (signs + 1) / 2


def _pinball(values: Floats, truth: Floats, levels: Floats) -> Floats:
    errors = truth[:, None] - values
    losses: Floats = np.maximum(levels * errors, (levels - 1) * errors)
    return losses


def _values(rows: Sequence[GradedRow], levels: Floats) -> Floats:
    """Return each row's values at these levels. Rows that state the same levels are worked out together."""
    values = np.full((len(rows), len(levels)), np.nan)
    alike = defaultdict(list)
    for at, row in enumerate(rows):
        if row.quantiles:
            alike[row.quantiles.levels].append((at, row.quantiles.values))
    for own, members in alike.items():
        positions, stated = map(np.array, zip(*members, strict=True))
        piece, share = map(np.array, zip(*(between(own, level) for level in levels.tolist()), strict=True))
        low, high = stated[:, piece], stated[:, piece + 1]
        values[positions] = np.where(share == 1, high, low + (high - low) * share)
    limits = np.array([_limits(row) for row in rows]).reshape(-1, 2)
    np.clip(values, limits[:, :1], limits[:, 1:], out=values)
    return values


def _limits(row: GradedRow) -> tuple[float, float]:
    low, high = row.scale.limits
    if row.truth and row.truth.beyond and row.truth.value is not None:
        return (low, row.truth.value) if row.truth.value == row.scale.ends[1] else (row.truth.value, high)
    return low, high
