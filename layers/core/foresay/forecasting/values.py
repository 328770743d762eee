"""The space of a question that asks for a number or a date."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from foresay.domain.distribution import Distribution, InvalidBelief, Quantiles
from foresay.domain.prediction import Prediction
from foresay.domain.question import Question, Supplied
from foresay.domain.scale import Scale, ScaleKind
from foresay.domain.variant import Variant
from foresay.forecasting.priors import Coherent, Priors
from foresay.research.attempt import Attempt

NOTHING_TO_GO_ON = (
    "it asks for a number or a date, and has no bounds, history or model to base one on. Give it min and max,"
    " or use a variant that asks a model, or `baseline` where there is a history"
)
_A_YEAR_FROM_1970_S = 366 * 86_400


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


def can_answer(variant: Variant, question: Question, supplied: Supplied) -> bool:
    """Say whether a variant has anything to base a forecast on. Only a reference may have nothing."""
    if not question.scale or question.scale.is_bounded or not variant.is_reference:
        return True
    return supplied.history is not None and variant.needs_base_rates
