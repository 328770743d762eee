"""Turns a run into the files that `foresay export` writes and the console offers."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from foresay.backtest.records import RunManifest
from foresay.backtest.score import find_run_variant
from foresay.backtest.store import RunStore
from foresay.datasets.forecasts import exports
from foresay.datasets.formats.hub.writing import hub_submission, missing_tasks
from foresay.datasets.sheets import guarded
from foresay.domain.errors import FieldError, InputError, Notice, notice
from foresay.domain.forecast import MICROS_PER_USD, Forecast, count_doubts, explain_doubts
from foresay.domain.question import Case, Result
from foresay.domain.scale import Scale
from foresay.domain.times import iso
from foresay.forecasting.variants import NameResolver
from foresay.scoring.failures import forecast_warnings
from foresay.scoring.filters import EVERY, Where
from foresay.scoring.grading import SnapshotIndex, filtered, market_prices

ENTRY_FORMATS = ("forecastbench", "hubverse")
"""The formats of an entry to a round, whose files are named by their venue and go into a folder."""
ROW_COLUMNS = (
    *("id", "event_id", "title", "category", "source", "variant", "as_of", "outcome", "probability"),
    *("price", "result", "status", "reasons", "cause", "contaminated", "model_calls", "cost_usd", "trace_id"),
    *("doubts", "research"),
)
NUMBER_COLUMNS = ("type", "unit", "quantile", "value")
"""The columns that a run with numbers or dates adds. Such a forecast has a row for each quantile."""
_RESULTS = {Result.YES: 1, Result.NO: 0, Result.VOID: None}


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
    warnings: list[Notice]


def export_run(
    reference: str,
    form: str,
    submission: Submission,
    runs: RunStore,
    names: NameResolver,
    now: datetime,
    where: Where = EVERY,
) -> Export:
    """Write `RUN` or `RUN:VARIANT` in one format. Only `csv` may hold several variants."""
    if form == "csv" and ":" not in reference:
        run = runs.get(reference)
        forecasts = [forecast for made in runs.forecasts(run) for forecast in made]
    else:
        run, position = find_run_variant(reference, runs)
        forecasts = runs.forecasts(run)[position]
    if where and form == "forecastbench":
        raise FieldError("where", "a ForecastBench entry must hold its whole round")
    if where:
        forecasts, _ = filtered(forecasts, runs.answers(run.run_id).cases, where)
    doubts = count_doubts(forecast.doubts for forecast in forecasts)
    warnings = [*explain_doubts({reference: doubts}), *forecast_warnings(forecasts)]
    stem = f"{run.run_id}-forecasts"
    has_numbers = not all(forecast.probabilities for forecast in forecasts)
    if has_numbers and form in ("prophet", "forecastbench"):
        forecasts = [forecast for forecast in forecasts if forecast.probabilities]
        if not forecasts:
            raise FieldError("format", f"{form} has no room for numbers or dates; use jsonl or csv")
        warnings.append(
            notice(
                "numbers_left_out",
                f"numbers and dates were left out, since the format {form} has no room for them",
            )
        )
    if form == "jsonl":
        files = {f"{stem}.jsonl": exports.forecast_lines(forecasts)}
    elif form == "csv":
        files = {f"{stem}.csv": _csv(outcome_rows(forecasts, runs.answers(run.run_id).cases), has_numbers)}
    elif form == "prophet":
        files = {f"{stem}.json": exports.prophet_submission(forecasts, now)}
    elif form == "hubverse":
        model = submission.model or run.entries[position].variant.name
        files = hub_submission(forecasts, runs.answers(run.run_id).cases, submission.organization, model)
        warnings += missing_tasks(
            forecasts, _whole_datasets(run, runs, names, warnings), allow_missing=submission.allow_missing
        )
    elif form == "forecastbench":
        cases = _whole_datasets(run, runs, names, warnings)
        warnings += exports.submission_warnings(forecasts, cases, allow_missing=submission.allow_missing)
        files = exports.forecastbench_submission(
            forecasts,
            submission.organization,
            submission.model or run.entries[position].variant.name,
            model_organization=submission.model_organization,
            number=submission.number,
        )
    else:
        raise FieldError("format", f"{form!r} is not jsonl, csv, prophet, forecastbench or hubverse")
    if doubts and form in ENTRY_FORMATS:
        warnings.append(
            notice(
                "doubts_left_out",
                f"The format {form} has no room for doubts, so the file lacks {', '.join(doubts)}."
                " Score the run itself, or its export as jsonl or csv",
            )
        )
    return Export(files, len(forecasts), warnings)


def outcome_rows(forecasts: Iterable[Forecast], cases: Sequence[Case]) -> Iterator[dict[str, Any]]:
    """Yield a dict with the keys of `ROW_COLUMNS` for each outcome or quantile of each forecast."""
    snapshots = SnapshotIndex((case.question.id, case) for case in cases)
    for forecast in forecasts:
        case = snapshots.find(forecast)
        assert case, "a run stores a case for each of its forecasts"
        question = case.question
        parts = (
            _by_quantile(forecast, case, question.scale) if question.scale else _by_outcome(forecast, case)
        )
        # Rows hold results but not their times, so a reader could not work this out.
        doubts = forecast.marked_if_late(case.resolution.known_at if case.resolution else None).doubts
        for part in parts:
            yield {
                "id": question.id,
                "event_id": question.event_id,
                "title": question.title,
                "category": question.category,
                "source": question.source,
                "variant": forecast.variant,
                "as_of": iso(forecast.as_of) if forecast.as_of else None,
                **part,
                "status": forecast.status.value,
                "reasons": " ".join(forecast.reasons),
                "cause": forecast.cause,
                "contaminated": forecast.contaminated,
                "model_calls": forecast.model_calls,
                "cost_usd": forecast.cost_micros / MICROS_PER_USD / len(parts),
                "trace_id": forecast.trace_id,
                "doubts": " ".join(doubts),
                "research": forecast.research.value if forecast.research else None,
            }


def _by_outcome(forecast: Forecast, case: Case) -> list[dict[str, Any]]:
    prices, _ = market_prices(case, forecast)
    results = case.resolution.results if case.resolution else {}
    return [
        {
            "outcome": label,
            "probability": p,
            "price": prices.get(label),
            "result": _RESULTS[results.get(label, Result.VOID)],
        }
        for label, p in forecast.probabilities.items()
    ]


def _by_quantile(forecast: Forecast, case: Case, scale: Scale) -> list[dict[str, Any]]:
    """Return a number's rows. One that failed has a row with no quantile, so that it is still counted."""
    truth, belief = case.resolution, forecast.quantiles
    result = scale.written(truth.value) if truth and truth.value is not None and not truth.beyond else None
    shared = dict.fromkeys(("outcome", "probability", "price")) | {
        "result": result,
        "type": scale.kind.value,
        "unit": scale.unit,
    }
    pairs = zip(belief.levels, map(scale.written, belief.values), strict=True) if belief else [(None, None)]
    return [shared | {"quantile": level, "value": value} for level, value in pairs]


def _whole_datasets(
    run: RunManifest, runs: RunStore, names: NameResolver, warnings: list[Notice]
) -> Sequence[Case]:
    """Return the cases to check an entry against, since the run may have taken only a part of them."""
    try:
        return [case for name in run.order.datasets for case in names.dataset(name).cases]
    except InputError as error:
        warnings.append(
            notice(
                "round_unchecked",
                f"only the run's own questions were checked for missing rows, since {error}",
            )
        )
        return runs.answers(run.run_id).cases


def _csv(rows: Iterable[Mapping[str, Any]], has_numbers: bool) -> bytes:
    columns = ROW_COLUMNS + NUMBER_COLUMNS * has_numbers
    sheet = io.StringIO()
    writer = csv.writer(sheet)
    writer.writerow(columns)
    for row in rows:
        cells = map(row.get, columns)
        writer.writerow(guarded(cell.replace("\0", "")) if isinstance(cell, str) else cell for cell in cells)
    text = sheet.getvalue()
    # Without a byte order mark, Excel takes UTF-8 for the local code page.
    return text.encode("ascii" if text.isascii() else "utf-8-sig")
