"""Starting a forecast only when the cap has room to finish it.

Without this, a burst of forecasts spends the whole cap on research and none reaches its answer.
"""

import logging
import random
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from dataclasses import dataclass

from foresay.domain.errors import CapSpent, LedgerDown, OutOfTime, StoreError
from foresay.runtime.deadline import Deadline
from foresay.runtime.threads import spawn
from foresay.storage.ledger import Budget, Ledger, Reservation

SETTLING_S = 5
"""How long a reservation outlives the deadline, so that it can still be settled."""
_POLL_S = 0.1
# A live forecast waits for room for this share of its time at most, and needs the rest to finish.
_WAITING_SHARE = 0.5
# A ledger that is silent for longer than this is blamed for a missed deadline.
_SILENCE_S = 0.5
_REPORTING_S = 0.1
_LIVE_WRITE_S = 2

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Need:
    """The room under the cap that one forecast needs, in micro-dollars."""

    usual: int = 0
    """What is kept for it while it runs."""
    least: int = 0
    """With less room than this it does not start."""


@contextmanager
def admitted(
    ledger: Ledger, budget: Budget, need: Need, deadline: Deadline
) -> Iterator[CapSpent | LedgerDown | None]:
    """Wait for room under the cap, and keep it until the block ends.

    If there is none, this yields the error in place of raising it: a forecast that finds its replies in
    the journal needs no room.
    """
    promise, refusal = None, None
    if need.usual:
        try:
            promise = wait_for_room(
                lambda: ledger.promise(budget, need.usual, need.least, deadline.remaining + SETTLING_S),
                ledger.release,
                budget,
                deadline.within(deadline.remaining * _WAITING_SHARE),
            )
        except (CapSpent, LedgerDown) as error:
            refusal = error
        except OutOfTime:
            pass  # Its calls will meet the deadline too, and say so.
    try:
        yield refusal
    finally:
        if promise:
            write_back(lambda: ledger.release(promise), deadline)


def wait_for_room(
    take: Callable[[], Reservation | None],
    undo: Callable[[Reservation], None],
    budget: Budget,
    deadline: Deadline,
) -> Reservation:
    """Call `take` until it gives a reservation, waiting while other forecasts fill the cap."""
    waited = 0.0
    while True:
        reservation = _ask_ledger(take, undo, deadline)
        if reservation:
            return reservation
        pause = _POLL_S * random.uniform(0.5, 1.5) + min(waited / 10, 2)
        if deadline.max_wait_s is None and pause + _REPORTING_S > deadline.remaining:
            raise CapSpent(f"forecasts under way fill the cap on {budget.key}; raise {budget.setting}")
        what = "the spending cap, which forecasts under way fill,"
        if deadline.max_wait_s is not None:
            deadline.check_queue(waited + pause, what)
        deadline.queue(pause, what, waited=waited)
        waited += pause


def write_back(write: Callable[[], None], deadline: Deadline) -> None:
    """Give a reservation back. A failure is logged, and a live answer does not wait long for the ledger."""

    def logged() -> None:
        try:
            write()
        except StoreError as error:
            log.warning("a reservation was not settled, so it stands until it expires: %s", error)

    with deadline.queueing():
        wait([spawn(logged)], _LIVE_WRITE_S if deadline.max_wait_s is None else None)


def _ask_ledger(
    take: Callable[[], Reservation | None], undo: Callable[[Reservation], None], deadline: Deadline
) -> Reservation | None:
    """Call `take` once. A store that fails, or is locked until a live deadline, raises `LedgerDown`."""

    def undo_late(late: Future[Reservation | None]) -> None:
        reservation = None if late.exception() else late.result()
        if reservation:
            write_back(lambda: undo(reservation), deadline)

    seconds = max(deadline.remaining - _REPORTING_S, deadline.remaining / 2)
    future = spawn(take)
    with deadline.queueing():
        answered = wait([future], seconds if deadline.max_wait_s is None else None).done
    if not answered:
        future.add_done_callback(undo_late)
        if seconds < _SILENCE_S:
            raise OutOfTime("the deadline passed")
        raise LedgerDown(f"the ledger did not answer in {seconds:.1f} s, so nothing is spent")
    try:
        return future.result()
    except StoreError as error:
        raise LedgerDown(f"the ledger cannot be reached, so nothing is spent: {error}") from error
