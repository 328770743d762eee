"""What the model vendors charge, and which requests they refuse.

The shape of a request is checked against the parameter types of the vendor's own SDK. The prices and
the rules for each model come from the vendors' documentation, and never from Foresay's own table.
"""

import json
import math
import types
import typing
import zlib
from collections.abc import Iterable, Sequence
from functools import cache

from anthropic.types.message_create_params import MessageCreateParamsNonStreaming
from typing_extensions import get_type_hints, is_typeddict

PRICES = {
    "claude-opus-5-6": (4, 20),
    "claude-sonnet-5-6": (2, 10),
    "claude-fable-5-2": (8, 40),
    "claude-fable-5-1": (10, 50),
    "claude-opus-5-5": (4, 20),
    "claude-sonnet-5-5": (2, 10),
    "claude-haiku-5-5": (0.1, 0.5),
    "claude-opus-5": (5, 25),
    "claude-sonnet-5": (2, 10),
    "claude-opus-4-8": (5, 25),
    "claude-opus-4-7": (5, 25),
    "claude-opus-4-6": (5, 25),
    "claude-sonnet-4-6": (3, 15),
    "claude-haiku-4-5": (1, 5),
    "gpt-5.2": (1.75, 14),
    "gpt-5.4": (2.5, 15),
    "gpt-5.5": (5, 30),
    "gpt-5.6-sol": (5, 30),
    "gpt-5.6-luna": (0.2, 1.2),
    "google/gemini-3.1-pro-preview": (2, 12),
    "llama": (0, 0),
    "smollm2": (0, 0),
}
_ALWAYS_THINK = {"claude-opus-5-6", "claude-sonnet-5-6", "claude-opus-5-5"}
_ALWAYS_THINK |= {"claude-fable-5-2", "claude-fable-5-1"}
_THINK_BY_DEFAULT = _ALWAYS_THINK | {"claude-opus-5", "claude-sonnet-5"}
_UNSUPPORTED_KEYWORDS = {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"}
_UNSUPPORTED_KEYWORDS |= {"minLength", "maxLength", "maxItems", "nullable"}
_OWN_FIELDS = {"openrouter": {"provider", "usage", "reasoning"}, "local": {"top_k", "chat_template_kwargs"}}
_CACHE_READ = {"claude-opus-5-6": 0.05, "claude-opus-5-5": 0.05, "claude-fable-5-1": 0.025}
_SHORTEST_CACHED = dict.fromkeys(("claude-opus-5", "claude-opus-5-5", "claude-sonnet-5-5"), 512)
_SHORTEST_CACHED |= dict.fromkeys(("claude-haiku-5-5", "claude-fable-5-1"), 512)
_SHORTEST_CACHED |= dict.fromkeys(("claude-opus-4-8", "claude-sonnet-5", "claude-sonnet-4-6"), 1024)
_SHORTEST_CACHED |= {"claude-opus-4-7": 2048}


def price(model, input_tokens, output_tokens, *, cache_read=0, cache_write=0, batch=False):
    """Return what the vendor bills for a call, in micro-dollars. Cached tokens are part of the input."""
    factor = 5 if model == "claude-haiku-5-5" and input_tokens > 100_000 else 1
    cached = cache_read * _CACHE_READ.get(model, 0.1) + cache_write * 1.25
    read = input_tokens - cache_read - cache_write + cached
    return math.ceil(
        factor / (2 if batch else 1) * (read * PRICES[model][0] + output_tokens * PRICES[model][1])
    )


def shortest_cached(model):
    """Return the fewest tokens that the vendor will cache."""
    return 1024 if model.startswith("gpt") else _SHORTEST_CACHED.get(model, 4096)


def bills_cache_writes(model):
    """Tell whether the vendor charges more for the tokens that it writes to its cache."""
    return model.startswith(("claude", "gpt-5.6"))


def claude_thinks(body):
    """Tell whether a request to Anthropic spends tokens on thinking."""
    if "thinking" in body:
        return body["thinking"]["type"] != "disabled"
    return body["model"] in _THINK_BY_DEFAULT


def anthropic_faults(body):
    """Yield each reason why Anthropic would answer 400 to a request."""
    wrong_types = list(type_faults(body, MessageCreateParamsNonStreaming))
    if wrong_types:
        yield from wrong_types
        return
    model, config = body["model"], body.get("output_config", {})
    thinking = body.get("thinking", {}).get("type")
    is_4_5, is_4_6 = model.endswith("-4-5"), model.endswith("-4-6")
    if not body["messages"]:
        yield "messages: at least one is required"
    elif body["messages"][-1]["role"] == "assistant" and not is_4_5:
        yield "prefill is not supported"
    if thinking == "enabled" and not (is_4_5 or is_4_6):
        yield "budget_tokens is not supported"
    if thinking == "disabled" and model in _ALWAYS_THINK:
        yield "thinking cannot be disabled"
    if is_4_5 and (thinking == "adaptive" or config.get("effort")):
        yield "this model has no adaptive thinking and no effort setting"
    if is_4_6 and config.get("effort") == "xhigh":
        yield "effort xhigh is not supported"
    if not 1 <= body["max_tokens"] <= (64_000 if is_4_5 else 128_000):
        yield "max_tokens is out of range"
    if config.get("format"):
        yield from schema_faults(config["format"]["schema"], all_required=False)
    yield from _tool_use_faults(body)


def thinking_before(blocks):
    """Return the signed thinking block that opens a turn with these blocks."""
    signature = zlib.crc32(json.dumps([block.get("id") for block in blocks]).encode())
    return {"type": "thinking", "thinking": "", "signature": str(signature)}


def _tool_use_faults(body):
    """Yield what Anthropic refuses in a conversation with tool calls."""
    awaited = []
    for at, turn in enumerate(body["messages"]):
        blocks = turn["content"] if isinstance(turn["content"], list) else []
        results = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        results_lead = all(block["type"] == "tool_result" for block in blocks[: len(results)])
        if sorted(results) != sorted(awaited) or not results_lead:
            yield f"messages.{at}: each tool_use must have its tool_result at the start of the next message"
        awaited = [block["id"] for block in blocks if block["type"] == "tool_use"]
        if awaited and claude_thinks(body) and blocks[0] != thinking_before(blocks[1:]):
            yield f"messages.{at}: thinking blocks cannot be left out or modified"


def _function_call_faults(messages):
    """Yield what OpenAI refuses in a conversation with tool calls."""
    awaited = set()
    for message in messages:
        if message["role"] != "tool":
            if awaited:
                break
            awaited = {call["id"] for call in message.get("tool_calls", ())}
        elif message["tool_call_id"] in awaited:
            awaited.remove(message["tool_call_id"])
        else:
            yield "a message with role 'tool' must answer a preceding message with 'tool_calls'"
    if awaited:
        yield f"these tool_call_ids did not have response messages: {', '.join(sorted(awaited))}"


def openai_faults(body, service):
    """Yield each reason why OpenAI, OpenRouter or a local server would answer 400 to a request."""
    # Imported late, because it is slow and most tests never call these services.
    from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming

    own_fields = _OWN_FIELDS.get(service, ())
    body = {name: value for name, value in body.items() if name not in own_fields}
    wrong_types = list(type_faults(body, CompletionCreateParamsNonStreaming))
    if wrong_types:
        yield from wrong_types
        return
    if not body["messages"]:
        yield "messages: at least one is required"
    if service == "openai" and "max_tokens" in body:
        yield "max_tokens is not supported: use max_completion_tokens"
    if service == "openai" and body.get("temperature", 1) != 1 and body.get("reasoning_effort") != "none":
        yield "temperature is not supported while reasoning"
    if body.get("reasoning_effort") == "max" and body["model"].endswith(("gpt-5.2", "gpt-5.4", "gpt-5.5")):
        yield "reasoning_effort max is not supported"
    yield from _function_call_faults(body["messages"])
    wanted = body.get("response_format", {}).get("json_schema", {})
    if wanted.get("strict"):
        yield from schema_faults(wanted["schema"], all_required=True)


def schema_faults(schema, *, all_required):
    """Yield each part of a JSON schema that structured outputs do not support."""
    for keyword in _UNSUPPORTED_KEYWORDS & set(schema):
        yield f"schema: unsupported keyword {keyword}"
    properties = schema.get("properties", {})
    if schema.get("type") == "object" and schema.get("additionalProperties") is not False:
        yield "objects need additionalProperties: false"
    if all_required and set(schema.get("required", ())) != set(properties):
        yield "every property must be required"
    parts = [*properties.values(), *schema.get("$defs", {}).values()]
    parts += [*schema.get("anyOf", ()), *schema.get("allOf", ())]
    if "items" in schema:
        parts.append(schema["items"])
    for part in parts:
        yield from schema_faults(part, all_required=all_required)


def type_faults(value, expected, path="body"):
    """Yield each place where a JSON value does not fit one of an SDK's parameter types."""
    origin, arguments = typing.get_origin(expected), typing.get_args(expected)
    if origin in (typing.Required, typing.NotRequired, typing.Annotated):
        yield from type_faults(value, arguments[0], path)
    elif origin in (typing.Union, types.UnionType):
        if all(any(type_faults(value, option, path)) for option in arguments):
            yield f"{path}: fits none of the allowed types"
    elif is_typeddict(expected) and isinstance(value, dict):
        yield from _field_faults(value, _fields(expected), path)
    elif origin in (list, Iterable, Sequence) and isinstance(value, list):
        for position, item in enumerate(value):
            yield from type_faults(item, arguments[0], f"{path}.{position}")
    elif not _is_instance(value, expected):
        yield f"{path}: {value!r:.80} is not allowed"


def _is_instance(value, expected):
    origin = typing.get_origin(expected)
    if origin is typing.Literal:
        return value in typing.get_args(expected)
    if expected in (object, typing.Any):
        return True
    if expected is float:
        return type(value) in (int, float)
    return type(value) is (origin or expected)


def _field_faults(value, fields, path):
    for name, expected in fields.items():
        if name in value:
            yield from type_faults(value[name], expected, f"{path}.{name}")
        elif typing.get_origin(expected) is typing.Required:
            yield f"{path}.{name}: field required"
    for name in value.keys() - fields.keys():
        yield f"{path}.{name}: extra inputs are not permitted"


@cache
def _fields(typed_dict):
    return get_type_hints(typed_dict, include_extras=True)
