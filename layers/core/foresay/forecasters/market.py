"""`market`: the price untouched. It is the crowd that forecasts are scored against."""

from foresay import Context, Prediction, Question, takes
from foresay.forecasters import NoHistorySettings, prior_of
from foresay.toolkit import EvidenceKind


@takes(NoHistorySettings)
def forecast(question: Question, ctx: Context) -> Prediction:
    """Give each outcome the midpoint of its order book, however wide, or 1/n if it has no price."""
    if question.scale:
        return prior_of(question, [])
    quoted = [item for item in ctx.figures if item.kind is EvidenceKind.PRICE]
    price, even = quoted[0].values if quoted else {}, 1 / len(question.labels)
    return Prediction(
        {label: price.get(label, even) for label in question.labels},
        "The market price." if price else "1/n.",
        evidence=quoted,
        as_is=True,
    )
