"""The routes that price a run and start it. What was priced is what starts.

A dataset or variant that is named here is looked up in the store, never in the server's files.
"""

import threading
from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import JSONResponse, RedirectResponse
from pydantic import ValidationError

from foresay.backtest.config import ReplayConfig, read_config
from foresay.backtest.estimate_summary import estimate_summary
from foresay.backtest.quote import StaleQuote, as_quoted, quote_of
from foresay.backtest.records import Plan, RunStatus, new_run_id
from foresay.backtest.runners.protocol import current_state
from foresay.datasets.catalog import LIVE
from foresay.domain.errors import FieldError, InputError
from foresay.domain.event import as_input_error
from foresay.domain.records import to_jsonable
from foresay.scoring.filters import with_split
from foresay.web.console.dependencies import AppDep, PostedDep, QueriedDep
from foresay.web.console.forms import Posted
from foresay.web.console.headers import from_browser, wants_json
from foresay.web.console.rendering import render
from foresay.web.console.replies import done
from foresay.web.console.stored_runs import planner_for_request
from foresay.web.schemas import takes_json
from foresay.wiring import App

_OPTIONS = (
    *("as_of", "lead", "max_usd", "sample", "seed", "limit", "workers", "run_id", "quote"),
    *("batch", "fresh", "live", "include_open", "allow_contaminated"),
)

_starting = threading.Lock()

router = APIRouter()


async def _planner(app: AppDep) -> Callable[[ReplayConfig], Plan]:
    return planner_for_request(app, app.stored_names)


async def _estimator(app: AppDep) -> Callable[[ReplayConfig], Plan]:
    return planner_for_request(app, app.stored_names, estimate=True)


PlanDep = Annotated[Callable[[ReplayConfig], Plan], Depends(_planner)]
EstimateDep = Annotated[Callable[[ReplayConfig], Plan], Depends(_estimator)]


@router.post("/estimate", openapi_extra=takes_json("Order"))
def estimate(request: Request, app: AppDep, plan: EstimateDep, posted: PostedDep) -> Response:
    """Price a run. Nothing is stored or spent."""
    if from_browser(request) and posted.json is None:
        return _to_estimate(app, posted)
    return _show_estimate(request, app, plan, posted)


@router.get("/estimate")
def estimate_page(request: Request, app: AppDep, plan: EstimateDep, form: QueriedDep) -> Response:
    """Price the run that the query describes, in the fields of the console's form."""
    return _show_estimate(request, app, plan, form)


@router.post("/runs", openapi_extra=takes_json("Order"))
def start(request: Request, app: AppDep, plan: PlanDep, posted: PostedDep) -> Response:
    """Start a run. The same order under the same `run_id` starts nothing new."""
    try:
        run_id = _start(app, plan, _read_config(posted))
    except InputError as error:
        if not from_browser(request):
            raise
        if isinstance(error, StaleQuote):
            return _to_estimate(app, posted, changed="true")
        return _show_estimate(request, app, plan, posted, str(error))
    return done(request, f"/runs/{run_id}", {"run_id": run_id}, 202)


def form_choices(app: App) -> dict[str, Any]:
    """Return the datasets and variants that the form for a new run offers."""
    listed = app.catalog.listing()
    unlisted = sorted({*app.catalog.names(), LIVE} - {info.name for info in listed})
    available, _ = app.stored_names.available()
    variants = [{"name": each.name, "description": each.description, "paid": each.paid} for each in available]
    return {
        "datasets": listed,
        "other_datasets": unlisted,
        "known_variants": variants,
        "corpora": app.corpora.names(),
    }


def _to_estimate(app: App, form: Posted, changed: str = "") -> Response:
    """Send a browser to the estimate's own address.

    The address holds the id that an unnamed run will get, so a second Start leads to the first one's run.
    """
    query = form.query("quote", default_id=new_run_id(app.clock.now()), changed=changed)
    return RedirectResponse(f"/estimate?{query}", 303)


def _show_estimate(request: Request, app: App, plan: PlanDep, form: Posted, problem: str = "") -> Response:
    """Reply with the estimate. A browser whose order is refused gets its form back, under the reason."""
    page = {"form": form, "problem": problem, "order": None}
    address = f"/estimate?{form.query('quote')}"
    try:
        run = plan(_read_config(form)).run
    except InputError as error:
        if not from_browser(request):
            raise
        page |= {"problem": str(error)}
        return render(request, "estimate", page | form_choices(app), 422, address=address)
    data = estimate_summary(run, app.ledger) | {"quote": quote_of(run)}
    if wants_json(request):
        return JSONResponse(to_jsonable(data))
    page |= {**data, **form_choices(app), "order": run.order}
    return render(request, "estimate", page, 422 if problem else 200, address=address)


def _read_config(posted: Posted) -> ReplayConfig:
    """Read a run's settings from a form or from JSON."""
    config = _form_config(posted) if posted.json is None else read_config(posted.json)
    # The default follows the model keys, which the console cannot see on AWS.
    if not config.variants or not all(isinstance(typed, str) for typed in config.variants):
        raise FieldError("variants", "name at least one, and give each by name")
    return config


def _form_config(form: Posted) -> ReplayConfig:
    if not form.all("dataset"):
        raise FieldError("dataset", "choose one, or upload one first")
    # A run compares each variant with its first.
    # Choosing a reference ticks it. One that the form showed, and that was then unticked, is dropped.
    chosen = [name for name in form.all("reference") if name != form.text("was_reference")]
    ticked = dict.fromkeys([*chosen, *form.all("variant"), *form.lines("custom")])
    variants = sorted(ticked, key=lambda name: name != form.text("reference"))
    where = with_split(form.lines("where"), form.text("split") or None)
    typed = {"dataset": form.all("dataset"), "variants": variants, "where": where}
    options = {"run_id": form.text("default_id") or None} | form.filled(*_OPTIONS)
    try:
        return ReplayConfig.model_validate(typed | options)
    except ValidationError as error:
        raise as_input_error(error) from None


def _start(app: App, plan: PlanDep, config: ReplayConfig) -> str:
    """Start a run and return its id, unless the same run has already been started."""
    if config.run_id and config.quote and _has_started(app, config.run_id, config.quote):
        return config.run_id
    # The runner trusts its orders, so planning here is what keeps a request from naming code or files.
    planned = as_quoted(plan(config)).run
    # The two requests of a double click plan side by side, and then only one may start.
    with _starting:
        if _has_started(app, planned.run_id, quote_of(planned)):
            return planned.run_id
        if app.runs.find(planned.run_id):
            taken = f"run_id: there is already a run named {planned.run_id}, of other options or questions"
            raise InputError(f"{taken}; resume it, or choose another name", field="run_id")
        return app.runner.start(config.model_copy(update={"run_id": planned.run_id}))


def _has_started(app: App, run_id: str, quote: str) -> bool:
    """Return whether a run of this name and quote exists, or one of its name is still being planned on
    AWS."""
    state, run = app.runs.state(run_id), app.runs.find(run_id)
    if run:
        return quote_of(run) == quote
    return bool(state and current_state(state, app.runner, app.runs).status is RunStatus.RUNNING)
