"""Caches records in the table, moving any that is too large for a row into a blob."""

import logging
from enum import Enum, auto
from typing import TypeVar

from foresay.domain.errors import StoreError
from foresay.domain.records import decode, digest, encode
from foresay.storage.protocols import Fields, Put, Row, Store

PARTITION = "cache#"
"""How the partition of each record begins. Its key follows."""
MAX_INLINE_BYTES = 300_000

T = TypeVar("T")
log = logging.getLogger(__name__)


def to_fields(store: Store, record: object, folder: str) -> Fields:
    """Encode a record as a row's fields. A large record is written to `folder`, and the row points to it."""
    stored = encode(record)
    if len(stored) <= MAX_INLINE_BYTES:
        return {"record": stored.decode()}
    key = f"{folder}/{digest(stored)}.json"
    store.blobs.put(key, stored)
    return {"blob": key}


def from_row(store: Store, kind: type[T], row: Row) -> T:
    """Decode the record that `to_fields` stored, reading its blob if it has one."""
    stored = row.text("record") or store.blobs.get(row.text("blob"))
    if stored is None:
        raise StoreError(f"{store.blobs.location(row.text('blob'))} is missing")
    return decode(kind, stored)


class Gap(Enum):
    """Why a key gives no record."""

    MISSING = auto()
    CLAIMED = auto()
    """Some process is making the record."""
    DAMAGED = auto()


class Cache:
    """Keeps records by key. Storage errors are logged and never raised, so they cannot fail a forecast."""

    def __init__(self, store: Store) -> None:
        self._store = store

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
            return from_row(self._store, kind, row)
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
        return self._store.table.get(PARTITION + key, "value")

    def _write(
        self, key: str, content: object, ttl_s: float | None, *, if_absent: bool = False, holder: str = ""
    ) -> bool:
        """Write a record, or a claim's fields. Return False only if a condition does not hold."""
        try:
            folder = "cache/kept" if ttl_s is None else "cache/expiring"
            fields = content if isinstance(content, dict) else to_fields(self._store, content, folder)
            expected = {"holder": holder} if holder else {}
            return self._store.table.write(Put(PARTITION + key, "value", fields, ttl_s, if_absent, expected))
        except StoreError as error:
            log.warning("the cache could not be written: %s", error)
            return True


class DryCache(Cache):
    """Reads another cache, and keeps what is written to it in memory, so that the store does not change.

    The key of each record that it reads is added to `found`. If `empty`, it reads none.
    """

    def __init__(self, cache: Cache, found: list[str], *, empty: bool = False) -> None:
        super().__init__(cache._store)
        self._empty = empty
        self._found = found
        self._written: dict[str, Row] = {}

    def _row(self, key: str) -> Row | None:
        row = self._written.get(key)
        if not (row or self._empty) and (row := super()._row(key)):
            self._found.append(key)
        return None if row and row.text("holder") else row

    def _write(
        self, key: str, content: object, ttl_s: float | None, *, if_absent: bool = False, holder: str = ""
    ) -> bool:
        if if_absent and self._row(key):
            return False
        if not isinstance(content, dict):
            self._written[key] = Row(key, {"record": encode(content).decode()})
        return True


class NotingCache(Cache):
    """Passes everything on to another cache, and notes the key of each record that is read or written."""

    def __init__(self, cache: Cache) -> None:
        super().__init__(cache._store)
        self._cache = cache
        self.keys: dict[str, None] = {}

    def _row(self, key: str) -> Row | None:
        row = self._cache._row(key)
        if row:
            self.keys[key] = None
        return row

    def _write(
        self, key: str, content: object, ttl_s: float | None, *, if_absent: bool = False, holder: str = ""
    ) -> bool:
        self.keys[key] = None
        return self._cache._write(key, content, ttl_s, if_absent=if_absent, holder=holder)
