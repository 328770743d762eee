"""The replay state machine's three tasks. Only names and numbers travel between them."""

import math
import os
import re
from typing import Any

from foresay.backtest.config import read_config
from foresay.backtest.plan import over_cap_warning
from foresay.backtest.work import FORECAST_S, ReplayWorker
from foresay.domain.errors import InputError
from foresay.domain.records import digest
from foresay.lambdas.runtime import current_app, logger

THREADS = 8
MAX_CONCURRENCY = 40
# A longer wait is cheaper in a Wait state than in a billed function.
MAX_WAIT_S = 15
_MARGIN_S = 120


@logger.inject_lambda_context(log_event=False)
def plan(event: dict[str, Any], context: Any) -> dict[str, Any]:
    """Bad input is returned, not raised, so that it fails the execution without ringing an alarm."""
    app, execution = current_app(), event["execution"]
    try:
        order = read_config(event["order"])
        order = order.model_copy(update={"run_id": order.run_id or _run_id(execution)})
        state = app.runs.state(order.run_id or "")
        if (
            state
            and state.status == "running"
            and state.execution != execution
            and not app.runner.why_dead(state)
        ):
            raise InputError(f"run_id: run {state.run_id} is already running")
        run = app.planner.begin(app.planner.plan(order, app.stored_names), execution)
    except InputError as error:
        return {"refused": str(error)}
    if warning := over_cap_warning(run):
        logger.warning(warning, run_id=run.run_id)
    wanted = (
        math.ceil(order.workers / THREADS) if order.workers else int(os.environ["FORESAY_REPLAY_CONCURRENCY"])
    )
    manifest = app.runs.key(run.run_id, "batches.json")
    return {"run_id": run.run_id, "manifest": manifest, "concurrency": min(MAX_CONCURRENCY, wanted)}


@logger.inject_lambda_context(log_event=False)
def work(event: dict[str, Any], context: Any) -> dict[str, Any]:
    app = current_app()
    run = app.runs.get(event["run_id"])

    def has_time() -> bool:
        return bool(context.get_remaining_time_in_millis() / 1000 > FORECAST_S + _MARGIN_S)

    shift = ReplayWorker(run, app.pipeline, app.runs, app.traces, MAX_WAIT_S, has_time)
    shift.work([event["batch"]], min(THREADS, run.order.workers or THREADS))
    handed_back = shift.resume_in_s is not None
    return event | {
        "round": event["round"] + 1,
        "more": handed_back,
        "wait_s": math.ceil(shift.resume_in_s or 0),
    }


@logger.inject_lambda_context(log_event=False)
def score(event: dict[str, Any], context: Any) -> dict[str, Any]:
    from foresay.backtest.score import score_run, summary

    app = current_app()
    run = app.runs.get(event["run_id"])
    return summary(run.run_id, score_run(run, app.runs, app.clock.now()), app.runs, brief=True)


def _run_id(execution: str) -> str:
    """From the execution's name, so that a retried plan makes no second run."""
    name = execution.rpartition(":")[2]
    return name if re.fullmatch(r"[A-Za-z0-9][\w.-]{0,63}", name, re.ASCII) else digest(name)[:16]
