"""A user's forecaster is gated, capped, journalled and traced with no effort from its author."""

import json
import sys
import textwrap
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

from foresay.web.api import create_api
from tests.fakes.server import Response
from tests.samples import MATCH, add_clean_pages, story, write_news_forecaster, yes_no_events

RAIN = {"title": "Will it rain?"}
MODEL = "model=claude-sonnet-5"


@pytest.fixture(autouse=True)
def own_import_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.fixture
def past():
    Path("past.json").write_text(json.dumps(yes_no_events(3)))
    return "past.json"


def written(body, settings=""):
    """Write a forecaster with this body, and return the variant that names it."""
    lines = textwrap.indent(textwrap.dedent(body).strip(), "    ")
    Path("mine.py").write_text(f"def forecast(question, ctx):\n{lines}\n")
    return f"mine.py:forecast:{settings}" if settings else "mine.py:forecast"


def only_scores(result):
    (scores,) = result["variants"].values()
    return scores


def test_a_replay_hides_the_future_pays_the_bill_and_is_free_the_second_time(
    foresay, keys, world, past, tmp_path
):
    keys("anthropic", "tavily")
    add_clean_pages(world.web, 3)
    leak = story("FUTUREFACT: it is over.")
    world.web.add("https://late.example/", leak, date="2026-05-01", captures={"2026-06-10": leak})
    variant = write_news_forecaster(tmp_path / "elsewhere")

    first = foresay("replay", past, "--variant", variant).ok
    prompts = world.models.prompts()
    assert (only_scores(first)["brier"]["arena"], only_scores(first)["evidence"]) == (
        pytest.approx(0.09),
        "archived",
    )
    assert all("CLEAN0" in prompt and "It is 2026-06-01" in prompt for prompt in prompts)
    assert not any("FUTUREFACT" in prompt for prompt in prompts)
    assert first["spent_usd"] * 1e6 >= world.models.bill > 0

    second = foresay("replay", past, "--variant", variant).ok
    assert (second["spent_usd"], len(world.models.asked)) == (0, 3)
    assert only_scores(second)["cost_usd"] == pytest.approx(only_scores(first)["cost_usd"])


def test_the_trace_shows_each_step_and_their_costs_add_up(forecast, keys, world, tmp_path):
    keys("anthropic", "tavily")
    add_clean_pages(world.web, 2)
    trace = forecast(yes_no_events(1)[0], str(write_news_forecaster(tmp_path)), as_of="2026-06-01")

    assert {step.kind for step in trace.steps} >= {"search", "page", "call"}
    assert sum(step.cost_micros for step in trace.steps) == trace.forecast.cost_micros > 0
    assert (trace.forecast.status, trace.forecast.rationale) == ("ok", "From the news.")


def test_it_sees_its_options_the_price_and_the_prior(forecast):
    variant = written(
        'lift = ctx.variant.options["lift"]\n'
        'return {"Otters": ctx.price["Otters"] + lift, "Kites": ctx.prior["Kites"] - lift}',
        "options.lift=0.1",
    )
    made = forecast(MATCH | {"crowd": {"Otters": 0.6, "Kites": 0.4}}, variant).forecast

    assert made.probabilities == pytest.approx({"Otters": 0.7, "Kites": 0.3})


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("return {'Yes': 1 / 0}", "ZeroDivisionError"),
        ("raise SystemExit(3)", "SystemExit"),
        ("return {'Yes': float('nan'), 'No': 0.5}", "NaN"),
        ("return {'Yes': 70, 'No': 30}", "not a probability"),
        ("return {'Yes': '0.7'}", "not a number"),
        ("return {'Maybe': 0.5}", "unknown label 'Maybe'"),
        ("return [0.7, 0.3]", "returned list"),
        ("return None", "returned NoneType"),
        ("return __import__('foresay').Prediction({'Yes': 0.5}, evidence=['a.com'])", "str in its evidence"),
        ("return __import__('foresay').Prediction({'Yes': 0.5}, evidence=5)", "int as its evidence"),
        ("return {type('Odd', (), {'__str__': None})(): 0.5}", "cannot be read: TypeError"),
        ("ctx.generate('Rain?')", "needs a model"),
        ("__import__('time').sleep(5)", "did not finish"),
    ],
)
def test_a_failure_is_counted_with_its_cause_and_the_users_own_line(forecast, body, cause):
    trace = forecast(RAIN, written(body, f"timeout_s={0.5 if 'sleep' in body else 20}"))

    assert (trace.forecast.status, trace.forecast.reasons) == ("fallback", ("forecaster_failed",))
    assert cause in trace.forecast.cause
    assert f"mine.py, line 2: {body}" in trace.forecast.cause


def test_a_run_of_failures_is_no_result(foresay, past):
    ran = foresay("replay", past, "--variant", written("return 1 / 0"))

    assert (ran.code, ran.json["status"], only_scores(ran.json)["n_failed"]) == (1, "incomplete", 3)
    assert "ZeroDivisionError" in ran.err


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (None, "No such file"),
        ("def forecast(:", "SyntaxError"),
        ("import no_such_package", "no_such_package"),
        ("raise SystemExit", "SystemExit"),
        ("def other(question, ctx): ...", "no attribute 'forecast'"),
        ("def forecast(question): ...", "(question, ctx)"),
    ],
)
def test_code_that_cannot_be_imported_is_refused_before_anything_is_spent(
    foresay, keys, world, past, source, cause
):
    keys("anthropic")
    if source:
        Path("mine.py").write_text(source)
    ran = foresay("replay", past, "--variant", "opus_47", "--variant", "mine.py:forecast")

    assert (ran.code, world.requests) == (2, [])
    assert cause in ran.err


