"""The fake model services accept and refuse what the real ones do."""

import httpx
import pytest

from tests.fakes.models import KEY

USER, ASSISTANT = {"role": "user", "content": "Will it rain?"}, {"role": "assistant", "content": "Maybe."}
BLOCKS = {"role": "user", "content": [{"type": "text", "text": "A number, please."}]}
BOUNDED = {"type": "object", "properties": {"p": {"maximum": 1}}, "additionalProperties": False}


@pytest.fixture
def post(world):
    def send(service, **fields):
        path, body = "chat/completions", {"model": "gpt-5.2", "messages": [USER]}
        if service == "anthropic":
            path, body = "messages", {"model": "claude-opus-4-7", "messages": [USER], "max_tokens": 2000}
        headers = {"authorization": f"Bearer {KEY}", "anthropic-version": "2026-10-21"}
        return httpx.post(f"{world.url}/{service}/v1/{path}", json=body | fields, headers=headers, timeout=60)

    return send


@pytest.mark.parametrize("service", ["anthropic", "openai"])
def test_a_conversation_with_no_system_prompt_or_schema_gets_plain_text(post, world, service):
    reply = post(service, messages=[USER, ASSISTANT, BLOCKS]).json()
    text = (
        reply["content"][0]["text"] if service == "anthropic" else reply["choices"][0]["message"]["content"]
    )

    [asked] = world.models.asked
    assert (text, asked.system, asked.prompt) == ("0.7", "", "Will it rain?\nMaybe.\nA number, please.")


@pytest.mark.parametrize(
    "fields",
    [
        {"system": [{"type": "text", "text": "Forecast.", "cache_control": {"type": "ephemeral"}}]},
        {"stop_sequences": ["END"], "metadata": {"user_id": "someone"}},
        {"model": "claude-haiku-5-5", "thinking": {"type": "adaptive"}, "output_config": {"effort": "low"}},
        {"model": "claude-haiku-4-5", "thinking": {"type": "enabled", "budget_tokens": 1024}},
        {"model": "claude-haiku-4-5", "messages": [USER, ASSISTANT]},
    ],
)
def test_anthropic_accepts(post, fields):
    assert post("anthropic", **fields).status_code == 200


@pytest.mark.parametrize(
    ("service", "fields", "cause"),
    [
        ("anthropic", {"temperature": 1}, "temperature"),
        ("anthropic", {"max_tokens": "2000"}, "max_tokens"),
        ("anthropic", {"system": None}, "system"),
        ("anthropic", {"messages": []}, "at least one"),
        ("anthropic", {"messages": [{"role": "user"}]}, "messages.0"),
        ("anthropic", {"messages": [USER, ASSISTANT]}, "prefill"),
        ("anthropic", {"output_config": {"effort": "huge"}}, "effort"),
        ("anthropic", {"output_config": {"format": {"type": "json_schema", "schema": BOUNDED}}}, "maximum"),
        ("anthropic", {"thinking": {"type": "enabled", "budget_tokens": 1024}}, "budget_tokens"),
        ("anthropic", {"model": "claude-opus-5-6", "thinking": {"type": "disabled"}}, "disabled"),
        ("anthropic", {"model": "claude-opus-4-6", "output_config": {"effort": "xhigh"}}, "xhigh"),
        ("anthropic", {"model": "claude-haiku-4-5", "output_config": {"effort": "low"}}, "effort"),
        ("openai", {"max_tokens": 100}, "max_tokens"),
        ("openai", {"temperature": 0.2}, "temperature"),
        ("openai", {"system": "Forecast."}, "system"),
    ],
)
def test_a_request_that_the_vendor_refuses_is_refused(post, world, service, fields, cause):
    reply = post(service, **fields)

    assert (reply.status_code, world.models.bill) == (400, 0)
    assert cause in reply.json()["error"]["message"]
