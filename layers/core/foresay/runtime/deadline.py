"""One time budget for a forecast, enforced by waiting on futures: HTTP timeouts are per read."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from typing import Any, TypeVar

from foresay.domain.errors import LongWait, OutOfTime
from foresay.runtime.threads import spawn

T = TypeVar("T")


class _Stopwatch:
    """Stands still while any thread is queueing."""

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
    """With `max_wait_s`, a queue up to that long is waited out and does not count against the budget."""

    def __init__(self, seconds: float, *, max_wait_s: float | None = None) -> None:
        self.max_wait_s = max_wait_s
        self._ends = seconds
        self._watch = _Stopwatch()

    @property
    def remaining(self) -> float:
        return max(0.0, self._ends - self._watch.elapsed())

    def within(self, seconds: float) -> "Deadline":
        """A shorter deadline on the same clock."""
        part = Deadline(min(self._ends, self._watch.elapsed() + seconds), max_wait_s=self.max_wait_s)
        part._watch = self._watch
        return part

    def check_queue(self, seconds: float, what: str) -> None:
        """Raise unless a wait of `seconds` is allowed."""
        if self.max_wait_s is None:
            if seconds > self.remaining:
                raise OutOfTime(f"no time to wait {seconds:.0f} s for {what}")
        elif seconds > self.max_wait_s:
            raise LongWait(f"{what} asks for a wait of {seconds:.0f} s", seconds)

    @contextmanager
    def queueing(self) -> Iterator[None]:
        if self.max_wait_s is None:
            yield
        else:
            with self._watch.stopped():
                yield

    def wait(self, *futures: Future[Any]) -> None:
        """Return once they are all done or the time is up."""
        while (seconds := self.remaining) > 0 and wait(futures, max(seconds, 0.01)).not_done:
            pass

    def result(self, future: Future[T], what: str) -> T:
        self.wait(future)
        if not future.done():
            raise OutOfTime(f"{what} did not finish in time", may_be_billed=True)
        return future.result()

    def run(self, job: Callable[[], T], what: str) -> T:
        return self.result(spawn(job), what)
