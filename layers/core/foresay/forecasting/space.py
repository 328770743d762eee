"""The map of the core types, and the seam between the kinds of question.

Question + Cutoff → forecaster(question, ctx) → Prediction → Forecast + Trace → Row → a loss → a verdict

Space   = Outcomes (labels and a shape) | Values (a `Scale`)             this file
Belief  = probabilities by label        | `Distribution`                 domain/prediction.py
Truth   = results by label              | a value, or past a bound       `Resolution`, domain/question.py
Rule    = a loss for each row; after it, the kind no longer matters      `RULES`, scoring/columns.py
Venue   = somewhere that wants live forecasts, all served by one loop    live/venue.py
Context = a forecaster's only way to the world                           forecasting/context.py
"""

from typing import Any, Protocol

from foresay.domain.prediction import Prediction
from foresay.forecasting.outcomes import Outcomes
from foresay.forecasting.priors import Belief, Coherent, Priors
from foresay.forecasting.values import Values
from foresay.research.attempt import Attempt


class Space(Protocol):
    """The answers that a question can have. The harness asks it whatever depends on the question's kind."""

    def check(self, belief: Any) -> Belief:
        """Return what a forecaster gave as a belief of this kind, or raise a `ValueError` that names it."""

    def prior(self) -> Prediction | None:
        """Return the answer that needs no model, or None if there is nothing to base one on."""

    def cohere(self, prediction: Prediction, attempt: Attempt) -> Coherent | None:
        """Return a checked belief as it is stored, or None, with the reason logged, if it cannot be used."""


def space_of(priors: Priors) -> Space:
    """Return a question's space."""
    scale = priors.question.scale
    return Values(scale, priors) if scale else Outcomes(priors)
