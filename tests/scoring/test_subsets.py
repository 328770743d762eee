"""Scores on a part of the questions: those filtered, those priced, and the rounds that were entered."""

import pytest

from foresay.domain.errors import InputError
from foresay.domain.forecast import Forecast
from foresay.scoring.filters import read_where
from foresay.scoring.grading import grade
from foresay.scoring.report import Entrant, build_report, render_report
from foresay.scoring.scores import score
from tests.scoring.builders import NOW, case, make_forecast, side, yes_no

CASES = [
    case("a", category="Sports", source="kalshi", prices=yes_no(0.6)),
    case("b", category="Sports", event="cup"),
    case("c", category="Science, Technology", source="fred", event="cup"),
]
FORECASTS = [make_forecast(id, p, cost_micros=10) for id, p in zip("abc", (0.9, 0.5, 0.5), strict=True)]


@pytest.mark.parametrize(
    ("typed", "kept"),
    [
        ("Category = sports", "ab"),
        ("category=Science, Technology", "c"),
        ("source=fred,kalshi", "ac"),
        ("id=cup", "bc"),
        ("priced=TRUE", "a"),
        (["category=Sports", "priced=false"], "b"),
    ],
)
def test_a_filter_keeps_the_matching_questions_and_only_their_cost(typed, kept):
    graded = grade(FORECASTS, CASES, where=read_where(typed))
    assert "".join(row.id for row in graded.rows) == kept
    assert (graded.cost_micros, graded.warnings) == (10 * len(kept), ())


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("Sports", "should be FIELD=A,B"),
        ("topic=Sports", "not one of category, source, id, priced"),
        ("priced=maybe", "priced=true or priced=false"),
        ("category=Sport", "category is one of Science, Technology, Sports"),
        (["id=a", "id=b"], "every condition must hold"),
    ],
)
def test_a_bad_filter_names_its_fault(typed, message):
    with pytest.raises(InputError, match=message):
        grade(FORECASTS, CASES, where=read_where(typed))


def test_the_market_is_drawn_only_beside_scores_on_the_same_outcomes():
    partly, wholly = (
        build_report("A run", [Entrant("v", graded)], status="complete", created_at=NOW)
        for graded in (grade(FORECASTS, CASES), side([0.9, 0.5], price=0.6))
    )
    assert "The dashed line is the market" in render_report(wholly)
    assert "The dashed line is the market" not in render_report(partly)
    assert "<td>1</td><td>0.0100</td><td>0.1600</td>" in render_report(partly)
    parts = {part.name: part.brier.arena for part in partly.variants["v"].splits["price"]}
    assert parts == pytest.approx({"priced": 0.01, "unpriced": 0.25})


@pytest.mark.parametrize("as_actuals", [False, True])
def test_an_entry_is_scored_on_the_rounds_that_it_entered_with_a_raw_index(as_actuals):
    rows = ("manifold:m", "fred:f:2026-06-01", "fred:g:2026-06-01")
    ids = [f"{due}:{row}" for due in ("2026-01-04", "2026-01-18") for row in rows]
    answers = dict.fromkeys(ids, True) if as_actuals else [case(id) for id in ids]
    scores = score(grade([make_forecast(ids[0], 0.9), make_forecast(ids[1], 0.5)], answers))

    assert (scores.n_forecasts, scores.n_missing) == (3, 1)
    assert "rounds that were not entered, not scored: 3" in scores.warnings[0]
    index = scores.brier_index
    assert (index.markets, index.series, index.overall) == pytest.approx((90, 50, 100 - 100 * 0.13**0.5))


@pytest.mark.parametrize("forecast", [Forecast("q", {}, p_yes=0.9), Forecast("q", yes_no(0.9), p_yes=0.9)])
def test_p_yes_is_for_yes_even_where_no_is_listed_first(forecast):
    scores = score(grade([forecast], [case("q", labels=("No", "Yes"))]))
    assert scores.brier.single_binary == pytest.approx(0.01)
