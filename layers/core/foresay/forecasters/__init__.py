"""The built-in forecasters. Each has a function `forecast`, and a variant names it by its module.

They import only the public names, in `foresay` and `foresay.toolkit`, and this folder. So any of them can be
copied as the start of another.
"""

from collections.abc import Sequence
from typing import Self

from pydantic import model_validator

from foresay import Evidence, Prediction, Question, ServiceError, Variant
from foresay.toolkit import Priors, space_of


class ReferenceSettings(Variant):
    """The settings of a forecaster that asks no model and searches nothing."""

    @model_validator(mode="after")
    def _is_free(self) -> Self:
        if self.model or self.search != "none":
            raise ValueError(
                f"forecaster: {self.forecaster} asks no model, so it takes no model and no search"
            )
        return self


class NoHistorySettings(ReferenceSettings):
    """The settings of a reference that does not read base rates either."""

    needs_base_rates = False


def prior_of(question: Question, figures: Sequence[Evidence]) -> Prediction:
    """Return the answer that these figures give with no model, or raise if they give none."""
    prior = space_of(Priors.of(question, figures)).prior()
    if not prior:
        raise ServiceError("there are no bounds, and no history that was published by the cutoff")
    return prior
