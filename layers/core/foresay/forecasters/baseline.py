"""`baseline`: the price made coherent, else the rate of similar questions. It is every variant's fallback."""

from foresay import Context, Prediction, Question, takes
from foresay.forecasters import ReferenceSettings
from foresay.toolkit import Priors


@takes(ReferenceSettings)
def forecast(question: Question, ctx: Context) -> Prediction:
    """Answer from the price and the base rate, with no model and no search."""
    return Priors.of(question, ctx.figures).prediction()
