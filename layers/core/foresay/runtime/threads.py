"""Running work on daemon threads. An executor's threads would block exit on an abandoned call."""

import os
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, wait
from contextvars import Context
from queue import SimpleQueue
from typing import Any, Generic, TypeVar

from foresay.runtime.outside_calls import handed_on

T = TypeVar("T")
R = TypeVar("R")
_Job = tuple[Future[Any], Callable[..., Any], tuple[Any, ...]]

# Starting a thread costs more than most jobs do, so finished ones wait here for another.
_idle: list[SimpleQueue[_Job]] = []
_MOST_IDLE = 256
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


def spawn(job: Callable[..., T], *args: Any) -> Future[T]:
    """Start `job(*args)` at once on a thread of its own, and return its future."""
    future: Future[T] = Future()
    try:
        inbox = _idle.pop()
    except IndexError:
        inbox = SimpleQueue()
        threading.Thread(target=_serve, args=(inbox,), daemon=True).start()
    inbox.put((future, handed_on(job), args))
    return future


def _serve(inbox: SimpleQueue[_Job]) -> None:
    _run(*inbox.get())
    while len(_idle) < _MOST_IDLE:
        _idle.append(inbox)
        _run(*inbox.get())


def _run(future: Future[T], job: Callable[..., T], args: tuple[Any, ...]) -> None:
    try:
        # A context of its own keeps one job's context variables from the next.
        future.set_result(Context().run(job, *args))
    except BaseException as error:  # noqa: BLE001 - handed to whoever waits
        future.set_exception(error)


def gather(futures: Sequence[Future[T]]) -> list[T]:
    """Wait for every future and return their results. None is left running when one raises."""
    wait(futures)
    return [future.result() for future in futures]


class ThreadPool(Generic[T, R]):
    """Applies `step` to each item, in order and `workers` at a time, starting at once.

    Items are taken only as they are needed. After an error, no further item is started.
    """

    def __init__(self, step: Callable[[T], R], items: Iterable[T], workers: int) -> None:
        self._step, self._queue, self._lock = step, enumerate(items), threading.Lock()
        self._results: dict[int, R] = {}
        self._failed = False
        self._workers = [spawn(self._work) for _ in range(workers)]

    def results(self) -> list[R]:
        """Wait for the work to end, and return its results in the items' order, or raise its error."""
        gather(self._workers)
        return [self._results[position] for position in range(len(self._results))]

    def _work(self) -> None:
        try:
            while not self._failed:
                with self._lock:
                    taken = next(self._queue, None)
                if taken is None:
                    return
                self._results[taken[0]] = self._step(taken[1])
        except BaseException:
            self._failed = True
            raise
