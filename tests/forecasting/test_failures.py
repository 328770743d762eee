"""Failing services, end to end: the status, the exit code and the bill must all be true."""

import json
import random
import sqlite3
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from foresay.domain.errors import Stopped
from foresay.domain.event import read_event
from foresay.domain.question import Supplied
from foresay.domain.trace import Origin
from foresay.forecasting.harness import ForecastRequest
from foresay.runtime import deadline as deadline_module
from foresay.runtime.deadline import Deadline
from foresay.storage.traces import TraceFilter
from tests.fakes.server import Response
from tests.samples import MATCH, add_clean_pages, past_events

SEARCH_MICROS = 8_000
UNKNOWN_WORKSPACE = Response({"error": {"message": "unknown workspace"}}, 400)


@pytest.fixture(autouse=True)
def services(keys, world):
    keys("anthropic", "tavily")
    add_clean_pages(world.web, 1)


@pytest.fixture
def replay(foresay, tmp_path):
    def run(count, *options, variant="panel:evidence=hindsight"):
        (tmp_path / "past.json").write_text(json.dumps(past_events(count)))
        return foresay("replay", "past.json", "--variant", variant, "--run-id", "r", *options)

    return run


def request_for(app, number=0, variant="panel", **hooks):
    question = read_event(MATCH | {"title": f"Otters vs Kites, game {number}"}).question
    return ForecastRequest(question, Supplied(), app.variant(variant), Origin.PREDICT, **hooks)


def predict(app, number=0, variant="panel", seconds=60):
    request = request_for(app, number, variant)
    return app.harness.forecast(request, app.public_budget(), Deadline(seconds), always_answer=True)


def fail(world, service, fault):
    world.chaos = lambda request: fault if request.service == service else None


def bills_then_times_out(world):
    def answer(request):
        world.models.anthropic(request)
        return Response("gateway timeout", 504)

    return answer


def booked(app):
    balance = app.ledger.balance(app.ledger.month())
    assert balance.held == 0
    return balance.spent


@pytest.mark.parametrize("service", ["anthropic", "tavily"])
def test_a_replay_stops_spending_once_a_service_is_down_and_a_resume_finishes(replay, world, service):
    fail(world, service, UNKNOWN_WORKSPACE)
    stopped = replay(6, "--workers", 1)

    assert (stopped.code, stopped.json["status"]) == (1, "failed")
    assert "unknown workspace" in stopped.out
    assert len(world.calls(service)) <= 8
    assert len(world.calls("anthropic", "tavily")) <= 18

    world.heal()
    assert replay(6).ok["status"] == "complete"


def test_a_live_server_books_little_in_an_outage_and_recovers_by_itself(make_app, world, clock):
    app = make_app(clock)
    fail(world, "anthropic", "reset")
    forecasts = [predict(app, number).forecast for number in range(12)]

    assert {forecast.status for forecast in forecasts} == {"fallback"}
    assert all("could not be reached" in forecast.cause for forecast in forecasts)
    assert "service_down" in forecasts[-1].reasons
    assert len(world.searches()) <= 2
    assert booked(app) < 1_000_000

    world.heal()
    clock.sleep(15)
    assert [predict(app, number).forecast.status for number in (20, 21)] == ["ok", "ok"]


def test_work_that_was_billed_before_a_timeout_counts_against_the_cap(replay, world, make_app):
    world.services["anthropic"] = bills_then_times_out(world)

    assert replay(20, "--max-usd", 0.5, variant="opus_47").code == 1
    assert 0 < world.models.bill <= booked(make_app()) <= 500_000


def test_a_burst_finishes_about_as_many_forecasts_as_a_queue(make_app, world, configure):
    configure(FORESAY_DAILY_USD=1)
    app = make_app()
    with ThreadPoolExecutor(24) as pool:
        forecasts = [trace.forecast for trace in pool.map(lambda n: predict(app, n, seconds=120), range(24))]
    finished = [forecast for forecast in forecasts if forecast.status == "ok"]
    refused = [forecast for forecast in forecasts if forecast.status != "ok"]

    assert sum(forecast.spent_micros for forecast in finished) == booked(app) > 700_000
    assert {(forecast.reasons, forecast.spent_micros) for forecast in refused} == {(("cap_spent",), 0)}


def test_a_cap_too_small_for_a_forecast_buys_nothing_and_bars_no_stored_reply(replay, foresay, world):
    assert (replay(2, "--max-usd", 0.1, variant="panel").code, world.calls("anthropic", "tavily")) == (1, [])
    assert replay(2, "--max-usd", 5, variant="panel").code == 0
    calls = len(world.calls("anthropic", "tavily"))

    assert foresay("replay", "past.json", "--variant", "panel", "--max-usd", 0.01).ok["status"] == "complete"
    assert len(world.calls("anthropic", "tavily")) == calls


def test_each_attempt_has_its_cost_and_its_end_in_the_trace(make_app, world):
    app = make_app()
    predict(app, 1, "opus_47")
    before = booked(app)
    for fault in (Response("gateway timeout", 504), "529", "hang"):
        world.fail("anthropic", fault)
    trace = predict(app, 2, "opus_47", seconds=1.5)
    timed_out, overloaded, hung = trace.steps[0].charges

    assert ("504" in timed_out.outcome, "529" in overloaded.outcome) == (True, True)
    assert hung.outcome.endswith(("did not finish in time", "ReadTimeout"))
    assert (overloaded.cost_micros, timed_out.cost_micros) == (0, hung.cost_micros)
    assert trace.calls[0].cost_micros == trace.forecast.cost_micros == 2 * hung.cost_micros > 0
    balance = app.ledger.balance(app.ledger.month())
    assert balance.spent + balance.held - before == trace.forecast.spent_micros


