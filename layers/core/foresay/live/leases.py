"""Leases let one worker at a time make a paid forecast, and store how far it got."""

import logging
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from foresay.domain.errors import ForesayError, Notice, StoreError, WarningCodes, keep_codes
from foresay.domain.forecast import Forecast, Status
from foresay.domain.question import Question, Supplied
from foresay.domain.records import digest
from foresay.domain.times import Clock
from foresay.domain.trace import Origin
from foresay.storage.protocols import Put, Store, from_row, to_fields

# Longer than a forecast and the calls around it can take.
LEASE_S = 480
_KEPT_S = 90 * 24 * 3600
MAX_PAID_TRIES = 4
# An hour's outage can use those up, so a fallback then gets one more try this often.
_LATER_TRIES_EVERY = timedelta(days=1)
# After this long, newer prices and news are worth more than the replies already bought.
_INPUTS_FRESH_FOR = timedelta(hours=6)

log = logging.getLogger(__name__)


class Busy(ForesayError):
    """Another worker holds the lease."""

    code = "busy"


@dataclass(frozen=True, slots=True)
class Inputs:
    """What a forecast was asked, kept so that a repair can ask the same."""

    question: Question
    supplied: Supplied
    origin: Origin
    at: datetime
    warnings: tuple[Notice, ...] = ()
    warning_codes: WarningCodes = ()

    def __post_init__(self) -> None:
        keep_codes(self)

    @property
    def scope(self) -> str:
        """The name under which the journal keeps its research. Variants of the same hour share it."""
        return f"{self.origin}/{self.question.id}/{self.at:%Y-%m-%dT%H}"


@dataclass(frozen=True, slots=True)
class Checkpoint:
    """How far the work on one forecast has got. The next holder of the lease resumes from it."""

    asking: bool = False
    """True while a paid call is running. If it is already true when the lease is taken, the last
    worker died: do not pay again."""
    forecast: Forecast | None = None
    finished_for: str | None = None
    """The agent that the forecast was submitted as, or the variant that made a shadow forecast."""
    inputs: Inputs | None = None
    tries: int = 0
    paid_tries: int = 0
    paid_at: datetime | None = None
    """When the latest paid try began."""

    @property
    def fell_back(self) -> bool:
        """Whether the stored forecast is a fallback."""
        return self.forecast is not None and self.forecast.status is Status.FALLBACK

    def recent_inputs(self, now: datetime) -> Inputs | None:
        """Return what the last try asked, unless that is too old to ask again."""
        return self.inputs if self.inputs and now - self.inputs.at < _INPUTS_FRESH_FOR else None

    def is_stale(self, now: datetime) -> bool:
        """Return whether the stored forecast is too old to be sent as today's."""
        made_at = self.forecast.as_of if self.forecast else None
        return made_at is not None and now - made_at >= _INPUTS_FRESH_FOR

    def needs_repair(self, now: datetime) -> bool:
        """Return whether a later pass should try to improve the stored forecast.

        A degraded one is repaired only while that costs no more than the calls that it lacks.
        """
        if not (self.forecast and self.forecast.worth_retrying):
            return False
        if self.paid_tries >= MAX_PAID_TRIES:
            return self.fell_back and (not self.paid_at or now - self.paid_at >= _LATER_TRIES_EVERY)
        return self.fell_back or self.recent_inputs(now) is not None


@dataclass
class Lease:
    """One worker's exclusive claim on a piece of work. It expires at `until`, in Unix seconds."""

    leases: "Leases"
    name: str
    holder: str
    until: int
    checkpoint: Checkpoint

    def save(self, checkpoint: Checkpoint) -> None:
        """Store the checkpoint now. Raises `Busy` if another worker has taken the lease."""
        if not self.leases.write(replace(self, checkpoint=checkpoint), self.holder):
            raise Busy("another pass has taken it over")
        self.checkpoint = checkpoint


@dataclass
class Leases:
    """Takes and releases leases, which are rows in the store's table."""

    store: Store
    clock: Clock

    def peek(self, name: str) -> Checkpoint:
        """Return the stored checkpoint without taking the lease."""
        row = self.store.table.get(*_row_key(name))
        return from_row(self.store, Checkpoint, row) if row else Checkpoint()

    @contextmanager
    def hold(self, name: str, *, take_over: bool = False) -> Iterator[Lease]:
        """Take the lease for a `with` block, and store its checkpoint when the block ends.

        Raises `Busy` if another worker holds it. `take_over` is for a caller who knows that no other
        worker is alive.
        """
        row, now = self.store.table.get(*_row_key(name)), int(self.clock.now().timestamp())
        checkpoint = from_row(self.store, Checkpoint, row) if row else Checkpoint()
        lease = Lease(self, name, uuid.uuid4().hex, now + LEASE_S, checkpoint)
        is_held = row and row.number("until") > now and not take_over
        if is_held or not self.write(lease, row.text("holder") if row else None):
            raise Busy("another pass is working on it")
        try:
            yield lease
        finally:
            try:
                # A new holder id stops a worker that read the row earlier from taking the lease.
                self.write(replace(lease, holder=uuid.uuid4().hex, until=0), lease.holder)
            except StoreError as error:
                log.warning("the lease on %s was not released, and will expire: %s", name, error)

    def write(self, lease: Lease, held_by: str | None) -> bool:
        """Store the lease if its row still belongs to `held_by`, and return whether it was stored."""
        checkpoint = to_fields(self.store, lease.checkpoint, "live/slips")
        fields = {"holder": lease.holder, "until": lease.until, **checkpoint}
        expected = {"holder": held_by} if held_by else {}
        return self.store.table.write(Put(*_row_key(lease.name), fields, _KEPT_S, not held_by, expected))


def _row_key(name: str) -> tuple[str, str]:
    return f"lease#{digest(name)}", "value"
