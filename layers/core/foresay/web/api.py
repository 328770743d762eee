"""The public API, which Prophet Arena calls."""

import asyncio
from collections.abc import Callable
from typing import Any, TypeVar

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.responses import JSONResponse

from foresay.domain.diagnosis import knows_nothing
from foresay.domain.event import read_event, unread_keys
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

T = TypeVar("T")
GetApp = Callable[[], App]


def create_api(get_app: GetApp) -> FastAPI:
    """Build the public API.

    `get_app` is called on each request, so that a Lambda function picks up a changed secret.
    """
    api = FastAPI(title="Foresay", version=__version__, docs_url=None, redoc_url=None, openapi_url=None)
    answer_errors_as_json(api)

    @api.get("/healthz")
    def healthz() -> Response:
        """Report that the server is up, and what it serves."""
        return JSONResponse({"status": "ok"} | deployment_info(get_app()))

    @api.post("/predict", openapi_extra=takes_json("EventBody") | gives_json("Reply"))
    async def predict(request: Request) -> Response:
        """Forecast one question."""
        app, deadline = _authorize(request, get_app())
        return JSONResponse(await _in_thread(predict_reply, app, await json_body(request), deadline))

    @api.post("/chat/completions", openapi_extra=takes_json("ChatRequest"))
    @api.post("/v1/chat/completions", openapi_extra=takes_json("ChatRequest"))
    async def chat(request: Request) -> Response:
        """Forecast one question that is written as an OpenAI chat request."""
        app, deadline = _authorize(request, get_app())
        body = await json_body(request)
        answer = await _in_thread(_answer, app, onboarding.event_from_chat(body), deadline)
        completion = onboarding.completion(answer.forecast, app.clock.now())
        if body.get("stream"):
            return Response(onboarding.as_stream(completion), media_type="text/event-stream")
        return JSONResponse(completion)

    return api


def deployment_info(app: App) -> dict[str, Any]:
    """Return the served variant's name, the commit and the version."""
    variant = app.served.get(Deadline(app.settings.foresay_deadline_s))
    return {"variant": variant.name, "commit": app.commit, "version": __version__}


def _authorize(request: Request, app: App) -> tuple[App, Deadline]:
    """Check the request's token, if one is required, and start its deadline.

    The token may be in the URL, because the arena sends no header.
    """
    token = app.settings.secret("FORESAY_PREDICT_TOKEN")
    offered = (bearer_token(request), request.headers.get("x-api-key"), request.query_params.get("token"))
    if token and not any(same_secret(each, token) for each in offered):
        raise HTTPException(401, "token: send FORESAY_PREDICT_TOKEN as a Bearer header, or as ?token=")
    return app, Deadline(app.settings.foresay_deadline_s)


def predict_reply(app: App, body: Any, deadline: Deadline) -> dict[str, Any]:
    """Answer a `/predict` body. If some of its keys were not read, the reply names them in `unread_keys`."""
    return _reply(_answer(app, body, deadline), body)


def predict_for_operator(app: App, body: Any, deadline: Deadline) -> dict[str, Any]:
    """Answer a `/predict` body as `reply`, beside the details that only the console shows."""
    answer = _answer(app, body, deadline)
    made = answer.forecast
    return {
        "reply": _reply(answer, body),
        "cause": made.cause,
        "setting": made.setting,
        "knows_nothing": knows_nothing(made),
    }


def _reply(answer: Answer, body: Any) -> dict[str, Any]:
    reply = reply_body(answer)
    unread = [well_formed(key[:80]) for key in unread_keys(body)[:_MAX_UNREAD_KEYS]]
    return reply | {"unread_keys": unread} if unread else reply


def _answer(app: App, body: Any, deadline: Deadline) -> Answer:
    """Forecast the question in a `/predict` body with the served variant, under the public daily cap."""
    return app.service.predict(read_event(body), app.served.get(deadline), app.public_budget(), deadline)


async def _in_thread(job: Callable[..., T], *args: Any) -> T:
    # In the server's shared pool, a burst of requests would queue past their deadlines.
    return await asyncio.wrap_future(spawn(job, *args))
