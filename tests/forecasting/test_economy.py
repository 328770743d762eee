"""`panel` buys each reply once, stops when more would not help, and fits its deadline and context."""

import csv
import json
import math
from pathlib import Path
from statistics import fmean

import pytest

from foresay.domain.variant import Variant
from foresay.forecasters.panel.sampling import price_decides, settled, trial_counts
from tests.fakes.models import by_the_schema
from tests.samples import MATCH, add_clean_pages, past_events, story, write_news_forecaster

RAIN = {"title": "Will it rain?"}
ADAPTIVE = Variant(name="adaptive", model="m", trials=3, adaptive=True)


@pytest.fixture(autouse=True)
def api_keys(keys):
    keys("anthropic", "tavily")


def saying(world, *numbers):
    answers = iter(numbers)
    world.models.answer = lambda asked: {"p_yes": next(answers)}


def test_the_stop_rule_on_published_trials_draws_under_one_a_question(shared):
    drawn, errors = [], []
    with (shared / "published-runs/blf-trials.csv").open() as file:
        for row in csv.DictReader(file):
            price, trials = float(row["price"]), [[float(row[f"trial_{n}"])] for n in (1, 2, 3)]
            count = next((n for n in trial_counts(ADAPTIVE, priced=True) if settled(trials[:n], [price])), 3)
            count *= not price_decides(ADAPTIVE, ["Yes"], {"Yes": price})
            held = [min(0.9995, max(0.0005, p)) for (p,) in trials[:count] or [[price]]]
            pooled = 1 / (1 + math.exp(-fmean(math.log(p / (1 - p)) for p in held)))
            drawn.append(count)
            errors.append((pooled - float(row["result"])) ** 2)

    assert fmean(drawn) == pytest.approx(0.907, abs=0.0005)
    assert fmean(errors) == pytest.approx(0.033953, abs=5e-6)


@pytest.mark.parametrize(
    ("price", "answers", "calls"),
    [
        (0.99, [], 0),
        (0.02, [0.03], 1),
        (0.6, [0.65], 1),
        (0.6, [0.7, 0.74], 2),
        (0.6, [0.7, 0.8, 0.9], 3),
        (None, [0.7, 0.72], 2),
        (None, [0.7, 0.8, 0.75], 3),
    ],
)
def test_adaptive_trials_stop_when_more_would_not_help(forecast, world, price, answers, calls):
    saying(world, *answers)
    event = RAIN | ({"crowd": {"Yes": price, "No": 1 - price}} if price else {})
    made = forecast(event, "lean:timeout_s=120").forecast

    assert (made.status, made.model_calls, len(world.models.asked)) == ("ok", calls, calls)
    assert bool(world.searches()) == bool(calls)


def test_the_largest_gap_decides_and_one_open_price_keeps_the_model():
    assert not settled([[0.5, 0.3, 0.2]], [0.5, 0.4, 0.1])
    assert not settled([[0.5, 0.5, 0.5, 0.5], [0.5, 0.5, 0.7, 0.3]], None)
    assert not price_decides(ADAPTIVE, "ABC", {"A": 0.99, "B": 0.01, "C": 0.1})
    assert not price_decides(ADAPTIVE, "ABC", {"A": 0.99, "B": 0.01})


@pytest.mark.parametrize("variant", ["panel:", "agent:", "panel:show_price=false,", "news.toml:"])
def test_a_model_that_would_be_ignored_is_not_asked(forecast, world, tmp_path, variant):
    write_news_forecaster(tmp_path)
    made = forecast(MATCH | {"crowd": {"Otters": 0.6, "Kites": 0.4}}, f"{variant}price_weight=1").forecast

    assert (made.status, made.probabilities["Otters"], world.requests) == ("ok", 0.6, [])
    assert forecast(RAIN, f"{variant}price_weight=1").forecast.model_calls > 0


