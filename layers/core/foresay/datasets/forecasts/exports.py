"""Writes forecasts and questions in the file formats that other tools and people use."""

import csv
import io
import json
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date, datetime

from foresay.datasets.forecasts.from_json import LINE_FORMAT
from foresay.datasets.formats.forecastbench import CaseKey
from foresay.datasets.sheets import guarded
from foresay.domain.errors import FieldError, InputError, Notice, flag, notice
from foresay.domain.forecast import Forecast, Status, bounded_p_yes
from foresay.domain.names import first_outcome
from foresay.domain.question import Case, Question
from foresay.domain.text import clip
from foresay.domain.times import iso

_SHEET_COLUMNS = ("forecaster", "question", "title", "outcome", "probability", "closes", "rules")
_EXCEL_CELL_CHARS = 32_000
_MAX_ENTRIES = 3
_IF_MISSING = "ForecastBench scores a missing row as 0.5, and drops a file that lacks over 5% of either kind"


def forecast_lines(forecasts: Iterable[Forecast]) -> bytes:
    """Write forecasts as JSON Lines, one forecast on each line."""
    lines = (
        {
            "format": LINE_FORMAT,
            "id": forecast.id,
            "event_id": forecast.event_id,
            "variant": forecast.variant,
            "as_of": iso(forecast.as_of) if forecast.as_of else None,
            "status": forecast.status.value,
            "trace_id": forecast.trace_id,
            "probabilities": forecast.probabilities,
            "reasons": [reason.value for reason in forecast.reasons],
            "cause": forecast.cause,
            "contaminated": forecast.contaminated,
            "doubts": forecast.doubts,
            "research": forecast.research,
            "model_calls": forecast.model_calls,
        }
        | ({} if forecast.p_yes is None else {"p_yes": forecast.p_yes})
        | ({"quantiles": forecast.quantiles.written()} if forecast.quantiles else {})
        for forecast in forecasts
    )
    return "".join(json.dumps(line) + "\n" for line in lines).encode()


def prophet_submission(forecasts: Iterable[Forecast], now: datetime) -> bytes:
    """Write forecasts as the submission file that `prophet forecast evaluate` reads.

    That tool scores `p_yes` alone, and ignores the other fields.
    """
    predictions = [
        {
            "market_ticker": forecast.id,
            "p_yes": bounded_p_yes(_p_yes(forecast)),
            "probabilities": [{"market": k, "probability": p} for k, p in forecast.probabilities.items()],
            "rationale": forecast.rationale or None,
            "evidence_urls": forecast.evidence_urls,
        }
        | _flaws(forecast)
        for forecast in _latest(forecasts)
    ]
    return _document({"timestamp": iso(now), "predictions": predictions})


def _flaws(forecast: Forecast) -> dict[str, object]:
    """Return the keys that say what is wrong with a forecast. A sound one has none."""
    flaws: dict[str, object] = {"doubts": forecast.doubts} if forecast.doubts else {}
    if forecast.status is not Status.OK:
        flaws |= {"status": forecast.status, "reasons": forecast.reasons, "research": forecast.research}
    return flaws


def forecastbench_submission(
    forecasts: Iterable[Forecast],
    organization: str,
    model: str,
    *,
    model_organization: str | None = None,
    number: int = 1,
) -> dict[str, bytes]:
    """Write a ForecastBench forecast set for each round, and return them by file name.

    `number` tells apart an organization's entries in one round. Forecasts of questions that are not from
    ForecastBench are left out.
    """
    author = re.sub(r"[^\w-]+", "-", organization).strip("-")[:60]
    if not author:
        raise FieldError("organization", "needs a name with a letter or a digit")
    if not 1 <= number <= _MAX_ENTRIES:
        raise FieldError("number", f"an organization's entries are 1 to {_MAX_ENTRIES}")
    sets: defaultdict[date, list[dict[str, object]]] = defaultdict(list)
    for forecast in _latest(forecasts):
        key = CaseKey.read(forecast.id)
        if key:
            row = {"id": key.id, "source": key.source, "forecast": _p_yes(forecast)}
            day = key.day.isoformat() if key.day else None
            sets[key.due].append(row | {"resolution_date": day, "reasoning": forecast.rationale or None})
    if not sets:
        raise InputError("none of these forecasts is of a ForecastBench question")
    head = {"organization": organization, "model": model}
    head["model_organization"] = model_organization or organization
    return {
        f"{due}.{author}.{number}.json": _document(
            head | {"question_set": f"{due}-llm.json", "forecast_due_date": str(due), "forecasts": rows}
        )
        for due, rows in sorted(sets.items())
    }


