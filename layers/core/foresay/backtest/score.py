"""Scores a run's forecasts, counts those that were not made, and stores and finds its report."""

import io
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any

from foresay.backtest.held_out import tried_on_test, with_tries
from foresay.backtest.records import (
    USELESS,
    AnswerKey,
    RunManifest,
    RunStatus,
    StopRequest,
    describe_batches,
)
from foresay.backtest.runners.protocol import Runner, current_state
from foresay.backtest.store import DamagedRun, RunStore
from foresay.domain.errors import CapSpent, InputError, Notice, notice
from foresay.domain.forecast import Forecast, Reason
from foresay.domain.records import encode, to_jsonable
from foresay.scoring.filters import EVERY, Where
from foresay.scoring.graded import Graded
from foresay.scoring.grading import Results, grade
from foresay.scoring.report import Entrant, Report, build_report, render_report

_HEADLINE = (
    *("n_forecasts", "n_events", "n_failed", "n_missing", "n_excluded", "n_not_run", "brier"),
    *("crowd_brier", "skill", "skill_ci", "ece", "cost_usd", "evidence", "n_degraded", "n_contaminated"),
    *("doubts", "wis", "crps", "coverage", "metaculus_baseline"),
)


def score_run(
    run: RunManifest,
    runs: RunStore,
    now: datetime,
    made: Sequence[Sequence[Forecast]] | None = None,
    answers: AnswerKey | None = None,
) -> Report:
    """Score a run, store its report and forecast files, and set its final status.

    The run is complete only if every forecast was made and no variant has over 5% fallbacks. A caller
    that has the forecasts or the answers in memory may pass them, to save reading them back.
    """
    made, state = made or runs.forecasts(run), runs.state(run.run_id)
    _store_forecast_file(run, runs, made)
    entrants = _entrants(run, made, answers or runs.answers(run.run_id))
    status, notes = _ending(entrants, runs.stop_request(run.run_id))
    left_open = runs.open_batches(run.run_id)
    if left_open:
        notes.append(
            notice(
                "batches_open",
                f"{describe_batches(left_open)} stayed open: resume to collect, or `foresay runs stop`",
                count=len(left_open),
            )
        )
    title = f"{', '.join([state.title, *run.order.where])} ({run.run_id})" if state else run.run_id
    report = build_report(title, entrants, status=status, warnings=[*notes, *run.warnings], created_at=now)
    report = _with_tries(report, run.run_id, runs)
    spoiled = [f"{name}: {each.incomplete}" for name, each in report.variants.items() if each.incomplete]
    runs.put_file(run.run_id, "report.html", render_report(report).encode())
    runs.put_file(run.run_id, "report.json", encode(report))
    if state:
        runs.set_state(replace(state, status=RunStatus(report.status), note=". ".join([*notes, *spoiled])))
    return report


def _with_tries(report: Report, run_id: str, runs: RunStore) -> Report:
    """Tell a run's comparisons on the test half how many variants this store has tried there."""
    tried = tried_on_test([run_id], EVERY, runs) if report.comparisons else 0
    return replace(report, comparisons={name: with_tries(c, tried) for name, c in report.comparisons.items()})


def _store_forecast_file(run: RunManifest, runs: RunStore, made: Sequence[Sequence[Forecast]]) -> None:
    lines = io.BytesIO()
    for forecast in (forecast for each in made for forecast in each):
        # People read this file, so its quantiles are by level, as in an export.
        written: Any = forecast.quantiles and forecast.quantiles.written()
        lines.write(encode(replace(forecast, quantiles=written) if written else forecast) + b"\n")
    runs.put_file(run.run_id, "forecasts.jsonl", lines.getvalue())


def current_report(
    run: RunManifest,
    runs: RunStore,
    status: RunStatus,
    now: datetime,
    made: Sequence[Sequence[Forecast]] | None = None,
) -> Report:
    """Score the forecasts that a run has so far, and store nothing."""
    entrants = _entrants(run, made or runs.forecasts(run), runs.answers(run.run_id))
    return build_report(run.run_id, entrants, status=status, warnings=run.warnings, created_at=now)


