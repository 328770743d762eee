"""Tests `--batch`: the same forecasts at half the price, and no batch sent twice."""

import itertools
import json
import random
import signal
from pathlib import Path

import pytest

import foresay as api
from foresay.backtest.batches import dispatch
from foresay.backtest.config import read_config
from tests.backtest.processes import probabilities, until
from tests.fakes.models import Said, by_the_schema
from tests.fakes.server import Response
from tests.samples import add_clean_pages, past_events, yes_no_events

REPLAY = ("replay", "past.json", "--variant", "opus_47", "--run-id", "r")
BATCHED = (*REPLAY, "--batch")
CUT_OFF = Said('{"probab', "max_tokens")


@pytest.fixture(autouse=True)
def quick_polls(monkeypatch):
    monkeypatch.setattr(dispatch, "FIRST_POLL_S", 0.01)


@pytest.fixture
def batches(world):
    return world.models.batches


@pytest.fixture
def yes_no(tmp_path, keys):
    keys("anthropic")
    (tmp_path / "yes_no.json").write_text(json.dumps(yes_no_events(3)))
    return lambda function: api.replay(
        "yes_no.json", {"forecaster": function, "model": "claude-sonnet-5", "name": "mine"}, batch=True
    )


def sizes(batches):
    return [len(batch.requests) for batch in batches.submitted]


def direct_calls(world):
    return [request for request in world.requests if request.path.endswith(("/messages", "/completions"))]


def assert_money_adds_up(result, world, make_app):
    app = make_app()
    balance, forecasts = app.ledger.balance(app.ledger.month()), app.runs.stored_forecasts(result["run_id"])
    searches = 8_000 * len(world.searches())
    assert (balance.spent, balance.held) == (world.models.bill + searches, 0)
    assert result["spent_usd"] == pytest.approx(balance.spent / 1e6)
    assert sum(forecast.spent_micros for _, forecast, _ in forecasts) == balance.spent


@pytest.mark.parametrize(("variant", "rounds"), [("panel", 3), ("panel:model=gpt-5.5", 3), ("agent", 2)])
def test_batches_give_the_same_forecasts_for_half_the_price(
    events, foresay, world, keys, configure, tmp_path, batches, make_app, variant, rounds
):
    events(4)
    keys("tavily", "openai")
    add_clean_pages(world.web, 5)
    order = ("replay", "past.json", "--variant", variant, "--out", "out.jsonl")
    direct = foresay(*order).ok
    expected, full_price = probabilities("out.jsonl"), world.models.bill
    searches = len(world.searches())

    configure(FORESAY_HOME=tmp_path / "other")
    world.requests.clear()
    world.models.bill = 0
    batched = foresay(*order, "--batch").ok

    assert probabilities("out.jsonl") == expected
    assert (direct_calls(world), len(world.searches()), len(batches.submitted)) == ([], searches, rounds)
    # Without batches, the prompt cache saves a little.
    assert 0.49 < world.models.bill / full_price < 0.6
    assert batched["variants"][variant]["cost_usd"] == pytest.approx(batched["spent_usd"])
    assert (batched["reused_replies"], direct["reused_replies"]) == (0, 0)
    assert_money_adds_up(batched, world, make_app)


def test_variants_share_a_batchs_draws_and_so_does_a_later_run(events, foresay, world, batches):
    events(3)
    sweep = ["panel:search=none", "panel:search=none,price_weight=0.5", "panel:search=none,trials=1"]
    foresay("replay", "past.json", *(f"--variant={each}" for each in sweep), "--batch").ok

    assert sizes(batches) == [9]
    assert foresay("replay", "past.json", "--variant", sweep[0]).ok["spent_usd"] == 0


def test_a_users_calls_go_in_one_batch_when_gathered_and_a_broad_except_does_no_harm(yes_no, batches):
    def mine(question, ctx):
        try:
            replies = ctx.gather(*(lambda n=n: ctx.generate(question.title, sample=n) for n in range(3)))
            p = float(ctx.generate(f"Pool these: {[reply.text for reply in replies]} {question.title}").text)
        except Exception:  # noqa: BLE001
            p = float(ctx.generate("Something else").text)
        return {"Yes": p, "No": 1 - p}

    assert yes_no(mine).scores["mine"]["brier"]["arena"] == pytest.approx(0.09)
    assert sizes(batches) == [9, 3]


def test_a_forecaster_that_swallows_the_wait_is_still_run_again(yes_no):
    def mine(question, ctx):
        try:
            p = float(ctx.generate(question.title).text)
        except BaseException:  # noqa: BLE001
            p = 0.5
        return {"Yes": p, "No": 1 - p}

    assert {row["probability"] for row in yes_no(mine).rows() if row["outcome"] == "Yes"} == {0.7}


