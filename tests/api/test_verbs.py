"""Each command is a function too, and takes rows as well as files."""

import json
from datetime import date
from pathlib import Path

import pytest

import foresay as package
from tests.samples import past_events

QUESTIONS = [
    {
        "id": 1,
        "title": "Will it snow?",
        "as_of_date": date(2026, 3, 1),
        "close_time": "2026-03-09",
        "resolved_outcome": "Yes",
    },
    {
        "id": 2,
        "title": "Will it hail?",
        "as_of_date": date(2026, 3, 1),
        "close_time": "2026-03-09",
        "resolved_outcome": "No",
    },
    {
        "id": 3,
        "title": "Will it rain?",
        "as_of_date": date(2026, 3, 1),
        "close_time": "2026-03-09",
        "resolved_outcome": float("nan"),
    },
]


class Frame:
    """As much of a DataFrame as is used."""

    columns = ()

    def __init__(self, rows):
        self.to_dicts = lambda: rows


def hopeful(question, ctx):
    return {"Yes": 0.8, "No": 0.2}


@pytest.mark.parametrize("wrap", [list, Frame])
def test_rows_are_replayed_scored_and_compared_as_a_file_would_be(wrap):
    run = package.replay(wrap(QUESTIONS), hopeful)
    mine = wrap([{"question": 1, "probability": 0.9}, {"question": 2, "probability": 0.3}])

    assert run.scores["hopeful"]["brier"]["arena"] == pytest.approx((0.04 + 0.64) / 2)
    assert package.score(mine, wrap(QUESTIONS))["brier"]["single_binary"] == pytest.approx(0.05)
    compared = package.compare(run, mine, wrap(QUESTIONS))
    assert (compared["score_a"], compared["score_b"]) == pytest.approx((0.34, 0.05))


def test_events_with_nested_fields_are_taken_as_they_are():
    assert package.replay(past_events(3), "uniform_prior").scores["uniform_prior"]["n_forecasts"] == 3


def test_estimate_forecast_and_export_give_what_their_commands_print(foresay, keys):
    keys("anthropic")
    Path("past.json").write_text(json.dumps(past_events(2)))
    printed = foresay("replay", "past.json", "--variant", "opus_47", "--estimate").ok
    run = package.forecast([{"id": "q", "title": "Will it snow?", "close_time": "2099-01-01"}], hopeful)

    assert package.estimate("past.json", "opus_47") == printed
    assert package.export(run, "made.csv", format="csv")["n_forecasts"] == 1
    assert "0.8" in Path("made.csv").read_text()


def test_calibrate_refuses_what_its_command_refuses():
    with pytest.raises(package.InputError, match="cannot be tested"):
        package.calibrate(package.replay(QUESTIONS, hopeful))


def test_an_unknown_option_is_named():
    with pytest.raises(package.InputError, match="max_dollars"):
        package.replay(QUESTIONS, hopeful, max_dollars=1)
