"""What every model client offers."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Protocol

from foresay.runtime.deadline import Deadline

MAX_REPLY_BYTES = 2_000_000


@dataclass(frozen=True, slots=True)
class ChatRequest:
    model: str
    system: str
    prompt: str
    schema: dict[str, Any]
    max_tokens: int
    effort: str | None
    """None for a model that has no such setting."""


class StopReason(StrEnum):
    DONE = "done"
    CUT_OFF = "cut_off"
    REFUSED = "refused"
    RESEND = "resend"
    """The vendor says that the text is not to be trusted."""


@dataclass(frozen=True, slots=True)
class Usage:
    input_tokens: int
    output_tokens: int
    usd: float = 0.0
    """What the vendor says it charged, if it says."""


@dataclass(frozen=True, slots=True)
class Completion:
    text: str
    stop: StopReason
    stop_reason: str
    """In the vendor's words."""
    usage: Usage | None
    """None when unreported, and then the call counts at its worst case."""


class ChatClient(Protocol):
    def warm_up(self) -> None:
        """Load whatever is slow to load."""

    def complete(self, chat: ChatRequest, deadline: Deadline) -> Completion:
        """One attempt."""
