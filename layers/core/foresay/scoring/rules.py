"""The table of scoring rules, `RULES`, with each rule's loss and variance on arrays of graded rows.

NaN marks a void outcome or a missing price. It becomes None before a figure leaves this package.
"""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate, chain
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from foresay.domain.labels import bucket_order
from foresay.domain.shape import ShapeKind
from foresay.domain.text import normalize
from foresay.scoring.graded import RULES_WITH_UNITS, GradedRow, Rule
from foresay.scoring.intervals import Floats, Interval, Numbers, Sample
from foresay.scoring.metaculus import LEAST_PROBABILITY, number_baseline, probabilities_to_send
from foresay.scoring.quantile_rules import QuantileRows

Mask = NDArray[np.bool_]

LOG_CLIP = 0.0001
"""The log score raises any smaller probability to this, so one forecast costs at most 9.21."""

_EXCLUSIVE = (ShapeKind.ONE_WINS, ShapeKind.AT_MOST)
_DRAW = frozenset({"draw", "tie"})


class Columns:
    """Graded rows as arrays.

    `p` (probability), `y` (result), `price` and `row` have one entry for each outcome. `event`, `group`,
    `size`, `start`, `p_first` and `y_first` have one for each row.
    """

    def __init__(self, rows: Sequence[GradedRow]) -> None:
        self.rows = rows
        self.event, self.group = events_and_groups(rows)
        self.event_ids = list(dict.fromkeys(row.event_id for row in rows))
        self.size = np.array([len(row.happened) for row in rows], dtype=np.intp)
        self.start = np.cumsum(self.size) - self.size
        self.row = np.repeat(np.arange(len(rows)), self.size)
        self.p = _flatten(row.probabilities for row in rows)
        self.y = _flatten(row.happened for row in rows)
        self.price = _flatten(row.prices for row in rows)
        self.p_first: Floats = np.array([row.p_first for row in rows], dtype=float)
        self.y_first: Floats = np.where(self.size > 0, np.append(self.y, np.nan)[self.start], np.nan)

    def losses(self, rule: Rule) -> Floats:
        """Return each row's score under a rule, or NaN where the rule does not apply."""
        return RULES[rule].losses(self)

    def crowd_losses(self, rule: Rule) -> Floats:
        """Return each row's market Brier score: the mean of (price - y)² over its priced outcomes."""
        errors = (self.price - self.y) ** 2
        return errors[self.start] if rule is Rule.SINGLE_BINARY else self.by_row(errors)

    def skills(self, rule: Rule) -> Floats:
        """Return each row's skill: the market's Brier score minus the forecast's, on priced outcomes.

        Positive means that the forecast beat the market. A row with no price is NaN.
        """
        if rule is Rule.SINGLE_BINARY:
            return self.crowd_losses(rule) - self.losses(rule)
        return self.by_row((self.price - self.y) ** 2 - (self.p - self.y) ** 2)

    def sample(
        self, values: Floats, rule: Rule, rows: Mask | None = None, variances: Floats | None = None
    ) -> Sample:
        """Make a sample of one value for each row, weighted as `rule` says. `rows` selects a subset."""
        chosen = values if rows is None else np.where(rows, values, np.nan)
        return Sample.of(chosen, self.event, self.group, variances, equal_events=RULES[rule].equal_events)

    def loss_interval(self, losses: Sample, rule: Rule) -> Interval | None:
        """Return the 95% interval of a mean loss under a rule."""
        large = RULES[rule].large
        if large is None:
            return losses.interval()
        return losses.skewed_interval(
            large * ((losses.mean or 0) if rule in RULES_WITH_UNITS else 1), RULES[rule].most(self)
        )

    def skill_sample(self, rows: Mask | None = None) -> Sample:
        """Make the sample of skills under the arena rule. `rows` selects a subset."""
        variances = self.variances.brier_variances(self.price, self.scored_p)
        return self.sample(self.skills(Rule.ARENA), Rule.ARENA, rows, variances)

    def minus(self, other: "Columns", rule: Rule, differences: Floats | None = None) -> Sample:
        """Make the sample of these losses minus others' for the same rows, unless given the `differences`."""
        values = self.losses(rule) - other.losses(rule) if differences is None else differences
        variances = RULES[rule].variances(other, self)
        # One side's answers may know of groups that the other's do not.
        grouped = min(other, self, key=lambda side: int(side.group.max(initial=0)))
        return grouped.sample(values, rule, variances=variances)

    @cached_property
    def quantiles(self) -> QuantileRows:
        return QuantileRows(self.rows)

    @cached_property
    def variances(self) -> "Variances":
        return Variances(self.rows, self.row, self.one_winner)

    @cached_property
    def one_winner(self) -> Mask:
        """Whether each row has several outcomes, of which at most one can happen."""
        return np.fromiter(map(has_one_winner, self.rows), bool, len(self.rows))

    def any_in_row(self, marked: Mask) -> Mask:
        """Return whether each row has an outcome that is marked."""
        return np.bincount(self.row[marked], minlength=len(self.size)) > 0

    @property
    def scored_p(self) -> Floats:
        return np.where(np.isnan(self.y), np.nan, self.p)

    def by_row(self, values: Floats, *, summed: bool = False) -> Floats:
        """Average or sum one value for each outcome into one for each row, skipping NaN values."""
        present = ~np.isnan(values)
        counts = np.bincount(self.row[present], minlength=len(self.size))
        totals = np.bincount(self.row[present], values[present], minlength=len(self.size))
        return np.where(counts > 0, totals if summed else totals / np.maximum(counts, 1), np.nan)


