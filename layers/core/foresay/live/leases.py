"""One worker at a time on a piece of paid work, and what that work has come to so far."""

import logging
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from foresay.domain.errors import ForesayError, StoreError
from foresay.domain.forecast import Forecast, Status
from foresay.domain.records import digest
from foresay.domain.times import Clock
from foresay.storage.cache import from_row, to_fields
from foresay.storage.protocols import Put, Store

# Longer than a forecast and the calls around it can take.
LEASE_S = 480
_KEPT_S = 90 * 24 * 3600

log = logging.getLogger(__name__)


class Busy(ForesayError):
    code = "busy"


@dataclass(frozen=True, slots=True)
class Checkpoint:
    asking: bool = False
    """Set while a forecast is being made. Found set, it was paid for and lost."""
    forecast: Forecast | None = None
    finished_for: str | None = None
    """The agent or variant for which nothing is left to do."""

    @property
    def fell_back(self) -> bool:
        return self.forecast is not None and self.forecast.status is Status.FALLBACK


@dataclass
class Lease:
    leases: "Leases"
    name: str
    holder: str
    until: int
    checkpoint: Checkpoint

    def note(self, checkpoint: Checkpoint) -> None:
        if not self.leases.write(replace(self, checkpoint=checkpoint), self.holder):
            raise Busy("another pass has taken it over")
        self.checkpoint = checkpoint


@dataclass
class Leases:
    store: Store
    clock: Clock

    def peek(self, name: str) -> Checkpoint:
        row = self.store.table.get(*_address(name))
        return from_row(self.store, Checkpoint, row) if row else Checkpoint()

    @contextmanager
    def hold(self, name: str) -> Iterator[Lease]:
        """Raises `Busy` while someone else holds it. Whatever `checkpoint` then is, is stored on leaving."""
        row, now = self.store.table.get(*_address(name)), int(self.clock.now().timestamp())
        checkpoint = from_row(self.store, Checkpoint, row) if row else Checkpoint()
        lease = Lease(self, name, uuid.uuid4().hex, now + LEASE_S, checkpoint)
        if (row and row.number("until") > now) or not self.write(lease, row.text("holder") if row else None):
            raise Busy("another pass is working on it")
        try:
            yield lease
        finally:
            try:
                # Under a new name, so that nobody can take it on a reading from before this write.
                self.write(replace(lease, holder=uuid.uuid4().hex, until=0), lease.holder)
            except StoreError as error:
                log.warning("the lease on %s was not released, and will expire: %s", name, error)

    def write(self, lease: Lease, held_by: str | None) -> bool:
        fields = {
            "holder": lease.holder,
            "until": lease.until,
            **to_fields(self.store, lease.checkpoint, "live/slips"),
        }
        expected = {"holder": held_by} if held_by else {}
        return self.store.table.write(Put(*_address(lease.name), fields, _KEPT_S, not held_by, expected))


def _address(name: str) -> tuple[str, str]:
    return f"lease#{digest(name)}", "value"