def test_the_models_that_it_names_decide_keys_contamination_and_what_it_may_ask(
    foresay, forecast, keys, world, past
):
    variant = written("ctx.generate('Rain?', model='claude-opus-4-7')", MODEL)
    assert "ANTHROPIC_API_KEY" in foresay("replay", past, "--variant", variant).err

    keys("anthropic")
    trace = forecast(RAIN, variant, as_of="2025-01-01")
    assert trace.forecast.contaminated
    assert "refuses 'claude-opus-4-7'" in trace.forecast.cause
    assert world.models.asked == []


STUBBORN = """
    for sample in range(1000):
        try:
            ctx.generate(question.title, sample=sample)
        except BaseException:
            pass
    return {"Yes": 0.9, "No": 0.1}
"""


def test_catching_exceptions_does_not_get_round_the_cap(foresay, keys, world, past):
    keys("anthropic")
    ran = foresay("replay", past, "--variant", written(STUBBORN, MODEL), "--max-usd", 0.2, "--workers", 1)

    assert (ran.code, only_scores(ran.json)["n_forecasts"]) == (1, 0)
    assert 0 < world.models.bill <= 200_000


def test_catching_exceptions_does_not_get_round_a_stop(foresay, keys, world, past, make_app):
    from foresay.backtest.runners.protocol import ASKED_TO_STOP

    keys("anthropic")
    runs = make_app().runs
    world.models.latency = 0.02
    world.models.answer = lambda asked: runs.ask_to_stop("r", ASKED_TO_STOP) or "0.7"
    ran = foresay("replay", past, "--variant", written(STUBBORN, MODEL), "--run-id", "r", "--max-usd", 100)

    assert (ran.code, only_scores(ran.json)["n_forecasts"]) == (1, 0)
    assert len(world.models.asked) < 300


def test_a_guess_made_after_every_call_failed_is_a_fallback(forecast, keys, world):
    keys("anthropic")
    world.models.answer = lambda asked: Response({"error": {"message": "no such workspace"}}, 400)
    body = "try:\n    ctx.generate('Rain?')\nexcept Exception:\n    return {'Yes': 0.9, 'No': 0.1}"
    made = forecast(RAIN, written(body, MODEL)).forecast

    assert (made.status, made.probabilities["Yes"]) == ("fallback", 0.5)
    assert "no such workspace" in made.cause


def test_a_reply_that_it_failed_on_is_drawn_again_at_the_next_resume(foresay, keys, world, past):
    keys("anthropic")
    variant = written("p = float(ctx.generate(question.title).text)\nreturn {'Yes': p, 'No': 1 - p}", MODEL)
    replay = ("replay", past, "--variant", variant, "--run-id", "r")
    world.models.answer = lambda asked: "likely" if "game 0" in asked.prompt else "0.7"
    assert only_scores(foresay(*replay).json)["n_failed"] == 1

    world.models.answer = lambda asked: "0.7"
    assert only_scores(foresay(*replay).ok)["n_failed"] == 0
    assert len(world.models.asked) == 4


def test_a_resume_notices_that_the_code_has_changed(foresay, past):
    replay = ("replay", past, "--variant", written("return {'Yes': 0.9}"), "--run-id", "r")
    assert only_scores(foresay(*replay).ok)["brier"]["arena"] == pytest.approx(0.01)

    written("return {'Yes': 0.8}")
    assert foresay(*replay).code == 2
    assert only_scores(foresay(*replay[:-2]).ok)["brier"]["arena"] == pytest.approx(0.04)


def test_gather_gives_each_result_or_error(forecast, keys, world):
    keys("anthropic")
    body = """
        draws = ctx.gather(*[lambda n=n: ctx.generate("Rain?", sample=n) for n in (0, 1, 1)], lambda: 1 / 0)
        ctx.warn(type(draws[3]).__name__)
        return {"Yes": float(draws[2].text)}
    """
    trace = forecast(RAIN, written(body, MODEL))

    assert (trace.forecast.probabilities["Yes"], len(world.models.asked)) == (0.7, 2)
    assert "ZeroDivisionError" in trace.warnings


def test_an_installed_package_registers_a_forecaster(foresay, forecast, tmp_path):
    site = tmp_path / "site"
    (site / "cautious-1.0.dist-info").mkdir(parents=True)
    (site / "cautious-1.0.dist-info/METADATA").write_text("Name: cautious\nVersion: 1.0\n")
    (site / "cautious-1.0.dist-info/entry_points.txt").write_text(
        "[foresay.forecasters]\ncautious = cautious_package:guess\n"
    )
    (site / "cautious_package.py").write_text("def guess(question, ctx):\n    return {'Yes': 0.4}\n")
    sys.path.append(str(site))

    assert forecast(RAIN, "cautious").forecast.probabilities["Yes"] == 0.4
    assert forecast(RAIN, "cautious_package:guess").forecast.probabilities["Yes"] == 0.4
    assert "cautious" in foresay("variants").ok["variants"]


def test_the_endpoint_serves_it_and_follows_its_edits(foresay, make_app):
    assert foresay("variants", "serve", written("return {'Yes': 0.9}")).code == 0
    written("return {'Yes': 0.8}")
    reply = TestClient(create_api(make_app)).post("/predict", json=RAIN).json()

    assert (reply["status"], reply["prediction"]["Yes"]) == ("ok", 0.8)
