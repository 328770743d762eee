"""The journal only grows, nothing is paid for twice, and old forecasts never stand for new code."""

import asyncio
import functools
import itertools
import json
import shutil
import sys
from pathlib import Path

import pytest

import foresay as library
from tests.fakes.models import Said
from tests.fakes.server import Response
from tests.samples import add_clean_pages, yes_no_events

MODEL = "claude-sonnet-5"


@pytest.fixture(autouse=True)
def past(keys, monkeypatch):
    keys("anthropic")
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("past.json").write_text(json.dumps(yes_no_events(3)))


def replay(function, run_id=None, name="mine", **settings):
    return library.replay(
        "past.json", {"forecaster": function, "model": MODEL, "name": name} | settings, run_id=run_id
    )


def said(run):
    return [row["probability"] for row in run.rows() if row["outcome"] == "Yes"]


def count_up(world):
    """Have the model answer 0.01, then 0.02 and so on, so that each draw can be told."""
    numbers = itertools.count(1)
    world.models.answer = lambda asked: str(next(numbers) / 100)


def test_an_edit_that_no_hash_sees_is_refused_for_free_and_a_new_id_reuses_the_replies(world):
    weights = {"model": 1.0}

    def mine(question, ctx):
        return {"Yes": float(ctx.generate(question.title).text) * weights["model"]}

    first, bill = said(replay(mine, "r")), world.models.bill
    assert said(replay(mine, "r")) == first
    weights["model"] = 0.5
    with pytest.raises(library.InputError, match=r"match-0.* gives 0.35 for 'Yes', not 0.7.*new run id"):
        replay(mine, "r")

    assert said(library.load_run("r")) == first
    assert (said(replay(mine, "new")), world.models.bill) == ([0.35] * 3, bill)


def test_an_edited_prompt_is_refused_and_buys_nothing(world):
    def mine(question, ctx, tone):
        return {"Yes": float(ctx.generate(f"{tone['is']} {question.title}").text)}

    replay(functools.partial(mine, tone={"is": "Be bold."}), "r")
    with pytest.raises(library.InputError, match="the journal lacks"):
        replay(functools.partial(mine, tone={"is": "Be shy."}), "r")

    assert len(world.models.asked) == 3


def test_a_forecaster_that_draws_from_the_context_resumes():
    def mine(question, ctx):
        return {"Yes": ctx.random.random()}

    first = said(replay(mine, "r"))

    assert said(replay(mine, "r")) == first and len(set(first)) == 3


def test_a_new_temperature_is_refused(foresay, home):
    order = ("replay", "past.json", "--variant", "opus_47:model=claude-sonnet-4-6", "--run-id", "r")
    assert foresay(*order).ok
    (home / "models.toml").write_text("[claude-sonnet-4-6]\ntemperature = 0.2")

    assert "temperature of claude-sonnet-4-6" in foresay(*order).json["error"]["message"]


def test_a_run_without_its_folder_and_a_folder_without_its_run_are_refused(
    foresay, home, configure, tmp_path
):
    order = ("replay", "past.json", "--variant", "market", "--run-id", "r")
    assert foresay(*order).ok
    shutil.move(home / "runs", tmp_path / "other" / "runs")
    assert foresay(*order).code == 2
    configure(FORESAY_HOME=tmp_path / "other")

    assert "Copy the whole of FORESAY_HOME" in foresay("score", "r").json["error"]["message"]


def test_one_forecasters_failure_changes_nothing_for_another(world):
    count_up(world)

    def steady(question, ctx):
        return {"Yes": float(ctx.generate(question.title).text)}

    def fussy(question, ctx):
        return {"Yes": 0.5 / (float(ctx.generate(question.title).text) > 0.03)}

    first = said(replay(steady))
    assert [replay(fussy, "r").status for _ in range(2)] == ["incomplete", "complete"]

    assert said(replay(steady)) == first


def test_a_mended_helper_tries_the_stored_replies_first(world):
    helper = {"read": lambda text: text.typo}

    def mine(question, ctx):
        return {"Yes": helper["read"](ctx.generate(question.title).text)}

    assert replay(mine).status == "incomplete"
    helper["read"] = float

    assert (replay(mine).status, len(world.models.asked)) == ("complete", 3)


@pytest.mark.parametrize("limits", [(100, 8000), (8000, 100)])
def test_a_reply_serves_only_the_limits_that_it_fits(world, limits):
    world.models.answer = lambda asked: "0.7" + " " * 12_000

    def mine(question, ctx):
        return {"Yes": float(ctx.generate(question.title, max_tokens=ctx.variant.options["limit"]).text)}

    statuses = {limit: replay(mine, options={"limit": limit}).status for limit in limits}

    assert statuses == {100: "incomplete", 8000: "complete"}


