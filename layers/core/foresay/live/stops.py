"""Remembers what stopped a scheduled forecaster. It leaves no trace, so the dashboard would not know."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from foresay.domain.diagnosis import Diagnosis, diagnose
from foresay.domain.errors import FatalError, StoreError
from foresay.domain.forecast import Reason
from foresay.domain.records import decode, digest, encode
from foresay.storage.protocols import Delete, Put, Table

_PARTITION = "live#stops"
_KEPT_S = 2 * 86_400


@dataclass(frozen=True, slots=True)
class Stop:
    """The latest failure of one variant at one venue, such as a refused key."""

    venue: str
    variant: str
    at: datetime
    diagnosis: Diagnosis


@dataclass(frozen=True, slots=True)
class Stops:
    """The stops that no later forecast has followed. A store that fails loses them, and stops nothing."""

    table: Table

    def add(self, venue: str, variant: str, at: datetime, error: FatalError) -> None:
        """Record that an error stopped a variant."""
        found = diagnose([reason for reason in Reason if reason == error.code], str(error), error.setting)
        if found:
            record = {"record": encode(Stop(venue, variant, at, found)).decode()}
            with suppress(StoreError):
                self.table.write(Put(_PARTITION, digest(venue, variant), record, _KEPT_S))

    def clear(self, venue: str, variant: str) -> None:
        """Record that a variant has forecast again."""
        with suppress(StoreError):
            self.table.write(Delete(_PARTITION, digest(venue, variant)))

    def current(self) -> list[Stop]:
        """Return them all."""
        return [decode(Stop, row.text("record")) for row in self.table.rows(_PARTITION)]
