"""Stores what finished forecasts bought and how many tokens they used, for later estimates to read.

A reply's key in the journal depends on the search results in its prompt, so an estimate cannot look it up.
A receipt stands in for it, and names the purchase by its question and the settings that decide it.
"""

import logging
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from foresay.domain.errors import StoreError
from foresay.domain.records import decode, digest, encode
from foresay.runtime.journal import SCOPED_TTL_S
from foresay.storage.protocols import Put, Table

_USAGE = "usage"

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Subject:
    """A question at one cutoff, with all of its horizons."""

    partition: str
    """Receipts are read a partition at a time: the cutoff's month, or the id of a live run."""
    digest: str


@dataclass(frozen=True, slots=True)
class CallUsage:
    """The tokens that one model call used, beside those that an estimate assumes."""

    model: str
    kind: str
    """Calls of one kind are alike in their role, effort and sources."""
    read: int
    assumed_read: int
    written: int
    assumed_written: int


@dataclass(frozen=True, slots=True)
class Usage:
    """What one forecast used."""

    calls: tuple[CallUsage, ...]
    needed: dict[str, bool]
    """For each search or call that it might have done without, whether it was made."""


class ReceiptStore:
    """Reads and writes receipts, and a sample of recent usage."""

    def __init__(self, table: Table) -> None:
        self._table = table

    def add(self, subject: Subject, keys: list[str], usage: Usage, settings: str, *, lasting: bool) -> None:
        """Note that these purchases need not be made again. A failure is logged, and fails no forecast."""
        receipt = f"{subject.digest}/{digest(keys)[:12]}"
        ttl_s = None if lasting else SCOPED_TTL_S
        changes = [Put(f"receipts#{subject.partition}", receipt, {"keys": " ".join(keys)}, ttl_s)]
        if usage.calls:
            # Two hexadecimal digits give each variant 256 rows, which newer forecasts overwrite.
            row = f"{settings}/{subject.digest[:2]}"
            changes.append(Put(_USAGE, row, {"record": encode(usage).decode()}, SCOPED_TTL_S))
        try:
            self._table.write(*changes)
        except StoreError as error:
            log.warning("a receipt could not be stored, so a later estimate will be too high: %s", error)

    def bought(self, partitions: Iterable[str]) -> dict[str, set[str]]:
        """Return the keys of what has been bought, by the digest of its subject."""
        keys: dict[str, set[str]] = defaultdict(set)
        for partition in partitions:
            for row in self._table.rows(f"receipts#{partition}"):
                keys[row.key.partition("/")[0]].update(row.text("keys").split())
        return keys

    def usage(self) -> list[Usage]:
        """Return the usage of up to 256 forecasts of each variant that ran in the last 90 days."""
        return [decode(Usage, row.text("record")) for row in self._table.rows(_USAGE)]
