"""Shows where a score came from: by probability, by kind of question, by event and by single forecast."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import islice

import numpy as np

from foresay.domain.forecast import Status
from foresay.domain.text import clip
from foresay.scoring.graded import Graded, GradedRow, Rule
from foresay.scoring.grading import labels_from_forecast
from foresay.scoring.intervals import Floats, Interval
from foresay.scoring.rules import Columns, Mask

MAX_CATEGORIES = 15
_OUTCOME_COUNTS = {"1 or 2": 0.0, "3 to 5": 3.0, "6 to 20": 6.0, "over 20": 21.0}
_CONFIDENCES = {"under 60%": 0.0, "60% to 80%": 0.6, "80% to 95%": 0.8, "95% and over": 0.95}

BINS = 10
"""As the arena has."""

MAX_EVENTS = 200
MAX_MISSES = 12
_TITLE_CHARS = 160
_LABEL_CHARS = 80


@dataclass(frozen=True, slots=True)
class Bin:
    """One point of a reliability diagram: the outcomes given a probability from `low` to `high`."""

    low: float
    high: float
    count: int
    forecast: float
    """The mean probability of the outcomes in the bin."""
    observed: float
    """The share of those outcomes that happened."""


@dataclass(frozen=True, slots=True)
class Murphy:
    """Murphy's decomposition of the Brier score, with every outcome weighted equally.

    brier = reliability - resolution + uncertainty + within_bins. Lower reliability and higher resolution are
    better.
    """

    brier: float
    reliability: float
    resolution: float
    uncertainty: float
    within_bins: float
    """The remainder, which comes from grouping different probabilities into one bin."""


@dataclass(frozen=True, slots=True)
class Calibration:
    """The expected calibration error (ECE), Murphy's decomposition and the reliability diagram."""

    ece: float | None = None
    murphy: Murphy | None = None
    bins: tuple[Bin, ...] = ()
    """Empty bins are left out."""


def calibration(p: Floats, y: Floats) -> Calibration:
    """Measure the calibration of probabilities `p` against results `y` (1, 0, or NaN for void).

    ECE is the mean of |forecast - observed| over the bins, weighted by their counts, so 0 is perfect. It is
    None when no outcome has a result.
    """
    p, y = p[~np.isnan(y)], y[~np.isnan(y)]
    if not len(p):
        return Calibration()
    # Rounded first, so that 0.8999999999999999 falls in the bin that starts at 0.9.
    bin_index = np.minimum(np.round(p * BINS, 9).astype(np.intp), BINS - 1)
    counts = np.bincount(bin_index)
    used = np.flatnonzero(counts)
    forecast = np.bincount(bin_index, p)[used] / counts[used]
    observed = np.bincount(bin_index, y)[used] / counts[used]
    share, base_rate = counts[used] / len(p), float(y.mean())
    brier = float(((p - y) ** 2).mean())
    reliability = float(share @ (forecast - observed) ** 2)
    resolution = float(share @ (observed - base_rate) ** 2)
    uncertainty = base_rate * (1 - base_rate)
    within_bins = brier - (reliability - resolution + uncertainty)
    return Calibration(
        ece=float(share @ np.abs(forecast - observed)),
        murphy=Murphy(brier, reliability, resolution, uncertainty, within_bins),
        bins=tuple(
            Bin(index / BINS, (index + 1) / BINS, int(counts[index]), float(mean), float(rate))
            for index, mean, rate in zip(used.tolist(), forecast, observed, strict=True)
        ),
    )


@dataclass(frozen=True, slots=True)
class Brier:
    """The Brier score under each rule. Lower is better, and None means that the rule cannot be applied."""

    arena: float | None = None
    single_binary: float | None = None
    multiclass: float | None = None


@dataclass(frozen=True, slots=True)
class Slice:
    """The scores of one group of forecasts, such as those in the category Sports."""

    name: str
    n_forecasts: int
    n_events: int
    brier: Brier
    ci: Interval | None
    """The 95% interval of the Brier score, under the headline rule (`Scores.rule`)."""
    crowd_brier: float | None
    skill: float | None
    ece: float | None
    murphy: Murphy | None
    reliability: tuple[Bin, ...]
    ece_first_outcome: float | None = None


