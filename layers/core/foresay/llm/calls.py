"""Asking a model: sized to the deadline, paid through the ledger, recorded for the trace."""

import json
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from foresay.domain.errors import FatalError, KeyRejected, ServiceError
from foresay.domain.forecast import MICROS_PER_USD
from foresay.domain.trace import ModelCall
from foresay.llm.chat import ChatClient, ChatRequest, Completion, StopReason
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
class Prompt:
    role: str
    system: str
    text: str
    stored_text: str
    """`text` without whatever we may not keep."""
    schema: dict[str, Any]
    answer_tokens: int

    def unanswered(self, model: str, error: str | None = None) -> ModelCall:
        return ModelCall(self.role, model, self.system, self.stored_text, error=error)


@dataclass(frozen=True, slots=True)
class Route:
    client: ChatClient
    model_id: str
    """The name that this client's service knows it by."""


@dataclass
class Models:
    table: ModelTable
    route: Callable[[Model], Route | None]
    """None when no key reaches the model."""

    def require(self, name: str) -> Route:
        model = self.table[name]
        if not (route := self.route(model)):
            raise KeyRejected(f"{name} needs {_KEYS[model.provider]}, which is not set")
        return route

    def ask(self, name: str, prompt: Prompt, effort: str, meter: Meter, deadline: Deadline) -> ModelCall:
        """A failure comes back in `error`. Only a `FatalError` is raised."""
        model, route = self.table[name], self.require(name)
        thinking = THINKING_TOKENS[effort] if model.effort else 0
        writable = int(deadline.remaining * _MAX_TOKENS_PER_S) - prompt.answer_tokens
        # Never less than the least thinking: a reply cut off before its answer is paid for in vain.
        max_tokens = prompt.answer_tokens + min(thinking, max(writable, THINKING_TOKENS["low"]))
        chat = ChatRequest(
            route.model_id,
            prompt.system,
            prompt.text,
            prompt.schema,
            max_tokens,
            effort if model.effort else None,
        )
        # No tokenizer makes more tokens than there are bytes.
        sent_bytes = len((chat.system + chat.prompt + json.dumps(chat.schema)).encode())
        worst = model.cost(sent_bytes + _FRAMING_TOKENS, max_tokens)

        def attempt() -> tuple[Completion, int]:
            completion = route.client.complete(chat, deadline)
            return completion, _cost(model, completion, worst)

        call, started = replace(prompt.unanswered(name), max_tokens=max_tokens), time.monotonic()
        try:
            for _ in range(2):
                completion = meter.pay(worst, attempt, deadline)
                call = _answered(call, completion, _cost(model, completion, worst))
                if completion.stop is not StopReason.RESEND:
                    break
        except ServiceError as error:
            call = replace(call, error=str(error))
        return replace(call, seconds=time.monotonic() - started)

    def warm_up(self, names: tuple[str, ...]) -> None:
        for name in names:
            try:
                self.require(name).client.warm_up()
            except FatalError:
                continue


def _cost(model: Model, completion: Completion, worst: int) -> int:
    if not (usage := completion.usage):
        return worst
    # OpenRouter reports only its own fee when the provider's key is the user's.
    reported = math.ceil(usage.usd * MICROS_PER_USD) if math.isfinite(usage.usd) else 0
    return max(reported, model.cost(usage.input_tokens, usage.output_tokens))


def _answered(call: ModelCall, completion: Completion, cost: int) -> ModelCall:
    errors = {StopReason.REFUSED: "the model refused", StopReason.RESEND: "the reply broke its schema twice"}
    usage = completion.usage
    return replace(
        call,
        reply=completion.text,
        stop_reason=completion.stop_reason,
        input_tokens=call.input_tokens + (usage.input_tokens if usage else 0),
        output_tokens=call.output_tokens + (usage.output_tokens if usage else 0),
        cost_micros=call.cost_micros + cost,
        error=errors.get(completion.stop),
    )


def schema_of(**properties: dict[str, Any]) -> dict[str, Any]:
    """An object in the strict form that both vendors require."""
    return {
        "type": "object",
        "properties": properties,
        "required": [*properties],
        "additionalProperties": False,
    }