def log_scores(side: Columns) -> Floats:
    """Return each row's log score: minus the natural log of the probability given to what happened.

    Where only one outcome can win, that is the winner's probability, or the remainder if none won. Otherwise
    each outcome is a yes-or-no question of its own, and their scores are averaged.
    """
    total, winners = (side.by_row(values, summed=True) for values in (side.p, side.y))
    # Dividing by the total stops a forecast of 1 for every outcome from scoring 0.
    to_winner = side.by_row(side.p * side.y, summed=True) / np.maximum(total, 1)
    none_won = (winners == 0) & ~side.any_in_row(np.isnan(side.y))
    return np.select(
        [side.one_winner & (winners == 1), side.one_winner & none_won],
        [_surprise(to_winner), _surprise(1 - total)],
        side.by_row(_surprise(side.p * side.y + (1 - side.p) * (1 - side.y))),
    )


def ranked_scores(rows: Sequence[GradedRow]) -> Floats:
    """Return each row's ranked probability score, from 0 to 1, or NaN if its outcomes have no order.

    It is the mean squared error of the cumulative probabilities, so a near miss costs less than a far one.
    Giving 0.2, 0.5 and 0.3 when the last happens scores (0.2² + 0.7²) / 2 = 0.265.
    """
    return np.array([_ranked_score(row) for row in rows], dtype=float)


def baseline_scores(side: Columns) -> Floats:
    """Return each row's baseline score, which is 0 for knowing nothing, or NaN where it does not apply."""
    applies = side.one_winner & (side.by_row(side.y, summed=True) == 1) & ~side.any_in_row(np.isnan(side.y))
    sent = side.p / np.maximum(side.by_row(side.p, summed=True), 1e-300)[side.row]
    for at in np.flatnonzero(applies & side.any_in_row(sent < LEAST_PROBABILITY)).tolist():
        sent[side.start[at] : side.start[at] + side.size[at]] = probabilities_to_send(
            side.rows[at].probabilities
        )
    scores, size = np.full(len(applies), np.nan), side.size[applies]
    scores[applies] = 100 * np.log(side.by_row(sent * side.y, summed=True)[applies] * size) / np.log(size)
    for at in np.flatnonzero(side.size == 0).tolist():
        scores[at] = number_baseline(side.rows[at])
    return scores


def has_one_winner(row: GradedRow) -> bool:
    """Return whether a row has several outcomes, of which at most one can happen."""
    shape = row.question.shape if row.question else None
    return bool(shape and len(row.probabilities) > 1 and shape.kind in _EXCLUSIVE and shape.winners == 1)


def _surprise(probabilities: Floats) -> Floats:
    return 0.0 - np.log(np.maximum(probabilities, LOG_CLIP))


