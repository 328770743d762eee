"""The variant that live callers get. An operator can swap it in the store, with no redeploy."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from foresay.domain.records import decode, encode
from foresay.domain.variant import Variant
from foresay.live.service import best_effort
from foresay.runtime.deadline import Deadline
from foresay.storage.protocols import Put, Table

REFRESH_S = 30
_ROW = ("settings", "variant")


@dataclass(frozen=True, slots=True)
class _Choice:
    variant: Variant | None = None


@dataclass
class ServedVariant:
    table: Table
    configured: Callable[[], Variant]
    _variant: Variant | None = None
    _read_at: float = float("-inf")

    def get(self, deadline: Deadline) -> Variant:
        """While the store fails, the last variant read stays."""
        if time.monotonic() - self._read_at > REFRESH_S:
            chosen = best_effort(
                self._stored, deadline.within(deadline.remaining / 10), "reading the variant"
            )
            if chosen:
                self._variant, self._read_at = chosen.variant, time.monotonic()
        self._variant = self._variant or self.configured()
        return self._variant

    def set(self, variant: Variant | None) -> None:
        """None goes back to the configured one."""
        self.table.write(Put(*_ROW, {"record": encode(_Choice(variant)).decode()}))
        self._read_at = float("-inf")

    def _stored(self) -> _Choice:
        row = self.table.get(*_ROW)
        return decode(_Choice, row.text("record")) if row else _Choice()
