import itertools
import threading
import time

import arena
import pytest

from foresay.live import venue
from foresay.live.arena import polling, windows
from foresay.live.leases import LEASE_S, MAX_PAID_TRIES, Checkpoint
from foresay.runtime.deadline import Deadline
from foresay.runtime.threads import gather, spawn
from tests.fakes import arena as fake
from tests.fakes.arena import refusal
from tests.fakes.models import by_the_schema
from tests.fakes.server import FAULTS, Response

ONCE = ("arena", "run", "--once")
PAID = (*ONCE, "--variant", "opus_47")


@pytest.fixture(autouse=True)
def api_keys(keys, injected_clock):
    keys("arena", "anthropic")


def posts(world):
    return [request for request in world.calls("arena") if request.path == "/forecasts"]


def test_a_pass_answers_every_window_despite_paging_rate_limits_and_errors(world, foresay, make_app):
    world.arena.page_cap = 7
    shapes = [("Yes", "No"), ("Bø", "Ås", "Tie"), ("Only",), tuple(f"Above {n}" for n in range(25))]
    for number, outcomes in zip(range(20), itertools.cycle(shapes)):
        world.arena.add(f"e{number}", outcomes, {outcomes[0].upper(): 0.4})
    world.arena.add("weekly", weekly=True)
    world.arena.add("over", weekly=True, results={"Yes": "yes", "No": "no"})
    faults = itertools.cycle([refusal(429, "rate_limited", **{"retry-after": 0}), "529", "reset"])
    failed_once = set()

    def once_each(request):
        asked = (request.target, request.body)
        if request.service == "arena" and asked not in failed_once:
            failed_once.add(asked)
            return next(faults)
        return None

    world.chaos = once_each

    result = foresay(*PAID).ok

    assert (result["status"], result["counts"]) == ("complete", {"submitted": 21})
    assert world.arena.agents["foresay"]["track"] == "agentic"
    assert len(world.models.asked) == len(set(world.arena.answered)) == 21
    assert world.arena.broke_contract == []
    for sent in world.arena.forecasts:
        outcomes = world.arena.events[sent["event"]].verdicts
        event = arena.Event(slug=sent["event"], close_at=fake.FAR, outcomes=outcomes)
        arena.Forecast(probabilities=sent["probabilities"]).validate_for(event)
    trace = make_app().traces.get(result["items"][0]["trace_id"])
    assert (trace.origin, trace.receipt["receipt"]["seal"]) == ("arena", "seal-e0")
    assert (trace.question.rules, trace.forecast.price) == ("The rules of e0.", {"Yes": 0.4})
    assert any("No: Weekly rule for No." in prompt for prompt in world.models.prompts())
    assert foresay(*PAID).ok["counts"] == {}


def test_the_soonest_deadline_goes_first_and_a_closed_window_costs_nothing(world, foresay):
    for slug, day in (("third", 19), ("closed", 14), ("first", 16)):
        world.arena.add(slug, closes_at=f"2026-06-{day}T00:00:00Z")
    world.arena.add("second", weekly=True)
    world.arena.week_closes_at = "2026-06-17T00:00:00Z"

    ran = foresay(*PAID, "--workers", 1)

    assert (ran.code, ran.json["counts"]) == (1, {"late": 1, "submitted": 3})
    assert world.arena.answered == ["first", "second", "third"]
    assert len(world.models.asked) == 3


def test_a_window_about_to_close_gets_the_fallback_in_time(world, foresay, monkeypatch):
    world.arena.add("soon", closes_at="2026-06-15T12:00:01Z")
    world.fail("anthropic", "hang")
    deadlines = []
    for module in (windows, venue):
        monkeypatch.setattr(
            module, "Deadline", lambda seconds: deadlines.append(seconds) or Deadline(seconds)
        )
    started = time.monotonic()
    [item] = foresay(*PAID).ok["items"]
    assert (item["state"], item["detail"]) == ("submitted", "fallback: model_failed")
    # By the injected clock one second is left: a fifth goes to the rules, and 70% to the forecast.
    assert deadlines == pytest.approx([0.2, 0.7])
    # The fake hangs for 60 s, so this shows that the call was abandoned, even on a busy machine.
    assert time.monotonic() - started < 30


def test_a_failed_submission_stops_no_other_and_is_not_paid_for_again(world, foresay):
    for slug in ("a", "b", "c"):
        world.arena.add(slug)
    world.arena.add("unreadable", ("Same", "Same"))
    world.chaos = lambda request: "529" if b'"event":"b"' in request.body else None
    first = foresay(*PAID)
    world.heal()
    del world.arena.events["unreadable"]
    second = foresay(*PAID).ok

    assert (first.code, first.json["counts"]) == (1, {"submitted": 2, "failed": 2})
    assert (second["counts"], len(world.models.asked)) == ({"submitted": 1}, 3)