def splits(graded: Graded, columns: Columns) -> dict[str, tuple[Slice, ...]]:
    """Return the slices of each split, by the split's name. Empty slices and splits are left out."""
    rows = graded.rows
    rules = graded.brier_rules
    losses = {rule: columns.losses(rule) for rule in rules}
    crowd, skills = columns.crowd_losses(Rule.ARENA), columns.skills(Rule.ARENA)

    def score_slice(name: str, chosen: Mask) -> Slice:
        samples = {rule: columns.sample(losses[rule], rule, chosen) for rule in rules}
        outcomes = chosen[columns.row]
        fit = calibration(columns.p[outcomes], columns.y[outcomes])
        return Slice(
            name=name,
            n_forecasts=int(chosen.sum()),
            n_events=samples[graded.rule].n_events,
            brier=Brier(**{rule.value: sample.mean for rule, sample in samples.items()}),
            ci=columns.loss_interval(samples[graded.rule], graded.rule),
            crowd_brier=None if graded.first_only else columns.sample(crowd, Rule.ARENA, chosen).mean,
            skill=None if graded.first_only else columns.sample(skills, Rule.ARENA, chosen).mean,
            ece=None if graded.first_only else fit.ece,
            murphy=fit.murphy,
            reliability=fit.bins,
            ece_first_outcome=calibration(columns.p_first[chosen], columns.y_first[chosen]).ece,
        )

    counts = [len(row.question.labels) if row.question else None for row in rows]
    stated = [row.forecast.confidence if row.forecast else None for row in rows]
    groups = {
        "price": _priced_and_not(~np.isnan(crowd)),
        "category": _categories(rows),
        "outcome_count": _bands(np.array(counts, dtype=float), _OUTCOME_COUNTS),
        "confidence": _bands(np.array([_confidence(row) for row in rows], dtype=float), _CONFIDENCES),
        "stated_confidence": _bands(np.array(stated, dtype=float), _CONFIDENCES),
    }
    parts = {
        split: [score_slice(name, mask) for name, mask in masks if mask.any()]
        for split, masks in groups.items()
    }
    return {split: tuple(slices) for split, slices in parts.items() if slices}


def _priced_and_not(priced: Mask) -> Iterator[tuple[str, Mask]]:
    """Yield the forecasts that had a price and those that had none, if there are some of each."""
    if priced.any() and not priced.all():
        yield "priced", priced
        yield "unpriced", ~priced


def _confidence(row: GradedRow) -> float:
    """Return the highest probability in a forecast. A single probability p counts as max(p, 1 - p)."""
    top = max(row.probabilities)
    return top if len(row.probabilities) > 1 else max(top, 1 - top)


def _bands(values: Floats, floors: dict[str, float]) -> Iterator[tuple[str, Mask]]:
    """Yield each band's name, and a mask of the values from its floor up to the next band's."""
    values = np.round(values, 9)
    ceilings = [*list(floors.values())[1:], np.inf]
    for (name, floor), ceiling in zip(floors.items(), ceilings, strict=True):
        yield name, (values >= floor) & (values < ceiling)


def _categories(rows: Sequence[GradedRow]) -> Iterator[tuple[str, Mask]]:
    """Yield a name and a mask for each of the commonest categories, then one for the rest."""
    names = [row.question.category if row.question else "" for row in rows]
    commonest = [name for name, _ in Counter(filter(None, names)).most_common(MAX_CATEGORIES)]
    numbers = {name: number for number, name in enumerate(commonest)}
    numbered = np.array([numbers.get(name, -1) for name in names])
    for name, number in numbers.items():
        yield clip(name, 60), numbered == number
    if numbers:
        yield "(the rest)", numbered == -1


@dataclass(frozen=True, slots=True)
class GridCell:
    """One variant's mean Brier score on one event."""

    brier: float
    n_forecasts: int
    trace_id: str
    """The trace of the event's worst forecast."""
    failed: bool
    """True if any of the event's forecasts is a fallback or is missing."""


@dataclass(frozen=True, slots=True)
class GridRow:
    """One event's Brier scores: a cell for each variant, and the market's score if it was priced."""

    event_id: str
    title: str
    cells: tuple[GridCell | None, ...]
    market: float | None
    cutoffs: tuple[datetime, ...] = ()
    """The first and the last cutoff of its forecasts, if they differ."""
    n_titles: int = 1
    """How many wordings its forecasts had. `title` is the first."""


@dataclass(frozen=True, slots=True)
class Grid:
    """A table of Brier scores with a row for each event and a column for each variant."""

    rule: Rule
    variants: tuple[str, ...]
    n_events: int
    """The number of events in all. `rows` holds at most `MAX_EVENTS` of them, hardest first."""
    rows: tuple[GridRow, ...]


@dataclass(frozen=True, slots=True)
class Miss:
    """One of the forecasts with the highest Brier score."""

    variant: str
    id: str
    title: str
    as_of: datetime | None
    brier: float
    label: str
    """The outcome with the largest error. It is empty when no file gives the outcome's name."""
    probability: float
    happened: bool
    price: float | None
    status: Status
    trace_id: str


GradedColumns = tuple[Graded, Columns]


