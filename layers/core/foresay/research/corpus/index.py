"""A corpus's index, and its ranking as of a cutoff.

Later documents change nothing: not the hits, their order, their text or their scores. A date filter on an
ordinary index does not give that, since later documents alter the counts of words. So every statistic here is
taken over the documents that were current at the cutoff, and ties are broken by content.

It is one SQLite file, in which the first N documents always mean the same. Documents are added a
segment at a time, with a row of postings for each of its terms. Small segments are merged, so no add
rebuilds the whole.
"""

import hashlib
import math
import sqlite3
import threading
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foresay.domain.document import Document
from foresay.domain.errors import StoreError
from foresay.research.corpus.text import CopyFilter, passages, term_of, words_of

FACTS = np.dtype([("hash", "<u8"), ("page", "<u8"), ("at", "<i8"), ("length", "<u4"), ("is_dated", "?")])
"""What ranking needs to know of each document. `at` is in microseconds."""
UNNAMED = "corpus:"
"""How the address of a document with no URL begins."""
PASSAGE_CHARS = 1200
_SCHEMA = """
CREATE TABLE IF NOT EXISTS batches (first INTEGER PRIMARY KEY, facts BLOB);
CREATE TABLE IF NOT EXISTS texts (id INTEGER PRIMARY KEY, url TEXT, title TEXT, body BLOB);
CREATE TABLE IF NOT EXISTS segments (id INTEGER PRIMARY KEY, level INTEGER, documents INTEGER);
CREATE TABLE IF NOT EXISTS postings (segment INTEGER, term TEXT, entries BLOB, UNIQUE (segment, term));
"""
# BM25's usual constants.
_K1, _B = 1.2, 0.75
_TITLE_COUNTS = 3
# A document's score falls toward this share as it ages, and is halfway there in a month.
_OLD_SHARE, _HALF_LIFE_US = 0.7, 30 * 86_400e6
_MERGED_AT_ONCE, _SMALL_SEGMENT, _LEVELS = 8, 20_000, 6
_POSTINGS = "SELECT entries FROM postings WHERE segment IN (SELECT id FROM segments) AND term = ?"
_MOST_TERMS, _MOST_CANDIDATES = 32, 200
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def microseconds(moment: datetime) -> int:
    """Return a time as the index holds it."""
    return (moment - _EPOCH) // timedelta(microseconds=1)


def hash_of(*parts: object) -> int:
    """Return a stable hash of 64 bits."""
    return int.from_bytes(hashlib.sha256("\0".join(map(str, parts)).encode()).digest()[:8])


def document_hash(document: Document) -> int:
    """Return what tells a document from every other, so that none is added twice."""
    return hash_of(
        document.url, document.title, document.text, microseconds(document.observed_at), document.is_dated
    )


