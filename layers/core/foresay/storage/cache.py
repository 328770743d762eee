"""Keeps records by key in the table, for the journal."""

import logging
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TypeVar

from foresay.domain.errors import StoreError
from foresay.domain.records import encode
from foresay.storage.protocols import Put, Row, Store, from_row, to_fields

PARTITION = "cache#"
"""How the partition of each record begins. Its key follows."""

T = TypeVar("T")
log = logging.getLogger(__name__)


class Gap(Enum):
    """Why a key gives no record."""

    MISSING = auto()
    CLAIMED = auto()
    """Some process is making the record."""
    DAMAGED = auto()


@dataclass
class Cache:
    """Keeps records by key. Storage errors are logged and never raised, so they cannot fail a forecast."""

    store: Store
    keys: dict[str, None] = field(default_factory=dict, init=False)
    """The key of each record that it has read or written. Each forecast has a cache of its own."""

    def get(self, kind: type[T], key: str) -> T | None:
        """Return the record under `key`, or None if it is missing, expired or unreadable."""
        found = self.look(kind, key)
        return None if isinstance(found, Gap) else found

    def look(self, kind: type[T], key: str) -> T | Gap:
        """Return the record under `key`, or why there is none."""
        row = None
        try:
            row = self._row(key)
            if row is None or row.text("holder"):
                return Gap.CLAIMED if row else Gap.MISSING
            return from_row(self.store, kind, row)
        except StoreError as error:
            log.warning("the cache could not be read: %s", error)
            return Gap.DAMAGED if row else Gap.MISSING

    def put(self, key: str, record: object, ttl_s: float | None = None) -> None:
        """Keep a record for `ttl_s` seconds, or for good if that is None."""
        self._write(key, record, ttl_s)

    def add(self, kind: type[T], key: str, record: T, ttl_s: float | None = None) -> T:
        """Keep a record unless another writer was first, and return whichever is kept."""
        if self.fill(key, record, ttl_s):
            return record
        first = self.get(kind, key)
        if first is None:
            self.put(key, record, ttl_s)
        return record if first is None else first

    def fill(self, key: str, record: object, ttl_s: float | None, holder: str | None = None) -> bool:
        """Keep a record if its key is free or is claimed by `holder`, and return whether it was."""
        if holder and self._write(key, record, ttl_s, holder=holder):
            return True
        return self._write(key, record, ttl_s, if_absent=True)

    def claim(self, key: str, holder: str, seconds: float) -> bool:
        """Claim a free key for some seconds, and return whether it was free."""
        return self._write(key, {"holder": holder}, seconds, if_absent=True)

    def renew(self, key: str, holder: str, seconds: float) -> None:
        """Make a claim end in `seconds`, if `holder` still has it."""
        self._write(key, {"holder": holder}, seconds, holder=holder)

    def _row(self, key: str) -> Row | None:
        row = self.store.table.get(PARTITION + key, "value")
        if row:
            self.keys[key] = None
        return row

    def _write(
        self, key: str, content: object, ttl_s: float | None, *, if_absent: bool = False, holder: str = ""
    ) -> bool:
        """Write a record, or a claim's fields. Return False only if a condition does not hold."""
        self.keys[key] = None
        try:
            folder = "cache/kept" if ttl_s is None else "cache/expiring"
            fields = content if isinstance(content, dict) else to_fields(self.store, content, folder)
            expected = {"holder": holder} if holder else {}
            return self.store.table.write(Put(PARTITION + key, "value", fields, ttl_s, if_absent, expected))
        except StoreError as error:
            log.warning("the cache could not be written: %s", error)
            return True


@dataclass
class DryCache(Cache):
    """Reads the store, and keeps what is written in memory, so that the store does not change."""

    found: list[str]
    """The key of each record that it has read from the store."""
    empty: bool = False
    """True reads nothing from the store."""
    _written: dict[str, Row] = field(default_factory=dict, init=False)

    def _row(self, key: str) -> Row | None:
        row = self._written.get(key)
        if not (row or self.empty) and (row := super()._row(key)):
            self.found.append(key)
        return None if row and row.text("holder") else row

    def _write(
        self, key: str, content: object, ttl_s: float | None, *, if_absent: bool = False, holder: str = ""
    ) -> bool:
        self.keys[key] = None
        if if_absent and self._row(key):
            return False
        if not isinstance(content, dict):
            self._written[key] = Row(key, {"record": encode(content).decode()})
        return True
