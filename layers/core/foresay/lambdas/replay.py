"""The steps of the replay state machine: plan, work, dispatch and score.

They pass each other only ids and counts. Everything else is in the store.
"""

import math
import os
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

from foresay.backtest.batches.dispatch import Action, Dispatcher
from foresay.backtest.config import read_config
from foresay.backtest.estimate_summary import over_cap_warning
from foresay.backtest.quote import as_quoted
from foresay.backtest.records import RunManifest, RunState, RunStatus, StopRequest
from foresay.backtest.runners.stack import WIND_UP
from foresay.backtest.store import DamagedRun
from foresay.backtest.work import ReplayWorker, time_limit_s
from foresay.domain.errors import InputError
from foresay.domain.records import digest
from foresay.lambdas.runtime import current_app, logger
from foresay.wiring import App

THREADS = 8
MAX_CONCURRENCY = 40
# A longer wait is cheaper in a Wait state than in a billed function.
MAX_WAIT_S = 15
_MARGIN_S = 120
# An invocation has 900 s, and must be able to start at least one forecast.
_MAX_FORECAST_S = 720
# It keeps an execution under the limit of 25,000 history events. That is nearly three days of waiting.
_MOST_STEPS = 2000


@logger.inject_lambda_context(log_event=False)
def plan(event: dict[str, Any], context: Any) -> dict[str, Any]:
    """Plan a run, and return its id, the key of its list of chunks and how many to run at once.

    Bad input is returned as `refused` and not raised, so the execution fails without setting off an alarm.
    """
    app, execution = current_app.with_current_tables(), event["execution"]
    if isinstance(event["order"], dict) and WIND_UP in event["order"]:
        return _started(app, app.runs.get(event["order"][WIND_UP]))
    state = None
    try:
        config = read_config(event["order"])
        config = config.model_copy(update={"run_id": config.run_id or _run_id(execution)})
        state = app.runs.state(config.run_id or "")
        running_elsewhere = state and state.status == "running" and state.execution != execution
        if state and running_elsewhere and not app.runner.stopped_reason(state):
            raise InputError(f"run_id: run {state.run_id} is already running")
        run = app.planner.begin(as_quoted(app.planner.plan(config, app.trusted_names)), execution)
    except InputError as error:
        if state and state.execution == execution:
            _restore_status(app, state, str(error))
        return {"refused": str(error)}
    warning = over_cap_warning(run)
    if warning:
        logger.warning(warning, run_id=run.run_id)
    return _started(app, run)


def _restore_status(app: App, state: RunState, refusal: str) -> None:
    """Give a run that may not be resumed the status of its report. Whoever asked has marked it as running."""
    from foresay.backtest.score import stored_report

    with suppress(DamagedRun):
        report = stored_report(state.run_id, app.runs)
        if report:
            app.runs.set_state(replace(state, status=RunStatus(report.status), note=refusal))


def _started(app: App, run: RunManifest) -> dict[str, Any]:
    """Return what the state machine needs to carry out a run."""
    if run.order.workers:
        wanted = math.ceil(run.order.workers / THREADS)
    else:
        wanted = int(os.environ["FORESAY_REPLAY_CONCURRENCY"])
    return {
        "run_id": run.run_id,
        "manifest": app.runs.key(run.run_id, "batches.json"),
        "concurrency": min(MAX_CONCURRENCY, wanted),
        "dispatches": run.order.batch or bool(app.runs.open_batches(run.run_id)),
        "action": "",
        "steps": 0,
    }


@logger.inject_lambda_context(log_event=False)
def work(event: dict[str, Any], context: Any) -> dict[str, Any]:
    """Do what needs the model keys: forecast one chunk of the run, or else dispatch its batches."""
    app = current_app.with_current_tables()
    run = app.runs.get(event["run_id"])
    return _forecast(app, run, event, context) if "chunk" in event else _dispatch(app, run, event)


def _dispatch(app: App, run: RunManifest, event: dict[str, Any]) -> dict[str, Any]:
    """Send and follow the run's batches. `action` and `wait_s` say what the machine does next."""
    if event["steps"] >= _MOST_STEPS:
        note = "it waited for longer than one execution can"
        app.runs.ask_to_stop(run.run_id, StopRequest(RunStatus.INCOMPLETE, note))
        return event | {"action": Action.SCORE}
    dispatcher = Dispatcher(run, app.harness, app.runs)
    step = dispatcher.next_step(after_forecasts=event["action"] == Action.FORECAST)
    return event | {"action": step.action, "wait_s": math.ceil(step.wait_s), "steps": event["steps"] + 1}


def _forecast(app: App, run: RunManifest, event: dict[str, Any], context: Any) -> dict[str, Any]:
    """Forecast one chunk. If some is left, `more` asks for another invocation after `wait_s` seconds."""
    longest_s = min(_MAX_FORECAST_S, max(time_limit_s(entry.variant) for entry in run.entries))

    def has_time() -> bool:
        return bool(context.get_remaining_time_in_millis() / 1000 > longest_s + _MARGIN_S)

    worker = ReplayWorker(run, app.harness, app.runs, app.traces, MAX_WAIT_S, has_time, longest_s)
    number = event["chunk"]
    worker.work([(number, app.runs.chunk(run.run_id, number))], min(THREADS, run.order.workers or THREADS))
    more, wait_s = worker.resume_in_s is not None, math.ceil(worker.resume_in_s or 0)
    return event | {"invocations": event["invocations"] + 1, "more": more, "wait_s": wait_s}


@logger.inject_lambda_context(log_event=False)
def score(event: dict[str, Any], context: Any) -> dict[str, Any]:
    """Score a run and return its summary."""
    from foresay.backtest.score import score_run, summary

    app = current_app()
    run = app.runs.get(event["run_id"])
    return summary(run.run_id, score_run(run, app.runs, app.clock.now()), app.runs, brief=True)


def _run_id(execution: str) -> str:
    """Derive a run id from the execution's name, so that a retried `plan` does not start a second run."""
    name = execution.rpartition(":")[2]
    return name if re.fullmatch(r"[A-Za-z0-9][\w.-]{0,63}", name, re.ASCII) else digest(name)[:16]
