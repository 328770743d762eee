"""Compute intervals for a weighted mean that hold their rate on small, skewed and correlated samples.

Rows of one event are not independent, and nor are rows of one group. So an interval is worked out once with
events as the independent units, or clusters, and once with groups, and the wider one is kept. Nothing here
knows what the values measure. `benchmarks/intervals.py` checks the rates.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from foresay.scoring import student

Floats = NDArray[np.float64]
Numbers = NDArray[np.intp]
Interval = tuple[float, float]

ALPHA = 0.05
"""The chance that an interval misses."""
FLOAT_NOISE = 1e-12

_IMPLIED_DF_FACTOR = 3
"""An implied variance is known, which would call for a normal interval. But a sum of a few results moves in
steps, and a t with three times the clusters' degrees of freedom is wide enough to allow for those."""
_TAIL_AT_80_PERCENT_POWER = 0.4


@dataclass(frozen=True, slots=True)
class Clusters:
    """A sample reduced to its independent units: the mean of each, and its share of the weight."""

    means: Floats
    shares: Floats
    crossed_variance: float = 0.0
    """What the mean's variance gains from events that recur in several of these clusters."""

    @property
    def mean(self) -> float:
        return float(self.shares @ self.means)

    @property
    def variance(self) -> float:
        """Return the variance of the mean, corrected for the pull of a heavy cluster on that mean."""
        return float(self._leverage() @ (self.means - self.mean) ** 2) + self.crossed_variance

    @property
    def df(self) -> float:
        """Return Bell and McCaffrey's degrees of freedom: n - 1 for equal clusters, and fewer otherwise."""
        leverage, concentration = self._leverage(), self.shares @ self.shares
        pull = self.shares - concentration / 2
        spread = (
            2 * leverage.sum() * (leverage @ pull**2)
            + 2 * (leverage @ pull) ** 2
            + leverage**2 @ (1 - 4 * pull)
        )
        return max(1.0, round(float(concentration**2 / spread), 6)) if spread > 0 else 1.0

    def with_one_more(self, mean: float) -> "Clusters":
        """Return these clusters and an imagined one of typical weight."""
        shares = np.append(self.shares, self.shares @ self.shares)
        return Clusters(np.append(self.means, mean), shares / shares.sum(), self.crossed_variance)

    def _leverage(self) -> Floats:
        squares = self.shares**2
        leverage: Floats = squares / np.maximum(1 - 2 * self.shares + squares.sum(), FLOAT_NOISE)
        return leverage