def test_a_call_that_was_cut_off_can_be_asked_again_with_more_room(world):
    world.models.answer = lambda asked: "0.7" if asked.max_tokens > 8000 else Said("0.", "max_tokens")

    def mine(question, ctx):
        try:
            reply = ctx.generate(question.title)
        except library.IncompleteReply:
            reply = ctx.generate(question.title, max_tokens=8000)
        return {"Yes": float(reply.text)}

    assert said(replay(mine)) == [0.7] * 3


@pytest.mark.parametrize("at_once", [False, True])
@pytest.mark.parametrize(("sample", "draws"), [(None, 5), (0, 1)])
def test_equal_calls_are_separate_draws_in_an_order_that_holds(world, at_once, sample, draws):
    count_up(world)
    orders = []

    def mine(question, ctx):
        calls = [lambda: ctx.generate(question.title, sample=sample).text] * 5
        orders.append((question.id, *(ctx.gather(*calls) if at_once else [call() for call in calls])))
        return {"Yes": 0.5}

    replay(mine), replay(mine)

    assert len(world.models.asked) == 3 * draws
    assert [len(set(order[1:])) for order in set(orders)] == [draws] * 3


def test_two_processes_that_ask_the_same_pay_once(world, start):
    world.models.latency = 1.5
    running = [start("replay", "past.json", "--variant", "opus_47") for _ in range(2)]

    assert [process.wait() for process in running] == [0, 0]
    assert len(world.models.asked) == 3


def test_a_stored_dataset_is_replaced_only_when_asked(foresay):
    Path("other.json").write_text(json.dumps(yes_no_events(4)))
    add = ("datasets", "add", "--name", "mine")

    assert [foresay(*add, name).code for name in ("past.json", "past.json", "other.json")] == [0, 0, 2]
    assert foresay(*add, "other.json", "--replace").ok


def test_the_demo_runs_twice_and_keeps_a_users_dataset(foresay, make_app):
    assert foresay("datasets", "add", "past.json", "--name", "demo").ok

    assert [foresay("demo").code for _ in range(2)] == [0, 0]
    assert len(make_app().catalog.load("demo").cases) == 3


def test_a_resume_in_an_outage_keeps_the_answer_that_was_paid_for(world, keys):
    keys("anthropic", "tavily")

    def mine(question, ctx):
        news = " ".join(page.text for page in ctx.search(question.title))
        return {"Yes": float(ctx.generate(news + question.title).text)}

    add_clean_pages(world.web, 1)
    world.chaos = lambda request: Response({}, 400) if request.service == "tavily" else None
    assert said(replay(mine, "r", search="tavily")) == [0.7] * 3
    world.chaos = lambda request: "529" if request.service == "anthropic" else None

    assert said(replay(mine, "r", search="tavily")) == [0.7] * 3


def test_a_new_run_under_a_deleted_ones_id_shares_neither_its_day_nor_its_bill(world, foresay):
    Path("open.json").write_text(json.dumps([{"title": "Will it snow?"}]))
    days = []

    def mine(question, ctx):
        days.append(ctx.today)
        return {"Yes": float(ctx.generate(question.title).text)}

    def forecast():
        return library.forecast("open.json", {"forecaster": mine, "model": MODEL}, run_id="r", fresh=True)

    spent = forecast().summary["spent_usd"]
    foresay("runs", "delete", "r", "--yes").ok

    assert forecast().summary["spent_usd"] == spent > 0
    assert days[0] < days[1] and len(world.models.asked) == 2


def test_equal_async_calls_are_separate_draws_however_they_are_written(world):
    async def mine(question, ctx):
        first = ctx.generate(question.title)
        others = await asyncio.gather(*(ctx.agenerate(question.title, role=f"trial {n}") for n in range(3)))
        return {"Yes": len({reply.text for reply in (first, *others)}) / 10}

    count_up(world)

    assert said(replay(mine)) == said(replay(mine)) == [0.4] * 3
    assert len(world.models.asked) == 12


def test_a_limit_on_tokens_below_one_is_refused_and_so_reserves_nothing(world):
    run = replay(lambda question, ctx: ctx.generate(question.title, max_tokens=-1_000_000))

    assert "max_tokens" in run.summary["note"] and world.calls("anthropic") == []
