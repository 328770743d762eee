"""`--estimate` is checked against what the fake vendors then bill."""

import json
from pathlib import Path

import pytest

from foresay.backtest.batches import dispatch
from foresay.backtest.config import read_config
from tests.fakes.models import by_the_schema
from tests.samples import DEMO, add_clean_pages, past_events, story

OPEN_PRICE, EXTREME_PRICE = {"Otters": 0.6, "Kites": 0.4}, {"Otters": 0.99, "Kites": 0.01}
SEARCH_USD = 0.008


@pytest.fixture(autouse=True)
def services(keys, world):
    keys("anthropic", "tavily")
    write_events(2)


def write_events(count, price=OPEN_PRICE, **fields):
    Path("past.json").write_text(json.dumps(past_events(count, crowd=price, **fields)))


def flags(*variants):
    return [word for name in variants for word in ("--variant", name)]


@pytest.fixture
def replay(foresay, world):
    add_clean_pages(world.web, 5)
    return lambda *options: foresay("replay", "past.json", *options).ok


@pytest.fixture
def estimate(foresay, world):
    def price(*options):
        requests = len(world.requests)
        summary = foresay("replay", "past.json", *options, "--estimate").ok
        assert len(world.requests) == requests
        return summary

    return price


def says(summary, words):
    return any(words in note for note in summary["notes"])


def bill(world):
    return world.models.bill / 1e6 + SEARCH_USD * len(world.searches())


def test_variants_that_share_their_draws_are_estimated_at_and_cost_what_one_does(estimate, replay, world):
    sweep = flags("panel", "panel:price_weight=0.5", "panel:trials=1")
    together, alone = estimate(*sweep), estimate(*flags("panel"))

    assert (together["estimate_usd"], together["worst_usd"]) == (alone["estimate_usd"], alone["worst_usd"])
    assert [each["added_usd"] for each in together["variants"].values()] == [alone["estimate_usd"], 0, 0]
    # A variant's own figure does not depend on what stands beside it.
    for name, each in together["variants"].items():
        assert each["alone_usd"] == estimate(*flags(name))["estimate_usd"] > 0
    assert estimate(*flags("panel:trials=1", "panel"))["estimate_usd"] == alone["estimate_usd"]
    assert says(together, "share searches or replies")

    spent = replay(*sweep)["spent_usd"]
    assert spent == pytest.approx(bill(world)) and spent < together["worst_usd"]
    searched = SEARCH_USD * len(world.searches())
    assert replay(*flags("panel"), "--fresh")["spent_usd"] + searched == pytest.approx(spent)


@pytest.mark.parametrize(
    ("first", "second", "free"),
    [
        ("panel", "panel", True),
        ("panel", "panel:floor=0.05,pool=mean,extremize=1.2", True),
        ("panel", "panel:trials=2", True),
        ("panel", "panel:adaptive=true", True),
        ("panel", "panel:search=tavily", True),
        ("lean", "lean:shrink=0.1", True),
        ("agent", "agent:floor=0.1", True),
        ("panel:trials=1", "panel", False),
        ("panel:price_weight=1", "panel", False),
        ("lean", "lean:prompt=step_by_step", False),
        ("lean", "lean:model=claude-opus-4-7", False),
        ("lean", "lean:effort=medium", False),
        ("lean", "lean:sources=3", False),
        ("lean", "lean:show_price=false", False),
        ("agent", "agent:effort=medium", False),
    ],
)
def test_a_run_is_estimated_as_free_just_when_the_journal_makes_it_so(estimate, replay, first, second, free):
    write_events(1)
    replay(*flags(first))
    summary = estimate(*flags(second))

    assert (summary["estimate_usd"] == 0, summary["worst_usd"] == 0) == (free, free)
    assert (replay(*flags(second))["spent_usd"] == 0) == free


@pytest.mark.parametrize(
    "change", [{"price": {"Otters": 0.5, "Kites": 0.5}}, {"rules": "Extra time counts."}]
)
def test_a_question_that_has_changed_is_not_taken_for_the_one_that_was_bought(estimate, replay, change):
    replay(*flags("multi_outcome"))
    assert says(estimate(*flags("multi_outcome")), "stored already")
    write_events(2, **change)

    assert estimate(*flags("multi_outcome"))["estimate_usd"] > 0


def test_another_prompt_shares_the_search_and_fresh_pays_for_every_reply_again(estimate, replay):
    both = estimate(*flags("lean", "lean:prompt=step_by_step"))["variants"]
    full = both["lean:prompt=step_by_step"]["alone_usd"]
    assert both["lean:prompt=step_by_step"]["added_usd"] == pytest.approx(full - 2 * SEARCH_USD, abs=1e-5)

    replay(*flags("lean"), "--run-id", "first")
    fresh = estimate(*flags("lean"), "--fresh")
    assert 0 < fresh["estimate_usd"] <= fresh["variants"]["lean"]["alone_usd"] - 2 * SEARCH_USD
    replay(*flags("lean"), "--fresh", "--run-id", "again")
    assert estimate(*flags("lean"), "--fresh", "--run-id", "again")["estimate_usd"] == 0
    assert estimate(*flags("lean"), "--fresh")["estimate_usd"] > 0


