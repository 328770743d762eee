"""The space of a question with labels: checking probabilities, making them coherent and calibrating them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, cast

from foresay.domain.forecast import Reason
from foresay.domain.matching import match_labels
from foresay.domain.prediction import Prediction
from foresay.domain.shape import Basis, Shape, ShapeKind
from foresay.domain.text import clip
from foresay.domain.variant import Variant
from foresay.forecasting.coherence import RULES_OUT_EVERYTHING, apply_floor, project, rules_out_everything
from foresay.forecasting.priors import Coherent, Priors
from foresay.research.attempt import Attempt

# A 0 has no log-odds, and must not outvote every other number.
_EDGE = 0.0005


@dataclass(frozen=True, slots=True)
class Outcomes:
    """A question's labels and shape, with its price and base rate."""

    priors: Priors

    def check(self, belief: Any) -> dict[str, float]:
        """Return probabilities by the question's own labels."""
        outcomes = self.priors.question.labels
        if not isinstance(belief, Mapping):
            raise ValueError(f"{type(belief).__name__}, not a Prediction or a dict of probabilities by label")
        if not belief:
            raise ValueError("no probabilities")
        labels = {label: label for label in outcomes}
        if not labels.keys() >= belief.keys():
            decisions = match_labels([str(name) for name in belief], outcomes)
            labels = {each.written: each.matched for each in decisions if each.matched}
        probabilities = {}
        for name, value in belief.items():
            if str(name) not in labels:
                known = clip(", ".join(map(repr, outcomes)), 300)
                raise ValueError(f"the unknown label {name!r:.200}; the outcomes are {known}")
            probabilities[labels[str(name)]] = checked_probability(value, f"{name!r:.200}")
        return probabilities

    def prior(self) -> Prediction:
        """Return the price made coherent, else the base rate, else what the shape implies."""
        return self.priors.prediction()

    def cohere(self, prediction: Prediction, attempt: Attempt) -> Coherent | None:
        """Fit the probabilities to the shape, calibrate them and apply the floor."""
        priors, variant = self.priors, attempt.variant
        shape = priors.shape.with_belief(prediction.shape)
        predicted = self._for_every_outcome(prediction, shape, attempt)
        if not prediction.as_is and rules_out_everything(predicted, shape):
            attempt.log.degrade(Reason.FORECASTER_FAILED, f"the forecaster {RULES_OUT_EVERYTHING}")
            return None
        coherent = predicted if prediction.as_is else project(predicted, shape)
        adjusted = calibrated(coherent, priors.prices, prediction.confidence, variant, shape)
        final = apply_floor(adjusted, variant.floor, shape) if variant.floor else adjusted
        steps = (
            (f"projected onto the shape ({shape.describe()})", predicted, coherent),
            ("calibrated", coherent, adjusted),
            (f"applied the floor ({variant.floor})", adjusted, final),
        )
        labels = priors.question.labels
        return Coherent(
            dict(zip(labels, final, strict=True)),
            shape,
            tuple(what for what, before, after in steps if before != after),
            dict(zip(labels, coherent, strict=True)) if coherent != final else None,
            is_prior=predicted == shape.prior(len(predicted)),
        )

    def _for_every_outcome(self, prediction: Prediction, shape: Shape, attempt: Attempt) -> list[float]:
        """Return the probabilities in the order of the labels, filling in any that were left out."""
        assert isinstance(prediction.probabilities, Mapping)
        known, count = self.priors.by_position(prediction.probabilities), len(attempt.question.labels)
        if len(known) == count:
            return list(known.values())
        if not shape.is_two_way(count):
            left_out = f"the forecaster left out {count - len(known)} outcomes, and they were filled in"
            attempt.log.degrade(Reason.PARTIAL_REPLY, left_out)
        return self.priors.completed(known, shape)


def checked_probability(value: object, what: str) -> float:
    """Return a number from 0 to 1, or raise a `ValueError` that names what was given instead."""
    if not isinstance(value, float | Real) or isinstance(value, bool):
        raise ValueError(f"{type(value).__name__} for {what}, not a number")
    if not 0 <= cast(float, value) <= 1:
        shown = "NaN" if isinstance(value, float) and math.isnan(value) else f"{value!r:.40}"
        raise ValueError(f"{shown} for {what}, not a probability from 0 to 1")
    return float(value)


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
