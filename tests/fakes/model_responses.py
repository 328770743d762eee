"""OpenAI's Responses API, as a translation to and from the fake's chat completions."""

from tests.fakes.server import Response

_REASONING = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}


def faults(body):
    """Yield each reason why OpenAI would answer 400, by its SDK's own list of fields."""
    from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming

    yield from (
        f"unknown parameter {name}" for name in body.keys() - ResponseCreateParamsNonStreaming.__annotations__
    )
    kinds = [item.get("type") for item in body["input"]]
    if "function_call" in kinds and "reasoning" in body and _REASONING not in body["input"]:
        yield "a function_call was provided without its required reasoning item"


def as_chat(body):
    messages = [{"role": "system", "content": body["instructions"]}] if "instructions" in body else []
    for item in body["input"]:
        kind = item.get("type", "message")
        if kind == "message":
            content = item["content"]
            text = content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
            messages.append({"role": item["role"], "content": text})
        elif kind == "function_call_output":
            messages.append({"role": "tool", "tool_call_id": item["call_id"], "content": item["output"]})
        elif kind == "function_call":
            if messages[-1]["role"] != "assistant":
                messages.append({"role": "assistant", "content": ""})
            function = {"name": item["name"], "arguments": item["arguments"]}
            call = {"id": item["call_id"], "type": "function", "function": function}
            messages[-1].setdefault("tool_calls", []).append(call)
    chat = {"model": body["model"], "messages": messages, "max_completion_tokens": body["max_output_tokens"]}
    if "text" in body:
        wanted = dict(body["text"]["format"])
        chat["response_format"] = {"type": wanted.pop("type"), "json_schema": wanted}
    if "tools" in body:
        functions = [{name: part for name, part in tool.items() if name != "type"} for tool in body["tools"]]
        chat["tools"] = [{"type": "function", "function": function} for function in functions]
    if "reasoning" in body:
        chat["reasoning_effort"] = body["reasoning"]["effort"]
    return chat | {name: body[name] for name in body.keys() & {"temperature"}}


def from_chat(reply, asked):
    if (
        reply.status != 200
        or not isinstance(reply.body, dict)
        or "prompt_tokens_details" not in (reply.body.get("usage") or {})
    ):
        return reply
    (choice,), counts = reply.body["choices"], reply.body["usage"]
    message = choice["message"]
    sealed = "reasoning.encrypted_content" in asked.get("include", ())
    output = [_REASONING if sealed else {"type": "reasoning", "id": "rs_1", "summary": []}]
    if message["refusal"]:
        output.append({"type": "message", "content": [{"type": "refusal", "refusal": message["refusal"]}]})
    elif message["content"]:
        output.append({"type": "message", "content": [{"type": "output_text", "text": message["content"]}]})
    for call in message.get("tool_calls", ()):
        output.append({"type": "function_call", "call_id": call["id"], **call["function"]})
    cut = {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    usage = {"input_tokens": counts["prompt_tokens"], "output_tokens": counts["completion_tokens"]}
    usage["total_tokens"] = counts.get("total_tokens", sum(usage.values()))
    usage["input_tokens_details"] = counts["prompt_tokens_details"]
    ending = cut if choice["finish_reason"] == "length" else {"status": "completed"}
    return Response({"object": "response", "error": None, "output": output, "usage": usage, **ending})
