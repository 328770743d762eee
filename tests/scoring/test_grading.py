from datetime import timedelta

import pytest

from foresay.domain.errors import InputError
from foresay.domain.forecast import Forecast
from foresay.scoring.grading import grade
from foresay.scoring.scores import score
from tests.scoring.builders import NOW, case, make_forecast, yes_no

DAY = timedelta(days=1)
FOUR = ("Ann", "Bo", "Cy", "Di")
SNAPSHOTS = [case("q", at=NOW - DAY), case("q", at=NOW)]


def test_a_missing_forecast_is_scored_as_one_in_n():
    graded = grade([make_forecast("a", 1.0)], [case("a"), case("b", "Bo", labels=FOUR), case("open", None)])
    assert [row.probabilities for row in graded.rows] == [(1.0, 0.0), (0.25,) * 4]
    assert graded.n_missing == 1
    assert score(graded).warnings == ("Resolved questions with no forecast, scored as 1/n: 1.",)


def test_a_run_is_scored_only_on_what_it_forecast():
    graded = grade([make_forecast("a", 1.0)], [case("a"), case("b")], count_missing=False)
    assert ([row.id for row in graded.rows], graded.warnings) == (["a"], ())


def test_against_actuals_a_missing_forecast_is_a_half():
    scores = score(grade([make_forecast("a", 0.9)], {"a": True, "b": False}))
    assert (scores.n_forecasts, scores.n_missing, scores.brier.arena) == (2, 1, None)
    assert scores.brier.single_binary == pytest.approx((0.01 + 0.25) / 2)


def test_an_outcome_left_out_is_one_in_n_with_void_ones_counted_in_n():
    graded = grade([Forecast("q", {"Bo": 0.7})], [case("q", "Bo", labels=FOUR, void=["Di"])])
    assert "leave out some outcomes" in graded.warnings[0]
    assert score(graded).brier.multiclass == pytest.approx(0.3**2 + 2 * 0.25**2)


def test_void_outcomes_are_left_out():
    cases = [case("first", "No", void=["Yes"]), case("all", void=["Yes", "No"]), case("plain")]
    scores = score(
        grade([make_forecast("first", 0.2), make_forecast("all", 0.5), make_forecast("plain", 0.6)], cases)
    )
    assert scores.n_forecasts == 2
    assert (scores.brier.arena, scores.brier.single_binary) == pytest.approx(((0.04 + 0.16) / 2, 0.16))
    assert "void" in scores.warnings[0]


def test_a_stated_p_yes_decides_single_binary_only():
    brier = score(grade([make_forecast("q", 1.0, p_yes=0.99)], [case("q")])).brier
    assert (brier.single_binary, brier.arena) == pytest.approx((0.0001, 0.0))


def test_a_lone_p_yes_among_full_forecasts_implies_the_other_side():
    graded = grade([make_forecast("a", 0.5), Forecast("b", {}, p_yes=0.75)], [case("a"), case("b")])
    assert (graded.rows[1].probabilities, graded.first_only, graded.warnings) == ((0.75, 0.25), False, ())


def test_labels_match_loosely_but_keep_their_punctuation():
    labels = ("Above -0.1%", "Above 0.1%")
    forecast = Forecast("q", {" above  0.1% ": 0.2, "ABOVE -0.1%": 0.9})
    assert grade([forecast], [case("q", labels, labels=labels)]).rows[0].probabilities == (0.9, 0.2)


@pytest.mark.parametrize(
    ("given", "problem"),
    [
        ({"Nope": 0.5}, "'Nope' is not an outcome"),
        ({"Us": 0.5}, "'Us' fits several outcomes"),
        ({"UK": 0.5, "uk": 0.5}, "'UK' is given twice"),
        ({"UK": 1.7}, "1.7 is outside"),
        ({"UK": float("nan")}, "nan is outside"),
        ({}, "neither probabilities nor p_yes"),
    ],
)
def test_a_bad_forecast_is_refused_by_name(given, problem):
    with pytest.raises(InputError, match=f"forecast 'q7': .*{problem}"):
        grade([Forecast("q7", given)], [case("q7", "UK", labels=("US", "us", "UK"))])


def test_snapshots_are_joined_on_their_time():
    forecasts = [
        make_forecast("q", 0.9, as_of=NOW),
        make_forecast("q", 0.6, as_of=NOW - DAY),
        make_forecast("q", 0.1, as_of=NOW + DAY),
    ]
    graded = grade(forecasts, SNAPSHOTS)
    assert [(row.snapshot_at, row.p_first) for row in graded.rows] == [(NOW - DAY, 0.6), (NOW, 0.9)]
    assert "not among the answers" in graded.warnings[0]


def test_several_snapshots_need_an_as_of():
    with pytest.raises(InputError, match="2 snapshots"):
        grade([make_forecast("q", 0.5)], SNAPSHOTS)


@pytest.mark.parametrize("answers", [[case("q")], {"q": True}])
def test_two_forecasts_for_one_case_are_refused(answers):
    with pytest.raises(InputError, match="forecast twice"):
        grade([make_forecast("q", 0.5, as_of=NOW), make_forecast("q", 0.6, as_of=NOW - DAY)], answers)


def test_unknown_and_open_questions_are_counted_and_still_cost():
    forecasts = [make_forecast(id, 0.5, cost_micros=10) for id in ("done", "open", "other")]
    graded = grade(forecasts, [case("done"), case("open", None)])
    assert (len(graded.rows), len(graded.warnings), graded.cost_micros) == (1, 2, 30)


@pytest.mark.parametrize("answers", [[case("a")], {"a": True}, [case("a"), case("z", None)]])
def test_a_file_with_nothing_to_score_is_refused(answers):
    with pytest.raises(InputError, match="no forecast"):
        grade([make_forecast("z", 0.5)], answers)


@pytest.mark.parametrize("forecasts", [[], [make_forecast("open", 0.5)]])
def test_a_run_with_nothing_to_score_is_not_an_error(forecasts):
    assert grade(forecasts, [case("open", None)], count_missing=False).rows == ()


@pytest.mark.parametrize(
    ("quoted", "own", "price", "age_s"),
    [
        (NOW - DAY, {}, 0.6, 86400),
        (None, {}, 0.6, None),
        (NOW + DAY, {}, None, None),
        (NOW - DAY, {"price": yes_no(0.8), "price_at": NOW}, 0.8, 0),
    ],
)
def test_the_crowd_is_the_forecasts_own_price_or_an_earlier_quote(quoted, own, price, age_s):
    [row] = grade(
        [make_forecast("q", 0.5, as_of=NOW, **own)], [case("q", prices=yes_no(0.6), quoted=quoted)]
    ).rows
    assert (row.prices[0], row.price_age_s) == (price, age_s)
