import json
import math
from dataclasses import replace

import pytest
from fastapi.testclient import TestClient
from hypothesis import given
from hypothesis import strategies as st

from foresay.datasets.reading import read_dataset
from foresay.domain.cutoff import Cutoff
from foresay.domain.errors import InputError
from foresay.domain.question import YES_NO, Level, Question
from foresay.domain.shape import infer_shape
from foresay.research.base_rates import PastResults, SeriesPriors
from foresay.research.series_models import Count
from foresay.web.api import create_api
from tests.datasets.samples import question_set, read, resolution_set, utc

TODAY = utc("2026-03-15")
PRIORS = SeriesPriors()
RIOTS = (
    "Will there be more 'Riots' in Elbonia for the 30 days before {} compared to the 30-day average of"
    " 'Riots' over the 360 days preceding {}? e.g. If the forecast due date is 2024-01-01"
)
WARMER = (
    "What is the probability that the daily average temperature at the French weather station at PLACE"
    " will be higher on {} than on {}?"
)
RISEN = "Will SERIES have increased by {} as compared to its value on {}?"
DEARER = "Will the listed price in USD for a new 'Kettle', sold by Amazon.com, be higher on {} than on {}?"
LATER = "Will the departure delay of flight XX1 on {} be greater than its median departure delay up to {}?"
LEVEE = {"all_of": ["river level"], "model": "constant", "p": 0.2}


def asked(wording, day="2026-06-13", labels=YES_NO, **fields):
    return Question("q", "q", wording.format(day, "2026-03-15"), labels, infer_shape("", labels), **fields)


def p_yes(question, priors=PRIORS, today=TODAY):
    prior = priors.prior(question, Cutoff(today), today)
    return prior and prior.values["Yes"]


def level(value):
    return Level(value, utc("2026-03-05"))


def write_round(folder, due, wording, result=None):
    questions, resolutions = question_set(due), resolution_set(due)
    questions["questions"][2]["question"] = wording.format("{resolution_date}", "{forecast_due_date}")
    folder.mkdir(exist_ok=True)
    (folder / f"{due}.json").write_text(json.dumps(questions))
    if result is not None:
        for row in resolutions["resolutions"]:
            row["resolved_to"] = result
        (folder / f"{due}-results.json").write_text(json.dumps(resolutions))
    return folder


@pytest.mark.parametrize(
    ("question", "low", "high"),
    [
        (asked(RIOTS, level=level(0)), 0.01, 0.04),
        (asked(RIOTS, level=level(1e300)), 0.38, 0.43),
        (asked(RIOTS, background="Value on 2026-03-05: 0.0. The average."), 0.01, 0.04),
        (asked(RIOTS), 0.2, 0.3),
        (asked(WARMER.replace("PLACE", "Orly")), 0.95, 1),
        (asked(WARMER.replace("PLACE", "Tromelin Island")), 0, 0.05),
        (asked(WARMER.replace("PLACE", "Orly"), "2027-03-15"), 0.49, 0.51),
        (asked(RISEN.replace("SERIES", "the bank's discount rate")), 0.01, 0.1),
        (asked(RISEN.replace("SERIES", "boat loans by commercial banks")), 0.8, 0.95),
        (asked(RISEN.replace("SERIES", "the price of tin").upper()), 0.45, 0.5),
        (asked(DEARER, "2026-03-22"), 0.1, 0.2),
        (asked(DEARER, "2027-03-15"), 0.35, 0.5),
        (asked(LATER, level=level(7)), 0.4, 0.5),
        (asked(LATER, level=level(0)), 0.2, 0.4),
        (asked(DEARER, "2026-03-22", labels=("No", "Yes")), 0.1, 0.2),
        (asked(DEARER, "March 22, 2026"), 0.1, 0.2),
        (asked(DEARER, "22 Mar 2026"), 0.1, 0.2),
        (asked(DEARER, "Sunday", horizon=utc("2026-03-22")), 0.1, 0.2),
    ],
)
def test_a_prior_follows_the_kind_the_level_and_the_calendar(question, low, high):
    assert low < p_yes(question) < high


@pytest.mark.parametrize(
    "question",
    [
        asked("Will the bridge open by {}?"),
        asked(DEARER, labels=("Up", "Down")),
        asked(DEARER, "some day"),
        asked(DEARER, "2026-13-45"),
    ],
)
def test_other_wordings_other_outcomes_and_unknown_dates_get_no_prior(question):
    assert p_yes(question) is None


def test_a_level_from_after_the_cutoff_is_not_used():
    early = utc("2026-03-01")
    assert p_yes(asked(RIOTS, level=level(0)), today=early) == p_yes(asked(RIOTS), today=early)


@given(st.floats(0, 200))
def test_a_count_with_a_dispersion_of_one_is_geometric(average):
    mean = average + 0.5
    expected = (mean / (mean + 1)) ** (math.floor(average) + 1)
    assert Count(dispersion=1, background=0.5, no_level=0).chance(average, None) == pytest.approx(expected)


def test_all_horizons_have_one_description_and_a_released_dataset_the_same_numbers(tmp_path):
    near, far = (
        case.question for case in read_dataset(write_round(tmp_path, "2026-03-15", DEARER)).cases[2:]
    )
    first, second = (PRIORS.prior(question, Cutoff(TODAY), TODAY) for question in (near, far))
    assert first.text == second.text
    assert "0.143 for 2026-03-22, 0.208 for 2026-04-14" in first.text
    assert p_yes(replace(far, horizons=(), due=None, level=None)) == second.values["Yes"] == 0.2079


