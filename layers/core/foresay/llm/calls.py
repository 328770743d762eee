"""Calling a model: the request is sized to the deadline and paid for through the ledger."""

import logging
import math
from dataclasses import dataclass, field, replace
from typing import Any

from foresay.domain.errors import FatalError, FieldError, InputError, KeyRejected
from foresay.domain.forecast import MICROS_PER_USD
from foresay.domain.records import digest
from foresay.domain.reply import Message, Reply, StopReason
from foresay.domain.variant import Variant
from foresay.llm.batches import BatchClient
from foresay.llm.chat import ChatClient, ChatRequest, Completion, SchemaRefused, Tool
from foresay.llm.models import Model, ModelTable
from foresay.llm.routing import PROVIDERS, Route, Router
from foresay.runtime.deadline import Deadline
from foresay.runtime.meter import Meter

THINKING_TOKENS = {"low": 2048, "medium": 4096, "high": 8192, "xhigh": 16384, "max": 16384}
# Fewer than ordinary text takes, so a count made with it errs on the high side.
BYTES_PER_TOKEN = 2.5
# Faster than any listed model writes, so the deadline and not this limit ends a reply.
_MAX_TOKENS_PER_S = 250
_FRAMING_TOKENS = 600
# What a call usually takes: a fifth of its room for thinking, and a wait for the first token.
_USUAL_THINKING_SHARE, _FIRST_TOKEN_S = 0.2, 1.0

log = logging.getLogger(__name__)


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
    cache: bool = False
    """True asks the vendor to cache it. That pays only if it is sent again after the first reply begins."""
    enforce_enums: bool = True
    """False leaves the schema's lists of allowed values out of what is sent."""
    temperature: float | None = None


@dataclass
class SchemaSupport:
    """What this process has learnt about whether a model's server takes a JSON schema."""

    accepted: bool = False
    refused: bool = False

    @property
    def lacking(self) -> bool:
        """Whether to stop sending schemas. A server that has taken one objected only to some other."""
        return self.refused and not self.accepted


@dataclass(frozen=True, slots=True)
class Call:
    """A request that is ready to send."""

    model: Model
    client: ChatClient
    chat: ChatRequest
    schemas: SchemaSupport
    limit: int
    """The most tokens that its reply may have, before thinking is cut to fit the time left."""
    answer_tokens: int
    """The part of `limit` that is for the answer, and not for thinking."""

    @property
    def service(self) -> str:
        """The name of the provider that it goes to."""
        return self.client.service

    @property
    def outgoing(self) -> ChatRequest:
        """The request to send now, which has no schema once the server is known to refuse them."""
        if self.schemas.lacking:
            return self.chat.without_schema()
        return self.chat if self.chat.enforce_enums else self.chat.without_enums()

    def digest(self, sample: int | str) -> str:
        """Return a digest of all that decides the answer.

        It leaves out cache markers, and `max_tokens`: the journal checks a reply against `limit` instead.
        """
        chat = self.chat
        asked = (chat.model, chat.system, chat.messages, chat.schema, chat.tools, chat.effort)
        sampling = (chat.temperature, chat.extra, self.model.max_tokens)
        return digest(self.client.endpoint, *asked, *sampling, sample)

    def worst_micros(self, *, batch: bool = False) -> int:
        """Return the most that it can cost. No tokenizer makes more tokens than there are bytes."""
        read = self.chat.prompt_bytes + _FRAMING_TOKENS
        cached = read if self.chat.cache or self.client.caches_unasked else 0
        return self.model.cost(read, self.chat.max_tokens, cache_write_tokens=cached, batch=batch)

    def send(self, meter: Meter, deadline: Deadline) -> Reply:
        """Send it and pay for it. A reply that the vendor disowns is asked for once more."""
        worst = self.worst_micros()

        def attempt() -> tuple[Reply, int]:
            reply = priced(self.model, self._complete(deadline), worst)
            return reply, reply.cost_micros

        first = meter.pay(worst, attempt, deadline)
        if first.stop is not StopReason.RESEND:
            return first
        second = meter.pay(worst, attempt, deadline)
        return replace(
            second,
            input_tokens=first.input_tokens + second.input_tokens,
            output_tokens=first.output_tokens + second.output_tokens,
            cache_read_tokens=first.cache_read_tokens + second.cache_read_tokens,
            cache_write_tokens=first.cache_write_tokens + second.cache_write_tokens,
            cost_micros=first.cost_micros + second.cost_micros,
        )

    def _complete(self, deadline: Deadline) -> Completion:
        """Get a completion. If the server refuses the schema, which costs nothing, ask again without it."""
        chat = self.outgoing
        try:
            completion = self.client.complete(chat, deadline)
        except SchemaRefused as refusal:
            completion = self.client.complete(chat.without_schema(), deadline)
            # Only now is it sure that the schema was the trouble.
            if not self.schemas.refused:
                log.warning("%s refused a JSON schema, so it is asked without: %s", self.model.id, refusal)
            self.schemas.refused = True
            return completion
        if chat.schema:
            self.schemas.accepted = True
        return completion


