"""Numbers a forecast's equal model calls, so that each is a separate draw, and the same one every time."""

import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import TypeVar

from foresay.domain.records import digest
from foresay.domain.text import well_formed
from foresay.runtime.journal import Journal

_COURTESY_S = 0.1

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class _Branch:
    """One of the functions that `ctx.gather` runs at once, or one async call."""

    path: tuple[int | str, ...]
    """Its position among them, after the positions of any branches that it is inside."""
    before: "_Branch | None"
    has_asked: threading.Event = field(default_factory=threading.Event)


_BRANCH: ContextVar[_Branch | None] = ContextVar("branch", default=None)


def as_branches(functions: Sequence[Callable[[], T]]) -> list[Callable[[], T]]:
    """Wrap functions that are to run at once, so that the calls of each can be told from the others'."""
    outer, branch = _BRANCH.get(), None
    wrapped: list[Callable[[], T]] = []
    for position, function in enumerate(functions):
        branch = _Branch((*(outer.path if outer else ()), position), branch)
        wrapped.append(partial(_run, branch, function))
    return wrapped


def _run(branch: _Branch, function: Callable[[], T]) -> T:
    token = _BRANCH.set(branch)
    try:
        return function()
    finally:
        branch.has_asked.set()
        _BRANCH.reset(token)


@dataclass
class Repeats:
    """Gives each of one forecast's equal calls a number of its own, counting from 0.

    Branches race for their numbers, so the journal keeps who won. Otherwise a forecast that is run again
    would get the same replies in another order, and a prompt that quotes them would change.
    """

    _lock: threading.Lock = field(default_factory=threading.Lock)
    _taken: dict[str, set[int]] = field(default_factory=partial(defaultdict, set))
    _asked: Counter[tuple[str, tuple[int | str, ...]]] = field(default_factory=Counter)
    _awaited: Counter[str] = field(default_factory=Counter)
    _last_awaited: _Branch | None = None

    def as_branch(self, call: Callable[[], T], written: str) -> Callable[[], T]:
        """Wrap an async call, whose thread may start at any time. `written` is how the code wrote it."""
        with self._lock:
            self._awaited[written] += 1
            self._last_awaited = _Branch(
                (digest(well_formed(written)), self._awaited[written]), self._last_awaited
            )
            return partial(_run, self._last_awaited, call)

    def number(self, request: str, journal: Journal, ttl_s: float | None) -> int:
        """Return the number of this call among those with the digest `request`."""
        branch = _BRANCH.get()
        if branch and branch.before and not branch.has_asked.is_set():
            # Branches that ask at once are numbered in their order, so that variants share later replies too.
            branch.before.has_asked.wait(_COURTESY_S)
        with self._lock:
            free = (number for number in count() if number not in self._taken[request])
            if branch:
                self._asked[request, branch.path] += 1
                place = f"{branch.path}/{self._asked[request, branch.path]}"
                free = (n for n in free if journal.take_turn(f"{request}/{n}", place, ttl_s))
            number = next(free)
            self._taken[request].add(number)
        if branch:
            branch.has_asked.set()
        return number
