"""Time scoring and comparing two sets of 100,000 forecasts, against `evaluate_cells` alone on both.

Run as `python -m benchmarks.scoring [EVENTS]`.
"""

import json
import multiprocessing
import random
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

from arena_evaluation import Cell, evaluate_cells
from arena_evaluation import Resolution as ArenaResult

from foresay.domain.forecast import Forecast
from foresay.domain.question import YES_NO, Case, Question, Quote, Resolution, Result, Supplied
from foresay.domain.shape import Basis, Shape, ShapeKind
from foresay.scoring.compare import compare
from foresay.scoring.grading import grade
from foresay.scoring.scores import score

FORECASTS = 100_000
TARGET_RATIO = 0.5
TARGET_MB = 1000
_CATEGORIES = ("Sports", "Politics", "Economics", "Science", "Culture")
_ONE_WINS = Shape(ShapeKind.ONE_WINS, Basis.FLAG)


def run(events: int = 5_000) -> dict[str, float | bool]:
    """Time both scorers."""
    # Each runs in a new process, so that the other's memory affects neither its time nor its peak.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        ours_s, peak_mb = pool.submit(_time_ours, events).result()
        peer_s = pool.submit(_time_peer, events).result()
    return {
        "forecasts": FORECASTS,
        "events": events,
        "foresay_s": round(ours_s, 2),
        "evaluate_cells_s": round(peer_s, 2),
        "ratio": round(ours_s / peer_s, 2),
        "peak_mb": round(peak_mb),
        "met": ours_s <= TARGET_RATIO * peer_s and peak_mb < TARGET_MB,
    }


def _time_ours(events: int) -> tuple[float, float]:
    cases, sides = _make_data(events)
    started = time.perf_counter()
    a, b = (grade(forecasts, cases) for forecasts in sides)
    score(a)
    score(b)
    compare(a, b)
    elapsed = time.perf_counter() - started
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return elapsed, peak * (1 if sys.platform == "darwin" else 1024) / 1e6


def _time_peer(events: int) -> float:
    cases, sides = _make_data(events)
    both = [[_cell(n, *pair) for n, pair in enumerate(zip(cases, side, strict=True))] for side in sides]
    started = time.perf_counter()
    for cells in both:
        evaluate_cells(cells)
    return time.perf_counter() - started


def _cell(window: int, case: Case, forecast: Forecast) -> Cell:
    assert case.resolution and case.supplied.quote
    results = {label: ArenaResult(result) for label, result in case.resolution.results.items()}
    question, prices = case.question, case.supplied.quote.prices
    return Cell("side", question.event_id, window, forecast.probabilities, results, prices, question.category)


def _make_data(events: int) -> tuple[list[Case], tuple[list[Forecast], list[Forecast]]]:
    """Make priced cases and two sets of forecasts. Four in five are Yes or No; the rest have 5 outcomes."""
    chance = random.Random(0)
    cases: list[Case] = []
    sides: tuple[list[Forecast], list[Forecast]] = [], []
    for n in range(FORECASTS):
        event = n if n < events else chance.randrange(events)
        labels = YES_NO if event % 5 else ("A", "B", "C", "D", "E")
        winner = chance.choice(labels)
        results = {label: Result.YES if label == winner else Result.NO for label in labels}
        category = _CATEGORIES[event // 5 % len(_CATEGORIES)]
        question = Question(f"q{n}", f"e{event}", f"Question {n}?", labels, _ONE_WINS, category=category)
        quote = Quote({label: chance.random() for label in labels}, None)
        cases.append(Case(question, Supplied(quote), resolution=Resolution(results, None)))
        for side in sides:
            side.append(Forecast(question.id, {label: chance.random() for label in labels}))
    return cases, sides


if __name__ == "__main__":
    print(json.dumps(run(*map(int, sys.argv[1:])), indent=2))
