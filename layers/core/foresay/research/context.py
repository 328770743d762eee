"""What one forecast works with, and its running record. Stages write to it from their own threads."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import TypeVar

from foresay.domain.cutoff import Cutoff
from foresay.domain.errors import FatalError
from foresay.domain.forecast import Reason
from foresay.domain.question import Question
from foresay.domain.records import digest
from foresay.domain.trace import ModelCall, Query, Stage
from foresay.domain.variant import Variant
from foresay.llm.calls import Models, Prompt
from foresay.runtime.deadline import Deadline
from foresay.runtime.meter import Meter
from foresay.storage.cache import Cache

_MEMO_TTL_S = 14 * 24 * 3600

T = TypeVar("T")


@dataclass
class Context:
    question: Question
    cutoff: Cutoff
    variant: Variant
    now: datetime
    models: Models
    meter: Meter
    cache: Cache
    memo: str | None = None
    """Where to keep each usable reply, so that a resumed run does not pay for it again."""
    always_answer: bool = False
    """A live caller falls back where a replay would stop."""

    started: float = field(default_factory=time.monotonic)
    stages: list[Stage] = field(default_factory=list)
    queries: list[Query] = field(default_factory=list)
    calls: list[ModelCall] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    reasons: list[Reason] = field(default_factory=list)

    @property
    def today(self) -> datetime:
        return self.cutoff.at or self.now

    def degrade(self, reason: Reason, why: str) -> None:
        self.reasons.append(reason)
        self.warnings.append(why)

    def degrade_or_raise(self, halt: FatalError) -> None:
        if not self.always_answer:
            raise halt
        self.degrade(Reason(halt.code), str(halt))

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        start = time.monotonic()
        try:
            yield
        finally:
            self.stages.append(Stage(name, start - self.started, time.monotonic() - start))

    def ask(
        self,
        model: str,
        prompt: Prompt,
        read: Callable[[ModelCall], tuple[ModelCall, T | None]],
        deadline: Deadline,
        *,
        effort: str = "low",
        repeat: int = 0,
    ) -> T | None:
        """`read` gives the call as it should be recorded, and its meaning if it has one."""
        # Recorded first, so that a call abandoned at the deadline still shows.
        pending = prompt.unanswered(model, "did not finish")
        self.calls.append(pending)
        key = self.memo and f"reply#{digest(self.memo, model, prompt.system, prompt.text, repeat)}"
        if remembered := (self.cache.get(ModelCall, key) if key else None):
            self.meter.count(remembered.cost_micros)
        call = remembered or self.models.ask(model, prompt, effort, self.meter, deadline)
        recorded, meaning = (call, None) if call.error else read(call)
        if meaning is None:
            recorded = replace(recorded, error=recorded.error or "the reply held no usable answer")
        elif key and not remembered:
            self.cache.put(key, call, _MEMO_TTL_S)
        self.calls[next(i for i, entry in enumerate(self.calls) if entry is pending)] = recorded
        return meaning