def _ranked_score(row: GradedRow) -> float:
    steps = cumulative(row)
    return fmean([(p - y) ** 2 for p, y in steps]) if steps else math.nan


def cumulative(row: GradedRow) -> list[tuple[float, float]]:
    """Return a row's cumulative probabilities, each with its result, or [] if its outcomes have no order."""
    given, happened = row.probabilities, row.happened
    if not row.question or len(given) < 2:
        return []
    if row.question.shape.kind is ShapeKind.LADDER:
        # A ladder's probabilities are cumulative already.
        return [(p, y) for p, y in zip(given, happened, strict=True) if y is not None]
    order = _order(row.labels) if len(given) > 2 else None
    if not order or happened.count(True) != 1:
        return []
    total, steps = sum(given) or 1, order[:-1]
    chances, results = (given[at] / total for at in steps), (float(bool(happened[at])) for at in steps)
    return list(zip(accumulate(chances), accumulate(results), strict=True))


@lru_cache(maxsize=4096)
def _order(labels: tuple[str, ...]) -> tuple[int, ...] | None:
    """Return the positions of numeric ranges from low to high, or of a win, a draw and a loss."""
    names = [normalize(label) for label in labels]
    draws = [at for at, name in enumerate(names) if name in _DRAW]
    if len(names) == 3 and len(draws) == 1:
        one, other = (at for at in range(3) if at not in draws)
        return one, draws[0], other
    return bucket_order(names)


class Variances:
    """Gives the variance that two forecasts imply for the difference in their scores.

    It is the variance if results were drawn from the probabilities, between the two forecasts, at which they
    tie. For a Brier score on Yes or No that is the midpoint m of a and b, and the variance is
    4(b - a)²m(1 - m). `row` gives the row of each outcome.
    """

    def __init__(self, rows: Sequence[GradedRow], row: Numbers, one_winner: NDArray[np.bool_]) -> None:
        self._row = row
        self._one_winner = one_winner
        self._ladders = [
            at
            for at, each in enumerate(rows)
            if each.question and each.question.shape.kind is ShapeKind.LADDER
        ]

    def brier_variances(self, a: Floats, b: Floats, *, summed: bool = False) -> Floats:
        """Return each row's variance under a Brier rule. An outcome that is NaN on a side is left out."""
        swings = 2 * (a - b)
        variances = self._variances(swings, (a + b) / 2)
        return variances if summed else variances / self._counts(swings) ** 2

    def log_variances(self, a: Floats, b: Floats) -> Floats:
        """Return each row's variance under the log score. An outcome that is NaN on a side is left out."""
        (if_yes, yes), (if_no, no) = _log_ratio_and_mean(a, b), _log_ratio_and_mean(1 - a, 1 - b)
        averaged = self._variances(if_yes - if_no, yes / (yes + no)) / self._counts(if_yes) ** 2
        return np.where(self._one_winner, self._variances(if_yes, yes), averaged)

    def _variances(self, swings: Floats, chances: Floats) -> Floats:
        """Return the variance of each row's sum of swings, where each is added with its own chance."""
        chances = np.where(np.isnan(swings), 0, chances)
        swings = np.nan_to_num(swings)
        total = np.maximum(self._sum(chances), 1)
        exclusive = self._sum(chances * swings**2) / total - (self._sum(chances * swings) / total) ** 2
        variances = np.where(self._one_winner, exclusive, self._sum(swings**2 * chances * (1 - chances)))
        for at in self._ladders:
            rungs = slice(*np.searchsorted(self._row, [at, at + 1]))
            variances[at] = _nested_variance(swings[rungs], chances[rungs])
        return np.maximum(variances, 0)

    def _sum(self, values: Floats) -> Floats:
        return np.bincount(self._row, values, minlength=len(self._one_winner)).astype(float)

    def _counts(self, values: Floats) -> Floats:
        return np.maximum(self._sum(np.isfinite(values).astype(float)), 1)


