"""The routes that list, price, start, watch, stop and resume runs.

A dataset or variant that is named here is looked up in the store, never in the server's files.
"""

import base64
import hashlib
import re
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse
from starlette.datastructures import ImmutableMultiDict

from foresay.backtest.config import ReplayConfig, read_config
from foresay.backtest.records import RunManifest, RunState, RunStatus
from foresay.backtest.runners.protocol import ASKED_TO_STOP, current_state
from foresay.backtest.score import stored_report
from foresay.backtest.spending import estimate_summary, spending
from foresay.datasets.catalog import LIVE, is_name
from foresay.domain.errors import InputError
from foresay.domain.records import to_jsonable
from foresay.web.console.dependencies import AppDep, PageSize, PostedDep, ShortText
from foresay.web.console.forms import MAX_UPLOAD_BYTES, Posted
from foresay.web.console.headers import content_policy, from_browser, wants_json
from foresay.web.console.rendering import render
from foresay.web.console.replies import done, show
from foresay.web.schemas import takes_form, takes_json
from foresay.wiring import App

_PAGE_SIZE = 20
_DEFAULT_VARIANTS = [("variant", "market"), ("variant", "baseline")]
_UPLOAD_LIMIT = {"max_upload_bytes": MAX_UPLOAD_BYTES}
_NO_PROBLEMS = {"problem": "", "upload_problem": ""}
_OPTIONS = ("as_of", "lead", "max_usd", "limit", "workers", "run_id", "allow_contaminated")
_STYLE = re.compile(rb"<style>(.*?)</style>", re.DOTALL)

router = APIRouter()


@router.get("/runs")
def list_runs(
    request: Request,
    app: AppDep,
    after: ShortText = "",
    dataset: ShortText = "",
    limit: PageSize = _PAGE_SIZE,
) -> Response:
    """List the newest runs, and the datasets and variants that a new one can use."""
    form = Posted(ImmutableMultiDict([("dataset", dataset), *_DEFAULT_VARIANTS]))
    return show(request, "runs", _listing(app, limit, after), form=form, uploaded=dataset, **_NO_PROBLEMS)


@router.get("/runs/{run_id}")
def one_run(request: Request, app: AppDep, run_id: str, watch: bool = True) -> Response:
    """Show a run's progress, spending and scores.

    The page reloads while the run is going, unless `watch` is false.
    """
    state, run = find_state(app, run_id), app.runs.find(run_id)
    running = state.status is RunStatus.RUNNING
    # While a run is resumed, the stored report is the earlier attempt's.
    report = None if running else stored_report(run_id, app.runs)
    needs_command_line = run and not running and not _reads_only_the_store(app, run)
    data = {
        **to_jsonable(state),
        "stopping": running and app.runs.stop_request(run_id) is not None,
        "progress": app.runs.progress(run_id),
        **spending(run_id, app.runs, app.ledger, running=running),
        "scores": report and report.variants,
        "run": run,
        "resume_command": run.order.resume_command(run_id) if run and needs_command_line else None,
    }
    return show(request, "run", data, state=state, report=report, watch=watch)


@router.post("/estimate", openapi_extra=takes_json("Order"))
def estimate(request: Request, app: AppDep, posted: PostedDep) -> Response:
    """Price a run. Nothing is stored or spent."""
    try:
        run = _plan(app, _read_config(posted))
    except InputError as error:
        return show_form_error(request, app, posted, error)
    page = {"order": run.order, "form": posted, "problem": ""} | _form_choices(app)
    return show(request, "estimate", estimate_summary(run), **page)


@router.post("/runs", openapi_extra=takes_json("Order"))
def start(request: Request, app: AppDep, posted: PostedDep) -> Response:
    """Start a run. The same order under the same `run_id` starts nothing new."""
    try:
        run_id = _start(app, _read_config(posted))
    except InputError as error:
        return show_form_error(request, app, posted, error)
    return done(request, f"/runs/{run_id}", {"run_id": run_id}, 202)


@router.post("/runs/{run_id}/resume", openapi_extra=takes_form("max_usd"))
def resume(request: Request, app: AppDep, posted: PostedDep, run_id: str) -> Response:
    """Resume a run, under a new `max_usd` if one is given."""
    find_state(app, run_id)
    run = app.runs.find(run_id)
    if not run:
        raise InputError(f"run: {run_id} was never planned, so there is nothing to resume", field="run")
    given = posted.json or posted.filled("max_usd")
    app.runner.start(_resume_config(app, run, given.get("max_usd", run.order.max_usd)))
    return done(request, f"/runs/{run_id}", {"run_id": run_id}, 202)


@router.post("/runs/{run_id}/stop")
def stop(request: Request, app: AppDep, run_id: str) -> Response:
    """Stop a run. Forecasts in flight finish, and what is done is scored."""
    state = find_state(app, run_id)
    running = state.status is RunStatus.RUNNING
    if running:
        if not app.runs.find(run_id):
            # Planning ends by clearing any request to stop.
            raise InputError(f"run: {run_id} is still being planned; stop it in a moment", field="run")
        app.runs.ask_to_stop(run_id, ASKED_TO_STOP)
    return done(request, f"/runs/{run_id}", {"run_id": run_id, "status": state.status, "stopping": running})


