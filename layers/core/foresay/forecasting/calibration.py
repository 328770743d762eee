"""Applies a variant's calibration to a forecast."""

import math
from dataclasses import replace

from foresay.domain.shape import Basis, Shape, ShapeKind
from foresay.domain.variant import Variant
from foresay.forecasting.coherence import project

# A 0 has no log-odds, and must not outvote every other number.
_EDGE = 0.0005


def calibrated(
    values: list[float], prices: dict[int, float], confidence: float | None, variant: Variant, shape: Shape
) -> list[float]:
    """Shrink toward the prior, extremise, and blend with the market price, as the variant says.

    `prices` are keyed by the outcome's position. With the default settings, nothing changes.
    """
    abstains = confidence is not None and confidence < variant.abstain_below
    weight = 1.0 if abstains else variant.price_weight
    if not variant.shrink and variant.extremize == 1 and not (weight and prices):
        return list(values)
    adjusted = []
    for at, (value, prior) in enumerate(zip(values, shape.prior(len(values)), strict=True)):
        value += variant.shrink * (prior - value)
        if variant.extremize != 1:
            value = expit(variant.extremize * logit(value))
        adjusted.append(value + weight * (prices.get(at, value) - value))
    if weight and prices and (shape.kind, shape.basis) == (ShapeKind.ONE_WINS, Basis.MODEL):
        # The market may not share the model's belief that the winner is listed.
        shape = replace(shape, kind=ShapeKind.AT_MOST)
    return project(adjusted, shape)


def logit(probability: float) -> float:
    """Return the log-odds of a probability, which is first kept a little way from 0 and 1."""
    held = min(1 - _EDGE, max(_EDGE, probability))
    return math.log(held / (1 - held))


def expit(log_odds: float) -> float:
    """Return the probability that has these log-odds."""
    return 1 / (1 + math.exp(-log_odds))
