"""One answer in two forms: a page for a person, and JSON for a program."""

import json
from collections.abc import Mapping
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse
from starlette.exceptions import HTTPException

from foresay.domain.errors import ForesayError
from foresay.domain.records import to_jsonable
from foresay.web.api import PUBLIC_API_PATHS
from foresay.web.console.headers import from_browser, wants_json
from foresay.web.console.rendering import render


def show(request: Request, template: str, data: Mapping[str, Any], **for_page: Any) -> Response:
    if wants_json(request):
        return JSONResponse(to_jsonable(data))
    return render(request, template, {**data, **for_page})


def done(request: Request, then: str, data: Mapping[str, Any], status: int = 200) -> Response:
    """A browser is sent on, so that reloading cannot repeat the POST."""
    if wants_json(request):
        return JSONResponse(to_jsonable(data), status, {"Location": then})
    return RedirectResponse(then, 303)


def show_errors_to_browsers(site: FastAPI) -> None:
    """The API's handlers still decide the status and the words."""

    def as_page(as_json: Any) -> Any:
        async def handle(request: Request, error: Exception) -> Response:
            reply: Response = await as_json(request, error)
            if request.scope["path"] in PUBLIC_API_PATHS or not from_browser(request):
                return reply
            values = {
                "status": reply.status_code,
                "message": json.loads(bytes(reply.body))["error"]["message"],
            }
            page = render(request, "error", values, reply.status_code)
            page.headers.update(getattr(error, "headers", None) or {})
            return page

        return handle

    for kind in (ForesayError, HTTPException, RequestValidationError):
        site.add_exception_handler(kind, as_page(site.exception_handlers[kind]))
