"""The journal: what each service sent, stored so that nothing is paid for twice.

Resuming a run, and sharing replies between variants, horizons and runs, are all this one mechanism.
It stores what a service sent and never the gate's verdict on it, so the gate runs on every read.

It only grows. A request's replies are its draws, numbered from 0, and none is ever replaced. A forecast reads
the first draw that is of use to it.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import count
from typing import Any, Generic, TypeVar
from weakref import WeakValueDictionary

from foresay.domain.errors import NotFound, ServiceError, StoreError
from foresay.domain.records import digest
from foresay.domain.reply import Reply, StopReason
from foresay.runtime.claims import make_once
from foresay.runtime.deadline import Deadline
from foresay.storage.cache import Cache, DryCache, Gap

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
    variant_name: str = ""
    has_other_horizons: bool = False


@dataclass(frozen=True, slots=True)
class Request:
    """A request for a model's reply."""

    digest: str
    limit: int
    """The most tokens that the reply may have. It is not in the digest, so that limits can share a reply."""
    ttl_s: float | None = None
    """How long to keep the reply. None keeps it for good."""


@dataclass(frozen=True, slots=True)
class Entry:
    """One draw: a stored reply, and how it came to be drawn."""

    reply: Reply
    bought_for: str
    scope: str
    attempt: int
    limit: int = 0
    """The limit on tokens that it was drawn under, or 0 if that was not recorded."""
    batch: str = ""
    """The label of the batch that it came in, if any."""
    draws_in_attempt: int = 1
    failed_forecaster: str = ""
    """Only entries from the first release set these two: it kept one draw, and noted failures on it."""

    def fits(self, limit: int) -> bool:
        """Return whether a call with this limit on tokens could have been given this reply."""
        written = self.reply.output_tokens
        if self.reply.stop is StopReason.CUT_OFF:
            return limit == (self.limit or written)
        return 0 < self.limit <= limit or (written or self.limit) <= limit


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
    key: str = ""
    """For a reply, the key of its draw."""


@dataclass(frozen=True, slots=True)
class _Moment:
    at: datetime


@dataclass(frozen=True, slots=True)
class _Owner:
    question_id: str


@dataclass(frozen=True, slots=True)
class _Turn:
    place: str


@dataclass(frozen=True, slots=True)
class _Useless:
    """Marks a draw that a variant could not use, with the first attempt in which it could not."""

    attempt: int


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


def mark_key(draw: str, variant_hash: str, variant_name: str, scope: str | None) -> str:
    """Return the key of a variant's mark on a draw that it could not use, in one scope or in any."""
    return f"useless#{digest(draw, variant_hash, variant_name, scope)}"


