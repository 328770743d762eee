"""Checks by simulation that intervals hold their rate. Each case draws studies of equally good sides."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime

import numpy as np
from numpy.random import Generator

from foresay.domain.forecast import Forecast
from foresay.domain.question import YES_NO, Question
from foresay.domain.shape import infer_shape
from foresay.scoring.columns import Columns
from foresay.scoring.compare import compare, compare_several
from foresay.scoring.graded import Graded, Row, Rule
from foresay.scoring.intervals import Floats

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
                Row(q.id, q.id, None, q, _MADE, (p, 1 - p), (y, not y), (None, None), p) for q, p, y in rows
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
    yield f"500 independent events: {width_ratio(500, studies // 10):.3f} times the plain width"
    yield f"a real gain, 500 events: promoted {promoted(independent(500, b_noise=0.2), studies // 10):.1%}"
