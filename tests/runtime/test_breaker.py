"""When a breaker opens, what it says, and how it closes again."""

from itertools import pairwise
from unittest.mock import Mock

import pytest

from foresay.domain.errors import KeyRejected, OutOfTime, ServiceDown, ServiceError
from foresay.runtime.breaker import MAX_PROBE_S, Breaker, Breakers, Circuit

REFUSED = ServiceError("anthropic answered 400: unknown workspace", status=400)


def fail(breaker, questions, error=REFUSED):
    for question in questions:
        breaker.failed(question, error)
    return breaker


def test_five_failures_in_a_row_open_it_and_it_quotes_the_service(clock):
    breaker = fail(Breaker("opus", clock, probes=False), "abcd")
    breaker.succeeded()
    assert not fail(breaker, "abcd").refusal("z")

    clock.sleep(3600)
    refusal = fail(breaker, "e").refusal("z")
    assert isinstance(refusal, ServiceDown)
    assert "opus" in str(refusal)
    assert "unknown workspace" in str(refusal)


def test_neither_one_question_nor_unsent_calls_open_it(clock):
    breaker = fail(Breaker("opus", clock, probes=False), "a" * 20)

    assert not fail(breaker, "bcdefg", OutOfTime("no time")).refusal("z")


def test_a_rejected_key_stays_a_rejected_key(clock):
    breaker = fail(Breaker("opus", clock, probes=True), "abcde", KeyRejected("no credit"))

    assert isinstance(breaker.refusal("z"), KeyRejected)


def test_a_long_outage_is_probed_by_one_question_at_a_time(clock):
    breaker, probes = fail(Breaker("opus", clock, probes=True), "abcde"), []
    for second in range(600):
        clock.sleep(1)
        if not breaker.refusal(str(second)):
            assert breaker.refusal("a bystander")
            probes.append(second)
            fail(breaker, [str(second)])

    assert len(probes) < 50
    assert max(later - earlier for earlier, later in pairwise(probes)) == MAX_PROBE_S


def test_a_question_that_always_fails_cannot_take_every_probe(clock):
    breaker = fail(Breaker("opus", clock, probes=True), "aaabb")
    clock.sleep(MAX_PROBE_S)
    assert not breaker.refusal("a")
    fail(breaker, "a")

    assert not breaker.refusal("new")
    breaker.succeeded()
    assert not breaker.refusal("any other")


@pytest.mark.parametrize(
    ("live", "down", "allowed"),
    [
        (False, ["tavily"], []),
        (False, ["opus"], []),
        (True, ["tavily"], ["opus", "spare"]),
        (True, ["opus"], ["spare", "tavily"]),
        (True, ["opus", "spare"], []),
    ],
)
def test_nothing_is_bought_for_a_forecast_that_cannot_finish(clock, live, down, allowed):
    breakers = Breakers(clock, live=live)
    for service in down:
        fail(breakers.paid(service), "abcde")
    circuit = Circuit(breakers, "z", ("opus", "spare"))

    for service in ("opus", "spare", "tavily"):
        if service in allowed:
            circuit.check(service)
        else:
            with pytest.raises(ServiceDown):
                circuit.check(service)


@pytest.mark.parametrize(("transient", "sent"), [(True, 5), (False, 9)])
def test_a_free_service_is_skipped_in_an_outage_and_stops_nothing(clock, transient, sent):
    breakers, call = Breakers(clock, live=False), Mock(side_effect=ServiceError("no", transient=transient))
    for question in "abcdefghi":
        with pytest.raises(ServiceError):
            Circuit(breakers, question).call_free("the archive", call)
    Circuit(breakers, "z", ("opus",)).check("opus")
    clock.sleep(MAX_PROBE_S)

    assert call.call_count == sent
    assert Circuit(breakers, "z").call_free("the archive", lambda: "a page") == "a page"
