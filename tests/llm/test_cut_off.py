"""Replies that end at the token limit."""

import pytest

from foresay.domain.reply import StopReason
from foresay.llm.chat import ChatRequest
from foresay.llm.providers.claude import Claude
from foresay.llm.providers.connection import Connection
from foresay.llm.providers.openai_compatible import OpenAICompatible
from foresay.runtime.deadline import Deadline
from foresay.services.http import Http
from tests.fakes.models import KEY, Said


@pytest.mark.parametrize("variant", ["opus_47", "gpt52"])
@pytest.mark.parametrize(("stop", "cut_off"), [("end_turn", False), ("max_tokens", True)])
def test_the_last_number_of_a_cut_off_reply_is_not_trusted(forecast, keys, world, variant, stop, cut_off):
    keys("anthropic", "openai")
    # Cut off, "0.3" may be the start of "0.39", so the outcome is filled in from what the others leave.
    world.models.answer = lambda asked: Said("A: 0.5\nB: 0.1\nC: 0.3", stop)
    event = {"title": "Who will win the cup?", "outcomes": ["A", "B", "C"], "shape": "one_wins"}
    made = forecast(event, variant).forecast

    assert ("partial_reply" in made.reasons) is cut_off
    assert (made.probabilities["C"] == pytest.approx(0.4)) is cut_off


@pytest.mark.parametrize(
    ("model", "stop", "expected"),
    [
        ("claude-opus-4-7", "end_turn", StopReason.DONE),
        ("claude-opus-4-7", "max_tokens", StopReason.CUT_OFF),
        ("claude-opus-4-7", "model_context_window_exceeded", StopReason.CUT_OFF),
        ("gpt-5.2", "end_turn", StopReason.DONE),
        ("gpt-5.2", "max_tokens", StopReason.CUT_OFF),
    ],
)
def test_each_client_reports_a_cut_off_reply(world, model, stop, expected):
    world.models.answer = lambda asked: Said("0.3", stop)
    client = OpenAICompatible(Connection(Http(), "openai", f"{world.url}/openai/v1", KEY))
    if "claude" in model:
        client = Claude(Connection(Http(), "anthropic", f"{world.url}/anthropic", KEY))
    schema = {"type": "object", "properties": {}, "required": [], "additionalProperties": False}
    request = ChatRequest(
        model, "Forecast.", ({"role": "user", "content": "Will it rain?"},), schema, 2000, "low"
    )

    assert client.complete(request, Deadline(30)).stop is expected
