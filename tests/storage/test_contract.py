"""Tests the local and the AWS store alike, with the cache, ledger and rate limit built on them."""

import itertools
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass

import boto3
import pytest

from foresay.domain.errors import CapSpent, LongWait
from foresay.runtime.deadline import Deadline
from foresay.storage.aws import aws_store
from foresay.storage.cache import Cache
from foresay.storage.ledger import Balance, Budget, Ledger
from foresay.storage.local import local_store
from foresay.storage.protocols import MAX_INLINE_BYTES, Add, Delete, Put
from foresay.storage.rate_limit import RateLimit

RUN = Budget("run/r", 1000, "--max-usd")


@dataclass
class Note:
    text: str


@pytest.fixture(params=["local", "aws"])
def store(request, home, clock):
    if request.param == "local":
        return local_store(home, clock)
    stack = request.getfixturevalue("stack")
    return aws_store(stack.bucket, stack.table, clock)


def test_blobs_are_replaced_whole_and_listed_in_order(store):
    for key, data in (("a/2", b"old"), ("a/2", b"\xff"), ("a/1/x", b""), ("ab/3", b"other")):
        store.blobs.put(key, data)

    assert [store.blobs.get(key) for key in ("a/2", "a/1/x", "a/none", "a/1")] == [b"\xff", b"", None, None]
    assert list(store.blobs.keys("a/")) == ["a/1/x", "a/2"]
    assert list(store.blobs.keys("none/")) == []


def test_rows_page_both_ways_within_a_prefix(store):
    table = store.table
    table.write(*(Put("p", key, {"n": n, "s": "é"}) for n, key in enumerate(["a/1", "a/2", "a/3", "b/1"])))
    table.write(Put("q", "a/0", {}))

    def keys(**how):
        return [row.key for row in table.rows("p", **how)]

    assert keys() == ["a/1", "a/2", "a/3", "b/1"]
    assert keys(prefix="a/", after="a/1", limit=1) == ["a/2"]
    assert keys(descending=True, limit=2) == ["b/1", "a/3"]
    assert keys(descending=True, after="a/25") == ["a/2", "a/1"]
    assert table.get("p", "a/2").fields == {"n": 1, "s": "é"}


def test_a_failed_condition_undoes_the_whole_write(store):
    table = store.table
    table.write(Put("p", "taken", {"v": 1}), Add("p", "count", {"n": 4}))
    failing = [
        Put("p", "taken", {}, if_absent=True),
        Put("p", "taken", {}, if_equal={"v": 2}),
        Put("p", "absent", {}, if_equal={"v": 1}),
        Delete("p", "absent", if_present=True),
        Add("p", "count", {"n": 2}, ("n", 5)),
        Add("p", "new", {"n": 6}, ("n", 5)),
    ]
    for change in failing:
        assert not table.write(Put("p", "beside", {}), change)
        assert not table.write(change)

    assert [row.key for row in table.rows("p")] == ["count", "taken"]
    assert table.write(Put("p", "taken", {"v": 2}, if_equal={"v": 1}), Add("p", "count", {"n": 1}, ("n", 5)))
    assert table.get("p", "count").number("n") == 5


def test_dynamodb_gets_an_expiry_in_whole_seconds(stack, clock):
    aws_store(stack.bucket, stack.table, clock).table.write(Put("p", "k", {}, 0.25))
    [item] = boto3.client("dynamodb").scan(TableName=stack.table)["Items"]

    assert item["expires"]["N"].isdecimal()


def test_an_expired_row_is_absent(store, clock):
    store.table.write(Put("p", "a", {"v": 1}, ttl_s=10), Put("p", "b", {}))
    clock.sleep(11)

    assert store.table.get("p", "a") is None
    assert [row.key for row in store.table.rows("p", limit=1)] == ["b"]
    assert not store.table.write(Put("p", "a", {}, if_equal={"v": 1}))
    assert store.table.write(Put("p", "a", {}, if_absent=True))


def test_the_cache_expires_and_keeps_oversize_values_in_blobs(store, clock):
    cache, large = Cache(store), Note("x" * 2 * MAX_INLINE_BYTES)
    cache.put("live", Note("brief"), ttl_s=60)
    cache.put("replay", large)
    assert cache.get(Note, "live") == Note("brief")
    clock.sleep(10**8)

    assert (cache.get(Note, "live"), cache.get(Note, "replay")) == (None, large)
    assert len(list(store.blobs.keys("cache/kept/"))) == 1


