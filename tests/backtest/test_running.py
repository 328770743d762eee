"""Tests how a replay handles spending caps, stops and failures, and how it resumes."""

import errno
import json
import random
import shlex
import signal
from datetime import timedelta
from pathlib import Path

import pytest

from foresay.backtest.config import read_config
from foresay.backtest.records import Wait
from foresay.runtime import deadline
from foresay.storage import local
from tests.backtest.processes import probabilities, until
from tests.fakes.server import Response
from tests.samples import add_clean_pages

REPLAY = ("replay", "past.json", "--variant", "opus_47", "--run-id", "r")


def test_64_threads_never_take_the_bill_over_the_cap_and_a_higher_cap_resumes(events, foresay, world):
    events(128)
    world.models.latency, world.models.thinking_tokens = 0.02, 2048
    capped = foresay(*REPLAY, "--workers", 64, "--max-usd", 2)

    scores = capped.json["variants"]["opus_47"]
    assert (capped.code, capped.json["status"]) == (1, "incomplete")
    assert 1.85e6 < world.models.bill <= 2e6
    assert (scores["n_failed"], scores["n_forecasts"] + scores["n_not_run"]) == (0, 128)
    assert scores["cost_usd"] == pytest.approx(world.models.bill / 1e6)
    assert "exceeds the cap" in capped.err

    assert foresay(*REPLAY, "--workers", 64, "--max-usd", 20).ok["status"] == "complete"
    assert len(world.models.asked) == 128


def test_it_waits_when_only_calls_in_flight_fill_the_cap(events, foresay, world):
    events(12)
    world.models.latency, world.models.thinking_tokens = 0.05, 0
    assert foresay(*REPLAY, "--workers", 12, "--max-usd", 0.2).ok["status"] == "complete"


def test_the_monthly_cap_is_over_every_run(events, foresay, world, configure):
    events(12)
    configure(FORESAY_MONTHLY_USD=0.15)
    assert "FORESAY_MONTHLY_USD" in foresay(*REPLAY).json["note"]
    assert 0 < world.models.bill <= 150_000


@pytest.mark.parametrize(
    ("service", "refusal"),
    [
        ("anthropic", Response({"error": {"type": "authentication_error"}}, 401)),
        ("anthropic", Response({"error": {"type": "billing_error"}}, 402)),
        ("anthropic", Response({"error": {"message": "Your credit balance is too low"}}, 400)),
        ("anthropic", Response({"error": {"details": {"error_code": "enforced_spend_limit_reached"}}}, 429)),
        ("openai", Response({"error": {"code": "insufficient_quota"}}, 429)),
        ("tavily", Response({"detail": {"error": "plan limit"}}, 432)),
        ("brave", Response({"error": {"code": "SUBSCRIPTION_TOKEN_INVALID"}}, 422)),
        ("exa", Response({"tag": "NO_MORE_CREDITS"}, 402)),
        ("serper", Response({"message": "Not enough credits"}, 400)),
    ],
)
def test_a_rejected_key_or_empty_account_stops_the_run_at_once(
    events, foresay, world, keys, configure, service, refusal
):
    events(100)
    keys(service)
    configure(FORESAY_BRAVE_STORAGE=True)
    world.fail(service, refusal, 1000)
    variant = {"anthropic": "opus_47", "openai": "gpt55"}.get(service, "multi_outcome_retrieval")
    ran = foresay("replay", "past.json", "--variant", variant, "--workers", 4)

    assert (ran.code, ran.json["status"], ran.json["variants"][variant]["n_not_run"]) == (1, "failed", 100)
    assert "_API_KEY" in ran.json["note"]
    assert len(world.requests) <= 4


