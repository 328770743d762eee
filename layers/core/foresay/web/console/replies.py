"""Builds each reply as a page for a browser or as JSON for a program."""

import json
import re
from collections.abc import Mapping
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse
from starlette.exceptions import HTTPException

from foresay.domain.errors import ForesayError, InputError
from foresay.domain.records import to_jsonable
from foresay.web.api import PUBLIC_API_PATHS
from foresay.web.console.headers import from_browser, wants_json
from foresay.web.console.rendering import render


def show(request: Request, template: str, data: Mapping[str, Any], **for_page: Any) -> Response:
    """Reply with `data` as JSON, or as a page whose template also gets `for_page`."""
    if wants_json(request):
        return JSONResponse(to_jsonable(data))
    return render(request, template, {**data, **for_page})


def done(request: Request, location: str, data: Mapping[str, Any], status: int = 200) -> Response:
    """Reply to a successful POST with JSON, or with a redirect so that a reload cannot repeat it."""
    if wants_json(request):
        return JSONResponse(to_jsonable(data), status, {"Location": location})
    return RedirectResponse(location, 303)


def show_errors_to_browsers(site: FastAPI) -> None:
    """Wrap the JSON error handlers so that a browser gets the same status and message as a page."""

    def as_page(as_json: Any) -> Any:
        async def handle(request: Request, error: Exception) -> Response:
            reply: Response = await as_json(request, error)
            if request.scope["path"] in PUBLIC_API_PATHS or not from_browser(request):
                return reply
            said = json.loads(bytes(reply.body))["error"]["message"]
            message = str(error) if isinstance(error, InputError) else said
            status = reply.status_code
            values = {"status": status, "message": message}
            page = render(request, "error", values, status, address=_form_page(request.scope["path"]))
            page.headers.update(getattr(error, "headers", None) or {})
            return page

        return handle

    for kind in (ForesayError, HTTPException, RequestValidationError):
        site.add_exception_handler(kind, as_page(site.exception_handlers[kind]))


def _form_page(path: str) -> str:
    """Return the page whose form posts to this path."""
    own_page = re.match(r"/(?:runs|uploads)/[\w.-]{1,64}", path)
    if own_page:
        return own_page[0]
    return "/runs" if path in ("/runs", "/estimate", "/datasets") else "/dashboard"
