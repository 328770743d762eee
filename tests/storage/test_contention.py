"""Many writers at once, on a DynamoDB table whose transactions conflict as the real one's do."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from botocore.exceptions import ClientError

from foresay.domain.errors import StoreError
from foresay.storage import aws
from foresay.storage.aws import DynamoTable
from foresay.storage.ledger import Budget, Ledger
from foresay.storage.rate_limit import RateLimit

RUN = Budget("run/r", 10**9, "--max-usd")


class ConflictingDynamo:
    """Cancels a transaction that overlaps another, and the first `cancelled` whatever happens."""

    def __init__(self, cancelled=0):
        self.cancelled, self.committed, self.conflicts = cancelled, 0, 0
        self._month_row = threading.Lock()

    def transact_write_items(self, **request):
        if self.conflicts < self.cancelled or not self._month_row.acquire(blocking=False):
            self.conflicts += 1
            reasons = [{"Code": "None"}, {"Code": "TransactionConflict"}]
            error = {"Error": {"Code": "TransactionCanceledException"}, "CancellationReasons": reasons}
            raise ClientError(error, "TransactWriteItems")
        time.sleep(0.001)
        self.committed += 1
        self._month_row.release()


def ledger_on(dynamo, clock):
    return Ledger(DynamoTable(dynamo, "table", clock), clock, 10**9)


@pytest.mark.parametrize("processes", [1, 8])
def test_conflicts_only_slow_the_ledger(clock, processes):
    dynamo = ConflictingDynamo()
    ledgers = [ledger_on(dynamo, clock) for _ in range(processes)]

    def pay(worker):
        ledger = ledgers[worker % processes]
        ledger.settle(ledger.reserve(RUN, 10, 60), 7)

    with ThreadPoolExecutor(64) as pool:
        list(pool.map(pay, range(64)))

    assert dynamo.committed == 128
    assert processes > 1 or dynamo.conflicts == 0


def test_a_write_outlasts_a_long_run_of_conflicts_but_not_an_endless_one(clock, monkeypatch):
    monkeypatch.setattr(aws, "time", SimpleNamespace(sleep=lambda seconds: None))

    assert ledger_on(ConflictingDynamo(cancelled=100), clock).reserve(RUN, 10, 60)
    with pytest.raises(StoreError, match="contended"):
        ledger_on(ConflictingDynamo(cancelled=10**6), clock).reserve(RUN, 10, 60)


def test_each_rate_limit_turn_takes_one_write(store, clock, monkeypatch):
    write, writes, waits = store.table.write, [], []

    def slow_write(*changes):
        writes.append(changes)
        time.sleep(0.001)
        return write(*changes)

    def take_turn(_):
        RateLimit(store.table, clock, "archive", "index", 60).take_turn(lambda seconds: None, waits.append)

    monkeypatch.setattr(store.table, "write", slow_write)
    with ThreadPoolExecutor(128) as pool:
        list(pool.map(take_turn, range(128)))

    assert (len(writes), sorted(waits)) == (128, list(range(128)))
