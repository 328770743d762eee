"""Works out what to believe from a question's price and base rate alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from foresay.domain.distribution import Quantiles
from foresay.domain.evidence import Evidence, EvidenceKind
from foresay.domain.names import with_other_side
from foresay.domain.prediction import Prediction
from foresay.domain.question import Question
from foresay.domain.shape import Basis, Shape, ShapeKind, infer_shape, inferred_again
from foresay.forecasting.coherence import fill_missing, fit_prices, project

Belief = Mapping[str, float] | Quantiles


@dataclass(frozen=True, slots=True)
class Coherent:
    """A belief that fits its question, and what was changed to make it so."""

    belief: Belief
    shape: Shape | None = None
    repairs: tuple[str, ...] = ()
    uncalibrated: dict[str, float] | None = None
    is_prior: bool = False
    """True if it only repeats what the question's shape or bounds say."""


@dataclass(frozen=True)
class Priors:
    """A question's admitted prices and base rates, which a forecast starts from and falls back to."""

    question: Question
    price: Evidence | None = None
    base_rate: Evidence | None = None
    """The rate of similar questions, or a series prior."""
    history: Evidence | None = None
    """The past values of the number that is asked for."""

    @classmethod
    def of(cls, question: Question, figures: Sequence[Evidence]) -> "Priors":
        """Return the priors that a context's figures give."""
        by_kind = {item.kind: item for item in figures}
        base_rate = by_kind.get(EvidenceKind.SERIES_PRIOR) or by_kind.get(EvidenceKind.BASE_RATE)
        return cls(question, by_kind.get(EvidenceKind.PRICE), base_rate, by_kind.get(EvidenceKind.SERIES))

    @property
    def figures(self) -> list[Evidence]:
        """Whichever of the price, the base rate and the history there are."""
        return list(filter(None, (self.price, self.base_rate, self.history)))

    @property
    def prices(self) -> dict[int, float]:
        """The market prices, keyed by the outcome's position."""
        return self.by_position(self.price.best_values) if self.price else {}

    @cached_property
    def shape(self) -> Shape:
        """The question's shape by today's rules, whichever release stored the question."""
        return inferred_again(self.question.shape, self.question.title, self.question.labels)

    def by_position(self, by_label: Mapping[str, float]) -> dict[int, float]:
        """Key values by the outcome's position instead of by its label."""
        return {at: by_label[label] for at, label in enumerate(self.question.labels) if label in by_label}

    def _one_price_gives_both(self) -> bool:
        """Return whether one side's price gives the other's, which is what is left of 1."""
        question, shape = self.question, self.shape
        if shape.basis is Basis.FLAG and shape.limits_sum:
            # The flag does not say whether one of the two has to win, but "A vs B" does.
            shape = infer_shape(question.title, question.labels)
        return len(question.labels) == 2 and shape.kind is ShapeKind.ONE_WINS

    def completed(self, known: Mapping[int, float], shape: Shape) -> list[float]:
        """Fill in the outcomes that `known` lacks: at their price, if any, or else from what remains."""
        if len(known) == 1 and shape.is_two_way(len(self.question.labels)):
            return [*with_other_side(known, range(2)).values()]
        prices = {at: price for at, price in self.prices.items() if at not in known}
        room, priced = max(0.0, shape.winners - sum(known.values())), sum(prices.values())
        if shape.limits_sum and not shape.guessed and priced > room:
            # Otherwise the numbers that were given would be lowered to make room for these.
            prices = {at: price * room / priced for at, price in prices.items()}
        return fill_missing({**prices, **known}, self._expected(shape), shape)

    def baseline(self) -> list[float]:
        """Use the prices where there are any, and the base rate or the shape's prior elsewhere."""
        count, shape = len(self.question.labels), self.shape
        # Fitted first, so that a guess at an unpriced outcome never drags a real price.
        known = fit_prices(self.prices, count, shape)
        if len(known) == 1 and self._one_price_gives_both():
            return [*with_other_side(known, range(2)).values()]
        return project(fill_missing(known, self._expected(shape), shape), shape)

    def prediction(self) -> Prediction:
        """Return the baseline's answer, with the figures that it rests on."""
        labels = self.question.labels
        base_rate = None if len(self.prices) == len(labels) else self.base_rate
        if self.price:
            rationale = "The market price, made coherent."
        elif base_rate and base_rate.kind is EvidenceKind.SERIES_PRIOR:
            rationale = base_rate.text
        elif base_rate:
            rationale = f"The rate at which {base_rate.text} resolved."
        else:
            rationale = f"With no price and no history, the prior for its shape ({self.shape.describe()})."
        used = list(filter(None, (self.price, base_rate)))
        return Prediction(
            dict(zip(labels, self.baseline(), strict=True)), rationale, evidence=used, as_is=True
        )

    def in_place_of_a_model(self) -> Prediction:
        """Return the baseline's answer for a question whose price makes a model's not worth buying."""
        answer = self.prediction()
        return replace(
            answer, rationale=f"{answer.rationale} A model would not change it, so none was asked."
        )

    def _expected(self, shape: Shape) -> list[float]:
        """Return each outcome's base rate, or the shape's prior if there is no base rate."""
        labels = self.question.labels
        if self.base_rate:
            return [self.base_rate.values[label] for label in labels]
        return shape.prior(len(labels))
