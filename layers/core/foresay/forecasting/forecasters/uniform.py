"""`uniform`: the forecast of someone who knows nothing."""

from foresay.domain.prediction import Prediction
from foresay.domain.question import Question
from foresay.forecasting.context import Context


def forecast(question: Question, ctx: Context) -> Prediction:
    """Give each of n outcomes the probability 1/n."""
    return Prediction(
        dict.fromkeys(question.labels, 1 / len(question.labels)), "1/n.", evidence=[], as_is=True
    )
