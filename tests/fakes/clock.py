"""A clock that tests control."""

import threading
from datetime import timedelta

from foresay.domain.times import read_time


def at(text):
    return read_time(text).first


class FakeClock:
    """A clock that stands still until something sleeps or a test moves it."""

    def __init__(self, start="2026-06-15T12:00:00Z"):
        self._now = at(start)
        self._lock = threading.Lock()

    def now(self):
        return self._now

    def sleep(self, seconds):
        with self._lock:
            self._now += timedelta(seconds=seconds)

    def set(self, text):
        self._now = at(text)