def test_a_forecaster_that_keeps_asking_something_new_fails_after_three_rounds(yes_no, world, batches):
    counter = itertools.count()

    def restless(question, ctx):
        ctx.generate(f"{question.title} {next(counter)}")

    run = yes_no(restless)

    assert (run.status, run.scores["mine"]["n_failed"], sizes(batches)) == ("incomplete", 3, [3, 3, 3])
    assert "something else in each of 3 batch rounds" in run.summary["note"]
    assert run.scores["mine"]["cost_usd"] == pytest.approx(world.models.bill / 1e6)


def test_a_page_that_failed_in_one_round_does_not_change_the_prompt_in_the_next(
    events, foresay, world, keys, batches
):
    events(1)
    keys("tavily")
    add_clean_pages(world.web, 5)
    world.chaos = lambda request: "500" if "paper0" in request.target and not batches.submitted else None
    order = ("replay", "past.json", "--variant", "multi_outcome_retrieval", "--batch")

    assert foresay(*order).ok["variants"]["multi_outcome_retrieval"]["n_degraded"] == 1
    assert sizes(batches) == [1]


@pytest.mark.parametrize("fate", ["errored", "expired"])
def test_a_failed_item_is_sent_three_times_and_then_counted(events, foresay, world, batches, make_app, fate):
    events(6)

    def game_0_always_and_game_1_once(position, body):
        text = json.dumps(body)
        return fate if "game 0" in text or ("game 1" in text and len(batches.submitted) == 1) else None

    batches.fate = game_0_always_and_game_1_once
    ran = foresay(*BATCHED)

    assert (ran.code, ran.json["variants"]["opus_47"]["n_failed"], sizes(batches)) == (1, 1, [6, 2, 1])
    assert f"ended as {fate}" in ran.json["note"]
    batches.fate = lambda position, body: None
    assert_money_adds_up(foresay(*BATCHED).ok, world, make_app)
    assert sizes(batches) == [6, 2, 1, 1]


def test_a_batch_in_which_everything_fails_stops_the_run(events, foresay, batches):
    events(6)
    batches.fate = lambda position, body: "errored"
    ran = foresay(*BATCHED)

    assert (ran.code, ran.json["status"], ran.json["spent_usd"]) == (1, "failed", 0)
    assert "Internal server error" in ran.json["note"]


def test_a_small_cap_is_never_passed_and_is_spent_on_whole_forecasts(
    events, foresay, world, keys, batches, make_app
):
    events(40)
    keys("tavily")
    add_clean_pages(world.web, 5)
    order = ("replay", "past.json", "--variant", "multi_outcome_retrieval", "--run-id", "r", "--batch")
    capped = foresay(*order, "--max-usd", 0.4).json
    made = capped["variants"]["multi_outcome_retrieval"]["n_forecasts"]

    assert (capped["status"], "raise --max-usd" in capped["note"]) == ("incomplete", True)
    assert 0.2 < capped["spent_usd"] <= 0.4
    assert 5 < made >= len(world.searches()) - 1
    assert_money_adds_up(foresay(*order, "--max-usd", 5).ok, world, make_app)
    assert (sum(sizes(batches)), len(world.searches())) == (40, 40)


@pytest.mark.parametrize("resume", [BATCHED, REPLAY])
def test_sigkill_while_a_batch_is_open_never_sends_it_again(
    events, foresay, world, batches, start, make_app, resume
):
    events(5)
    batches.polls_to_end = None
    process = start(*BATCHED)
    until(lambda: batches.submitted)
    process.kill()
    process.wait()
    shown = foresay("runs", "show", "r").ok
    assert ([batch["size"] for batch in shown["open_batches"]], shown["spent_usd"]) == ([5], 0)

    batches.polls_to_end = 3
    world.chaos = lambda request: batches.end() if len(world.requests) > 4 else None
    assert_money_adds_up(foresay(*resume).ok, world, make_app)
    assert (sizes(batches), direct_calls(world)) == ([5], [])


@pytest.mark.parametrize(("service", "variant"), [("anthropic", "opus_47"), ("openai", "gpt55")])
@pytest.mark.parametrize("arrives", [True, False])
def test_a_submission_with_no_answer_is_looked_for_before_it_is_sent_again(
    events, foresay, world, keys, batches, make_app, service, variant, arrives
):
    events(3)
    keys(service)
    submissions = itertools.count()

    def lose_the_first(request):
        if request.method == "POST" and request.path.endswith("/batches") and not next(submissions):
            if arrives:
                getattr(batches, service)(request)
            return Response("bad gateway", 502)
        if request.method == "GET":
            batches.end()
        return None

    world.chaos = lose_the_first
    assert_money_adds_up(foresay("replay", "past.json", "--variant", variant, "--batch").ok, world, make_app)
    assert sizes(batches) == [3]


