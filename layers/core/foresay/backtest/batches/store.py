"""Stores what a batched run needs between its rounds, so that any process can carry it on."""

import secrets
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from foresay.backtest.records import RunManifest
from foresay.backtest.store import RunStore, Slot
from foresay.domain.errors import StoreError
from foresay.domain.records import encode
from foresay.forecasting.deferral import DeferredCall, WantedReply
from foresay.llm.chat import ChatRequest
from foresay.runtime.journal import SCOPED_TTL_S, Request
from foresay.storage.protocols import Add, Delete, Put, Row, Store, from_row, to_fields

TRIES = 3
"""How many batches a request is sent in before it counts as a failed call."""
_PAGE = 200


@dataclass(frozen=True, slots=True)
class Item:
    """One request of a batch: the reply that is wanted, and the slot of the forecast that pays for it."""

    wanted: WantedReply
    slot: Slot


@dataclass(frozen=True, slots=True)
class QueuedRequest:
    """A request that is waiting to be sent."""

    item: Item
    chat: ChatRequest


@dataclass(frozen=True, slots=True)
class BatchContents:
    """The requests that a batch was sent with."""

    items: tuple[Item, ...]


@dataclass(frozen=True, slots=True)
class Waiting:
    """A forecast that has begun and is waiting for replies."""

    attempt: int
    digests: tuple[str, ...]
    rounds: int
    """How many times it has asked for something new."""
    wasted_rounds: int
    """How many times it ignored a reply that it had asked for."""
    room_micros: int
    """The room under the cap that is kept for it."""


@dataclass(frozen=True, slots=True)
class BatchRound:
    """What the workers left to do in the latest round."""

    number: int = 0
    waiting: int = 0
    held_back: int = 0
    """How many forecasts were not begun, since the cap had no room to finish them."""
    kept_micros: int = 0
    """The room under the cap that the waiting forecasts need."""