@router.get("/runs/{run_id}/report")
def report_file(request: Request, app: AppDep, run_id: str) -> Response:
    """Serve the stored report, as one file that can be saved and shared."""
    name = "report.json" if wants_json(request) else "report.html"
    content = app.runs.file(run_id, name) if is_name(run_id) else None
    if content is None:
        raise HTTPException(404, f"run: there is no report for {run_id[:80]!r}")
    if wants_json(request):
        return Response(content, media_type=JSONResponse.media_type)
    # The file carries its own stylesheet, so the policy allows exactly that one, by its hash.
    style = _STYLE.search(content)
    digest = base64.b64encode(hashlib.sha256(style[1] if style else b"").digest()).decode()
    return HTMLResponse(content, headers={"Content-Security-Policy": content_policy(f"'sha256-{digest}'")})


def find_state(app: App, run_id: str) -> RunState:
    """Return a run's current state, or raise a 404."""
    state = app.runs.state(run_id) if is_name(run_id) else None
    if not state:
        raise HTTPException(404, f"run: there is no run {run_id[:80]!r}")
    return current_state(state, app.runner, app.runs)


def _form_choices(app: App) -> dict[str, Any]:
    """Return the datasets and variants that the form for a new run offers."""
    listed = app.catalog.listing()
    unlisted = sorted({*app.catalog.names(), LIVE} - {info.name for info in listed})
    available, _ = app.stored_names.available()
    variants = [{"name": each.name, "description": each.description, "paid": each.paid} for each in available]
    return {"datasets": listed, "other_datasets": unlisted, "known_variants": variants} | _UPLOAD_LIMIT


def show_form_error(
    request: Request, app: App, posted: Posted, error: InputError, slot: str = "problem"
) -> Response:
    """Show the runs page again, with the error in `slot` and what was typed still in the form.

    For a caller that is not a browser, the error is raised.
    """
    if not from_browser(request):
        raise error
    values = _listing(app, _PAGE_SIZE, "") | _NO_PROBLEMS | {slot: str(error), "form": posted, "uploaded": ""}
    return render(request, "runs", values, 422)


def _listing(app: App, limit: int, after: str) -> dict[str, Any]:
    states, next_page = app.runs.page(limit, after or None)
    runs = [current_state(state, app.runner, app.runs) for state in states]
    return {"runs": runs, "after": next_page, **_form_choices(app)}


def _read_config(posted: Posted) -> ReplayConfig:
    """Read a run's settings from the posted form or JSON."""
    typed = {"datasets": posted.all("dataset"), "variants": posted.all("variant") + posted.lines("custom")}
    if posted.json is None and not typed["datasets"]:
        raise InputError("dataset: choose one, or upload one first", field="dataset")
    config = read_config(typed | posted.filled(*_OPTIONS) if posted.json is None else posted.json)
    # The default follows the model keys, which the console cannot see on AWS.
    if not config.variants or not all(isinstance(typed, str) for typed in config.variants):
        raise InputError("variants: name at least one, and give each by name", field="variants")
    return config


def _plan(app: App, config: ReplayConfig) -> RunManifest:
    return app.planner.plan(config, app.stored_names, check_keys=False).run


def _start(app: App, config: ReplayConfig) -> str:
    """Start a run and return its id, unless the same run has already been started.

    The estimate's form carries the run's id, so a second click leads to the first click's run.
    """
    state = app.runs.state(config.run_id) if config.run_id else None
    if state:
        earlier = app.runs.find(state.run_id)
        if earlier and earlier.order != config:
            taken = f"run_id: there is already a run named {state.run_id}"
            raise InputError(f"{taken}; resume it, or choose another name", field="run_id")
        if earlier or current_state(state, app.runner, app.runs).status is RunStatus.RUNNING:
            return state.run_id
    # The runner trusts its orders, so this is what keeps a request from naming code or files.
    _plan(app, config)
    return app.runner.start(config)


def _reads_only_the_store(app: App, run: RunManifest) -> bool:
    """Return whether all of a run's datasets are in the store, so that the console can resume it."""
    return set(run.dataset_hashes) <= {LIVE, *app.catalog.names()}


def _resume_config(app: App, run: RunManifest, max_usd: object) -> ReplayConfig:
    """Build the settings that resume a run, or raise if the console cannot resume it.

    The variants are passed as the run stored them, so one that came from a file needs no file.
    """
    advice = f"To resume it where it was started: `{run.order.resume_command(run.run_id)}`"
    if not _reads_only_the_store(app, run):
        raise InputError(f"run: {run.run_id} reads files, which the console may not. {advice}", field="run")
    variants = [entry.variant.model_dump(mode="json", exclude_defaults=True) for entry in run.entries]
    config = read_config(run.order.model_dump() | {"variants": variants, "max_usd": max_usd})
    # Checked here, since a state machine that refused it would leave the run marked as dead.
    app.planner.check_resume(app.planner.plan(config, app.trusted_names, check_keys=False))
    return config