class Index:
    """An index file. Each thread has a connection of its own."""

    def __init__(self, path: Path, *, writable: bool = False) -> None:
        self._path, self._writable = path, writable
        self._threads = threading.local()

    @contextmanager
    def connection(self) -> Iterator[sqlite3.Connection]:
        """Give this thread's connection, and turn SQLite's errors into `StoreError`."""
        try:
            if not hasattr(self._threads, "db"):
                db = sqlite3.connect(
                    f"{self._path.as_uri()}?mode={'rwc' if self._writable else 'rw'}", 60, uri=True
                )
                if self._writable:
                    db.executescript(f"PRAGMA journal_mode = WAL; PRAGMA cache_size = -131072; {_SCHEMA}")
                self._threads.db = db
            yield self._threads.db
        except (sqlite3.Error, zlib.error) as error:
            raise StoreError(f"the corpus at {self._path} cannot be used: {error}") from error

    def facts(self) -> NDArray[Any]:
        """Return every document's facts, in the order of adding."""
        with self.connection() as db:
            rows = db.execute("SELECT facts FROM batches ORDER BY first")
            return np.frombuffer(b"".join(blob for (blob,) in rows), FACTS)

    def append(self, documents: Sequence[Document], first: int) -> None:
        """Add documents, numbered from `first`, in one transaction."""
        vocabulary, facts, pairs = _Vocabulary(), [], []
        for number, document in enumerate(documents, first):
            words = words_of(document.title) * _TITLE_COUNTS + words_of(document.text)
            terms = np.fromiter(map(vocabulary.__getitem__, words), np.uint64, len(words))
            terms = terms[terms > 0]
            pairs.append(terms << np.uint64(24) | np.uint64(number))
            at = microseconds(document.observed_at)
            facts.append(
                (document_hash(document), _page_of(address(document)), at, len(terms), document.is_dated)
            )
        keys, counts = np.unique(np.concatenate(pairs), return_counts=True)
        # An entry is 24 bits of a document's number and 8 of how often the term is in it.
        entries = (keys.astype("<u4") << 8 | np.minimum(counts, 255)).astype("<u4")
        starts = np.searchsorted(keys >> np.uint64(24), np.arange(len(vocabulary.terms) + 1)).tolist()
        postings = (
            (term, entries[starts[number] : starts[number + 1]].tobytes())
            for term, number in sorted(vocabulary.terms.items())
            if term
        )
        texts = (
            (number, each.url, each.title, zlib.compress(each.text.encode(), 1))
            for number, each in enumerate(documents, first)
        )
        with self.connection() as db, db:
            db.execute("INSERT INTO batches VALUES (?, ?)", (first, np.array(facts, FACTS).tobytes()))
            db.executemany("INSERT INTO texts VALUES (?, ?, ?, ?)", texts)
            segment = db.execute("INSERT INTO segments VALUES (NULL, 0, ?)", (len(documents),)).lastrowid
            db.executemany("INSERT INTO postings VALUES (?, ?, ?)", ((segment, *row) for row in postings))
            _merge_small_segments(db)


def _merge_small_segments(db: sqlite3.Connection) -> None:
    """Join each eight small segments of one level, since a search reads every segment."""
    for level in range(_LEVELS):
        small = "SELECT id, documents FROM segments WHERE level = ? AND documents < ?"
        rows = db.execute(small, (level, _SMALL_SEGMENT)).fetchall()
        if len(rows) >= _MERGED_AT_ONCE:
            ids, count = f"({', '.join(str(row[0]) for row in rows)})", sum(row[1] for row in rows)
            merged = db.execute("INSERT INTO segments VALUES (NULL, ?, ?)", (level + 1, count)).lastrowid
            joined = "SELECT ?, term, CAST(group_concat(entries, '') AS BLOB) FROM postings"
            db.execute(f"INSERT INTO postings {joined} WHERE segment IN {ids} GROUP BY term", (merged,))
            db.execute(f"DELETE FROM postings WHERE segment IN {ids}")
            db.execute(f"DELETE FROM segments WHERE id IN {ids}")


class _Vocabulary(dict[str, int]):
    """Numbers the terms of one segment, by word. Words that are not indexed get 0."""

    def __init__(self) -> None:
        self.terms = {"": 0}

    def __missing__(self, word: str) -> int:
        number = self[word] = self.terms.setdefault(term_of(word), len(self.terms))
        return number


