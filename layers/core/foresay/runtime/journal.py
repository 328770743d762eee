"""The journal: what each service sent, stored so that nothing is paid for twice.

Resuming a run, and sharing replies between variants, horizons and runs, are all this one mechanism.
It stores what a service sent and never the gate's verdict on it, so the gate runs on every read.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Generic, TypeVar
from weakref import WeakValueDictionary

from foresay.domain.errors import NotFound, ServiceError, StoreError
from foresay.domain.records import digest
from foresay.domain.reply import Reply
from foresay.runtime.deadline import Deadline
from foresay.storage.cache import Cache

DRAWS_PER_ATTEMPT = 2
DRAWS_PER_SCOPE = 6
SCOPED_TTL_S = 90 * 24 * 3600
_POLL_S = 0.05

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class JournalScope:
    """Work that may be done again and should then ask the same things, such as a run."""

    name: str
    attempt: int = 1
    """It rises with each resume. A reply that was of no use is drawn again in a later attempt."""
    fresh: bool = False
    """True reuses only the replies that were bought in this scope."""
    batched: bool = False
    """True if its forecasts are run again in each round of batches, and must then read the same things."""


@dataclass(frozen=True, slots=True)
class Reader:
    """The forecast that is reading the journal."""

    event_id: str
    question_id: str
    variant_hash: str
    forecaster: str
    """It identifies the code, so that a reply which one forecaster failed on stays free to others."""
    has_other_horizons: bool = False


@dataclass(frozen=True, slots=True)
class Entry:
    """A stored reply, and how it came to be drawn."""

    reply: Reply
    bought_for: str
    scope: str
    attempt: int
    draws_in_attempt: int = 1
    draws_in_scope: int = 1
    failed_forecaster: str = ""
    """The forecaster that could not use it, if any."""


@dataclass(frozen=True, slots=True)
class Found(Generic[T]):
    """A value that came from the journal or, failing that, from its service."""

    value: T
    stored: bool = False
    """True when the service was not called."""
    reused: bool = False
    """True when it is a reply that another forecast bought."""
    micros: int = 0
    """What it cost when it was bought, where that counts toward this forecast's cost."""


@dataclass(frozen=True, slots=True)
class _Moment:
    at: datetime


@dataclass(frozen=True, slots=True)
class _Owner:
    question_id: str


@dataclass(frozen=True, slots=True)
class _Failure:
    message: str
    status: int | None
    not_found: bool

    def error(self) -> ServiceError:
        return (NotFound if self.not_found else ServiceError)(self.message, status=self.status)


class _KeyLocks:
    """A lock for each key, so that a second caller waits for the reply that the first is buying."""

    def __init__(self) -> None:
        self._guard = threading.Lock()
        self._locks: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()

    @contextmanager
    def holding(self, key: str, deadline: Deadline) -> Iterator[None]:
        with self._guard:
            lock = self._locks.setdefault(key, threading.Lock())
        if not lock.acquire(blocking=False):
            # Where queueing is free the wait needs no limit: the holder has a deadline of its own.
            with deadline.queueing():
                while not lock.acquire(timeout=_POLL_S):
                    deadline.check()
        try:
            yield
        finally:
            lock.release()


_IN_FLIGHT = _KeyLocks()


