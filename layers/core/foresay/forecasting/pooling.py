"""Combines several trials into one forecast, and applies a variant's calibration to it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import fmean, median

from foresay.domain.shape import Basis, Shape, ShapeKind
from foresay.domain.variant import Variant
from foresay.forecasting.coherence import project

# One trial's 0 must not outvote every other trial.
_EDGE = 0.0005


def pool(trials: Sequence[Sequence[float]], how: str) -> list[float]:
    """Combine the trials' probabilities for each outcome by their `mean`, `median` or mean `logit`."""
    averages: dict[str, Callable[[Sequence[float]], float]] = {
        "mean": fmean,
        "median": median,
        "logit": _logit_mean,
    }
    average = averages[how]
    return [column[0] if len(set(column)) == 1 else average(column) for column in zip(*trials, strict=True)]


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
            value = _expit(variant.extremize * _logit(value))
        adjusted.append(value + weight * (prices.get(at, value) - value))
    if weight and prices and (shape.kind, shape.basis) == (ShapeKind.ONE_WINS, Basis.MODEL):
        # The market may not share the model's belief that the winner is listed.
        shape = replace(shape, kind=ShapeKind.AT_MOST)
    return project(adjusted, shape)


def _logit_mean(probabilities: Sequence[float]) -> float:
    return _expit(fmean(map(_logit, probabilities)))


def _logit(probability: float) -> float:
    held = min(1 - _EDGE, max(_EDGE, probability))
    return math.log(held / (1 - held))


def _expit(logit: float) -> float:
    return 1 / (1 + math.exp(-logit))
