"""`foresay trade` on the real client, against a fake of the track."""

import json
import sys
from pathlib import Path

import pytest
from filelock import FileLock

from foresay import wiring
from foresay.storage.local import FileBlobs
from foresay.trading.paper.track import ArenaTrack
from tests.fakes.server import Response

MODEL = "panel:search=none,trials=1"
SEVENTY = "seventy.py:forecast"


@pytest.fixture
def track(world, keys, clock, monkeypatch):
    """A track with a cheap, a dear and a fair market, for a forecaster that says 0.7. It has a fake clock."""
    keys("trading")
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(wiring, "SystemClock", lambda: clock)
    Path("seventy.py").write_text("def forecast(question, ctx):\n    return {'Yes': 0.7, 'No': 0.3}\n")
    world.trading.now = clock.now
    world.trading.offer("cheap", 0.48, 0.5)
    world.trading.offer("dear", 0.8, 0.84)
    world.trading.offer("fair", 0.69, 0.71)
    return world.trading


@pytest.fixture
def trade(foresay, track):
    return lambda *more, variant=SEVENTY: foresay(
        "trade", "--slug", "s", "--variant", variant, "--once", *more
    )


def bought(track):
    return [(fill["market_id"], fill["side"], int(fill["shares"])) for fill in track.fills]


def decisions(result):
    return result["ticks"][-1]["decisions"]


def test_it_trades_tick_after_tick_until_the_experiment_ends(foresay, track, world):
    track.ticks_left, track.waits = 3, 2
    track.offer("shut", 0.1, 0.2)
    track.offer("empty", 0, 1)
    track.offer("garbled", "n/a", "nan")
    track.closed.add("shut")

    def outage(request):
        if len(track.completed) == 1 and request.path == "/candidates":
            world.heal()
            world.fail("trading", Response("down", 500), times=2)
            return Response("down", 502)
        return None

    world.chaos = outage
    ran = foresay("trade", "--slug", "s", "--variant", SEVENTY)

    assert bought(track) == [("cheap", "YES", 200), ("dear", "NO", 500)]
    assert list(track.finalized.values()) == ["COMPLETED"] * 3 and len(track.completed) == 3
    assert "trying again" in ran.err and ran.ok["reason"] == "experiment_completed"
    assert decisions(ran.json) == {"held": 2, "no_ask": 2, "edge": 1, "small_edge": 1}
    lines = [json.loads(line) for line in Path(ran.json["ticks"][0]["trace"]).read_text().splitlines()]
    counts = {"tick": 1, "candidate": 6, "forecast": 4, "decision": 6, "fill": 2, "rejection": 1}
    assert [line["kind"] for line in lines] == [kind for kind, count in counts.items() for _ in range(count)]
    assert lines[-1]["reason"] == "Market is closed"


def test_a_forecast_is_bought_again_only_when_its_market_changes(trade, track, world, keys, clock):
    keys("anthropic")

    def calls_in_a_tick():
        before = len(world.calls("anthropic"))
        assert trade("--margin", 0.99, variant=MODEL).ok["status"] == "complete"
        return len(world.calls("anthropic")) - before

    assert [calls_in_a_tick(), calls_in_a_tick()] == [3, 0]
    track.offer("cheap", 0.49, 0.51)
    assert calls_in_a_tick() == 0
    track.offer("cheap", 0.58, 0.6)
    track.offer("fair", 0.69, 0.71, label="By June")
    assert calls_in_a_tick() == 2
    clock.sleep(25 * 3600)
    assert calls_in_a_tick() == 3


def test_a_price_that_drifts_under_an_old_forecast_is_no_edge(trade, track):
    trade("--margin", 0, variant="market")
    track.offer("cheap", 0.47, 0.48)
    assert decisions(trade("--margin", 0, variant="market").ok) == {"small_edge": 3}


@pytest.mark.parametrize("trouble", ["model", "search", "cap"])
def test_a_failed_forecast_never_trades(trade, track, world, keys, configure, trouble):
    keys("anthropic")
    if trouble == "model":
        world.fail("anthropic", Response({"error": {"message": "no such workspace"}}, 400), times=99)
    if trouble == "cap":
        configure(FORESAY_SCHEDULED_USD=0)
    ran = trade("--margin", 0, variant="panel:trials=1" if trouble == "search" else MODEL)

    assert (ran.code, ran.json["status"], track.fills, len(track.completed)) == (1, "incomplete", [], 1)
    assert set(decisions(ran.json)) <= {"failed_forecast", "no_forecast"}
    assert {"model": "no such workspace", "search": "degraded", "cap": "FORESAY_SCHEDULED_USD"}[
        trouble
    ] in ran.err


