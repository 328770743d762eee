"""Reads requests to OpenAI's chat and Responses APIs and Anthropic's Messages, and writes the replies.

A stream is the whole reply sent as events, since the journal stores only whole replies.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from foresay.domain.errors import InputError
from foresay.domain.reply import Reply, StopReason, ToolCall
from foresay.llm.chat import Tool

Json = dict[str, Any]
_NOT_SHOWN = ("thinking", "redacted_thinking", "reasoning", "tool_use", "tool_result")


@dataclass(frozen=True, slots=True)
class Turn:
    """One message: its text, the tools that it calls, or the call whose result it is."""

    role: str
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    result_of: str = ""


@dataclass
class ModelRequest:
    """What a bot asked of a model, in the same form for every API."""

    turns: list[Turn]
    schema: Json | None = None
    tools: list[Tool] = field(default_factory=list)
    wants_json: bool = False
    searches: bool = False
    """True if it offered the vendor's own search tool."""


@dataclass(frozen=True, slots=True)
class Api:
    """One vendor's form: how its request is read, and how a reply is written whole and as a stream."""

    read: Callable[[Json], ModelRequest]
    write: Callable[[Sequence[Reply], str, str], Json]
    """It takes the replies, the model that was asked for, and an id."""
    events: Callable[[Json], Iterator[Json]]


def _text(content: Any) -> str:
    if not isinstance(content, list):
        return str(content or "")
    for block in content:
        if "text" not in block and block["type"] not in _NOT_SHOWN:
            raise InputError(
                f"the gateway passes on only text, and not a block of the type {block['type']!r:.60}"
            )
    return "\n".join(block["text"] for block in content if "text" in block)


def _with_tools(request: ModelRequest, body: Json) -> ModelRequest:
    """Add a body's tools. One that the vendor would run is served if it searches, and else refused."""
    request.searches = body.get("web_search_options") is not None or bool(body.get("plugins"))
    for offered in body.get("tools") or ():
        tool, kind = offered.get("function", offered), offered.get("type") or "custom"
        if "web_search" in kind:
            request.searches = True
        elif kind in ("function", "custom"):
            schema = (
                tool.get("input_schema") or tool.get("parameters") or {"type": "object", "properties": {}}
            )
            request.tools.append(
                {"name": tool["name"], "description": tool.get("description") or "", "input_schema": schema}
            )
        else:
            raise InputError(f"the vendor's tool {kind!r:.60} would pass neither the cutoff nor the cap")
    return request


def _call(call_id: str, function: Json) -> ToolCall:
    return ToolCall(call_id, function["name"], json.loads(function["arguments"] or "{}"))


def _read_chat(body: Json) -> ModelRequest:
    turns = [
        Turn(
            message["role"],
            _text(message.get("content")),
            tuple(_call(call["id"], call["function"]) for call in message.get("tool_calls") or ()),
            message.get("tool_call_id") or "",
        )
        for message in body["messages"]
    ]
    form = body.get("response_format") or {}
    schema = form.get("json_schema", {}).get("schema")
    return _with_tools(ModelRequest(turns, schema, wants_json=form.get("type") == "json_object"), body)


def _write_chat(replies: Sequence[Reply], model: str, reply_id: str) -> Json:
    choices = []
    for index, reply in enumerate(replies):
        calls = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": json.dumps(call.arguments)},
            }
            for call in reply.tool_calls
        ]
        reason = "length" if reply.stop is StopReason.CUT_OFF else "stop" if reply.whole else "content_filter"
        message = {"role": "assistant", "content": reply.text} | ({"tool_calls": calls} if calls else {})
        choices.append(
            {"index": index, "message": message, "finish_reason": "tool_calls" if calls else reason}
        )
    read, written = replies[0].input_tokens, sum(reply.output_tokens for reply in replies)
    usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
    return {
        "id": reply_id,
        "object": "chat.completion",
        "created": 1,
        "model": model,
        "choices": choices,
        "usage": usage,
    }


def _chat_events(whole: Json) -> Iterator[Json]:
    chunk = whole | {"object": "chat.completion.chunk", "usage": None}
    for choice in whole["choices"]:
        message, at = choice["message"], {"index": choice["index"]}
        calls = [call | {"index": index} for index, call in enumerate(message.get("tool_calls", ()))]
        yield chunk | {
            "choices": [
                at | {"delta": message | ({"tool_calls": calls} if calls else {}), "finish_reason": None}
            ]
        }
        yield chunk | {
            "choices": [at | {"delta": {}, "finish_reason": choice["finish_reason"]}],
            "usage": whole["usage"],
        }


def _read_responses(body: Json) -> ModelRequest:
    items = [{"role": "user", "content": body["input"]}] if isinstance(body["input"], str) else body["input"]
    turns = [Turn("system", body["instructions"])] if body.get("instructions") else []
    for item in items:
        if item.get("type") == "function_call":
            # One turn's text and calls arrive as several items.
            earlier = turns.pop() if turns and turns[-1].role == "assistant" else Turn("assistant")
            turns.append(Turn("assistant", earlier.text, (*earlier.calls, _call(item["call_id"], item))))
        elif item.get("type") == "function_call_output":
            turns.append(Turn("tool", _text(item["output"]), result_of=item["call_id"]))
        elif item.get("type") != "reasoning":
            turns.append(Turn(item["role"], _text(item["content"])))
    form = (body.get("text") or {}).get("format") or {}
    return _with_tools(
        ModelRequest(turns, form.get("schema"), wants_json=form.get("type") == "json_object"), body
    )


