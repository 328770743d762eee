"""Fakes of Anthropic's Messages API and OpenAI's chat completions.

They refuse what the real services refuse (see `model_rules`). The default answer follows the schema, with
numbers drawn from a hash of the question. It tests the plumbing and says nothing about accuracy.
"""

import json
import math
import random
import re
import threading
import time
from dataclasses import dataclass

from tests.fakes.model_rules import PRICES, anthropic_faults, claude_thinks, openai_faults, price
from tests.fakes.server import Response

KEY = "sk-test-model-0123456789"
_OUTCOME = re.compile(r'^(?:-|\d+\.) ("(?:[^"\\]|\\.)*")', re.MULTILINE)
_CHARS_PER_TOKEN = 2.5


@dataclass
class Asked:
    """One request to a model. `prompt` joins the text of all its messages, and `schema` may be None."""

    model: str
    system: str
    prompt: str
    schema: dict | None
    max_tokens: int
    messages: list
    """Each message but the system prompt, as (role, text)."""

    @property
    def role(self):
        fields = (self.schema or {}).get("properties", {})
        if "gap" in fields:
            return "critic"
        return "planner" if "queries" in fields else "trial"

    @property
    def labels(self):
        return [json.loads(label) for label in _OUTCOME.findall(self.prompt)]

    @property
    def title(self):
        return re.search(r"^Question: (.*)", self.prompt, re.MULTILINE)[1]


@dataclass
class Said:
    """A reply's text and Anthropic's name for why it stopped."""

    text: str | None
    stop: str = "end_turn"


def by_the_schema(asked):
    """Give the default answer: JSON that fits the schema, or "0.7" if there is no schema."""
    if asked.schema is None:
        return "0.7"
    if asked.role == "planner":
        return {"queries": [{"query": f"{asked.title} preview", "kind": "event"}]}
    if asked.role == "critic":
        return {"gap": "Nothing.", "queries": []}
    draw, fields = random.Random(asked.title), asked.schema["properties"]
    rest = {"confidence": round(draw.random(), 2), "rationale": "A fake model's guess."}
    if "p_yes" in fields:
        return {"p_yes": round(draw.random(), 3), **rest}
    numbered = "n" in fields["probabilities"]["items"]["properties"]
    drawn = [(n, label, round(draw.random(), 3)) for n, label in enumerate(asked.labels, 1)]
    pairs = [{"n": n, "p": p} if numbered else {"outcome": label, "probability": p} for n, label, p in drawn]
    return {"probabilities": pairs, **({"each_other": 0} if "each_other" in fields else {}), **rest}


def _text(content):
    """Return the text of a message's content, which is a string or a list of blocks."""
    if isinstance(content, list):
        return "\n".join(block["text"] for block in content if block["type"] == "text")
    return content or ""


def _read_request(model, messages, schema, max_tokens):
    turns = [(message["role"], _text(message.get("content"))) for message in messages]
    system = "\n".join(text for role, text in turns if role in ("system", "developer") and text)
    conversation = [(role, text) for role, text in turns if role not in ("system", "developer")]
    prompt = "\n".join(text for _, text in conversation)
    return Asked(model, system, prompt, schema, max_tokens, conversation)


class Models:
    """Answers as the model vendors do, and records what was asked and what it cost."""

    def __init__(self):
        self.answer = by_the_schema
        """A function that takes an Asked and returns JSON, text, a Said or a whole Response."""
        self.latency = 0
        self.thinking_tokens = 600
        self.asked = []
        self.bill = 0
        """What the vendors would have charged, in micro-dollars."""
        self._lock = threading.Lock()

    def prompts(self, role=None):
        return [f"{a.system}\n{a.prompt}" for a in self.asked if role in (None, a.role)]

    def anthropic(self, request):
        def refuse(status, kind, message):
            return Response({"type": "error", "error": {"type": kind, "message": message}}, status)

        offered = request.headers.get("x-api-key") or request.headers.get("authorization", "")[7:]
        if offered != KEY:
            return refuse(401, "authentication_error", f"invalid key {offered}")
        if request.path == "/v1/models":
            return Response({"data": [{"id": name} for name in PRICES if "claude" in name]})
        body = request.json
        if request.path != "/v1/messages":
            return refuse(404, "not_found_error", request.path)
        if "anthropic-version" not in request.headers:
            return refuse(400, "invalid_request_error", "anthropic-version is required")
        faults = "; ".join(anthropic_faults(body))
        if faults:
            return refuse(400, "invalid_request_error", faults)
        if body["model"] not in PRICES or "claude" not in body["model"]:
            return refuse(404, "not_found_error", body["model"])
        schema = (body.get("output_config", {}).get("format") or {}).get("schema")
        messages = [{"role": "system", "content": body.get("system")}, *body["messages"]]
        asked, thinking = (
            _read_request(body["model"], messages, schema, body["max_tokens"]),
            claude_thinks(body),
        )
        said, tokens = self._generate(asked, thinking)
        if isinstance(said, Response):
            return said
        blocks = [{"type": "thinking", "thinking": "", "signature": "s"}] if thinking else []
        blocks += [{"type": "text", "text": said.text}] if said.text else []
        usage = {"input_tokens": tokens[0], "output_tokens": tokens[1], "cache_read_input_tokens": None}
        message = {"id": "msg_1", "type": "message", "role": "assistant", "model": asked.model}
        return Response({**message, "content": blocks, "stop_reason": said.stop, "usage": usage})

    def chat_completions(self, request):
        body = request.json
        model = body["model"].removeprefix("openai/") if request.service == "openrouter" else body["model"]
        if request.service != "local" and request.headers.get("authorization") != f"Bearer {KEY}":
            return Response({"error": {"code": "invalid_api_key"}}, 401)
        if not request.path.endswith("/v1/chat/completions") or model not in PRICES:
            return Response({"error": {"code": "model_not_found"}}, 404)
        faults = "; ".join(openai_faults(body, request.service))
        if faults:
            return Response({"error": {"message": faults}}, 400)
        schema = body.get("response_format", {}).get("json_schema", {}).get("schema")
        max_tokens = body.get("max_completion_tokens") or body.get("max_tokens") or 128_000
        said, tokens = self._generate(_read_request(model, body["messages"], schema, max_tokens), True)
        if isinstance(said, Response):
            return said
        refusal = said.text if said.stop == "refusal" else None
        message = {"role": "assistant", "content": None if refusal else said.text, "refusal": refusal}
        choice = {"message": message, "finish_reason": "length" if said.stop == "max_tokens" else "stop"}
        return Response(
            {"choices": [choice], "usage": {"prompt_tokens": tokens[0], "completion_tokens": tokens[1]}}
        )

    def _generate(self, asked, thinks):
        self.asked.append(asked)
        time.sleep(self.latency)
        said = self.answer(asked)
        if isinstance(said, Response):
            return said, None
        if not isinstance(said, Said):
            said = Said(said if isinstance(said, str | None) else json.dumps(said))
        thinking = min(self.thinking_tokens, asked.max_tokens) if thinks else 0
        room = int((asked.max_tokens - thinking) * _CHARS_PER_TOKEN)
        if len(said.text or "") > room:
            said = Said(said.text[:room], "max_tokens")
        read = math.ceil(len(asked.system + asked.prompt) / _CHARS_PER_TOKEN)
        written = thinking + int(len(said.text or "") / _CHARS_PER_TOKEN)
        with self._lock:
            self.bill += price(asked.model, read, written)
        return said, (read, written)