def test_resuming_retries_what_failed_and_refuses_a_change(events, foresay, world):
    events(5)
    world.fail("anthropic", "529", 3)
    assert foresay(*REPLAY, "--workers", 1).json["variants"]["opus_47"]["n_failed"] == 1
    assert foresay(*REPLAY).ok["variants"]["opus_47"]["n_failed"] == 0
    assert len(world.models.asked) == 5

    assert "another variant" in foresay(*REPLAY, "--variant", "market").json["error"]["message"]
    assert "another cutoff or --limit" in foresay(*REPLAY, "--limit", 2).json["error"]["message"]
    events(6)
    assert "another dataset" in foresay(*REPLAY).json["error"]["message"]
    assert foresay("runs", "show", "r").ok["status"] == "complete"


def test_sigkill_at_any_moment_resumes_to_the_same_forecasts(
    events, foresay, world, keys, start, configure, tmp_path
):
    events(10)
    keys("tavily")
    add_clean_pages(world.web, 3)
    arguments = (
        "replay",
        "past.json",
        "--variant",
        "panel",
        "--run-id",
        "r",
        "--workers",
        2,
        "--out",
        "out.jsonl",
    )
    assert foresay(*arguments).code == 0
    undisturbed, calls = probabilities("out.jsonl"), len(world.calls("anthropic", "tavily"))

    configure(FORESAY_HOME=tmp_path / "killed")
    world.requests.clear()
    for moment in sorted(random.Random(1).sample(range(1, calls - 10), 3)):
        process = start(*arguments)
        until(lambda moment=moment: len(world.calls("anthropic", "tavily")) >= moment)
        process.kill()
        process.wait()
    assert foresay("runs", "show", "r").ok["note"] == "it was interrupted"

    assert foresay(*arguments).ok["status"] == "complete"
    assert probabilities("out.jsonl") == undisturbed
    in_flight = 2 * 3
    assert len(world.calls("anthropic", "tavily")) <= calls + 3 * in_flight


def test_ctrl_c_prints_the_command_that_resumes(events, foresay, world, start):
    events(6)
    world.chaos = lambda request: "hang" if len(world.requests) > 2 else None
    process = start("replay", "past.json", "--variant", "opus_47", "--workers", 1, "--out", "my out.jsonl")
    until(lambda: len(world.requests) > 2)
    run_id = foresay("runs").ok["runs"][0]["run_id"]
    twice = foresay("replay", "past.json", "--variant", "opus_47", "--run-id", run_id)
    process.send_signal(signal.SIGINT)
    _, stderr = process.communicate(timeout=10)
    world.heal()

    assert "already running" in twice.json["error"]["message"]
    assert process.returncode == 1
    assert "Traceback" not in stderr
    command = shlex.split(stderr.partition("To resume: ")[2].splitlines()[0])
    assert foresay(*command[1:]).ok["run_id"] == run_id
    assert (len(world.models.asked), len(probabilities("my out.jsonl"))) == (6, 6)


def test_ctrl_c_lets_the_calls_in_flight_finish(events, foresay, world, start):
    events(6)
    world.models.latency = 1.5
    process = start(*REPLAY, "--workers", 2)
    until(lambda: len(world.requests) == 2)
    process.send_signal(signal.SIGINT)
    process.communicate(timeout=30)
    world.models.latency = 0

    assert foresay("runs", "show", "r").ok["progress"]["done"] >= 2
    assert foresay(*REPLAY).ok["spent_usd"] == pytest.approx(world.models.bill / 1e6)
    assert len(world.requests) == 6


def test_a_long_wait_is_named_and_a_stop_ends_it(events, foresay, world, make_app):
    events(3)
    world.chaos = lambda request: Response({"error": "slow down"}, 429, {"retry-after": "3600"})
    app = make_app()
    config = read_config({"dataset": "past.json", "variants": "opus_47", "run_id": "r", "workers": 1})
    finished = app.local_runner.launch(app.planner.plan(config, app.names))
    until(lambda: app.runs.waiting_for("r", app.clock.now()))

    assert "429" in foresay("runs", "show", "r").ok["waiting_for"]
    foresay("runs", "stop", "r")
    assert finished.result(timeout=20).status == "incomplete"
    assert len(world.requests) == 1