def test_a_batch_that_the_vendor_is_slow_to_list_is_not_sent_again(events, foresay, world, batches):
    events(3)
    looks = itertools.count()

    def slow_to_list(request):
        if request.method == "POST" and not batches.submitted:
            batches.anthropic(request)
            return Response("bad gateway", 502)
        if request.path.endswith("/batches") and request.method == "GET" and not next(looks):
            return Response({"data": [], "has_more": False})
        return batches.end() if request.method == "GET" else None

    world.chaos = slow_to_list
    assert foresay(*BATCHED).ok
    assert sizes(batches) == [3]


def test_a_comment_added_while_a_batch_is_open_does_not_send_it_again(
    foresay, world, keys, batches, tmp_path
):
    keys("anthropic")
    (tmp_path / "past.json").write_text(json.dumps(yes_no_events(3)))
    code = "def forecast(question, ctx): return {'Yes': float(ctx.generate(question.title).text)}"
    (tmp_path / "mine.py").write_text(code)
    order = ("replay", "past.json", "--variant", "mine.py:forecast:model=claude-sonnet-5", "--batch")
    world.chaos = lambda request: "529" if request.method == "GET" else None
    assert foresay(*order, "--run-id", "r").code == 1
    world.heal()
    (tmp_path / "mine.py").write_text(f"# A comment.\n{code}")

    assert "--run-id r" in foresay(*order).json["error"]["message"]
    assert foresay(*order, "--run-id", "r").ok
    assert sizes(batches) == [3]


def test_an_outage_while_polling_leaves_the_batch_for_a_resume(events, foresay, world, batches, make_app):
    events(3)
    world.chaos = lambda request: "529" if request.method == "GET" else None
    ran = foresay(*BATCHED)

    assert (ran.code, ran.json["status"]) == (1, "failed")
    assert "1 batch (0 of 3 requests done) stayed open" in ran.json["note"]
    world.heal()
    assert_money_adds_up(foresay(*BATCHED).ok, world, make_app)
    assert sizes(batches) == [3]


def test_a_batch_that_the_vendor_lost_is_given_up_as_the_note_says(events, foresay, world, batches):
    events(3)
    world.chaos = lambda request: batches.submitted.clear() if request.method == "GET" else None
    ran = foresay(*BATCHED)
    world.heal()

    assert "give it up with `foresay runs stop r`, and then resume" in ran.json["note"]
    assert foresay("runs", "stop", "r").code == 0
    assert foresay(*BATCHED).ok["status"] == "complete"


def test_stopping_cancels_the_batch_and_keeps_what_it_had_finished(events, foresay, world, batches, make_app):
    events(5)
    batches.polls_to_end, batches.done_before_cancel = None, 2
    app = make_app()
    config = read_config({"dataset": "past.json", "variants": "opus_47", "run_id": "r", "batch": True})
    finished = app.local_runner.launch(app.planner.plan(config, app.names))
    until(lambda: batches.submitted)

    assert foresay("runs", "show", "r").ok["waiting_for"] == "waiting for 1 batch (0 of 5 requests done)"
    foresay("runs", "stop", "r")
    assert (finished.result(timeout=20).status, batches.submitted[0].canceled) == ("incomplete", True)
    batches.polls_to_end = 1
    assert_money_adds_up(foresay(*BATCHED).ok, world, make_app)
    assert sizes(batches) == [5, 3]


def test_ctrl_c_leaves_the_batch_open_and_runs_stop_then_cancels_it(
    events, foresay, batches, start, make_app
):
    events(3)
    batches.polls_to_end = None
    process = start(*BATCHED)
    until(lambda: batches.submitted)
    process.send_signal(signal.SIGINT)
    _, stderr = process.communicate(timeout=20)

    assert "To cancel: foresay runs stop r" in stderr
    assert "--batch" in stderr.partition("To resume: ")[2]
    assert not batches.submitted[0].canceled
    assert foresay("runs", "stop", "r").ok["stopping"]
    ledger = make_app().ledger
    assert (batches.submitted[0].canceled, ledger.balance(ledger.month()).held) == (True, 0)
    assert foresay("runs", "show", "r").ok["open_batches"] == []


