"""Sums up a side's forecasts of numbers and dates, for each unit, and picks some to draw."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from foresay.domain.distribution import LEVELS, Quantiles
from foresay.domain.question import Question, Resolution
from foresay.domain.scale import Scale
from foresay.domain.series import SHOWN_VALUES, PastValues
from foresay.domain.text import clip
from foresay.domain.times import midnight
from foresay.scoring.breakdown import Bin
from foresay.scoring.graded import GradedRow, Rule
from foresay.scoring.intervals import Interval
from foresay.scoring.rules import Columns

MAX_UNITS = 30
_FAN_LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)


@dataclass(frozen=True, slots=True)
class UnitScores:
    """The scores of the numbers that share a unit, or one of a hub's targets. Lower is better."""

    unit: str
    n_forecasts: int
    wis: float | None
    wis_ci: Interval | None
    crps: float | None
    crps_ci: Interval | None
    coverage: dict[str, float] | None


@dataclass(frozen=True, slots=True)
class FanPoint:
    """One horizon of a fan: the values at the levels 0.05, 0.25, 0.5, 0.75 and 0.95, and the result."""

    at: float
    values: tuple[float, ...]
    result: float | None


@dataclass(frozen=True, slots=True)
class Fan:
    """One event's forecasts beside its history and results. Times are Unix seconds."""

    title: str
    note: str
    scale: Scale
    history: tuple[tuple[float, float], ...]
    points: tuple[FanPoint, ...]
    trace_id: str = ""


def by_unit(rows: Sequence[GradedRow]) -> Iterator[UnitScores]:
    """Yield the scores of the commonest units."""
    units = defaultdict(list)
    for row in rows:
        units[row.unit].append(row)
    for unit, members in sorted(units.items(), key=lambda item: -len(item[1]))[:MAX_UNITS]:
        columns = Columns(members)
        wis, crps = (columns.sample(columns.losses(rule), rule) for rule in (Rule.WIS, Rule.CRPS))
        cis = columns.loss_interval(wis, Rule.WIS), columns.loss_interval(crps, Rule.CRPS)
        yield UnitScores(unit, len(wis.values), wis.mean, cis[0], crps.mean, cis[1], coverage(columns))


def coverage(columns: Columns) -> dict[str, float] | None:
    """Return how often the central 50% and 90% intervals held the result."""
    shares = {
        str(width): columns.sample(columns.quantiles.covered(width), Rule.WIS).mean for width in (50, 90)
    }
    return {width: share for width, share in shares.items() if share is not None} or None


def quantile_calibration(columns: Columns) -> tuple[Bin, ...]:
    """Return how often the result fell below the value at each level, which should be that level."""
    below = columns.quantiles.at_or_below
    below = below[~np.isnan(below[:, 0])]
    shares = below.mean(axis=0).tolist() if len(below) else []
    return tuple(
        Bin(level, level, len(below), level, share) for level, share in zip(LEVELS, shares, strict=False)
    )


def fans(name: str, rows: Sequence[GradedRow]) -> Iterator[Fan]:
    """Yield a side's typical forecast and its worst, judged by the loss as a share of the result."""
    columns = Columns(rows)
    standard = columns.quantiles.standard
    size = np.abs(columns.quantiles.truth) + np.abs(standard[:, len(LEVELS) // 2])
    shares = columns.losses(Rule.WIS) / np.where(size > 0, size, 1)
    ranked = np.argsort(shares, kind="stable")[: np.count_nonzero(~np.isnan(shares))].tolist()
    chosen = {ranked[-1]: "its worst", ranked[len(ranked) // 2]: "a typical one"} if ranked else {}
    for at, which in reversed(chosen.items()):
        row = rows[at]
        assert row.question
        event = [
            each for each in rows if (each.event_id, each.snapshot_at) == (row.event_id, row.snapshot_at)
        ]
        points = (
            fan_point(each.question, each.quantiles, each.truth)
            for each in event
            if each.question and each.quantiles
        )
        yield Fan(
            clip(row.question.title, 200),
            f"{name}: {which}",
            row.scale,
            past_points(row.history),
            tuple(sorted(points, key=lambda point: point.at)),
            row.forecast.trace_id if row.forecast else "",
        )


def fan_point(question: Question, belief: Quantiles, result: Resolution | None) -> FanPoint:
    """Reduce a belief and its result to what a fan shows."""
    at: datetime | None = question.closes_at
    return FanPoint(
        at.timestamp() if at else 0, tuple(map(belief.ppf, _FAN_LEVELS)), result.value if result else None
    )


def past_points(history: PastValues | None) -> tuple[tuple[float, float], ...]:
    """Return the latest values of a history as times and values."""
    pairs = zip(history.days, history.values, strict=True) if history else ()
    return tuple((midnight(day).timestamp(), value) for day, value in pairs)[-SHOWN_VALUES:]