def test_variants_that_differ_after_the_reply_cost_what_one_does(foresay, world):
    add_clean_pages(world.web, 3)
    Path("past.json").write_text(json.dumps(past_events(2, crowd={"Otters": 0.6, "Kites": 0.4})))
    sweep = ("panel", "panel:price_weight=0.5", "panel:trials=1", "panel:pool=median,floor=0.1")
    together = foresay("replay", "past.json", *(word for name in sweep for word in ("--variant", name))).ok

    assert len(world.models.asked) == 2 * 5
    assert together["spent_usd"] == pytest.approx(together["variants"]["panel"]["cost_usd"])
    assert foresay("replay", "past.json", "--variant", "panel:extremize=1.5").ok["spent_usd"] == 0


def add_long_pages(world):
    for number in range(8):
        world.web.add(f"https://paper{number}.example/", story(f"FACT{number} " + "The squad trained. " * 80))


@pytest.mark.parametrize(("seconds", "is_cached"), [(120, True), (23, False)])
def test_later_trials_read_the_cached_prompt_where_time_allows(
    forecast, world, configure, seconds, is_cached
):
    configure(FORESAY_DEADLINE_S=seconds)
    add_long_pages(world)
    trace = forecast(MATCH, "panel:planner=false,critic=false")
    dearest, *others = sorted((call.cost_micros for call in trace.calls), reverse=True)

    assert all(cost < 0.7 * dearest for cost in others) == is_cached
    assert sum(call.cost_micros for call in trace.calls) == pytest.approx(world.models.bill, abs=3)


def replay_long_pages(foresay, world, *variants):
    """Replay one event whose prompt is long enough to cache, and return what the models billed."""
    for number in range(8):
        text = story(f"FACT{number} " + "The squad trained. " * 80)
        world.web.add(
            f"https://paper{number}.example/", text, date="2026-05-20", captures={"2026-05-21": text}
        )
    Path("past.json").write_text(json.dumps(past_events(1)))
    world.models.latency, world.models.bill = 0.05, 0
    assert foresay("replay", "past.json", *(f"--variant={name}" for name in variants)).code == 0
    return world.models.bill


def test_the_order_of_a_sweep_does_not_change_its_bill(foresay, world, configure, tmp_path):
    alone = replay_long_pages(foresay, world, "panel")
    configure(FORESAY_HOME=tmp_path / "other")
    world.models._cached.clear()

    assert replay_long_pages(foresay, world, "panel:trials=1", "panel") == alone


def test_trials_added_to_an_earlier_runs_write_the_prompt_cache_once(foresay, world, make_app):
    replay_long_pages(foresay, world, "panel:trials=1")
    replay_long_pages(foresay, world, "panel")
    app = make_app()
    made = [each for run in app.runs.page()[0] for _, each, _ in app.runs.stored_forecasts(run.run_id)]
    trace = app.traces.get(next(each for each in made if each.variant == "panel").trace_id)
    reads, writes = sorted(call.cost_micros for call in trace.calls if not call.reused)

    assert reads < 0.7 * writes


def test_a_prompt_that_is_too_long_drops_its_weakest_sources(forecast, world, home):
    home.mkdir()
    (home / "models.toml").write_text('["claude-opus-4-7"]\ncontext_tokens = 5500')
    add_long_pages(world)
    trace = forecast(MATCH, "panel:trials=1,planner=false,critic=false")
    (prompt,) = world.models.prompts()

    assert (trace.forecast.status, "FACT0" in prompt, "FACT7" in prompt) == ("ok", True, False)
    assert any("weakest of 8 sources" in warning for warning in trace.warnings)


def test_at_the_real_speed_a_trial_fits_the_deadline_on_real_events(forecast, world, shared):
    rationale = "The favourite has led all season [1], and nothing in the news changes that."
    world.models.thinking_tokens = 400
    world.models.answer = lambda asked: by_the_schema(asked) | {"rationale": rationale}
    lines = [line for path in shared.glob("arena/sample-*.jsonl") for line in path.read_text().splitlines()]
    seconds = []
    for event in map(json.loads, lines):
        (call,) = forecast({"title": event["title"], "outcomes": event["outcomes"]}, "panel:trials=1").calls
        seconds.append(call.output_tokens / 43)

    # Three seconds are left for a search and for storing the trace.
    assert (len(seconds), sum(each < 20 for each in seconds) >= 50) == (55, True)
