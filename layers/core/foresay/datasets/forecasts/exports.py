"""Writes forecasts and questions in the file formats that other tools and people use."""

import csv
import io
import json
import math
import re
from collections import defaultdict
from collections.abc import Iterable
from datetime import date, datetime

from foresay.datasets.forecasts.from_json import LINE_FORMAT
from foresay.datasets.formats.forecastbench import CaseKey
from foresay.datasets.tables import guarded
from foresay.domain.errors import InputError
from foresay.domain.forecast import Forecast, bounded_p_yes
from foresay.domain.question import Case
from foresay.domain.text import clip
from foresay.domain.times import iso

_SHEET_COLUMNS = ("forecaster", "question", "title", "outcome", "probability", "closes", "rules")
_EXCEL_CELL_CHARS = 32_000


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
        }
        | ({} if forecast.p_yes is None else {"p_yes": forecast.p_yes})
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
        for forecast in _latest(forecasts)
    ]
    return _document({"timestamp": iso(now), "predictions": predictions})


def forecastbench_submission(
    forecasts: Iterable[Forecast], organization: str, model: str
) -> dict[str, bytes]:
    """Write a ForecastBench forecast set for each due date, and return them by file name.

    Forecasts of questions that are not from ForecastBench are left out.
    """
    sets: defaultdict[date, list[dict[str, object]]] = defaultdict(list)
    for forecast in _latest(forecasts):
        key = CaseKey.read(forecast.id)
        if key:
            row = {"id": key.id, "source": key.source, "forecast": _p_yes(forecast)}
            day = key.day.isoformat() if key.day else None
            sets[key.due].append(row | {"resolution_date": day, "reasoning": forecast.rationale or None})
    if not sets:
        raise InputError("none of these forecasts is of a ForecastBench question")
    author = ".".join(re.sub(r"[^A-Za-z0-9_-]+", "-", part)[:60] for part in (organization, model))
    head = {"organization": organization, "model": model}
    return {
        f"{due}.{author}.json": _document(
            head | {"question_set": f"{due}-llm.json", "forecast_due_date": str(due), "forecasts": rows}
        )
        for due, rows in sorted(sets.items())
    }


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
    return next(iter(forecast.probabilities.values())) if forecast.p_yes is None else forecast.p_yes


def _document(value: object) -> bytes:
    """Encode JSON as ASCII, since other tools open these files in the machine's own encoding."""
    return json.dumps(value, indent=1).encode() + b"\n"
