"""The arena's onboarding check, which asks for a forecast as an OpenAI chat completion."""

import ast
import json
import re
from datetime import datetime
from typing import Any

from foresay.domain.errors import FieldError
from foresay.domain.forecast import Forecast

_TITLE = re.compile(r"outcome of the event:\s*(.+)")
_OUTCOMES = re.compile(r"possible outcomes:(.*?)(?:IMPORTANT CONSTRAINTS|\Z)", re.DOTALL)
_FIELD = re.compile(r"""\b(summary|url|title)=('(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*")""")
_MAX_SOURCES = 50


def event_from_chat(request: object) -> dict[str, Any]:
    """Extract a `/predict` body from the messages of a chat request."""
    messages = request.get("messages") if isinstance(request, dict) else None
    if not isinstance(messages, list):
        raise FieldError("messages", "expected a list of chat messages")
    text = "\n".join(_message_text(message) for message in messages if isinstance(message, dict))
    title, outcomes = _TITLE.search(text), _OUTCOMES.search(text)
    lines = [line.strip() for line in outcomes[1].split("\n")] if outcomes else []
    labels = [line[2:] for line in lines if line.startswith("- ")]
    if not title or not labels:
        raise FieldError(
            "messages",
            'expected a title after "outcome of the event:" and "- label" lines after "possible outcomes:"',
        )
    quoted = re.fullmatch(r"""["'“](.+)["'”]\.?""", title[1].strip())
    sources = [_parse_source(item) for item in text.split("SourceItem(")[1 : _MAX_SOURCES + 1]]
    return {"title": quoted[1] if quoted else title[1].strip(), "outcomes": labels, "sources": sources}


def completion(forecast: Forecast, now: datetime) -> dict[str, Any]:
    """Format a forecast as an OpenAI chat completion."""
    content = json.dumps({"rationale": forecast.rationale, "probabilities": forecast.probabilities})
    message = {"role": "assistant", "content": content}
    return {
        "id": f"chatcmpl-{forecast.trace_id}",
        "object": "chat.completion",
        "created": int(now.timestamp()),
        "model": "foresay",
        "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
        "status": forecast.status.value,
    }


def as_stream(reply: dict[str, Any]) -> str:
    """Format a completion as server-sent events.

    They are sent all at once, because Lambda behind a gateway cannot stream.
    """
    first = {"index": 0, "delta": reply["choices"][0]["message"], "finish_reason": None}
    last = {"index": 0, "delta": {}, "finish_reason": "stop"}
    chunk = reply | {"object": "chat.completion.chunk"}
    chunks = [json.dumps(chunk | {"choices": [choice]}) for choice in (first, last)]
    return "".join(f"data: {data}\n\n" for data in (*chunks, "[DONE]"))


def _message_text(message: dict[str, Any]) -> str:
    content = message.get("content")
    if isinstance(content, list):
        return "\n".join(str(part.get("text", "")) for part in content if isinstance(part, dict))
    return content if isinstance(content, str) else ""


def _parse_source(item: str) -> dict[str, str]:
    """Read the summary, URL and title from the printed form of one of the arena's `SourceItem`s."""
    fields: dict[str, str] = {}
    for name, literal in _FIELD.findall(item):
        try:
            fields.setdefault(name, ast.literal_eval(literal))
        except (ValueError, SyntaxError):
            continue
    return fields
