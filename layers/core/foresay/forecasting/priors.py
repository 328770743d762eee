"""Makes the forecasts that need no model: uniform, market and baseline."""

from collections.abc import Mapping
from dataclasses import dataclass

from foresay.domain.evidence import Evidence
from foresay.domain.question import Question
from foresay.domain.shape import Shape
from foresay.forecasting.coherence import fill_missing, project, project_known, shape_given


@dataclass(frozen=True, slots=True)
class Priors:
    """A question's admitted prices and base rates, which a forecast starts from and falls back to."""

    question: Question
    price: Evidence | None = None
    base_rate: Evidence | None = None

    @property
    def prices(self) -> dict[int, float]:
        """The market prices, keyed by the outcome's position."""
        return self.by_position(self.price.values) if self.price else {}

    @property
    def shape(self) -> Shape:
        """The question's shape, loosened if the prices contradict it."""
        return shape_given(self.question, self.price.values if self.price else {})

    def by_position(self, by_label: Mapping[str, float]) -> dict[int, float]:
        """Key values by the outcome's position instead of by its label."""
        return {at: by_label[label] for at, label in enumerate(self.question.labels) if label in by_label}

    def uniform(self) -> list[float]:
        """Give every outcome the same probability, summing to 1."""
        return [1 / len(self.question.labels)] * len(self.question.labels)

    def market(self) -> list[float]:
        """Give each outcome its market price, or the uniform probability if it has none."""
        prices = self.prices
        return [prices.get(at, share) for at, share in enumerate(self.uniform())]

    def baseline(self) -> list[float]:
        """Use the prices where there are any and `expected` elsewhere, fitted to the shape."""
        prices, shape = self.prices, self.shape
        # Projected first, so that a guess at an unpriced outcome never drags a real price.
        partly_priced = 0 < len(prices) < len(self.question.labels)
        known = project_known(prices, shape) if partly_priced else prices
        return project(fill_missing(known, self.expected(), shape), shape)

    def expected(self) -> list[float]:
        """Return each outcome's base rate, or the shape's prior if there is no base rate."""
        labels = self.question.labels
        if self.base_rate:
            return [self.base_rate.values[label] for label in labels]
        return self.shape.prior(len(labels))
