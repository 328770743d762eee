"""Reads forecasts from JSON: Foresay's own lines, ai-prophet submissions and ForecastBench forecast sets."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from foresay.datasets.cases import Collector, one_row
from foresay.datasets.cells import read_probability
from foresay.datasets.files import check_rows
from foresay.datasets.forecasts.from_quantiles import read_quantiles
from foresay.datasets.forecasts.json_table import forecast_rows, named_pair
from foresay.datasets.formats.external import ExternalRecord
from foresay.datasets.formats.forecastbench import (
    MARKET_SOURCES,
    BlankAsNone,
    CaseKey,
    Day,
    SetHeader,
    SetRow,
    is_combination,
    yes_and_no,
)
from foresay.datasets.options import ReadOptions
from foresay.domain.errors import FieldError, InputError, column_flag
from foresay.domain.event import Text
from foresay.domain.forecast import LOOSE_TIERS, Doubt, Forecast, Reason, ResearchOutcome, Status, read_doubts
from foresay.domain.names import match_fields, match_keys
from foresay.domain.question import MAX_OUTCOMES
from foresay.domain.text import well_formed
from foresay.domain.times import midnight, read_time

LINE_FORMAT = 1


def _as_probability(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("Input should be a probability")
    try:
        return read_probability(value) if isinstance(value, str) else value
    except InputError as error:
        raise ValueError("; ".join(filter(None, (error.problem, error.advice)))) from None


def _as_pairs(value: Any) -> Any:
    if isinstance(value, dict):
        return [{"outcome": label, "probability": p} for label, p in value.items()]
    is_listed = isinstance(value, list) and all(isinstance(pair, dict) for pair in value)
    return list(map(named_pair, value)) if is_listed else value


_Probability = Annotated[float, Field(ge=0, le=1), BeforeValidator(_as_probability)]


class _Pair(ExternalRecord):
    outcome: Text
    probability: _Probability


class _Line(ExternalRecord):
    format: int = LINE_FORMAT
    id: Text = Field(min_length=1)
    event_id: Text | None = None
    variant: Text | None = None
    as_of: Text | None = None
    status: Status = Status.OK
    reasons: list[Text] | None = None
    cause: Text | None = None
    contaminated: bool = False
    doubts: list[Text] | Text | None = None
    # In anyone else's file, these two may hold anything.
    research: Any = None
    tier: Any = None
    model_calls: int | None = Field(None, ge=0, le=1_000_000)
    trace_id: Text | None = None
    p_yes: _Probability | None = None
    probabilities: Annotated[list[_Pair] | None, BeforeValidator(_as_pairs)] = None
    quantiles: dict[str, Any] | None = None
    rationale: Text | None = None
    evidence_urls: list[Text] | None = None


class _SetHeader(SetHeader):
    model: Text | None = None


class _SetRow(SetRow):
    forecast: Annotated[_Probability | None, BlankAsNone]
    resolution_date: Annotated[Day | None, BlankAsNone] = None
    reasoning: Text | None = None
    user_id: Text | None = None


def is_forecast_set(values: list[tuple[int, Any]]) -> bool:
    """Return whether a file's JSON values are a single ForecastBench forecast set."""
    document = values[0][1] if len(values) == 1 else None
    return isinstance(document, dict) and isinstance(document.get("forecasts"), list)


def read_lines(values: list[tuple[int, Any]], options: ReadOptions, notes: Collector) -> list[Forecast]:
    """Read forecasts from Foresay's JSON Lines or from an ai-prophet submission. A duplicate is an error."""
    found: dict[object, tuple[Forecast, str]] = {}
    for place, row in forecast_rows(values, options):
        if _is_left_blank(row, options):
            continue
        with one_row(place, options):
            forecast = _forecast(_Line.model_validate(_with_our_names(row, options, notes)))
            earlier = found.setdefault((forecast.id, forecast.as_of, forecast.variant), (forecast, place))
            if earlier[0] is not forecast:
                raise FieldError("id", f"{forecast.id!r} is a duplicate of {earlier[1]}")
    return [forecast for forecast, _ in found.values()]


def _is_left_blank(row: dict[str, Any], options: ReadOptions) -> bool:
    key = match_fields(list(row), ["probability"], options.columns).get("probability")
    return (
        key is not None
        and row[key] in (None, "")
        and not any(map(row.get, ("probabilities", "quantiles", "status")))
    )