def is_enterable(forecast: Forecast) -> bool:
    """Say whether a forecast is of a question in a ForecastBench round."""
    return CaseKey.read(forecast.id) is not None


def submission_warnings(
    forecasts: Iterable[Forecast], cases: Iterable[Case], *, allow_missing: bool = False
) -> list[Notice]:
    """Check forecasts against the ForecastBench rounds in `cases`, and say what an entrant should know.

    An open round that is only partly forecast raises `InputError`, unless `allow_missing` is set.
    A resolved round can no longer be entered, so its missing rows are only a warning.
    """
    made = {forecast.id: forecast for forecast in _latest(forecasts)}
    rounds: defaultdict[date, list[Case]] = defaultdict(list)
    for case in cases:
        key = CaseKey.read(case.question.id)
        if key:
            rounds[key.due].append(case)
    warnings = []
    for due, asked in sorted(rounds.items()):
        rows = {row for case in asked for row in _row_ids(case.question)}
        missing = sorted(rows - made.keys())
        if len(missing) == len(rows):
            warnings.append(
                notice(
                    "round_not_forecast",
                    f"round {due}: none of its {len(rows):,} rows was forecast, so it gets no file",
                    round=str(due),
                )
            )
        elif missing:
            gap = f"round {due}: {len(missing):,} of {len(rows):,} rows are missing, such as {missing[0]}"
            if not allow_missing and all(case.resolution is None for case in asked):
                raise InputError(
                    f"{gap}. {_IF_MISSING}. Forecast the whole round, or pass " + flag("allow_missing")
                )
            warnings.append(
                notice("rows_missing", f"{gap}. {_IF_MISSING}", round=str(due), count=len(missing))
            )
        warnings += _unfit_rows(due, [made[row] for row in rows & made.keys()])
    return warnings


def _row_ids(question: Question) -> set[str]:
    """Return the ids of a question's rows, with those of horizons that have no result and so no case."""
    key = CaseKey.read(question.id)
    others = {replace(key, day=horizon.date()).case_id for horizon in question.horizons} if key else set()
    return {question.id} | others


def _unfit_rows(due: date, forecasts: Sequence[Forecast]) -> list[Notice]:
    """Count the rows of a round that are not what they would be taken for."""
    counts = {
        ("fallbacks", "are fallbacks, made by the baseline"): sum(
            each.status is Status.FALLBACK for each in forecasts
        ),
        ("after_due_day", "have a cutoff after the due day"): sum(
            bool(each.as_of and each.as_of.date() > due) for each in forecasts
        ),
    }
    return [
        notice(code, f"round {due}: rows that {what}: {count:,}", round=str(due), count=count)
        for (code, what), count in counts.items()
        if count
    ]


def question_sheet(cases: Iterable[Case]) -> bytes:
    """Write the open questions as a CSV for people to fill in, with a row for each outcome and no prices."""
    questions = {case.question.id: case.question for case in cases if case.resolution is None}
    if not questions:
        raise InputError("the dataset has no open questions")
    sheet = io.StringIO()
    writer = csv.writer(sheet)
    writer.writerow(_SHEET_COLUMNS)
    for question in questions.values():
        closes = iso(question.horizon) if question.horizon else ""
        rules = clip(f"{question.rules}\n\n{question.background}".strip(), _EXCEL_CELL_CHARS)
        for position, label in enumerate(question.labels):
            row = ("", question.id, question.title, label, "", closes, "" if position else rules)
            writer.writerow(guarded(cell.replace("\0", "")) for cell in row)
    # Without the byte order mark, Excel takes UTF-8 for the local code page.
    return sheet.getvalue().encode("utf-8-sig")


def _latest(forecasts: Iterable[Forecast]) -> list[Forecast]:
    """Keep each question's latest forecast, since a submission has room for only one."""
    ordered = sorted(forecasts, key=lambda each: each.as_of.timestamp() if each.as_of else math.inf)
    if not ordered:
        raise InputError("there are no forecasts to export")
    variants = sorted({forecast.variant for forecast in ordered})
    if len(variants) > 1:
        raise InputError(f"a submission holds one variant; choose one of {', '.join(variants)}")
    return list({forecast.id: forecast for forecast in ordered}.values())


def _p_yes(forecast: Forecast) -> float:
    if forecast.p_yes is not None:
        return forecast.p_yes
    return forecast.probabilities[first_outcome(forecast.probabilities)]


def _document(value: object) -> bytes:
    """Encode JSON as ASCII, since other tools open these files in the machine's own encoding."""
    return json.dumps(value, indent=1).encode() + b"\n"
