"""Calling a model: the request is sized to the deadline and paid for through the ledger."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from foresay.domain.errors import FatalError, KeyRejected
from foresay.domain.forecast import MICROS_PER_USD
from foresay.domain.records import digest
from foresay.domain.reply import Message, Reply, StopReason
from foresay.llm.chat import ChatClient, ChatRequest, Completion, Tool
from foresay.llm.models import Model, ModelTable
from foresay.runtime.deadline import Deadline
from foresay.runtime.meter import Meter

THINKING_TOKENS = {"low": 2048, "medium": 4096, "high": 8192, "xhigh": 16384, "max": 16384}
# Faster than any listed model writes, so the deadline and not this limit ends a reply.
_MAX_TOKENS_PER_S = 250
_FRAMING_TOKENS = 600
_KEYS = {"anthropic": "ANTHROPIC_API_KEY", "openai": "OPENAI_API_KEY or OPENROUTER_API_KEY"}
_KEYS |= {"openrouter": "OPENROUTER_API_KEY", "local": "base_url in models.toml, or OPENAI_BASE_URL"}


@dataclass(frozen=True, slots=True)
class Route:
    """The client that reaches a model."""

    client: ChatClient
    model_id: str
    """The name that this client's service knows it by."""


@dataclass(frozen=True, slots=True)
class Prompt:
    """What a forecaster asks of a model."""

    system: str
    messages: tuple[Message, ...]
    schema: dict[str, Any] | None
    tools: tuple[Tool, ...]
    effort: str
    answer_tokens: int
    """Room for the answer. Room for thinking is added to it."""


@dataclass(frozen=True, slots=True)
class Call:
    """A request that is ready to send."""

    model: Model
    client: ChatClient
    chat: ChatRequest

    def digest(self, sample: int) -> str:
        """Return a digest of all that decides the answer. `max_tokens` only decides whether it is whole."""
        chat = self.chat
        asked = (chat.model, chat.system, chat.messages, chat.schema, chat.tools, chat.effort)
        return digest(self.client.endpoint, *asked, sample)

    @property
    def worst_micros(self) -> int:
        """Return the most that it can cost. No tokenizer makes more tokens than there are bytes."""
        chat = self.chat
        sent = json.dumps([chat.system, chat.messages, chat.schema, chat.tools], ensure_ascii=False)
        return self.model.cost(len(sent.encode()) + _FRAMING_TOKENS, chat.max_tokens)

    def send(self, meter: Meter, deadline: Deadline) -> Reply:
        """Send it and pay for it. A reply that the vendor disowns is asked for once more."""

        def attempt() -> tuple[Reply, int]:
            reply = self.priced(self.client.complete(self.chat, deadline))
            return reply, reply.cost_micros

        first = meter.pay(self.worst_micros, attempt, deadline)
        if first.stop is not StopReason.RESEND:
            return first
        second = meter.pay(self.worst_micros, attempt, deadline)
        return replace(
            second,
            input_tokens=first.input_tokens + second.input_tokens,
            output_tokens=first.output_tokens + second.output_tokens,
            cost_micros=first.cost_micros + second.cost_micros,
        )

    def priced(self, completion: Completion) -> Reply:
        """Return the vendor's answer as a reply with its cost."""
        reply = Reply(
            completion.text,
            completion.tool_calls,
            completion.stop,
            completion.stop_reason,
            vendor_turn=completion.vendor_turn,
        )
        usage = completion.usage
        if not usage:
            return replace(reply, cost_micros=self.worst_micros)
        # OpenRouter reports only its own fee when the provider's key is the user's.
        reported = math.ceil(usage.usd * MICROS_PER_USD) if math.isfinite(usage.usd) else 0
        cost = max(reported, self.model.cost(usage.input_tokens, usage.output_tokens))
        return replace(
            reply, input_tokens=usage.input_tokens, output_tokens=usage.output_tokens, cost_micros=cost
        )


@dataclass
class Models:
    """The table of models, and the way to each of them."""

    table: ModelTable
    route: Callable[[Model], Route | None]
    """It returns None when no key reaches the model."""

    def require(self, name: str) -> Route:
        """Return the route to a model, or raise `KeyRejected` naming the key that is missing."""
        model = self.table[name]
        route = self.route(model)
        if not route:
            raise KeyRejected(f"{name} needs {_KEYS[model.provider]}, which is not set")
        return route

    def prepare(self, name: str, prompt: Prompt, seconds: float) -> Call:
        """Return the call that asks a model this prompt, with no more thinking than `seconds` allow."""
        model, route = self.table[name], self.require(name)
        thinking = THINKING_TOKENS[prompt.effort] if model.effort else 0
        writable = int(seconds * _MAX_TOKENS_PER_S) - prompt.answer_tokens
        # Never less than the least thinking: a reply cut off before its answer is paid for in vain.
        max_tokens = prompt.answer_tokens + min(thinking, max(writable, THINKING_TOKENS["low"]))
        effort = prompt.effort if model.effort else None
        chat = ChatRequest(
            route.model_id, prompt.system, prompt.messages, prompt.schema, max_tokens, effort, prompt.tools
        )
        return Call(model, route.client, chat)

    def warm_up(self, names: tuple[str, ...]) -> None:
        """Load the clients of these models, skipping any that has no key."""
        for name in names:
            try:
                self.require(name).client.warm_up()
            except FatalError:
                continue
