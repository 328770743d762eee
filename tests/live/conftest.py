import pytest


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr("arena.client.BACKOFF_BASE", 0.001)


@pytest.fixture
def injected_clock(clock, monkeypatch):
    """Make commands and agents read the test's clock, and return it."""
    monkeypatch.setattr("foresay.wiring.SystemClock", lambda: clock)
    return clock
