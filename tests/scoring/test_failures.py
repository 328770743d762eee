"""A score made of fallbacks is never shown as a result."""

import pytest

from foresay.domain.diagnosis import diagnose
from foresay.domain.forecast import Reason, Status
from foresay.scoring.compare import compare
from foresay.scoring.grading import grade
from foresay.scoring.report import Entrant, build_report, render_report
from foresay.scoring.scores import score
from tests.scoring.builders import NOW, case, make_forecast, side

FAILED = {"status": Status.FALLBACK, "reasons": (Reason.MODEL_FAILED,), "cause": "529 <Overloaded>"}


def forty(p, count=0, won="Yes", **fields):
    """Grade 40 forecasts, of which the first `count` have `fields`."""
    forecasts = [make_forecast(f"q{n}", p, **(fields if n < count else {})) for n in range(40)]
    return grade(forecasts, [case(f"q{n}", won) for n in range(40)], count_missing=False)


def report_on(*sides):
    entrants = [Entrant(f"v{n}", graded) for n, graded in enumerate(sides)]
    return build_report("A run", entrants, status="complete", created_at=NOW)


@pytest.mark.parametrize(
    ("count", "status", "verdict"), [(2, "complete", "promote"), (3, "incomplete", "inconclusive")]
)
def test_over_five_percent_of_fallbacks_make_a_run_incomplete(count, status, verdict):
    report = report_on(forty(0.5), forty(0.9, count, **FAILED), forty(0.9))
    scores = report.variants["v1"]

    assert (report.status, report.comparisons["v1"].verdict) == (status, verdict)
    assert (scores.n_failed, scores.n_forecasts, scores.brier.arena) == (count, 40, pytest.approx(0.01))
    assert ("529 <Overloaded>" in scores.incomplete) == (status == "incomplete")
    assert f"{count} model_failed (529 &lt;Overloaded&gt;)" in render_report(report)
    assert report.comparisons["v2"].verdict == "promote"


@pytest.mark.parametrize("other", [0.5, 0.99])
def test_a_side_that_fell_back_neither_wins_nor_loses(other):
    for sides in ((forty(other), forty(0.8, 40, **FAILED)), (forty(0.8, 40, **FAILED), forty(other))):
        result = compare(*sides)
        assert (result.verdict, result.complete) == ("inconclusive", False)
        assert "40 of 40 forecasts fell back" in result.reasons[0]


def test_fallbacks_that_crowd_into_the_shared_questions_bar_promotion():
    assert "B is incomplete: 2 of 12" in compare(side([0.5] * 12), forty(0.9, 2, **FAILED)).reasons[0]


def test_the_warning_of_an_incomplete_run_ends_with_the_remedy():
    remedy = diagnose(FAILED["reasons"], FAILED["cause"]).remedy
    assert score(forty(0.9, 40, **FAILED)).warnings[0].endswith(f"Overloaded>). {remedy}")


def test_fallbacks_on_open_questions_count():
    assert report_on(forty(0.5, 40, won=None, **FAILED)).status == "incomplete"


def test_degraded_forecasts_are_shown_with_their_reasons():
    scores = score(
        forty(0.9, 30, status=Status.DEGRADED, reasons=(Reason.FEWER_TRIALS, Reason.CRITIC_FAILED))
    )
    assert scores.warnings == ("Degraded: 30 of 40 forecasts: 30 fewer_trials; 30 critic_failed",)
    assert not scores.incomplete


def test_a_handful_of_events_promotes_nothing():
    verdicts = [compare(side([0.5] * count), side([0.9] * count)).verdict for count in (3, 9, 10)]
    assert verdicts == ["inconclusive", "inconclusive", "promote"]


def test_contamination_and_the_share_without_a_call_reach_scores_and_comparisons():
    graded = grade(
        [make_forecast(f"q{n}", 0.9, contaminated=n == 0, model_calls=n) for n in range(4)],
        [case(f"q{n}") for n in range(4)],
    )
    scores, result = score(graded), compare(side([0.5] * 4), graded)
    assert (scores.n_contaminated, scores.no_call_share) == (1, 0.25)
    assert scores.doubts == result.doubts_b == {"contaminated": 1}
    assert (result.no_call_share_a, result.no_call_share_b) == (None, 0.25)


def test_the_cause_is_quoted_beside_the_gravest_reason():
    both = FAILED | {"reasons": (Reason.CRITIC_FAILED, Reason.MODEL_FAILED)}
    assert score(forty(0.9, 40, **both)).incomplete.endswith(
        "40 model_failed (529 <Overloaded>); 40 critic_failed"
    )
