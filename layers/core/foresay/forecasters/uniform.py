"""`uniform`: the forecast of someone who knows nothing."""

from foresay import Context, Prediction, Question, takes
from foresay.forecasters import NoHistorySettings, prior_of


@takes(NoHistorySettings)
def forecast(question: Question, ctx: Context) -> Prediction:
    """Give each of n outcomes the probability 1/n, or a number an even spread between its bounds."""
    if question.scale:
        return prior_of(question, [])
    return Prediction(
        dict.fromkeys(question.labels, 1 / len(question.labels)), "1/n.", evidence=[], as_is=True
    )
