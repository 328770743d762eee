import re

import foresay


def forecast(question: foresay.Question, ctx: foresay.Context) -> foresay.Prediction:
    news = "\n\n".join(page.text for page in ctx.search(question.title))
    reply = ctx.generate(
        f"Today is {ctx.today:%F}.\n\nNews:\n{news}\n\n"
        f"Question: {question.title}\nRules: {question.rules}\n\n"
        "Reason briefly. End with the probability of Yes, as a decimal such as 0.35."
    )
    model = float(re.findall(r"[01]\.\d+", reply.text)[-1])
    weight = ctx.variant.options["weight"]
    p = weight * model + (1 - weight) * ctx.prior["Yes"]
    return foresay.Prediction({"Yes": p, "No": 1 - p}, rationale=reply.text)