def entrant(
    run: RunManifest,
    made: Sequence[Sequence[Forecast]],
    position: int,
    answers: Results,
    where: Where = EVERY,
    *,
    expect_open: bool = False,
) -> Entrant:
    """Grade one variant of a run, and return it with its counts and warnings for a report.

    `made` holds the forecasts of all the run's variants, and `position` says which one to grade.
    """
    entry = run.entries[position]
    warnings = [*entry.warnings, *run.warnings]
    # If any variant found that the market had closed by the cutoff, the question is unfair to all of them.
    closed = {(f.id, f.as_of) for each in made for f in each if Reason.MARKET_CLOSED in f.reasons}
    forecasts = [forecast for forecast in made[position] if (forecast.id, forecast.as_of) not in closed]
    n_closed = len(made[position]) - len(forecasts)
    if n_closed:
        warnings.append(
            notice(
                "market_closed",
                f"{n_closed:,} forecasts were excluded, since their market had closed by the cutoff",
                count=n_closed,
            )
        )
    retryable = sum(forecast.worth_retrying for forecast in forecasts)
    if retryable:
        warnings.insert(
            0,
            notice(
                "worth_retrying",
                f"{retryable:,} forecasts fell back or lack a step; resuming the run retries them",
                count=retryable,
            ),
        )
    graded = Graded()
    if forecasts:
        # What a run left out is already counted, as excluded or not run.
        graded = grade(forecasts, answers, count_missing=False, where=where, expect_open=expect_open)
    return Entrant(
        name=entry.variant.name,
        graded=graded,
        n_excluded=entry.excluded + n_closed,
        n_not_run=entry.planned - len(made[position]),
        warnings=warnings,
        policy=entry.variant.evidence,
        policy_group=entry.variant.hash("evidence"),
    )


def _entrants(run: RunManifest, made: Sequence[Sequence[Forecast]], answers: AnswerKey) -> list[Entrant]:
    cases = answers.cases
    return [entrant(run, made, at, cases, expect_open=run.order.live) for at in range(len(run.entries))]


def _ending(entrants: Sequence[Entrant], stop: StopRequest | None) -> tuple[RunStatus, list[Notice]]:
    """Return the status that the run's work ended with, and the reason if it was cut short."""
    not_run = sum(each.n_not_run for each in entrants)
    if not_run:
        why = stop.note if stop else "some workers failed"
        unfinished = f"{not_run:,} forecasts were not run"
        note = f"{why} ({unfinished})" if stop and stop.code == USELESS else f"{unfinished}: {why}"
        return stop.status if stop else RunStatus.INCOMPLETE, [
            notice("not_run", note, count=not_run, cause=stop and stop.code)
        ]
    # A resume can be cut short with every forecast in place, while it is repairing the poor ones.
    if stop and (stop.status is RunStatus.FAILED or stop.code == CapSpent.code):
        return stop.status, [notice("stopped_early", f"the run stopped early: {stop.note}", cause=stop.code)]
    return RunStatus.COMPLETE, []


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
    parts = {name: getattr(report, name) for name in ("comparisons", "number_comparisons", "hindsight")}
    details = {} if brief else to_jsonable(parts)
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


def final_report(run_id: str, runs: RunStore, *, any_release: bool = False) -> Report | None:
    """Return the stored report if the run's last attempt ended by writing it, and otherwise None.

    An attempt that is under way, was killed or crashed has left the report of the attempt before. The first
    release's reports lack doubts, so their verdicts count only with `any_release`.
    """
    state = runs.state(run_id)
    with suppress(DamagedRun):
        stored = stored_report(run_id, runs)
        if stored and (stored.release or any_release) and (state is None or state.status == stored.status):
            return stored
    return None


def latest_report(run: RunManifest, runs: RunStore, runner: Runner, now: datetime) -> Report:
    """Return a run's final report or, if it has none, score the forecasts that it has so far."""
    report = final_report(run.run_id, runs)
    if report:
        return report
    state = runs.state(run.run_id)
    status = current_state(state, runner, runs).status if state else RunStatus.INCOMPLETE
    return current_report(run, runs, status, now)
