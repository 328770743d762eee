"""Matches each forecast to its question and outcomes, and joins it to the result."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import repeat
from typing import Generic, Protocol, TypeVar

from foresay.domain.distribution import Distribution
from foresay.domain.errors import FieldError, InputError, counted_warnings, flag
from foresay.domain.forecast import Forecast, Status
from foresay.domain.names import (
    ALREADY_MATCHED,
    AMBIGUOUS,
    NO_SUCH_OUTCOME,
    first_outcome,
    match_labels,
    matching_label,
    with_other_side,
)
from foresay.domain.question import YES_NO, Case, Question, Resolution, Result
from foresay.domain.records import without_cycle_collection
from foresay.domain.scale import Scale, ScaleKind
from foresay.domain.text import clip, normalize
from foresay.domain.times import iso
from foresay.scoring.filters import EVERY, Where
from foresay.scoring.forecastbench import round_of
from foresay.scoring.graded import Graded, GradedRow, first_in_front

Results = Sequence[Case] | Mapping[str, bool]
"""A dataset's cases, or a mapping from each question's id to whether its first outcome happened."""

_HAPPENED = {Result.YES: True, Result.NO: False, Result.VOID: None}
_WARNINGS = {
    "unmatched": "Forecasts for questions or snapshots that are not among the answers, not scored: {:,}.",
    "still_open": "Forecasts for questions that are still open, not scored: {:,}.",
    "void": "Forecasts whose outcomes are void, not scored: {:,}.",
    "round_not_entered": "Questions of targets or rounds that were not entered, not scored: {:,}.",
    "file_order": "Forecasts with no p_yes, whose first listed outcome was taken for the first: {:,}.",
    "outcomes_left_out": "Forecasts that leave out some outcomes, which are scored as 1/n: {:,}.",
}

_PROBLEMS = {
    AMBIGUOUS: "fits several outcomes, or is given twice ({})",
    ALREADY_MATCHED: "is given twice",
    NO_SUCH_OUTCOME: "is not an outcome ({})",
}


@without_cycle_collection()
def grade(
    forecasts: Sequence[Forecast],
    answers: Results,
    *,
    count_missing: bool = True,
    where: Where = EVERY,
    expect_open: bool = False,
) -> Graded:
    """Join each forecast to its result, and return the rows to be scored.

    With `count_missing`, a resolved question with no forecast is scored as the uniform prior, so that hard
    questions cannot be skipped; only a whole round, or a hub's target, can be. An invalid or repeated
    forecast raises `InputError`. With `expect_open`, questions that have not resolved draw no warning.
    """
    if where.conditions:
        forecasts, answers = filtered(forecasts, answers, where)
    for forecast in forecasts:
        require_probabilities(forecast)
    counts: Counter[str] = Counter()
    unscored: list[Forecast] = []
    void: list[GradedRow] = []
    if isinstance(answers, Mapping):
        first_only = True
        rows = tuple(_rows_from_actuals(forecasts, answers, count_missing, counts))
    else:
        first_only = any(each.p_yes is not None for each in forecasts) and not any(
            each.probabilities for each in forecasts
        )
        rows = tuple(_rows_from_cases(forecasts, answers, count_missing, first_only, counts, unscored, void))
    _require_overlap(forecasts, count_missing, counts)
    n_open = counts["still_open"]
    if expect_open:
        del counts["still_open"]
    entered = _in_rounds_entered(rows, forecasts)
    counts["round_not_entered"] = len(rows) - len(entered)
    return Graded(
        first_only=first_only,
        n_open=n_open,
        cost_micros=sum(forecast.cost_micros for forecast in forecasts),
        warnings=tuple(counted_warnings(_WARNINGS, counts)),
        unscored=tuple(unscored),
        void=tuple(void),
    ).with_rows(entered)


def filtered(
    forecasts: Sequence[Forecast], cases: Results, where: Where
) -> tuple[list[Forecast], list[Case]]:
    """Keep the cases that match a filter, and the forecasts of them. No match raises `InputError`."""
    if isinstance(cases, Mapping):
        raise FieldError(
            "where", "an actuals file has no questions to filter; score " + flag("against") + " a dataset"
        )
    snapshots = SnapshotIndex((case.question.id, case) for case in cases)
    joined = [(forecast, snapshots.find(forecast)) for forecast in forecasts]
    forecast_of = {id(case): forecast for forecast, case in joined}

    def matches(case: Case) -> bool:
        forecast = forecast_of.get(id(case))
        as_of = case.snapshot_at or (forecast.as_of if forecast else None)
        return where.keeps(case.question, bool(market_prices(case, forecast)[0]), as_of)

    kept = {id(case): case for case in cases if matches(case)}
    if not kept:
        raise where.nothing_matches(case.question for case in cases)
    chosen = [forecast for forecast, case in joined if id(case) in kept]
    if not chosen:
        raise FieldError("where", f"no forecast is for a question that has {where}")
    return chosen, list(kept.values())


def _in_rounds_entered(rows: tuple[GradedRow, ...], forecasts: Sequence[Forecast]) -> tuple[GradedRow, ...]:
    """Drop the rows of each round that has no forecast at all."""
    if all(row.forecast for row in rows):
        return rows
    entered = {None, *(_round_of(each.id) for each in forecasts)}
    entered |= {_round_of(row.id, row.question) for row in rows if row.forecast}
    return tuple(row for row in rows if _round_of(row.id, row.question) in entered)


def _round_of(question_id: str, question: Question | None = None) -> Hashable:
    """Name what a question is entered with. Each of a hub's targets is entered apart."""
    if question and question.hub_task:
        return question.group, question.category
    return round_of(question_id)


