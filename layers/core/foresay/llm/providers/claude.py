"""The client for Claude models.

It sends what the `anthropic` SDK sends, and a test holds it to that. The SDK itself takes seconds to import.
"""

import re
from itertools import groupby
from typing import Any

from foresay.domain.reply import Message, StopReason, ToolCall
from foresay.domain.text import well_formed_json
from foresay.llm.chat import MAX_REPLY_BYTES, ChatRequest, Completion, Usage
from foresay.llm.providers.connection import Connection, check_schema
from foresay.runtime.deadline import Deadline
from foresay.services.http import HttpResponse, checking_reply_form

_API_VERSION = "2026-10-21"
_WORKSPACE_HEADER = "anthropic-workspace-id"
_STOPS = {
    "max_tokens": StopReason.CUT_OFF,
    "model_context_window_exceeded": StopReason.CUT_OFF,
    "refusal": StopReason.REFUSED,
    "schema_enforcement_failed": StopReason.RESEND,
}
# These come as a 400 or a 429, but concern the whole account, so no other request would fare better.
_ACCOUNT_FAULT = re.compile(
    rb"spend_limit_reached|organization_on_hold|inference_geo_required|cmek_key_disabled"
    rb"|credit balance|usage limit|spend limit|retention"
)


class Claude:
    """Sends chat requests to Anthropic's Messages API."""

    caches_unasked = False

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.service = connection.service

    @property
    def endpoint(self) -> str:
        """Return the address of the API."""
        return self.connection.url

    def warm_up(self) -> None:
        """Load the HTTP library now, so that the first call does not spend its deadline on that."""
        self.connection.http.warm_up()

    def body(self, chat: ChatRequest) -> dict[str, Any]:
        """Return what would be sent for a request."""
        return message_parameters(chat)

    def complete(self, chat: ChatRequest, deadline: Deadline) -> Completion:
        """Make one attempt at a completion. A bad key or an empty account raises `KeyRejected`."""
        response = self._checked(self._send_message(self.body(chat), deadline), chat)
        with checking_reply_form(self.service):
            return read_message(response.json())

    def request(self, method: str, path: str, deadline: Deadline, **options: Any) -> HttpResponse:
        """Send one request to another route of the API, and raise if it fails."""
        return self._checked(self._send(method, path, deadline, **options))

    def _send_message(self, body: dict[str, Any], deadline: Deadline) -> HttpResponse:
        return self._send("POST", "/v1/messages", deadline, max_bytes=MAX_REPLY_BYTES, json=body)

    def _send(self, method: str, path: str, deadline: Deadline, **options: Any) -> HttpResponse:
        options["headers"] = self._headers()
        return self.connection.http.send(self.service, method, self.endpoint + path, deadline, **options)

    def _headers(self) -> dict[str, str]:
        """Return a request's headers, with any that a gateway needs from `ANTHROPIC_CUSTOM_HEADERS`."""
        headers = {"authorization": f"Bearer {self.connection.key}", "anthropic-version": _API_VERSION}
        workspace = self.connection.variables("ANTHROPIC_WORKSPACE_ID")
        if workspace:
            headers[_WORKSPACE_HEADER] = workspace
        for line in (self.connection.variables("ANTHROPIC_CUSTOM_HEADERS") or "").split("\n"):
            name, colon, value = line.partition(":")
            if colon:
                headers[name.strip().lower()] = value.strip()
        return headers

    def _checked(self, response: HttpResponse, chat: ChatRequest | None = None) -> HttpResponse:
        """Return a successful response, or raise the error that a failed one stands for."""
        model = chat.model if chat else ""
        if response.status < 400:
            return response.ok()
        if response.status == 400 and _WORKSPACE_HEADER.encode() in response.body:
            advice = "Set ANTHROPIC_WORKSPACE_ID to the id of a workspace that this key may use."
            raise self.connection.rejected(response, model, advice)
        unknown_model = chat and (response.status == 404 or b"model identifier is invalid" in response.body)
        if response.status in (401, 402, 403) or unknown_model or _ACCOUNT_FAULT.search(response.body):
            raise self.connection.rejected(response, model)
        check_schema(chat, response)
        return response.ok()


def message_parameters(chat: ChatRequest) -> dict[str, Any]:
    """Return the body of a request to the Messages API."""
    output: dict[str, Any] = {}
    if chat.schema:
        output["format"] = {"type": "json_schema", "schema": chat.schema}
    if chat.effort:
        output["effort"] = chat.effort
    optional = {
        "system": chat.system,
        "output_config": output,
        "thinking": chat.effort and {"type": "adaptive"},
        "tools": [{name: part for name, part in tool.items() if name != "type"} for tool in chat.tools],
    }
    turns = _turns(chat.messages)
    if chat.cache:
        turns[-1] = _with_cache_marker(turns[-1])
    body = {"model": chat.model, "max_tokens": chat.max_tokens, "messages": turns}
    body |= {name: value for name, value in optional.items() if value}
    if chat.temperature is not None:
        body["temperature"] = chat.temperature
    return body | chat.extra


def read_message(message: dict[str, Any]) -> Completion:
    """Read a completion from the message that the API returned."""
    blocks, reason = well_formed_json(message["content"]), str(message["stop_reason"])
    text = "".join(block["text"] for block in blocks if block["type"] == "text")
    calls = tuple(
        ToolCall(str(block["id"]), str(block["name"]), dict(block["input"]))
        for block in blocks
        if block["type"] == "tool_use"
    )
    turn = {"role": "assistant", "content": blocks} if calls else None
    return Completion(text, _STOPS.get(reason, StopReason.DONE), reason, _usage(message), calls, turn)


def _turns(messages: tuple[Message, ...]) -> list[Message]:
    """Return the turns in Anthropic's form, where the results of one turn's tool calls are one user turn."""
    turns: list[Message] = []
    for is_result, run in groupby(messages, key=lambda message: message["role"] == "tool"):
        if is_result:
            turns.append({"role": "user", "content": [_tool_result(message) for message in run]})
        else:
            turns += run
    return turns


def _with_cache_marker(turn: Message) -> Message:
    """Mark the end of a turn, so that the whole prompt up to there is cached."""
    content = turn["content"]
    *earlier, last = content if content and isinstance(content, list) else [{"type": "text", "text": content}]
    return turn | {"content": [*earlier, last | {"cache_control": {"type": "ephemeral"}}]}


def _tool_result(message: Message) -> dict[str, Any]:
    result = {"type": "tool_result", "tool_use_id": message["tool_call_id"], "content": message["content"]}
    return result | ({"is_error": True} if message.get("is_error") else {})


def _usage(message: dict[str, Any]) -> Usage | None:
    """Read the token counts. Anthropic reports cached tokens apart, so they are added to the input."""
    usage = message.get("usage")
    if not usage:
        return None
    plain, written = max(0, int(usage["input_tokens"])), max(0, int(usage["output_tokens"]))
    reads = max(0, int(usage.get("cache_read_input_tokens") or 0))
    writes = max(0, int(usage.get("cache_creation_input_tokens") or 0))
    return Usage(plain + reads + writes, written, cache_read_tokens=reads, cache_write_tokens=writes)