class Journal:
    """One forecast's view of the journal.

    With no scope, as at `/predict`, replies are remembered only until the forecast ends.
    """

    def __init__(self, cache: Cache, scope: JournalScope | None, reader: Reader) -> None:
        self.scope = scope
        self._cache = cache
        self.reader = reader
        self._seen: dict[str, Any] = {}
        self._replies: dict[str, dict[str, Entry]] = defaultdict(dict)
        # A dry run must not wait for a reply that a real forecast is buying.
        self._locks = _IN_FLIGHT if scope and not isinstance(cache, DryCache) else _KeyLocks()

    @property
    def keys(self) -> tuple[str, ...]:
        """The keys of all the records that this forecast has used."""
        return tuple(self._cache.keys)

    def event_key(self, what: str) -> str | None:
        """Return the key for something that this event saw once in this scope, or None with no scope."""
        return f"{what}#in#{digest(self.scope.name, self.reader.event_id)}" if self.scope else None

    def started_at(self, now: datetime) -> datetime:
        """Return the moment when this event first started in this scope."""
        key = self.event_key("clock")
        return self._first(_Moment, key, _Moment(now), SCOPED_TTL_S).at if key else now

    def take_turn(self, turn: str, place: str, ttl_s: float | None) -> bool:
        """Return whether a turn belongs to this place in the variant's code. The first to ask keeps it."""
        key = f"turn#{digest(self.reader.variant_hash, self.reader.event_id, turn)}"
        return not self.scope or self._first(_Turn, key, _Turn(place), ttl_s).place == place

    def _first(self, kind: type[T], key: str, record: T, ttl_s: float | None) -> T:
        """Return the first record that was ever offered for a key, which may be this one."""
        if key not in self._seen:
            self._seen[key] = self._cache.add(kind, key, record, ttl_s)
        kept: T = self._seen[key]
        return kept

    def read(
        self,
        kind: type[T],
        key: str,
        fetch: Callable[[], T],
        deadline: Deadline,
        *,
        ttl_s: float | None = None,
        cost: Callable[[T], int] | None = None,
    ) -> Found[T]:
        """Return the record stored under `key`, or else fetch and store it.

        A `ttl_s` of None keeps it for good, and 0 keeps it for this forecast alone. If `fetch` raises,
        nothing is stored, except that the later rounds of a batched run meet the same failure. `cost` is
        given for a record that is paid for, which only one process then fetches.
        """
        with self._locks.holding(key, deadline), self._repeating_failure(key):
            if key in self._seen:
                return Found(self._seen[key], stored=True)
            value = self._cache.get(kind, key) if ttl_s != 0 else None
            fetched: list[T] = []

            def fetch_here() -> T:
                fetched.append(fetch())
                return fetched[0]

            if value is None and ttl_s == 0:
                value = fetch_here()
            if value is None and cost and self.scope:
                value = make_once(self._cache, kind, key, fetch_here, deadline, ttl_s)
            if value is None:
                value = self._cache.add(kind, key, fetch_here(), ttl_s)
            self._seen[key] = value
            micros = self._share_of(key, cost(value) if cost else 0)
            return Found(value) if fetched else Found(value, stored=True, micros=micros)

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

    def reply(
        self, request: Request, draw: Callable[[], Reply], deadline: Deadline, *, sends: bool = True
    ) -> Found[Reply]:
        """Return the first stored reply that is of use to this forecast, or else draw and store one.

        `sends` is False where `draw` only puts the request off, so that no other process need wait for it.
        """
        drawn: list[Entry] = []

        def draw_here() -> Entry:
            drawn.append(self._entry(draw(), request))
            return drawn[-1]

        def buy(key: str) -> Entry | None:
            if not sends:
                return draw_here()
            return make_once(self._cache, Entry, key, draw_here, deadline, request.ttl_s)

        with self._locks.holding(self._key(request, 0), deadline):
            given = self._replies[request.digest]
            for key, entry in given.items():
                if entry.fits(request.limit):
                    return Found(entry.reply, stored=True, key=key)
            if not self.scope:
                key, entry = self._key(request, len(given)), draw_here()
            else:
                key, entry = self._choose(request, buy)
            given[key] = entry
        if not entry.reply.whole:
            self.reject(key, request.ttl_s)
        micros = self._share_of(key, entry.reply.cost_micros)
        if drawn and entry is drawn[-1]:
            return Found(entry.reply, key=key)
        return Found(entry.reply, stored=True, reused=entry.bought_for != self.buyer, micros=micros, key=key)

    def _choose(self, request: Request, buy: Callable[[str], Entry | None]) -> tuple[str, Entry]:
        """Go through a request's draws in order, buying the next when none is left, until one is of use."""
        assert self.scope
        in_scope, may_retry = 0, True
        last_resort: tuple[str, Entry] | None = None
        for key in (self._key(request, number) for number in count()):
            found = self._cache.look(Entry, key)
            lacking = found is Gap.MISSING or found is Gap.CLAIMED
            if lacking and last_resort:
                return last_resort
            entry = buy(key) if lacking else found
            if not (isinstance(entry, Entry) and entry.fits(request.limit)):
                continue
            in_scope += entry.scope == self.scope.name
            if in_scope >= DRAWS_PER_SCOPE:
                break
            if may_retry and not entry.reply.whole and entry.draws_in_attempt == 1:
                may_retry = False
                continue
            # Nobody can have failed on a draw that has only just been bought.
            mark = None if lacking else self._mark(key, entry)
            if mark is None or mark.attempt >= self.scope.attempt:
                break
            # The code may have been mended since it failed in another scope, so that buys no new draw.
            may_retry, last_resort = True, None if mark.attempt else (key, entry)
        assert isinstance(entry, Entry)
        return key, entry

    def deliver(self, request: Request, reply: Reply, batch: str) -> None:
        """Store a reply from the batch with this label as the request's next draw, unless it is stored."""
        entry = replace(self._entry(reply, request), batch=batch)
        for key in (self._key(request, number) for number in count()):
            found = self._cache.look(Entry, key)
            if found is Gap.MISSING:
                self._cache.fill(key, entry, request.ttl_s)
                found = self._cache.look(Entry, key)
            # The cache only logs a failed write. The batch must stay open until its replies are safe.
            if found is Gap.MISSING:
                raise StoreError("a batch's replies could not be stored in the journal")
            if isinstance(found, Entry) and found.batch == batch:
                return

    def reject(self, key: str, ttl_s: float | None = None) -> None:
        """Mark a draw as useless to this variant, so that its next attempt moves on to another."""
        if self.scope:
            self._cache.add(
                _Useless, self._mark_key(key, self.scope.name), _Useless(self.scope.attempt), ttl_s
            )
            self._cache.put(self._mark_key(key, None), _Useless(0), ttl_s)

    def _mark(self, key: str, entry: Entry) -> _Useless | None:
        """Return this variant's mark on a draw, if any. One that is only from another scope has attempt 0."""
        assert self.scope
        if entry.failed_forecaster and entry.scope == self.scope.name:
            return _Useless(entry.attempt)
        anywhere = self._cache.get(_Useless, self._mark_key(key, None))
        return anywhere and (self._cache.get(_Useless, self._mark_key(key, self.scope.name)) or anywhere)

    def _mark_key(self, key: str, scope: str | None) -> str:
        return mark_key(key, self.reader.variant_hash, self.reader.variant_name, scope)

    def _key(self, request: Request, number: int) -> str:
        """Return the key of a request's draw. Stored journals rely on draw 0 having no suffix."""
        salt = f"#{self.scope.name}" if self.scope and self.scope.fresh else ""
        return f"journal#{request.digest}{salt}{f'@{number}' if number else ''}"

    def _entry(self, reply: Reply, request: Request) -> Entry:
        scope = self.scope or JournalScope("")
        return Entry(reply, self.buyer, scope.name, scope.attempt, request.limit)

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
        return micros if self._first(_Owner, claim, mine, SCOPED_TTL_S) == mine else 0