def _with_our_names(row: dict[str, Any], options: ReadOptions, notes: Collector) -> dict[str, Any]:
    keys = match_keys(row, ("id", "title", "probability", "as_of_date"), options.columns)
    for key in row:
        if key not in _Line.model_fields and key not in keys.values():
            notes.warn_unread("keys", well_formed(key))
    given = {field: row[key] for field, key in keys.items()}
    named = next(
        (value for value in (given.get("id"), row.get("event_id"), given.get("title")) if value is not None),
        None,
    )
    if "%" in options.columns.get("probability", "") and "probability" in given:
        given["probability"] = f"{given['probability']}".removesuffix("%") + "%"
    ours = {"id": named, "p_yes": given.get("probability"), "as_of": given.get("as_of_date")}
    return row | {field: value for field, value in ours.items() if value is not None}


def known_reasons(written: Iterable[str]) -> tuple[Reason, ...]:
    """Keep the reasons that this release knows, so that a later release's files still read."""
    known = set(Reason)
    return tuple(Reason(reason) for reason in written if reason in known)


def known_research(written: object) -> ResearchOutcome | None:
    """Read what came of a forecast's research, or return None if the file does not say."""
    return next((outcome for outcome in ResearchOutcome if outcome == written), None)


def _doubts(line: _Line) -> tuple[Doubt, ...]:
    doubts = read_doubts(" ".join(line.doubts) if isinstance(line.doubts, list) else line.doubts or "")
    return (*doubts, Doubt.LOOSE_EVIDENCE) if line.tier in LOOSE_TIERS else doubts


def _forecast(line: _Line) -> Forecast:
    if line.format != LINE_FORMAT:
        raise FieldError("format", f"is {line.format}; upgrade Foresay to read it")
    pairs = line.probabilities or []
    probabilities = {pair.outcome: pair.probability for pair in pairs}
    if len(probabilities) < len(pairs) or len(pairs) > MAX_OUTCOMES:
        raise FieldError("probabilities", f"needs each outcome once, and at most {MAX_OUTCOMES}")
    if not (probabilities or line.quantiles) and line.p_yes is None and line.status is not Status.FALLBACK:
        advice = "if another key holds the probability, give " + column_flag("probability", "KEY")
        raise FieldError("probabilities", "is missing, and so are p_yes and quantiles", advice=advice)
    return Forecast(
        id=line.id,
        probabilities=probabilities,
        event_id=line.event_id or "",
        as_of=read_time(line.as_of, "as_of").first if line.as_of else None,
        variant=line.variant or "",
        status=line.status,
        reasons=known_reasons(line.reasons or ()),
        cause=line.cause or "",
        contaminated=line.contaminated,
        doubts=_doubts(line),
        research=known_research(line.research),
        model_calls=line.model_calls,
        p_yes=line.p_yes,
        quantiles=read_quantiles(line.quantiles) if line.quantiles else None,
        rationale=line.rationale or "",
        evidence_urls=tuple(line.evidence_urls or ()),
        trace_id=line.trace_id or "",
    )


def read_forecast_set(
    document: dict[str, Any], default_name: str, options: ReadOptions
) -> dict[str, list[Forecast]]:
    """Read a ForecastBench forecast set, and group its forecasts by who made them.

    The forecaster is the row's `user_id`, else the set's model, else `default_name`. Combination questions
    and null forecasts are skipped.
    """
    header = _SetHeader.model_validate(document)
    check_rows(len(document["forecasts"]))
    found: defaultdict[str, dict[str, Forecast]] = defaultdict(dict)
    for number, raw in enumerate(document["forecasts"], 1):
        if is_combination(raw):
            continue
        with one_row(f"row {number}", options):
            row = _SetRow.model_validate(raw)
            if row.forecast is None:
                continue
            day = None if row.source in MARKET_SOURCES else row.resolution_date
            key = CaseKey(header.forecast_due_date, row.source, row.id, day)
            name = row.user_id or header.model or default_name
            # People revise their forecasts, so their later row wins. From a model, a repeat is an error.
            if key.case_id in found[name] and not row.user_id:
                raise FieldError("id", f"{key.case_id!r} is a duplicate, with no user_id to tell them apart")
            found[name][key.case_id] = Forecast(
                id=key.case_id,
                probabilities=yes_and_no(row.forecast),
                event_id=key.event_id,
                as_of=midnight(key.due),
                variant=name,
                rationale=row.reasoning or "",
            )
    return {name: list(forecasts.values()) for name, forecasts in found.items()}
