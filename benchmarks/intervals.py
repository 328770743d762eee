"""Checks by simulation that intervals hold their rate. Each case draws studies of equally good sides."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
from numpy.random import Generator

from benchmarks.commands import FORECASTBENCH
from foresay.datasets.reading import read_dataset
from foresay.domain.forecast import Forecast
from foresay.domain.question import YES_NO, Case, Question
from foresay.domain.shape import infer_shape
from foresay.scoring.compare import compare, compare_several
from foresay.scoring.graded import Graded, GradedRow, Rule
from foresay.scoring.grading import grade
from foresay.scoring.intervals import Floats
from foresay.scoring.rules import Columns

Study = tuple[Graded, list[Graded]]
_SHAPE = infer_shape("", YES_NO)
_MADE = Forecast("", {}, as_of=datetime(2026, 1, 1, tzinfo=UTC))


def _expit(logits: Floats) -> Floats:
    return 1 / (1 + np.exp(-logits))


def _sides(chances: Floats, forecasts: list[Floats], random: Generator, per_group: int = 0) -> Study:
    """Draw the results, and grade each side's forecasts by them."""
    happened = (random.random(len(chances)) < chances).tolist()
    groups = [str(n // per_group) if per_group else "" for n in range(len(chances))]
    asked = [Question(str(n), str(n), "", YES_NO, _SHAPE, group=group) for n, group in enumerate(groups)]

    def graded(given: Floats) -> Graded:
        rows = zip(asked, given.tolist(), happened, strict=True)
        return Graded(
            tuple(
                GradedRow(q.id, q.id, None, q, _MADE, (p, 1 - p), (y, not y), (None, None), p)
                for q, p, y in rows
            )
        )

    first, *others = map(graded, forecasts)
    return first, others


def independent(events: int, variants: int = 1, b_noise: float = 1) -> Callable[[Generator], Study]:
    """Each side sees the true chance through noise of its own."""

    def draw(random: Generator) -> Study:
        truth = random.normal(-0.5, 1.8, events)
        noises = [1, *[b_noise] * variants]
        return _sides(_expit(truth), [_expit(truth + random.normal(0, sd, events)) for sd in noises], random)

    return draw


def longshots(events: int) -> Callable[[Generator], Study]:
    """The true rate is 0.10, A says 0.19 and B says 0.01."""
    return lambda random: _sides(np.full(events, 0.1), [np.full(events, p) for p in (0.19, 0.01)], random)


def grouped(groups: int, size: int = 30) -> Callable[[Generator], Study]:
    """A group's results move together, and each side leans its own way in each group."""

    def draw(random: Generator) -> Study:
        def by_group(sd: float) -> Floats:
            return np.repeat(random.normal(0, sd, groups), size)

        known = random.normal(0, 1, groups * size)
        forecasts = [_expit(known + by_group(0.5)) for _ in range(2)]
        return _sides(_expit(known + by_group(1)), forecasts, random, size)

    return draw


def leaning_on_real_results(cases: Sequence[Case], *, one_round: bool) -> Callable[[Generator], Study]:
    """On ForecastBench's results, each side leans its own way from the price, or 0.5, by round and source."""
    rows = _priced_rows(cases)
    rounds = sorted({row.question.due for row in rows if row.question and row.question.due})

    def draw(random: Generator) -> Study:
        due = rounds[random.integers(len(rounds))]
        asked = [(row, row.question) for row in rows if row.question]
        chosen = [(row, (each.due, each.source)) for row, each in asked if each.due == due or not one_round]

        def side() -> Graded:
            leans = {key: math.exp(random.normal(0, 0.5)) for key in dict.fromkeys(key for _, key in chosen)}
            return Graded(tuple(_leaning(row, leans[key]) for row, key in chosen))

        return side(), [side()]

    return draw


def _priced_rows(cases: Sequence[Case]) -> Sequence[GradedRow]:
    """Grade the forecast that repeats each price, and says 0.5 where there is none."""
    prices = [case.supplied.quote.prices if case.supplied.quote else {} for case in cases]
    made = [
        Forecast(case.question.id, price or dict.fromkeys(YES_NO, 0.5))
        for case, price in zip(cases, prices, strict=True)
    ]
    return grade(made, cases).rows


def _leaning(row: GradedRow, odds_factor: float) -> GradedRow:
    p = row.p_first * odds_factor / (row.p_first * odds_factor + 1 - row.p_first)
    return replace(row, probabilities=(p, 1 - p), p_first=p, prices=(None, None))


def coverage_on_real_markets(cases: Sequence[Case], events: int, studies: int) -> float:
    """Return how often the interval of a sample of real prices covers the Brier score of them all."""
    rows = list({row.event_id: row for row in _priced_rows(cases) if row.prices[0] is not None}.values())
    truth, random, count = Columns(rows).losses(Rule.ARENA).mean(), np.random.default_rng(0), 0
    for _ in range(studies):
        columns = Columns([rows[at] for at in random.choice(len(rows), events, replace=False)])
        ends = columns.loss_interval(columns.sample(columns.losses(Rule.ARENA), Rule.ARENA), Rule.ARENA)
        count += ends is not None and ends[0] <= truth <= ends[1]
    return count / studies


EQUAL = {
    **{f"{n} independent events": independent(n) for n in (10, 20, 50)},
    **{f"{n} longshots": longshots(n) for n in (10, 20)},
    **{f"{n} groups": grouped(n) for n in (1, 5, 20)},
    **{f"{n} variants on 50 events": independent(50, n) for n in (5, 10)},
}


def promoted(draw: Callable[[Generator], Study], studies: int) -> float:
    """Return the share of studies in which some later side is promoted."""
    random, count = np.random.default_rng(0), 0
    for _ in range(studies):
        first, others = draw(random)
        results = compare_several(first, {str(at): side for at, side in enumerate(others)}, rule=None)
        count += any(result.verdict == "promote" for result in results.values())
    return count / studies


def score_coverage(events: int, studies: int) -> float:
    """Return how often a Brier score's own interval covers the truth, where most prices are near 0 or 1."""
    random, count = np.random.default_rng(0), 0
    for _ in range(studies):
        chances = random.beta(0.2, 0.5, events)
        columns = Columns(_sides(chances, [chances], random)[0].rows)
        ends = columns.loss_interval(columns.sample(columns.losses(Rule.ARENA), Rule.ARENA), Rule.ARENA)
        count += ends is not None and ends[0] <= 0.2 * 0.5 / (0.7 * 1.7) <= ends[1]
    return count / studies


def width_ratio(events: int, studies: int) -> float:
    """Return the mean width of the interval over that of the plain normal one, on independent events."""
    random, ratios = np.random.default_rng(0), []
    for _ in range(studies):
        a, (b,) = independent(events)(random)
        differences = Columns(b.rows).losses(Rule.ARENA) - Columns(a.rows).losses(Rule.ARENA)
        ends = compare(a, b).ci
        assert ends
        ratios.append((ends[1] - ends[0]) / (2 * 1.96 * differences.std(ddof=1) / events**0.5))
    return float(np.mean(ratios))


def rates(studies: int = 2000) -> Iterator[str]:
    """Yield a line for each case."""
    for name, draw in EQUAL.items():
        yield f"equal sides, {name}: promoted {promoted(draw, studies):.1%}"
    for events in (20, 100):
        yield f"a score's own interval, {events} events: covers {score_coverage(events, studies):.1%}"
    if FORECASTBENCH.exists():
        cases = read_dataset(FORECASTBENCH).cases
        for name, one_round in (("one round", True), ("all rounds", False)):
            share = promoted(leaning_on_real_results(cases, one_round=one_round), studies // 5)
            yield f"equal sides, {name} of ForecastBench: promoted {share:.1%}"
        for events in (20, 100):
            share = coverage_on_real_markets(cases, events, studies)
            yield f"a score's own interval, {events} real markets: covers {share:.1%}"
    yield f"500 independent events: {width_ratio(500, studies // 10):.3f} times the plain width"
    yield f"a real gain, 500 events: promoted {promoted(independent(500, b_noise=0.2), studies // 10):.1%}"
