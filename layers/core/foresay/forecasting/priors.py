"""Works out what to believe from a question's price and base rate alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from foresay.domain.evidence import Evidence, EvidenceKind
from foresay.domain.question import Question
from foresay.domain.shape import Shape
from foresay.forecasting.coherence import fill_missing, project, project_known, shape_given


@dataclass(frozen=True, slots=True)
class Priors:
    """A question's admitted prices and base rates, which a forecast starts from and falls back to."""

    question: Question
    price: Evidence | None = None
    base_rate: Evidence | None = None

    @classmethod
    def of(cls, question: Question, figures: Sequence[Evidence]) -> "Priors":
        """Return the priors that a context's figures give."""
        by_kind = {item.kind: item for item in figures}
        return cls(question, by_kind.get(EvidenceKind.PRICE), by_kind.get(EvidenceKind.BASE_RATE))

    @property
    def figures(self) -> list[Evidence]:
        """Whichever of the price and the base rate there are."""
        return list(filter(None, (self.price, self.base_rate)))

    @property
    def prices(self) -> dict[int, float]:
        """The market prices, keyed by the outcome's position."""
        return self.by_position(self.price.best_values) if self.price else {}

    @property
    def shape(self) -> Shape:
        """The question's shape, loosened if the prices contradict it."""
        return shape_given(self.question, self.price.best_values if self.price else {})

    def by_position(self, by_label: Mapping[str, float]) -> dict[int, float]:
        """Key values by the outcome's position instead of by its label."""
        return {at: by_label[label] for at, label in enumerate(self.question.labels) if label in by_label}

    def completed(self, known: Mapping[int, float]) -> list[float]:
        """Fill in the outcomes that `known` lacks: at their price, if any, or else from what remains."""
        return fill_missing({**self.prices, **known}, self.expected(), self.shape)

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
