"""How time spent in a queue counts against a deadline."""

import pytest

from foresay.domain.errors import CapSpent, LongWait, OutOfTime
from foresay.runtime.deadline import Deadline
from foresay.runtime.meter import Meter
from foresay.services.http import Http
from foresay.services.web.wayback import Archive
from foresay.storage.ledger import Budget, Ledger
from foresay.storage.rate_limit import RateLimit

PAGE = "https://paper.example/preview"


@pytest.fixture
def paused_archive(world, store, clock, time, monkeypatch):
    """Return an archive client whose next turn is 30 seconds away."""
    move_clock = clock.sleep
    monkeypatch.setattr(clock, "sleep", lambda seconds: (move_clock(seconds), time.sleep(seconds)))
    limit = RateLimit(store.table, clock, "archive", "index", 60)
    limit.pause(30)
    return Archive(Http(world.url), limit, limit)


@pytest.mark.parametrize(("max_wait_s", "remaining"), [(None, 20), (60, 50)])
def test_a_rate_limit_uses_up_only_a_live_deadline(paused_archive, world, max_wait_s, remaining):
    deadline = Deadline(50, max_wait_s=max_wait_s)
    paused_archive.first_seen(PAGE, deadline)

    assert (deadline.remaining, len(world.calls("wayback"))) == (remaining, 1)


@pytest.mark.parametrize(("max_wait_s", "error"), [(None, OutOfTime), (29, LongWait)])
def test_a_queue_that_is_too_long_is_not_joined(paused_archive, world, time, max_wait_s, error):
    with pytest.raises(error):
        paused_archive.first_seen(PAGE, Deadline(20, max_wait_s=max_wait_s))

    assert time.monotonic() < 1
    assert world.calls("wayback") == []


def test_overlapping_waits_stop_a_deadline_and_its_parts_once(time):
    deadline = Deadline(10, max_wait_s=60)
    part = deadline.within(4)
    with deadline.queueing():
        time.sleep(20)
        with part.queueing():
            time.sleep(20)
        time.sleep(20)
    time.sleep(1)

    assert (deadline.remaining, part.remaining) == (9, 3)


@pytest.mark.parametrize(("max_wait_s", "error"), [(None, CapSpent), (30, LongWait)])
def test_the_wait_for_room_under_the_cap_is_limited(store, clock, time, max_wait_s, error):
    ledger, deadline = Ledger(store.table, clock, 10**6), Deadline(10, max_wait_s=max_wait_s)
    budget = Budget("run/test", 100, "--max-usd")
    assert ledger.reserve(budget, 80, 600)
    with pytest.raises(error):
        Meter(ledger, budget).pay(50, lambda: ("answer", 50), deadline)

    if max_wait_s:
        assert 25 < time.monotonic() <= 30
        assert deadline.remaining == pytest.approx(10)
    else:
        assert 0 < deadline.remaining < 10
