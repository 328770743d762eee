"""On any input, our figures are the ones that the arena's own two scorers give."""

import pytest
from ai_prophet_core.forecast import evaluate
from ai_prophet_core.forecast.schemas import Prediction
from arena_evaluation import Cell, evaluate_cells
from hypothesis import given, settings
from hypothesis import strategies as st

from foresay.domain.forecast import Forecast
from foresay.scoring.compare import compare
from foresay.scoring.grading import grade
from foresay.scoring.scores import score
from tests.scoring.builders import case

PROBABILITY = st.floats(0, 1) | st.sampled_from([0.1 + 0.2, 0.3, 0.6, 0.7, 0.8999999999999999, 0.2999999999])
OUTCOME = st.tuples(PROBABILITY, st.sampled_from(["yes", "no", "void"]), st.none() | PROBABILITY)
QUESTION = st.tuples(
    st.sampled_from("uvwxyz"), st.sampled_from("AB"), st.lists(OUTCOME, min_size=1, max_size=5)
)


def both_forms(questions):
    cases, forecasts, cells = [], [], []
    for n, (event, category, outcomes) in enumerate(questions):
        labels = [f"side {chr(97 + position)}" for position in range(len(outcomes))]
        stated, results, prices = (
            dict(zip(labels, part, strict=True)) for part in zip(*outcomes, strict=True)
        )
        prices = {label: price for label, price in prices.items() if price is not None}
        won, void = ([label for label in labels if results[label] == kind] for kind in ("yes", "void"))
        cases.append(
            case(f"q{n}", won, labels=labels, void=void, event=event, prices=prices, category=category)
        )
        forecasts.append(Forecast(f"q{n}", stated))
        cells.append(Cell("them", event, n, stated, results, prices, category))
    return grade(forecasts, cases), evaluate_cells(cells)


@settings(max_examples=80)
@given(st.lists(QUESTION, min_size=1, max_size=10))
def test_equal_to_arena_evaluation(questions):
    graded, report = both_forms(questions)
    ours, theirs = score(graded), report.score_for("them")
    if theirs is None:
        assert (ours.n_forecasts, ours.brier.arena, ours.skill, ours.ece) == (0, None, None, None)
        return
    assert (ours.n_forecasts, ours.n_events) == (theirs.n_cells, theirs.n_events)
    assert (ours.brier.arena, ours.skill, ours.ece) == pytest.approx((theirs.brier, theirs.skill, theirs.ece))
    # These go through our own arithmetic, not the package's.
    assert compare(graded, graded).score_a == pytest.approx(theirs.brier)
    for part in ours.splits["category"]:
        peer = report.score_for("them", f"cat:{part.name}")
        assert (part.brier.arena, part.skill, part.ece) == pytest.approx((peer.brier, peer.skill, peer.ece))
        used = [(each.count, each.confidence, each.accuracy) for each in peer.reliability if each.count]
        assert [(each.count, each.forecast, each.observed) for each in part.reliability] == [
            pytest.approx(each) for each in used
        ]


@settings(max_examples=60)
@given(st.lists(st.tuples(st.floats(0.01, 0.99), st.booleans()), min_size=1, max_size=15), st.booleans())
def test_equal_to_prophet_forecast_evaluate(rows, as_actuals):
    actuals = {f"q{n}": happened for n, (_, happened) in enumerate(rows)}
    stated = {f"q{n}": p for n, (p, _) in enumerate(rows)} | {"unresolved": 0.5}
    cases = [case(id, "Yes" if happened else "No", event=id[-1]) for id, happened in actuals.items()]
    forecasts = [Forecast(id, {}, p_yes=p) for id, p in stated.items()]
    ours = score(grade(forecasts, actuals if as_actuals else cases))
    predictions = [Prediction(market_ticker=id, p_yes=p) for id, p in stated.items()]
    theirs = evaluate.score(predictions, {id: float(happened) for id, happened in actuals.items()})
    assert ours.n_forecasts == theirs["n_matched"]
    assert ours.brier.single_binary == pytest.approx(theirs["brier_score"], abs=5.1e-7)
