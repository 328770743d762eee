"""What every model client offers."""

import json
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from foresay.domain.errors import ServiceError
from foresay.domain.reply import Message, StopReason, ToolCall
from foresay.runtime.deadline import Deadline
from foresay.services.http import HttpResponse

MAX_REPLY_BYTES = 2_000_000
_SCHEMA_IN_WORDS = "Reply with only a JSON object that fits this schema:\n"

Tool = dict[str, Any]
"""A tool that the model may call: its `name`, `description` and `input_schema`."""


@dataclass(frozen=True, slots=True)
class ChatRequest:
    """One request to a model, in the same form for every provider."""

    model: str
    system: str
    messages: tuple[Message, ...]
    schema: dict[str, Any] | None
    max_tokens: int
    effort: str | None
    """None for a model that has no such setting."""
    tools: tuple[Tool, ...] = ()
    temperature: float | None = None
    extra: dict[str, Any] = field(default_factory=dict)
    """More fields for the request's body."""
    max_tokens_field: str = "max_completion_tokens"
    """What a chat completions server calls `max_tokens`."""
    cache: bool = False
    """True asks the vendor to cache the prompt."""
    enforce_enums: bool = True
    """False sends the schema without its lists of allowed values. They still count in its digest."""
    responses_api: bool = False
    """True sends it through OpenAI's Responses API, and not as a chat completion."""

    @property
    def prompt_bytes(self) -> int:
        """The size of everything that the model reads."""
        read = [self.system, self.messages, self.schema, self.tools]
        return len(json.dumps(read, ensure_ascii=False).encode())

    def without_enums(self) -> "ChatRequest":
        """Return this request with a schema that is the same whatever values the answer may name."""
        return replace(self, schema=_without_enums(self.schema))

    def without_schema(self) -> "ChatRequest":
        """Return this request for a server that cannot enforce a schema: the system prompt states it."""
        if not self.schema:
            return self
        stated = _SCHEMA_IN_WORDS + json.dumps(self.schema, ensure_ascii=False)
        return replace(self, schema=None, system="\n\n".join(filter(None, (self.system, stated))))


def _without_enums(schema: Any) -> Any:
    if isinstance(schema, list):
        return [_without_enums(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        name: _without_enums(part)
        for name, part in schema.items()
        if name != "enum" or isinstance(part, dict)
    }


class SchemaRefused(ServiceError):
    """The server refused a request because of its JSON schema."""


@dataclass(frozen=True, slots=True)
class Usage:
    """The tokens that the vendor counted for one request."""

    input_tokens: int
    """All of the prompt, cached or not."""
    output_tokens: int
    usd: float = 0.0
    """What the vendor says it charged, if it says."""
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0


@dataclass(frozen=True, slots=True)
class Completion:
    """A vendor's answer to one request, before it is priced."""

    text: str
    stop: StopReason
    stop_reason: str
    """`stop` in the vendor's own word."""
    usage: Usage | None
    """None when unreported, and then the call counts at its worst case."""
    tool_calls: tuple[ToolCall, ...] = ()
    vendor_turn: Message | None = None


class ChatClient(Protocol):
    """A client for one provider's API."""

    service: str
    """The provider's name, for messages."""
    caches_unasked: bool
    """True if the service may cache a prompt, and charge for that, without being asked to."""

    @property
    def endpoint(self) -> str:
        """Return the address that it calls. Replies from different endpoints are never mixed up."""

    def warm_up(self) -> None:
        """Load whatever is slow to load."""

    def body(self, chat: ChatRequest) -> dict[str, Any]:
        """Return what would be sent for a request."""

    def complete(self, chat: ChatRequest, deadline: Deadline) -> Completion:
        """Send the request once, with no retry."""

    def request(self, method: str, path: str, deadline: Deadline, **options: Any) -> HttpResponse:
        """Send one request to another route of the API, and raise if it fails."""


def schema_of(**properties: dict[str, Any]) -> dict[str, Any]:
    """Return the JSON schema of an object, in the strict form that both vendors require."""
    return {
        "type": "object",
        "properties": properties,
        "required": [*properties],
        "additionalProperties": False,
    }
