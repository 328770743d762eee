"""The variant that answers live requests."""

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
class _Override:
    variant: Variant | None = None


@dataclass
class ServedVariant:
    """The variant that answers live requests. An operator can override it with no redeploy."""

    table: Table
    configured: Callable[[], Variant]
    reload: Callable[[Variant], Variant]
    """It finds a stored variant's forecaster on this machine."""
    _variant: Variant | None = None
    _read_at: float = float("-inf")

    def get(self, deadline: Deadline) -> Variant:
        """Return the stored override, or else the configured variant.

        The store is read at most every `REFRESH_S` seconds. While it fails, the last variant stays in use.
        """
        if time.monotonic() - self._read_at > REFRESH_S:
            lookup = deadline.within(deadline.remaining / 10)
            chosen = best_effort(self._stored, lookup, "reading the variant")
            if chosen:
                self._variant, self._read_at = (
                    chosen.variant and self.reload(chosen.variant),
                    time.monotonic(),
                )
        self._variant = self._variant or self.configured()
        return self._variant

    def refresh(self) -> None:
        """Have the next `get` read the store, and the forecaster's code, again."""
        self._read_at = float("-inf")

    def set(self, variant: Variant | None) -> None:
        """Store an override, or pass None to go back to the configured variant."""
        self.table.write(Put(*_ROW, {"record": encode(_Override(variant)).decode()}))
        self.refresh()

    def _stored(self) -> _Override:
        row = self.table.get(*_ROW)
        return decode(_Override, row.text("record")) if row else _Override()
