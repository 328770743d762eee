"""Declares the two parts of a store: blobs and a table. Both raise `StoreError` when they fail."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol, TypeVar

from foresay.domain.errors import FieldError, StoreError
from foresay.domain.records import decode, digest, encode

Fields = Mapping[str, str | int]

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")
MAX_INLINE_BYTES = 300_000

T = TypeVar("T")


class Blobs(Protocol):
    """Keeps whole files by key, such as `traces/ID.json`."""

    def put(self, key: str, data: bytes) -> None:
        """Store `data` under `key` in one step, so that a reader never sees part of it."""

    def get(self, key: str) -> bytes | None:
        """Return the bytes under `key`, or None if there are none."""

    def keys(self, prefix: str) -> Iterator[str]:
        """List in order the keys under `prefix`, which must end with a slash."""

    def sizes(self, prefix: str) -> dict[str, int]:
        """Return the bytes of each file under `prefix`, which must end with a slash."""

    def delete(self, key: str) -> None:
        """Remove a file, if it is there."""

    def upload(self, key: str, path: Path) -> None:
        """Store a file that is too large to hold in memory."""

    def local_copy(self, key: str, folder: Path) -> Path:
        """Return a path to read such a file at. If it is fetched, it replaces all that `folder` holds."""

    def location(self, key: str) -> str:
        """Return a key's path or s3:// address, to show to a user."""


@dataclass(frozen=True, slots=True)
class Row:
    """A row read from the table. A field that it lacks reads as 0 or as empty text."""

    key: str
    fields: Fields

    def number(self, name: str) -> int:
        return int(self.fields.get(name, 0))

    def text(self, name: str) -> str:
        return str(self.fields.get(name, ""))


@dataclass(frozen=True, slots=True)
class Put:
    """A change that creates or replaces a row, optionally only if a condition holds."""

    partition: str
    key: str
    fields: Fields
    ttl_s: float | None = None
    if_absent: bool = False
    """Write only if there is no such row. An expired row counts as absent."""
    if_equal: Fields = field(default_factory=dict)
    """Write only if the row has these values now."""


@dataclass(frozen=True, slots=True)
class Add:
    """A change that adds to a row's whole-number fields, which start at 0."""

    partition: str
    key: str
    amounts: Mapping[str, int]
    ceiling: tuple[str, int] | None = None
    """A field and its maximum. The write fails if the sum would exceed it."""
    ttl_s: float | None = None
    """When to clean the row up. Expiry may not reset the count, so put the period in a counter's key."""


@dataclass(frozen=True, slots=True)
class Delete:
    """A change that removes a row. With `if_present`, the write fails if the row is missing."""

    partition: str
    key: str
    if_present: bool = False


Change = Put | Add | Delete


class Table(Protocol):
    """Keeps small rows, ordered by key within a partition.

    Reads see every earlier write, and never return an expired row.
    """

    def get(self, partition: str, key: str) -> Row | None:
        """Return one row, or None if it is missing or has expired."""

    def rows(
        self,
        partition: str,
        *,
        prefix: str = "",
        after: str | None = None,
        descending: bool = False,
        limit: int | None = None,
    ) -> list[Row]:
        """Return the rows whose keys start with `prefix`, in order, resuming after the key `after`."""

    def lasting(self, prefix: str) -> Iterator[tuple[str, Row]]:
        """Yield each lasting row whose partition starts with `prefix`, with that partition. It is slow."""

    def compact(self) -> None:
        """Give back the room that deleted rows took up."""

    def write(self, *changes: Change) -> bool:
        """Make all the changes and return True, or make none and return False if a condition fails.

        One write takes at most 100 changes, each to a different row.
        """

    def write_each(self, changes: Sequence[Change]) -> None:
        """Make any number of unconditional changes, in order. A failure may leave only some made."""


@dataclass(frozen=True, slots=True)
class Store:
    """The blobs and the table that together hold all stored data."""

    blobs: Blobs
    table: Table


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


def is_name(text: str) -> bool:
    """Say whether text is a valid name for something stored, such as a run or a dataset."""
    return bool(_NAME.fullmatch(text))


def checked_name(name: str, field: str) -> str:
    """Return a user's name for a run or dataset, or raise `InputError` if it is unsafe in a path."""
    if not is_name(name):
        raise FieldError(
            field,
            f"{name[:80]!r} must be 1 to 64 letters, digits, dots, dashes or underscores,"
            " starting with a letter or digit",
        )
    return name
