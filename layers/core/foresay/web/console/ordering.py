"""Pricing, starting and resuming a run. Names typed here reach only the store, never this machine's files."""

from fastapi import APIRouter, Request, Response

from foresay.backtest.config import ReplayConfig, read_config
from foresay.backtest.plan import over_cap_warning
from foresay.backtest.records import RunManifest, RunStatus
from foresay.backtest.runners.protocol import current_state
from foresay.domain.errors import InputError
from foresay.web.console.context import TheApp, ThePost
from foresay.web.console.forms import Posted
from foresay.web.console.headers import from_browser
from foresay.web.console.openapi import takes_form, takes_json
from foresay.web.console.replies import done, show
from foresay.web.console.resuming import resumed_order
from foresay.web.console.runs import choices, find_state, refused_on_runs_page
from foresay.wiring import App

_OPTIONS = ("as_of", "lead", "max_usd", "limit", "workers", "run_id", "allow_contaminated")

router = APIRouter()


@router.post("/estimate", openapi_extra=takes_json("Order"))
def estimate(request: Request, app: TheApp, posted: ThePost) -> Response:
    """Price a run. Nothing is stored or spent."""
    try:
        run = _priced(app, _order(posted))
    except InputError as error:
        if not from_browser(request):
            raise
        return refused_on_runs_page(request, app, posted, problem=str(error))
    warnings = [over_cap_warning(run), *(w for entry in run.entries for w in entry.warnings), *run.warnings]
    variants = {
        e.variant.name: {"n_forecasts": e.planned, "n_excluded": e.excluded, "estimate_usd": e.estimate_usd}
        for e in run.entries
    }
    data = {"estimate_usd": run.estimate_usd, "max_usd": run.order.max_usd, "n_forecasts": run.planned}
    details = {"variants": variants, "warnings": list(dict.fromkeys(filter(None, warnings)))}
    return show(request, "estimate", data | details, order=run.order, form=posted, problem="", **choices(app))


@router.post("/runs", openapi_extra=takes_json("Order"))
def start(request: Request, app: TheApp, posted: ThePost) -> Response:
    """Start a run. The same order under the same `run_id` starts nothing new."""
    try:
        run_id = _start(app, _order(posted))
    except InputError as error:
        if not from_browser(request):
            raise
        return refused_on_runs_page(request, app, posted, problem=str(error))
    return done(request, f"/runs/{run_id}", {"run_id": run_id}, 202)


@router.post("/runs/{run_id}/resume", openapi_extra=takes_form("max_usd"))
def resume(request: Request, app: TheApp, posted: ThePost, run_id: str) -> Response:
    """Go on with a run, perhaps under a new `max_usd`."""
    find_state(app, run_id)
    if not (run := app.runs.find(run_id)):
        raise InputError(f"run: {run_id} was never planned, so there is nothing to resume", field="run")
    given = posted.json or posted.filled("max_usd")
    app.runner.start(resumed_order(app, run, given.get("max_usd", run.order.max_usd)))
    return done(request, f"/runs/{run_id}", {"run_id": run_id}, 202)


def _order(posted: Posted) -> ReplayConfig:
    typed = {"datasets": posted.all("dataset"), "variants": posted.all("variant") + posted.lines("custom")}
    if posted.json is None and not typed["datasets"]:
        raise InputError("dataset: choose one, or upload one first", field="dataset")
    order = read_config(typed | posted.filled(*_OPTIONS) if posted.json is None else posted.json)
    # The default follows the model keys, which the console cannot see on AWS.
    if not order.variants or not all(isinstance(typed, str) for typed in order.variants):
        raise InputError("variants: name at least one, and give each by name", field="variants")
    return order


def _priced(app: App, order: ReplayConfig) -> RunManifest:
    return app.planner.plan(order, app.stored_names, check_keys=False).run


def _start(app: App, order: ReplayConfig) -> str:
    """The estimate's form carries the run's id, so a second click leads to the first one's run."""
    if order.run_id and (state := app.runs.state(order.run_id)):
        earlier = app.runs.find(order.run_id)
        if earlier and earlier.order != order:
            raise InputError(
                f"run_id: there is already a run named {order.run_id}; resume it, or choose another name",
                field="run_id",
            )
        if earlier or current_state(state, app.runner, app.runs).status is RunStatus.RUNNING:
            return order.run_id
    if app.settings.foresay_state_machine:
        # The state machine would refuse a bad order too, but only after it was listed as a run.
        _priced(app, order)
    return app.runner.start(order)