def test_a_reservation_debits_scope_and_month_and_settles_once(store, clock):
    ledger = Ledger(store.table, clock, 1500)
    hold = ledger.reserve(RUN, 600, 30)
    assert ledger.balance(RUN) == ledger.balance(ledger.month()) == Balance(0, 600)
    assert ledger.reserve(RUN, 600, 30) is None, "only a call in flight is in the way"

    ledger.settle(hold, 500)
    ledger.settle(hold, 0)
    assert ledger.balance(RUN) == ledger.balance(ledger.month()) == Balance(500, 0)
    with pytest.raises(CapSpent, match="--max-usd"):
        ledger.reserve(RUN, 501, 30)
    with pytest.raises(CapSpent, match="FORESAY_MONTHLY_USD"):
        ledger.reserve(Budget("other", 5000, ""), 1001, 30)
    assert ledger.balance(Budget("other", 0, "")) == Balance(0, 0)


def test_an_unsettled_reservation_counts_as_spent_after_its_deadline(store, clock):
    ledger = Ledger(store.table, clock, 10**6)
    hold = ledger.reserve(RUN, 600, 30)
    clock.sleep(31)
    with pytest.raises(CapSpent):
        ledger.reserve(RUN, 600, 30)
    ledger.settle(hold, 1)

    assert ledger.balance(RUN) == Balance(600, 0)


def test_racing_threads_never_overdraw(store, clock):
    ledger = Ledger(store.table, clock, 10**6)
    with ThreadPoolExecutor(16) as pool:
        holds = list(pool.map(lambda _: ledger.reserve(RUN, 100, 30), range(32)))

    assert sum(hold is not None for hold in holds) == 10


def test_workers_share_one_rate_and_one_pause(store, clock):
    workers = [RateLimit(store.table, clock, "archive", "index", 24) for _ in range(2)]
    pages = RateLimit(store.table, clock, "archive", "pages", 480)
    start, turns = clock.now(), []
    for worker in itertools.islice(itertools.cycle(workers), 5):
        worker.take_turn(lambda seconds: None)
        turns.append((clock.now() - start).total_seconds())
    pages.pause(60)

    assert turns == [0, 2.5, 5, 7.5, 10]
    with pytest.raises(LongWait) as refused:
        workers[0].take_turn(lambda seconds: Deadline(300, max_wait_s=15).check_queue(seconds, "it"))
    assert refused.value.seconds == 60


def test_a_killed_calls_reservation_turns_into_spending(store, clock):
    ledger, other = Ledger(store.table, clock, 10**6), Budget("run/other", 1000, "--max-usd")
    for budget, amount, seconds in ((RUN, 100, 60), (RUN, 20, 600), (other, 3, 600)):
        assert ledger.reserve(budget, amount, seconds)
    clock.sleep(61)
    assert ledger.balance(RUN) == Balance(100, 20)

    ledger.close_out(RUN)
    assert (ledger.balance(RUN), ledger.balance(ledger.month())) == (Balance(120, 0), Balance(120, 3))


def test_room_is_promised_once_and_is_never_spending(store, clock):
    ledger = Ledger(store.table, clock, 10**6)
    first, _ = (ledger.promise(RUN, 400, 300, 60) for _ in range(2))
    assert (ledger.promise(RUN, 400, 300, 60), ledger.balance(RUN)) == (None, Balance(0, 0))

    ledger.settle(ledger.reserve(RUN, 700, 60), 650)
    ledger.release(first)
    clock.sleep(61)
    assert ledger.promise(RUN, 400, 300, 60).micros == 350
    with pytest.raises(CapSpent, match="no room for a forecast"):
        ledger.promise(RUN, 400, 351, 60)


def test_a_long_lived_process_deletes_expired_rows_and_their_files(home, clock):
    cache, shared = Cache(local_store(home, clock)), Note("s" * MAX_INLINE_BYTES)
    for key, note, ttl_s in (("a", Note("a" * MAX_INLINE_BYTES), 60), ("b", shared, 60), ("c", shared, 9000)):
        cache.put(key, note, ttl_s)
    clock.sleep(3600)
    cache.put("d", Note("small"))

    with closing(sqlite3.connect(home / "foresay.db")) as database:
        assert database.execute("SELECT count(*) FROM rows").fetchone() == (2,)
    assert (len(list((home / "cache").rglob("*.json"))), cache.get(Note, "c")) == (1, shared)
