"""A user's forecaster, which the tests run here and build into the layer."""

import foresay


def forecast(question: foresay.Question, ctx: foresay.Context) -> foresay.Prediction:
    news = "\n".join(item.text for item in ctx.search(question.title))
    p = float(ctx.generate(f"It is {ctx.today:%F}. {question.title}\n{news}").text)
    return foresay.Prediction({"Yes": p, "No": 1 - p}, rationale="From the news.")
