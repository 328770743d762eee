"""Writes requests for OpenAI's Responses API, and reads its replies.

From GPT-5.4 on, only this API takes tools together with reasoning. Conversations are kept in the form of chat
completions, so a request has the same digest whichever API carries it.
"""

import json
from collections.abc import Iterator
from typing import Any

from foresay.domain.reply import Message, StopReason, ToolCall
from foresay.domain.text import well_formed_json
from foresay.llm.chat import ChatRequest, Completion, Usage

REASONING_ITEMS = "reasoning_items"
"""The field of an assistant's turn that holds its encrypted reasoning, to go back with tools' results."""
_STOPS = {"max_output_tokens": StopReason.CUT_OFF, "content_filter": StopReason.REFUSED}


def response_parameters(chat: ChatRequest) -> dict[str, Any]:
    """Return the body of a request for a response. OpenAI is asked not to keep it."""
    items = [item for turn in chat.messages for item in _items(turn)]
    body = {
        "model": chat.model,
        "input": items,
        "max_output_tokens": max(16, chat.max_tokens),
        "store": False,
    }
    if chat.system:
        body["instructions"] = chat.system
    if chat.schema:
        body["text"] = {
            "format": {"type": "json_schema", "name": "reply", "strict": True, "schema": chat.schema}
        }
    if chat.tools:
        body["tools"] = [
            {"type": "function", "name": tool["name"], "description": tool.get("description", "")}
            | {"parameters": tool["input_schema"], "strict": False}
            for tool in chat.tools
        ]
    if chat.effort:
        body["reasoning"] = {"effort": chat.effort}
    if chat.effort and chat.tools:
        body["include"] = ["reasoning.encrypted_content"]
    if chat.temperature is not None:
        body["temperature"] = chat.temperature
    return body


def _items(turn: Message) -> Iterator[dict[str, Any]]:
    content = turn["content"]
    if turn["role"] == "tool":
        yield {"type": "function_call_output", "call_id": turn["tool_call_id"], "output": content}
        return
    yield from (item for item in turn.get(REASONING_ITEMS) or () if item["type"] == "reasoning")
    if content:
        parts = content if isinstance(content, str) else [_part(each, turn["role"]) for each in content]
        yield {"role": turn["role"], "content": parts}
    for call in turn.get("tool_calls") or ():
        function = call["function"]
        yield {"type": "function_call", "call_id": call["id"]} | {
            name: function[name] for name in ("name", "arguments")
        }


def _part(part: dict[str, Any], role: str) -> dict[str, Any]:
    if part["type"] == "image_url":
        image = part["image_url"]
        return {"type": "input_image", "image_url": image["url"], "detail": image.get("detail", "auto")}
    if part["type"] == "file":
        return {"type": "input_file", **part["file"]}
    return {"type": "output_text" if role == "assistant" else "input_text", "text": part["text"]}


def read_response(reply: dict[str, Any]) -> Completion:
    """Read a completion from the body that the API returned."""
    output = well_formed_json(reply["output"])
    parts = [part for item in output if item["type"] == "message" for part in item["content"]]
    text = "".join(part.get("text") or part.get("refusal") or "" for part in parts)
    reason = str((reply.get("incomplete_details") or {}).get("reason") or reply["status"])
    stop = _STOPS.get(reason, StopReason.DONE if reason == "completed" else StopReason.RESEND)
    stop = StopReason.REFUSED if any(part["type"] == "refusal" for part in parts) else stop
    calls = [
        {
            "id": item["call_id"],
            "type": "function",
            "function": {name: item[name] for name in ("name", "arguments")},
        }
        for item in output
        if item["type"] == "function_call"
    ]
    reasoning = [item for item in output if item["type"] == "reasoning"]
    turn = (
        {"role": "assistant", "content": text, "tool_calls": calls, REASONING_ITEMS: reasoning}
        if calls
        else None
    )
    usage = read_usage(reply.get("usage"), "input_tokens", "output_tokens")
    return Completion(text, stop, reason, usage, tuple(map(read_tool_call, calls)), turn)


def read_usage(counts: dict[str, Any] | None, read: str, written: str) -> Usage | None:
    """Read the token counts of either of OpenAI's APIs, given its keys for the tokens read and written.

    Those read already include the cached ones.
    """
    if not counts:
        return None
    input_tokens, details = max(0, int(counts[read])), counts.get(f"{read}_details") or {}
    return Usage(
        input_tokens,
        # Some servers bill for thinking that only the total shows.
        max(0, int(counts[written]), int(counts.get("total_tokens") or 0) - input_tokens),
        float(counts.get("cost") or 0),
        cache_read_tokens=max(0, int(details.get("cached_tokens") or 0)),
        cache_write_tokens=max(0, int(details.get("cache_write_tokens") or 0)),
    )


def read_tool_call(call: dict[str, Any]) -> ToolCall:
    """Read a tool call. Arguments that are not a JSON object are read as none."""
    try:
        arguments = dict(well_formed_json(json.loads(call["function"]["arguments"])))
    except (ValueError, TypeError):
        arguments = {}
    return ToolCall(str(call["id"]), str(call["function"]["name"]), arguments)