def _require_overlap(forecasts: Sequence[Forecast], count_missing: bool, counts: Counter[str]) -> None:
    """Refuse forecasts of which none can be scored, as when the wrong file was given."""
    if forecasts and counts["unmatched"] == len(forecasts):
        example = clip(forecasts[0].id, 120)
        raise InputError(
            f"no forecast matches a question among the answers; the first has id {example!r}", field="id"
        )
    # A run may be empty, or cover only open questions. A file like that would be scored on priors alone.
    if count_missing and counts["unmatched"] + counts["still_open"] == len(forecasts):
        raise InputError("no forecast is for a question that has resolved", field="id")


def _rows_from_actuals(
    forecasts: Sequence[Forecast], actuals: Mapping[str, bool], count_missing: bool, counts: Counter[str]
) -> Iterator[GradedRow]:
    given: dict[str, Forecast] = {}
    for forecast in forecasts:
        if forecast.id not in actuals or not (forecast.probabilities or forecast.p_yes is not None):
            counts["unmatched"] += 1
        elif forecast.id in given:
            raise forecast_error(forecast, "this question is forecast twice", "id")
        else:
            given[forecast.id] = forecast
    for question_id, happened in actuals.items():
        found = given.get(question_id)
        if found:
            p = _first_probability(found, counts)
            event_id = found.event_id or question_id
            yield GradedRow(question_id, event_id, None, None, found, (p,), (bool(happened),), (None,), p)
        elif count_missing:
            yield GradedRow(
                question_id, question_id, None, None, None, (0.5,), (bool(happened),), (None,), 0.5
            )


def _first_probability(forecast: Forecast, counts: Counter[str]) -> float:
    if forecast.p_yes is not None:
        return forecast.p_yes
    labels = labels_from_forecast(forecast)
    if labels == YES_NO:
        return with_other_side(probabilities_by_label(forecast, labels), labels)[labels[0]]
    # A forecast with a trace came from a run, which keeps the question's order, so it needs no warning.
    counts["file_order"] += len(labels) > 1 and not forecast.trace_id
    return forecast.probabilities[labels[0]]


