"""What the vendors really do, as their users report it, neither fails a run nor overspends."""

import json
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

from foresay.backtest.batches import dispatch
from foresay.cli.serve import kept_token
from foresay.web import api
from tests.fakes.models import KEY, Said, by_the_schema, calling
from tests.fakes.server import Response
from tests.samples import add_clean_pages, past_events

ASKING = """
def forecast(question, ctx):
    print("thinking")
    ctx.generate(question.title)
    return dict.fromkeys(question.labels, 0.5)

def with_a_tool(question, ctx):
    tool = {"name": "look", "description": "Looks.", "parameters": {"type": "object", "properties": {}}}
    ctx.generate(question.title, tools=[tool])
    return dict.fromkeys(question.labels, 0.5)

def malformed(question, ctx):
    ctx.generate([{"role": "user", "content": "Hi"}, {"role": "tool", "content": "No id"}])
"""


@pytest.fixture
def replay(foresay, keys, world, monkeypatch):
    keys("anthropic", "openai", "openrouter", "tavily")
    add_clean_pages(world.web, 3)
    monkeypatch.setattr(dispatch, "FIRST_POLL_S", 0.01)
    Path("mine.py").write_text(ASKING)

    def run(events, variant, *options):
        events = past_events(events) if isinstance(events, int) else events
        Path("past.json").write_text(json.dumps(events))
        ran = foresay("replay", "past.json", "--variant", variant, "--allow-contaminated", *options)
        ran.scores = ran.json.get("variants", {}).get(variant)
        return ran

    return run


@pytest.mark.parametrize("options", [(), ("--batch",)])
def test_questions_with_other_outcomes_share_one_schema(replay, world, options):
    world.models.new_schemas = 1
    events = [
        event | {"outcomes": [f"Otters {n}", f"Kites {n}"], "resolved_outcome": f"Otters {n}", "crowd": None}
        for n, event in enumerate(past_events(5))
    ]

    assert replay(events, "opus_47", *options).scores["n_failed"] == 0
    assert all(asked.enforced for asked in world.models.asked)


@pytest.mark.parametrize("options", [(), ("--batch",)])
def test_the_agent_calls_tools_on_openais_own_models(replay, world, options):
    scores = replay(1, "agent:model=gpt-5.5", *options).scores

    assert (scores["n_failed"], scores["n_degraded"]) == (0, 0)
    assert [asked.step for asked in world.models.asked] == [1, 2]


def test_a_batch_over_the_limit_on_queued_tokens_is_sent_in_parts(replay, world):
    world.models.batches.most_queued = 2
    ran = replay(7, "gpt55", "--batch")

    assert (ran.code, ran.scores["n_failed"], len(world.models.asked)) == (0, 0, 7)


