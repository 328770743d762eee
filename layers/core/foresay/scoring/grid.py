"""Show where the error came from: a grid of events by variants, and the worst single forecasts."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from itertools import islice

import numpy as np

from foresay.domain.forecast import Status
from foresay.domain.text import clip
from foresay.scoring.columns import Columns
from foresay.scoring.graded import Graded, GradedRow, Rule
from foresay.scoring.intervals import Floats
from foresay.scoring.matching import labels_from_forecast

MAX_EVENTS = 200
MAX_MISSES = 12
_TITLE_CHARS = 160
_LABEL_CHARS = 80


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
