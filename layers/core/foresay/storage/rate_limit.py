"""Limits the rate of calls to a service, across all threads, processes and Lambda functions."""

import random
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Protocol

from foresay.domain.times import Clock
from foresay.storage.protocols import Put, Table

_PARTITION = "rate"
_FIRST_BACKOFF_S, _MAX_BACKOFF_S = 0.01, 1.0
# One thread of a process books a turn at a time. Otherwise all would race for the row, and most lose.
_BOOKING = threading.Lock()


class Waiter(Protocol):
    """The part of a deadline that decides how long a caller may queue."""

    def check_queue(self, seconds: float, what: str) -> None: ...

    def queueing(self) -> AbstractContextManager[None]: ...

    def queue(self, seconds: float, what: str, sleep: Callable[[float], None]) -> None: ...


class RateLimit:
    """Hands out evenly spaced turns, so no minute holds more than `per_minute` calls.

    Limits in one `group` stop together when any of them is paused.
    """

    def __init__(self, table: Table, clock: Clock, group: str, name: str, per_minute: float) -> None:
        self._table = table
        self._clock = clock
        self._turn_key = f"{group}/{name}"
        self._pause_key = f"{group}/paused"
        self.per_minute = per_minute
        self._spacing_ms = round(60_000 / per_minute)

    def wait_for_turn(self, deadline: Waiter, what: str) -> None:
        """Sleep until it is this caller's turn to call `what`, if the deadline allows so long a wait."""
        with deadline.queueing():
            self.take_turn(
                lambda seconds: deadline.check_queue(seconds, what),
                lambda seconds: deadline.queue(seconds, what, self._clock.sleep),
            )

    def take_turn(
        self, check_wait: Callable[[float], None], sleep: Callable[[float], None] | None = None
    ) -> None:
        """Sleep until it is this caller's turn to make a call.

        `check_wait` is given the wait in seconds first. It may raise to refuse it, and then no turn is used.
        """
        while True:
            with _BOOKING:
                turn = self._book(check_wait)
            (sleep or self._clock.sleep)(max(0, turn - self._now_ms()) / 1000)
            if self._paused_until() <= self._now_ms():
                return

    def _book(self, check_wait: Callable[[float], None]) -> int:
        """Take the next free turn and return its time, backing off when another process takes it first."""
        backoff_s = _FIRST_BACKOFF_S
        while True:
            row = self._table.get(_PARTITION, self._turn_key)
            turn = max(self._now_ms(), self._paused_until(), row.number("next") if row else 0)
            check_wait((turn - self._now_ms()) / 1000)
            fields = {"next": turn + self._spacing_ms}
            unchanged = {"next": row.number("next")} if row else {}
            if self._table.write(Put(_PARTITION, self._turn_key, fields, None, row is None, unchanged)):
                return turn
            time.sleep(random.uniform(0, backoff_s))
            backoff_s = min(_MAX_BACKOFF_S, 2 * backoff_s)

    def pause(self, seconds: float) -> None:
        """Hold back every caller in this limit's group for at least `seconds`."""
        until = max(self._paused_until(), self._now_ms() + round(seconds * 1000))
        self._table.write(Put(_PARTITION, self._pause_key, {"until": until}))

    def _paused_until(self) -> int:
        row = self._table.get(_PARTITION, self._pause_key)
        return row.number("until") if row else 0

    def _now_ms(self) -> int:
        return round(self._clock.now().timestamp() * 1000)