def test_thinking_that_only_the_total_shows_is_booked(replay, world, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    world.models.hides_thinking = True

    assert replay(2, "gpt55").ok["spent_usd"] == pytest.approx(world.models.bill / 1e6, abs=1e-5)


def test_reasoning_goes_back_with_a_tools_result(replay, world, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    world.models.wants_reasoning_back = True

    assert replay(1, "agent:model=gpt-5.5").scores["n_degraded"] == 0


@pytest.mark.parametrize("model", ["claude-opus-4-7", "gpt-5.5"])
def test_a_tool_may_give_its_schema_as_parameters(replay, world, model):
    assert replay(1, f"mine.py:with_a_tool:model={model}").scores["n_failed"] == 0
    assert [bool(asked.tools) for asked in world.models.asked] == [True]


def test_the_limit_on_new_schemas_is_waited_out_like_any_rate_limit(replay, world):
    refusal = {"type": "invalid_request_error", "message": "Grammar compilation rate limit exceeded"}
    world.fail("anthropic", Response({"type": "error", "error": refusal}, 400, {"retry-after-ms": "1"}))

    assert replay(2, "opus_47", "--workers", 1).scores["n_failed"] == 0
    assert [asked.enforced for asked in world.models.asked] == [True, True]


def test_what_was_never_sent_is_free(replay):
    ran = replay(1, "mine.py:malformed:model=gpt-5.5")

    assert (ran.scores["n_failed"], ran.json["spent_usd"]) == (1, 0)


@pytest.mark.parametrize(
    "model", ["claude-opus-4-6", "claude-sonnet-4-6", "claude-haiku-4-5", "claude-opus-4-7"]
)
def test_bedrock_gets_the_id_and_the_version_that_each_model_takes(replay, world, monkeypatch, model):
    monkeypatch.setenv("FORESAY_BEDROCK", "true")
    monkeypatch.setenv("AWS_REGION", "us-east-1")

    assert replay(1, f"opus_47:model={model}").scores["n_failed"] == 0
    assert [asked.model for asked in world.models.asked] == [model]


def test_a_run_whose_replies_are_all_useless_stops_after_a_few_and_leads_with_the_cause(replay, world):
    world.models.answer = lambda asked: "I would rather not say."
    ran = replay(40, "opus_47", "--workers", 1)

    assert (ran.code, len(world.models.asked)) == (1, 8)
    assert ran.json["note"].startswith("the model gave no answer")


def test_one_good_reply_does_not_keep_a_useless_run_going(replay, world):
    good = world.models.answer
    world.models.answer = lambda asked: good(asked) if len(world.models.asked) < 2 else "I would rather not."
    ran = replay(40, "opus_47", "--workers", 1)

    assert (ran.scores["n_forecasts"], ran.scores["n_failed"]) == (17, 16)


def test_no_large_batch_is_sent_if_its_replies_are_cut_off(replay, world, monkeypatch):
    monkeypatch.setattr(dispatch, "LARGE_BATCH", 5)
    world.models.answer = lambda asked: Said("Let me think", "max_tokens")
    ran = replay(6, "opus_47", "--batch")

    assert (ran.code, world.models.batches.submitted) == (1, []) and "cut off" in ran.json["note"]


def test_a_forecasters_print_does_not_break_json(replay):
    ran = replay(1, "mine.py:forecast:model=claude-opus-4-7")

    assert ran.ok["status"] == "complete" and "thinking" in ran.err


@pytest.mark.parametrize(
    ("variant", "is_open", "query", "status"),
    [
        ("opus_47", "false", "", 401),
        ("opus_47", "false", "?token=wrong", 401),
        ("opus_47", "false", "?token=made", 200),
        ("opus_47", "true", "", 200),
        ("baseline", "false", "", 200),
    ],
)
def test_strangers_cannot_spend_unless_that_is_chosen(
    keys, configure, make_app, world, variant, is_open, query, status
):
    keys("anthropic")
    configure(FORESAY_VARIANT=variant, FORESAY_PREDICT_OPEN=is_open)
    app = make_app()
    client = TestClient(api.create_api(lambda: app, exposed=True, made_token="made"))

    assert client.post(f"/predict{query}", json={"title": "Will it snow?"}).status_code == status
    assert status == 200 or not world.models.asked


def test_a_public_servers_token_outlasts_a_restart_and_is_private(tmp_path):
    token = kept_token(tmp_path / "one")

    assert kept_token(tmp_path / "one") == token != kept_token(tmp_path / "other")
    assert (tmp_path / "one/predict-token").stat().st_mode & 0o077 == 0


def test_requests_past_the_bound_get_the_baseline_at_once_and_say_so(
    keys, configure, make_app, world, monkeypatch
):
    keys("anthropic")
    configure(FORESAY_VARIANT="opus_47")
    monkeypatch.setattr(api, "MOST_AT_ONCE", 1)
    asked, release, app = threading.Event(), threading.Event(), make_app()
    world.models.answer = lambda request: (asked.set(), release.wait(30), by_the_schema(request))[-1]
    client = TestClient(api.create_api(lambda: app))

    def ask(title):
        return client.post("/predict", json={"title": title}).json()

    with ThreadPoolExecutor() as pool:
        first = pool.submit(ask, "Will it snow?")
        asked.wait(30)
        shed = ask("Will it hail?")
        release.set()

    assert (shed["status"], shed["reasons"]) == ("fallback", ["overloaded"])
    assert first.result()["status"] == ask("Will it rain?")["status"] == "ok"


def test_a_large_batch_is_proved_by_one_direct_call_whose_reply_is_kept(replay, world, monkeypatch):
    monkeypatch.setattr(dispatch, "LARGE_BATCH", 5)
    ran = replay(6, "opus_47", "--batch")

    assert ([len(batch.requests) for batch in world.models.batches.submitted], len(world.models.asked)) == (
        [5],
        6,
    )
    assert ran.ok["spent_usd"] == pytest.approx(world.models.bill / 1e6)


def test_no_large_batch_is_sent_if_its_requests_are_refused(replay, world, monkeypatch):
    monkeypatch.setattr(dispatch, "LARGE_BATCH", 5)
    world.models.answer = lambda asked: Response({"error": {"message": "No such parameter."}}, 400)
    ran = replay(6, "opus_47", "--batch")

    assert (ran.code, world.models.batches.submitted) == (1, [])
    assert "No such parameter." in ran.json["note"]


def test_lean_in_batches_has_no_fallback_on_the_arenas_questions(replay, foresay, world, shared):
    world.models.new_schemas, world.models.batches.most_queued = 6, 40
    variants = ("--variant", "lean", "--variant", "lean:model=gpt-5.5")
    ran = foresay(
        "replay",
        shared / "arena/subset-100.csv",
        *variants,
        "--batch",
        "--allow-contaminated",
        "--max-usd",
        99,
    )

    assert [(each["n_forecasts"], each["n_failed"]) for each in ran.ok["variants"].values()] == [(100, 0)] * 2


def six_steps(asked):
    if asked.tools and asked.step < 6:
        return calling(("search", {"query": f"Otters, day {asked.step}"}))
    return by_the_schema(asked)


@pytest.mark.parametrize("options", [("--workers", 8), ("--batch",)])
def test_a_long_agent_finishes_about_as_many_under_a_cap_as_one_at_a_time(replay, world, options):
    world.models.answer, world.models.latency = six_steps, 0.02
    alone, together = (
        replay(30, "agent", "--max-usd", 1, "--fresh", *given).scores for given in (("--workers", 1), options)
    )

    assert 2 < alone["n_forecasts"] < 30
    assert together["n_forecasts"] - together["n_failed"] >= 0.75 * alone["n_forecasts"]


@pytest.mark.parametrize("seed", range(18))
def test_the_fakes_never_bill_more_than_the_cap(replay, world, monkeypatch, seed):
    """Across vendors, usage reports, errors and races, in direct calls and in batches."""
    draw = random.Random(seed)
    if draw.random() < 0.4:
        monkeypatch.delenv("OPENAI_API_KEY")
    world.models.hides_thinking = draw.random() < 0.5
    world.models.thinking_tokens, world.models.latency = draw.choice((0, 600, 50_000)), 0.01
    world.chaos = lambda request: draw.choice(("429", "529", "reset", "garbage", *[None] * 20))
    world.models.answer = lambda asked: (
        Said('{"pro', "max_tokens") if draw.random() < 0.15 else by_the_schema(asked)
    )
    cap = draw.uniform(0.3, 0.9)
    variant = draw.choice(("opus_47", "gpt55", "ensemble_logit", "agent", "lean"))
    options = draw.choice((("--workers", 16), ("--workers", 3)))
    if seed >= 12:
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        world.models.batches.fate = lambda position, body: draw.choice(("errored", "expired", *[None] * 8))
        options += ("--batch",)
    ran = replay(60, variant, "--max-usd", cap, *options)
    if "stayed open" in ran.json["note"]:
        world.heal()
        ran = replay(60, variant, "--max-usd", cap, *options, "--run-id", ran.json["run_id"])

    assert 0 < world.models.bill / 1e6 <= ran.json["spent_usd"] + 1e-5 <= cap + 1e-5