def _rows_from_cases(
    forecasts: Sequence[Forecast],
    cases: Sequence[Case],
    count_missing: bool,
    first_only: bool,
    counts: Counter[str],
    unscored: list[Forecast],
    void: list[GradedRow],
) -> Iterator[GradedRow]:
    snapshots = SnapshotIndex((case.question.id, case) for case in cases)
    given: dict[tuple[str, datetime | None], Forecast] = {}
    for forecast in forecasts:
        case = snapshots.find(forecast)
        if case is None:
            counts["unmatched"] += 1
        elif (forecast.id, case.snapshot_at) in given:
            raise forecast_error(forecast, "this question is forecast twice", "id")
        else:
            given[forecast.id, case.snapshot_at] = forecast
            counts["still_open"] += case.resolution is None
    for question_id, by_time in snapshots.by_id.items():
        for snapshot_at, case in by_time.items():
            found = given.get((question_id, snapshot_at))
            if found is None and not count_missing:
                continue
            row = _row(case, case.resolution, found, first_only, counts) if case.resolution else None
            if row and (row.truth or not _is_void(row.happened)):
                yield row
            elif found:
                unscored.append(found)
                void.extend([row] if row and row.happened else [])


def _row(
    case: Case, resolution: Resolution, forecast: Forecast | None, first_only: bool, counts: Counter[str]
) -> GradedRow:
    """Build the row for one case, and count what is odd about it."""
    question = case.question
    if forecast and (question.scale or forecast.quantiles):
        require_kind(forecast, question)
    if question.scale:
        counts["void"] += bool(forecast) and resolution.is_void
        return _number_row(case, question.scale, resolution, forecast)
    labels = first_in_front(question.labels)[: 1 if first_only else None]
    given = stated_probabilities(forecast, question) if forecast else {}
    happened = tuple([_HAPPENED[resolution.results.get(label, Result.VOID)] for label in labels])
    if forecast and _is_void(happened):
        counts["void"] += 1
    elif forecast:
        counts["outcomes_left_out"] += len(given) < len(labels)
        forecast = forecast.marked_if_late(resolution.known_at)
    prior = 1 / len(question.labels)
    probabilities = tuple(map(given.get, labels, repeat(prior)))
    prices, age_s = market_prices(case, forecast)
    return GradedRow(
        id=question.id,
        event_id=question.event_id,
        snapshot_at=case.snapshot_at,
        question=question,
        forecast=forecast,
        probabilities=probabilities,
        happened=happened,
        prices=tuple(map(prices.get, labels)),
        p_first=probabilities[0] if forecast is None or forecast.p_yes is None else forecast.p_yes,
        price_age_s=age_s,
        quote=case.supplied.quote,
    )


def _number_row(case: Case, scale: Scale, resolution: Resolution, forecast: Forecast | None) -> GradedRow:
    """Build the row for a number or a date. With no belief, it gets the flat prior if there is one."""
    question, belief = case.question, forecast.quantiles if forecast else None
    return GradedRow(
        id=question.id,
        event_id=question.event_id,
        snapshot_at=case.snapshot_at,
        question=question,
        forecast=forecast and forecast.marked_if_late(resolution.known_at),
        probabilities=(),
        happened=(),
        prices=(),
        p_first=math.nan,
        quantiles=belief or (Distribution.flat(scale) if scale.is_bounded else None),
        truth=None if resolution.is_void else resolution,
        history=case.supplied.history,
    )


def _is_void(happened: tuple[bool | None, ...]) -> bool:
    return happened.count(None) == len(happened)


def stated_probabilities(forecast: Forecast, question: Question) -> Mapping[str, float]:
    """Return the probabilities that a forecast gives or implies, by the question's labels."""
    labels = question.labels
    if forecast.probabilities or forecast.p_yes is None:
        given = probabilities_by_label(forecast, labels)
    else:
        given = {first_outcome(labels): forecast.p_yes}
    return with_other_side(given, labels) if len(given) == 1 and is_two_way(question) else given


def market_prices(case: Case, forecast: Forecast | None) -> tuple[Mapping[str, float], float | None]:
    """Return the market prices that a forecast is compared with, and their age in seconds.

    The forecast's own prices come first. The dataset's quote is ignored if it is later than the forecast,
    because it reflects news that the forecaster could not have had. So is one with no date, where the gate
    kept it from the forecaster.
    """
    as_of = forecast.as_of if forecast else None
    quote = case.supplied.quote
    if forecast and forecast.price:
        prices, at = forecast.price, forecast.price_at
    elif quote and not (as_of and (quote.at > as_of if quote.at else forecast and forecast.trace_id)):
        prices, at = quote.prices, quote.at
    else:
        return {}, None
    made_at = as_of or case.snapshot_at
    return prices, max(0.0, (made_at - at).total_seconds()) if prices and made_at and at else None


