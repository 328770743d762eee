"""Metaculus's form of a forecast, and its baseline score for a number.

A number is sent as a CDF at the edges of N buckets, with one more bucket past each bound. A belief is scored
as it would have been sent: changed as little as the site's limits on each bucket's probability allow.
"""

import math
from collections.abc import Sequence

import numpy as np

from foresay.domain.distribution import Quantiles
from foresay.domain.question import Resolution
from foresay.domain.scale import Scale
from foresay.scoring.graded import GradedRow
from foresay.scoring.intervals import Floats

LEAST_PROBABILITY = 0.001
_PRIOR_PAST_A_BOUND = 0.05
# The site rounds before it checks, so a repair stays this far inside each limit.
_MARGIN, _ROUNDING = 2e-9, 6e-10


def cdf_to_send(belief: Quantiles, scale: Scale) -> list[float]:
    """Return a belief as the N + 1 values of a CDF that Metaculus accepts."""
    cdf = np.round(np.cumsum(_bucket_masses(belief, scale, _MARGIN))[:-1], 10)
    cdf[-1] = cdf[-1] if scale.open_high else 1
    return [float(value) for value in cdf]


def probabilities_to_send(probabilities: Sequence[float]) -> list[float]:
    """Return the probabilities of options, of which one wins, scaled to sum to 1 within the site's limits."""
    given = np.array(probabilities, dtype=float)
    least = np.full(len(given), LEAST_PROBABILITY)
    if given.min() >= LEAST_PROBABILITY and abs(given.sum() - 1) < 1e-9:
        return list(probabilities)
    return [float(p) for p in _scaled_into(given + 1e-12, least, 1 - least)]


def bucket_of(result: Resolution, scale: Scale) -> int:
    """Return the bucket that holds a result: 0 is below the range, and N + 1 above it."""
    assert result.value is not None
    low, high = scale.ends
    if result.value < low or (result.beyond and result.value == low):
        return 0
    if result.value > high or result.beyond:
        return scale.buckets + 1
    return max(1, math.floor(scale.position_of(result.value) * scale.buckets + 1 - 1e-10))


def number_baseline(row: GradedRow) -> float:
    """Return the baseline score of a number or a date, or NaN unless it has a belief and both bounds."""
    if not (row.truth and row.quantiles and row.scale.is_bounded):
        return math.nan
    scale = row.scale
    bucket = bucket_of(row.truth, scale)
    inside = (1 - _PRIOR_PAST_A_BOUND * (scale.open_low + scale.open_high)) / scale.buckets
    prior = inside if 0 < bucket <= scale.buckets else _PRIOR_PAST_A_BOUND
    return 50 * math.log(_bucket_masses(row.quantiles, scale, -_ROUNDING)[bucket] / prior)


def _bucket_masses(belief: Quantiles, scale: Scale, margin: float) -> Floats:
    """Return the probability of each of the N + 2 buckets, within the site's limits narrowed by `margin`."""
    count = scale.buckets
    cdf = [belief.cdf(scale.value_at(edge / count)) for edge in range(count + 1)]
    cdf[0] = belief.chance_below(scale.ends[0]) if scale.open_low else 0
    cdf[-1] = cdf[-1] if scale.open_high else 1
    masses: Floats = np.maximum(np.diff([0, *cdf, 1]), 0)
    tails = np.array([scale.open_low, scale.open_high], dtype=float)
    least, most = np.full(count + 2, 0.01 / count + margin), np.full(count + 2, 40 / count - margin)
    least[[0, -1]], most[[0, -1]] = tails * (LEAST_PROBABILITY + margin), tails
    if ((least <= masses) & (masses <= most)).all():
        return masses
    # What a sharp belief must give up goes to the buckets that are nearest to it.
    distance = np.abs(np.arange(count + 2) - masses.argmax())
    return _scaled_into(masses + 1e-12 / (1 + distance) ** 6, least, most)


def _scaled_into(masses: Floats, least: Floats, most: Floats) -> Floats:
    """Scale masses by the one factor that makes them sum to 1 once each is held within its limits."""
    # The sum is linear in the factor between the points at which some mass meets a limit.
    factors = np.sort(np.concatenate([least / masses, most / masses]))
    low, high = 0, len(factors) - 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (
            (middle, high) if np.clip(masses * factors[middle], least, most).sum() < 1 else (low, middle)
        )
    under, over = (np.clip(masses * factors[at], least, most) for at in (low, high))
    scaled: Floats = under + (over - under) * (1 - under.sum()) / ((over.sum() - under.sum()) or 1)
    return scaled