def ranked_variances(rows_a: Sequence[GradedRow], rows_b: Sequence[GradedRow]) -> Floats:
    """Return each row's variance under the ranked probability score, or NaN where that does not apply."""
    variances = np.full(len(rows_a), np.nan)
    for at, (row_a, row_b) in enumerate(zip(rows_a, rows_b, strict=True)):
        a, b = (np.array([p for p, _ in cumulative(row)]) for row in (row_a, row_b))
        if len(a) == len(b) > 0:
            variances[at] = max(0, _nested_variance(2 * (a - b) / len(a), (a + b) / 2))
    return variances


def _nested_variance(swings: Floats, chances: Floats) -> float:
    """Return the variance of a sum of swings, where each outcome implies all the likelier ones."""
    order = np.argsort(-chances)
    sums, exactly = np.cumsum(swings[order]), -np.diff(chances[order], append=0)
    return float(exactly @ sums**2 - (exactly @ sums) ** 2)


def _log_ratio_and_mean(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """Return log(a / b) and the logarithmic mean of a and b, in proportion to which log scores tie."""
    a, b = np.maximum(a, LOG_CLIP), np.maximum(b, LOG_CLIP)
    ratio = np.log(a / b)
    return ratio, np.divide(a - b, ratio, out=a.copy(), where=np.abs(ratio) > 1e-9)


def _first_outcome_variances(a: Columns, b: Columns) -> Floats:
    middle = (a.p_first + b.p_first) / 2
    return 4 * (a.p_first - b.p_first) ** 2 * middle * (1 - middle)


@dataclass(frozen=True)
class Scorer:
    """How one rule scores rows. After a row's loss, nothing knows what kind of question it was."""

    losses: Callable[[Columns], Floats]
    """Each row's loss, or NaN where the rule does not apply."""
    variances: Callable[[Columns, Columns], Floats | None] = lambda a, b: None
    """The variance that two sides' forecasts imply for the difference in each row's loss."""
    large: float | None = 0.5
    """The loss of a clear miss, in mean losses where it has a unit. None where a loss may be negative."""
    most: Callable[[Columns], float] = lambda columns: 1.0
    equal_events: bool = False
    """True weights events equally, and False rows."""


RULES = {
    Rule.ARENA: Scorer(
        lambda side: side.by_row((side.p - side.y) ** 2),
        lambda a, b: b.variances.brier_variances(a.scored_p, b.scored_p),
        equal_events=True,
    ),
    Rule.SINGLE_BINARY: Scorer(lambda side: (side.p_first - side.y_first) ** 2, _first_outcome_variances),
    Rule.MULTICLASS: Scorer(
        lambda side: side.by_row((side.p - side.y) ** 2, summed=True),
        lambda a, b: b.variances.brier_variances(a.scored_p, b.scored_p, summed=True),
        large=1,
        most=lambda side: float(side.size.max(initial=1)),
    ),
    Rule.LOG: Scorer(
        log_scores,
        lambda a, b: b.variances.log_variances(a.scored_p, b.scored_p),
        large=-math.log(0.1),
        most=lambda side: -math.log(LOG_CLIP),
    ),
    Rule.RPS: Scorer(lambda side: ranked_scores(side.rows), lambda a, b: ranked_variances(a.rows, b.rows)),
    Rule.WIS: Scorer(lambda side: side.quantiles.wis, large=5, most=lambda side: math.inf),
    Rule.CRPS: Scorer(lambda side: side.quantiles.crps, large=5, most=lambda side: math.inf),
    Rule.METACULUS: Scorer(lambda side: -baseline_scores(side), large=None),
}
"""The one table of rules, which serves scores, comparisons and reports."""


def events_and_groups(rows: Sequence[GradedRow]) -> tuple[Numbers, Numbers]:
    """Number each row's event and its group. A row with no group is grouped with its event."""
    events = _numbered(row.event_id for row in rows)
    has_groups = any(row.group for row in rows)
    return events, _numbered(row.group or (row.event_id,) for row in rows) if has_groups else events


def _numbered(keys: Iterable[Hashable]) -> Numbers:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], dtype=np.intp)


def _flatten(tuples: Iterable[Sequence[float | None]]) -> Floats:
    return np.array(list(chain.from_iterable(tuples)), dtype=float)
