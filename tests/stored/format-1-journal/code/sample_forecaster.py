def forecast(question, ctx):
    p = float(ctx.generate(f"Give the chance that the Otters win: {question.title}").text)
    return {"Otters": p, "Kites": 1 - p}
