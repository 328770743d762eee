"""Keeps corpora by name: adding to one, opening it, and copying it to a stack."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from foresay.domain.document import Document
from foresay.domain.errors import FieldError, InputError, StoreError
from foresay.domain.records import decode, digest, encode
from foresay.storage.protocols import Blobs, checked_name

if TYPE_CHECKING:
    from foresay.research.corpus.index import CorpusView, Index

MAX_DOCUMENTS = 2_000_000
MAX_STACK_BYTES = 3_800_000_000
"""A function has 4 GB of disk."""
_SEGMENT_DOCUMENTS, _SEGMENT_CHARS = 20_000, 20_000_000
_FRESH_S = 2


@dataclass(frozen=True, slots=True)
class Manifest:
    """What a corpus holds. Its documents are in the index file."""

    name: str
    file: str = "index.sqlite"
    count: int = 0
    n_dated: int = 0
    """How many of its documents have only a publication date."""
    days: tuple[tuple[date, int, int], ...] = ()
    """For each day that has documents: their count, and the sum of their hashes."""
    credit: str = ""
    fetched: tuple[str, ...] = ()
    """What `corpus pull` has already asked for."""

    def summary(self) -> dict[str, object]:
        """Return it as listings show it."""
        first, last = (self.days[0][0], self.days[-1][0]) if self.days else (None, None)
        counts = {"documents": self.count, "dated": self.n_dated}
        return {
            "name": self.name,
            **counts,
            "first": first,
            "last": last,
            "state": self.state(),
            "credit": self.credit,
        }

    def state(self, through: date = date.max) -> str:
        """Name the documents up to a day's end, whatever came later and in whatever order they were added."""
        return digest([day for day in self.days if day[0] <= through])[:12]


class Corpora:
    """The corpora of one store."""

    def __init__(self, blobs: Blobs, scratch: Path) -> None:
        self._blobs, self._scratch = blobs, scratch
        self._lock = threading.Lock()
        self._manifests: dict[tuple[str, object], tuple[Manifest, float]] = {}
        self._snapshots: dict[str, tuple[Manifest, CorpusView]] = {}

    def names(self) -> list[str]:
        """List the corpora."""
        return [key.split("/")[1] for key in self._blobs.keys("corpora/") if key.endswith("/manifest.json")]

    def find(self, name: str) -> Manifest | None:
        """Return a corpus's manifest, or None if there is no such corpus."""
        stored = self._blobs.get(manifest_key(name))
        return decode(Manifest, stored) if stored else None

    def get(self, name: str) -> Manifest:
        """Return a corpus's manifest, or raise `InputError`."""
        found = self.find(name)
        if not found:
            known = ", ".join(self.names()) or "none"
            raise InputError(
                f"there is no corpus {name!r} (stored: {known}); `foresay corpus add` makes one",
                field="search",
            )
        return found

    def pinned(self, name: str, run: object) -> Manifest:
        """Return a manifest that stays the same for one attempt at a run or, with no run, for a moment."""
        with self._lock:
            kept = self._manifests.get((name, run))
            if not kept or (run is None and time.monotonic() > kept[1]):
                self._manifests = dict(list(self._manifests.items())[-50:])
                kept = self._manifests[name, run] = self.get(name), time.monotonic() + _FRESH_S
            return kept[0]

    def open(self, manifest: Manifest) -> "CorpusView":
        """Return a corpus ready to search. On a stack, each container fetches it once."""
        from foresay.research.corpus.index import CorpusView, Index

        with self._lock:
            kept = self._snapshots.get(manifest.name)
            if not kept or kept[0].days != manifest.days or kept[0].file != manifest.file:
                path = self._blobs.local_copy(
                    _key(manifest.name, manifest.file), self._scratch / manifest.name
                )
                kept = self._snapshots[manifest.name] = manifest, CorpusView(Index(path), manifest.count)
            return kept[1]

    def size(self, name: str) -> int:
        """Return the bytes that a corpus takes up."""
        return sum(self._blobs.sizes(_key(name, "")).values())

    def remove(self, name: str) -> None:
        """Delete a corpus."""
        self.get(name)
        with self._writing(name):
            for key in [manifest_key(name), *self._blobs.keys(_key(name, ""))]:
                self._blobs.delete(key)

    @contextmanager
    def adding(self, name: str) -> Iterator["Adding"]:
        """Open or make a corpus on this machine to add to. What was added stays, even after an error."""
        from foresay.research.corpus.index import Index

        with self._writing(name):
            manifest = self.find(name) or Manifest(name)
            path = Path(self._blobs.location(_key(name, manifest.file)))
            path.parent.mkdir(parents=True, exist_ok=True)
            adding = Adding(Index(path, writable=True), manifest, self._save)
            try:
                yield adding
            finally:
                adding.flush()

    def copy_to(self, name: str, other: "Corpora") -> None:
        """Upload a corpus to a stack, unless the stack has it as it is or alone has it."""
        from foresay.research.corpus.index import Index

        theirs = other.find(name)
        if theirs and not self.find(name):
            return
        with self._writing(name):
            ours = self.get(name)
            if theirs and theirs.days == ours.days:
                return
            path = Path(self._blobs.location(_key(name, ours.file)))
            with Index(path).connection() as db:
                if db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                    raise StoreError(f"the corpus {name} is busy; try again")
            if path.stat().st_size > MAX_STACK_BYTES:
                sizes = (
                    f"{path.stat().st_size / 1e9:.1f} GB, and a stack's limit is {MAX_STACK_BYTES / 1e9:g} GB"
                )
                raise FieldError("search", f"the corpus {name} is {sizes}; replay it on this machine")
            copy = replace(ours, file=f"{ours.state()}.sqlite")
            other._blobs.upload(_key(name, copy.file), path)
            other._save(copy)
            if theirs:
                other._blobs.delete(_key(name, theirs.file))

    def _save(self, manifest: Manifest) -> None:
        self._blobs.put(manifest_key(manifest.name), encode(manifest))

    @contextmanager
    def _writing(self, name: str) -> Iterator[None]:
        from filelock import FileLock, Timeout

        try:
            with FileLock(
                self._scratch.parent / "locks" / f"corpus-{checked_name(name, 'name')}.lock", timeout=0
            ):
                yield
        except Timeout:
            raise FieldError("name", f"another process is changing the corpus {name}") from None


