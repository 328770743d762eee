import json

import pytest

from foresay.lambdas import live
from tests.aws.stack import Stack
from tests.fakes import arena, metaculus, models
from tests.fakes.clock import FakeClock


@pytest.fixture
def deployed(stack, monkeypatch):
    stack.create_machine("LiveMachine")
    stack.put_secrets("keys", ANTHROPIC_API_KEY=models.KEY)
    stack.put_secrets("arena", ARENA_API_KEY=arena.KEY)
    stack.extra_environment = {"FORESAY_VARIANT": "opus_47"}
    stack.metrics = []
    monkeypatch.setattr(live, "count", stack.metrics.append)
    monkeypatch.setattr(live, "_FORECASTS_PER_CHUNK", 2)
    return stack


def output(execution):
    assert execution["status"] == "SUCCEEDED", execution
    return json.loads(execution["output"])


def test_the_arena_fans_out_in_rounds_through_crashes_and_duplicates(deployed, world):
    world.arena.page_cap = 4
    for slug in "abcde":
        world.arena.add(slug)

    def before(function, event):
        if event["step"] == "work" and (event["wave"], event["chunk"]) == (1, 0):
            raise RuntimeError("the function crashed")

    deployed.before = before
    first = output(deployed.execute("LiveMachine", {"job": "arena"}))
    delivered = [event for _, event in deployed.invocations if event["step"] == "work"]
    deployed.before = lambda function, event: None
    for event in delivered:
        deployed.invoke("LiveFunction", event)

    assert (first["status"], first["counts"]) == ("incomplete", {"not_run": 2, "submitted": 3})
    assert sorted(world.arena.answered) == list("abcde") and len(world.models.asked) == 5
    assert deployed.metrics == []


def test_a_spent_quota_fails_the_execution_and_later_batches_spend_nothing(deployed, world):
    world.arena.quota = 0
    for slug in "abcdef":
        world.arena.add(slug)
    execution = deployed.execute("LiveMachine", {"job": "arena"})
    assert (execution["status"], execution["error"]) == ("FAILED", "quota_exceeded")
    assert "daily quota" in execution["cause"]
    assert deployed.metrics == ["LiveHalts"] and len(world.models.asked) <= 2


def test_a_bad_key_fails_the_execution_without_showing_it(deployed, world):
    deployed.put_secrets("arena", ARENA_API_KEY="pa_live_wrong_0123456789")
    execution = deployed.execute("LiveMachine", {"job": "arena"})
    assert (execution["error"], deployed.metrics) == ("key_rejected", ["LiveHalts"])
    assert "ARENA_API_KEY" in execution["cause"] and "pa_live_wrong" not in execution["cause"]


def test_a_pass_that_can_submit_nothing_rings_the_alarm(deployed, world):
    for slug in "abc":
        world.arena.add(slug)
    world.chaos = lambda request: arena.refusal(422, "invalid") if request.path == "/forecasts" else None

    assert output(deployed.execute("LiveMachine", {"job": "arena"}))["counts"] == {"failed": 3}
    assert deployed.metrics == ["LiveHalts"]


def test_a_laptop_working_on_a_stack_obeys_the_stacks_caps_and_name(stack, world, foresay, keys):
    keys("arena", "anthropic")
    frugal = Stack(f"{stack.name}-b", world.url, ScheduledUsd="0.01", ArenaAgent="ours", Variant="opus_47")
    world.arena.add("a")

    assert (
        foresay("arena", "run", "--once", "--stack", frugal.name).ok["items"][0]["detail"]
        == "fallback: cap_spent"
    )
    assert (world.models.bill, world.arena.forecasts[0]["agent"]) == (0, "ours")


def test_an_unknown_job_is_refused(deployed):
    execution = deployed.execute("LiveMachine", {"job": "sleep"})
    assert execution["status"] == "FAILED" and "arena, metaculus, shadow, resolve" in execution["cause"]


def test_the_shadow_set_is_forecast_resolved_and_replayed_on_the_stack(deployed, world, foresay, monkeypatch):
    clock = FakeClock()
    monkeypatch.setattr("foresay.wiring.SystemClock", lambda: clock)
    deployed.extra_environment["FORESAY_SHADOW_VARIANTS"] = "opus_47,baseline"
    game = world.espn.add("1", "2026-06-16T02:10Z")

    first = output(deployed.execute("LiveMachine", {"job": "shadow"}))
    clock.set("2026-06-17")
    game.end(2, 1)
    second = output(deployed.execute("LiveMachine", {"job": "resolve"}))
    replayed = output(deployed.execute("ReplayMachine", {"dataset": "live", "variants": ["uniform_prior"]}))

    assert first["counts"] == {"generated": 1, "forecast": 2, "failed": 1}
    assert first["failures"] == ["coinbase: coinbase has no recent price of BTC-USD"]
    assert second["counts"] == {"resolved": 1}
    assert replayed["variants"]["uniform_prior"]["brier"]["arena"] == 0.25
    assert foresay("score", "live", "--stack", deployed.name).ok["n_forecasts"] == 2


def test_a_metaculus_tournament_is_answered_once_through_a_crash_and_a_lost_reply(
    deployed, world, keys, monkeypatch
):
    keys("metaculus")
    deployed.put_secrets("arena", METACULUS_TOKEN=metaculus.TOKEN)
    monkeypatch.setattr(live, "_FORECASTS_PER_CHUNK", 8)
    world.metaculus.add_mixed(24)
    world.metaculus.lose_replies, order = 1, {"job": "metaculus", "tournament": "cup"}

    def before(function, event):
        if event["step"] == "work" and event["chunk"] == 1:
            raise RuntimeError("the function crashed")

    deployed.before = before
    assert output(deployed.execute("LiveMachine", order))["counts"] == {"submitted": 16, "not_run": 8}
    deployed.before, deployed.deliveries = lambda function, event: None, 2
    assert output(deployed.execute("LiveMachine", order))["counts"] == {"submitted": 8}
    assert (world.metaculus.counts(), len(world.metaculus.comments), len(world.models.asked)) == (
        [1] * 24,
        24,
        24,
    )
