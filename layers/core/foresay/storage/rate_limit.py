"""Limits the rate of calls to a service, across all threads, processes and Lambda functions."""

from collections.abc import Callable

from foresay.domain.times import Clock
from foresay.storage.protocols import Put, Table

_PARTITION = "rate"


class RateLimit:
    """Hands out evenly spaced turns, so no minute holds more than `per_minute` calls.

    Limits in one `group` stop together when any of them is paused.
    """

    def __init__(self, table: Table, clock: Clock, group: str, name: str, per_minute: float) -> None:
        self._table = table
        self._clock = clock
        self._turn_key = f"{group}/{name}"
        self._pause_key = f"{group}/paused"
        self._spacing_ms = round(60_000 / per_minute)

    def take_turn(self, check_wait: Callable[[float], None]) -> None:
        """Sleep until it is this caller's turn to make a call.

        `check_wait` is given the wait in seconds first. It may raise to refuse it, and then no turn is used.
        """
        while True:
            row = self._table.get(_PARTITION, self._turn_key)
            turn = max(self._now_ms(), self._paused_until(), row.number("next") if row else 0)
            check_wait((turn - self._now_ms()) / 1000)
            fields = {"next": turn + self._spacing_ms}
            unchanged = {"next": row.number("next")} if row else {}
            if self._table.write(Put(_PARTITION, self._turn_key, fields, None, row is None, unchanged)):
                self._clock.sleep(max(0, turn - self._now_ms()) / 1000)
                if self._paused_until() <= self._now_ms():
                    return

    def pause(self, seconds: float) -> None:
        """Hold back every caller in this limit's group for at least `seconds`."""
        until = max(self._paused_until(), self._now_ms() + round(seconds * 1000))
        self._table.write(Put(_PARTITION, self._pause_key, {"until": until}))

    def _paused_until(self) -> int:
        row = self._table.get(_PARTITION, self._pause_key)
        return row.number("until") if row else 0

    def _now_ms(self) -> int:
        return round(self._clock.now().timestamp() * 1000)
