"""Compute 95% bootstrap intervals.

Whole events are resampled, because forecasts of one event are not independent.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Interval = tuple[float, float]

RESAMPLES = 10_000
MAX_RESAMPLED_EVENTS = 5_000
"""With more events, the normal approximation is used: its error is below the bootstrap's own noise."""

_SEED = 0
_DRAWS_AT_ONCE = 1 << 16
_Z_95 = NormalDist().inv_cdf(0.975)
_Z_POWER = NormalDist().inv_cdf(0.8)


@dataclass(frozen=True, slots=True)
class Sample:
    """The values behind a weighted mean, with one total and one weight for each event."""

    totals: Floats
    weights: Floats

    @property
    def n_events(self) -> int:
        return len(self.totals)

    @property
    def mean(self) -> float | None:
        """Return sum(totals) / sum(weights), or None when there are no events."""
        return float(self.totals.sum() / self.weights.sum()) if self.n_events else None

    @property
    def detectable(self) -> float | None:
        """Return the smallest true mean that a sample like this would detect with 80% power.

        It is (1.96 + 0.84) standard errors. It is None with fewer than two events.
        """
        return (_Z_95 + _Z_POWER) * self._standard_error() if self.n_events > 1 else None

    def interval(self, resamples: int = RESAMPLES) -> Interval | None:
        """Return the 95% interval of the mean, or None with fewer than two events."""
        mean = self.mean
        if mean is None or self.n_events < 2:
            return None
        if self.n_events > MAX_RESAMPLED_EVENTS:
            margin = _Z_95 * self._standard_error()
            return mean - margin, mean + margin
        low, high = np.quantile(self._resampled_means(resamples), [0.025, 0.975])
        return float(low), float(high)

    def _standard_error(self) -> float:
        residuals = self.totals - self.weights * self.totals.sum() / self.weights.sum()
        return float(residuals.std(ddof=1) * np.sqrt(self.n_events) / self.weights.sum())

    def _resampled_means(self, resamples: int) -> Floats:
        # Sorted, so that the order of a file's rows cannot move the interval.
        order = np.lexsort((self.weights, self.totals))
        totals, weights = self.totals[order], self.weights[order]
        equal_weights = weights.min() == weights.max()
        random = np.random.default_rng(_SEED)
        means = np.empty(resamples)
        step = _DRAWS_AT_ONCE // self.n_events
        for start in range(0, resamples, step):
            picks = random.integers(self.n_events, size=(min(step, resamples - start), self.n_events))
            weight = weights[0] * self.n_events if equal_weights else weights.take(picks).sum(axis=1)
            means[start : start + step] = totals.take(picks).sum(axis=1) / weight
        return means


def by_event(values: Floats, events: NDArray[np.intp], *, equal_events: bool) -> Sample:
    """Group one value for each row into a sample of events, skipping NaN values.

    With `equal_events` every event has the same weight. Otherwise every row has.
    """
    present = ~np.isnan(values)
    counts = np.bincount(events[present]).astype(float)
    totals = np.bincount(events[present], values[present]).astype(float)
    totals, counts = totals[counts > 0], counts[counts > 0]
    return Sample(totals / counts, np.ones(len(counts))) if equal_events else Sample(totals, counts)


def interval(values_by_event: Sequence[float]) -> Interval | None:
    """Return the 95% interval of the mean of one value for each event, or None with fewer than two."""
    return Sample(np.array(values_by_event, dtype=float), np.ones(len(values_by_event))).interval()
