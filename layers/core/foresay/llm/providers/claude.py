"""The client for Claude models, built on the `anthropic` SDK."""

import re
import threading
from itertools import groupby
from typing import TYPE_CHECKING, Any

from foresay.domain.errors import KeyRejected, ServiceError
from foresay.domain.reply import Message, StopReason, ToolCall
from foresay.domain.text import well_formed
from foresay.llm.chat import MAX_REPLY_BYTES, ChatRequest, Completion, Usage
from foresay.runtime.deadline import Deadline
from foresay.services.http import Http, HttpResponse, checking_reply_form, read_bounded

if TYPE_CHECKING:
    import anthropic

_SERVICE = "anthropic"
_STOPS = {
    "max_tokens": StopReason.CUT_OFF,
    "model_context_window_exceeded": StopReason.CUT_OFF,
    "refusal": StopReason.REFUSED,
    "schema_enforcement_failed": StopReason.RESEND,
}
# An empty account, or one whose data retention the model does not allow.
_ACCOUNT_FAULT = re.compile(rb"enforced_spend_limit_reached|credit balance|usage limit|spend limit|retention")


class Claude:
    """Sends chat requests to Anthropic's Messages API."""

    def __init__(self, http: Http, key: str, base_url: str | None) -> None:
        self._http = http
        self._key = key
        self._base_url = base_url
        self._lock = threading.Lock()
        self._client: anthropic.Anthropic | None = None

    @property
    def endpoint(self) -> str:
        """Return the address of the API."""
        return self._base_url or "https://api.anthropic.com"

    def warm_up(self) -> None:
        """Load the SDK now, so that the first call does not spend its deadline on that."""
        self._sdk()

    def complete(self, chat: ChatRequest, deadline: Deadline) -> Completion:
        """Make one attempt at a completion. A bad key or an empty account raises `KeyRejected`."""
        reply = deadline.run(lambda: self._send(chat, deadline), _SERVICE)
        account_fault = reply.status >= 400 and _ACCOUNT_FAULT.search(reply.body)
        if reply.status in (401, 402, 403, 404) or account_fault:
            raise KeyRejected(
                f"Anthropic refused ANTHROPIC_API_KEY for {chat.model} ({reply.status}): {reply.excerpt()}"
            )
        with checking_reply_form(_SERVICE):
            return read_message(reply.json())

    def _send(self, chat: ChatRequest, deadline: Deadline) -> HttpResponse:
        """Send the request and return the raw response. The SDK would not check its size or form."""
        client = self._sdk()
        import anthropic
        import httpx2

        request = message_parameters(chat)
        seconds = max(deadline.remaining, 0.001)
        try:
            with client.messages.with_streaming_response.create(**request, timeout=seconds) as response:
                body = read_bounded(_SERVICE, response.iter_bytes(), MAX_REPLY_BYTES, seconds)
                return HttpResponse(_SERVICE, response.status_code, {}, body)
        except anthropic.APIStatusError as error:
            body = self._http.redact(error.response.text[:4000]).encode()
            return HttpResponse(_SERVICE, error.status_code, dict(error.response.headers), body)
        except (anthropic.APIError, httpx2.HTTPError) as error:
            cause = error.__cause__ or error
            unsent = isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout)
            message = f"{_SERVICE} could not be reached: {type(cause).__name__}"
            raise ServiceError(message, transient=True, may_be_billed=not unsent) from None

    def _sdk(self) -> "anthropic.Anthropic":
        with self._lock:
            if self._client is None:
                import anthropic

                # The SDK would obey any retry-after, and its retries would bypass the ledger.
                self._client = anthropic.Anthropic(api_key=self._key, base_url=self._base_url, max_retries=0)
                self._client.messages.with_streaming_response  # noqa: B018 - loaded on first use
            return self._client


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
        "tools": list(chat.tools),
    }
    required = {"model": chat.model, "max_tokens": chat.max_tokens, "messages": _turns(chat.messages)}
    return required | {name: value for name, value in optional.items() if value}


def read_message(message: dict[str, Any]) -> Completion:
    """Read a completion from the message that the API returned."""
    blocks, reason = message["content"], str(message["stop_reason"])
    text = "".join(block["text"] for block in blocks if block["type"] == "text")
    calls = tuple(
        ToolCall(str(block["id"]), str(block["name"]), dict(block["input"]))
        for block in blocks
        if block["type"] == "tool_use"
    )
    turn = {"role": "assistant", "content": blocks} if calls else None
    return Completion(
        well_formed(text), _STOPS.get(reason, StopReason.DONE), reason, _usage(message), calls, turn
    )


def _turns(messages: tuple[Message, ...]) -> list[Message]:
    """Return the turns in Anthropic's form, where the results of one turn's tool calls are one user turn."""
    turns: list[Message] = []
    for is_result, run in groupby(messages, key=lambda message: message["role"] == "tool"):
        if is_result:
            turns.append({"role": "user", "content": [_tool_result(message) for message in run]})
        else:
            turns += run
    return turns


def _tool_result(message: Message) -> dict[str, Any]:
    result = {"type": "tool_result", "tool_use_id": message["tool_call_id"], "content": message["content"]}
    return result | ({"is_error": True} if message.get("is_error") else {})


def _usage(message: dict[str, Any]) -> Usage | None:
    """Read the token counts. Anthropic reports cached tokens apart, so they are added to the input."""
    usage = message.get("usage")
    if not usage:
        return None
    cached = (usage.get("cache_creation_input_tokens") or 0) + (usage.get("cache_read_input_tokens") or 0)
    return Usage(max(0, int(usage["input_tokens"] + cached)), max(0, int(usage["output_tokens"])))
