"""The map of the core types, and the two kinds of `Space`, which check, fit and calibrate a belief.

Question + Cutoff → forecaster(question, ctx) → Prediction → Forecast + Trace → GradedRow → loss → verdict

Space   = Outcomes (labels and a shape) | Values (a `Scale`)             this file
Belief  = probabilities by label        | `Distribution`                 domain/prediction.py
Truth   = results by label              | a value, or past a bound       `Resolution`, domain/question.py
Rule    = a loss for each row; after it, the kind no longer matters      `RULES`, scoring/rules.py
Venue   = somewhere that wants live forecasts, all served by one loop    live/venue.py
Context = a forecaster's only way to the world                           forecasting/context.py
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Protocol, cast

from foresay.domain.distribution import Distribution, InvalidBelief, Quantiles
from foresay.domain.forecast import Reason
from foresay.domain.names import match_labels
from foresay.domain.prediction import Prediction
from foresay.domain.question import Question, Supplied
from foresay.domain.scale import Scale, ScaleKind
from foresay.domain.shape import Basis, Shape, ShapeKind
from foresay.domain.text import clip
from foresay.domain.variant import Variant
from foresay.forecasting.coherence import RULES_OUT_EVERYTHING, apply_floor, project, rules_out_everything
from foresay.forecasting.priors import Belief, Coherent, Priors
from foresay.research.attempt import Attempt

# A 0 has no log-odds, and must not outvote every other number.
_EDGE = 0.0005

NOTHING_TO_GO_ON = (
    "it asks for a number or a date, and has no bounds, history or model to base one on. Give it min and max,"
    " or use a variant that asks a model, or `baseline` where there is a history"
)
_A_YEAR_FROM_1970_S = 366 * 86_400


class Space(Protocol):
    """The answers that a question can have. The harness asks it whatever depends on the question's kind."""

    def check(self, belief: Any) -> Belief:
        """Return what a forecaster gave as a belief of this kind, or raise a `ValueError` that names it."""

    def prior(self) -> Prediction | None:
        """Return the answer that needs no model, or None if there is nothing to base one on."""

    def cohere(self, prediction: Prediction, attempt: Attempt) -> Coherent | None:
        """Return a checked belief as it is stored, or None, with the reason logged, if it cannot be used."""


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


@dataclass(frozen=True, slots=True)
class Values:
    """A question's scale, with its history."""

    scale: Scale
    priors: Priors

    def check(self, belief: Any) -> Quantiles:
        """Return a distribution, given one, its quantiles as a dict, or whatever has a `ppf`."""
        try:
            if isinstance(belief, Mapping):
                belief = Distribution(belief.get("quantiles", belief))
            elif not isinstance(belief, Quantiles) and hasattr(belief, "ppf"):
                belief = Distribution.from_ppf(belief)
        except InvalidBelief as error:
            raise ValueError(f"no distribution: {error}") from None
        if not isinstance(belief, Quantiles):
            raise ValueError(f"{type(belief).__name__}, not a Distribution or a Prediction that holds one")
        wants_dates = self.scale.kind is ScaleKind.DATE
        are_dates = belief.is_date or (wants_dates and abs(belief.ppf(0.5)) > _A_YEAR_FROM_1970_S)
        if are_dates != wants_dates:
            raise ValueError(
                f"{'dates' if are_dates else 'numbers'}, where it asks for {self.scale.describe()}"
            )
        return belief

    def prior(self) -> Prediction | None:
        """Return what the history leads to, else an even spread between the bounds."""
        history, closes_at = self.priors.history, self.priors.question.closes_at
        if history:
            from foresay.forecasting.extrapolation import extrapolate

            belief = extrapolate(history.values, closes_at.date() if closes_at else None)
            rationale = "Its history, carried on with a damped trend and the spread of past errors."
            return Prediction(belief.within(self.scale), rationale, evidence=[history])
        if self.scale.is_bounded:
            rationale = "A guess: with no history and no model, an even spread between its bounds."
            return Prediction(Distribution.flat(self.scale).within(self.scale), rationale, evidence=[])
        return None

    def cohere(self, prediction: Prediction, attempt: Attempt) -> Coherent:
        """Hold a distribution to the closed bounds."""
        given = prediction.probabilities
        assert isinstance(given, Quantiles)
        low, high = self.scale.limits
        repairs = {
            "sorted quantiles that crossed": isinstance(given, Distribution) and given.was_crossed,
            "moved what lay past a closed bound onto it": given.values[0] < low or given.values[-1] > high,
        }
        final = given.within(self.scale)
        is_flat = self.scale.is_bounded and final == Distribution.flat(self.scale).within(self.scale)
        return Coherent(
            final, repairs=tuple(what for what, made in repairs.items() if made), is_prior=is_flat
        )


def space_of(priors: Priors) -> Space:
    """Return a question's space."""
    scale = priors.question.scale
    return Values(scale, priors) if scale else Outcomes(priors)


def can_answer(variant: Variant, question: Question, supplied: Supplied) -> bool:
    """Say whether a variant has anything to base a forecast on. Only a reference may have nothing."""
    if not question.scale or question.scale.is_bounded or not variant.is_reference:
        return True
    return supplied.history is not None and variant.needs_base_rates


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