class Snapshot(Protocol):
    """A question as it stood at one time: a dataset's case or a graded row."""

    @property
    def snapshot_at(self) -> datetime | None: ...


S = TypeVar("S", bound=Snapshot)


class SnapshotIndex(Generic[S]):
    """An index of cases or rows, by question id and then by snapshot time."""

    def __init__(self, entries: Iterable[tuple[str, S]]) -> None:
        self.by_id: dict[str, dict[datetime | None, S]] = {}
        for question_id, entry in entries:
            self.by_id.setdefault(question_id, {}).setdefault(entry.snapshot_at, entry)

    def find(self, forecast: Forecast) -> S | None:
        """Return the entry that a forecast is for, or None if there is none.

        The forecast's `as_of` is used, and required, only when its question has several snapshots.
        """
        snapshots = self.by_id.get(forecast.id)
        if snapshots is None:
            return None
        if len(snapshots) == 1:
            return next(iter(snapshots.values()))
        if forecast.as_of is None:
            problem = f"this question has {len(snapshots)} snapshots, so the forecast needs an as_of"
            raise forecast_error(forecast, problem, "as_of")
        return snapshots.get(forecast.as_of)


def forecast_error(forecast: Forecast, problem: str, field: str) -> InputError:
    """Build an `InputError` that names the forecast and its problem."""
    when = f" as of {iso(forecast.as_of)}" if forecast.as_of else ""
    return InputError(f"forecast {clip(forecast.id, 120)!r}{when}: {problem}", field=field)


def require_probabilities(forecast: Forecast) -> None:
    """Refuse a forecast that has no probability, or has one outside [0, 1]."""
    if not forecast.belief and forecast.p_yes is None and forecast.status is not Status.FALLBACK:
        raise forecast_error(forecast, "has neither probabilities nor p_yes", "probabilities")
    for value in (*forecast.probabilities.values(), forecast.p_yes or 0):
        if not 0 <= value <= 1:
            raise forecast_error(forecast, f"the probability {value} is outside [0, 1]", "probabilities")


def require_kind(forecast: Forecast, question: Question) -> None:
    """Refuse quantiles for a question with outcomes, probabilities for a number, or numbers for a date."""
    scale, belief = question.scale, forecast.quantiles
    if not scale and belief:
        raise forecast_error(forecast, "has quantiles, but its question has outcomes", "quantiles")
    has_probabilities = forecast.probabilities or forecast.p_yes is not None
    if scale and (has_probabilities or (belief and belief.is_date != (scale.kind is ScaleKind.DATE))):
        raise forecast_error(forecast, f"needs the quantiles of {scale.describe()}", "quantiles")


def probabilities_by_label(forecast: Forecast, labels: Sequence[str]) -> Mapping[str, float]:
    """Return a forecast's probabilities, keyed by the question's spelling of each outcome.

    Outcomes that it leaves out are absent. An unknown, ambiguous or repeated label raises `InputError`.
    """
    if forecast.probabilities.keys() <= set(labels):
        return forecast.probabilities
    matched: dict[str, float] = {}
    for decision in match_labels(list(forecast.probabilities), labels):
        if decision.matched is None:
            problem = _PROBLEMS[decision.how].format(clip(", ".join(map(repr, labels)), 200))
            name = matching_label(decision.written, labels) or decision.written
            raise forecast_error(forecast, f"{clip(name, 120)!r} {problem}", "probabilities")
        matched[decision.matched] = forecast.probabilities[decision.written]
    return matched


def labels_from_forecast(forecast: Forecast | None) -> tuple[str, ...]:
    """Return a forecast's own outcome labels, for use with an actuals file, which names none.

    Yes and No are always returned in that order, wherever the forecast put them.
    """
    labels = tuple(forecast.probabilities if forecast else ())
    return YES_NO if {normalize(label) for label in labels} <= {"yes", "no"} else labels


def is_two_way(question: Question) -> bool:
    """Return whether a question has two outcomes, of which one happens or which are flagged as exclusive."""
    return question.shape.is_two_way(len(question.labels))
