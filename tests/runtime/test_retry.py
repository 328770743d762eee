"""Which failures are tried again, and after how long."""

from unittest.mock import Mock

import pytest

from foresay.domain.errors import KeyRejected, LongWait, OutOfTime, ServiceError
from foresay.runtime import retry
from foresay.runtime.deadline import Deadline
from foresay.runtime.retry import failure, retrying


def busy(retry_after=None):
    return failure("service", 429, {"retry-after": str(retry_after)} if retry_after else {}, "busy")


def test_the_backoff_doubles_and_the_last_error_is_raised(time, monkeypatch):
    monkeypatch.setattr(retry, "FIRST_BACKOFF_S", 1)
    monkeypatch.setattr(retry.random, "uniform", max)
    errors = [busy(), OutOfTime("one attempt was slow"), busy(), failure("service", 503, {}, "down")]
    with pytest.raises(ServiceError) as raised:
        retrying(Mock(side_effect=errors), Deadline(60), attempts=4)

    assert (raised.value, time.sleeps) == (errors[-1], [1, 2, 4])


@pytest.mark.parametrize("error", [failure("service", 400, {}, "bad"), KeyRejected("no"), KeyError("bug")])
def test_a_lasting_failure_is_not_tried_again(time, error):
    with pytest.raises(type(error)):
        retrying(Mock(side_effect=[error, "answer"]), Deadline(60))


def test_nothing_is_tried_after_the_deadline(time):
    with pytest.raises(OutOfTime):
        retrying(lambda: "answer", Deadline(0))


def test_retry_after_is_obeyed_and_uses_up_a_live_deadline(time):
    deadline = Deadline(10)

    assert retrying(Mock(side_effect=[busy(7), "answer"]), deadline) == "answer"
    assert (time.sleeps, deadline.remaining) == ([7], 3)


def test_a_pause_past_a_live_deadline_is_not_begun(time):
    with pytest.raises(ServiceError, match="429"):
        retrying(Mock(side_effect=[busy(11), "answer"]), Deadline(10))

    assert time.sleeps == []


def test_a_backtest_waits_out_retry_after_for_free_but_not_a_backoff(time):
    deadline = Deadline(10, max_wait_s=60)

    assert retrying(Mock(side_effect=[busy(30), busy(), "answer"]), deadline) == "answer"
    assert time.sleeps[0] == 30
    assert deadline.remaining == pytest.approx(10 - time.sleeps[1])


def test_a_backtest_refuses_a_wait_over_its_limit(time):
    with pytest.raises(LongWait):
        retrying(Mock(side_effect=[busy(61), "answer"]), Deadline(10, max_wait_s=60))

    assert time.sleeps == []


@pytest.mark.parametrize(("seconds", "attempts"), [(300, 8), (5, 3)])
def test_a_rate_limit_is_backed_off_while_time_is_in_hand(time, monkeypatch, seconds, attempts):
    monkeypatch.setattr(retry, "FIRST_BACKOFF_S", 0.4)
    monkeypatch.setattr(retry.random, "uniform", max)
    call = Mock(side_effect=busy())
    with pytest.raises(ServiceError, match="429"):
        retrying(call, Deadline(seconds))

    assert call.call_count == attempts
    assert sum(time.sleeps) < 45


def test_retry_after_may_be_a_date_which_is_read_against_the_servers_own_clock():
    headers = {"retry-after": "Fri, 05 Jun 2026 10:02:00 GMT", "date": "Fri, 05 Jun 2026 10:00:00 GMT"}

    assert retry.failure("a service", 429, headers, "").retry_after == 120
    assert retry.failure("a service", 429, {"retry-after": "soon"}, "").retry_after is None
