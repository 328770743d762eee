"""Identifies the operator, by the console token or by a session cookie signed with it."""

import hashlib
import secrets
import threading
from dataclasses import dataclass

from fastapi import Request, Response
from itsdangerous import BadData, URLSafeSerializer

from foresay.domain.records import digest
from foresay.storage.protocols import Put
from foresay.web.console.auth.throttle import check_guess
from foresay.web.http import bearer_token, same_secret
from foresay.wiring import App

COOKIE = "foresay_session"
SESSION_S = 12 * 3600
_SIGNED_OUT = "sessions#ended"


@dataclass(frozen=True, slots=True)
class Operator:
    """The authenticated user of the console."""

    csrf: str | None = None
    """The token that each POST must carry. None with a Bearer header, which another site cannot forge."""


class Access:
    """Issues and checks session cookies, and holds the one-time login code."""

    def __init__(self, login_code: str | None) -> None:
        self.by_link = bool(login_code)
        self._code = login_code
        self._lock = threading.Lock()
        # With no token to sign with, sessions end with the process.
        self._process_key = secrets.token_hex(32) if login_code else None

    def operator(self, request: Request, app: App) -> Operator | None:
        """Return the operator who sent a request, by cookie or Bearer token, or None."""
        # The cookie comes first, so that no number of wrong guesses shuts out someone who is signed in.
        signed_in = self.session(request, app)
        offered, token = bearer_token(request), console_token(app)
        if not signed_in and offered and token and check_guess(request, app, offered, token):
            return Operator()
        return signed_in

    def session(self, request: Request, app: App) -> Operator | None:
        """Return the operator if the request has the cookie of a session that has not ended, or None."""
        signer = self._signer(app)
        if not signer:
            return None
        try:
            expires_at, csrf = signer.loads(request.cookies.get(_cookie_name(request), ""))
        except BadData:
            return None
        if app.clock.now().timestamp() >= expires_at or app.store.table.get(_SIGNED_OUT, digest(csrf)):
            return None
        return Operator(csrf)

    def redeem(self, code: str, app: App) -> bool:
        """Use up the one-time login code and return whether it was right.

        No code is accepted while a console token is set.
        """
        with self._lock:
            if console_token(app) or not self._code or not same_secret(code, self._code):
                return False
            self._code = None
            return True

    def sign_in(self, request: Request, response: Response, app: App) -> None:
        """Set a new session cookie on `response`."""
        signer = self._signer(app)
        assert signer
        value = signer.dumps([int(app.clock.now().timestamp()) + SESSION_S, secrets.token_urlsafe(24)])
        # Trusting this header can only make the cookie stricter.
        https = "https" in (request.scope["scheme"], request.headers.get("x-forwarded-proto"))
        response.set_cookie(
            _cookie_name(request), value, max_age=SESSION_S, secure=https, httponly=True, samesite="lax"
        )

    def sign_out(self, request: Request, response: Response, app: App) -> None:
        """End a session in the store, so that every process refuses any copy of its cookie."""
        operator: Operator = request.state.operator
        if operator.csrf:
            app.store.table.write(Put(_SIGNED_OUT, digest(operator.csrf), {"ended": 1}, SESSION_S))
        response.delete_cookie(_cookie_name(request), httponly=True)

    def _signer(self, app: App) -> URLSafeSerializer | None:
        key = console_token(app) or self._process_key
        if not key:
            return None
        return URLSafeSerializer(key, salt=COOKIE, signer_kwargs={"digest_method": hashlib.sha256})


def _cookie_name(request: Request) -> str:
    """Name the cookie after the port, since a browser shares one host's cookies among its ports."""
    port = request.headers.get("host", "").rpartition(":")[2]
    return f"{COOKIE}_{port}" if port.isascii() and port.isdigit() and len(port) <= 5 else COOKIE


def console_token(app: App) -> str | None:
    """Return the configured console token, or None."""
    return app.settings.secret("FORESAY_CONSOLE_TOKEN")
