"""Listing, watching and stopping runs."""

import base64
import hashlib
import re
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse

from foresay.backtest.records import RunState, RunStatus
from foresay.backtest.runners.protocol import ASKED_TO_STOP, current_state
from foresay.backtest.score import stored_report
from foresay.datasets.catalog import LIVE, is_name
from foresay.domain.errors import InputError
from foresay.domain.forecast import MICROS_PER_USD
from foresay.domain.records import to_jsonable
from foresay.forecasting.variants import built_in
from foresay.web.console.context import PageSize, TheApp, Word
from foresay.web.console.forms import MAX_UPLOAD_BYTES, Posted
from foresay.web.console.headers import policy, wants_json
from foresay.web.console.rendering import render
from foresay.web.console.replies import done, show
from foresay.web.console.resuming import reads_only_the_store
from foresay.wiring import App

_PAGE_SIZE = 20
_FREE_PAIR = ["market", "baseline"]
_STYLE = re.compile(rb"<style>(.*?)</style>", re.DOTALL)

router = APIRouter()


@router.get("/runs")
def list_runs(
    request: Request, app: TheApp, after: Word = "", dataset: Word = "", limit: PageSize = _PAGE_SIZE
) -> Response:
    """The newest runs, and the datasets and variants that a new one can use."""
    form = Posted({"dataset": [dataset], "variant": _FREE_PAIR})
    return show(request, "runs", _listing(app, limit, after), form=form, uploaded=dataset, **_no_problems())


@router.get("/runs/{run_id}")
def one_run(request: Request, app: TheApp, run_id: str, watch: bool = True) -> Response:
    """A run's progress, spending and scores. The page reloads while it runs, unless `watch` is false."""
    state, run = find_state(app, run_id), app.runs.find(run_id)
    running = state.status is RunStatus.RUNNING
    # While a run is resumed, the stored report is the earlier attempt's.
    report = None if running else stored_report(run_id, app.runs)
    data = {
        **to_jsonable(state),
        "stopping": running and app.runs.stop(run_id) is not None,
        "progress": app.runs.progress(run_id),
        "spent_usd": app.ledger.balance(run.budget).spent / MICROS_PER_USD if run else 0.0,
        "scores": report and report.variants,
        "run": run,
        "resume_command": run.order.command(run.run_id)
        if run and not running and not reads_only_the_store(app, run)
        else None,
    }
    return show(request, "run", data, state=state, report=report, watch=watch)


@router.post("/runs/{run_id}/stop")
def stop(request: Request, app: TheApp, run_id: str) -> Response:
    """Let the forecasts in flight finish, then score what is done."""
    state = find_state(app, run_id)
    if running := state.status is RunStatus.RUNNING:
        if not app.runs.find(run_id):
            # Planning ends by clearing any request to stop.
            raise InputError(f"run: {run_id} is still being planned; stop it in a moment", field="run")
        app.runs.ask_to_stop(run_id, ASKED_TO_STOP)
    return done(request, f"/runs/{run_id}", {"run_id": run_id, "status": state.status, "stopping": running})


@router.get("/runs/{run_id}/report")
def report_file(request: Request, app: TheApp, run_id: str) -> Response:
    """The stored report: one file that can be saved and sent on."""
    name = "report.json" if wants_json(request) else "report.html"
    if not is_name(run_id) or (content := app.runs.file(run_id, name)) is None:
        raise HTTPException(404, f"run: there is no report for {run_id[:80]!r}")
    if wants_json(request):
        return Response(content, media_type=JSONResponse.media_type)
    # The file carries its own stylesheet, which is allowed by its hash and nothing else with it.
    style = _STYLE.search(content)
    digest = base64.b64encode(hashlib.sha256(style[1] if style else b"").digest()).decode()
    return HTMLResponse(content, headers={"Content-Security-Policy": policy(f"'sha256-{digest}'")})


def find_state(app: App, run_id: str) -> RunState:
    if not is_name(run_id) or not (state := app.runs.state(run_id)):
        raise HTTPException(404, f"run: there is no run {run_id[:80]!r}")
    return current_state(state, app.runner, app.runs)


def choices(app: App) -> dict[str, Any]:
    """What the form offers."""
    listed = app.catalog.listing()
    unlisted = sorted({*app.catalog.names(), LIVE} - {info.name for info in listed})
    variants = [app.stored_names.variant(name) for name in built_in()]
    return {
        "datasets": listed,
        "other_datasets": unlisted,
        "known_variants": [
            {"name": each.name, "description": each.description, "paid": each.method == "model"}
            for each in variants
        ],
        "max_upload_bytes": MAX_UPLOAD_BYTES,
    }


def refused_on_runs_page(request: Request, app: App, posted: Posted, **problems: str) -> Response:
    """The page again, with what was typed still in its form."""
    values = _listing(app, _PAGE_SIZE, "") | _no_problems() | problems | {"form": posted, "uploaded": ""}
    return render(request, "runs", values, 422)


def _listing(app: App, limit: int, after: str) -> dict[str, Any]:
    states, following = app.runs.page(limit, after or None)
    runs = [current_state(state, app.runner, app.runs) for state in states]
    return {"runs": runs, "after": following, **choices(app)}


def _no_problems() -> dict[str, str]:
    return {"problem": "", "upload_problem": ""}