@dataclass(frozen=True)
class Sample:
    """The rows behind a weighted mean. Each array has one entry for each row.

    Use `interval` where the values are differences, and `skewed_interval` where they cannot be negative.
    """

    values: Floats
    weights: Floats
    events: Numbers
    groups: Numbers
    """Events and groups are numbered from zero. An event may recur in several groups."""
    variances: Floats | None = None
    """Each value's variance if the true mean were zero, as the forecasts imply it. It stands in for the rare
    results that a small sample has not yet seen."""

    @classmethod
    def of(
        cls,
        values: Floats,
        events: Numbers,
        groups: Numbers,
        variances: Floats | None = None,
        *,
        equal_events: bool,
    ) -> Self:
        """Make a sample of the values that are not NaN, in which events weigh the same, or else rows do."""
        kept = ~np.isnan(values)
        events = events[kept]
        weights = 1 / np.bincount(events)[events] if equal_events else np.ones(len(events))
        return cls(
            values[kept], weights, events, groups[kept], None if variances is None else variances[kept]
        )

    @property
    def n_events(self) -> int:
        return int(np.count_nonzero(np.bincount(self.events)))

    @property
    def n_groups(self) -> int:
        return int(np.count_nonzero(np.bincount(self.groups)))

    @property
    def mean(self) -> float | None:
        """Return the weighted mean, or None when there are no rows."""
        return float(np.average(self.values, weights=self.weights)) if len(self.values) else None

    @property
    def by_event(self) -> Clusters:
        """Return the events as clusters, in the order of their numbers."""
        return self._clustered(self.events)

    @cached_property
    def why_no_interval(self) -> str:
        """Say why there is too little for an interval, and what would be enough. Empty if there is enough."""
        events = self.n_events
        if events < 2:
            return f"An interval needs two events or more, and there is {'one event' if events else 'none'}."
        if self.n_groups < 2:
            return (
                f"An interval needs two groups or more, and all {events:,} events are in one group, whose"
                " results move together. Add questions from another group, such as another round or source."
            )
        return ""

    def interval(self, alpha: float = ALPHA) -> Interval | None:
        """Return the interval of a mean difference, which misses with a chance of `alpha` at most."""
        if self.mean is None or self.why_no_interval:
            return None
        margin = max(student.critical(alpha, df) * error for error, df in self._standard_errors)
        return self.mean - margin, self.mean + margin

    @property
    def p_value(self) -> float | None:
        """Return the smallest `alpha` at which `interval` excludes zero, or None if there is no interval."""
        if self.mean is None or self.why_no_interval:
            return None
        distance = abs(self.mean)
        if distance <= FLOAT_NOISE:
            return 1.0
        return max(student.tail(distance / error, df) if error else 0 for error, df in self._standard_errors)

    def detectable(self, alpha: float = ALPHA) -> float | None:
        """Return the smallest true mean that `interval` would tell from zero four times in five."""
        if self.why_no_interval:
            return None
        return max(
            (student.critical(alpha, df) + student.critical(_TAIL_AT_80_PERCENT_POWER, df)) * error
            for error, df in self._standard_errors
        )

    def skewed_interval(self, large: float, most: float = math.inf) -> Interval | None:
        """Return the 95% interval of a mean of values from zero to `most`, such as losses.

        A few large values make most of such a mean, and a small sample often has none. So the interval is
        worked out on the log scale, with one more cluster imagined: of zero for the low end, and of a `large`
        value for the high end.
        """
        if self.mean is None or self.why_no_interval:
            return None
        clusterings = [clusters for _, clusters in self._clusterings]
        low = min(_on_log_scale(clusters.with_one_more(0))[0] for clusters in clusterings)
        large = max(large, self.mean)
        high = max(_on_log_scale(clusters.with_one_more(large))[1] for clusters in clusterings)
        return low, max(min(high, most), self.mean)

    @cached_property
    def _clusterings(self) -> list[tuple[Numbers, Clusters]]:
        """Return the clusters by event and, if they differ, by group, each beside its rows' numbers."""
        events = self.by_event
        if np.array_equal(self.events, self.groups):
            return [(self.events, events)]
        # Two-way clustering: what events add to the variance, beyond what they add inside single groups.
        cells = np.unique(self.events * (self.groups.max() + 1) + self.groups, return_inverse=True)[1]
        crossed = max(0.0, events.variance - self._clustered(cells).variance)
        return [(self.events, events), (self.groups, self._clustered(self.groups, crossed))]

    def _clustered(self, numbers: Numbers, crossed_variance: float = 0.0) -> Clusters:
        weights, totals = np.bincount(numbers, self.weights), np.bincount(numbers, self.weights * self.values)
        used = weights > 0
        return Clusters(totals[used] / weights[used], weights[used] / weights.sum(), crossed_variance)

    @cached_property
    def _standard_errors(self) -> list[tuple[float, float]]:
        """Return each estimate of the mean's standard error, with its degrees of freedom."""
        found = []
        shares = self.weights / self.weights.sum()
        parts = shares * self.values
        for numbers, clusters in self._clusterings:
            df = clusters.df
            found.append((math.sqrt(clusters.variance), df))
            if self.variances is not None:
                # Rows of a cluster that lean the same way count for less than independent rows do.
                together, apart = (np.bincount(numbers, parts) ** 2).sum(), parts @ parts
                design_effect = together / apart if together > apart else 1
                found.append((math.sqrt(shares**2 @ self.variances * design_effect), _IMPLIED_DF_FACTOR * df))
        return found


def _on_log_scale(clusters: Clusters) -> Interval:
    mean = clusters.mean
    if mean <= 0:
        return 0.0, 0.0
    factor = math.exp(student.critical(ALPHA, clusters.df) * math.sqrt(clusters.variance) / mean)
    return mean / factor, mean * factor


def holm(p_values: Mapping[str, float | None]) -> dict[str, float]:
    """Return the `alpha` for each of several comparisons, so that together they err 5% of the time at most.

    By Holm's method, the clearest of n gets ALPHA / n, the next ALPHA / (n - 1), and so on. Once one fails,
    the rest keep its `alpha`, and so fail too. One with no p-value is not counted.
    """
    alphas = dict.fromkeys(p_values, ALPHA)
    ranked = sorted((p, name) for name, p in p_values.items() if p is not None)
    left = len(ranked)
    for p, name in ranked:
        alphas[name] = ALPHA / left
        left -= p < alphas[name]
    return alphas
