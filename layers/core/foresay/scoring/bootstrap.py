"""Compute 95% bootstrap intervals.

Whole events are resampled, because forecasts of one event are not independent.
"""

from collections.abc import Iterable, Sequence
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
        return (_Z_95 + _Z_POWER) * self.standard_error if self.n_events > 1 else None

    def interval(self, resamples: int = RESAMPLES) -> Interval | None:
        """Return the 95% interval of the mean, or None with fewer than two events."""
        return intervals([self], resamples)[0]

    @property
    def standard_error(self) -> float:
        """The standard error of the mean. It needs at least two events."""
        residuals = self.totals - self.weights * self.totals.sum() / self.weights.sum()
        return float(residuals.std(ddof=1) * np.sqrt(self.n_events) / self.weights.sum())


def intervals(samples: Sequence[Sample], resamples: int = RESAMPLES) -> list[Interval | None]:
    """Return each sample's 95% interval. Samples of one size share their random draws, which saves time."""
    found: list[Interval | None] = [None] * len(samples)
    for size in {sample.n_events for sample in samples} - {0, 1}:
        places = [at for at, sample in enumerate(samples) if sample.n_events == size]
        alike = [samples[at] for at in places]
        ends = map(_normal_interval, alike) if size > MAX_RESAMPLED_EVENTS else _resampled(alike, resamples)
        for at, (low, high) in zip(places, ends, strict=True):
            found[at] = float(low), float(high)
    return found


def _normal_interval(sample: Sample) -> Floats:
    mean, margin = sample.totals.sum() / sample.weights.sum(), _Z_95 * sample.standard_error
    return np.array([mean - margin, mean + margin])


def _resampled(samples: Sequence[Sample], resamples: int) -> Iterable[Floats]:
    """Return the 2.5th and 97.5th percentiles of each sample's resampled means."""
    size, random = samples[0].n_events, np.random.default_rng(_SEED)
    # Sorted, so that the order of a file's rows cannot move the interval.
    orders = [np.lexsort((sample.weights, sample.totals)) for sample in samples]
    # With totals as the real part and weights as the imaginary, one pass adds up both.
    values = [
        (sample.totals + 1j * sample.weights)[order] for sample, order in zip(samples, orders, strict=True)
    ]
    sums = np.empty((len(samples), resamples), dtype=complex)
    step = _DRAWS_AT_ONCE // size
    for start in range(0, resamples, step):
        picks = random.integers(size, size=(min(step, resamples - start), size))
        for row, each in zip(sums, values, strict=True):
            row[start : start + step] = each.take(picks, mode="clip").sum(axis=1)
    return np.quantile(sums.real / sums.imag, [0.025, 0.975], axis=1).T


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
