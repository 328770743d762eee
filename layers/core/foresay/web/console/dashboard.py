"""How the live forecaster is doing, and a form to try it."""

import math
from collections.abc import Sequence
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse, RedirectResponse

from foresay.domain.errors import ForesayError, InputError
from foresay.domain.forecast import MICROS_PER_USD, Status
from foresay.runtime.deadline import Deadline
from foresay.storage.ledger import Budget
from foresay.storage.traces import TraceFilter, TraceSummary
from foresay.web.console.context import TheApp, ThePost
from foresay.web.console.forms import Posted
from foresay.web.console.headers import from_browser, wants_json
from foresay.web.console.openapi import takes_json
from foresay.web.console.rendering import render
from foresay.web.console.replies import show
from foresay.web.console.trying import ask
from foresay.wiring import App

_RECENT, _WINDOW = 8, 100

router = APIRouter()


@router.get("/dashboard")
def dashboard(request: Request, app: TheApp) -> Response:
    """Recent forecasts, their health, spending against each cap, and live skill."""
    return show(request, "dashboard", _overview(app), form=Posted(), problem="")


@router.post("/try", openapi_extra=takes_json("EventBody"))
def try_question(request: Request, app: TheApp, posted: ThePost) -> Response:
    """Forecast one question with the served variant."""
    typed = posted.filled("rules", "as_of_date") | {"title": posted.text("title")}
    try:
        reply = ask(
            app, typed | {"outcomes": posted.lines("outcomes")} if posted.json is None else posted.json
        )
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
        "recent": app.traces.page(TraceFilter(), _RECENT).traces,
        "live": _health(app.traces.page(TraceFilter(live=True), _WINDOW).traces),
        "spend": [_spend(app, name, scope) for name, scope in caps.items()],
        "skill": app.live_history.skill(),
    }


def _health(traces: Sequence[TraceSummary]) -> dict[str, Any]:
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


def _spend(app: App, name: str, scope: Budget) -> dict[str, Any]:
    balance = app.ledger.balance(scope)
    amounts = {"spent_usd": balance.spent, "held_usd": balance.held, "cap_usd": scope.cap}
    return {"name": name, "setting": scope.setting} | {k: v / MICROS_PER_USD for k, v in amounts.items()}
