"""Caches records in the table, moving any that is too large for a row into a blob."""

import logging
from typing import TypeVar

from foresay.domain.errors import StoreError
from foresay.domain.records import decode, digest, encode
from foresay.storage.protocols import Fields, Put, Row, Store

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


class Cache:
    """Keeps records by key. Storage errors are logged and never raised, so they cannot fail a forecast."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def get(self, kind: type[T], key: str) -> T | None:
        """Return the record under `key`, or None if it is missing, expired or unreadable."""
        try:
            row = self._store.table.get(f"cache#{key}", "value")
            return from_row(self._store, kind, row) if row else None
        except StoreError as error:
            log.warning("the cache could not be read: %s", error)
            return None

    def put(self, key: str, record: object, ttl_s: float | None = None) -> None:
        """Keep a record for `ttl_s` seconds, or for good if that is None."""
        self._write(key, record, ttl_s, if_absent=False)

    def add(self, kind: type[T], key: str, record: T, ttl_s: float | None = None) -> T:
        """Keep a record unless another writer was first, and return whichever is kept."""
        if self._write(key, record, ttl_s, if_absent=True):
            return record
        first = self.get(kind, key)
        if first is None:
            self.put(key, record, ttl_s)
        return record if first is None else first

    def _write(self, key: str, record: object, ttl_s: float | None, *, if_absent: bool) -> bool:
        """Return False only if `if_absent` is set and the key is taken."""
        try:
            fields = to_fields(self._store, record, "cache/kept" if ttl_s is None else "cache/expiring")
            return self._store.table.write(Put(f"cache#{key}", "value", fields, ttl_s, if_absent))
        except StoreError as error:
            log.warning("the cache could not be written: %s", error)
            return True


class DryCache(Cache):
    """Reads another cache, and keeps what is written to it in memory, so that the store does not change."""

    def __init__(self, cache: Cache) -> None:
        super().__init__(cache._store)
        self._written: dict[str, bytes] = {}

    def get(self, kind: type[T], key: str) -> T | None:
        return decode(kind, self._written[key]) if key in self._written else super().get(kind, key)

    def _write(self, key: str, record: object, ttl_s: float | None, *, if_absent: bool) -> bool:
        if if_absent and self.get(type(record), key) is not None:
            return False
        self._written[key] = encode(record)
        return True
