"""Time a corpus of half a million invented documents, added a day at a time, beside SQLite's FTS5."""

import json
import os
import sqlite3
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.measure import own_usage, seconds, with_target
from foresay.domain.document import Document
from foresay.research.corpus.library import Corpora
from foresay.storage.local import FileBlobs

DOCUMENTS, DAYS, WORDS, VOCABULARY = int(os.environ.get("DOCUMENTS", "500000")), 365, 600, 200_000
START = datetime(2025, 1, 1, tzinfo=UTC)
# As in English, a word's frequency falls with its rank, and the commonest few are stop words.
_WORDS = np.array(
    ["the", "of", "in", "a", "to", "is", *(f"{n * 7919 % 200_003:x}w"[::-1] for n in range(VOCABULARY - 6))],
    dtype=object,
)
_SHARES = np.cumsum(1 / np.arange(1, VOCABULARY + 1))


def _words(draw, shape):
    return _WORDS[np.searchsorted(_SHARES, draw.random(shape) * _SHARES[-1])]


def _day(number):
    rows = _words(np.random.default_rng(number), (DOCUMENTS // DAYS, WORDS // 20, 20)).tolist()
    at = START + timedelta(days=number)
    return [
        Document(
            f"https://n.example/{number}/{n}",
            " ".join(row[0][:8]),
            ". ".join(map(" ".join, row)),
            at + timedelta(seconds=n),
        )
        for n, row in enumerate(rows)
    ]


def _corpora(home):
    return Corpora(FileBlobs(Path(home)), Path(home, "fetched"))


def search():
    with tempfile.TemporaryDirectory() as home:
        days, ours, theirs = list(range(DAYS)), 0.0, 0.0
        days[::10] = days[::10][::-1]
        peer = sqlite3.connect(Path(home, "peer"))
        peer.execute("CREATE VIRTUAL TABLE t USING fts5(title, text, tokenize = porter)")
        for documents in map(_day, days):
            started = time.perf_counter()
            with _corpora(home).adding("c") as adding:
                adding.add(documents)
            between = time.perf_counter()
            with peer:
                peer.executemany(
                    "INSERT INTO t VALUES (?, ?)", [(each.title, each.text) for each in documents]
                )
            ours, theirs = ours + between - started, theirs + time.perf_counter() - between
        count, size = adding.manifest.count, _corpora(home).size("c")
        yield (
            f"{count:,} documents in {DAYS} adds, a tenth out of order: {ours:.0f} s, {size / 1e9:.2f} GB."
            f" FTS5 takes {theirs:.0f} s"
        )
        usage = own_usage(
            "-m", "benchmarks.corpus", home, environment={"PYTHONPATH": str(Path(__file__).parents[1])}
        )
        for name, milliseconds in json.loads(Path(home, "times").read_text()).items():
            yield (
                f"a warm search of 8 words at {name} cutoffs, with passages:"
                f" {with_target(milliseconds, 50, ' ms')}"
            )
        yield f"memory with 8 workers: {with_target(usage.peak_mb, 1000, ' MB')}"


def _time_searches(home):
    corpora, draw = _corpora(home), np.random.default_rng(0)
    snapshot = corpora.open(corpora.get("c"))

    def timed(day):
        query, cutoff = " ".join(_words(draw, 8)), START + timedelta(days=day + draw.random())
        return 1000 * seconds(lambda: snapshot.search(query, 5, cutoff, with_dated=False))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(timed, range(1, DAYS)))
    return {name: median(map(timed, [day] * 100)) for name, day in (("early", 30), ("late", DAYS))}


if __name__ == "__main__":
    Path(sys.argv[1], "times").write_text(json.dumps(_time_searches(sys.argv[1])))