def priced(model: Model, completion: Completion, worst_micros: int, *, batch: bool = False) -> Reply:
    """Return a vendor's answer as a reply with its cost, which is `worst_micros` if it gave no usage."""
    reply = Reply(
        completion.text,
        completion.tool_calls,
        completion.stop,
        completion.stop_reason,
        vendor_turn=completion.vendor_turn,
    )
    usage = completion.usage
    if not usage:
        return replace(reply, cost_micros=worst_micros)
    tokens: dict[str, Any] = {
        "input_tokens": usage.input_tokens,
        "output_tokens": usage.output_tokens,
        "cache_read_tokens": usage.cache_read_tokens,
        "cache_write_tokens": usage.cache_write_tokens,
    }
    # OpenRouter reports only its own fee when the provider's key is the user's.
    reported = math.ceil(usage.usd * MICROS_PER_USD) if math.isfinite(usage.usd) else 0
    cost = max(reported, model.cost(**tokens, batch=batch))
    return replace(reply, **tokens, cost_micros=cost)


@dataclass
class Models:
    """The table of models, and the way to each of them."""

    table: ModelTable
    router: Router
    _schemas: dict[str, SchemaSupport] = field(default_factory=dict, init=False)

    def check(self, variant: Variant) -> None:
        """Raise `InputError` if a variant names a model with no price, or an effort that a model lacks."""
        for name in variant.all_models:
            model = self.table[name]
            if name in variant.models_at_effort:
                model.require_effort(variant.effort)

    def require_keys(self, variant: Variant) -> None:
        """Do as `check` does, and also raise `InputError` if one of the variant's models has no key."""
        self.check(variant)
        try:
            for name in variant.all_models:
                self.require(name)
        except KeyRejected as missing:
            raise InputError(f"variant {variant.name}: {missing}", field="variant") from None

    def require(self, name: str) -> Route:
        """Return the route to a model, or raise `KeyRejected` naming the key that is missing."""
        model = self.table[name]
        route = self.router.route(model)
        if not route:
            missing = self.router.missing(model)
            raise KeyRejected(f"{name} needs {missing}, which is not set", setting=missing)
        return route

    def batch_client(self, name: str) -> BatchClient:
        """Return the batch client for a model, or raise `InputError` if its provider has no batch API."""
        route = self.require(name)
        if not route.provider.batches:
            able = " and ".join(provider.name for provider in PROVIDERS.values() if provider.batches)
            raise FieldError(
                "batch", f"{name} is served by {route.provider.name}, which has no batch API; {able} have one"
            )
        return route.provider.batches(route.client)

    def fits(self, name: str, prompt: Prompt) -> bool:
        """Return whether a prompt and room for its reply fit the model's context, if that is known."""
        model = self.table[name]
        reply = model.max_tokens or prompt.answer_tokens + thinking_tokens(model, prompt.effort)
        return not model.context_tokens or prompt_tokens(prompt) + reply <= model.context_tokens

    def seconds_for(self, name: str, answer_tokens: int, effort: str) -> float:
        """Return how long a model usually takes to think and then write this many tokens."""
        model = self.table[name]
        thinking = thinking_tokens(model, effort) * _USUAL_THINKING_SHARE
        return _FIRST_TOKEN_S + (thinking + answer_tokens) / model.tokens_per_s

    def caches(self, name: str, prompt: Prompt) -> bool:
        """Return whether a prompt is long enough for the vendor to cache, and cheaper once it has."""
        model = self.table[name]
        return model.cache_read_factor < 1 and prompt_tokens(prompt) >= model.min_cached_tokens

    def prepare(self, name: str, prompt: Prompt, seconds: float) -> Call:
        """Return the call that asks a model this prompt, with no more thinking than `seconds` allow."""
        model, route = self.table[name], self.require(name)
        model.require_effort(prompt.effort)
        chat = ChatRequest(
            route.model_id,
            prompt.system,
            prompt.messages,
            prompt.schema,
            _max_tokens(model, prompt, seconds),
            prompt.effort if model.effort else None,
            prompt.tools,
            temperature=model.temperature if prompt.temperature is None else prompt.temperature,
            extra=model.extra,
            max_tokens_field=model.max_tokens_field,
            cache=prompt.cache,
            enforce_enums=prompt.enforce_enums,
            responses_api=route.provider.name == "openai" and _takes_responses(model),
        )
        schemas = self._schemas.setdefault(name, SchemaSupport())
        chat = chat if model.json_schema else chat.without_schema()
        try:
            route.client.body(chat)
        except (LookupError, TypeError, AttributeError) as error:
            # Found now, it costs nothing. In a paid attempt it would count as sent.
            raise InputError(f"generate cannot send these messages: {error!r}") from None
        return Call(
            model, route.client, chat, schemas, _max_tokens(model, prompt, math.inf), prompt.answer_tokens
        )

    def again(self, name: str, chat: ChatRequest) -> Call:
        """Return the call of a request that was prepared earlier, such as one that waits for a batch."""
        schemas = self._schemas.setdefault(name, SchemaSupport())
        return Call(
            self.table[name], self.require(name).client, chat, schemas, chat.max_tokens, chat.max_tokens
        )

    def warm_up(self, names: tuple[str, ...]) -> None:
        """Load the clients of these models, skipping any that has no key."""
        for name in names:
            try:
                self.require(name).client.warm_up()
            except FatalError:
                continue


