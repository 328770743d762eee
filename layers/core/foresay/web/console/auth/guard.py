"""The middleware that keeps the console private."""

from urllib.parse import urlencode

from fastapi import Depends, Request, Response
from fastapi.responses import RedirectResponse
from fastapi.security import HTTPBearer
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from foresay.domain.errors import ForesayError
from foresay.web.api import PUBLIC_API_PATHS
from foresay.web.console.dependencies import access_of, app_of
from foresay.web.console.forms import read_posted
from foresay.web.console.headers import HEADERS, STYLESHEET_PATH, from_browser
from foresay.web.http import same_secret

PUBLIC_PAGES = ("/", "/login", STYLESHEET_PATH)
OPERATOR_ONLY = Depends(HTTPBearer(scheme_name="operator", auto_error=False))
"""Marks a route as private in the OpenAPI description. `Guard` does the checking."""
_SAFE_METHODS = ("GET", "HEAD", "OPTIONS")
_WRONG_CSRF = "csrf: this form is not from your session; reload its page and try again"


class Guard:
    """Requires the operator on every path that is not listed as public, and adds the security headers.

    A path that no route serves is private too, so a new route cannot be left open by mistake.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._inner = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or scope["path"] in PUBLIC_API_PATHS:
            await self._inner(scope, receive, send)
            return
        if scope["type"] == "websocket":
            await send({"type": "websocket.close"})
            return

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        request = Request(scope, receive)
        try:
            refusal = None if scope["path"] in PUBLIC_PAGES else await _authorize(request)
        except ClientDisconnect:
            return
        except (HTTPException, ForesayError) as error:
            # Middleware runs outside the handlers that turn these into replies.
            kind = HTTPException if isinstance(error, HTTPException) else ForesayError
            refusal = await request.app.exception_handlers[kind](request, error)
        await (refusal or self._inner)(scope, receive, send_with_headers)


async def _authorize(request: Request) -> Response | None:
    """Check the operator and the CSRF token, and put the operator and the POST body in `request.state`.

    Return a redirect for a browser that is not signed in, and None for a request that may go on.
    """
    operator = await run_in_threadpool(lambda: access_of(request).operator(request, app_of(request)))
    if not operator:
        if not from_browser(request):
            raise HTTPException(401, "token: send FORESAY_CONSOLE_TOKEN as a Bearer header")
        return RedirectResponse(_login_url(request), 303)
    request.state.operator = operator
    if request.method not in _SAFE_METHODS:
        posted = request.state.posted = await read_posted(request)
        offered = request.headers.get("x-csrf-token") or posted.text("csrf")
        if operator.csrf and not same_secret(offered, operator.csrf):
            raise HTTPException(403, _WRONG_CSRF)
    return None


def _login_url(request: Request) -> str:
    if request.method != "GET":
        return "/login"
    query = request.scope["query_string"].decode("latin-1")
    return "/login?" + urlencode({"next": request.scope["path"] + (f"?{query}" if query else "")})