class BatchStore:
    """Reads and writes one run's queue of requests, its waiting forecasts and its rounds."""

    def __init__(self, store: Store, run: RunManifest) -> None:
        self._store, self._table, self._runs, self._run = store, store.table, RunStore(store), run
        self._queue, self._waiting, self._paid, self._failed, self._counts = (
            f"{name}#{run.run_id}" for name in ("queue", "waiting", "paid", "failed", "run")
        )

    # The queue. Each round fills it anew, so dropping a request from it is always safe.

    def enqueue(self, call: DeferredCall, slot: Slot) -> None:
        """Queue a request, unless another forecast has queued the same one."""
        fields = to_fields(self._store, QueuedRequest(Item(call.wanted, slot), call.chat), self._folder)
        self._table.write(Put(self._queue, call.wanted.digest, fields, SCOPED_TTL_S, if_absent=True))

    def queued(self) -> Iterator[QueuedRequest]:
        """Yield the queued requests, reading a page at a time."""
        rows = self._table.rows(self._queue, limit=_PAGE)
        while rows:
            yield from (from_row(self._store, QueuedRequest, row) for row in rows)
            rows = self._table.rows(self._queue, after=rows[-1].key, limit=_PAGE)

    def dequeue(self, digests: Sequence[str]) -> None:
        self._table.write_each([Delete(self._queue, digest) for digest in digests])

    def clear_queue(self) -> None:
        self.dequeue([request.item.wanted.digest for request in self.queued()])

    # Batches.

    def save_contents(self, label: str, items: Sequence[Item]) -> None:
        self._runs.put_file(self._run.run_id, _contents_file(label), encode(BatchContents(tuple(items))))

    def contents(self, label: str) -> tuple[Item, ...]:
        contents = self._runs.record(BatchContents, self._run.run_id, _contents_file(label))
        if contents is None:
            raise StoreError(f"{self._runs.location(self._run.run_id, _contents_file(label))} is missing")
        return contents.items

    def note_failure(self, request: Request, why: str, *, final: bool) -> bool:
        """Count a try that gave no reply, and return whether the request is now given up."""
        key = self._failure_key(request)
        earlier = self._table.get(self._failed, key) or Row(key, {})
        tries = TRIES if final else earlier.number("tries") + 1
        self._table.write(Put(self._failed, key, {"tries": tries, "why": why}, SCOPED_TTL_S))
        return tries >= TRIES

    def failure_of(self, request: Request) -> str:
        """Say why this attempt at the run has given a request up, or return "" if it has not."""
        row = self._table.get(self._failed, self._failure_key(request))
        return row.text("why") if row and row.number("tries") >= TRIES else ""

    # Forecasts that have begun.

    def waiting(self, chunk: int) -> dict[Slot, Waiting]:
        """Return the forecasts of one chunk that this attempt has left waiting."""
        rows = self._table.rows(self._waiting, prefix=Slot.prefix(chunk))
        found = {Slot.from_key(row.key): from_row(self._store, Waiting, row) for row in rows}
        return {slot: each for slot, each in found.items() if each.attempt == self._run.attempt}

    def set_waiting(self, slot: Slot, waiting: Waiting) -> None:
        self._table.write(
            Put(self._waiting, slot.key, to_fields(self._store, waiting, self._folder), SCOPED_TTL_S),
            Add(self._counts, "round", {"waiting": 1, "kept": waiting.room_micros}),
        )

    def add_paid(self, micros: Mapping[Slot, int], label: str | None = None) -> None:
        """Record what unfinished forecasts have paid. A second record with the same label replaces it."""
        label = label or secrets.token_hex(4)
        amounts = {f"{slot.key}/{label}": amount for slot, amount in micros.items() if amount}
        self._table.write_each([Put(self._paid, k, {"micros": v}, SCOPED_TTL_S) for k, v in amounts.items()])

    def has_paid(self) -> bool:
        """Return whether any unfinished forecast has paid for something."""
        return bool(self._table.rows(self._paid, limit=1))

    def paid(self, slot: Slot) -> int:
        """Return what a forecast has paid in earlier rounds, for searches and for its part of batches."""
        return sum(row.number("micros") for row in self._table.rows(self._paid, prefix=f"{slot.key}/"))

    def finish(self, slot: Slot) -> None:
        """Forget a forecast's rounds, now that it is stored."""
        paid = [Delete(self._paid, row.key) for row in self._table.rows(self._paid, prefix=f"{slot.key}/")]
        self._table.write_each([Delete(self._waiting, slot.key), *paid])

    # Rounds.

    def round(self) -> BatchRound:
        """Return this attempt's latest round, which has the number 0 before the first."""
        row = self._table.get(self._counts, "round")
        if row is None or row.number("attempt") != self._run.attempt:
            return BatchRound()
        return BatchRound(*map(row.number, ("number", "waiting", "held_back", "kept")))

    def begin_round(self, number: int, room_micros: int) -> None:
        """Start a round in which new forecasts may take `room_micros` between them."""
        fields = {"attempt": self._run.attempt, "number": number, "overdrawn": -room_micros}
        self._table.write(Put(self._counts, "round", fields))

    def take_room(self, micros: int) -> bool:
        """Take room for a new forecast, or count it as held back. Any room at all admits one more."""
        if self._table.write(Add(self._counts, "round", {"overdrawn": micros}, ("overdrawn", micros))):
            return True
        self._table.write(Add(self._counts, "round", {"held_back": 1}))
        return False

    def limit_requests(self, most: int) -> None:
        """Send at most this many requests in each later round."""
        self._table.write(Put(self._counts, "limit", {"requests": most}))

    def most_requests(self) -> int | None:
        """Return how many requests a round may send, or None if no batch was refused as too large."""
        row = self._table.get(self._counts, "limit")
        return row.number("requests") if row else None

    def return_room(self, micros: int) -> None:
        self._table.write(Add(self._counts, "round", {"overdrawn": -micros}))

    # Failures to reach the vendor.

    def count_failed_step(self) -> int:
        """Count one more failed step in a row, and return the count."""
        self._table.write(Add(self._counts, self._failed_steps_key, {"count": 1}))
        row = self._table.get(self._counts, self._failed_steps_key)
        return row.number("count") if row else 1

    def clear_failed_steps(self) -> None:
        self._table.write(Delete(self._counts, self._failed_steps_key))

    @property
    def _failed_steps_key(self) -> str:
        return f"trouble/{self._run.attempt}"

    @property
    def _folder(self) -> str:
        return self._runs.key(self._run.run_id, "large")

    def _failure_key(self, request: Request) -> str:
        return f"{self._run.attempt}/{request.digest}/{request.limit}"


def cost_by_slot(items: Sequence[Item], costs: Mapping[str, int]) -> dict[Slot, int]:
    """Add up the costs of a batch's replies, given by digest, for each forecast that pays."""
    totals: Counter[Slot] = Counter()
    for item in items:
        totals[item.slot] += costs.get(item.wanted.digest, 0)
    return totals


def _contents_file(label: str) -> str:
    return f"large/batch-{label}.json"
