"""`baseline`: the price made coherent, else the rate of similar questions. It is every variant's fallback."""

from dataclasses import replace

from foresay.domain.evidence import EvidenceKind
from foresay.domain.prediction import Prediction
from foresay.domain.question import Question
from foresay.forecasting.context import Context
from foresay.forecasting.priors import Priors


def forecast(question: Question, ctx: Context) -> Prediction:
    """Answer from the price and the base rate, with no model and no search."""
    return from_priors(Priors.of(question, ctx.figures))


def from_priors(priors: Priors) -> Prediction:
    """Return the baseline's answer, with the figures that it rests on."""
    labels = priors.question.labels
    base_rate = None if len(priors.prices) == len(labels) else priors.base_rate
    if priors.price:
        rationale = "The market price, made coherent."
    elif base_rate and base_rate.kind is EvidenceKind.SERIES_PRIOR:
        rationale = base_rate.text
    elif base_rate:
        rationale = f"The rate at which {base_rate.text} resolved."
    else:
        rationale = f"With no price and no history, the prior for its shape ({priors.shape.describe()})."
    used = list(filter(None, (priors.price, base_rate)))
    return Prediction(dict(zip(labels, priors.baseline(), strict=True)), rationale, evidence=used, as_is=True)


def in_place_of_a_model(priors: Priors) -> Prediction:
    """Return the baseline's answer for a question whose price makes a model's not worth buying."""
    answer = from_priors(priors)
    return replace(answer, rationale=f"{answer.rationale} A model would not change it, so none was asked.")
