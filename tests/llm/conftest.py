"""Ways to call a model directly, through the clients and the ledger."""

from dataclasses import replace

import pytest

from foresay.llm.calls import Prompt
from foresay.runtime.deadline import Deadline
from foresay.runtime.meter import Meter


@pytest.fixture
def prompt():
    def make(text="Will it rain?", **changes):
        return replace(
            Prompt("Forecast.", ({"role": "user", "content": text},), None, (), "low", 500), **changes
        )

    return make


@pytest.fixture
def send():
    def send_one(app, model, asked):
        return app.models.prepare(model, asked, 60).send(Meter(app.ledger, app.public_budget()), Deadline(60))

    return send_one