@pytest.mark.parametrize("seed", range(4))
def test_random_failures_never_double_a_request_or_upset_the_bill(
    events, foresay, world, batches, make_app, seed
):
    events(8)
    dice = random.Random(seed)
    batches.fate = lambda position, body: dice.choice([None, None, None, "errored", "expired"])
    world.chaos = lambda request: dice.choice([None, None, None, "529", "500"])
    foresay(*BATCHED)
    world.heal()
    batches.fate = lambda position, body: None

    assert_money_adds_up(foresay(*BATCHED).ok, world, make_app)
    assert len(world.models.asked) == 8


def test_open_questions_are_forecast_in_batches(foresay, keys, tmp_path, batches):
    keys("anthropic")
    (tmp_path / "open.json").write_text(json.dumps(past_events(3, resolved_outcome=None)))
    ran = foresay("forecast", "open.json", "--variant", "opus_47", "--batch")

    assert (ran.ok["n_forecasts"], ran.ok["n_failed"], sizes(batches)) == (3, 0, [3])
    assert "still open" not in ran.err


@pytest.mark.parametrize(
    ("services", "variant", "cause"),
    [
        (["openrouter"], "gpt55", "openrouter, which has no batch API"),
        (["anthropic", "brave"], "panel", "brave may not be stored"),
    ],
)
def test_what_cannot_be_batched_is_refused_before_spending(
    foresay, keys, world, tmp_path, services, variant, cause
):
    keys(*services)
    (tmp_path / "open.json").write_text(json.dumps(past_events(1, resolved_outcome=None)))
    ran = foresay("forecast", "open.json", "--variant", variant, "--batch")

    assert (ran.code, world.requests) == (2, [])
    assert cause in ran.json["error"]["message"]


def stored_traces(app, run_id):
    return [app.traces.get(forecast.trace_id) for _, forecast, _ in app.runs.stored_forecasts(run_id)]


def test_a_trace_calls_a_search_reused_only_if_another_forecast_bought_it(
    events, foresay, world, keys, make_app
):
    events(1)
    keys("tavily")
    add_clean_pages(world.web, 5)
    for run_id, reused in (("first", False), ("second", True)):
        assert foresay("replay", "past.json", "--variant", "lean", "--batch", "--run-id", run_id).code == 0
        (trace,) = stored_traces(make_app(), run_id)

        assert [step.reused for step in trace.steps if step.kind == "search"] == [reused]
        assert [query.cached for query in trace.queries] == [reused]


def leave_a_batch_open(foresay, world):
    world.chaos = lambda request: "529" if request.method == "GET" else None
    assert "stayed open" in foresay(*BATCHED).json["note"]
    world.heal()


def test_a_new_run_does_not_buy_what_an_open_batch_holds(events, foresay, world, batches):
    events(3)
    leave_a_batch_open(foresay, world)
    new = ("replay", "past.json", "--variant")

    for same_replies in (("opus_47", "--batch"), ("opus_47:floor=0.1", "--limit", 1)):
        refused = foresay(*new, *same_replies)
        assert (refused.code, sizes(batches), direct_calls(world)) == (2, [3], [])
        assert "--run-id r" in refused.json["error"]["message"]
    for other_replies in (("opus_47", "--fresh"), ("opus_47:effort=medium",)):
        assert foresay(*new, *other_replies).code == 0
    Path("later.json").write_text(json.dumps(past_events(3, snapshot_time="2026-06-02T00:00:00Z")))
    assert foresay("replay", "later.json", "--variant", "opus_47").code == 0
    assert foresay(*BATCHED).code == 0
    assert foresay(*new, "opus_47").ok["spent_usd"] == 0


def test_a_traces_steps_add_up_when_a_cut_off_reply_was_drawn_again(
    events, foresay, world, batches, make_app
):
    events(1)
    world.models.answer = lambda asked: by_the_schema(asked) if len(batches.submitted) > 1 else CUT_OFF
    assert_money_adds_up(foresay(*BATCHED).ok, world, make_app)
    (trace,) = stored_traces(make_app(), "r")

    assert (sizes(batches), trace.forecast.status) == ([1, 1], "ok")
    assert sum(step.cost_micros for step in trace.steps) == trace.forecast.cost_micros == world.models.bill


@pytest.mark.parametrize("flags", [(), ("--batch",)])
def test_a_run_does_not_wait_for_room_that_an_abandoned_batch_holds(
    events, foresay, world, configure, start, flags
):
    events(20)
    configure(FORESAY_MONTHLY_USD=0.5)
    leave_a_batch_open(foresay, world)
    process = start("replay", "past.json", "--variant", "opus_47:effort=medium", *flags)
    out, _ = process.communicate(timeout=30)

    assert process.returncode == 1
    assert "until run/r collects or cancels them" in json.loads(out)["note"]
