"""The dashboard, which shows how the live forecaster is doing and has a form to try it."""

import json
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse, RedirectResponse

from foresay.datasets.cells import both_prices, looks_unsplit, read_shares
from foresay.domain.diagnosis import NO_MODEL_KEY, diagnose
from foresay.domain.errors import FieldError, ForesayError, InputError, ServiceError
from foresay.domain.event import read_event
from foresay.domain.forecast import Reason
from foresay.live.stops import Stops
from foresay.runtime.deadline import Deadline
from foresay.storage.traces import TraceFilter
from foresay.web.api import predict_for_operator
from foresay.web.console import health
from foresay.web.console.dependencies import AppDep, PostedDep, QueriedDep
from foresay.web.console.forms import Posted
from foresay.web.console.headers import from_browser, wants_json
from foresay.web.console.rendering import render
from foresay.web.console.replies import show
from foresay.web.schemas import takes_json
from foresay.wiring import App

_RECENT_TRACES, _HEALTH_TRACES = 8, 100
# Just inside the gateway's 30 s.
_INVOKE_TIMEOUT_S = 28

router = APIRouter()


@router.get("/dashboard")
def dashboard(request: Request, app: AppDep, form: QueriedDep) -> Response:
    """Show what is failing, live skill and results, spending against each cap, and recent forecasts."""
    return show(request, "dashboard", _overview(app), form=form, problem="")


@router.post("/try", openapi_extra=takes_json("EventBody"))
def try_question(request: Request, app: AppDep, posted: PostedDep) -> Response:
    """Forecast one question with the served variant."""
    asked_at = app.clock.now()
    try:
        answer = _predict(app, _event_from(posted) if posted.json is None else posted.json)
    except InputError as error:
        if not from_browser(request):
            raise
        refusal = {"form": posted, "problem": str(error)}
        return render(
            request, "dashboard", _overview(app) | refusal, 422, address=f"/dashboard?{posted.query()}"
        )
    reply = answer["reply"]
    if wants_json(request):
        return JSONResponse(reply)
    try:
        trace = app.traces.get(reply["trace_id"])
    except ForesayError:
        # The answer was paid for, so it is shown even when its trace could not be stored.
        found = diagnose(
            [Reason(reason) for reason in reply["reasons"]], answer["cause"], answer.get("setting", "")
        )
        values = answer | {"title": posted.text("title"), "diagnosis": found}
        return render(request, "answer", values, address="/dashboard")
    is_repeat = (asked_at - trace.created_at).total_seconds() > trace.seconds
    return RedirectResponse(f"/observatory/{trace.trace_id}{'?repeat=true' if is_repeat else ''}", 303)


def _event_from(form: Posted) -> dict[str, Any]:
    """Turn the form into a `/predict` body. Its prices are read as a table's are."""
    body = form.filled("shape", "rules", "as_of_date", "type", "min", "max", "unit")
    body |= {"title": form.text("title"), "outcomes": form.lines("outcomes")}
    if looks_unsplit(body["outcomes"]):
        raise FieldError("outcomes", "put each one on a line of its own")
    if form.text("prices"):
        question = read_event(body).question
        typed = form.lines("prices")
        if len(typed) not in (1, len(question.labels)) or not question.labels:
            wanted = f"give one for each of the {len(question.labels)} outcomes, on a line of its own"
            raise FieldError("prices", wanted)
        try:
            prices = read_shares("|".join(typed), question, "prices")
        except InputError as error:
            raise FieldError("prices", error.problem) from None
        body["crowd"] = both_prices(prices, question)
    return body


def _overview(app: App) -> dict[str, Any]:
    # The default follows the model keys, which the console cannot see on AWS.
    app.served.refresh()
    served = None if app.settings.foresay_predict_function else app.served.get(Deadline(10))
    keyless = served and served.name == app.names.default_variant() == "baseline"
    recent = app.traces.page(TraceFilter(), _RECENT_TRACES).traces
    live = app.traces.page(TraceFilter(live=True), _HEALTH_TRACES).traces
    # A question asked as of a past day meets the same keys and caps. A run reports its own failures.
    outside_runs = {trace for trace in (*recent, *live) if not trace.run_id}
    latest = sorted(outside_runs, key=lambda trace: (trace.created_at, trace.trace_id), reverse=True)
    return {
        "variant": served and served.name,
        "commit": app.commit,
        "problems": health.current_problems(latest, served.name if served else None),
        "stops": Stops(app.store.table).current(),
        "notice": NO_MODEL_KEY if keyless and not app.settings.foresay_variant else None,
        "recent": recent,
        "live": health.statuses_and_latency(live),
        "spend": health.spending(app, served, latest),
        "skill": app.live_history.skill(),
    }


def _predict(app: App, body: dict[str, Any]) -> dict[str, Any]:
    """Return the reply that `/predict` would give, with its cause. The public daily cap pays for it."""
    if app.settings.foresay_predict_function:
        return _invoke_predict(app.settings.foresay_predict_function, body)
    return predict_for_operator(app, body, Deadline(app.settings.foresay_deadline_s))


def _invoke_predict(function: str, body: dict[str, Any]) -> dict[str, Any]:
    """Have the predict Lambda function forecast, since the console's role cannot read model keys."""
    from foresay.storage.aws import aws_client, aws_errors

    # A retry would pay for the forecast twice.
    client = aws_client("lambda", read_timeout=_INVOKE_TIMEOUT_S, retries={"total_max_attempts": 1})
    with aws_errors("the predict function"):
        invoked = client.invoke(FunctionName=function, Payload=json.dumps({"try": body}).encode())
        payload = invoked["Payload"].read()
    answer: dict[str, Any] = {} if invoked.get("FunctionError") else json.loads(payload)
    match answer:
        case {"reply": dict()}:
            return answer
        case {"error": {"code": InputError.code, "message": str(message)}}:
            raise InputError(message)
    raise ServiceError(f"the predict function failed: {payload[:500].decode(errors='replace')}")
