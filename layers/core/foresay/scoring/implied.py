"""Compute the variance that two forecasts imply for the difference in their scores.

It is the variance if results were drawn from the probabilities, between the two forecasts, at which they tie.
For a Brier score on Yes or No that is the midpoint m of a and b, and the variance is 4(b - a)²m(1 - m).
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from foresay.domain.shape import ShapeKind
from foresay.scoring.graded import GradedRow
from foresay.scoring.intervals import Floats, Numbers
from foresay.scoring.other_rules import LOG_CLIP, cumulative


class OutcomeStructure:
    """How the outcomes of each row depend on one another. `row` gives the row of each outcome."""

    def __init__(self, rows: Sequence[GradedRow], row: Numbers, one_winner: NDArray[np.bool_]) -> None:
        self._row = row
        self._one_winner = one_winner
        self._ladders = [
            at
            for at, each in enumerate(rows)
            if each.question and each.question.shape.kind is ShapeKind.LADDER
        ]

    def brier_variances(self, a: Floats, b: Floats, *, summed: bool = False) -> Floats:
        """Return each row's variance under a Brier rule. An outcome that is NaN on a side is left out."""
        swings = 2 * (a - b)
        variances = self._variances(swings, (a + b) / 2)
        return variances if summed else variances / self._counts(swings) ** 2

    def log_variances(self, a: Floats, b: Floats) -> Floats:
        """Return each row's variance under the log score. An outcome that is NaN on a side is left out."""
        (if_yes, yes), (if_no, no) = _log_ratio_and_mean(a, b), _log_ratio_and_mean(1 - a, 1 - b)
        averaged = self._variances(if_yes - if_no, yes / (yes + no)) / self._counts(if_yes) ** 2
        return np.where(self._one_winner, self._variances(if_yes, yes), averaged)

    def _variances(self, swings: Floats, chances: Floats) -> Floats:
        """Return the variance of each row's sum of swings, where each is added with its own chance."""
        chances = np.where(np.isnan(swings), 0, chances)
        swings = np.nan_to_num(swings)
        total = np.maximum(self._sum(chances), 1)
        exclusive = self._sum(chances * swings**2) / total - (self._sum(chances * swings) / total) ** 2
        variances = np.where(self._one_winner, exclusive, self._sum(swings**2 * chances * (1 - chances)))
        for at in self._ladders:
            rungs = slice(*np.searchsorted(self._row, [at, at + 1]))
            variances[at] = _nested_variance(swings[rungs], chances[rungs])
        return np.maximum(variances, 0)

    def _sum(self, values: Floats) -> Floats:
        return np.bincount(self._row, values, minlength=len(self._one_winner)).astype(float)

    def _counts(self, values: Floats) -> Floats:
        return np.maximum(self._sum(np.isfinite(values).astype(float)), 1)


def ranked_variances(rows_a: Sequence[GradedRow], rows_b: Sequence[GradedRow]) -> Floats:
    """Return each row's variance under the ranked probability score, or NaN where that does not apply."""
    variances = np.full(len(rows_a), np.nan)
    for at, (row_a, row_b) in enumerate(zip(rows_a, rows_b, strict=True)):
        a, b = (np.array([p for p, _ in cumulative(row)]) for row in (row_a, row_b))
        if len(a) == len(b) > 0:
            variances[at] = max(0, _nested_variance(2 * (a - b) / len(a), (a + b) / 2))
    return variances


def _nested_variance(swings: Floats, chances: Floats) -> float:
    """Return the variance of a sum of swings, where each outcome implies all the likelier ones."""
    order = np.argsort(-chances)
    sums, exactly = np.cumsum(swings[order]), -np.diff(chances[order], append=0)
    return float(exactly @ sums**2 - (exactly @ sums) ** 2)


def _log_ratio_and_mean(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """Return log(a / b) and the logarithmic mean of a and b, in proportion to which log scores tie."""
    a, b = np.maximum(a, LOG_CLIP), np.maximum(b, LOG_CLIP)
    ratio = np.log(a / b)
    return ratio, np.divide(a - b, ratio, out=a.copy(), where=np.abs(ratio) > 1e-9)
