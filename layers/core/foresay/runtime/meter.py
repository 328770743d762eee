"""Paid calls. No reservation, no call, and each retry reserves anew."""

import logging
import random
import threading
import time
from collections.abc import Callable
from typing import TypeVar

from foresay.domain.errors import CapSpent, FatalError, LedgerDown, OutOfTime, ServiceError, StoreError
from foresay.runtime.deadline import Deadline
from foresay.runtime.retry import retrying
from foresay.storage.ledger import Budget, Ledger, Reservation

_SETTLING_S = 5
_POLL_S = 0.1

T = TypeVar("T")
log = logging.getLogger(__name__)


class Meter:
    """Spends from one scope and tallies what one forecast cost."""

    def __init__(self, ledger: Ledger, scope: Budget) -> None:
        self._ledger = ledger
        self._scope = scope
        self._lock = threading.Lock()
        self.micros = 0
        """A call that has not come back counts at its worst case."""

    def pay(self, worst: int, call: Callable[[], tuple[T, int]], deadline: Deadline) -> T:
        """`call` makes one attempt, and gives its value and what it cost."""
        return retrying(lambda: self._attempt(worst, call, deadline), deadline)

    def count(self, micros: int) -> None:
        with self._lock:
            self.micros += micros

    def _attempt(self, worst: int, call: Callable[[], tuple[T, int]], deadline: Deadline) -> T:
        if not worst:
            return call()[0]
        hold = self._reserve(worst, deadline)
        self.count(worst)
        cost = worst
        try:
            if deadline.remaining <= 0:
                raise OutOfTime("the deadline passed")
            value, cost = call()
        except (ServiceError, FatalError) as error:
            cost = worst if isinstance(error, ServiceError) and error.may_be_billed else 0
            raise
        finally:
            self._settle(hold, cost)
        return value

    def _reserve(self, worst: int, deadline: Deadline) -> Reservation:
        waited = 0.0
        while True:
            try:
                if hold := self._ledger.reserve(self._scope, worst, deadline.remaining + _SETTLING_S):
                    return hold
            except StoreError as error:
                raise LedgerDown(f"the ledger cannot be reached, so nothing is spent: {error}") from error
            pause = _POLL_S * random.uniform(0.5, 1.5) + min(waited / 10, 2)
            waited += pause
            if deadline.max_wait_s is None and waited > deadline.remaining:
                raise CapSpent(
                    f"calls in flight fill the cap on {self._scope.key}; raise {self._scope.setting}"
                )
            deadline.check_queue(waited, "the spending cap, which calls in flight fill,")
            with deadline.queueing():
                time.sleep(pause)

    def _settle(self, hold: Reservation, cost: int) -> None:
        self.count(cost - hold.micros)
        try:
            self._ledger.settle(hold, cost)
        except StoreError as error:
            log.warning("a call was not settled, so it counts at its worst case: %s", error)