def prompt_tokens(prompt: Prompt) -> int:
    """Estimate a prompt's length in tokens, on the high side."""
    chat = ChatRequest("", prompt.system, prompt.messages, prompt.schema, 0, None, prompt.tools)
    return math.ceil(chat.prompt_bytes / BYTES_PER_TOKEN)


def thinking_tokens(model: Model, effort: str) -> int:
    """Return the room for thinking that a model gets at this effort. One with no such setting gets 0."""
    return THINKING_TOKENS[effort] if model.effort else 0


def _max_tokens(model: Model, prompt: Prompt, seconds: float) -> int:
    """Return room for the answer, and for the thinking that the time and the context allow."""
    writable = seconds * _MAX_TOKENS_PER_S - prompt.answer_tokens
    # Never less than the least thinking: a reply cut off before its answer is paid for in vain.
    thinking = int(min(thinking_tokens(model, prompt.effort), max(writable, THINKING_TOKENS["low"])))
    wanted = model.max_tokens or prompt.answer_tokens + thinking
    if not model.context_tokens:
        return wanted
    # Some servers refuse a limit that the context has no room for.
    room = model.context_tokens - prompt_tokens(prompt)
    return min(wanted, max(room, prompt.answer_tokens))


def _takes_responses(model: Model) -> bool:
    """Return whether a model is OpenAI's own. One with `extra` fields is not moved: they are for chat."""
    is_own = model.id.startswith(("gpt-", "o1", "o3", "o4")) and not model.id.startswith("gpt-oss")
    return is_own and not model.base_url and not model.extra