@pytest.mark.parametrize("fault", ["hang", Response("slow down", 429, {"retry-after": "3600"})])
def test_a_stop_ends_a_wait_or_a_hung_call(make_app, world, monkeypatch, fault):
    monkeypatch.setattr(deadline_module, "STOP_GRACE_S", 0)
    app, stop, waits = make_app(), threading.Event(), []

    def on_wait(what, seconds):
        waits.append((what, seconds))
        stop.set()

    world.chaos = lambda request: (fault == "hang" and stop.set()) or fault
    request = request_for(app, variant="opus_47")
    watcher = deadline_module.Watcher(stop.is_set, on_wait=on_wait)
    with pytest.raises(Stopped):
        app.harness.forecast(
            request, app.public_budget(), Deadline(50, max_wait_s=float("inf"), watcher=watcher)
        )

    assert len(world.calls("anthropic")) == 1
    assert waits == ([] if fault == "hang" else [("anthropic answered 429: slow down", 3600)])
    assert (booked(app) > 0) == (fault == "hang")


@pytest.mark.parametrize("variant", ["panel", "opus_47"])
def test_a_locked_store_is_named_and_nothing_is_spent(make_app, world, home, variant):
    app = make_app()
    predict(app, 1, variant)
    before, calls = booked(app), len(world.requests)
    with closing(sqlite3.connect(home / "foresay.db", isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        forecast = predict(app, 2, variant, seconds=1.5).forecast

    assert (forecast.status, forecast.reasons) == ("fallback", ("ledger_unreachable",))
    assert (len(world.requests), app.ledger.balance(app.ledger.month()).spent) == (calls, before)


@pytest.mark.parametrize(("seed", "rate"), [(1, 0.1), (2, 0.45), (3, 0.9)])
def test_random_faults_leave_the_status_the_exit_code_and_the_bill_true(replay, world, make_app, seed, rate):
    draw, timing_out = random.Random(seed), bills_then_times_out(world)
    faults = ["429", "529", "reset", "garbage", "wrong_form", UNKNOWN_WORKSPACE, "billed"]
    searches_served = []

    def chaos(request):
        fault = draw.choice(faults) if draw.random() < rate else None
        if fault == "billed":
            return timing_out(request) if request.service == "anthropic" else "529"
        if request.service == "tavily" and not fault:
            searches_served.append(request)
        return fault

    world.chaos = chaos
    ran, app = replay(6, "--workers", 3, "--max-usd", 20), make_app()
    traces = [app.traces.get(each.trace_id) for each in app.traces.summaries(TraceFilter("r"))]

    for trace in traces:
        forecast = trace.forecast
        answered = sum(call.error is None for call in trace.calls if call.role == "trial")
        failed = any(each.error for each in (*trace.calls, *trace.queries))
        assert forecast.status == ("fallback" if not answered else "degraded" if failed else "ok")
        assert bool(forecast.cause) == forecast.worth_retrying == failed
        assert sum(forecast.probabilities.values()) == pytest.approx(1)
        assert forecast.cost_micros == sum(step.cost_micros for step in trace.steps)
    answered_all = len(traces) == 6 and all(trace.forecast.status != "fallback" for trace in traces)
    assert (ran.code == 0) == (ran.json["status"] == "complete") == answered_all
    bill = world.models.bill + SEARCH_MICROS * len(searches_served)
    assert bill <= booked(app) == round(ran.json["spent_usd"] * 1e6)
    if len(traces) == 6:
        assert booked(app) == sum(trace.forecast.spent_micros for trace in traces)


def test_an_export_names_and_skips_a_truncated_trace(replay, foresay, home):
    assert replay(3, variant="baseline").code == 0
    damaged = min((home / "traces").iterdir())
    damaged.write_bytes(damaged.read_bytes()[:100])
    ran = foresay("traces", "export")

    assert (len(ran.ok["traces"]), ran.json["skipped"]) == (2, [damaged.stem])
    assert str(damaged) in ran.err


@pytest.mark.parametrize(
    ("seed", "variant"), [(1, "panel:evidence=hindsight"), (2, "agent:evidence=hindsight"), (3, "opus_47")]
)
def test_resumes_through_random_faults_only_improve_and_buy_no_reply_twice(
    replay, world, make_app, seed, variant
):
    draw, app = random.Random(seed), make_app()
    rank, ranks = {"fallback": 0, "degraded": 1, "ok": 2}, {}
    faults = ["529", "reset", UNKNOWN_WORKSPACE]
    for rate in (0.5, 0.9, 0.3, 0):
        world.chaos = lambda request, rate=rate: draw.choice(faults) if draw.random() < rate else None
        ran = replay(3, "--workers", 1, "--max-usd", 20, variant=variant)
        (made,) = app.runs.forecasts(app.runs.get("r"))
        now = {forecast.id: rank[forecast.status] for forecast in made}

        assert all(now[name] >= before for name, before in ranks.items())
        assert (ran.code == 0) == (ran.json["status"] == "complete")
        assert ran.code == 1 or (len(now) == 3 and min(now.values()) > 0)
        # None of these faults can have been billed, so the ledger is exact.
        bill = world.models.bill + SEARCH_MICROS * len(world.web.queries)
        assert bill == booked(app) == round(ran.json["spent_usd"] * 1e6)
        ranks = now

    assert (ran.code, list(ranks.values())) == (0, [2, 2, 2])
    assert len(world.web.queries) == len(set(world.web.queries))
    trials = 3 if variant.startswith("panel") else 1
    assert max(Counter(world.models.prompts()).values()) <= trials
