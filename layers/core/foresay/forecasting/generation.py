"""One forecast's model calls: each is looked up in the journal, paid for, and recorded for the trace."""

import json
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from foresay.domain.errors import InputError
from foresay.domain.reply import IncompleteReply, Message, Reply, StandIn
from foresay.domain.text import well_formed, well_formed_json
from foresay.domain.trace import ModelCall, StepKind
from foresay.forecasting.deferral import Deferrals
from foresay.forecasting.repeats import Repeats
from foresay.llm.calls import Call, Models, Prompt
from foresay.research.attempt import UNFINISHED, Attempt, OpenStep
from foresay.research.briefing import storable_prompt
from foresay.research.clients import GetClients
from foresay.runtime.journal import SCOPED_TTL_S, Request
from foresay.runtime.meter import Meter

HEAD_START_S = 4
"""How long the first call with a cached prompt goes ahead. A vendor can read it only once a reply begins."""
_MOST_HEAD_START_SHARE = 0.25
_ROLES = ("system", "user", "assistant", "tool")


@dataclass(frozen=True, slots=True)
class _Received:
    reply: Reply
    key: str
    step: OpenStep


@dataclass(frozen=True, slots=True)
class _HeadStart:
    """The lead of the call that writes a prompt to the vendor's cache, over those that will read it."""

    ends_at: float
    answered: threading.Event = field(default_factory=threading.Event)


@dataclass
class Generation:
    """Makes the model calls of one forecast, and remembers which replies it has received."""

    clients: GetClients
    deferrals: Deferrals | None = None
    repeats: Repeats = field(default_factory=Repeats)
    _received: list[_Received] = field(default_factory=list)
    _head_starts: dict[str, _HeadStart] = field(default_factory=dict)

    @property
    def models(self) -> Models:
        return self.clients().models

    def ask(
        self,
        name: str,
        prompt: Prompt,
        sample: int | str | None,
        role: str,
        attempt: Attempt,
        stand_in: StandIn | None,
    ) -> Reply:
        """Return a model's whole reply. A failed call or an incomplete reply raises a `ServiceError`.

        With no `sample`, a call that equals an earlier one is a separate draw.
        """
        log, journal, deadline = attempt.log, attempt.journal, attempt.deadline
        meter = attempt.meter.part(name)
        with attempt.service_call(), log.step(StepKind.CALL, f"{role}: {name}", meter) as step:
            step.call = _unanswered(role, name, prompt, attempt)
            try:
                call = self.models.prepare(name, prompt, deadline.remaining)
                log.routes[name] = call.service, call.client.endpoint
                step.update_call(max_tokens=call.chat.max_tokens)
                request = Request(self._digest(call, sample, attempt), call.limit, _ttl_s(attempt))
                draw = partial(self._send, call, meter, attempt)
                if self.deferrals:
                    self.deferrals.asked.add(request.digest)
                    draw = partial(self.deferrals.defer, call, request, attempt, stand_in)
                found = journal.reply(request, draw, deadline, sends=self.deferrals is None)
            except Exception as error:
                step.update_call(error=str(error))
                raise
            reply = found.value
            step.stored_micros, step.reused, step.outcome = found.micros, found.reused, "answered"
            step.update_call(
                reply=_written(reply),
                stop_reason=reply.stop_reason,
                input_tokens=reply.input_tokens,
                output_tokens=reply.output_tokens,
                error=None if reply.whole else str(IncompleteReply(reply)),
            )
            self._received.append(_Received(reply, found.key, step))
            if not reply.whole:
                raise IncompleteReply(reply)
            return reply

    def _digest(self, call: Call, sample: int | str | None, attempt: Attempt) -> str:
        """Return a call's digest. With no `sample`, the first of equal calls is sample 0."""
        if sample is not None:
            return call.digest(sample)
        first = call.digest(0)
        number = self.repeats.number(first, attempt.journal, _ttl_s(attempt))
        return call.digest(_sample(number)) if number else first

    def _send(self, call: Call, meter: Meter, attempt: Attempt) -> Reply:
        """Send a call. Of those with the same cached prompt, the first to be sent gets a head start."""
        deadline = attempt.deadline
        if not call.chat.cache:
            return call.send(meter, deadline)
        mine = _HeadStart(time.monotonic() + min(HEAD_START_S, deadline.remaining * _MOST_HEAD_START_SHARE))
        first = self._head_starts.setdefault(call.digest(sample=0), mine)
        if first is not mine:
            first.answered.wait(first.ends_at - time.monotonic())
            attempt.check()
        try:
            return call.send(meter, deadline)
        finally:
            mine.answered.set()

    def annotate(self, reply: Reply, outcome: str, **fields: object) -> None:
        """Change the trace's record of the call that gave this reply."""
        for received in self._received:
            if received.reply is reply:
                received.step.outcome = outcome
                received.step.update_call(**fields)

    def reject(self, attempt: Attempt, reply: Reply | None = None) -> None:
        """Have the run's next attempt draw this reply again, or with None every reply received."""
        for received in self._received:
            if reply is None or received.reply is reply:
                attempt.journal.reject(received.key, _ttl_s(attempt))


def _sample(number: int) -> int | str:
    """Name one of several equal calls, apart from any sample that the forecaster numbers itself."""
    return f"repeat {number}" if number else 0


def conversation(prompt: str | Sequence[Message], system: str) -> tuple[str, tuple[Message, ...]]:
    """Split what a forecaster passed to `generate` into the system prompt and the other turns."""
    messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
    if not isinstance(messages, list | tuple) or not all(map(_is_message, messages)):
        raise InputError(
            f"generate takes text, or a list of messages with a content and a role: {', '.join(_ROLES)}"
        )
    # A lone surrogate in a forecaster's text could be neither sent nor stored.
    messages = well_formed_json(messages)
    systems = [well_formed(system), *(str(each["content"]) for each in messages if each["role"] == "system")]
    turns = tuple(each for each in messages if each["role"] != "system")
    if not turns or turns[0]["content"] == "":
        raise InputError("generate was given an empty prompt")
    return "\n\n".join(filter(None, systems)), turns


def _is_message(message: object) -> bool:
    return isinstance(message, dict) and message.get("role") in _ROLES and "content" in message


def _ttl_s(attempt: Attempt) -> float | None:
    """Return how long to keep a reply. One about the past is kept for good, for any later run."""
    return SCOPED_TTL_S if attempt.cutoff.live else None


def _unanswered(role: str, model: str, prompt: Prompt, attempt: Attempt) -> ModelCall:
    turns = [(turn["role"], _content(turn)) for turn in prompt.messages]
    text = turns[0][1] if len(turns) == 1 else "\n\n".join(f"[{who}]\n{said}" for who, said in turns)
    evidence = attempt.log.evidence
    system = storable_prompt(prompt.system, [item for item in evidence if item.text[:40] in prompt.system])
    return ModelCall(role, model, system, storable_prompt(text, evidence), error=UNFINISHED)


def _content(turn: Message) -> str:
    content = turn["content"]
    return content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)


def _written(reply: Reply) -> str:
    calls = [f"{call.name}({json.dumps(call.arguments, ensure_ascii=False)})" for call in reply.tool_calls]
    return "\n".join(filter(None, (reply.text, *calls)))
