"""Asking the served variant one question, as a caller of `/predict` would."""

import json
from typing import Any

from foresay.domain.errors import InputError, ServiceError
from foresay.live.reply import reply_body
from foresay.runtime.deadline import Deadline
from foresay.web.api import answer_body
from foresay.wiring import App

# Just inside the gateway's 30 s.
_INVOKE_TIMEOUT_S = 28


def ask(app: App, body: dict[str, Any]) -> dict[str, Any]:
    """The `/predict` reply. It is paid for from the public endpoint's daily cap."""
    if function := app.settings.foresay_predict_function:
        return _invoke(function, body)
    return reply_body(answer_body(app, body, Deadline(app.settings.foresay_deadline_s)))


def _invoke(function: str, body: dict[str, Any]) -> dict[str, Any]:
    """The console's own role cannot read model keys."""
    from foresay.storage.aws import aws_client, aws_errors

    # A retry would pay for the forecast twice.
    client = aws_client("lambda", read_timeout=_INVOKE_TIMEOUT_S, retries={"total_max_attempts": 1})
    with aws_errors("the predict function"):
        invoked = client.invoke(FunctionName=function, Payload=json.dumps({"try": body}).encode())
        payload = invoked["Payload"].read()
    match None if invoked.get("FunctionError") else json.loads(payload):
        case {"reply": dict(reply)}:
            return reply
        case {"error": {"code": InputError.code, "message": str(message)}}:
            raise InputError(message)
    raise ServiceError(f"the predict function failed: {payload[:500].decode(errors='replace')}")
