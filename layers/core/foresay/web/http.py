"""Helpers that every route shares: size-limited bodies, JSON errors and token comparison."""

import hmac
import json
import logging
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from foresay.domain.errors import ForesayError, InputError
from foresay.domain.text import well_formed

MAX_BODY_BYTES = 1_000_000
_TOO_LARGE = f"body: is larger than {MAX_BODY_BYTES:,} bytes"
_CODES = {400: "bad_input", 401: "unauthorized", 404: "not_found", 413: "too_large", 429: "rate_limited"}

log = logging.getLogger(__name__)


def error_response(status: int, code: str, message: str, field: str | None = None) -> JSONResponse:
    """Build an error reply of the form `{"error": {"code", "message", "field"}}`."""
    error = {"code": code, "message": well_formed(message)} | ({"field": well_formed(field)} if field else {})
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    return JSONResponse({"error": error}, status, headers)


def answer_errors_as_json(api: FastAPI) -> None:
    """Install the handlers that turn exceptions into JSON error replies."""

    @api.exception_handler(ForesayError)
    async def on_foresay_error(request: Request, error: ForesayError) -> JSONResponse:
        if isinstance(error, InputError):
            return error_response(422, error.code, str(error), error.field)
        log.error("%s failed: %s", request.url.path, error)
        # The cause can name files and tables, so only the signed-in operator sees it.
        is_operator = getattr(request.state, "operator", None)
        message = (
            str(error) if is_operator else "the store or a service is unavailable; the log has the cause"
        )
        return error_response(503, error.code, message)

    @api.exception_handler(HTTPException)
    async def on_http_error(request: Request, error: HTTPException) -> JSONResponse:
        response = error_response(error.status_code, _CODES.get(error.status_code, "refused"), error.detail)
        response.headers.update(error.headers or {})
        return response

    @api.exception_handler(RequestValidationError)
    async def on_invalid_parameter(request: Request, error: RequestValidationError) -> JSONResponse:
        first = error.errors()[0]
        field = str(first["loc"][-1])
        return error_response(422, InputError.code, f"{field}: {first['msg']}", field)


async def bounded_body(request: Request, limit: int, too_large: str) -> bytes:
    """Read a request's body, and raise a 413 with the message `too_large` once it passes `limit` bytes.

    FastAPI's `max_body_size` is not used because it replies in plain text, and callers expect a JSON error.
    """
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise HTTPException(413, too_large)
    return bytes(body)


async def json_body(request: Request) -> Any:
    """Parse a request's body as JSON, whatever its content type. Invalid JSON raises a 400."""
    try:
        return json.loads(await bounded_body(request, MAX_BODY_BYTES, _TOO_LARGE))
    except (ValueError, RecursionError) as error:
        raise HTTPException(400, f"body: is not valid JSON ({str(error)[:100]})") from None


def bearer_token(request: Request) -> str | None:
    """Return the token in the `Authorization: Bearer` header, or None."""
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


def same_secret(offered: str | None, secret: str) -> bool:
    """Compare an offered token with the secret in constant time."""
    return hmac.compare_digest(well_formed(offered or "").encode(), secret.encode())
