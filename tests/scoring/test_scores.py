from datetime import timedelta

import pytest

from foresay.domain import records
from foresay.domain.evidence import Audit, Tier
from foresay.domain.forecast import Forecast, Status
from foresay.scoring.failures import has_result_word
from foresay.scoring.graded import Graded
from foresay.scoring.grading import grade
from foresay.scoring.scores import Scores, score
from tests.scoring.builders import NOW, case, make_forecast, side, yes_no


def test_with_nothing_scored_every_figure_is_null():
    plain = records.to_jsonable(score(Graded(), n_excluded=2, n_not_run=3, warnings=["why"]))
    contract = {
        "n_forecasts": 0,
        "n_events": 0,
        "n_failed": 0,
        "n_missing": 0,
        "n_excluded": 2,
        "n_not_run": 3,
        "brier": {"arena": None, "single_binary": None, "multiclass": None},
        "crowd_brier": None,
        "skill": None,
        "skill_ci": None,
        "ece": None,
        "cost_usd": 0.0,
        "evidence": None,
        "warnings": ["why"],
    }
    assert {key: plain[key] for key in contract} == contract


def test_arena_weights_events_and_the_other_rules_weight_forecasts():
    cases = [case("a", event="e"), case("b", event="e"), case("c")]
    brier = score(
        grade([make_forecast("a", 1.0), make_forecast("b", 1.0), make_forecast("c", 0.0)], cases)
    ).brier
    assert (brier.arena, brier.single_binary, brier.multiclass) == pytest.approx((1 / 2, 1 / 3, 2 / 3))


def test_skill_covers_priced_outcomes_only():
    quoted = NOW - timedelta(days=10)
    cases = [case("a", prices={"Yes": 0.6}, quoted=quoted), case("b", prices={"Yes": 0.6}), case("c")]
    scores = score(
        grade([make_forecast(id, p, as_of=NOW) for id, p in (("a", 0.8), ("b", 0.8), ("c", 0.0))], cases)
    )
    assert (scores.crowd_brier, scores.skill, scores.skill_score) == pytest.approx((0.16, 0.12, 0.75))
    assert scores.skill_ci[0] < 0 < 0.12 < scores.skill_ci[1]
    assert (scores.n_priced_events, scores.price_age.median_hours) == (2, 240)


def test_a_perfect_market_leaves_the_skill_score_undefined():
    scores = score(side([0.5, 0.5], price=1.0))
    assert (scores.skill, scores.skill_score) == (-0.25, None)


def test_the_murphy_decomposition_has_the_expected_terms():
    cases = [case(f"q{n}", won) for n, won in enumerate(["Yes", "Yes", "Yes", "No", "No", "No"])]
    forecasts = [Forecast(f"q{n}", {}, p_yes=p) for n, p in enumerate([0.9, 0.9, 0.9, 0.9, 0.2, 0.2])]
    scores = score(grade(forecasts, cases))
    murphy = scores.murphy
    assert murphy.reliability == pytest.approx((4 * 0.15**2 + 2 * 0.2**2) / 6)
    assert murphy.resolution == pytest.approx((4 * 0.25**2 + 2 * 0.5**2) / 6)
    assert (murphy.uncertainty, murphy.within_bins, murphy.brier) == pytest.approx(
        (0.25, 0, scores.brier.single_binary)
    )
    assert [(each.low, each.count) for each in scores.reliability] == [(0.2, 2), (0.9, 4)]


def test_scores_report_failures_cost_and_the_weakest_tier():
    forecasts = [
        make_forecast("a", 0.5, status=Status.FALLBACK, cost_micros=1_500_000),
        make_forecast("b", 0.5, status=Status.DEGRADED, tier=Tier.DATED),
        make_forecast("c", 0.5, tier=Tier.FROZEN, cost_micros=250_000),
    ]
    scores = score(grade(forecasts, [case(id) for id in "abc"]))
    assert (scores.n_failed, scores.n_degraded, scores.cost_usd, scores.evidence) == (1, 1, 1.75, "dated")


def test_the_gates_audit_is_summed():
    audit = score(side([0.5, 0.5], audit=Audit(3, {"undated": 2}, checked=4, caught=1))).audit
    assert (audit.kept, audit.dropped, audit.contamination_lower_bound) == (6, {"undated": 4}, 0.25)


def test_contamination_is_unknown_when_nothing_was_checked():
    assert score(side([0.5], audit=Audit(kept=3))).audit.contamination_lower_bound is None
    assert score(side([0.5])).audit is None


@pytest.mark.parametrize(
    ("url", "flagged"),
    [
        ("https://a.example/Ann-WINS_cup", True),
        ("https://a.example/ann%20wins", True),
        ("https://a.example/wonder-twins", False),
        ("https://results.example/preview?tab=results#final", False),
        ("http://[broken/recap", True),
    ],
)
def test_result_words_count_only_whole_and_in_the_path(url, flagged):
    assert has_result_word(url) is flagged


def test_scores_are_split_into_groups():
    cases = [case("a", category="Sports"), case("b", "x", labels="xyz", category="Sports"), case("c")]
    forecasts = [
        make_forecast("a", 0.2),
        Forecast("b", dict.fromkeys("xyz", 1 / 3)),
        make_forecast("c", 1.0, confidence=0.7),
    ]
    splits = score(grade(forecasts, cases)).splits
    assert {name: {part.name: part.n_forecasts for part in parts} for name, parts in splits.items()} == {
        "category": {"Sports": 2, "(the rest)": 1},
        "outcome_count": {"1 or 2": 2, "3 to 5": 1},
        "confidence": {"under 60%": 1, "80% to 95%": 1, "95% and over": 1},
        "stated_confidence": {"60% to 80%": 1},
    }
    assert splits["confidence"][1].brier.arena == pytest.approx(0.64)


def test_scores_survive_storage():
    cases = [case("a", prices=yes_no(0.5), category="Sports"), case("b", "No", void=["Yes"])]
    scores = score(
        grade([make_forecast("a", 0.7, tier=Tier.FROZEN, audit=Audit(1)), make_forecast("b", 0.4)], cases)
    )
    assert records.decode(Scores, records.encode(scores)) == scores