def grid(sides: Mapping[str, GradedColumns], rule: Rule, market: Columns | None) -> Grid:
    """Build the grid of the hardest events, ranked by their mean Brier score over the variants."""
    losses = [columns.losses(rule) for _, columns in sides.values()]
    means = [_event_means(columns, loss) for (_, columns), loss in zip(sides.values(), losses, strict=True)]
    difficulty: dict[str, list[float]] = {}
    for by_id in means:
        for event_id, mean in by_id.items():
            difficulty.setdefault(event_id, []).append(mean)
    hardest = sorted(difficulty, key=lambda event: -sum(difficulty[event]) / len(difficulty[event]))
    shown: dict[str, list[list[tuple[float, GradedRow]]]] = {
        event_id: [[] for _ in sides] for event_id in hardest[:MAX_EVENTS]
    }
    for column, (graded, _) in enumerate(sides.values()):
        for row, loss in zip(graded.rows, losses[column].tolist(), strict=True):
            if row.event_id in shown and not np.isnan(loss):
                shown[row.event_id][column].append((loss, row))
    prices = _event_means(market, market.crowd_losses(rule)) if market else {}
    rows = tuple(
        GridRow(
            event_id=clip(event_id, _TITLE_CHARS),
            title=_title(next(filter(None, cells))[0][1]),
            cells=tuple(_cell(scored) if scored else None for scored in cells),
            market=prices.get(event_id),
            cutoffs=_cutoffs([row for scored in cells for _, row in scored]),
            n_titles=len({_title(row) for scored in cells for _, row in scored}),
        )
        for event_id, cells in shown.items()
    )
    return Grid(rule, tuple(sides), len(difficulty), rows)


def worst_misses(sides: Mapping[str, GradedColumns], rule: Rule) -> tuple[Miss, ...]:
    """Return the worst forecasts, worst first.

    Each variant gets an equal share of the list, so that the weakest cannot fill it.
    """
    share = max(1, MAX_MISSES // max(1, len(sides)))
    misses = [miss for name, side in sides.items() for miss in islice(_misses(name, side, rule), share)]
    return tuple(sorted(misses, key=lambda miss: -miss.brier))


def _event_means(columns: Columns, values: Floats) -> dict[str, float]:
    events = np.unique(columns.event[~np.isnan(values)])
    means = columns.sample(values, Rule.ARENA).by_event.means
    return {columns.event_ids[event]: mean for event, mean in zip(events, means.tolist(), strict=True)}


def _cutoffs(rows: list[GradedRow]) -> tuple[datetime, ...]:
    times = {row.snapshot_at for row in rows if row.snapshot_at}
    return (min(times), max(times)) if len(times) > 1 else ()


def _title(row: GradedRow) -> str:
    return clip(row.question.title if row.question else row.id, _TITLE_CHARS)


def _cell(scored: list[tuple[float, GradedRow]]) -> GridCell:
    traced = [(loss, row.forecast.trace_id) for loss, row in scored if row.forecast]
    return GridCell(
        brier=sum(loss for loss, _ in scored) / len(scored),
        n_forecasts=len(scored),
        trace_id=max(traced)[1] if traced else "",
        failed=any(row.forecast is None or row.forecast.status is Status.FALLBACK for _, row in scored),
    )


def _misses(name: str, side: GradedColumns, rule: Rule) -> Iterator[Miss]:
    """Yield one variant's forecasts from the worst down, at most one for each event."""
    graded, columns = side
    losses = columns.losses(rule)
    # Keep one miss for each event, or a question asked at eight horizons would fill the list.
    seen: set[str] = set()
    for index in np.argsort(-losses, kind="stable"):
        row = graded.rows[index]
        if not losses[index] > 0:
            return
        if row.forecast is None or row.event_id in seen:
            continue
        seen.add(row.event_id)
        given = (row.p_first,) if rule is Rule.SINGLE_BINARY else row.probabilities
        errors = {at: abs(given[at] - y) for at, y in enumerate(row.happened[: len(given)]) if y is not None}
        # In a two-way question both sides are equally wrong, and the winner is the one to name.
        worst = max(errors, key=lambda at: (round(errors[at], 9), row.happened[at]))
        labels = row.labels or labels_from_forecast(row.forecast)
        yield Miss(
            variant=name,
            id=clip(row.id, _TITLE_CHARS),
            title=_title(row),
            as_of=row.forecast.as_of,
            brier=float(losses[index]),
            label=clip(labels[worst], _LABEL_CHARS) if row.question or row.forecast.probabilities else "",
            probability=given[worst],
            happened=bool(row.happened[worst]),
            price=row.prices[worst],
            status=row.forecast.status,
            trace_id=row.forecast.trace_id,
        )
