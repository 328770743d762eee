"""Compute Student's t distribution, for any real degrees of freedom from 1 up.

SciPy has it, but is too large for the Lambda layer. With t = √df · tan(angle), the density of the angle is
proportional to cos(angle)^(df - 1), which a fixed quadrature rule integrates well.
"""

import math
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray

_MAX_DF = 2_000
"""More degrees of freedom move a 95% interval by under a thousandth of its width."""


def tail(t: float, df: float) -> float:
    """Return the chance of a value further from zero than `t`, on either side."""
    df = min(df, _MAX_DF)
    return max(0.0, 1 - _area(math.atan(abs(t) / math.sqrt(df)), df) / _area(math.pi / 2, df))


@lru_cache(maxsize=1024)
def critical(chance: float, df: float) -> float:
    """Return the `t` whose `tail` is `chance`. For 0.05 it falls from 12.7 to 1.96 as `df` grows."""
    df = min(df, _MAX_DF)
    wanted, angle, step = (1 - chance) * _area(math.pi / 2, df), 0.0, math.inf
    # The area is concave in the angle, so Newton's method climbs to the root and never passes it.
    while step > 1e-12:
        step = (wanted - _area(angle, df)) / math.pow(math.cos(angle), df - 1)
        angle += step
    return math.sqrt(df) * math.tan(angle)


def _area(angle: float, df: float) -> float:
    nodes, weights = _quadrature()
    return float(weights @ np.cos((nodes + 1) * angle / 2) ** (df - 1)) * angle / 2


@cache
def _quadrature() -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    return np.polynomial.legendre.leggauss(96)