def test_a_resume_is_estimated_at_what_is_left_and_its_cap_counts_what_was_spent(
    estimate, replay, foresay, world
):
    write_events(20)
    run = (*flags("multi_outcome"), "--run-id", "r", "--workers", 1)
    assert foresay("replay", "past.json", *run, "--max-usd", 0.15).code == 1
    before = bill(world)
    left = estimate(*run)["estimate_usd"]

    assert any("spent so far" in each for each in estimate(*run, "--max-usd", left + 0.01)["warnings"])
    replay(*run)
    assert before > 0.05 and left == pytest.approx(bill(world) - before, rel=0.05)


def test_a_forecast_that_failed_is_still_to_be_paid_for(estimate, foresay, world):
    world.models.answer = lambda asked: "I cannot say."
    foresay("replay", "past.json", *flags("multi_outcome"), "--run-id", "r")
    summary = estimate(*flags("multi_outcome"), "--run-id", "r")

    assert summary["estimate_usd"] == summary["variants"]["multi_outcome"]["alone_usd"] > 0


@pytest.mark.parametrize(
    ("variant", "price", "skipped"),
    [
        ("lean", EXTREME_PRICE, True),
        ("panel:price_weight=1", OPEN_PRICE, True),
        ("agent:price_weight=1", OPEN_PRICE, True),
        ("panel:price_weight=1,show_price=false", OPEN_PRICE, True),
        ("lean:show_price=false", EXTREME_PRICE, False),
        ("panel", EXTREME_PRICE, False),
    ],
)
def test_forecasts_that_the_price_decides_cost_nothing(estimate, replay, variant, price, skipped):
    write_events(1, price)
    summary = estimate(*flags(variant))

    assert (summary["worst_usd"] == 0, says(summary, "price decides 1 of")) == (skipped, skipped)
    assert (replay(*flags(variant))["spent_usd"] == 0) == skipped


def test_a_batch_halves_the_models_but_not_the_searches_and_caches_nothing(estimate):
    direct, batched = (
        estimate(*flags("panel:trials=1"), *more)["estimate_usd"] for more in ((), ["--batch"])
    )
    searches = 2 * 6 * SEARCH_USD

    assert batched - searches == pytest.approx((direct - searches) / 2, abs=1e-4)
    assert says(estimate(*flags("panel")), "Prompt caching saves")
    assert not says(estimate(*flags("panel"), "--batch"), "Prompt caching saves")


@pytest.mark.parametrize("words", ["panel", "lean", "agent", "panel --batch"])
def test_after_a_small_run_the_estimate_follows_real_usage(estimate, replay, world, monkeypatch, words):
    monkeypatch.setattr(dispatch, "FIRST_POLL_S", 0.01)
    run = ("--variant", *words.split())
    write_events(10)
    world.models.thinking_tokens = 1900
    assert says(estimate(*run), "by assumption")
    replay(*run, "--limit", 5)
    before, informed = bill(world), estimate(*run)
    replay(*run)

    assert says(informed, "sized from their real usage") and not says(informed, "by assumption")
    assert informed["estimate_usd"] == pytest.approx(bill(world) - before, rel=0.15)
    assert informed["worst_usd"] > bill(world) - before


def test_a_long_prompt_file_is_paid_for(estimate):
    Path("long.txt").write_text("Think it over. " * 2000)
    short, long = (estimate(*flags(name))["estimate_usd"] for name in ("opus_47", "opus_47:prompt=long.txt"))

    assert long - short == pytest.approx(2 * 10_000 * 5 / 1e6, rel=0.1)


def test_four_times_the_events_show_half_the_difference(estimate):
    write_events(400)
    few, many = estimate(*flags("market"), "--sample", 100), estimate(*flags("market"))

    assert (few["detectable"], many["detectable"]) == pytest.approx((0.028, 0.014))
    assert says(many, "With 400 events") and many["worst_usd"] == 0
    assert estimate(*flags("market"), "--sample", 1)["detectable"] is None


def with_every_query(asked):
    """Answer at about the length that an estimate assumes, and ask for as many searches as are allowed."""
    if asked.role == "trial":
        return by_the_schema(asked) | {"rationale": "It may. " * 40}
    queries = [{"query": f"{asked.role} {word} {asked.title}", "kind": "event"} for word in ("a", "b", "c")]
    return by_the_schema(asked) | {"queries": queries}