@pytest.mark.parametrize(("flags", "made"), [((), 1), (("--now",), 0)])
def test_a_stop_lets_a_call_finish_unless_it_is_now(
    events, foresay, world, make_app, monkeypatch, flags, made
):
    monkeypatch.setattr(deadline, "STOP_GRACE_S", 0)
    monkeypatch.setattr(deadline, "_CALL_POLL_S", 0.05)
    events(3)
    world.models.latency = 2
    app = make_app()
    config = read_config({"dataset": "past.json", "variants": "opus_47", "run_id": "r", "workers": 1})
    finished = app.local_runner.launch(app.planner.plan(config, app.names))
    until(lambda: world.models.asked)
    foresay("runs", "stop", "r", *flags)

    assert finished.result(timeout=20).variants["opus_47"].n_forecasts == made


def test_two_processes_share_one_home_and_one_ledger(events, world, start, make_app):
    events(40)
    processes = [start("replay", "past.json", "--variant", "opus_47", "--run-id", name) for name in "ab"]
    results = [json.loads(process.communicate(timeout=60)[0]) for process in processes]

    assert [result["status"] for result in results] == ["complete"] * 2
    ledger = make_app().ledger
    assert ledger.balance(ledger.month()).spent == world.models.bill


def test_a_full_disk_stops_the_run_and_corrupts_nothing(events, foresay, world, home, monkeypatch):
    events(10)
    write = local._write

    def filling(path, data):
        if len(world.models.asked) < 4:
            return write(path, data)
        write(path, data[: len(data) // 2])
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(local, "_write", filling)
        full = foresay(*REPLAY, "--workers", 1)

    assert full.code == 1
    assert "No space left" in full.json["error"]["message"]
    assert not list(home.rglob("*.tmp"))
    assert foresay(*REPLAY, "--out", "out.jsonl").ok["status"] == "complete"
    assert len(world.models.asked) == 10
    for line in Path("out.jsonl").read_text().splitlines():
        assert foresay("traces", "show", json.loads(line)["trace_id"]).code == 0


@pytest.mark.parametrize(
    ("service", "variant", "refusal", "status"),
    [
        ("openrouter", "gpt55", Response({"error": {"code": 402, "message": "no credit"}}), "failed"),
        ("openrouter", "gpt55", Response({"error": {"message": "Key limit exceeded"}}, 403), "failed"),
        ("openrouter", "gpt55", Response({"error": {"message": "The input was flagged"}}, 403), "incomplete"),
        ("anthropic", "opus_47", Response({"error": {"message": "needs data retention"}}, 400), "failed"),
    ],
)
def test_an_account_error_stops_the_run_but_a_refused_question_does_not(
    events, foresay, world, keys, service, variant, refusal, status
):
    events(4)
    keys(service)
    world.chaos = lambda request: refusal
    result = foresay("replay", "past.json", "--variant", variant, "--workers", 1).json

    assert (result["status"], len(world.calls(service))) == (status, 1 if status == "failed" else 4)
    assert foresay("runs", "show", result["run_id"]).ok["spent_usd"] == 0


def test_a_killed_resume_shows_the_forecasts_so_far_and_not_the_earlier_report(events, foresay, world, start):
    events(8)
    earlier = foresay(*REPLAY, "--workers", 1, "--max-usd", 0.1).json["variants"]["opus_47"]["n_forecasts"]
    world.chaos = lambda request: "hang" if len(world.requests) > 6 else None
    process = start(*REPLAY, "--workers", 1)
    until(lambda: len(world.requests) > 6)
    process.kill()
    process.wait()

    assert earlier < 6 == foresay("runs", "show", "r").ok["variants"]["opus_47"]["n_forecasts"]


@pytest.mark.parametrize(("seconds", "words"), [(30, "waiting 30 s more: room"), (0.3, "waiting for room")])
def test_a_wait_that_is_only_a_poll_is_shown_without_its_length(make_app, clock, seconds, words):
    runs = make_app(clock).runs
    runs.set_wait("r", Wait("room", clock.now() + timedelta(seconds=seconds)))

    assert runs.waiting_for("r", clock.now()) == words
