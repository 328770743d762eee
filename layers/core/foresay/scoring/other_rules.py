"""Computes each forecast's log score and ranked probability score. Lower is better under both."""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate
from statistics import fmean
from typing import TYPE_CHECKING

import numpy as np

from foresay.domain.labels import bucket_order
from foresay.domain.shape import ShapeKind
from foresay.domain.text import normalize
from foresay.scoring.graded import GradedRow
from foresay.scoring.intervals import Floats

LOG_CLIP = 0.0001
"""The log score raises any smaller probability to this, so one forecast costs at most 9.21."""

if TYPE_CHECKING:
    from foresay.scoring.columns import Columns

_EXCLUSIVE = (ShapeKind.ONE_WINS, ShapeKind.AT_MOST)
_DRAW = frozenset({"draw", "tie"})


def log_scores(side: "Columns") -> Floats:
    """Return each row's log score: minus the natural log of the probability given to what happened.

    Where only one outcome can win, that is the winner's probability, or the remainder if none won. Otherwise
    each outcome is a yes-or-no question of its own, and their scores are averaged.
    """
    total, winners = (side.by_row(values, summed=True) for values in (side.p, side.y))
    # Dividing by the total stops a forecast of 1 for every outcome from scoring 0.
    to_winner = side.by_row(side.p * side.y, summed=True) / np.maximum(total, 1)
    none_won = (winners == 0) & ~side.any_in_row(np.isnan(side.y))
    return np.select(
        [side.one_winner & (winners == 1), side.one_winner & none_won],
        [_surprise(to_winner), _surprise(1 - total)],
        side.by_row(_surprise(side.p * side.y + (1 - side.p) * (1 - side.y))),
    )


def ranked_scores(rows: Sequence[GradedRow]) -> Floats:
    """Return each row's ranked probability score, from 0 to 1, or NaN if its outcomes have no order.

    It is the mean squared error of the cumulative probabilities, so a near miss costs less than a far one.
    Giving 0.2, 0.5 and 0.3 when the last happens scores (0.2² + 0.7²) / 2 = 0.265.
    """
    return np.array([_ranked_score(row) for row in rows], dtype=float)


def has_one_winner(row: GradedRow) -> bool:
    """Return whether a row has several outcomes, of which at most one can happen."""
    shape = row.question.shape if row.question else None
    return bool(shape and len(row.probabilities) > 1 and shape.kind in _EXCLUSIVE and shape.winners == 1)


def _surprise(probabilities: Floats) -> Floats:
    return 0.0 - np.log(np.maximum(probabilities, LOG_CLIP))


def _ranked_score(row: GradedRow) -> float:
    steps = cumulative(row)
    return fmean([(p - y) ** 2 for p, y in steps]) if steps else math.nan


def cumulative(row: GradedRow) -> list[tuple[float, float]]:
    """Return a row's cumulative probabilities, each with its result, or [] if its outcomes have no order."""
    given, happened = row.probabilities, row.happened
    if not row.question or len(given) < 2:
        return []
    if row.question.shape.kind is ShapeKind.LADDER:
        # A ladder's probabilities are cumulative already.
        return [(p, y) for p, y in zip(given, happened, strict=True) if y is not None]
    order = _order(row.labels) if len(given) > 2 else None
    if not order or happened.count(True) != 1:
        return []
    total, steps = sum(given) or 1, order[:-1]
    chances, results = (given[at] / total for at in steps), (float(bool(happened[at])) for at in steps)
    return list(zip(accumulate(chances), accumulate(results), strict=True))


@lru_cache(maxsize=4096)
def _order(labels: tuple[str, ...]) -> tuple[int, ...] | None:
    """Return the positions of numeric ranges from low to high, or of a win, a draw and a loss."""
    names = [normalize(label) for label in labels]
    draws = [at for at, name in enumerate(names) if name in _DRAW]
    if len(names) == 3 and len(draws) == 1:
        one, other = (at for at in range(3) if at not in draws)
        return one, draws[0], other
    return bucket_order(names)
