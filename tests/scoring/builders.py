"""Build small questions and forecasts for the scoring tests."""

from datetime import UTC, datetime

from foresay.domain.forecast import Forecast
from foresay.domain.question import YES_NO, Case, Question, Quote, Resolution, Result, Supplied
from foresay.domain.shape import infer_shape
from foresay.scoring.grading import grade

NOW = datetime(2026, 3, 1, tzinfo=UTC)


def case(
    id, won="Yes", *, labels=YES_NO, void=(), event=None, at=None, prices=None, quoted=None, **question
) -> Case:
    """Build a case. `won` is one label or several, and None leaves the question open."""
    winners = {won} if isinstance(won, str) else won or ()
    results = {
        label: Result.VOID if label in void else Result.YES if label in winners else Result.NO
        for label in labels
    }
    title = question.pop("title", f"Will {id} happen?")
    return Case(
        Question(id, event or id, title, tuple(labels), infer_shape(title, labels), **question),
        Supplied(quote=Quote(prices, quoted) if prices else None),
        snapshot_at=at,
        resolution=None if won is None else Resolution(results, NOW),
    )


def yes_no(p):
    return {"Yes": p, "No": 1 - p}


def make_forecast(id, p, **fields) -> Forecast:
    return Forecast(id, yes_no(p), **fields)


def side(probabilities, *, price=None, **fields):
    """Grade one forecast for each question, all of which resolved Yes. None skips a question."""
    cases = [case(f"q{n}", prices=price and yes_no(price)) for n in range(len(probabilities))]
    return grade(
        [make_forecast(f"q{n}", p, **fields) for n, p in enumerate(probabilities) if p is not None], cases
    )
