import pytest

from foresay.domain import records
from foresay.domain.errors import InputError
from foresay.domain.forecast import Forecast
from foresay.scoring.grading import grade
from foresay.scoring.humans import HumanComparison, against_humans
from tests.scoring.builders import case, make_forecast, side


def test_the_run_is_compared_with_the_median_on_the_questions_people_answered():
    people = {
        name: [make_forecast("q0", p), make_forecast("q1", p)]
        for name, p in (("ann", 0.9), ("bo", 0.6), ("cy", 0.1))
    }
    result = against_humans(side([0.8, 0.7, 0.0]), people)
    assert (result.run_brier, result.median_brier, result.delta) == pytest.approx((0.065, 0.16, -0.095))
    assert result.ci[0] < result.delta < 0 < result.ci[1]
    assert (result.n_events, result.rank, result.rank_of) == (2, 2, 4)
    assert [person.name for person in result.people] == ["ann", "bo", "cy"]
    assert records.decode(HumanComparison, records.encode(result)) == result


def test_picking_easy_questions_does_not_outrank_the_run():
    people = {
        "easy": [make_forecast("q0", 0.9)],
        "hard": [make_forecast("q1", 0.3)],
        "same": [make_forecast("q1", 0.2)],
    }
    result = against_humans(side([0.95, 0.2]), people)
    assert (result.rank, result.n_tied, result.people[0].name) == (2, 1, "hard")


@pytest.mark.parametrize("answers", [[case("q")], {"q": True}])
@pytest.mark.parametrize("answer", [Forecast("q", {"no": 0.3}), Forecast("q", {}, p_yes=0.7)])
def test_one_side_of_a_two_way_question_implies_the_other(answers, answer):
    people = {"ann": [answer], "bo": [Forecast("q", {"Yes": 0.9})]}
    assert against_humans(grade([make_forecast("q", 0.5)], answers), people).median_brier == pytest.approx(
        0.04
    )


def test_in_other_questions_only_the_answered_outcomes_count():
    graded = grade([Forecast("q", {"x": 0.5, "y": 0.2, "z": 1.0})], [case("q", "x", labels="xyz")])
    result = against_humans(graded, {"ann": [Forecast("q", {"y": 0.1})]})
    assert (result.run_brier, result.median_brier, result.ci) == pytest.approx((0.04, 0.01, None))


def test_unused_answers_and_skipped_questions_give_warnings():
    result = against_humans(
        side([0.9, None]), {"ann": [make_forecast("q1", 0.9)], "bo": [make_forecast("other", 0.5)]}
    )
    assert (result.n_humans, result.run_brier, len(result.warnings)) == (1, 0.25, 4)


@pytest.mark.parametrize(
    ("forecasts", "problem"),
    [
        ([make_forecast("other", 0.5)], "nobody answered"),
        ([Forecast("q0", {"Maybe": 0.5})], "forecaster 'ann': forecast 'q0': 'Maybe'"),
        ([make_forecast("q0", 0.5), make_forecast("q0", 0.6)], "forecaster 'ann'.* twice"),
    ],
)
def test_unusable_human_forecasts_are_refused(forecasts, problem):
    with pytest.raises(InputError, match=problem):
        against_humans(side([0.9]), {"ann": forecasts})
