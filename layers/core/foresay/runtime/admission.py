"""Starting a forecast only when the cap has room to finish it.

Without this, a burst of forecasts spends the whole cap on research and none reaches its answer.
"""

import logging
import random
import threading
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
_ROOM = "room under the spending cap"
_POLLING = threading.Lock()

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Need:
    """The room under the cap that one forecast needs, in micro-dollars."""

    usual: int = 0
    """What is kept for it while it runs."""
    least: int = 0
    """With less room than this it does not start."""
    lone: bool = False
    """True if it pays for one thing only, whose own reservation then keeps its room."""


@contextmanager
def admitted(
    ledger: Ledger, budget: Budget, need: Need, deadline: Deadline
) -> Iterator[CapSpent | LedgerDown | None]:
    """Wait for room under the cap, and keep it until the block ends.

    If there is none, this yields the error in place of raising it: a forecast that finds its replies in
    the journal needs no room.
    """

    def ask() -> Reservation | None:
        return ledger.promise(budget, need.usual, need.least, deadline.remaining + SETTLING_S)

    def ask_again() -> Reservation | None:
        # One waiting forecast asks at a time, or a burst of them would crowd out those under way.
        if not _POLLING.acquire(blocking=False):
            return None
        try:
            return ask()
        finally:
            _POLLING.release()

    promise, refusal = None, None
    try:
        waiting = deadline.within(deadline.remaining * _WAITING_SHARE)
        promise = wait_for_room(ask, ledger.release, budget, waiting, ask_again)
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
    take_again: Callable[[], Reservation | None] | None = None,
) -> Reservation:
    """Wait until the cap has room and return a reservation, or raise if the wait would be too long.

    `take` asks the ledger once, and gives None if there is no room. `take_again`, if given, makes the
    later requests. `undo` gives back a reservation that arrives after the deadline.
    """
    full = CapSpent(
        f"forecasts under way fill the cap on {budget.key}; raise {budget.setting}", setting=budget.setting
    )
    seconds, waited = deadline.remaining, 0.0
    try:
        reservation = _ask_ledger(take, undo, deadline)
    except OutOfTime:
        if seconds < _SILENCE_S:
            raise
        raise LedgerDown(f"the ledger did not answer in {seconds:.1f} s, so nothing is spent") from None
    while not reservation:
        pause = _POLL_S * random.uniform(0.5, 1.5) + min(waited / 10, 1)
        if deadline.max_wait_s is not None:
            deadline.check_queue(waited + pause, _ROOM)
        try:
            deadline.queue(pause, _ROOM, waited=waited)
            reservation = _ask_ledger(take_again or take, undo, deadline)
        except OutOfTime:
            raise full from None
        waited += pause
    return reservation


def write_back(write: Callable[[], None], deadline: Deadline) -> None:
    """Give a reservation back. A failure is logged, and a live answer does not wait long for the ledger."""

    def logged() -> None:
        try:
            write()
        except StoreError as error:
            log.warning("a reservation was not settled, so it stands until it expires: %s", error)

    if deadline.max_wait_s is None:
        wait([spawn(logged)], _LIVE_WRITE_S)
        return
    with deadline.queueing():
        logged()


def _ask_ledger(
    take: Callable[[], Reservation | None], undo: Callable[[Reservation], None], deadline: Deadline
) -> Reservation | None:
    """Call `take` once. A store that fails raises `LedgerDown`, and a late answer `OutOfTime`."""

    def undo_late(late: Future[Reservation | None]) -> None:
        reservation = None if late.exception() else late.result()
        if reservation:
            write_back(lambda: undo(reservation), deadline)

    try:
        if deadline.max_wait_s is not None:
            with deadline.queueing():
                return take()
        future = spawn(take)
        if wait([future], max(deadline.remaining - _REPORTING_S, deadline.remaining / 2)).done:
            return future.result()
    except StoreError as error:
        raise LedgerDown(f"the ledger cannot be reached, so nothing is spent: {error}") from error
    future.add_done_callback(undo_late)
    raise OutOfTime("the deadline passed")