def test_a_dry_run_sends_nothing_and_the_real_run_submits_what_it_paid_for(world, foresay):
    world.arena.add("a")
    [previewed] = foresay("arena", "run", "--dry-run", "--variant", "opus_47").ok["items"]
    assert {request.method for request in world.calls("arena")} == {"GET"}

    foresay(*ONCE, "--variant", "opus_46")

    assert world.arena.forecasts[0]["probabilities"] == previewed["probabilities"]
    assert len(world.models.asked) == 1


@pytest.mark.parametrize("variant", ["baseline", "opus_47"])
def test_a_forecast_that_has_gone_stale_unsent_is_made_again(world, foresay, clock, variant):
    world.arena.add("a", ("Yes", "No"), {"Yes": 0.2, "No": 0.8})
    [old] = foresay("arena", "run", "--dry-run", "--variant", variant).ok["items"]
    clock.sleep(2 * 24 * 3600)
    world.arena.add("a", ("Yes", "No"), {"Yes": 0.9, "No": 0.1})

    [new] = foresay(*ONCE, "--variant", variant).ok["items"]

    assert (new["state"], new["trace_id"] != old["trace_id"]) == ("submitted", True)
    assert foresay("traces", "show", new["trace_id"]).ok["forecast"]["price"]["Yes"] == 0.9


def test_a_free_dry_run_forecast_is_replaced_by_a_paid_one(world, foresay, configure):
    world.arena.add("a")
    foresay("arena", "run", "--dry-run", "--variant", "baseline")
    configure(FORESAY_SCHEDULED_USD=0)
    [capped] = foresay("arena", "run", "--dry-run", "--variant", "opus_47").ok["items"]
    configure(FORESAY_SCHEDULED_USD=5)
    [real] = foresay(*PAID).ok["items"]
    assert (capped["detail"], real["detail"], len(world.models.asked)) == ("fallback: cap_spent", "", 1)


def test_overlapping_passes_pay_once(world, make_app):
    world.arena.add("a")
    asking, release = threading.Event(), threading.Event()
    world.models.answer = lambda asked: asking.set() or (release.wait(10) and by_the_schema(asked))
    one, other = make_app(), make_app()
    first = spawn(one.scheduled_jobs.poller.run, one.variant("opus_47"))
    assert asking.wait(10)

    second = other.scheduled_jobs.poller.run(other.variant("opus_47"))
    release.set()

    assert (first.result(10).counts, second.counts) == ({"submitted": 1}, {"skipped": 1})
    assert len(world.models.asked) == len(posts(world)) == 1


def test_a_forecast_lost_in_a_crash_is_answered_by_the_baseline_once_its_lease_ends(
    world, foresay, make_app, clock
):
    world.arena.add("a", crowd={"Yes": 0.7, "No": 0.3})
    never_left = make_app().scheduled_jobs.poller.loop.leases.hold("arena/a#1")
    never_left.__enter__().save(Checkpoint(asking=True))
    assert foresay(*PAID).ok["counts"] == {"skipped": 1}
    clock.sleep(LEASE_S + 1)

    [item] = foresay(*PAID).ok["items"]

    assert (item["probabilities"], world.models.asked) == ({"Yes": 0.7, "No": 0.3}, [])
    assert "cut short" in make_app().traces.get(item["trace_id"]).warnings[-1]
    assert foresay(*PAID).ok["items"][0]["detail"] == ""


def test_out_of_budget_the_fallback_is_submitted(world, foresay, configure):
    configure(FORESAY_SCHEDULED_USD=0.0001)
    world.arena.add("a", crowd={"Yes": 0.7, "No": 0.3})
    ran = foresay(*PAID)
    assert (ran.code, world.models.asked) == (0, [])
    assert world.arena.forecasts[0]["probabilities"] == {"Yes": 0.7, "No": 0.3}
    assert "FORESAY_SCHEDULED_USD" in ran.err


def test_a_spent_quota_ends_the_pass_and_keeps_what_was_paid_for(world, foresay):
    for slug in "abcde":
        world.arena.add(slug)
    world.arena.quota = 2
    ran = foresay(*PAID, "--workers", 1)
    assert (ran.code, ran.json["error"]["code"]) == (1, "quota_exceeded")
    assert ran.json["counts"] == {"submitted": 2, "failed": 1, "not_run": 2}
    assert "00:00 UTC" in ran.err

    world.arena.quota = 10
    assert (foresay(*PAID).ok["counts"], len(world.models.asked)) == ({"submitted": 3}, 5)


