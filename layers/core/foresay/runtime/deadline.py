"""The time budget of one forecast.

It is enforced by waiting on futures, because an HTTP timeout applies to each read and not to a whole call.
"""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import AbstractContextManager, contextmanager, nullcontext
from copy import copy
from dataclasses import dataclass
from typing import Any, TypeVar

from foresay.domain.errors import LongWait, OutOfTime, Stopped
from foresay.runtime.threads import spawn

STOP_GRACE_S = 5
"""How long a call in flight may go on after a stop. It is paid for, so its reply is worth a short wait."""
LONG_WAIT_S = 5
_POLL_S, _CALL_POLL_S = 0.1, 1

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Watcher:
    """Whoever runs a job: they can stop it, and they are told what it waits for."""

    stop_requested: Callable[[], bool] = lambda: False
    """True ends every wait and retry with `Stopped`, and every call in flight after a short grace."""
    let_calls_finish: Callable[[], bool] = lambda: False
    """While this is true, a stop leaves calls in flight their whole deadline."""
    on_wait: Callable[[str, float], None] = lambda what, seconds: None
    """Told what a long wait is for, and its seconds, as it begins."""


class _Stopwatch:
    """Measures elapsed time, leaving out the time during which any thread has stopped it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._origin = time.monotonic()
        self._stopped_at = 0.0
        self._waiters = 0

    def elapsed(self) -> float:
        with self._lock:
            return (self._stopped_at if self._waiters else time.monotonic()) - self._origin

    @contextmanager
    def stopped(self) -> Iterator[None]:
        with self._lock:
            if not self._waiters:
                self._stopped_at = time.monotonic()
            self._waiters += 1
        try:
            yield
        finally:
            with self._lock:
                self._waiters -= 1
                if not self._waiters:
                    self._origin += time.monotonic() - self._stopped_at


class Deadline:
    """A number of seconds that all the steps of one job share.

    Without `max_wait_s`, time spent in a queue (a rate limit, say) uses up the budget. With it, as in a
    backtest, a wait up to that long is free and a longer one raises `LongWait`.
    """

    def __init__(
        self, seconds: float, *, max_wait_s: float | None = None, watcher: Watcher | None = None
    ) -> None:
        self.max_wait_s = max_wait_s
        self._ends = seconds
        self._watch = _Stopwatch()
        self._watcher = watcher

    @property
    def remaining(self) -> float:
        """The seconds that are left, never below zero."""
        return max(0.0, self._ends - self._watch.elapsed())

    def within(self, seconds: float) -> "Deadline":
        """Return a deadline that ends in `seconds`, or with this one if that is sooner."""
        shorter = copy(self)
        shorter._ends = min(self._ends, self._watch.elapsed() + seconds)
        return shorter

    @property
    def stop_requested(self) -> bool:
        """Whether the job's watcher has asked it to stop."""
        return self._watcher is not None and self._watcher.stop_requested()

    def check(self) -> None:
        """Raise `Stopped` if the job has been asked to stop, or `OutOfTime` if no time is left."""
        self._check_stop()
        if self.remaining <= 0:
            raise OutOfTime("the deadline passed")

    def check_queue(self, seconds: float, what: str) -> None:
        """Raise `OutOfTime` or `LongWait` if a wait of `seconds` for `what` is too long."""
        if self.max_wait_s is None:
            if seconds > self.remaining:
                raise OutOfTime(f"no time to wait {seconds:.0f} s for {what}")
        elif seconds > self.max_wait_s:
            raise LongWait(f"{what} asks for a wait of {seconds:.0f} s", seconds)

    def queueing(self) -> AbstractContextManager[None]:
        """Mark a block as waiting in a queue, which stops the clock if `max_wait_s` is set."""
        return nullcontext() if self.max_wait_s is None else self._watch.stopped()

    def queue(
        self, seconds: float, what: str, sleep: Callable[[float], None] | None = None, *, waited: float = 0
    ) -> None:
        """Wait `seconds` in a queue for `what`, unless that is too long. `waited` is the wait so far."""
        self.check_queue(seconds, what)
        if self._watcher and waited + seconds >= LONG_WAIT_S:
            self._watcher.on_wait(what, seconds)
        with self.queueing():
            self.sleep(seconds, sleep)

    def sleep(self, seconds: float, sleep: Callable[[float], None] | None = None) -> None:
        """Sleep for `seconds`, but raise `Stopped` as soon as the job is asked to stop."""
        while seconds > 0:
            self._check_stop()
            nap = min(seconds, _POLL_S) if self._watcher else seconds
            (sleep or time.sleep)(nap)
            seconds -= nap

    def wait(self, *futures: Future[Any], grace_s: float = 0) -> None:
        """Block until all the futures are done, or until `grace_s` after the time is up."""
        while self.remaining > 0 and not all(future.done() for future in futures):
            wait(futures, max(self.remaining, 0.01))
        if grace_s:
            wait(futures, grace_s)

    def result(self, future: Future[T], what: str) -> T:
        """Return the future's result, or raise `OutOfTime`, naming `what`, if it comes too late."""
        stop_at = float("inf")
        while self.remaining > 0 and not wait([future], min(max(self.remaining, 0.01), _CALL_POLL_S)).done:
            watcher = self._watcher
            if watcher and watcher.stop_requested():
                stop_at = min(stop_at, time.monotonic() + STOP_GRACE_S)
                if time.monotonic() >= stop_at and not watcher.let_calls_finish():
                    raise Stopped(may_be_billed=True)
        if not future.done():
            raise OutOfTime(f"{what} did not finish in time", may_be_billed=True)
        return future.result()

    def run(self, job: Callable[[], T], what: str) -> T:
        """Run `job` on another thread and return its result. A late job is abandoned, not stopped."""
        self._check_stop()
        return self.result(spawn(job), what)

    def _check_stop(self) -> None:
        if self.stop_requested:
            raise Stopped