class Journal:
    """One forecast's view of the journal.

    With no scope, as at `/predict`, replies are remembered only until the forecast ends.
    """

    def __init__(self, cache: Cache, scope: JournalScope | None, reader: Reader) -> None:
        self.scope = scope
        self._cache = cache
        self.reader = reader
        self._seen: dict[str, Any] = {}
        self._locks = _IN_FLIGHT if scope else _KeyLocks()

    def event_key(self, what: str) -> str | None:
        """Return the key for something that this event saw once in this scope, or None with no scope."""
        return f"{what}#in#{digest(self.scope.name, self.reader.event_id)}" if self.scope else None

    def started_at(self, now: datetime) -> datetime:
        """Return the moment when this event first started in this scope."""
        key = self.event_key("clock")
        return self._cache.add(_Moment, key, _Moment(now), SCOPED_TTL_S).at if key else now

    def read(
        self,
        kind: type[T],
        key: str,
        fetch: Callable[[], T],
        deadline: Deadline,
        *,
        ttl_s: float | None = None,
        cost: Callable[[T], int] = lambda value: 0,
    ) -> Found[T]:
        """Return the record stored under `key`, or else fetch and store it.

        A `ttl_s` of None keeps it for good, and 0 keeps it for this forecast alone. If `fetch` raises,
        nothing is stored, except that the later rounds of a batched run meet the same failure.
        """
        with self._locks.holding(key, deadline), self._repeating_failure(key):
            if key in self._seen:
                return Found(self._seen[key], stored=True)
            stored = self._cache.get(kind, key) if ttl_s != 0 else None
            value = fetch() if stored is None else stored
            if stored is None and ttl_s != 0:
                value = self._cache.add(kind, key, value, ttl_s)
            self._seen[key] = value
            micros = self._share_of(key, cost(value))
            return Found(value) if stored is None else Found(value, stored=True, micros=micros)

    @contextmanager
    def _repeating_failure(self, key: str) -> Iterator[None]:
        """Keep a read that failed from succeeding in a later round, which would change a paid prompt."""
        if not (self.scope and self.scope.batched):
            yield
            return
        failure_key = f"failed#{digest(self.scope.name, self.scope.attempt, self.reader.event_id, key)}"
        failure = self._cache.get(_Failure, failure_key)
        if failure:
            raise failure.error()
        try:
            yield
        except ServiceError as error:
            failure = _Failure(str(error), error.status, isinstance(error, NotFound))
            self._cache.put(failure_key, failure, SCOPED_TTL_S)
            raise

    def reply_key(self, request_digest: str) -> str:
        """Return the key of the reply to a request."""
        salt = f"#{self.scope.name}" if self.scope and self.scope.fresh else ""
        return f"journal#{request_digest}{salt}"

    def reply(
        self, key: str, draw: Callable[[], Reply], deadline: Deadline, *, ttl_s: float | None = None
    ) -> Found[Reply]:
        """Return the stored reply, or else draw and store one.

        In a scope, a reply that is cut off or refused is drawn again, a bounded number of times.
        """
        with self._locks.holding(key, deadline):
            if key in self._seen:
                return Found(self._seen[key], stored=True)
            if not self.scope:
                self._seen[key] = draw()
                return Found(self._seen[key])
            entry = stored = self._cache.get(Entry, key)
            while entry is None or self._should_draw_again(entry):
                entry = self._store(key, draw(), entry, ttl_s)
            self._seen[key] = entry.reply
            micros = self._share_of(key, entry.reply.cost_micros)
            if entry is not stored:
                return Found(entry.reply)
            return Found(entry.reply, stored=True, reused=entry.bought_for != self.buyer, micros=micros)

    def deliver(self, key: str, reply: Reply, ttl_s: float | None) -> None:
        """Store a reply from a batch, unless a usable one has been stored since it was asked for."""
        earlier = self._cache.get(Entry, key)
        if earlier is None or self._should_draw_again(earlier):
            self._store(key, reply, earlier, ttl_s)
            # The cache only logs a failed write. The batch must stay open until its replies are safe.
            if self._cache.get(Entry, key) == earlier:
                raise StoreError("a batch's replies could not be stored in the journal")

    def _store(self, key: str, reply: Reply, earlier: Entry | None, ttl_s: float | None = None) -> Entry:
        """Store a reply that has just been drawn, in place of the `earlier` one."""
        assert self.scope
        in_scope, in_attempt = self._draws(earlier) if earlier else (0, 0)
        entry = Entry(reply, self.buyer, self.scope.name, self.scope.attempt, in_attempt + 1, in_scope + 1)
        self._cache.put(key, entry, ttl_s)
        return entry

    def _should_draw_again(self, entry: Entry) -> bool:
        """Return whether a stored reply is of no use to this forecast and another draw is allowed."""
        in_scope, in_attempt = self._draws(entry)
        if in_scope >= DRAWS_PER_SCOPE:
            return False
        if not entry.reply.whole:
            return in_attempt < DRAWS_PER_ATTEMPT
        return entry.failed_forecaster == self.reader.forecaster and not in_attempt

    def reject(self, key: str, ttl_s: float | None = None) -> None:
        """Note that this forecaster failed on a reply, so that its next attempt draws another."""
        entry = self._cache.get(Entry, key) if self.scope else None
        if not (self.scope and entry):
            return
        in_scope, in_attempt = self._draws(entry)
        rejected = replace(
            entry,
            scope=self.scope.name,
            attempt=self.scope.attempt,
            draws_in_attempt=max(1, in_attempt),
            draws_in_scope=max(1, in_scope),
            failed_forecaster=self.reader.forecaster,
        )
        self._cache.put(key, rejected, ttl_s)

    def _draws(self, entry: Entry) -> tuple[int, int]:
        """Return how often this request has been drawn in this scope, and in this attempt."""
        if not self.scope or entry.scope != self.scope.name:
            return 0, 0
        return entry.draws_in_scope, entry.draws_in_attempt if entry.attempt == self.scope.attempt else 0

    @property
    def buyer(self) -> str:
        """What identifies this forecast, in every attempt at it, as the one that paid for something."""
        return digest(self.scope and self.scope.name, self.reader.variant_hash, self.reader.question_id)

    def _share_of(self, key: str, micros: int) -> int:
        """Return this forecast's share of a cost. Of a question's horizons, only the first bears it."""
        if not (self.scope and micros):
            return 0
        if not self.reader.has_other_horizons:
            return micros
        mine = _Owner(self.reader.question_id)
        claim = f"counted#{digest(self.scope.name, self.reader.variant_hash, key)}"
        return micros if self._cache.add(_Owner, claim, mine, SCOPED_TTL_S) == mine else 0
