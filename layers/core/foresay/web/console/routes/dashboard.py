"""The dashboard, which shows how the live forecaster is doing and has a form to try it."""

import json
import math
from collections.abc import Sequence
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse, RedirectResponse

from foresay.domain.errors import ForesayError, InputError, ServiceError
from foresay.domain.forecast import MICROS_PER_USD, Status
from foresay.live.reply import reply_body
from foresay.runtime.deadline import Deadline
from foresay.storage.ledger import Budget
from foresay.storage.traces import TraceFilter, TraceSummary
from foresay.web.api import answer_body
from foresay.web.console.dependencies import AppDep, PostedDep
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
def dashboard(request: Request, app: AppDep) -> Response:
    """Show recent forecasts, their health, spending against each cap, and live skill."""
    return show(request, "dashboard", _overview(app), form=Posted(), problem="")


@router.post("/try", openapi_extra=takes_json("EventBody"))
def try_question(request: Request, app: AppDep, posted: PostedDep) -> Response:
    """Forecast one question with the served variant."""
    form = posted.filled("rules", "as_of_date") | {"title": posted.text("title")}
    form["outcomes"] = posted.lines("outcomes")
    try:
        reply = _predict(app, form if posted.json is None else posted.json)
    except InputError as error:
        if not from_browser(request):
            raise
        return render(request, "dashboard", _overview(app) | {"form": posted, "problem": str(error)}, 422)
    if wants_json(request):
        return JSONResponse(reply)
    try:
        return RedirectResponse(f"/observatory/{app.traces.get(reply['trace_id']).trace_id}", 303)
    except ForesayError:
        # The answer was paid for, so it is shown even when its trace could not be stored.
        return render(request, "answer", {"title": posted.text("title"), "reply": reply})


def _overview(app: App) -> dict[str, Any]:
    caps = {"Public calls, today": app.public_budget(), "Scheduled, today": app.scheduled_budget()}
    caps["All, this month"] = app.ledger.month()
    # The default follows the model keys, which the console cannot see on AWS.
    served = None if app.settings.foresay_predict_function else app.served.get(Deadline(10)).name
    return {
        "variant": served,
        "commit": app.commit,
        "recent": app.traces.page(TraceFilter(), _RECENT_TRACES).traces,
        "live": _health(app.traces.page(TraceFilter(live=True), _HEALTH_TRACES).traces),
        "spend": [_spend(app, name, budget) for name, budget in caps.items()],
        "skill": app.live_history.skill(),
    }


def _health(traces: Sequence[TraceSummary]) -> dict[str, Any]:
    """Summarize the statuses and latency of recent forecasts."""
    seconds = sorted(trace.seconds for trace in traces)
    statuses = [trace.status for trace in traces]

    def quantile(share: float) -> float | None:
        return seconds[math.ceil(share * len(seconds)) - 1] if seconds else None

    return {
        "n_forecasts": len(traces),
        "n_fallback": statuses.count(Status.FALLBACK),
        "n_degraded": statuses.count(Status.DEGRADED),
        "fallback_rate": statuses.count(Status.FALLBACK) / len(traces) if traces else None,
        "median_s": quantile(0.5),
        "p95_s": quantile(0.95),
        "history": [{"seconds": trace.seconds, "status": trace.status} for trace in reversed(traces)],
    }


def _spend(app: App, name: str, budget: Budget) -> dict[str, Any]:
    balance = app.ledger.balance(budget)
    amounts = {"spent_usd": balance.spent, "held_usd": balance.held, "cap_usd": budget.cap}
    return {"name": name, "setting": budget.setting} | {k: v / MICROS_PER_USD for k, v in amounts.items()}


def _predict(app: App, body: dict[str, Any]) -> dict[str, Any]:
    """Return the reply that `/predict` would give. The public daily cap pays for it."""
    if app.settings.foresay_predict_function:
        return _invoke_predict(app.settings.foresay_predict_function, body)
    return reply_body(answer_body(app, body, Deadline(app.settings.foresay_deadline_s)))


def _invoke_predict(function: str, body: dict[str, Any]) -> dict[str, Any]:
    """Have the predict Lambda function forecast, since the console's role cannot read model keys."""
    from foresay.storage.aws import aws_client, aws_errors

    # A retry would pay for the forecast twice.
    client = aws_client("lambda", read_timeout=_INVOKE_TIMEOUT_S, retries={"total_max_attempts": 1})
    with aws_errors("the predict function"):
        invoked = client.invoke(FunctionName=function, Payload=json.dumps({"try": body}).encode())
        payload = invoked["Payload"].read()
    match None if invoked.get("FunctionError") else json.loads(payload):
        case {"reply": dict(reply)}:
            return reply
        case {"error": {"code": InputError.code, "message": str(message)}}:
            raise InputError(message)
    raise ServiceError(f"the predict function failed: {payload[:500].decode(errors='replace')}")
