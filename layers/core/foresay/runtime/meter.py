"""Paying for calls. Every attempt reserves its worst-case cost in the ledger before it is sent."""

import logging
import random
import threading
import time
from collections.abc import Callable
from typing import TypeVar

from foresay.domain.errors import CapSpent, FatalError, LedgerDown, ServiceError, StoreError
from foresay.runtime.deadline import Deadline
from foresay.runtime.retry import retrying
from foresay.storage.ledger import Budget, Ledger, Reservation

_SETTLING_S = 5
_POLL_S = 0.1

T = TypeVar("T")
log = logging.getLogger(__name__)


class Meter:
    """Pays for calls from one budget, and adds up what one forecast cost."""

    def __init__(self, ledger: Ledger, budget: Budget, whole: "Meter | None" = None) -> None:
        self._whole = whole
        self._ledger = ledger
        self._budget = budget
        self._lock = threading.Lock()
        self.micros = 0
        """The total so far, in micro-dollars. A call still running counts at its worst case."""

    def pay(self, worst: int, call: Callable[[], tuple[T, int]], deadline: Deadline) -> T:
        """Make a paid call, with retries, and return its value.

        `call` makes one attempt and returns its value and its cost. `worst` is the most that one attempt
        can cost. Both are in micro-dollars.
        """
        return retrying(lambda: self._attempt(worst, call, deadline), deadline)

    def part(self) -> "Meter":
        """Return a meter for one step, whose spending is also added to this one's."""
        return Meter(self._ledger, self._budget, self)

    def _count(self, micros: int) -> None:
        with self._lock:
            self.micros += micros
        if self._whole:
            self._whole._count(micros)

    def _attempt(self, worst: int, call: Callable[[], tuple[T, int]], deadline: Deadline) -> T:
        if not worst:
            return call()[0]
        reservation = self._reserve(worst, deadline)
        self._count(worst)
        cost = worst
        try:
            deadline.check()
            value, cost = call()
        except (ServiceError, FatalError) as error:
            cost = worst if isinstance(error, ServiceError) and error.may_be_billed else 0
            raise
        finally:
            self._settle(reservation, cost)
        return value

    def _reserve(self, worst: int, deadline: Deadline) -> Reservation:
        """Reserve `worst`, waiting while other calls' reservations fill the cap."""
        waited = 0.0
        while True:
            try:
                reservation = self._ledger.reserve(self._budget, worst, deadline.remaining + _SETTLING_S)
            except StoreError as error:
                raise LedgerDown(f"the ledger cannot be reached, so nothing is spent: {error}") from error
            if reservation:
                return reservation
            pause = _POLL_S * random.uniform(0.5, 1.5) + min(waited / 10, 2)
            waited += pause
            if deadline.max_wait_s is None and waited > deadline.remaining:
                raise CapSpent(
                    f"calls in flight fill the cap on {self._budget.key}; raise {self._budget.setting}"
                )
            deadline.check_queue(waited, "the spending cap, which calls in flight fill,")
            with deadline.queueing():
                time.sleep(pause)

    def _settle(self, reservation: Reservation, cost: int) -> None:
        self._count(cost - reservation.micros)
        try:
            self._ledger.settle(reservation, cost)
        except StoreError as error:
            log.warning("a call was not settled, so it counts at its worst case: %s", error)
