"""A fixture for trying the context as a user's forecaster does."""

from pathlib import Path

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

        name = register_function(forecaster, "asking")
        Path("asking.toml").write_text(f'forecaster = "{name}"\n{settings}')
        trace = forecast(event, "asking.toml", **options)
        return next(iter(answers), None), trace

    return run
