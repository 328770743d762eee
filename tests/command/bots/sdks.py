"""Goes through the gateway with the vendors' own SDKs, and fails if any reply is not as they expect."""

import json

import anthropic
import openai

SCHEMA = {
    "type": "object",
    "properties": {"p_yes": {"type": "number"}},
    "required": ["p_yes"],
    "additionalProperties": False,
}
TOOL = {"name": "look", "description": "Look something up."}
ASK = [{"role": "user", "content": "Hello"}]
gpt, claude = openai.OpenAI(), anthropic.Anthropic()


def chat(stream, **options):
    if not stream:
        return gpt.chat.completions.create(model="gpt-4o", **options).choices[0].message
    with gpt.chat.completions.stream(model="gpt-4o", **options) as events:
        return events.get_final_completion().choices[0].message


def respond(stream, **options):
    if not stream:
        return gpt.responses.create(model="gpt-4o", **options)
    with gpt.responses.stream(model="gpt-4o", **options) as events:
        return events.get_final_response()


def message(stream, **options):
    if not stream:
        return claude.messages.create(model="claude-sonnet-5", max_tokens=99, **options)
    with claude.messages.stream(model="claude-sonnet-5", max_tokens=99, **options) as events:
        return events.get_final_message()


for stream in (False, True):
    form = {"name": "reply", "schema": SCHEMA}
    texts = [
        chat(
            stream,
            messages=ASK,
            temperature=0.3,
            response_format={"type": "json_schema", "json_schema": form},
        ).content,
        respond(stream, input="Hello", text={"format": {"type": "json_schema", **form}}).output_text,
        message(stream, messages=ASK, output_config={"format": {"type": "json_schema", "schema": SCHEMA}})
        .content[0]
        .text,
    ]
    assert all(0 <= json.loads(text)["p_yes"] <= 1 for text in texts)

    tools = [{"type": "function", "function": TOOL | {"parameters": SCHEMA, "strict": True}}]
    [call] = chat(stream, messages=ASK, tools=tools).tool_calls
    turns = [
        {"role": "assistant", "tool_calls": [call.model_dump()]},
        {"role": "tool", "tool_call_id": call.id, "content": "FOUND"},
    ]
    assert (call.function.arguments, chat(stream, messages=ASK + turns, tools=tools).content) == (
        '{"p_yes": 1}',
        "Seen.",
    )

    tools = [TOOL | {"type": "function", "parameters": SCHEMA}]
    first = respond(stream, input="Hello", tools=tools)
    result = {"type": "function_call_output", "call_id": first.output[-1].call_id, "output": "FOUND"}
    assert respond(stream, input=[result], tools=tools, previous_response_id=first.id).output_text == "Seen."

    tools = [TOOL | {"input_schema": SCHEMA}]
    call = message(stream, messages=ASK, tools=tools).content[-1]
    used = {"type": "tool_use", "id": call.id, "name": call.name, "input": call.input}
    result = {"type": "tool_result", "tool_use_id": call.id, "content": "FOUND"}
    turns = [{"role": "assistant", "content": [used]}, {"role": "user", "content": [result]}]
    assert message(stream, messages=ASK + turns, tools=tools).content[0].text == "Seen."

print(json.dumps({"probabilities": {"Yes": 0.25}}))  # noqa: T201