def test_a_users_rules_come_first_and_replace_those_of_their_name():
    mine = {"kettles": LEVEE | {"all_of": ["kettle"]}, "economic-series": LEVEE | {"all_of": ["increased"]}}
    priors = SeriesPriors(lambda: mine)
    assert p_yes(asked(DEARER), priors) == p_yes(asked(RISEN), priors) == 0.2
    assert p_yes(asked(RISEN.replace("SERIES", "the discount rate")), priors) < 0.1
    assert p_yes(asked("Will kettledrums sound?"), priors) is None


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (LEVEE | {"model": "magic"}, r"\[levee\] model: needs one of constant"),
        (LEVEE | {"p": 2}, r"\[levee\] p:"),
        (LEVEE | {"anyof": ["x"]}, r"\[levee\] anyof:"),
        (LEVEE | {"all_of": [" "]}, r"\[levee\] all_of"),
        (3, "levee must be under a rule's name"),
    ],
)
def test_a_bad_rule_is_named(row, message):
    with pytest.raises(InputError, match=message):
        p_yes(asked(DEARER), SeriesPriors(lambda: {"levee": row}))


def test_predict_uses_the_priors_and_the_users_table_with_no_history(make_app, clock, home):
    home.mkdir(exist_ok=True)
    (home / "priors.toml").write_text('[levee]\nall_of = ["river level"]\nmodel = "constant"\np = 0.2')
    app = make_app(clock)
    client = TestClient(create_api(lambda: app))
    for title, expected in ((DEARER.format("2026-06-22", "2026-06-15"), 0.1433), ("River level up?", 0.2)):
        reply = client.post("/predict", json={"title": title, "outcomes": ["No", "Yes"]}).json()
        assert {row["market"]: row["probability"] for row in reply["probabilities"]}["Yes"] == expected
        assert "A fixed rule for this kind of question" in reply["rationale"]


def test_predict_still_answers_when_the_users_table_is_broken(make_app, clock, home):
    home.mkdir(exist_ok=True)
    (home / "priors.toml").write_text("[levee")
    app = make_app(clock)
    event = {"title": DEARER.format("2026-06-22", "2026-06-15")}
    reply = TestClient(create_api(lambda: app)).post("/predict", json=event).json()
    assert reply["probabilities"][0]["probability"] == 0.1433
    assert "priors.toml: is not valid TOML" in app.traces.get(reply["trace_id"]).warnings[0]


def test_a_model_is_shown_the_prior_and_a_price_is_left_alone(forecast, keys):
    event = {"title": DEARER.format("2099-06-22", "2099-06-15")}
    assert (
        forecast(event | {"crowd": {"Yes": 0.9, "No": 0.1}}, "baseline").forecast.probabilities["Yes"] == 0.9
    )
    keys("anthropic")
    trace = forecast(event, "opus_47:base_rate=true")
    assert "0.143 for 2099-06-22" in trace.calls[0].prompt
    assert [item.kind for item in trace.evidence] == ["series_prior"]


def test_a_forecastbench_result_counts_two_weeks_after_its_date(tmp_path):
    cases = read_dataset(write_round(tmp_path, "2026-03-15", "Up on {} from {}?", 1.0)).cases
    series = cases[-1]
    assert series.question.horizon == utc("2026-03-22")
    assert PastResults([series]).base_rate(series.question, utc("2026-04-05")) is None
    assert PastResults([series]).base_rate(series.question, utc("2026-04-06")).similar == 1


def test_no_result_after_a_cutoff_changes_a_forecast_made_at_it(foresay, tmp_path):
    def forecasts(result):
        folder = write_round(tmp_path / f"r{result}", "2026-03-15", "Up on {} from {}?", result)
        write_round(folder, "2026-03-16", RISEN, result)
        # The results are dated 03-22 and 03-27: only the last round may know them.
        for due in ("2026-03-21", "2026-03-29", "2026-04-12"):
            write_round(folder, due, "Up on {} from {}?")
        assert foresay(
            "replay", folder, "--include-open", "--variant", "baseline", "--out", f"{result}.jsonl"
        ).ok
        lines = (tmp_path / f"{result}.jsonl").read_text().splitlines()
        return {row["id"]: row["probabilities"] for row in map(json.loads, lines)}

    if_no, if_yes = forecasts(0), forecasts(1)
    assert {row_id[:10] for row_id in if_no if if_no[row_id] != if_yes[row_id]} == {"2026-04-12"}


def test_a_round_whose_averages_are_all_zero_has_no_levels():
    def dataset(*averages):
        row = question_set()["questions"][2] | {"source": "acled"}
        rows = [row | {"id": str(n), "freeze_datetime_value": value} for n, value in enumerate(averages)]
        return read(question_set() | {"questions": rows})

    broken, sound = dataset(*["0.0", "1.0"] * 5), dataset(*["0.0"] * 9, "2.5")
    assert {(case.question.level, case.question.background) for case in broken.cases} == {(None, "")}
    assert "every ACLED average as zero" in broken.warnings[0]
    assert sound.cases[0].question.level == level(0)


def test_every_series_of_today_has_a_rule(shared):
    series = [case for case in read_dataset(shared / "forecastbench-current").cases if case.question.horizons]
    assert len(series) == 75
    assert all(p_yes(case.question, today=case.snapshot_at) for case in series)


def test_the_baseline_on_a_round_that_no_constant_was_chosen_on(foresay, shared):
    run = foresay("replay", shared / "forecastbench-2024", "--variant", "baseline").ok
    assert run["variants"]["baseline"]["brier"]["single_binary"] <= 0.135
