"""A model's reply, in the same form for every provider."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from foresay.domain.errors import ServiceError

Message = dict[str, Any]
"""One turn of a conversation: a `role` (system, user, assistant or tool) and its `content`."""


class StopReason(StrEnum):
    """Why the model stopped writing."""

    DONE = "done"
    CUT_OFF = "cut_off"
    REFUSED = "refused"
    RESEND = "resend"
    """The vendor says that the text is not to be trusted."""


@dataclass(frozen=True, slots=True)
class ToolCall:
    """A model's request to run one of the tools that it was offered."""

    id: str
    name: str
    arguments: dict[str, Any] = field(default_factory=dict)

    def result(self, content: str, *, is_error: bool = False) -> Message:
        """Return the message that gives the model this call's result."""
        return {"role": "tool", "tool_call_id": self.id, "content": content, "is_error": is_error}


@dataclass(frozen=True, slots=True)
class Reply:
    """What a model answered, and what the answer cost."""

    text: str
    tool_calls: tuple[ToolCall, ...] = ()
    stop: StopReason = StopReason.DONE
    stop_reason: str = ""
    """`stop` in the vendor's own word."""
    input_tokens: int = 0
    output_tokens: int = 0
    cost_micros: int = 0
    vendor_turn: Message | None = None
    """The turn as the vendor sent it. It is kept with tool calls, where it must go back unchanged."""
    cache_read_tokens: int = 0
    """The part of `input_tokens` that the vendor read from its prompt cache."""
    cache_write_tokens: int = 0
    """The part of `input_tokens` that the vendor wrote to its prompt cache."""

    @property
    def whole(self) -> bool:
        """Return whether the model finished its answer."""
        return self.stop is StopReason.DONE

    @property
    def message(self) -> Message:
        """Return this reply as the assistant's turn, to continue the conversation."""
        return self.vendor_turn or {"role": "assistant", "content": self.text}


@dataclass(frozen=True, slots=True)
class StandIn:
    """What a model call returns in an estimate, so that the calls which follow it are priced too."""

    text: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    chance: float = 1.0
    """How likely a real forecast is to make this call."""
    share: float | None = None
    """The part of `max_tokens` to size the reply from: 1/3 if it allows three answers and expects one.

    With None, `max_tokens` is taken for a generous limit, and the reply for a paragraph.
    """


_WHY_INCOMPLETE = {
    StopReason.CUT_OFF: "the reply was cut off",
    StopReason.REFUSED: "the model refused",
    StopReason.RESEND: "the reply broke its schema twice",
}


class IncompleteReply(ServiceError):
    """The model was cut off or refused. `reply` holds whatever it did write."""

    def __init__(self, reply: Reply) -> None:
        super().__init__(_WHY_INCOMPLETE[reply.stop])
        self.reply = reply
