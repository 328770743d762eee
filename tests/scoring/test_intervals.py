"""Intervals hold their rate. These are quick forms of the simulation in benchmarks/intervals.py."""

import pytest

from benchmarks import intervals
from foresay.scoring import student
from foresay.scoring.compare import compare
from foresay.scoring.grading import grade
from foresay.scoring.intervals import holm
from tests.scoring.builders import case, make_forecast


@pytest.mark.parametrize("name", [name for name in intervals.EQUAL if name not in ("20 groups",)])
def test_equal_sides_are_seldom_promoted(name):
    assert intervals.promoted(intervals.EQUAL[name], 60 if "variants" in name else 150) <= 0.035


@pytest.mark.parametrize("events", [20, 100])
def test_a_scores_own_interval_covers(events):
    assert intervals.score_coverage(events, 200) >= 0.9


def test_a_large_sample_loses_little_and_a_real_gain_is_promoted():
    assert intervals.width_ratio(500, 10) <= 1.1
    assert intervals.promoted(intervals.independent(500, b_noise=0.2), 10) >= 0.8


def test_one_group_gives_no_interval_and_says_what_would():
    cases = [case(f"q{n}", group="one round") for n in range(60)]
    a, b = (grade([make_forecast(f"q{n}", p) for n in range(60)], cases) for p in (0.3, 0.7))
    result = compare(a, b)

    assert (result.ci, result.verdict) == (None, "inconclusive")
    assert "Add questions from another group" in " ".join(result.reasons)


@pytest.mark.parametrize(("df", "t"), [(1, 12.706), (4, 2.776), (30, 2.042), (1000, 1.962)])
def test_students_t_matches_the_tables(df, t):
    assert student.critical(0.05, df) == pytest.approx(t, abs=1e-3)


def test_holm_stops_at_the_first_comparison_that_fails():
    alphas = holm({"a": 0.001, "b": 0.04, "c": 0.045, "d": None})

    assert alphas == pytest.approx({"a": 0.05 / 3, "b": 0.025, "c": 0.025, "d": 0.05})
