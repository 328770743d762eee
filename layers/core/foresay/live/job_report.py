"""What a pass did, item by item, and the pool that works through the items."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Protocol, TypeVar

from foresay.domain.errors import FatalError, ForesayError
from foresay.runtime.threads import ThreadPool

WORKERS = 8
INTERRUPTED = "interrupted"

log = logging.getLogger(__name__)


class Named(Protocol):
    @property
    def name(self) -> str: ...


N = TypeVar("N", bound=Named)


class ItemState(StrEnum):
    GENERATED = "generated"
    FORECAST = "forecast"
    SUBMITTED = "submitted"
    RESOLVED = "resolved"
    VOID = "void"
    OPEN = "open"
    SKIPPED = "skipped"
    LATE = "late"
    FAILED = "failed"
    NOT_RUN = "not_run"


@dataclass(frozen=True, slots=True)
class JobItem:
    name: str
    state: ItemState
    detail: str = ""
    trace_id: str | None = None
    probabilities: dict[str, float] | None = None


@dataclass(frozen=True, slots=True)
class Alarm:
    """Something that every later pass meets too, until an operator acts."""

    code: str
    message: str
    ends_pass: bool = True


@dataclass
class JobReport:
    items: list[JobItem] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    alarm: Alarm | None = None

    @property
    def ended(self) -> bool:
        return bool(self.alarm and self.alarm.ends_pass)

    @property
    def counts(self) -> dict[str, int]:
        return dict(Counter(item.state.value for item in self.items))

    @property
    def status(self) -> str:
        if self.alarm:
            return "failed"
        unfinished = any(
            item.state in (ItemState.FAILED, ItemState.NOT_RUN, ItemState.LATE) for item in self.items
        )
        return "incomplete" if unfinished else "complete"

    def raise_alarm(self, alarm: Alarm) -> None:
        if not self.alarm or alarm.ends_pass > self.alarm.ends_pass:
            self.alarm = alarm

    def absorb(self, other: "JobReport") -> None:
        self.items += other.items
        self.warnings = list(dict.fromkeys([*self.warnings, *other.warnings]))
        if other.alarm:
            self.raise_alarm(other.alarm)

    def work(self, todo: Sequence[N], step: Callable[[N], JobItem], workers: int = WORKERS) -> None:
        """In order, a few at once. One item's failure is its own, unless it is a `FatalError`."""
        pool = ThreadPool(lambda each: self._attempt(each, step), todo, min(workers, len(todo)))
        try:
            items = pool.results()
        except KeyboardInterrupt:
            self.raise_alarm(Alarm(INTERRUPTED, "the pass was interrupted; the next one goes on from here"))
            log.warning("finishing what is in flight, which may be paid for; Ctrl-C again abandons it")
            items = pool.results()
        self.items += items

    def _attempt(self, each: N, step: Callable[[N], JobItem]) -> JobItem:
        if self.ended:
            return JobItem(each.name, ItemState.NOT_RUN)
        try:
            return step(each)
        except ForesayError as error:
            if isinstance(error, FatalError):
                self.raise_alarm(Alarm(error.code, str(error)))
            return JobItem(each.name, ItemState.FAILED, str(error))
        except Exception as error:
            log.exception("%s failed", each.name)
            return JobItem(each.name, ItemState.FAILED, f"it failed with {type(error).__name__}")
