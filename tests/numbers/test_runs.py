"""Numbers and dates through the commands, beside questions with labels."""

import json
from pathlib import Path

import pytest

import foresay as api
from tests.samples import mixed_events

RATE = {"title": "What will the rate be?", "min": 0, "max": 100, "unit": "%"}


def saying(*values, unit="", levels=(0.1, 0.5, 0.9)):
    return {
        "unit": unit,
        "quantiles": [{"level": q, "value": v} for q, v in zip(levels, values, strict=True)],
    }


@pytest.fixture
def mixed():
    Path("mixed.json").write_text(json.dumps(mixed_events(48)))
    return "mixed.json"


def test_with_no_key_bounds_give_a_marked_guess_and_nothing_is_refused(foresay, world):
    reply = foresay(
        "predict", "--title", "When will it open?", "--min", "2027-01-01", "--max", "2027-01-11"
    ).ok
    assert (reply["quantiles"]["0.5"], reply["is_guess"]) == ("2027-01-06T00:00:00Z", True)
    refused = foresay("predict", "--title", "What will US CPI be in March?")
    assert refused.code == 2
    assert "no bounds, history or model" in refused.err


def test_a_history_in_the_request_gets_the_statistical_model(world):
    history = {f"2026-{month:02}-01": 100 + month for month in range(1, 13)}
    reply = api.predict({"title": "How many?", "history": history})
    assert not reply["is_guess"]
    assert 110 < reply["quantiles"]["0.5"] < 115


@pytest.mark.parametrize("variant", ["panel:search=none", "lean:search=none", "agent"])
def test_each_model_forecaster_gives_quantiles(variant, forecast, keys, world, ample_time):
    keys("anthropic", "tavily")
    trace = forecast(RATE, variant)
    assert trace.forecast.status == "ok"
    assert 20 < trace.forecast.quantiles.ppf(0.5) < 80
    assert "a number in %, at least 0, at most 100" in world.models.prompts()[-1]


def test_trials_are_pooled_and_one_in_another_unit_is_dropped(forecast, keys, world):
    keys("anthropic")
    replies = iter(
        [saying(1, 2, 3), saying(2, 3, 4, unit="millions"), saying(5e6, 4e6, 3e6), saying(9e6, 1e7, 2e7)]
    )
    world.models.answer = lambda asked: next(replies)
    event = {"title": "How many?", "min": 1e6, "max": 1e8, "open_low": True, "unit": "people"}
    trace = forecast(event, "panel:search=none,trials=4,adaptive=false")
    assert trace.forecast.quantiles.ppf(0.5) == pytest.approx(4e6)
    assert trace.forecast.reasons == ("fewer_trials",)
    assert "another unit" in " ".join(repair for call in trace.calls for repair in call.repairs)


def test_a_model_that_fails_with_nothing_to_fall_back_on_is_a_counted_failure(foresay, keys, world):
    keys("anthropic")
    world.models.answer = lambda asked: "I cannot say."
    events = [event | {"min": None, "max": None} for event in mixed_events(8)[1::4]]
    Path("open.json").write_text(json.dumps(events))
    scores = foresay("replay", "open.json", "--variant", "opus_47:search=none", "--run-id", "r").json[
        "variants"
    ]
    [scores] = scores.values()
    assert (scores["n_failed"], scores["wis"]) == (2, None)
    for form in ("jsonl", "csv"):
        foresay("export", "r", "--format", form, "--out", f"f.{form}").ok
        assert foresay("score", f"f.{form}", "--against", "open.json").json["n_failed"] == 2


@pytest.mark.parametrize(
    ("returned", "status", "words"),
    [
        ("stats.norm(40, 5)", "ok", ""),
        ("Prediction(Distribution({0.1: 50, 0.9: 30}), 'Why.')", "ok", "sorted quantiles that crossed"),
        ("{0.1: -20, 0.9: 100}", "ok", "past a closed bound"),
        ("Distribution({0.1: float('nan'), 0.9: 3})", "fallback", "NaN"),
        ("{'Yes': 0.5, 'No': 0.5}", "fallback", "no distribution"),
        (
            "Distribution({0.1: '2027-01-01', 0.9: '2027-02-01'})",
            "fallback",
            "dates, where it asks for a number",
        ),
    ],
)
def test_what_a_users_forecaster_returns(returned, status, words, forecast):
    head = "from scipy import stats\nfrom foresay import Distribution, Prediction\n"
    Path("mine.py").write_text(f"{head}def forecast(question, ctx):\n    return {returned}\n")
    trace = forecast(RATE, "mine.py:forecast")
    assert trace.forecast.status == status
    assert words in " ".join([*trace.repairs, trace.forecast.cause])
    assert trace.forecast.quantiles.ppf(0.5) == pytest.approx(40 if status == "ok" else 50)


@pytest.mark.parametrize("options", [(), ("--batch",)])
def test_a_mixed_dataset_goes_through_every_verb(options, mixed, foresay, keys, world):
    keys("anthropic")
    order = ("replay", mixed, "--variant", "baseline", "--variant", "opus_47:search=none", *options)
    estimate = foresay(*order, "--estimate").ok["estimate_usd"]
    assert foresay(*order, "--run-id", "r", "--max-usd", estimate / 3).json["status"] == "incomplete"
    result = foresay(*order, "--run-id", "r", "--max-usd", 20).ok
    name, scores = list(result["variants"].items())[1]

    assert (scores["n_forecasts"], scores["n_numbers"], scores["n_failed"], len(world.models.asked)) == (
        48,
        36,
        0,
        48,
    )
    assert {unit["unit"] for unit in scores["by_unit"]} == {"%", "goals", "days"}
    assert result["number_comparisons"][name]["relative"]
    assert 'class="fan' in Path(result["report"]).read_text()
    for rule, count in (("arena", 12), ("wis", 36), ("crps", 36)):
        assert (
            foresay("compare", "r:baseline", f"r:{name}", "--rule", rule, "--changes", 2).ok["n_forecasts"]
            == count
        )
    assert foresay("compare", "r:baseline", f"r:{name}", "--rule", "metaculus").ok["n_forecasts"] >= 36
    for form, against in (("jsonl", ["--against", mixed]), ("csv", ["--against", mixed]), ("csv", [])):
        foresay("export", f"r:{name}", "--format", form, "--out", f"f.{form}").ok
        again = foresay("score", f"f.{form}", *against).ok
        assert again["brier"] == scores["brier"]
        assert [u["wis"] for u in again["by_unit"]] == pytest.approx(
            [u["wis"] for u in scores["by_unit"]], rel=1e-4
        )


def test_a_mixed_dataset_scores_on_a_stack_as_it_does_locally(mixed, stack, foresay):
    order = ("replay", mixed, "--variant", "baseline", "--variant", "uniform_prior")
    local, remote = (
        foresay(*order, *where).ok["variants"]["baseline"] for where in ((), ("--stack", stack.name))
    )
    assert remote["coverage"] == local["coverage"] is not None
    assert remote["metaculus_baseline"] == local["metaculus_baseline"]


def test_a_table_of_numbers_and_one_of_quantiles_as_a_german_spreadsheet_saves_them(foresay):
    Path("q.csv").write_text(
        "Question;Type;Min;Max;Unit;Result\nRate in May;numeric;0;10;%;3,5\nVoid one;numeric;;;%;annulled\n"
    )
    Path("f.csv").write_text("question;quantile;value\nRate in May;0,1;2,5\nRate in May;90%;2,5\n")
    assert foresay("score", "f.csv", "--against", "q.csv").ok["wis"] == pytest.approx(1)