class CorpusView:
    """The first `count` documents of an index, ready to be searched by any thread."""

    def __init__(self, index: Index, count: int) -> None:
        self._index, self._count = index, count
        facts = index.facts()[:count]
        if len(facts) < count:
            raise StoreError("the corpus's index lacks some of its documents; remove it, and add them again")
        self._facts = {name: np.ascontiguousarray(facts[name]) for name in FACTS.names or ()}
        self._replaced_at = lru_cache(maxsize=2)(self._when_replaced)
        self._current = lru_cache(maxsize=16)(self._current_at)

    def search(
        self, query: str, count: int, cutoff: datetime, *, with_dated: bool, since: datetime | None = None
    ) -> list[Document]:
        """Return the matching passages of the best documents from before the cutoff, without near copies."""
        before = microseconds(cutoff)
        scores, weights = self._scores(query, before, with_dated)
        found = np.flatnonzero(scores)
        found = found[self._facts["at"][found] >= microseconds(since)] if since else found
        at = self._facts["at"][found]
        scores = np.round(
            scores[found] * (_OLD_SHARE + (1 - _OLD_SHARE) * np.exp2((at - before) / _HALF_LIFE_US)), 9
        )
        if len(found) > _MOST_CANDIDATES:
            best = scores >= np.partition(scores, -_MOST_CANDIDATES)[-_MOST_CANDIDATES]
            found, scores, at = found[best], scores[best], at[best]
        hits, copies = list[Document](), CopyFilter()
        for rank in np.lexsort((self._facts["hash"][found], -at, -scores))[:_MOST_CANDIDATES]:
            whole = self._document(int(found[rank]))
            if copies.is_new(whole.text or whole.title):
                text = passages(whole.text, weights, PASSAGE_CHARS)
                hits.append(
                    Document(
                        whole.url, whole.title, text, whole.observed_at, whole.is_dated, float(scores[rank])
                    )
                )
            if len(hits) == count:
                break
        return hits

    def read(self, url: str, cutoff: datetime, *, with_dated: bool) -> Document | None:
        """Return a page's newest capture from before the cutoff, if it has one."""
        current = self._current(microseconds(cutoff), with_dated)[0]
        found = np.flatnonzero(current & (self._facts["page"] == np.uint64(_page_of(url))))
        return self._document(int(found[0])) if len(found) else None

    def _scores(
        self, query: str, before: int, with_dated: bool
    ) -> tuple[NDArray[np.float64], dict[str, float]]:
        """Return every document's BM25 score, and each term's weight."""
        current, total, mean_length = self._current(before, with_dated)
        scores, weights = np.zeros(self._count), {}
        terms = list(dict.fromkeys(filter(None, map(term_of, words_of(query)))))[:_MOST_TERMS]
        for term in sorted(terms):
            with self._index.connection() as db:
                rows = db.execute(_POSTINGS, (term,))
                entries = np.frombuffer(b"".join(blob for (blob,) in rows), "<u4")
            entries = entries[entries < self._count << 8]
            entries = entries[current[entries >> 8]]
            if len(entries):
                numbers, counts = entries >> 8, entries & 255
                weights[term] = math.log(1 + (total - len(entries) + 0.5) / (len(entries) + 0.5))
                norm = _K1 * (1 - _B) + _K1 * _B / mean_length * self._facts["length"][numbers]
                scores[numbers] += weights[term] * (_K1 + 1) * counts / (counts + norm)
        return scores, weights

    def _current_at(self, before: int, with_dated: bool) -> tuple[NDArray[np.bool_], int, float]:
        """Return which documents were their page's newest at a time, their count and their mean length."""
        current = (self._facts["at"] < before) & (before <= self._replaced_at(with_dated))
        total = int(np.count_nonzero(current))
        return current, total, int(self._facts["length"][current].sum(dtype=np.int64)) / (total or 1)

    def _when_replaced(self, with_dated: bool) -> NDArray[np.int64]:
        """Return when each document's page was next captured. One that is left out is never current."""
        facts, limits = self._facts, np.iinfo(np.int64)
        order = np.lexsort((facts["hash"], facts["at"], facts["page"]))
        order = order if with_dated else order[~facts["is_dated"][order]]
        replaced = np.full(self._count, limits.min)
        replaced[order] = limits.max
        again = facts["page"][order[:-1]] == facts["page"][order[1:]]
        replaced[order[:-1][again]] = facts["at"][order[1:][again]]
        return replaced

    def _document(self, number: int) -> Document:
        with self._index.connection() as db:
            url, title, body = db.execute(
                "SELECT url, title, body FROM texts WHERE id = ?", (number,)
            ).fetchone()
            text = zlib.decompress(body).decode()
        at = _EPOCH + timedelta(microseconds=int(self._facts["at"][number]))
        whole = Document(url, title, text, at, bool(self._facts["is_dated"][number]))
        return Document(address(whole), title, text, at, whole.is_dated)


def address(document: Document) -> str:
    """Return a document's URL or, if it has none, a name that is made from its text."""
    return document.url or f"{UNNAMED}{hash_of(document.title, document.text):016x}"


def _page_of(url: str) -> int:
    return hash_of(
        url.removeprefix("https://").removeprefix("http://").removeprefix("www.").removesuffix("/")
    )
