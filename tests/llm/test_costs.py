"""What a model call is booked at."""

import pytest

from foresay.llm.models import ModelTable
from tests.fakes.model_rules import price
from tests.fakes.server import Response
from tests.samples import MATCH

ANSWER = '{"Otters": 0.6, "Kites": 0.4}'


@pytest.fixture
def cost_of(forecast, keys, world):
    """Return the cost of a forecast whose one model call gets the given reply."""

    def cost(model, reply):
        keys("anthropic", "openrouter")
        world.models.answer = lambda asked: Response(reply)
        made = forecast(MATCH, f"opus_47:model={model}").forecast
        assert made.status == "ok"
        return made.cost_micros

    return cost


def claude_reply(**usage):
    return {"content": [{"type": "text", "text": ANSWER}], "stop_reason": "end_turn", "usage": usage}


@pytest.mark.parametrize("model", ModelTable(dict).all)
def test_every_model_is_booked_at_what_its_vendor_bills(forecast, keys, world, model):
    keys("anthropic", "openai", "openrouter")
    made = forecast(MATCH, f"opus_47:model={model}").forecast

    assert made.status == "ok"
    assert made.cost_micros == world.models.bill > 0


@pytest.mark.parametrize(
    ("model", "input_tokens", "micros"),
    [
        ("claude-haiku-5-5", 100_000, 10_500),
        ("claude-haiku-5-5", 100_010, 52_505),
        ("claude-sonnet-5", 100_010, 210_020),
    ],
)
def test_a_long_prompt_costs_more_on_a_model_that_charges_for_it(cost_of, model, input_tokens, micros):
    reply = claude_reply(input_tokens=input_tokens, output_tokens=1000)

    assert cost_of(model, reply) == micros == price(model, input_tokens, 1000)


@pytest.mark.parametrize(
    ("model", "kind", "micros"),
    [
        ("claude-opus-4-7", "cache_read_input_tokens", 500 + 1000 + 250),
        ("claude-opus-4-7", "cache_creation_input_tokens", 500 + 12_500 + 250),
        ("claude-opus-5-5", "cache_read_input_tokens", 400 + 400 + 200),
    ],
)
def test_cached_tokens_are_booked_at_their_own_prices(cost_of, model, kind, micros):
    assert cost_of(model, claude_reply(input_tokens=100, output_tokens=10, **{kind: 2000})) == micros


@pytest.mark.parametrize(("reported_usd", "micros"), [(0.015625, 15_625), (0.0001, 3200), (None, 3200)])
def test_openrouter_is_booked_at_its_reported_cost_unless_that_is_only_a_fee(cost_of, reported_usd, micros):
    reply = {
        "choices": [{"message": {"content": ANSWER}, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 1000, "completion_tokens": 100, "cost": reported_usd},
    }

    assert cost_of("google/gemini-3.1-pro-preview", reply) == micros