@pytest.mark.parametrize("how", [ONCE, ("arena", "run"), ("arena", "run", "--dry-run")])
def test_a_bad_key_ends_the_run_before_any_spending_and_is_never_shown(world, foresay, configure, how):
    configure(ARENA_API_KEY="pa_live_wrong_0123456789")
    world.arena.add("a")
    ran = foresay(*how)
    assert (ran.code, ran.json["error"]["code"], world.models.asked) == (1, "key_rejected", [])
    assert "ARENA_API_KEY" in ran.err and "pa_live_wrong" not in ran.err + ran.out


@pytest.mark.parametrize("missing", ["ARENA_API_KEY", "ANTHROPIC_API_KEY"])
def test_a_missing_key_is_bad_input_and_nothing_is_called(world, foresay, monkeypatch, missing):
    monkeypatch.delenv(missing)
    ran = foresay(*PAID)
    assert (ran.code, world.requests) == (2, []) and missing in ran.err


def test_a_rejected_model_key_misses_no_window_but_fails_the_pass(world, foresay, configure):
    configure(ANTHROPIC_API_KEY="sk-wrong-0123456789")
    for slug in "ab":
        world.arena.add(slug)
    ran = foresay(*PAID, "--workers", 1)
    assert (ran.code, ran.json["error"]["code"], world.arena.answered) == (1, "key_rejected", ["a", "b"])


def test_a_weekly_key_submits_as_its_own_entry_with_a_looked_up_price(world, foresay, configure):
    configure(ARENA_API_KEY=fake.WEEKLY_KEY)
    world.arena.add("w", weekly=True, ticker="KXRAIN-26-A")
    world.kalshi.add("KXRAIN-26-A", "Rain", (0.6, 0.7))
    assert foresay(*ONCE, "--variant", "market").code == 0
    [sent] = world.arena.forecasts
    assert (sent["agent"], sent["probabilities"]) == ("our-entry", {"Yes": 0.65, "No": 0.35})


def test_a_window_on_both_lists_is_answered_once_with_what_each_says(world, foresay):
    world.arena.add("both", crowd={"Yes": 0.7}, weekly=True, rolling=True)
    assert foresay(*PAID).ok["counts"] == {"submitted": 1}
    [prompt] = world.models.prompts()
    assert "Weekly rule for Yes." in prompt and "market price 0.7" in prompt


def test_a_question_that_settles_meanwhile_is_skipped(world, foresay):
    event = world.arena.add("a")
    world.models.answer = lambda asked: event.results.update(Yes="yes", No="no") or by_the_schema(asked)
    assert foresay(*PAID).ok["counts"] == {"skipped": 1}


def test_without_once_it_polls_until_interrupted(world, foresay, clock, monkeypatch):
    event = world.arena.add("a")

    def next_round(seconds):
        event.round += 1
        if event.round == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(clock, "sleep", next_round)
    ran = foresay("arena", "run", "--variant", "market", as_json=False)
    assert (ran.code, [sent["window"] for sent in world.arena.forecasts]) == (0, [1, 2])
    assert "a#1" in ran.out and "1 submitted" in ran.out


def test_ctrl_c_finishes_what_is_in_flight_and_the_next_pass_submits_it(world, foresay, monkeypatch):
    for slug in "abc":
        world.arena.add(slug)
    asking, interrupted = threading.Event(), threading.Event()
    world.models.answer = lambda asked: asking.set() or (interrupted.wait(10) and by_the_schema(asked))

    def gather_or_interrupt(futures):
        if not seen:
            asking.wait(10)
            seen.append(True)
            raise KeyboardInterrupt
        interrupted.set()
        return gather(futures)

    seen = []
    monkeypatch.setattr("foresay.runtime.threads.gather", gather_or_interrupt)
    stopped = foresay("arena", "run", "--variant", "opus_47", "--workers", 1)

    assert (stopped.code, stopped.json["error"]["code"], stopped.json["counts"]) == (
        1,
        "interrupted",
        {"not_run": 3},
    )
    assert foresay(*PAID).ok["counts"] == {"submitted": 3}
    assert len(world.models.asked) == 3


def test_a_fallback_is_insurance_that_a_later_pass_replaces(world, foresay, configure, make_app):
    world.arena.add("good")
    assert foresay(*PAID).ok
    world.arena.add("rolling")
    world.arena.add("weekly", weekly=True)
    configure(FORESAY_SCHEDULED_USD=0)
    assert "later passes replace" in foresay(*PAID).err
    for _ in range(MAX_PAID_TRIES):
        assert foresay(*PAID).ok["counts"] == {"skipped": 2}
    configure(FORESAY_SCHEDULED_USD=5)

    assert foresay(*PAID).ok["counts"] == {"submitted": 2}
    assert foresay(*PAID).ok["counts"] == {}
    assert sorted(world.arena.answered) == ["good", "rolling", "rolling", "weekly", "weekly"]
    assert len(world.models.asked) == 3
    assert [entry.forecast.status for entry in make_app().live_history.entries()] == ["ok"] * 3


