import pytest

from foresay.runtime import deadline, meter, retry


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
    for module in (deadline, meter, retry):
        monkeypatch.setattr(module, "time", fake)
    return fake
