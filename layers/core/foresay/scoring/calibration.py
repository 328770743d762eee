"""Measure calibration: whether outcomes given 70% happen 70% of the time. It uses the arena's ten bins."""

from dataclasses import dataclass

import numpy as np

from foresay.scoring.intervals import Floats

BINS = 10


@dataclass(frozen=True, slots=True)
class Bin:
    """One point of a reliability diagram: the outcomes given a probability from `low` to `high`."""

    low: float
    high: float
    count: int
    forecast: float
    """The mean probability of the outcomes in the bin."""
    observed: float
    """The share of those outcomes that happened."""


@dataclass(frozen=True, slots=True)
class Murphy:
    """Murphy's decomposition of the Brier score, with every outcome weighted equally.

    brier = reliability - resolution + uncertainty + within_bins. Lower reliability and higher resolution are
    better.
    """

    brier: float
    reliability: float
    resolution: float
    uncertainty: float
    within_bins: float
    """The remainder, which comes from grouping different probabilities into one bin."""


@dataclass(frozen=True, slots=True)
class Calibration:
    """The expected calibration error (ECE), Murphy's decomposition and the reliability diagram."""

    ece: float | None = None
    murphy: Murphy | None = None
    bins: tuple[Bin, ...] = ()
    """Empty bins are left out."""


def calibration(p: Floats, y: Floats) -> Calibration:
    """Measure the calibration of probabilities `p` against results `y` (1, 0, or NaN for void).

    ECE is the mean of |forecast - observed| over the bins, weighted by their counts, so 0 is perfect. It is
    None when no outcome has a result.
    """
    p, y = p[~np.isnan(y)], y[~np.isnan(y)]
    if not len(p):
        return Calibration()
    # Rounded first, so that 0.8999999999999999 falls in the bin that starts at 0.9.
    bin_index = np.minimum(np.round(p * BINS, 9).astype(np.intp), BINS - 1)
    counts = np.bincount(bin_index)
    used = np.flatnonzero(counts)
    forecast = np.bincount(bin_index, p)[used] / counts[used]
    observed = np.bincount(bin_index, y)[used] / counts[used]
    share, base_rate = counts[used] / len(p), float(y.mean())
    brier = float(((p - y) ** 2).mean())
    reliability = float(share @ (forecast - observed) ** 2)
    resolution = float(share @ (observed - base_rate) ** 2)
    uncertainty = base_rate * (1 - base_rate)
    within_bins = brier - (reliability - resolution + uncertainty)
    return Calibration(
        ece=float(share @ np.abs(forecast - observed)),
        murphy=Murphy(brier, reliability, resolution, uncertainty, within_bins),
        bins=tuple(
            Bin(index / BINS, (index + 1) / BINS, int(counts[index]), float(mean), float(rate))
            for index, mean, rate in zip(used.tolist(), forecast, observed, strict=True)
        ),
    )
