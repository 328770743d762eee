"""The public API, which Prophet Arena calls."""

import asyncio
import threading
from collections.abc import Callable
from functools import partial
from typing import Any

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.responses import JSONResponse

from foresay.domain.event import read_event, unread_keys
from foresay.domain.forecast import Reason, knows_nothing
from foresay.domain.text import well_formed
from foresay.live.reply import reply_body
from foresay.live.service import Answer
from foresay.runtime.deadline import Deadline
from foresay.runtime.threads import spawn
from foresay.version import __version__
from foresay.web import onboarding
from foresay.web.http import answer_errors_as_json, bearer_token, json_body, same_secret
from foresay.web.schemas import gives_json, takes_json
from foresay.wiring import App

PUBLIC_API_PATHS = ("/healthz", "/predict", "/chat/completions", "/v1/chat/completions")
_MAX_UNREAD_KEYS = 20
MOST_AT_ONCE = 64
_NEEDS_TOKEN = "token: send FORESAY_PREDICT_TOKEN as a Bearer header, or as ?token="

GetApp = Callable[[], App]


def create_api(get_app: GetApp, *, exposed: bool = False, made_token: str | None = None) -> FastAPI:
    """Build the public API.

    `get_app` is called on each request, so that a Lambda function picks up a changed secret.
    If it is `exposed` to others, a variant that costs money needs FORESAY_PREDICT_TOKEN or `made_token`.
    """
    api = FastAPI(title="Foresay", version=__version__, docs_url=None, redoc_url=None, openapi_url=None)
    answer_errors_as_json(api)
    slots = threading.BoundedSemaphore(MOST_AT_ONCE)

    async def answer(request: Request, read: Callable[[Any], Any]) -> tuple[Answer, Any]:
        """Answer a request with the served variant, or at once with the baseline if too many are at work."""
        app = get_app()
        may_spend = _authorize(request, app, made_token) or not exposed or app.settings.foresay_predict_open
        deadline, body = Deadline(app.settings.foresay_deadline_s), await json_body(request)
        event = read(body)
        if not slots.acquire(blocking=False):
            return app.service.answer_at_once(read_event(event), app.public_budget(), Reason.OVERLOADED), body
        # In the server's shared pool, a burst of requests would queue past their deadlines.
        working = spawn(partial(_answer, app, event, deadline, may_spend=may_spend))
        working.add_done_callback(lambda _: slots.release())
        return await asyncio.wrap_future(working), body

    @api.get("/healthz")
    def healthz() -> Response:
        """Report that the server is up, and what it serves."""
        return JSONResponse({"status": "ok"} | deployment_info(get_app()))

    @api.post("/predict", openapi_extra=takes_json("EventBody") | gives_json("Reply"))
    async def predict(request: Request) -> Response:
        """Forecast one question."""
        return JSONResponse(_reply(*await answer(request, lambda body: body)))

    @api.post("/chat/completions", openapi_extra=takes_json("ChatRequest"))
    @api.post("/v1/chat/completions", openapi_extra=takes_json("ChatRequest"))
    async def chat(request: Request) -> Response:
        """Forecast one question that is written as an OpenAI chat request."""
        made, body = await answer(request, onboarding.event_from_chat)
        completion = onboarding.completion(made.forecast, get_app().clock.now())
        if body.get("stream"):
            return Response(onboarding.as_stream(completion), media_type="text/event-stream")
        return JSONResponse(completion)

    return api


def deployment_info(app: App) -> dict[str, Any]:
    """Return the served variant's name, the commit and the version."""
    variant = app.served.get(Deadline(app.settings.foresay_deadline_s))
    return {"variant": variant.name, "commit": app.commit, "version": __version__}


def _authorize(request: Request, app: App, made_token: str | None) -> bool:
    """Return whether a request has the token. If the operator has set one, a request without it is refused.

    The token may be in the URL, because the arena sends no header.
    """
    chosen = app.settings.secret("FORESAY_PREDICT_TOKEN")
    token = chosen or made_token
    offered = (bearer_token(request), request.headers.get("x-api-key"), request.query_params.get("token"))
    has_it = bool(token and any(same_secret(each, token) for each in offered))
    if chosen and not has_it and not app.settings.foresay_predict_open:
        raise HTTPException(401, _NEEDS_TOKEN)
    return has_it


def predict_for_operator(app: App, body: Any, deadline: Deadline) -> dict[str, Any]:
    """Answer a `/predict` body as `reply`, beside the details that only the console shows."""
    app.served.refresh()
    event, variant = read_event(body), app.served.get(deadline)
    answer = app.service.predict(event, variant, app.public_budget(), deadline, by_hand=True)
    made = answer.forecast
    return {
        "reply": _reply(answer, body),
        "cause": made.cause,
        "setting": made.setting,
        "knows_nothing": knows_nothing(made),
    }


def _reply(answer: Answer, body: Any) -> dict[str, Any]:
    """Return the reply to a `/predict` body. It names any keys that were not read, in `unread_keys`."""
    reply = reply_body(answer)
    unread = [well_formed(key[:80]) for key in unread_keys(body)[:_MAX_UNREAD_KEYS]]
    return reply | {"unread_keys": unread} if unread else reply


def _answer(app: App, body: Any, deadline: Deadline, *, may_spend: bool = True) -> Answer:
    """Forecast the question in a `/predict` body with the served variant, under the public daily cap."""
    event, variant = read_event(body), app.served.get(deadline)
    if variant.paid and not may_spend:
        if app.has_its_secrets:
            raise HTTPException(401, _NEEDS_TOKEN)
        # The caller may well have the token, which could not be read.
        return app.service.answer_at_once(event, app.public_budget(), Reason.KEY_REJECTED)
    return app.service.predict(event, variant, app.public_budget(), deadline)
