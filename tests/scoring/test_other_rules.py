"""Check the log score and the ranked probability score against scikit-learn."""

import math
from dataclasses import replace

import numpy as np
import pytest

from foresay.domain.forecast import Forecast
from foresay.domain.shape import Basis, Shape, ShapeKind
from foresay.scoring.compare import compare
from foresay.scoring.grading import grade
from foresay.scoring.scores import score
from tests.scoring.builders import case, side

RANGES = ("Under 10", "10 to 19", "20 to 29", "30 or more")
TEAMS = ("Ash", "Elm", "Oak")


@pytest.fixture
def sklearn():
    """Give scikit-learn's metrics. They are slow to import, so only the worker that needs them does."""
    from sklearn import metrics

    return metrics


def one(probabilities, won, kind=None):
    asked = case("q", won, labels=tuple(probabilities))
    if kind:
        asked = replace(asked, question=replace(asked.question, shape=Shape(kind, Basis.LABELS)))
    return grade([Forecast("q", probabilities)], [asked])


def test_scores_of_ranges_listed_in_any_order_equal_scikit_learns(sklearn):
    random = np.random.default_rng(0)
    given, winners = random.dirichlet([2] * 4, size=60), random.integers(4, size=60)
    cases = [
        case(f"q{n}", RANGES[won], labels=random.permutation(RANGES).tolist())
        for n, won in enumerate(winners)
    ]
    forecasts = [Forecast(f"q{n}", dict(zip(RANGES, p.tolist(), strict=True))) for n, p in enumerate(given)]
    scores = score(grade(forecasts, cases))

    cumulative = [
        sklearn.brier_score_loss(winners <= step, given.cumsum(axis=1)[:, step]) for step in range(3)
    ]
    assert (scores.rps, scores.n_ordered) == (pytest.approx(np.mean(cumulative)), 60)
    assert scores.log_score == pytest.approx(sklearn.log_loss(winners, given))
    assert scores.log_score_ci[0] < scores.log_score < scores.log_score_ci[1]


def test_the_log_score_of_p_yes_against_actuals_equals_scikit_learns(sklearn):
    given, happened = [0.9, 0.2, 0.6, 0.35], [True, False, False, True]
    forecasts = [Forecast(str(n), {}, p_yes=p) for n, p in enumerate(given)]
    scores = score(grade(forecasts, {str(n): y for n, y in enumerate(happened)}))
    assert (scores.log_score, scores.rps) == (pytest.approx(sklearn.log_loss(happened, given)), None)


@pytest.mark.parametrize(
    ("given", "won", "kind", "chance"),
    [
        ((0, 0.5, 0.5), "Ash", ShapeKind.ONE_WINS, 0.0001),
        ((0, 0, 0), "Ash", ShapeKind.ONE_WINS, 0.0001),
        ((1, 1, 1), "Ash", ShapeKind.ONE_WINS, 1 / 3),
        ((0.1, 0.2, 0.3), "Elm", ShapeKind.AT_MOST, 0.2),
        ((0.1, 0.2, 0.3), (), ShapeKind.AT_MOST, 0.4),
        ((0.9, 0.8, 0.3), ("Ash", "Elm"), ShapeKind.INDEPENDENT, (0.9 * 0.8 * 0.7) ** (1 / 3)),
    ],
)
def test_the_log_score_follows_the_shape_and_is_clipped(given, won, kind, chance):
    graded = one(dict(zip(TEAMS, given, strict=True)), won, kind)
    assert score(graded).log_score == pytest.approx(-math.log(chance))


@pytest.mark.parametrize(
    ("given", "won", "expected"),
    [
        ({"Ash": 0.2, "Elm": 0.3, "Draw": 0.5}, "Elm", 0.265),
        ({"Above 3": 0.7, "Above 5": 0.2}, "Above 3", (0.3**2 + 0.2**2) / 2),
        ({"Ash": 0.2, "Elm": 0.3, "Oak": 0.5}, "Elm", None),
    ],
)
def test_only_ordered_outcomes_have_a_ranked_score(given, won, expected):
    assert score(one(given, won)).rps == pytest.approx(expected)


def test_a_near_miss_beats_a_far_one_only_under_the_ranked_score():
    far, near = (one(dict.fromkeys(RANGES, 0) | {label: 1}, RANGES[0]) for label in (RANGES[3], RANGES[1]))
    assert (compare(far, near).delta, compare(far, near, rule="rps").delta) == (0, pytest.approx(-2 / 3))


def test_sides_are_compared_by_log_score_on_the_outcomes_that_both_gave():
    assert compare(side([0.4] * 3), side([0.8] * 3), rule="log").delta == pytest.approx(-math.log(2))
    asked = [case("q", "Elm", labels=TEAMS)]
    whole = grade([Forecast("q", {"Ash": 0.5, "Elm": 0.1, "Oak": 0.4})], asked)
    assert compare(whole, grade([Forecast("q", {}, p_yes=0.5)], asked), rule="log").delta == 0
