"""The client for OpenAI, and for the chat completions API that OpenRouter and local servers follow."""

import re
from dataclasses import replace
from typing import Any

from foresay.domain.errors import ServiceError
from foresay.domain.reply import StopReason
from foresay.domain.text import clip, well_formed_json
from foresay.llm.chat import MAX_REPLY_BYTES, ChatRequest, Completion, Tool
from foresay.llm.providers.connection import Connection, check_schema
from foresay.llm.providers.openai_responses import (
    REASONING_ITEMS,
    read_response,
    read_tool_call,
    read_usage,
    response_parameters,
)
from foresay.llm.replies import CHANNEL, without_reasoning
from foresay.runtime.deadline import Deadline
from foresay.services.http import HttpResponse, checking_reply_form

_MODERATED = re.compile(rb"flagged|moderation", re.IGNORECASE)
_OURS = ("is_error", REASONING_ITEMS)
# DeepSeek and OpenRouter refuse a tool's result unless these come back with the turn that called it.
_REASONING = ("reasoning_content", "reasoning_details")
_STOPS = {
    "length": StopReason.CUT_OFF,
    "model_length": StopReason.CUT_OFF,
    "content_filter": StopReason.REFUSED,
}


class OpenAICompatible:
    """Sends chat requests to a server that follows OpenAI's chat completions API."""

    caches_unasked = True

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
        return response_parameters(chat) if chat.responses_api else completion_parameters(chat)

    def complete(self, chat: ChatRequest, deadline: Deadline) -> Completion:
        """Make one attempt at a completion. A bad key or an empty account raises `KeyRejected`."""
        path, body = api_path(chat), self.body(chat)
        response = self._send("POST", path, deadline, max_bytes=MAX_REPLY_BYTES, json=body)
        with checking_reply_form(self.service):
            reply = self._checked(response, chat).json()
            self._check_generation(reply, response, chat)
            return read_reply(reply)

    def request(self, method: str, path: str, deadline: Deadline, **options: Any) -> HttpResponse:
        """Send one request to another route of the API, and raise if it fails."""
        return self._checked(self._send(method, path, deadline, **options))

    def _send(self, method: str, path: str, deadline: Deadline, **options: Any) -> HttpResponse:
        key = self.connection.key
        options["headers"] = {"Authorization": f"Bearer {key}"} if key else {}
        return self.connection.http.send(self.service, method, self.endpoint + path, deadline, **options)

    def _checked(self, response: HttpResponse, chat: ChatRequest | None = None) -> HttpResponse:
        """Return a successful response, or raise the error that a failed one stands for."""
        if response.status < 400:
            return response.ok()
        status, body = response.status, response.body
        if b"in_flight_budget_exhausted" in body:
            # OpenRouter's 402 for credit that other calls hold. It passes, as a rate limit does.
            raise ServiceError(f"{self.service} answered {status}: {response.excerpt()}", transient=True)
        # A 403 for a moderated prompt concerns only that question.
        forbidden = status == 403 and not _MODERATED.search(body)
        no_credit = status == 402 or (status == 429 and b"insufficient_quota" in body)
        unknown_model = chat and status == 404
        if status == 401 or forbidden or no_credit or unknown_model:
            raise self.connection.rejected(response, chat.model if chat else "")
        check_schema(chat, response)
        return response.ok()

    def _check_generation(self, reply: dict[str, Any], response: HttpResponse, chat: ChatRequest) -> None:
        """Raise if a 200 reports a failure, as OpenRouter's can."""
        choice = (reply.get("choices") or [{}])[0]
        fault = reply.get("error") or choice.get("error")
        if not fault and choice.get("finish_reason") != "error":
            return
        status = reply["error"].get("code") if isinstance(reply.get("error"), dict) else None
        if isinstance(status, int) and 400 <= status < 500:
            self._checked(replace(response, status=status), chat)
        detail = clip(self.connection.http.secrets.redact(str(fault or "error")), 300)
        raise ServiceError(f"{self.service} failed: {detail}", transient=True, may_be_billed=True)


def api_path(chat: ChatRequest) -> str:
    """Return the route that takes a request."""
    return "/responses" if chat.responses_api else "/chat/completions"


def read_reply(reply: dict[str, Any]) -> Completion:
    """Read what either API returned."""
    return read_response(reply) if "output" in reply and "choices" not in reply else read_completion(reply)


def completion_parameters(chat: ChatRequest) -> dict[str, Any]:
    """Return the body of a request for a chat completion. These services cache with no marker."""
    system = [{"role": "system", "content": chat.system}] if chat.system else []
    # This API has no field that marks a tool's result as an error.
    turns = [{name: value for name, value in turn.items() if name not in _OURS} for turn in chat.messages]
    body = {"model": chat.model, "messages": system + turns, chat.max_tokens_field: chat.max_tokens}
    if chat.schema:
        schema = {"name": "reply", "strict": True, "schema": chat.schema}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    if chat.tools:
        body["tools"] = [_function(tool) for tool in chat.tools]
    if chat.effort:
        body["reasoning_effort"] = chat.effort
    if chat.temperature is not None:
        body["temperature"] = chat.temperature
    return body | chat.extra


def read_completion(reply: dict[str, Any]) -> Completion:
    """Read a completion from the body that the API returned."""
    choice = reply["choices"][0]
    message, reason = well_formed_json(choice["message"]), str(choice.get("finish_reason"))
    stop = StopReason.REFUSED if message.get("refusal") else _STOPS.get(reason, StopReason.DONE)
    text = _text(message.get("content") or message.get("refusal") or "")
    if any(mark in text for mark in ("<think>", "</think>", CHANNEL)):
        # A local reasoning model thinks aloud in its reply.
        text = without_reasoning(text).strip()
    calls = tuple(map(read_tool_call, message.get("tool_calls") or ()))
    reasoning = {name: message[name] for name in _REASONING if message.get(name)}
    turn = (
        {"role": "assistant", "content": text, "tool_calls": message["tool_calls"], **reasoning}
        if calls
        else None
    )
    usage = read_usage(reply.get("usage"), "prompt_tokens", "completion_tokens")
    return Completion(text, stop, reason, usage, calls, turn)


def _text(content: str | list[Any]) -> str:
    """Return a message's text. Some servers send a list of chunks, with the model's thinking among them."""
    if isinstance(content, str):
        return content
    chunks = [{"text": chunk} if isinstance(chunk, str) else chunk for chunk in content]
    return "".join(chunk["text"] for chunk in chunks if chunk.get("type", "text") == "text")


def _function(tool: Tool) -> dict[str, Any]:
    described = {"name": tool["name"], "description": tool.get("description", "")}
    return {"type": "function", "function": described | {"parameters": tool["input_schema"]}}
