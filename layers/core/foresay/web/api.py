"""The public API: what Prophet Arena calls."""

import asyncio
from collections.abc import Callable
from typing import Any

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.responses import JSONResponse

from foresay.domain.event import read_event
from foresay.live.reply import reply_body
from foresay.live.service import Answer
from foresay.runtime.deadline import Deadline
from foresay.runtime.threads import spawn
from foresay.version import __version__
from foresay.web import onboarding
from foresay.web.http import answer_errors_as_json, bearer_token, json_body, same_secret
from foresay.wiring import App

PUBLIC_API_PATHS = ("/healthz", "/predict", "/chat/completions", "/v1/chat/completions")

GetApp = Callable[[], App]


def create_api(get_app: GetApp) -> FastAPI:
    """`get_app` is asked on each request, so that Lambda can pick up a changed secret."""
    api = FastAPI(title="Foresay", version=__version__, docs_url=None, redoc_url=None, openapi_url=None)
    answer_errors_as_json(api)

    @api.get("/healthz")
    def healthz() -> Response:
        app = get_app()
        variant = app.served.get(Deadline(app.settings.foresay_deadline_s))
        return JSONResponse(
            {"status": "ok", "variant": variant.name, "commit": app.commit, "version": __version__}
        )

    @api.post("/predict")
    async def predict(request: Request) -> Response:
        app, deadline = _admit(request, get_app())
        return JSONResponse(reply_body(await _answer(app, await json_body(request), deadline)))

    @api.post("/chat/completions")
    @api.post("/v1/chat/completions")
    async def chat(request: Request) -> Response:
        app, deadline = _admit(request, get_app())
        asked = await json_body(request)
        answer = await _answer(app, onboarding.event_in(asked), deadline)
        completion = onboarding.completion(answer.forecast, app.clock.now())
        if asked.get("stream"):
            return Response(onboarding.as_stream(completion), media_type="text/event-stream")
        return JSONResponse(completion)

    return api


def _admit(request: Request, app: App) -> tuple[App, Deadline]:
    """The token may be in the URL, because the arena sends no header."""
    if token := app.settings.secret("FORESAY_PREDICT_TOKEN"):
        offered = (bearer_token(request), request.headers.get("x-api-key"), request.query_params.get("token"))
        if not any(same_secret(each, token) for each in offered):
            raise HTTPException(401, "token: send FORESAY_PREDICT_TOKEN as a Bearer header, or as ?token=")
    return app, Deadline(app.settings.foresay_deadline_s)


def answer_body(app: App, body: Any, deadline: Deadline) -> Answer:
    return app.service.predict(read_event(body), app.served.get(deadline), app.public_budget(), deadline)


async def _answer(app: App, body: Any, deadline: Deadline) -> Answer:
    # A thread of its own: in the server's pool, a burst would queue past its deadline.
    return await asyncio.wrap_future(spawn(answer_body, app, body, deadline))
