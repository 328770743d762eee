"""The client for the chat completions API of OpenAI, OpenRouter and local servers."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from foresay.domain.errors import KeyRejected, ServiceError
from foresay.domain.reply import StopReason, ToolCall
from foresay.domain.text import clip, well_formed
from foresay.llm.chat import MAX_REPLY_BYTES, ChatRequest, Completion, Tool, Usage
from foresay.runtime.deadline import Deadline
from foresay.services.http import Http, HttpResponse, checking_reply_form

_MODERATED = re.compile(rb"flagged|moderation", re.IGNORECASE)
_STOPS = {"length": StopReason.CUT_OFF, "content_filter": StopReason.REFUSED}


@dataclass
class OpenAICompatible:
    """Sends chat requests to a server that follows OpenAI's chat completions API."""

    http: Http
    service: str
    """`openai`, `openrouter` or `local`."""
    base_url: str
    key: str | None = field(default=None, repr=False)

    @property
    def endpoint(self) -> str:
        """Return the address of the API."""
        return self.base_url.rstrip("/")

    def warm_up(self) -> None:
        """Load the HTTP library now, so that the first call does not spend its deadline on that."""
        self.http.warm_up()

    def complete(self, chat: ChatRequest, deadline: Deadline) -> Completion:
        """Make one attempt at a completion. A bad key or an empty account raises `KeyRejected`."""
        reply = self.http.send(
            self.service,
            "POST",
            f"{self.endpoint}/chat/completions",
            deadline,
            max_bytes=MAX_REPLY_BYTES,
            json=self._body(chat),
            headers={"Authorization": f"Bearer {self.key}"} if self.key else {},
        )
        self._check_key(chat, reply.status, reply)
        with checking_reply_form(self.service):
            found = reply.json()
            # OpenRouter can send a refusal's status inside a 200.
            if isinstance(found.get("error"), dict):
                self._check_key(chat, found["error"].get("code"), reply)
            return self._completion(found)

    def _check_key(self, chat: ChatRequest, status: object, reply: HttpResponse) -> None:
        """Raise `KeyRejected` if no call with this key can succeed.

        A 403 for a moderated prompt concerns only that question, so it does not count.
        """
        forbidden = status == 403 and not _MODERATED.search(reply.body)
        if status in (401, 402, 404) or forbidden or (status == 429 and b"insufficient_quota" in reply.body):
            raise KeyRejected(
                f"{self.service} refused {self.service.upper()}_API_KEY for {chat.model}"
                f" ({status}): {self.http.redact(reply.excerpt())}"
            )

    def _body(self, chat: ChatRequest) -> dict[str, Any]:
        system = [{"role": "system", "content": chat.system}] if chat.system else []
        # This API has no field that marks a tool's result as an error.
        turns = [
            {name: value for name, value in turn.items() if name != "is_error"} for turn in chat.messages
        ]
        body: dict[str, Any] = {
            "model": chat.model,
            "messages": system + turns,
            "max_completion_tokens": chat.max_tokens,
        }
        if chat.schema:
            schema = {"name": "reply", "strict": True, "schema": chat.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        if chat.tools:
            body["tools"] = [_function(tool) for tool in chat.tools]
        if chat.effort:
            body["reasoning_effort"] = chat.effort
        return body

    def _completion(self, reply: dict[str, Any]) -> Completion:
        """Read a completion from a 200 response, in which OpenRouter may report that generation failed."""
        choice = (reply.get("choices") or [{}])[0]
        reason = str(choice.get("finish_reason"))
        fault = reply.get("error") or choice.get("error")
        if fault or reason == "error":
            detail = clip(self.http.redact(str(fault or reason)), 300)
            raise ServiceError(f"{self.service} failed: {detail}", transient=True, may_be_billed=True)
        message, counts = choice["message"], reply.get("usage")
        usage = None
        if counts:
            read, written = max(0, int(counts["prompt_tokens"])), max(0, int(counts["completion_tokens"]))
            usage = Usage(read, written, float(counts.get("cost") or 0))
        stop = StopReason.REFUSED if message.get("refusal") else _STOPS.get(reason, StopReason.DONE)
        text = message.get("content") or message.get("refusal") or ""
        calls = tuple(map(_tool_call, message.get("tool_calls") or ()))
        turn = {"role": "assistant", "content": text, "tool_calls": message["tool_calls"]} if calls else None
        return Completion(well_formed(text), stop, reason, usage, calls, turn)


def _function(tool: Tool) -> dict[str, Any]:
    described = {"name": tool["name"], "description": tool.get("description", "")}
    return {"type": "function", "function": described | {"parameters": tool["input_schema"]}}


def _tool_call(call: dict[str, Any]) -> ToolCall:
    """Read a tool call. Arguments that are not a JSON object are read as none."""
    try:
        arguments = dict(json.loads(call["function"]["arguments"]))
    except (ValueError, TypeError):
        arguments = {}
    return ToolCall(str(call["id"]), str(call["function"]["name"]), arguments)
