"""Joining forecasts to their answers."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

from foresay.domain.errors import InputError
from foresay.domain.forecast import Forecast
from foresay.domain.question import YES_NO, Case, Resolution, Result
from foresay.domain.text import clip
from foresay.scoring.graded import Graded, Row
from foresay.scoring.matching import (
    Snapshots,
    is_two_way,
    own_labels,
    probabilities_by_label,
    refusal,
    require_probabilities,
    with_other_side,
)

_HAPPENED = {Result.YES: True, Result.NO: False, Result.VOID: None}
_WARNINGS = {
    "unknown": "Forecasts for questions or snapshots that are not among the answers, not scored: {:,}.",
    "open": "Forecasts for questions that are still open, not scored: {:,}.",
    "void": "Forecasts whose outcomes are void, not scored: {:,}.",
    "missing": "Resolved questions with no forecast, scored as 1/n: {:,}.",
    "missing_actual": "Resolved questions with no forecast, scored as 0.5: {:,}.",
    "late": "Forecasts dated after their result was known: {:,}.",
    "file_order": "Forecasts with no p_yes, whose first listed outcome was taken for the first: {:,}.",
    "partial": "Forecasts that leave out some outcomes, which are scored as 1/n: {:,}.",
}


def grade(
    forecasts: Sequence[Forecast],
    answers: Sequence[Case] | Mapping[str, bool],
    *,
    count_missing: bool = True,
) -> Graded:
    """A missing forecast is scored as the prior, so that skipping hard questions cannot help.

    A mapping says only whether each question's first outcome happened.
    """
    for forecast in forecasts:
        require_probabilities(forecast)
    tally: Counter[str] = Counter()
    if isinstance(answers, Mapping):
        first_only = True
        rows = tuple(_against_actuals(forecasts, answers, count_missing, tally))
    else:
        first_only = bool(forecasts) and not any(forecast.probabilities for forecast in forecasts)
        rows = tuple(_against_cases(forecasts, answers, count_missing, first_only, tally))
    _require_overlap(forecasts, count_missing, tally)
    return Graded(
        rows=rows,
        first_only=first_only,
        cost_micros=sum(forecast.cost_micros for forecast in forecasts),
        n_late=tally["late"],
        warnings=tuple(text.format(tally[kind]) for kind, text in _WARNINGS.items() if tally[kind]),
    )


def _require_overlap(forecasts: Sequence[Forecast], count_missing: bool, tally: Counter[str]) -> None:
    if forecasts and tally["unknown"] == len(forecasts):
        example = clip(forecasts[0].id, 120)
        raise InputError(
            f"no forecast matches a question among the answers; the first has id {example!r}", field="id"
        )
    # A run may be empty, or cover only open questions. A file like that would be scored on priors alone.
    if count_missing and tally["unknown"] + tally["open"] == len(forecasts):
        raise InputError("no forecast is for a question that has resolved", field="id")


def _against_actuals(
    forecasts: Sequence[Forecast], actuals: Mapping[str, bool], count_missing: bool, tally: Counter[str]
) -> Iterator[Row]:
    given: dict[str, Forecast] = {}
    for forecast in forecasts:
        if forecast.id not in actuals:
            tally["unknown"] += 1
        elif forecast.id in given:
            raise refusal(forecast, "this question is forecast twice", "id")
        else:
            given[forecast.id] = forecast
    for question_id, happened in actuals.items():
        if found := given.get(question_id):
            p = _first_outcome(found, tally)
            event_id = found.event_id or question_id
            yield Row(question_id, event_id, None, None, found, (p,), (bool(happened),), (None,), p)
        elif count_missing:
            tally["missing_actual"] += 1
            yield Row(question_id, question_id, None, None, None, (0.5,), (bool(happened),), (None,), 0.5)


def _first_outcome(forecast: Forecast, tally: Counter[str]) -> float:
    if forecast.p_yes is not None:
        return forecast.p_yes
    if (labels := own_labels(forecast)) == YES_NO:
        return with_other_side(probabilities_by_label(forecast, labels), labels)[labels[0]]
    # Our own runs keep the question's order.
    tally["file_order"] += len(labels) > 1 and not forecast.trace_id
    return forecast.probabilities[labels[0]]


def _against_cases(
    forecasts: Sequence[Forecast],
    cases: Sequence[Case],
    count_missing: bool,
    first_only: bool,
    tally: Counter[str],
) -> Iterator[Row]:
    snapshots = Snapshots((case.question.id, case) for case in cases)
    given: dict[tuple[str, datetime | None], Forecast] = {}
    for forecast in forecasts:
        if (case := snapshots.find(forecast)) is None:
            tally["unknown"] += 1
        elif (forecast.id, case.snapshot_at) in given:
            raise refusal(forecast, "this question is forecast twice", "id")
        else:
            given[forecast.id, case.snapshot_at] = forecast
            tally["open"] += case.resolution is None
    for question_id, by_time in snapshots.by_id.items():
        for snapshot_at, case in by_time.items():
            found = given.get((question_id, snapshot_at))
            wanted = found is not None or count_missing
            if case.resolution and wanted and (row := _row(case, case.resolution, found, first_only, tally)):
                yield row


def _row(
    case: Case, resolution: Resolution, forecast: Forecast | None, first_only: bool, tally: Counter[str]
) -> Row | None:
    question = case.question
    labels = question.labels[:1] if first_only else question.labels
    given = _stated(forecast, case) if forecast else {}
    happened = tuple([_HAPPENED[resolution.results.get(label, Result.VOID)] for label in labels])
    if happened.count(None) == len(labels):
        tally["void"] += forecast is not None
        return None
    if forecast is None:
        tally["missing"] += 1
    elif len(given) < len(labels):
        tally["partial"] += 1
    if forecast and forecast.as_of and resolution.known_at and forecast.as_of > resolution.known_at:
        tally["late"] += 1
    prior = 1 / len(question.labels)
    probabilities = tuple([given.get(label, prior) for label in labels])
    prices, age_s = _crowd(case, forecast)
    return Row(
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
    )


def _stated(forecast: Forecast, case: Case) -> Mapping[str, float]:
    labels = case.question.labels
    if forecast.probabilities or forecast.p_yes is None:
        given = probabilities_by_label(forecast, labels)
    else:
        given = {labels[0]: forecast.p_yes}
    return with_other_side(given, labels) if is_two_way(case.question) else given


def _crowd(case: Case, forecast: Forecast | None) -> tuple[Mapping[str, float], float | None]:
    """The prices to beat and their age. A later quote knows more than the forecaster could."""
    as_of = forecast.as_of if forecast else None
    quote = case.supplied.quote
    if forecast and forecast.price:
        prices, at = forecast.price, forecast.price_at
    elif quote and not (quote.at and as_of and quote.at > as_of):
        prices, at = quote.prices, quote.at
    else:
        return {}, None
    made_at = as_of or case.snapshot_at
    return prices, max(0.0, (made_at - at).total_seconds()) if prices and made_at and at else None
