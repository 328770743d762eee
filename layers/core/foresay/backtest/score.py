"""Scores a run's forecasts, counts those that were not made, and stores the report."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from foresay.backtest.records import RunManifest, RunStatus, VariantPlan
from foresay.backtest.store import RunStore
from foresay.domain.errors import InputError
from foresay.domain.forecast import Forecast
from foresay.domain.question import Case
from foresay.domain.records import encode, to_jsonable
from foresay.scoring.graded import Graded
from foresay.scoring.grading import grade
from foresay.scoring.page import render_report
from foresay.scoring.report import Entrant, Report, build_report

_HEADLINE = (
    *("n_forecasts", "n_events", "n_failed", "n_missing", "n_excluded", "n_not_run", "brier"),
    *("crowd_brier", "skill", "skill_ci", "ece", "cost_usd", "evidence"),
)


def score_run(run: RunManifest, runs: RunStore, now: datetime) -> Report:
    """Score a run, store its report and forecast files, and set its final status."""
    cases, made = runs.answers(run.run_id).cases, runs.forecasts(run)
    entrants = [
        entrant(run, entry, forecasts, cases) for entry, forecasts in zip(run.entries, made, strict=True)
    ]
    status, note = RunStatus.COMPLETE, ""
    not_run = sum(each.n_not_run for each in entrants)
    if not_run:
        stop = runs.stop_request(run.run_id)
        status = stop.status if stop else RunStatus.INCOMPLETE
        note = f"{not_run:,} forecasts were not run: {stop.note if stop else 'some batches failed'}"
    state = runs.state(run.run_id)
    warnings = [*filter(None, [note]), *run.warnings]
    title = f"{state.title} ({run.run_id})" if state else run.run_id
    report = build_report(title, entrants, status=status, warnings=warnings, created_at=now)
    runs.put_file(run.run_id, "forecasts.jsonl", b"".join(encode(f) + b"\n" for each in made for f in each))
    runs.put_file(run.run_id, "report.html", render_report(report).encode())
    runs.put_file(run.run_id, "report.json", encode(report))
    if state:
        runs.set_state(replace(state, status=status, note=note))
    return report


def current_report(run: RunManifest, runs: RunStore, now: datetime) -> Report:
    """Score the forecasts that a run has so far, and store nothing."""
    cases, state = runs.answers(run.run_id).cases, runs.state(run.run_id)
    made = zip(run.entries, runs.forecasts(run), strict=True)
    entrants = [entrant(run, entry, forecasts, cases) for entry, forecasts in made]
    status = state.status if state else RunStatus.INCOMPLETE
    return build_report(run.run_id, entrants, status=status, warnings=run.warnings, created_at=now)


def entrant(
    run: RunManifest, entry: VariantPlan, forecasts: Sequence[Forecast], cases: Sequence[Case]
) -> Entrant:
    """Grade one variant's forecasts, and return them with its counts and warnings for a report."""
    warnings = [*entry.warnings, *run.warnings]
    retryable = sum(forecast.worth_retrying for forecast in forecasts)
    if retryable:
        advice = f"{retryable:,} forecasts fell back or met an outage; resuming the run retries them"
        warnings.insert(0, advice)
    return Entrant(
        name=entry.variant.name,
        graded=grade(forecasts, cases, count_missing=False) if forecasts else Graded(),
        n_excluded=entry.excluded,
        n_not_run=entry.planned - len(forecasts),
        warnings=warnings,
        policy=entry.variant.evidence,
        policy_group=entry.variant.hash("evidence"),
    )


def stored_report(run_id: str, runs: RunStore) -> Report | None:
    """Return a run's stored report, or None if the run has not been scored."""
    return runs.record(Report, run_id, "report.json")


def summary(run_id: str, report: Report, runs: RunStore, *, brief: bool = False) -> dict[str, Any]:
    """Return a run's results as `replay --json` prints them.

    `brief` keeps only the headline scores, so that they fit in a state machine's output.
    """
    variants = to_jsonable(report.variants)
    if brief:
        variants = {name: {key: scores[key] for key in _HEADLINE} for name, scores in variants.items()}
    details = {} if brief else to_jsonable({"comparisons": report.comparisons, "hindsight": report.hindsight})
    state = runs.state(run_id)
    return {
        "run_id": run_id,
        "status": report.status,
        "note": state.note if state else "",
        "variants": variants,
        "market": to_jsonable(report.market),
        "report": runs.location(run_id, "report.html"),
        **details,
    }


def find_run_variant(reference: str, runs: RunStore) -> tuple[RunManifest, int]:
    """Look up `RUN` or `RUN:VARIANT`, and return the run and the variant's position in it.

    The variant may be left out if the run has only one.
    """
    run_id, _, name = reference.partition(":")
    run = runs.get(run_id)
    names = [entry.variant.name for entry in run.entries]
    if name in names or (not name and len(names) == 1):
        return run, names.index(name) if name else 0
    choices = ", ".join(f"{run_id}:{each}" for each in names)
    raise InputError(f"{reference}: name one of the run's variants: {choices}", field="variant")
