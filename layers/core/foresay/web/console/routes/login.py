"""The routes that sign the operator in and out."""

import re
from urllib.parse import urlencode

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import RedirectResponse
from starlette.concurrency import run_in_threadpool

from foresay.web.console.auth.access import console_token
from foresay.web.console.auth.guard import OPERATOR_ONLY
from foresay.web.console.auth.throttle import check_guess
from foresay.web.console.dependencies import AppDep, access_of
from foresay.web.console.forms import Posted, read_posted
from foresay.web.console.headers import from_browser
from foresay.web.console.rendering import render
from foresay.web.console.replies import done
from foresay.web.schemas import takes_form
from foresay.wiring import App

# Browsers read "//" and "/\" as another site, and drop tabs and newlines before looking.
_LOCAL_PATH = re.compile(r"/(?!/)[!-\[\]-~]{0,2000}")
_HOME = "/dashboard"

router = APIRouter()


@router.get("/login")
def login_page(request: Request, app: AppDep, next: str = "", code: str = "") -> Response:
    """Show the sign-in form, or sign in with the `code` of the link that `foresay serve` prints."""
    access = access_of(request)
    if code and access.redeem(code, app):
        return _sign_in(request, app, next)
    if access.session(request, app):
        return RedirectResponse(_local_path(next), 303)
    if code:
        return _login_form(request, app, next, "That link has been used, or is from an earlier start.", 401)
    return _login_form(request, app, next)


@router.post("/login", openapi_extra=takes_form("token", "next"))
async def login(request: Request, app: AppDep) -> Response:
    """Exchange the console token for a session cookie."""
    # Otherwise another site could have the operator's browser use up the guesses of its address.
    if request.headers.get("sec-fetch-site", "none") not in ("same-origin", "none"):
        raise HTTPException(403, "token: sign in from the console's own page")
    return await run_in_threadpool(_check_token, request, app, await read_posted(request))


@router.post("/logout", dependencies=[OPERATOR_ONLY])
def logout(request: Request, app: AppDep) -> Response:
    """End this session."""
    response = done(request, "/login", {"signed_in": False})
    access_of(request).sign_out(request, response, app)
    return response


def _check_token(request: Request, app: App, posted: Posted) -> Response:
    offered, token, target = posted.text("token"), console_token(app), posted.text("next")
    try:
        if not (offered and token and check_guess(request, app, offered, token)):
            raise HTTPException(401, "token: that is not the console's token")
    except HTTPException as refusal:
        if not from_browser(request):
            raise
        problem = refusal.detail.removeprefix("token: ").capitalize() + "."
        page = _login_form(request, app, target, problem, refusal.status_code)
        page.headers.update(refusal.headers or {})
        return page
    return _sign_in(request, app, target)


def _sign_in(request: Request, app: App, target: str) -> Response:
    response = RedirectResponse(_local_path(target), 303)
    access_of(request).sign_in(request, response, app)
    return response


def _login_form(request: Request, app: App, target: str, problem: str = "", status: int = 200) -> Response:
    without_token = "link" if access_of(request).by_link else "shut"
    way = "token" if console_token(app) else without_token
    values = {"way": way, "next": _local_path(target), "problem": problem}
    return render(request, "login", values, status, address=f"/login?{urlencode({'next': values['next']})}")


def _local_path(wanted: str) -> str:
    """Return `wanted` if it is a path on this site, and otherwise the dashboard's path."""
    return wanted if _LOCAL_PATH.fullmatch(wanted) else _HOME