class Adding:
    """Adds documents to a corpus in segments, each of them once."""

    def __init__(self, index: "Index", manifest: Manifest, save: Callable[[Manifest], None]) -> None:
        self.manifest, self.added, self.known = manifest, 0, 0
        self._index, self._save = index, save
        self._hashes = set(index.facts()["hash"].tolist())
        self._segment: list[Document] = []
        self._chars = 0

    def add(self, documents: Iterable[Document]) -> None:
        """Add those of the documents that are new."""
        from foresay.research.corpus.index import document_hash

        for document in documents:
            key = document_hash(document)
            if key in self._hashes:
                self.known += 1
                continue
            if len(self._hashes) >= MAX_DOCUMENTS:
                raise InputError(
                    f"a corpus holds at most {MAX_DOCUMENTS:,} documents; put the rest in another"
                )
            self._segment.append(document)
            self._hashes.add(key)
            self.added, self._chars = self.added + 1, self._chars + len(document.text)
            if len(self._segment) >= _SEGMENT_DOCUMENTS or self._chars >= _SEGMENT_CHARS:
                self.flush()

    def flush(self) -> None:
        """Write the segment so far, and then the manifest that lets searches see it."""
        import numpy as np

        segment, self._segment, self._chars = self._segment, [], 0
        if segment:
            self._index.append(segment, len(self._index.facts()))
        facts = self._index.facts()
        days, positions, counts = np.unique(
            facts["at"] // 86_400_000_000, return_inverse=True, return_counts=True
        )
        sums = np.zeros(len(days), np.uint64)
        np.add.at(sums, positions, facts["hash"])
        dates = (date(1970, 1, 1) + timedelta(days=day) for day in days.tolist())
        self.manifest = replace(
            self.manifest,
            count=len(facts),
            n_dated=int(facts["is_dated"].sum()),
            days=tuple(zip(dates, counts.tolist(), (sums >> np.uint64(11)).tolist(), strict=True)),
        )
        if len(facts):
            self._save(self.manifest)


def manifest_key(name: str) -> str:
    """Return the key of a corpus's manifest."""
    return _key(name, "manifest.json")


def _key(name: str, file: str) -> str:
    return f"corpora/{checked_name(name, 'name')}/{file}"
