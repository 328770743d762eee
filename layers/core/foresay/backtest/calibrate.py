"""Fits one calibration setting to a run, and measures its gain walking forward.

Walking forward means that each forecast is adjusted using only the results known at its cutoff.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from statistics import fmean

import numpy as np

from foresay.domain.errors import FieldError
from foresay.domain.forecast import Forecast, Reason, Status
from foresay.domain.question import Case, Question, Resolution, Result
from foresay.domain.variant import Variant
from foresay.forecasting.coherence import apply_floor
from foresay.forecasting.priors import Priors
from foresay.forecasting.space import calibrated
from foresay.scoring.graded import Rule
from foresay.scoring.grading import SnapshotIndex, forecast_error, grade
from foresay.scoring.intervals import Interval
from foresay.scoring.rules import Columns

MIN_TRAINING_EVENTS = 20
# The setting that each method fits, and its candidates. The first changes nothing, and wins ties.
METHODS = {
    "extremize": ("extremize", (1.0, 0.6, 0.7, 0.8, 0.9, 1.1, 1.2, 1.35, 1.5, 1.75, 2.0)),
    "blend": ("price_weight", (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0)),
    "abstain": ("abstain_below", (0.0, 0.7, 0.6, 0.8, 0.5, 0.9, 0.4, 0.3)),
}


@dataclass(frozen=True, slots=True)
class Fit:
    """The best value found for a calibration setting, and how much fitting it improved the Brier score."""

    method: str
    setting: str
    value: float
    fitted_through: date
    rule: str
    n_events: int
    """The number of events that the gain was measured on."""
    gain: float
    """The fall in Brier, so positive is good."""
    ci: Interval | None


@dataclass(frozen=True, slots=True)
class _Example:
    forecast: Forecast
    question: Question
    resolution: Resolution
    as_of: datetime
    known_at: datetime


def fit(
    method: str,
    variant: Variant,
    forecasts: Sequence[Forecast],
    cases: Sequence[Case],
    through: datetime | None = None,
) -> Fit:
    """Find the value of one calibration setting that gives a run its lowest Brier score.

    The gain counts only forecasts made after `MIN_TRAINING_EVENTS` events had resolved. A run with no such
    forecast raises `InputError`. With `through`, only the results that were known by then are used.
    """
    if method not in METHODS:
        raise FieldError("method", f"{method!r} is not one of {', '.join(METHODS)}")
    setting, candidates = METHODS[method]
    examples = [each for each in _examples(forecasts, cases) if not through or each.known_at <= through]
    if through and not examples:
        raise FieldError("through", f"none of the run's results was known by {through:%Y-%m-%d}")
    if method != "extremize" and not any(example.forecast.price for example in examples):
        raise FieldError("method", f"{method} needs prices, and this run has none")
    if method == "abstain" and all(example.forecast.confidence is None for example in examples):
        raise FieldError("method", "abstain needs a model's confidence, and this run has none")
    tried = [variant.model_copy(update={setting: value}) for value in candidates]
    losses = np.array([[_loss(example, each) for each in tried] for example in examples])

    # `total` holds each candidate's loss under the arena rule: a sum of each resolved event's mean loss.
    known: dict[str, list[int]] = defaultdict(list)
    total = np.zeros(len(tried))
    in_resolution_order = iter(sorted(range(len(examples)), key=lambda index: examples[index].known_at))
    upcoming = next(in_resolution_order, None)

    def learn_until(moment: datetime) -> None:
        nonlocal upcoming, total
        while upcoming is not None and examples[upcoming].known_at <= moment:
            rows = known[examples[upcoming].question.event_id]
            total -= losses[rows].mean(axis=0) if rows else 0
            rows.append(upcoming)
            total += losses[rows].mean(axis=0)
            upcoming = next(in_resolution_order, None)

    tested: list[tuple[_Example, Variant]] = []
    for index in sorted(range(len(examples)), key=lambda index: examples[index].as_of):
        learn_until(examples[index].as_of)
        if len(known) >= MIN_TRAINING_EVENTS:
            tested.append((examples[index], tried[total.round(9).argmin()]))
    if not tested:
        raise FieldError(
            "run",
            f"no forecast in it was made after {MIN_TRAINING_EVENTS} of its events had resolved, so a"
            " fit cannot be tested; replay more events, over a longer time",
        )
    last = max(example.known_at for example in examples)
    learn_until(last)
    gains = _columns([(example, variant) for example, _ in tested]).minus(_columns(tested), Rule.ARENA)
    value = candidates[int(total.round(9).argmin())]
    last_day = max(last.date(), variant.fitted_through or date.min)
    return Fit(method, setting, value, last_day, "arena", gains.n_events, gains.mean or 0.0, gains.interval())


def _examples(forecasts: Sequence[Forecast], cases: Sequence[Case]) -> list[_Example]:
    """Pair forecasts with their results, skipping fallbacks, closed markets and void or undated results."""
    snapshots = SnapshotIndex((case.question.id, case) for case in cases)
    examples = []
    for forecast in forecasts:
        case = snapshots.find(forecast)
        result = case.resolution if case else None
        if not case or not result or result.is_void or case.question.scale:
            continue
        if Reason.MARKET_CLOSED in forecast.reasons:
            continue
        if forecast.probabilities.keys() != set(case.question.labels):
            raise forecast_error(forecast, "has other outcomes than its question", "probabilities")
        if result.known_at and forecast.as_of and forecast.status is not Status.FALLBACK:
            examples.append(_Example(forecast, case.question, result, forecast.as_of, result.known_at))
    return examples


def _columns(adjusted: Sequence[tuple[_Example, Variant]]) -> Columns:
    """Grade each example as it would have been with the calibration of the variant beside it."""
    rows = []
    for example, variant in adjusted:
        given = dict(zip(example.question.labels, _probabilities(example, variant), strict=True))
        case = Case(example.question, resolution=example.resolution)
        rows.append(grade([Forecast(example.question.id, given)], [case]).rows[0])
    return Columns(rows)


def _loss(example: _Example, variant: Variant) -> float:
    """Return the Brier score that a forecast would have had with this variant's calibration."""
    results = [example.resolution.results[label] for label in example.question.labels]
    scored = zip(_probabilities(example, variant), results, strict=True)
    return fmean(
        (value - (result is Result.YES)) ** 2 for value, result in scored if result is not Result.VOID
    )


def _probabilities(example: _Example, variant: Variant) -> Sequence[float]:
    forecast, labels = example.forecast, example.question.labels
    raw = forecast.uncalibrated or forecast.probabilities
    better = {label: book.better_price for label, book in forecast.books.items()}
    priced = [(index, label) for index, label in enumerate(labels) if label in forecast.price]
    prices = {index: better.get(label) or forecast.price[label] for index, label in priced}
    shape = forecast.shape or Priors(example.question).shape
    values = calibrated([raw[label] for label in labels], prices, forecast.confidence, variant, shape)
    return apply_floor(values, variant.floor, shape)
