"""Check our scores of other people's forecasts against their known figures."""

import json

import pytest

from foresay.datasets.forecasts.reading import read_forecasts
from foresay.datasets.reading import read_dataset
from foresay.domain.forecast import Forecast
from foresay.scoring.compare import compare
from foresay.scoring.grading import grade
from foresay.scoring.scores import score

RIGHT_ANSWERS = {
    "opus-4-7": (0.037819, 0.037104, 0.255828, 0.063108),
    "search-unfiltered": (0.037696, 0.039671, 0.294716, 0.048333),
    "search-date-capped": (0.117875, 0.111528, 0.504975, 0.061715),
    "sonnet-4-6": (0.063939, None, None, None),
}


@pytest.fixture(scope="module")
def runs(shared):
    cases = read_dataset(shared / "arena" / "sample-resolved.jsonl").cases
    return {
        name: grade(read_forecasts(shared / "published-runs" / f"{name}.json"), cases)
        for name in RIGHT_ANSWERS
    }


@pytest.mark.parametrize("name", RIGHT_ANSWERS)
def test_scores_against_the_dataset(runs, name):
    scores = score(runs[name])
    found = (scores.brier.single_binary, scores.brier.arena, scores.brier.multiclass, scores.ece)
    assert found == pytest.approx(RIGHT_ANSWERS[name], abs=5e-7)
    assert (scores.n_forecasts, scores.n_events, scores.n_missing, scores.warnings) == (26, 26, 0, ())


@pytest.mark.parametrize("name", RIGHT_ANSWERS)
def test_scores_against_the_actuals(shared, name):
    folder = shared / "published-runs"
    actuals = {id: value == 1 for id, value in json.loads((folder / "actuals.json").read_text()).items()}
    scores = score(grade(read_forecasts(folder / f"{name}.json"), actuals))
    assert scores.brier.single_binary == pytest.approx(RIGHT_ANSWERS[name][0], abs=5e-7)
    assert (scores.brier.arena, scores.brier.multiclass, scores.ece) == (None, None, None)


@pytest.mark.parametrize(
    ("a", "b", "rule", "delta", "ci"),
    [
        ("search-unfiltered", "search-date-capped", "single_binary", 0.0802, (0.030, 0.136)),
        ("opus-4-7", "sonnet-4-6", None, 0.0261, (0.0143, 0.0376)),
    ],
)
def test_comparisons_match_the_published_figures(runs, a, b, rule, delta, ci):
    result = compare(runs[a], runs[b], rule=rule, bootstrap=True)
    assert (result.rule, result.n_events) == ("single_binary", 26)
    assert result.delta == pytest.approx(delta, abs=5e-5)
    assert result.bootstrap_ci == pytest.approx(ci, abs=0.002)


def test_first_outcome_calibration_uses_exact_bin_edges(runs):
    assert score(runs["search-date-capped"]).ece_first_outcome == pytest.approx(0.1876, abs=5e-5)


@pytest.mark.parametrize(
    ("name", "counts"), [("search-unfiltered", (23, 108)), ("search-date-capped", (13, 113))]
)
def test_result_words_in_evidence_urls(runs, name, counts):
    found = score(runs[name]).result_words
    assert (found.n_flagged, found.n_urls) == counts


def test_skipping_all_but_one_question_scores_as_the_uniform_prior(shared):
    cases = read_dataset(shared / "arena" / "subset-100.csv").cases
    question = cases[0].question
    scores = score(grade([Forecast(question.id, {question.labels[0]: 1 / len(question.labels)})], cases))
    assert scores.n_missing == 99
    found = (scores.brier.arena, scores.skill, scores.crowd_brier)
    assert found == pytest.approx((0.255573, -0.099757, 0.156187), abs=5e-7)