def test_paid_tries_at_a_window_are_bounded_until_the_operator_asks(world, foresay):
    world.arena.add("a")
    world.models.answer = lambda asked: "No idea."
    for _ in range(MAX_PAID_TRIES + 2):
        foresay(*PAID)
    assert (len(world.models.asked), world.arena.answered) == (MAX_PAID_TRIES, ["a"])

    world.models.answer = by_the_schema
    assert foresay(*PAID, "--redo-fallbacks").ok["counts"] == {"submitted": 1}


def test_a_repair_buys_only_the_missing_trial_and_never_makes_things_worse(world, foresay):
    world.arena.add("a", crowd={"Yes": 0.7, "No": 0.3})
    three = (*ONCE, "--variant", "opus_47:trials=3")
    calls = itertools.count()
    world.models.answer = lambda asked: by_the_schema(asked) if next(calls) < 2 else "No idea."
    assert foresay(*three).ok["items"][0]["detail"] == "degraded: fewer_trials"
    assert (
        foresay(*three).ok["counts"] == foresay(*ONCE, "--variant", "baseline").ok["counts"] == {"skipped": 1}
    )

    world.models.answer = by_the_schema
    assert foresay(*three).ok["items"][0]["detail"] == ""
    assert (len(world.models.asked), world.arena.answered) == (3 + 1 + 1, ["a", "a"])


def test_a_key_that_may_not_submit_ends_the_pass(world, foresay):
    for slug in "abc":
        world.arena.add(slug)
    no_scope = refusal(403, "forbidden", "this key lacks the scope forecasts:write")
    world.chaos = lambda request: no_scope if request.path == "/forecasts" else None

    assert foresay(*PAID, "--workers", 1).json["error"]["code"] == "key_rejected"
    assert len(world.models.asked) == 1


def test_a_limit_holds_across_pages(world, foresay):
    world.arena.page_cap = 2
    for slug in "abcde":
        world.arena.add(slug)
    assert foresay(*ONCE, "--variant", "market", "--limit", 3).ok["counts"] == {"submitted": 3}


@pytest.mark.parametrize("fault", [*FAULTS, Response(b"", 301, {"location": "/elsewhere"})], ids=str)
def test_a_failing_route_affects_only_the_work_that_needs_it(world, foresay, monkeypatch, fault):
    if fault == "hang":
        for module, name in ((polling, "CALL_S"), (polling, "SUBMITTING_S"), (windows, "_RULES_S")):
            monkeypatch.setattr(module, name, 0.6)
    world.arena.agents["foresay"] = {}
    for slug in ("no-rules", "unsent", "fine"):
        world.arena.add(slug)
    broken = ("/agents", "/releases/current", "/events/no-rules")
    world.chaos = lambda r: fault if r.path in broken or b'"event":"unsent"' in r.body else None

    ran = foresay(*ONCE, "--variant", "market")

    assert (ran.code, sorted(world.arena.answered)) == (1, ["fine", "no-rules"])
    failed = [item["name"] for item in ran.json["items"] if item["state"] == "failed"]
    assert failed == ["the weekly release", "unsent#1"]


def test_a_pass_says_once_why_windows_fell_back_and_what_to_do(world, foresay, configure):
    world.arena.add("a")
    world.arena.add("b")
    configure(FORESAY_SCHEDULED_USD=0)
    warnings = foresay(*PAID, "--workers", 1).ok["warnings"]
    assert (
        sum(warning.endswith("Raise FORESAY_SCHEDULED_USD, and restart any server.") for warning in warnings)
        == 1
    )


def test_an_outage_that_uses_up_the_paid_tries_leaves_one_more_each_day(world, foresay, clock):
    world.arena.add("weekly", weekly=True)
    world.chaos = lambda request: Response("timeout", 504) if request.service == "anthropic" else None
    for _ in range(MAX_PAID_TRIES):
        foresay(*PAID)
    calls_per_try = len(world.calls("anthropic")) // MAX_PAID_TRIES
    clock.sleep(24 * 3600)
    for _ in range(2):
        foresay(*PAID)
    assert len(world.calls("anthropic")) == calls_per_try * (MAX_PAID_TRIES + 1)

    world.heal()
    clock.sleep(24 * 3600)
    assert foresay(*PAID).ok["counts"] == {"submitted": 1}