def test_a_slow_forecast_does_not_hold_back_the_other_orders(trade, track):
    Path("slow.py").write_text(
        "import time\ndef forecast(question, ctx):\n"
        "    time.sleep(30 * (question.id == 'dear'))\n    return {'Yes': 0.7, 'No': 0.3}\n"
    )
    track.tick_age_s = 538
    assert decisions(trade(variant="slow.py:forecast").json)["failed_forecast"] == 1
    assert bought(track) == [("cheap", "YES", 200)]


class Killed(BaseException):
    pass


@pytest.mark.parametrize("honours_keys", [True, False])
@pytest.mark.parametrize(
    ("owner", "step", "when"),
    [
        (ArenaTrack, "submit", "before"),
        (ArenaTrack, "submit", "after"),
        (ArenaTrack, "finish", "before"),
        (ArenaTrack, "finish", "after"),
        (FileBlobs, "put", "after"),
    ],
)
def test_a_kill_and_a_restart_repeat_no_trade(trade, track, monkeypatch, owner, step, when, honours_keys):
    track.honours_keys, real = honours_keys, getattr(owner, step)

    def dying(*arguments):
        if when == "after":
            real(*arguments)
        raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(owner, step, dying)
        trade("--max-trades-per-day", 1)
    for _ in range(2):
        assert trade("--max-trades-per-day", 1).code == 0
    assert bought(track) == [("cheap", "YES", 200)]


def test_orders_are_not_sent_once_the_tick_has_closed(trade, track, world, clock):
    world.chaos = lambda request: request.path == "/trade_intents" and Response("down", 500)
    assert trade().code == 1
    world.heal()
    clock.sleep(541)
    ran = trade()
    assert (ran.code, track.fills, list(track.finalized.values())) == (1, [], ["FAILED"])
    assert "the tick closed" in ran.err


def test_a_loss_halts_it_even_after_a_rebound(trade, track):
    trade("--max-loss", 50)
    track.offer("cheap", 0.1, 0.12)
    track.offer("new", 0.2, 0.22)
    assert trade("--max-loss", 50).json["error"]["code"] == "halted"
    track.offer("cheap", 0.6, 0.62)
    assert trade("--max-loss", 50).code == 1 and len(track.fills) == 2
    assert trade("--max-loss", 500).code == 0 and len(track.fills) == 3


@pytest.mark.parametrize(
    ("flag", "value"),
    [
        *(("max-per-market", 1000.01), ("max-gross", 10001), ("max-positions", 31), ("max-loss", "nan")),
        *(("max-trades-per-tick", 21), ("max-trades-per-day", 101), ("kelly", 2), ("slug", "../up")),
    ],
)
def test_a_loose_or_bad_setting_is_refused_before_any_call(trade, world, flag, value):
    ran = trade(f"--{flag}", value)
    assert (ran.code, world.requests) == (2, []) and flag in ran.err


def test_what_stops_it_from_starting_is_named(trade, configure, home, monkeypatch):
    trade()
    assert "another variant or strategy" in trade(variant="market").err
    with FileLock(home / "locks/trading/s.lock"):
        assert "another process" in trade().err
    configure(PA_SERVER_API_KEY="a-wrong-key")
    refused = trade()
    assert refused.json["error"]["code"] == "key_rejected" and "a-wrong-key" not in refused.err
    configure(PA_SERVER_API_KEY="")
    assert "PA_SERVER_API_KEY" in trade().err
    monkeypatch.setitem(sys.modules, "ai_prophet_core", None)
    assert "pip install 'foresay[trade]'" in trade().err


def test_a_dry_run_needs_no_key_and_makes_no_call(foresay, world):
    for _ in range(2):
        result = foresay("trade", "--dry-run", "--variant", "panel").ok
        assert decisions(result) == {"edge": 2, "small_edge": 1, "no_ask": 1}
    assert "Ashby ferry" in foresay("trade", "--dry-run", as_json=False).out
    assert world.requests == []
