"""Compute the percentile bootstrap over events, so that published tables can be checked.

No verdict uses it: on few events, on longshots and on groups it misses far more than 5% of the time.
"""

import numpy as np

from foresay.scoring.intervals import Interval, Sample

_MOST_RESAMPLES, _FEWEST_RESAMPLES = 50_000, 2_000
_DRAWS = 250_000_000
"""A large sample gets fewer resamples, to stay near this many draws and a few seconds."""
_DRAWS_AT_ONCE = 1 << 16


def bootstrap_interval(sample: Sample) -> Interval | None:
    """Return the 2.5th and 97.5th percentiles of resampled means, or None with fewer than two events."""
    size, random = sample.n_events, np.random.default_rng(0)
    if size < 2:
        return None
    events = sample.by_event
    # With totals as the real part and weights as the imaginary, one pass adds up both. They are sorted, so
    # that the order of a file's rows cannot move the interval.
    values = np.sort(events.shares * (events.means + 1j))
    resamples = min(_MOST_RESAMPLES, max(_FEWEST_RESAMPLES, _DRAWS // size))
    step = max(1, _DRAWS_AT_ONCE // size)
    sums = np.concatenate(
        [values[random.integers(size, size=(step, size))].sum(axis=1) for _ in range(0, resamples, step)]
    )
    low, high = np.quantile(sums.real / sums.imag, [0.025, 0.975])
    return float(low), float(high)
