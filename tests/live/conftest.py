import pytest


@pytest.fixture(autouse=True)
def quick_clients(monkeypatch, tmp_path):
    # Each new HTTP client would load the certificate bundle, which loopback never needs.
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))
    monkeypatch.setattr("arena.client.BACKOFF_BASE", 0.001)


@pytest.fixture
def injected_clock(clock, monkeypatch):
    """Make commands and agents read the test's clock, and return it."""
    monkeypatch.setattr("foresay.wiring.SystemClock", lambda: clock)
    return clock
