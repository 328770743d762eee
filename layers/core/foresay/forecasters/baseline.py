"""`baseline`: the price made coherent, else the rate of similar questions. It is every variant's fallback."""

from foresay import Context, Prediction, Question, takes
from foresay.forecasters import ReferenceSettings, prior_of


@takes(ReferenceSettings)
def forecast(question: Question, ctx: Context) -> Prediction:
    """Answer from the price, the base rate or the history, with no model and no search."""
    return prior_of(question, ctx.figures)