def _write_responses(replies: Sequence[Reply], model: str, reply_id: str) -> Json:
    [reply] = replies
    part = {"type": "output_text", "text": reply.text, "annotations": []}
    message = {
        "type": "message",
        "id": f"msg_{reply_id}",
        "role": "assistant",
        "status": "completed",
        "content": [part],
    }
    calls = [
        {"type": "function_call", "id": f"fc_{call.id}", "call_id": call.id, "status": "completed"}
        | {"name": call.name, "arguments": json.dumps(call.arguments)}
        for call in reply.tool_calls
    ]
    usage = {
        "input_tokens": reply.input_tokens,
        "output_tokens": reply.output_tokens,
        "total_tokens": reply.input_tokens + reply.output_tokens,
        "input_tokens_details": {"cached_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 0},
    }
    return {
        "id": reply_id,
        "object": "response",
        "created_at": 1,
        "model": model,
        "status": "completed" if reply.whole else "incomplete",
        "incomplete_details": None if reply.whole else {"reason": "max_output_tokens"},
        "output": [*([message] if reply.text or not calls else []), *calls],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": usage,
    }


def _responses_events(whole: Json) -> Iterator[Json]:
    events: list[tuple[str, Json]] = [
        ("created", {"response": whole | {"status": "in_progress", "output": []}})
    ]
    for index, item in enumerate(whole["output"]):
        at = {"output_index": index, "item_id": item["id"]}
        if item["type"] == "message":
            part, at = item["content"][0], at | {"content_index": 0, "logprobs": []}
            events += [
                ("output_item.added", at | {"item": item | {"content": []}}),
                ("content_part.added", at | {"part": part | {"text": ""}}),
                ("output_text.delta", at | {"delta": part["text"]}),
                ("output_text.done", at | {"text": part["text"]}),
                ("content_part.done", at | {"part": part}),
            ]
        else:
            events += [
                ("output_item.added", at | {"item": item | {"arguments": ""}}),
                ("function_call_arguments.delta", at | {"delta": item["arguments"]}),
                ("function_call_arguments.done", at | {"name": item["name"], "arguments": item["arguments"]}),
            ]
        events.append(("output_item.done", at | {"item": item}))
    for number, (kind, fields) in enumerate([*events, (whole["status"], {"response": whole})]):
        yield {"type": f"response.{kind}", "sequence_number": number, **fields}


def _read_messages(body: Json) -> ModelRequest:
    turns = [Turn("system", _text(body.get("system")))]
    for message in body["messages"]:
        blocks = message["content"] if isinstance(message["content"], list) else []
        results = [block for block in blocks if block["type"] == "tool_result"]
        turns += [
            Turn("tool", _text(block.get("content")), result_of=block["tool_use_id"]) for block in results
        ]
        calls = tuple(
            ToolCall(each["id"], each["name"], each["input"]) for each in blocks if each["type"] == "tool_use"
        )
        text = _text(message["content"])
        turns += [Turn(message["role"], text, calls)] if text or not results else []
    form = (body.get("output_config") or {}).get("format") or body.get("output_format") or {}
    return _with_tools(ModelRequest(turns, form.get("schema")), body)


def _write_messages(replies: Sequence[Reply], model: str, reply_id: str) -> Json:
    [reply] = replies
    calls = [
        {"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments}
        for call in reply.tool_calls
    ]
    reason = "max_tokens" if reply.stop is StopReason.CUT_OFF else "end_turn" if reply.whole else "refusal"
    return {
        "id": reply_id,
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": [*([{"type": "text", "text": reply.text}] if reply.text or not calls else []), *calls],
        "stop_reason": "tool_use" if calls else reason,
        "stop_sequence": None,
        "usage": {"input_tokens": reply.input_tokens, "output_tokens": reply.output_tokens},
    }


def _messages_events(whole: Json) -> Iterator[Json]:
    yield {"type": "message_start", "message": whole | {"content": [], "stop_reason": None}}
    for index, block in enumerate(whole["content"]):
        empty: Json = {"text": ""} if block["type"] == "text" else {"input": {}}
        if block["type"] == "text":
            delta = {"type": "text_delta", "text": block["text"]}
        else:
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": ending, "usage": whole["usage"]}
    yield {"type": "message_stop"}


APIS = {
    "completions": Api(_read_chat, _write_chat, _chat_events),
    "responses": Api(_read_responses, _write_responses, _responses_events),
    "messages": Api(_read_messages, _write_messages, _messages_events),
}
"""By the last part of the path."""


def as_stream(api: Api, whole: Json) -> str:
    """Return a reply as server-sent events."""
    events = [
        (f"event: {each['type']}\n" if "type" in each else "") + f"data: {json.dumps(each)}\n\n"
        for each in api.events(whole)
    ]
    return "".join(events) + "data: [DONE]\n\n" * ("choices" in whole)