def test_a_round_of_500_questions_with_panel_is_under_125_dollars(make_app, shared, clock, world):
    today = json.loads((shared / "forecastbench-current/2026-11-22-llm.json").read_text())
    copies = [
        question | {"id": f"{question['id']}-{copy}", "question": f"({copy}) {question['question']}"}
        for copy in range(27)
        for question in today["questions"]
    ]
    for name, count in (("round.json", 500), ("part.json", len(today["questions"]))):
        Path(name).write_text(json.dumps(today | {"questions": copies[:count]}))
    clock.set("2026-11-22T09:00:00Z")
    app = make_app(clock)

    def plan(name):
        config = read_config(
            {"dataset": name, "variants": "panel", "live": True, "max_usd": 20, "workers": 19}
        )
        return app.planner.plan(config, app.names)

    whole, part = plan("round.json").run, plan("part.json")
    assert (whole.estimate_basis.n_events, whole.planned > 1500) == (500, True)
    assert whole.estimate_usd <= 125

    world.models.answer = with_every_query
    for number in range(10):
        world.web.add(f"https://paper{number}.example/", story(f"FACT{number} " + "The squad trained. " * 57))
    app.local_runner.launch(part).result()
    # Every horizon was served by one research and three trials.
    assert (len(world.models.asked), len(world.searches())) == (19 * 5, 19 * 6)
    assert part.run.estimate_usd == pytest.approx(bill(world), rel=0.2)


@pytest.mark.parametrize("variant", ["lean", "agent"])
def test_a_repeat_on_frozen_sources_is_free_with_no_search_key(foresay, monkeypatch, variant):
    monkeypatch.delenv("TAVILY_API_KEY")
    command = ("replay", DEMO, "--variant", variant, "--limit", 2)

    assert foresay(*command).ok["spent_usd"] > 0
    assert foresay(*command, "--estimate").ok["worst_usd"] == 0


def test_a_model_with_other_sampling_settings_is_paid_for_again(estimate, replay, keys, home):
    keys("openai")
    replay(*flags("gpt52"))
    (home / "models.toml").write_text('["gpt-5.2"]\nmax_tokens = 4000')

    assert estimate(*flags("gpt52"))["estimate_usd"] > 0
    assert replay(*flags("gpt52"))["spent_usd"] > 0


ONE_CALL = """
import foresay

def forecast(question, ctx):
    reply = ctx.generate(f"{question.title} " + "Weigh the form of both sides. " * 100, max_tokens=300)
    return dict.fromkeys(question.labels, len(reply.text) % 10 / 20 + 0.1)

def brief(question, ctx):
    return ctx.generate(question.title) and ctx.prior

def roomy(question, ctx):
    return ctx.generate(question.title, max_tokens=8000) and ctx.prior

def twice(question, ctx):
    notes = ctx.generate(f"Think about {question.title}", max_tokens=300, stand_in=foresay.StandIn("Notes."))
    return forecast(question, ctx) if notes.text else {}
"""


@pytest.mark.parametrize("name", ["forecast", "brief", "roomy"])
def test_a_users_forecaster_is_priced_by_its_own_prompt_and_is_free_once_it_has_run(
    estimate, replay, world, name
):
    Path("mine.py").write_text(ONE_CALL)
    mine = flags(f"mine.py:{name}:model=claude-sonnet-5")
    before = estimate(*mine)
    replay(*mine)

    assert bill(world) / 1.5 < before["estimate_usd"] < bill(world) * 1.5
    assert says(before, "ends at the first replies")
    assert estimate(*mine)["estimate_usd"] == 0


def test_a_stand_in_lets_the_estimate_reach_a_forecasters_later_calls(estimate):
    Path("mine.py").write_text(ONE_CALL)
    once, twice = (
        estimate(*flags(f"mine.py:{name}:model=claude-sonnet-5")) for name in ("forecast", "twice")
    )

    assert twice["estimate_usd"] > 1.3 * once["estimate_usd"]


def test_an_estimate_needs_no_key_and_gives_the_time_that_the_archive_takes(estimate, monkeypatch):
    write_events(1200)
    for key in ("ANTHROPIC_API_KEY", "TAVILY_API_KEY"):
        monkeypatch.delenv(key)
    monkeypatch.setenv("FORESAY_ARCHIVE_PAGES_PER_MINUTE", "480")
    monkeypatch.setattr("foresay.backtest.estimating.SAMPLE", 5)
    summary = estimate(*flags("panel"), "--workers", 64)

    assert summary["estimate_usd"] > 100
    assert 30 < summary["archive_calls"] / 1200 < 70 and 1.2 < summary["seconds"] / 3600 < 3
    assert says(summary, "calls to the archive")
