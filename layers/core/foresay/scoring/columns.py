"""Hold graded rows as NumPy arrays, for fast scoring.

NaN marks a void outcome or a missing price. It becomes None before a figure leaves this package.
"""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from foresay.scoring.graded import RULES_WITH_UNITS, GradedRow, Rule
from foresay.scoring.implied import OutcomeStructure, ranked_variances
from foresay.scoring.intervals import Floats, Interval, Numbers, Sample
from foresay.scoring.metaculus import baseline_scores
from foresay.scoring.other_rules import LOG_CLIP, has_one_winner, log_scores, ranked_scores
from foresay.scoring.quantile_rules import QuantileRows

Mask = NDArray[np.bool_]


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
        variances = self.outcomes.brier_variances(self.price, self.scored_p)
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
    def outcomes(self) -> OutcomeStructure:
        return OutcomeStructure(self.rows, self.row, self.one_winner)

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


def _first_outcome_variances(a: Columns, b: Columns) -> Floats:
    middle = (a.p_first + b.p_first) / 2
    return 4 * (a.p_first - b.p_first) ** 2 * middle * (1 - middle)


RULES = {
    Rule.ARENA: Scorer(
        lambda side: side.by_row((side.p - side.y) ** 2),
        lambda a, b: b.outcomes.brier_variances(a.scored_p, b.scored_p),
        equal_events=True,
    ),
    Rule.SINGLE_BINARY: Scorer(lambda side: (side.p_first - side.y_first) ** 2, _first_outcome_variances),
    Rule.MULTICLASS: Scorer(
        lambda side: side.by_row((side.p - side.y) ** 2, summed=True),
        lambda a, b: b.outcomes.brier_variances(a.scored_p, b.scored_p, summed=True),
        large=1,
        most=lambda side: float(side.size.max(initial=1)),
    ),
    Rule.LOG: Scorer(
        log_scores,
        lambda a, b: b.outcomes.log_variances(a.scored_p, b.scored_p),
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
