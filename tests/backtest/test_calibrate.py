import json
import math
import random
from datetime import date, timedelta
from pathlib import Path

import pytest

from tests.samples import add_clean_pages


def history(count, price_of):
    """One event a day, each resolved the day after it is forecast."""
    draw, events = random.Random(0), []
    for number in range(count):
        truth, day = draw.choice([0.05, 0.95]), date(2026, 2, 1) + timedelta(days=number)
        price = price_of(number, truth)
        events.append(
            {"event_id": f"q{number}", "title": f"Question {number}: {truth}", "snapshot_time": str(day)}
            | {"close_time": str(day + timedelta(days=1)), "crowd": {"Yes": price, "No": 1 - price}}
            | {"resolved_outcome": "Yes" if draw.random() < truth else "No"}
        )
    return events


@pytest.fixture
def replayed(foresay, tmp_path):
    def run(events, variant):
        (tmp_path / "past.json").write_text(json.dumps(events))
        assert foresay("replay", "past.json", "--variant", variant, "--run-id", "r").code == 0

    return run


def test_timid_forecasts_are_extremised_and_the_fit_contaminates_earlier_replays(replayed, foresay):
    replayed(history(150, lambda number, truth: 0.25 if truth < 0.5 else 0.75), "market")
    fit = foresay("calibrate", "r").ok

    assert (fit["value"], fit["fitted_through"]) == (2, "2026-07-01")
    assert 0 < fit["ci"][0] < fit["gain"] < fit["ci"][1]
    event = json.dumps({"title": "Rain?", "crowd": {"Yes": 0.75, "No": 0.25}})
    with open("event.json", "w") as file:  # noqa: PTH123
        file.write(event)
    assert foresay("predict", "event.json", "--variant", fit["variant_file"]).ok["p_yes"] == pytest.approx(
        0.9
    )
    assert foresay("predict", "event.json", "--variant", "market").ok["p_yes"] == 0.75
    refusal = foresay("replay", "past.json", "--variant", fit["variant_file"]).json["error"]["message"]
    assert "calibrated through 2026-07-01. Replay questions from after" in refusal

    again = ("replay", "past.json", "--variant", fit["variant_file"], "--allow-contaminated", "--run-id", "c")
    assert foresay(*again).ok
    refit = foresay("calibrate", "c")
    assert "contaminated" in refit.err
    assert "contaminated" in Path(refit.ok["variant_file"]).read_text()
    assert (fit["contaminated"], refit.ok["contaminated"]) == (False, True)


def test_a_run_of_open_questions_is_fitted_against_their_later_results(foresay):
    events = history(30, lambda number, truth: 0.25 if truth < 0.5 else 0.75)
    Path("later.json").write_text(json.dumps(events))
    Path("open.json").write_text(json.dumps([event | {"resolved_outcome": None} for event in events]))
    assert foresay("replay", "open.json", "--include-open", "--variant", "market", "--run-id", "r").ok

    assert foresay("calibrate", "r").code == 2
    assert foresay("calibrate", "r", "--against", "later.json").ok["value"] > 1


@pytest.mark.parametrize(("method", "value"), [("blend", 1), ("abstain", 0.7)])
def test_the_fit_prefers_the_price_to_a_model_that_knows_nothing(
    replayed, foresay, keys, world, method, value
):
    keys("anthropic")
    world.models.answer = lambda asked: {"probabilities": {"Yes": 0.5, "No": 0.5}, "confidence": 0.2}
    replayed(history(50, lambda number, truth: truth), "opus_47")
    fit = foresay("calibrate", "r", "--method", method).ok

    assert fit["value"] == pytest.approx(value, abs=0.11)
    assert fit["gain"] > 0.1
    assert foresay("variants", "show", fit["variant_file"]).ok[fit["setting"]] == fit["value"]


def test_the_gain_is_walk_forward_not_in_sample(replayed, foresay):
    """Prices are exact until the last ten events, which no earlier fit can have seen."""
    events = history(40, lambda number, truth: 0.5 if number < 30 else 0.25 if truth < 0.5 else 0.75)
    for event in events[30:]:
        event["close_time"] = "2026-05-01"
    replayed(events, "market")
    ran = foresay("calibrate", "r")

    assert ran.ok["value"] > 1
    assert math.isclose(ran.ok["gain"], 0, abs_tol=1e-9)
    assert "does not show a gain" in ran.err


def test_too_few_events_are_refused(replayed, foresay):
    replayed(history(10, lambda number, truth: truth), "market")
    assert "cannot be tested" in foresay("calibrate", "r").json["error"]["message"]


def test_a_fit_to_a_hindsight_run_is_marked(replayed, foresay, keys, world):
    keys("anthropic", "tavily")
    add_clean_pages(world.web, 1)
    replayed(history(25, lambda number, truth: truth), "multi_outcome_retrieval:evidence=hindsight")
    assert "loose_evidence" in foresay("calibrate", "r").err
