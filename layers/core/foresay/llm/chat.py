"""What every model client offers."""

from dataclasses import dataclass
from typing import Any, Protocol

from foresay.domain.reply import Message, StopReason, ToolCall
from foresay.runtime.deadline import Deadline

MAX_REPLY_BYTES = 2_000_000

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


@dataclass(frozen=True, slots=True)
class Usage:
    """The tokens that the vendor counted for one request."""

    input_tokens: int
    output_tokens: int
    usd: float = 0.0
    """What the vendor says it charged, if it says."""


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

    @property
    def endpoint(self) -> str:
        """Return the address that it calls. Replies from different endpoints are never mixed up."""

    def warm_up(self) -> None:
        """Load whatever is slow to load."""

    def complete(self, chat: ChatRequest, deadline: Deadline) -> Completion:
        """Send the request once, with no retry."""


def schema_of(**properties: dict[str, Any]) -> dict[str, Any]:
    """Return the JSON schema of an object, in the strict form that both vendors require."""
    return {
        "type": "object",
        "properties": properties,
        "required": [*properties],
        "additionalProperties": False,
    }
