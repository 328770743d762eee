"""Turns a run into the files that `foresay export` writes."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from foresay.api.runs import ROW_COLUMNS, outcome_rows
from foresay.backtest.records import RunManifest
from foresay.backtest.score import find_run_variant
from foresay.datasets.forecasts import exports
from foresay.datasets.tables import guarded
from foresay.domain.errors import InputError
from foresay.domain.forecast import Forecast
from foresay.domain.question import Case
from foresay.scoring.failures import forecast_warnings
from foresay.wiring import App


@dataclass(frozen=True, slots=True)
class Submission:
    """Says who is entering a ForecastBench round, and whether their entry may lack rows."""

    organization: str
    model_organization: str | None
    number: int
    allow_missing: bool
    model: str | None = None
    """The name of the entry. None means the variant's name."""


@dataclass(frozen=True, slots=True)
class Export:
    """The contents of some files, by their default names, and the warnings to show with them."""

    files: dict[str, bytes]
    n_forecasts: int
    warnings: list[str]


def export_run(app: App, reference: str, form: str, submission: Submission) -> Export:
    """Write `RUN` or `RUN:VARIANT` in one format. Only `csv` may hold several variants."""
    if form == "csv" and ":" not in reference:
        run = app.runs.get(reference)
        forecasts = [forecast for made in app.runs.forecasts(run) for forecast in made]
    else:
        run, position = find_run_variant(reference, app.runs)
        forecasts = app.runs.forecasts(run)[position]
    warnings, stem = forecast_warnings(forecasts), f"{run.run_id}-forecasts"
    if form == "jsonl":
        files = {f"{stem}.jsonl": exports.forecast_lines(forecasts)}
    elif form == "csv":
        files = {f"{stem}.csv": _csv(outcome_rows(forecasts, app.runs.answers(run.run_id).cases))}
    elif form == "prophet":
        files = {f"{stem}.json": exports.prophet_submission(forecasts, app.clock.now())}
    elif form == "forecastbench":
        warnings += _round_warnings(app, run, forecasts, submission.allow_missing)
        files = exports.forecastbench_submission(
            forecasts,
            submission.organization,
            submission.model or run.entries[position].variant.name,
            model_organization=submission.model_organization,
            number=submission.number,
        )
    else:
        raise InputError(f"format: {form!r} is not jsonl, csv, prophet or forecastbench", field="format")
    return Export(files, len(forecasts), warnings)


def _round_warnings(
    app: App, run: RunManifest, forecasts: Sequence[Forecast], allow_missing: bool
) -> list[str]:
    """Check a submission against its whole datasets, since the run may have taken only a part of them."""
    warnings = []
    cases: Sequence[Case]
    try:
        cases = [case for name in run.order.datasets for case in app.names.dataset(name).cases]
    except InputError as error:
        cases = app.runs.answers(run.run_id).cases
        warnings.append(f"only the run's own questions were checked for missing rows, since {error}")
    return warnings + exports.submission_warnings(forecasts, cases, allow_missing=allow_missing)


def _csv(rows: Iterable[Mapping[str, Any]]) -> bytes:
    sheet = io.StringIO()
    writer = csv.writer(sheet)
    writer.writerow(ROW_COLUMNS)
    for row in rows:
        cells = map(row.get, ROW_COLUMNS)
        writer.writerow(guarded(cell.replace("\0", "")) if isinstance(cell, str) else cell for cell in cells)
    text = sheet.getvalue()
    # Without a byte order mark, Excel takes UTF-8 for the local code page.
    return text.encode("ascii" if text.isascii() else "utf-8-sig")
