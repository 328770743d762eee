import pytest

from foresay.runtime import deadline


class FakeTime:
    """Stands in for the `time` module, and moves only when something sleeps."""

    def __init__(self):
        self.sleeps = []

    def monotonic(self):
        return sum(self.sleeps)

    def sleep(self, seconds):
        self.sleeps.append(seconds)
        assert len(self.sleeps) < 1000, "the wait never ends"


@pytest.fixture
def time(monkeypatch):
    fake = FakeTime()
    monkeypatch.setattr(deadline, "time", fake)
    return fake
