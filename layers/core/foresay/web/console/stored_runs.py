"""Finds a stored run for a page, and keeps the work on it within the gateway's time."""

from collections.abc import Callable
from contextlib import suppress

from fastapi import HTTPException

from foresay.backtest.config import ReplayConfig
from foresay.backtest.records import Plan, RunManifest, RunState, RunStatus
from foresay.backtest.runners.protocol import current_state
from foresay.backtest.score import final_report, latest_report
from foresay.datasets.forecasts.exports import is_enterable
from foresay.domain.errors import InputError, OutOfTime, StoreError
from foresay.domain.question import Resolution
from foresay.forecasting.variants import NameResolver
from foresay.runtime.deadline import Deadline
from foresay.scoring.report import Report
from foresay.storage.protocols import is_name
from foresay.wiring import App

MAX_FORECASTS_ON_AWS = 30_000
"""The largest run that one request reads and scores behind the gateway, which waits for 30 s."""
PLANNING_S_ON_AWS = 20
"""How long one request may spend on planning runs behind the gateway."""


def find_state(app: App, run_id: str) -> RunState:
    """Return a run's current state, or raise a 404."""
    state = app.runs.state(run_id) if is_name(run_id) else None
    if not state:
        raise HTTPException(404, f"run: there is no run {run_id[:80]!r}")
    return current_state(state, app.runner, app.runs)


def report_of(app: App, state: RunState) -> Report | None:
    """Return the report on all that an ended run has made, and never that of an earlier attempt.

    A run that was killed is scored now. If it is too large for that, it has no report until it is resumed.
    """
    run = None if state.status is RunStatus.RUNNING else app.runs.find(state.run_id)
    if not run:
        return None
    if _too_many(app, run.planned):
        return final_report(run.run_id, app.runs)
    return latest_report(run, app.runs, app.runner, app.clock.now())


def result_in_run(app: App, run_id: str, question_id: str) -> Resolution | None:
    """Return the result that a run scores a question by. None if it is open, or cannot be read in time."""
    with suppress(InputError, StoreError):
        if not _too_many(app, app.runs.get(run_id).planned):
            cases = app.runs.answers(run_id).cases
            return next((case.resolution for case in cases if case.question.id == question_id), None)
    return None


def has_rounds(app: App, run: RunManifest) -> bool:
    """Return whether a run's first forecasts could make an entry to a ForecastBench round."""
    return any(is_enterable(forecast) for _, forecast, _ in app.runs.stored_forecasts(run.run_id, 0))


def behind_gateway(app: App) -> bool:
    """Return whether this console is the one on AWS."""
    return bool(app.settings.foresay_predict_function)


def check_size(app: App, n_forecasts: int, command: str) -> None:
    """Refuse work that would outlast the gateway, and give the `command` that does it from a terminal."""
    if _too_many(app, n_forecasts):
        limit = f"On AWS the console reads runs of up to {MAX_FORECASTS_ON_AWS:,} forecasts"
        raise too_large(f"{limit}, and this one has {n_forecasts:,}", command)


def planner_for_request(
    app: App, names: NameResolver, *, estimate: bool = False
) -> Callable[[ReplayConfig], Plan]:
    """Return a function that plans runs for one request. Behind the gateway, its calls share a time limit.

    The limit is on time and not on size, since a sample or a filter is sized only by planning it.
    """
    deadline = Deadline(PLANNING_S_ON_AWS)

    def plan(config: ReplayConfig) -> Plan:
        def work() -> Plan:
            return app.planner.plan(config, names, check_keys=False, estimate=estimate)

        try:
            return deadline.run(work, "planning") if behind_gateway(app) else work()
        except OutOfTime:
            limit = f"On AWS the console plans a run for up to {PLANNING_S_ON_AWS:g} s"
            command = config.model_copy(update={"quote": None}).resume_command(config.run_id or "NEW_RUN")
            raise too_large(f"{limit}, and this one takes longer", command.removeprefix("foresay ")) from None

    return plan


def too_large(why: str, command: str) -> HTTPException:
    """Build the refusal of work that does not fit through the gateway."""
    return HTTPException(413, f"{why}. Use `foresay {command} --stack NAME`")


def _too_many(app: App, n_forecasts: int) -> bool:
    return behind_gateway(app) and n_forecasts > MAX_FORECASTS_ON_AWS
