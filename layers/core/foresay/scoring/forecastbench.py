"""Scores by ForecastBench's own conventions: its rounds, and its Brier Index.

Both are read from a row's id, which is all that a file of actuals or of forecasts has.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from statistics import fmean

from foresay.datasets.formats.forecastbench import CaseKey
from foresay.scoring.graded import GradedRow

NOTE = "ForecastBench's board adjusts its index for difficulty, so these raw figures do not compare with it."


@dataclass(frozen=True, slots=True)
class BrierIndex:
    """The index is 100 * (1 - √Brier), so 100 is perfect and always saying 50% gives 50."""

    markets: float | None
    series: float | None
    overall: float | None
    """The index of the mean of the two Brier scores, which weights them equally. None without both."""
    n_markets: int
    n_series: int
    note: str = NOTE


def round_of(question_id: str) -> date | None:
    """Return the due date of the round that a question is from, or None if it is from none."""
    key = CaseKey.read(question_id)
    return key.due if key else None


def brier_index(rows: Sequence[GradedRow]) -> BrierIndex | None:
    """Return the raw Brier Index of the rows that are from ForecastBench, or None if none is."""
    markets: list[float] = []
    series: list[float] = []
    for row in rows:
        key = row.happened and ":" in row.id and CaseKey.read(row.id)
        if key and row.happened[0] is not None:
            (series if key.day else markets).append((row.p_first - row.happened[0]) ** 2)
    if not markets and not series:
        return None
    return BrierIndex(
        markets=_index(markets) if markets else None,
        series=_index(series) if series else None,
        overall=_index([fmean(markets), fmean(series)]) if markets and series else None,
        n_markets=len(markets),
        n_series=len(series),
    )


def _index(errors: Sequence[float]) -> float:
    return 100 * (1 - math.sqrt(fmean(errors)))
