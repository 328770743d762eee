"""Says where the difference between two sides comes from: which questions, and which kinds of question."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from foresay.scoring.graded import GradedRow
from foresay.scoring.intervals import Interval, Sample

_MOST_PARTS = 20
_HORIZONS = ((1, "a day or less"), (7, "up to a week"), (31, "up to a month"), (366, "up to a year"))
_HORIZON_ORDER = (*(name for _, name in _HORIZONS), "over a year", "unknown")


@dataclass(frozen=True, slots=True)
class MovedQuestion:
    """One question, both sides' forecasts of it, and its part in their difference."""

    id: str
    title: str
    as_of: datetime | None
    delta: float
    """B's loss minus A's on this question."""
    contribution: float
    """Its share of the comparison's `delta`. Those of all the questions add up to that."""
    a: dict[str, float | str]
    b: dict[str, float | str]
    """Each side's probabilities by label or, for a number, its values at a few levels."""
    result: tuple[str, ...]
    """The outcomes that happened, or the value."""
    trace_id_a: str | None
    trace_id_b: str | None


@dataclass(frozen=True, slots=True)
class SplitDifference:
    """The difference on one kind of question. No verdict rests on it, and it is not corrected for others."""

    name: str
    n_events: int
    delta: float | None
    ci: Interval | None
    exploratory: bool = True


def largest_changes(
    pairs: Sequence[tuple[GradedRow, GradedRow]], differences: Sample, count: int
) -> tuple[MovedQuestion, ...]:
    """Return the `count` questions that moved the mean most. `pairs` holds the sample's rows, in order."""
    parts = differences.values * differences.weights / (differences.weights.sum() or 1)
    found = []
    for at in np.argsort(-np.abs(parts), kind="stable")[:count]:
        a, b = pairs[at]
        labels = a.labels or b.labels or ("Yes",)
        found.append(
            MovedQuestion(
                id=a.id,
                title=next((row.question.title for row in (a, b) if row.question), ""),
                as_of=a.snapshot_at,
                delta=float(differences.values[at]),
                contribution=float(parts[at]),
                a=_belief(a, labels),
                b=_belief(b, labels),
                result=(a.truth.describe(a.scale),)
                if a.truth
                else tuple(label for label, happened in zip(labels, a.happened, strict=False) if happened),
                trace_id_a=(a.forecast and a.forecast.trace_id) or None,
                trace_id_b=(b.forecast and b.forecast.trace_id) or None,
            )
        )
    return tuple(found)


def _belief(row: GradedRow, labels: Sequence[str]) -> dict[str, float | str]:
    if row.quantiles:
        return {str(level): row.scale.written(row.quantiles.ppf(level)) for level in (0.05, 0.5, 0.95)}
    return dict(zip(labels, row.probabilities, strict=False))


def split_differences(
    rows: Sequence[GradedRow], differences: Sample
) -> dict[str, tuple[SplitDifference, ...]]:
    """Split a sample by its rows' category, source and horizon. A split into one part is left out."""
    keys: dict[str, Callable[[GradedRow], str]] = {
        "category": lambda row: row.question.category if row.question else "",
        "source": lambda row: row.question.source if row.question else "",
        "horizon": _horizon,
    }
    splits = {}
    for split, key in keys.items():
        positions = defaultdict(list)
        for at, row in enumerate(rows):
            positions[key(row) or "unknown"].append(at)
        if len(positions) > 1:
            largest = sorted(positions.items(), key=lambda item: -len(item[1]))[:_MOST_PARTS]
            if split == "horizon":
                largest.sort(key=lambda item: _HORIZON_ORDER.index(item[0]))
            splits[split] = tuple(_part(name, differences, chosen) for name, chosen in largest)
    return splits


def _part(name: str, whole: Sample, chosen: list[int]) -> SplitDifference:
    variances = None if whole.variances is None else whole.variances[chosen]
    part = Sample(
        whole.values[chosen], whole.weights[chosen], whole.events[chosen], whole.groups[chosen], variances
    )
    return SplitDifference(name, part.n_events, part.mean, part.interval())


def _horizon(row: GradedRow) -> str:
    if not (row.question and row.question.closes_at and row.snapshot_at):
        return ""
    days = (row.question.closes_at - row.snapshot_at).total_seconds() / 86_400
    return next((name for most, name in _HORIZONS if days <= most), "over a year")
