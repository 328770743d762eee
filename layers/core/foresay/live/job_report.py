"""The report of one pass of a scheduled job. A pass is one run through everything that is due."""

import logging
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Protocol, TypeVar

from foresay.domain.diagnosis import diagnose
from foresay.domain.errors import FatalError, ForesayError, Notice, WarningCodes, keep_codes, notice
from foresay.domain.forecast import Forecast, Reason, Status
from foresay.runtime.threads import ThreadPool

WORKERS = 8
INTERRUPTED = "interrupted"

log = logging.getLogger(__name__)


class Named(Protocol):
    """A task that has a name to show in the report."""

    @property
    def name(self) -> str: ...


N = TypeVar("N", bound=Named)
_WARNINGS_LOCK = threading.Lock()


class ItemState(StrEnum):
    """What a pass did with one question or window."""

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


_UNFINISHED = (ItemState.FAILED, ItemState.NOT_RUN, ItemState.LATE)


@dataclass(frozen=True, slots=True)
class JobItem:
    """One line of a report: a question or window, and what happened to it."""

    name: str
    state: ItemState
    detail: str = ""
    trace_id: str | None = None
    probabilities: dict[str, float] | None = None


@dataclass(frozen=True, slots=True)
class Alarm:
    """A failure that will recur until an operator acts, such as a rejected key.

    With `ends_pass`, the pass starts no further task.
    """

    code: str
    message: str
    ends_pass: bool = True


@dataclass
class JobReport:
    """What one pass of a job did: its items, its warnings and at most one alarm."""

    items: list[JobItem] = field(default_factory=list)
    warnings: tuple[Notice, ...] = ()
    alarm: Alarm | None = None
    _warned_of: set[Reason] = field(default_factory=set)
    warning_codes: WarningCodes = ()

    def __post_init__(self) -> None:
        keep_codes(self)

    @property
    def ended(self) -> bool:
        """Whether an alarm has stopped the pass."""
        return bool(self.alarm and self.alarm.ends_pass)

    @property
    def counts(self) -> dict[str, int]:
        """The number of items in each state."""
        return dict(Counter(item.state.value for item in self.items))

    @property
    def status(self) -> str:
        """The outcome: "failed" after an alarm, "incomplete" if an item is unfinished, or "complete"."""
        if self.alarm:
            return "failed"
        unfinished = any(item.state in _UNFINISHED for item in self.items)
        return "incomplete" if unfinished else "complete"

    def set_alarm(self, alarm: Alarm) -> None:
        """Record an alarm. The first one is kept, unless only the new one ends the pass."""
        if not self.alarm or alarm.ends_pass > self.alarm.ends_pass:
            self.alarm = alarm

    def warn(self, *warnings: Notice) -> None:
        """Add the warnings that it does not have yet. Any thread may call this."""
        with _WARNINGS_LOCK:
            self.warnings = tuple(dict.fromkeys((*self.warnings, *warnings)))
            keep_codes(self)

    def warn_of(self, forecast: Forecast) -> None:
        """Add a warning of what went wrong with a forecast and what to do, once for each problem."""
        found = diagnose(forecast.reasons, forecast.cause, forecast.setting)
        if found and found.reason not in self._warned_of:
            self._warned_of.add(found.reason)
            self.warn(notice(found.reason.value, str(found)))

    def merge(self, other: "JobReport") -> None:
        """Add another report's items, warnings and alarm to this one."""
        self.items += other.items
        self.warn(*other.warnings)
        if other.alarm:
            self.set_alarm(other.alarm)

    def run_each(self, tasks: Sequence[N], step: Callable[[N], JobItem], workers: int = WORKERS) -> None:
        """Run `step` on each task, in order and `workers` at a time, and record the results.

        A task that raises is recorded as failed and the others go on. A `FatalError` ends the pass.
        """
        pool = ThreadPool(lambda task: self._attempt(task, step), tasks, min(workers, len(tasks)))
        try:
            items = pool.results()
        except KeyboardInterrupt:
            self.set_alarm(Alarm(INTERRUPTED, "the pass was interrupted; the next one goes on from here"))
            log.warning("finishing what is in flight, which may be paid for; Ctrl-C again abandons it")
            items = pool.results()
        self.items += items

    def _attempt(self, task: N, step: Callable[[N], JobItem]) -> JobItem:
        if self.ended:
            return JobItem(task.name, ItemState.NOT_RUN)
        try:
            return step(task)
        except ForesayError as error:
            if isinstance(error, FatalError):
                self.set_alarm(Alarm(error.code, str(error)))
            return JobItem(task.name, ItemState.FAILED, str(error))
        except Exception as error:
            log.exception("%s failed", task.name)
            return JobItem(task.name, ItemState.FAILED, f"it failed with {type(error).__name__}")


def status_detail(forecast: Forecast) -> str:
    """Describe a forecast's problems, as in "fallback: cap_spent". It is empty if there were none."""
    return "" if forecast.status is Status.OK else f"{forecast.status}: {', '.join(forecast.reasons)}"
