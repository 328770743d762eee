import pytest

from foresay.forecasting.registry import register_function
from tests.samples import MATCH


@pytest.fixture
def ask(forecast):
    """Run a function of the context as a forecaster, and give what it returned and the trace."""

    def run(function, settings="", event=MATCH, **options):
        answers = []

        def forecaster(question, ctx):
            answers.append(function(ctx))
            return ctx.prior

        with open("asking.toml", "w") as file:
            file.write(f'forecaster = "{register_function(forecaster, "asking")}"\n{settings}')
        trace = forecast(event, "asking.toml", **options)
        return next(iter(answers), None), trace

    return run
