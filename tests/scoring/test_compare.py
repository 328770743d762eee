from datetime import timedelta

import pytest

from foresay.domain import records
from foresay.domain.errors import InputError
from foresay.domain.forecast import Doubt, Forecast
from foresay.scoring.compare import Comparison, compare
from foresay.scoring.graded import Graded
from foresay.scoring.grading import grade
from foresay.scoring.scores import score
from tests.scoring.builders import NOW, case, make_forecast, side

POOR, GOOD = [0.5, 0.6] * 12, [0.8, 0.9] * 12


def why(comparison):
    return " ".join(comparison.reasons)


def test_a_clear_gain_is_promoted():
    result = compare(side(POOR, price=0.7), side(GOOD, price=0.7))
    plain = records.to_jsonable(result)
    assert (plain["rule"], plain["n_events"], plain["verdict"]) == ("arena", 24, "promote")
    assert plain["ci"][0] < plain["delta"] == pytest.approx(-0.18)
    assert "does not fall" in why(result)
    assert records.decode(Comparison, records.encode(result)) == result


def test_with_no_prices_a_reason_says_that_skill_went_unchecked():
    result = compare(side(POOR), side(GOOD))
    assert (result.verdict, result.skill_delta) == ("promote", None)
    assert "unchecked" in why(result)


def test_a_loss_is_worse_even_when_a_run_is_incomplete():
    result = compare(side(GOOD), side(POOR), complete=False)
    assert (result.verdict, result.delta) == ("worse", pytest.approx(0.18))


@pytest.mark.parametrize(
    ("a", "b", "options", "reason"),
    [
        (POOR, POOR, {}, "no gain"),
        ([0.8] * 24, [0.81] * 24, {}, "not over the 0.01 required"),
        ([0.9] * 24, [1.0] * 24, {}, "not over the 0.01 required"),
        (POOR, GOOD, {"min_gain": 0.2}, "not over the 0.2 required"),
        ([0.5] * 6, [1, 1, 1, 1, 1, 0], {}, "includes zero"),
        (POOR, GOOD, {"complete": False}, "A run is incomplete"),
        (POOR, [*GOOD[:-1], None], {}, "B is incomplete: it lacks 1 forecast."),
        ([0.5], [0.9], {}, "one event"),
    ],
)
def test_an_inconclusive_verdict_gives_its_reason(a, b, options, reason):
    result = compare(side(a), side(b), **options)
    assert result.verdict == "inconclusive"
    assert reason in why(result)


def test_a_gain_that_loses_ground_to_the_market_is_not_promoted():
    cases = [case(f"q{n}", prices={"Yes": 0.5} if n == 0 else None) for n in range(24)]
    a, b = (
        grade([make_forecast(f"q{n}", p) for n, p in enumerate(ps)], cases) for ps in (POOR, [0.4, *GOOD[1:]])
    )
    result = compare(a, b)
    assert (result.verdict, result.reasons) == (
        "inconclusive",
        ("Skill against the market falls by 0.1100.",),
    )


def test_priors_that_stand_in_for_missing_forecasts_are_not_compared():
    result = compare(side([0.9, 0.9, 0.9]), side([0.9, 0.9, None]))
    assert (result.n_events, result.delta, result.complete) == (2, 0, False)


def test_sides_with_no_shared_question_are_inconclusive():
    result = compare(side(GOOD), Graded())
    assert (result.n_events, result.delta, result.ci, result.verdict) == (0, None, None, "inconclusive")


def test_the_smallest_detectable_difference_is_wider_than_the_interval_and_falls_with_more_events():
    few, many = compare(side(POOR), side(GOOD)), compare(side(POOR * 4), side(GOOD * 4))

    assert few.detectable == pytest.approx((few.ci[1] - few.delta) * 2.8 / 1.96, rel=0.01)
    assert many.detectable == pytest.approx(few.detectable / 2, rel=0.02)


def test_snapshots_pair_by_time_and_count_as_one_event():
    times = [NOW - timedelta(days=days) for days in range(3)]
    cases = [case("q", at=at) for at in times]
    a = grade([make_forecast("q", p, as_of=at) for p, at in zip([0.1, 0.5, 0.9], times, strict=True)], cases)
    b = grade([make_forecast("q", 0.9, as_of=times[2])], cases, count_missing=False)
    result = compare(a, b)
    assert (result.n_events, result.n_forecasts, result.delta) == (1, 1, 0)
    assert result.warnings == ("Left out: 2 forecasts that only A made.",)


def test_runs_at_different_cutoffs_are_compared_with_a_warning():
    a, b = (grade([make_forecast("q", 0.5)], [case("q", at=at)]) for at in (NOW, NOW - timedelta(days=7)))
    assert compare(a, b).warnings == ("The sides have different cutoffs for 1 question.",)


@pytest.mark.parametrize("doubt", Doubt)
@pytest.mark.parametrize(("a", "b"), [(POOR, GOOD), (GOOD, POOR)])
def test_a_side_with_a_doubt_is_scored_but_gets_no_verdict(a, b, doubt):
    clean, doubted = compare(side(a), side(b)), side(b, doubts=(doubt,))
    result, swapped = compare(side(a), doubted), compare(doubted, side(a))
    assert clean.verdict != "inconclusive" == result.verdict == swapped.verdict
    assert (result.delta, result.ci) == (clean.delta, clean.ci)
    assert (result.doubts_a, result.doubts_b, swapped.doubts_a) == ({}, {doubt: 24}, {doubt: 24})
    assert f"B has the doubt {doubt}" in why(result)
    assert records.to_jsonable(score(doubted))["doubts"] == {doubt.value: 24}
    assert records.decode(Comparison, records.encode(result)) == result


def test_the_rule_follows_the_data_unless_one_is_chosen():
    p_yes_only = grade([Forecast("q0", {}, p_yes=0.7)], [case("q0")])
    assert compare(side([0.5]), p_yes_only).rule == "single_binary"
    assert compare(side(POOR), side(GOOD), rule="multiclass").delta == pytest.approx(-0.36)
    with pytest.raises(InputError, match="use single_binary"):
        compare(side([0.5]), p_yes_only, rule="arena")


@pytest.mark.parametrize(
    "options", [{"rule": "spherical"}, {"rule": "rps"}, {"min_gain": -1}, {"min_gain": float("nan")}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(InputError) as caught:
        compare(side(POOR), side(GOOD), **options)
    assert caught.value.field in options
