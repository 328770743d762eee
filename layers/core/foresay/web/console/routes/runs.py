"""The routes that list, watch, stop and resume runs."""

import math
from typing import Any

from fastapi import APIRouter, Request, Response
from starlette.datastructures import ImmutableMultiDict

from foresay.backtest.config import ReplayConfig, read_config
from foresay.backtest.records import RUN_CAP_SETTING, OpenBatch, Progress, RunManifest, RunStatus
from foresay.backtest.runners.protocol import current_state, stop_run
from foresay.backtest.store import spending
from foresay.datasets.catalog import LIVE
from foresay.domain.errors import CapSpent, FieldError, InputError
from foresay.domain.forecast import MICROS_PER_USD
from foresay.domain.records import to_jsonable
from foresay.web.console import health
from foresay.web.console.dependencies import AppDep, PageSize, PostedDep, ShortText
from foresay.web.console.forms import MAX_UPLOAD_BYTES, Posted
from foresay.web.console.headers import content_policy, from_browser
from foresay.web.console.rendering import asset
from foresay.web.console.replies import done, show
from foresay.web.console.routes.new_runs import form_choices
from foresay.web.console.stored_runs import find_state, has_rounds, planner_for_request, report_of
from foresay.web.schemas import takes_form
from foresay.wiring import App

_DEFAULT_VARIANTS = [("variant", "market"), ("variant", "baseline")]

router = APIRouter()


@router.get("/runs")
def list_runs(
    request: Request, app: AppDep, after: ShortText = "", dataset: ShortText = "", limit: PageSize = 20
) -> Response:
    """List the newest runs, and the datasets and variants that a new one can use."""
    states, next_page = app.runs.page(limit, after or None)
    runs = [current_state(state, app.runner, app.runs) for state in states]
    data = {"runs": runs, "after": next_page, **form_choices(app), "max_upload_bytes": MAX_UPLOAD_BYTES}
    live = [("live", "true") for info in app.catalog.listing() if info.name == dataset and not info.resolved]
    form = Posted(ImmutableMultiDict([("dataset", dataset), *live, *_DEFAULT_VARIANTS]))
    return show(request, "runs", data, form=form, uploaded=dataset)


@router.get("/runs/{run_id}")
def one_run(request: Request, app: AppDep, run_id: str, watch: bool = True) -> Response:
    """Show a run's progress, spending and scores.

    The page updates itself while the run is going, unless `watch` is false.
    """
    state, run = find_state(app, run_id), app.runs.find(run_id)
    running = state.status is RunStatus.RUNNING
    report, progress = report_of(app, state), app.runs.progress(run_id)
    stop = app.runs.stop_request(run_id) if running else None
    spent = spending(run_id, app.runs, app.ledger, running=running)
    needs_command_line = run and not running and not _reads_only_the_store(app, run)
    data = {
        **to_jsonable(state),
        "stopping": stop is not None,
        "waiting_for": app.runs.waiting_for(run_id, app.clock.now()) if running else "",
        "progress": progress,
        **spent,
        "open_batches": list(map(_batch, app.runs.open_batches(run_id))),
        "scores": report and report.variants,
        "run": run,
        "resume_command": run.order.resume_command(run_id) if run and needs_command_line else None,
    }
    script = asset("watch.js") if running and watch else ""
    page = {
        "next_cap": _next_cap(app, run, progress, spent["spent_usd"]) if run and not running else None,
        "has_rounds": bool(run and not running and has_rounds(app, run)),
    }
    response = show(request, "run", data, state=state, report=report, stop=stop, script=script, **page)
    response.headers["Content-Security-Policy"] = content_policy(script=script.encode())
    return response


@router.post("/runs/{run_id}/resume", openapi_extra=takes_form("max_usd"))
def resume(request: Request, app: AppDep, posted: PostedDep, run_id: str) -> Response:
    """Resume a run, under a new `max_usd` if one is given."""
    find_state(app, run_id)
    run = app.runs.find(run_id)
    if not run:
        raise FieldError("run", f"{run_id} was never planned, so there is nothing to resume")
    given = posted.json or posted.filled("max_usd")
    config = _resume_config(app, run, given.get("max_usd", run.order.max_usd))
    try:
        app.runner.start(config)
    except InputError:
        # The second request of a double click finds the run that the first one resumed.
        if not (from_browser(request) and find_state(app, run_id).status is RunStatus.RUNNING):
            raise
    return done(request, f"/runs/{run_id}", {"run_id": run_id}, 202)


@router.post("/runs/{run_id}/stop")
def stop(request: Request, app: AppDep, run_id: str, now: bool = False) -> Response:
    """Stop a run and cancel its open batches. Calls in flight finish first, unless `now` is true."""
    state = find_state(app, run_id)
    stopping = stop_run(state, app.runner, app.runs, now=now)
    return done(request, f"/runs/{run_id}", {"run_id": run_id, "status": state.status, "stopping": stopping})


def _batch(batch: OpenBatch) -> dict[str, Any]:
    shown = ("model", "batch_id", "size", "finished", "submitted_at", "canceled", "held_micros")
    return {name: getattr(batch, name) for name in shown}


def _next_cap(app: App, run: RunManifest, progress: Progress, spent_usd: float) -> float:
    """Suggest a cap for a resume: the run's own, or a higher one in whole dollars if the run reached that."""
    stop = app.runs.stop_request(run.run_id)
    # The first release did not store which cap it was.
    if not (stop and stop.code == CapSpent.code and stop.setting in (RUN_CAP_SETTING, "")):
        return run.order.max_usd
    made = progress.done - progress.failed
    rest = max(run.estimate_usd / (run.planned or 1), spent_usd / made if made else 0) * (run.planned - made)
    # A forecast starts only if the cap has room for its worst case.
    room = max(health.room_for_one(app, entry.variant) for entry in run.entries) / MICROS_PER_USD
    return max(math.ceil(spent_usd + 1.25 * rest + room), math.floor(run.order.max_usd) + 1)


def _reads_only_the_store(app: App, run: RunManifest) -> bool:
    """Return whether all of a run's datasets are in the store, so that the console can resume it."""
    return set(run.dataset_hashes) <= {LIVE, *app.catalog.names()}


def _resume_config(app: App, run: RunManifest, max_usd: object) -> ReplayConfig:
    """Build the settings that resume a run, or raise if the console cannot resume it.

    The variants are passed as the run stored them, so one that came from a file needs no file. A
    forecaster's code is taken as it is now, and the resume checks it.
    """
    advice = f"To resume it where it was started: `{run.order.resume_command(run.run_id)}`"
    if not _reads_only_the_store(app, run):
        raise FieldError("run", f"{run.run_id} reads files, which the console may not. {advice}")
    variants = [
        entry.variant.model_dump(mode="json", exclude={"source_hash"}, exclude_defaults=True)
        for entry in run.entries
    ]
    config = read_config(run.order.as_request() | {"variants": variants, "max_usd": max_usd})
    # Checked here, since a state machine that refused it would leave the run marked as dead.
    app.planner.check_resume(planner_for_request(app, app.trusted_names)(config))
    return config
