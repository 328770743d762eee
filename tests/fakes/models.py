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
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from urllib.parse import unquote

from tests.fakes import model_responses as responses
from tests.fakes import model_rules as rules
from tests.fakes.model_batches import Batches, anthropic_error, openai_error
from tests.fakes.server import Response

KEY = "sk-test-model-0123456789"
_OUTCOME = re.compile(r'^(?:-|\d+\.) ("(?:[^"\\]|\\.)*")', re.MULTILINE)
_CHARS_PER_TOKEN = 2.5
_CACHE_LIFE_S = 300
_STATED_SCHEMA = "fits this schema:\n"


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
    enforced: bool = True
    """False when `schema` was only stated in the system prompt."""
    tools: dict = field(default_factory=dict)
    """The schema of each tool on offer, by name."""

    @property
    def step(self):
        """Which of the model's turns this is, from 1."""
        return 1 + sum(role == "assistant" for role, _ in self.messages)

    @property
    def role(self):
        if self.tools:
            return "agent"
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
    calls: tuple = ()
    """Each tool that it calls, as (name, arguments)."""


def calling(*calls):
    """Return a reply that calls tools, each given as (name, arguments)."""
    return Said(None, "tool_use", calls)


@dataclass
class Tokens:
    """What one call is billed for. The cached tokens are part of `read`."""

    read: int
    written: int = 0
    cache_read: int = 0
    cache_write: int = 0


def by_the_schema(asked):
    """Give the default answer: JSON that fits the schema, or "0.7" if there is no schema.

    Given the agent's tools, it searches once and then answers.
    """
    if "answer" in asked.tools:
        schema = asked.tools["answer"]["properties"]["belief"]
        belief = {"belief": by_the_schema(replace(asked, schema=schema, tools={}))}
        if asked.step == 1 and "search" in asked.tools:
            return calling(("search", belief | {"query": f"{asked.title} latest"}))
        return calling(("answer", belief))
    if asked.schema is None:
        return "0.7"
    if asked.role == "planner":
        return {"queries": [{"query": f"{asked.title} preview", "kind": "event"}]}
    if asked.role == "critic":
        return {"gap": "Nothing.", "queries": []}
    draw, fields = random.Random(asked.title), asked.schema["properties"]
    rest = {"confidence": round(draw.random(), 2), "rationale": "A fake model's guess."}
    if "several_can_be_true" in fields:
        rest |= {"several_can_be_true": False, "none_can_be_true": False}
    if "quantiles" in fields:
        return {"unit": "", "quantiles": _quantiles(asked, draw.random()), **rest}
    if "horizons" in fields:
        days = re.search(r"for each resolution date \((.*?)\)", asked.prompt)[1].split(", ")
        return {"horizons": [{"date": day, "p_yes": round(draw.random(), 3)} for day in days], **rest}
    if "p_yes" in fields:
        return {"p_yes": round(draw.random(), 3), **rest}
    numbered = "n" in fields["probabilities"]["items"]["properties"]
    drawn = [(n, label, round(draw.random(), 3)) for n, label in enumerate(asked.labels, 1)]
    pairs = [{"n": n, "p": p} if numbered else {"outcome": label, "probability": p} for n, label, p in drawn]
    return {"probabilities": pairs, **({"each_other": 0} if "each_other" in fields else {}), **rest}


def _quantiles(asked, shift):
    """Spread values around the last of the history, or else between the bounds that the prompt states."""
    levels = [0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99]
    stated = re.search(r"The answer is (.*?)\. It has", asked.prompt)[1]
    if stated.startswith("a date"):
        first = date.fromisoformat([*re.findall(r"[\d-]{10}", stated), "2027-01-01"][0])
        return [{"level": q, "value": str(first + timedelta(days=round(40 * q + 9 * shift)))} for q in levels]
    bounds = [float(each.replace(",", "")) for each in re.findall(r"at (?:least|most) (-?[\d,.]*\d)", stated)]
    last = re.search(r": ([\d.]+)\.\n</source>", asked.prompt)
    low, high = (0, 2 * float(last[1])) if last else bounds if len(bounds) == 2 else (10, 110)
    return [{"level": q, "value": low + (high - low) * (0.2 + 0.4 * q + 0.2 * shift)} for q in levels]


def _text(content):
    """Return the text of a message's content, which is a string or a list of blocks."""
    if isinstance(content, list):
        texts = (block.get("text") or _text(block.get("content")) for block in content)
        return "\n".join(filter(None, texts))
    return content or ""


def _read_request(model, messages, schema, max_tokens):
    turns = [(message["role"], _text(message.get("content"))) for message in messages]
    system = "\n".join(text for role, text in turns if role in ("system", "developer") and text)
    conversation = [(role, text) for role, text in turns if role not in ("system", "developer")]
    prompt = "\n".join(text for _, text in conversation)
    if schema is None and _STATED_SCHEMA in system:
        stated = json.loads(system.rpartition(_STATED_SCHEMA)[2])
        return Asked(model, system, prompt, stated, max_tokens, conversation, enforced=False)
    return Asked(model, system, prompt, schema, max_tokens, conversation)


def _has_cache_marker(body):
    blocks = [
        block for turn in body["messages"] if isinstance(turn["content"], list) for block in turn["content"]
    ]
    return any("cache_control" in part for part in (body, *blocks))


_BEDROCK_IDS = {"claude-opus-4-6-v1": "claude-opus-4-6", "claude-haiku-4-5-20251001-v1:0": "claude-haiku-4-5"}


class Models:
    """Answers as the model vendors do, and records what was asked and what it cost."""

    def __init__(self):
        self.answer = by_the_schema
        """A function that takes an Asked and returns JSON, text, a Said or a whole Response."""
        self.latency = 0
        """The seconds before a reply begins. Only then can another call read its prompt from the cache."""
        self.tokens_per_s = None
        """How fast a reply is written. None is at once."""
        self.thinking_tokens = 600
        self.workspace = None
        """If set, Anthropic's key is of the kind that must name this workspace."""
        self.takes_schemas = True
        self.takes_tools = True
        """False refuses a chat completion with tools, as Ollama does for a model that has none."""
        self.sends_chunks = False
        """True sends a chat completion's content as a list, as Mistral does."""
        self.context_tokens = None
        self.new_schemas = None
        """How many different schemas Anthropic will compile. None is any number."""
        self.schemas = set()
        self.hides_thinking = False
        """True counts thinking only in `total_tokens`, as Gemini's compatible server does."""
        self.wants_reasoning_back = False
        """True sends `reasoning_content` with tool calls and refuses a turn without it, as DeepSeek does."""
        self.batches = Batches(self._message, self._openai)
        self.asked = []
        self.bill = 0
        """What the vendors would have charged, in micro-dollars. A batch is billed when it ends."""
        self._cached = {}
        self._lock = threading.Lock()

    def prompts(self, role=None):
        return [f"{a.system}\n{a.prompt}" for a in self.asked if role in (None, a.role)]

    def wait_to_begin(self):
        time.sleep(self.latency)

    def anthropic(self, request):
        offered = request.headers.get("x-api-key") or request.headers.get("authorization", "")[7:]
        if offered != KEY:
            return anthropic_error(401, "authentication_error", f"invalid key {offered}")
        if self.workspace and request.headers.get("anthropic-workspace-id") != self.workspace:
            return anthropic_error(400, "invalid_request_error", "anthropic-workspace-id is required")
        if "anthropic-version" not in request.headers:
            return anthropic_error(400, "invalid_request_error", "anthropic-version is required")
        if request.path == "/v1/models":
            return Response({"data": [{"id": name} for name in rules.PRICES if "claude" in name]})
        if request.path.startswith("/v1/messages/batches"):
            return self.batches.anthropic(request)
        if request.path != "/v1/messages":
            return anthropic_error(404, "not_found_error", request.path)
        return self._message(request.json)

    def bedrock(self, request):
        signature = request.headers.get("authorization", "")
        if signature != f"Bearer {KEY}" and "/bedrock/aws4_request" not in signature:
            return Response({"message": "The security token included in the request is invalid."}, 403)
        profile = re.fullmatch(r"/model/(?:global|us|eu)\.anthropic\.(.+)/invoke", unquote(request.path))
        body = request.json
        version = body.pop("anthropic_version", None)
        if not profile or "model" in body or not version:
            return Response({"message": "The provided model identifier is invalid."}, 400)
        model = _BEDROCK_IDS.get(profile[1], profile[1])
        if profile[1] in _BEDROCK_IDS.values():
            return Response({"message": "The provided model identifier is invalid."}, 400)
        if model.endswith(("-4-6", "-4-5")) and version != "bedrock-2023-05-31":
            return Response({"message": f"Invalid API version: {version}"}, 400)
        reply = self._message(body | {"model": model})
        return reply if reply.status == 200 else Response({"message": json.dumps(reply.body)}, reply.status)

    def chat_completions(self, request):
        if request.service != "local" and request.headers.get("authorization") != f"Bearer {KEY}":
            return Response({"error": {"code": "invalid_api_key"}}, 401)
        if request.path in ("/v1/models", "/api/v1/key"):
            return Response({"data": []})
        if request.service == "openai" and request.path.startswith(("/v1/batches", "/v1/files")):
            return self.batches.openai(request)
        if (request.service, request.path) == ("openai", "/v1/responses"):
            return self._openai(request.json)
        if not request.path.endswith("/v1/chat/completions"):
            return openai_error(404, f"no route {request.path}")
        return self._chat_completion(request.json, request.service)

    def _message(self, body, *, batch=False):
        faults = "; ".join(rules.anthropic_faults(body))
        if faults:
            return anthropic_error(400, "invalid_request_error", faults)
        if body["model"] not in rules.PRICES or "claude" not in body["model"]:
            return anthropic_error(404, "not_found_error", body["model"])
        config = body.get("output_config", {})
        schema = (config.get("format") or {}).get("schema")
        if schema and not self.takes_schemas:
            return anthropic_error(400, "invalid_request_error", "output_config.format: not permitted")
        if schema and self.new_schemas is not None and json.dumps(schema) not in self.schemas:
            if len(self.schemas) >= self.new_schemas:
                return anthropic_error(
                    400, "invalid_request_error", "Grammar compilation rate limit exceeded"
                )
            self.schemas.add(json.dumps(schema))
        messages = [{"role": "system", "content": body.get("system")}, *body["messages"]]
        asked = _read_request(body["model"], messages, schema, body["max_tokens"])
        asked.tools = {tool["name"]: tool["input_schema"] for tool in body.get("tools", ())}
        thinks = rules.claude_thinks(body)
        # Caching inside a batch is best effort, so none is given.
        caches = _has_cache_marker(body) and not batch
        said, tokens = self._generate(asked, config.get("effort"), thinks=thinks, caches=caches, batch=batch)
        if isinstance(said, Response):
            return said
        blocks = [{"type": "text", "text": said.text}] if said.text else []
        for at, (name, arguments) in enumerate(said.calls):
            blocks.append(
                {"type": "tool_use", "id": f"toolu_{asked.step}_{at}", "name": name, "input": arguments}
            )
        blocks = [rules.thinking_before(blocks), *blocks] if thinks else blocks
        usage = {
            "input_tokens": tokens.read - tokens.cache_read - tokens.cache_write,
            "output_tokens": tokens.written,
            "cache_read_input_tokens": tokens.cache_read or None,
            "cache_creation_input_tokens": tokens.cache_write or None,
        }
        message = {"id": "msg_1", "type": "message", "role": "assistant", "model": asked.model}
        return Response({**message, "content": blocks, "stop_reason": said.stop, "usage": usage})

    def _openai(self, body, *, batch=False):
        """Answer a request to either of OpenAI's APIs."""
        if "input" not in body:
            return self._chat_completion(body, batch=batch)
        faults = "; ".join(responses.faults(body))
        if faults:
            return openai_error(400, faults)
        reply = self._chat_completion(responses.as_chat(body), batch=batch, translated=True)
        return responses.from_chat(reply, body)

    def _chat_completion(self, body, service="openai", *, batch=False, translated=False):
        model = body["model"].removeprefix("openai/") if service == "openrouter" else body["model"]
        if model not in rules.PRICES:
            return Response({"error": {"code": "model_not_found"}}, 404)
        plain = [{k: v for k, v in turn.items() if k != "reasoning_content"} for turn in body["messages"]]
        faults = "; ".join(rules.openai_faults(body | {"messages": plain}, service))
        if faults:
            return openai_error(400, faults)
        schema = body.get("response_format", {}).get("json_schema", {}).get("schema")
        if schema and not self.takes_schemas:
            return openai_error(400, "This response_format type is unavailable now")
        if body.get("tools") and service == "openai" and model >= "gpt-5.4" and not translated:
            return openai_error(
                400, "Function tools with reasoning_effort are not supported. Use /v1/responses"
            )
        turns = [turn for turn in body["messages"] if turn.get("tool_calls")]
        if self.wants_reasoning_back and not all("reasoning_content" in turn for turn in turns):
            return openai_error(400, "The reasoning_content in the thinking mode must be passed back")
        if body.get("tools") and not self.takes_tools:
            return openai_error(400, f"{model} does not support tools")
        limit = body.get("max_completion_tokens") or body.get("max_tokens") or 128_000
        asked = _read_request(model, body["messages"], schema, limit)
        asked.tools = {
            tool["function"]["name"]: tool["function"]["parameters"] for tool in body.get("tools", ())
        }
        if self.context_tokens and _count(asked) + limit > self.context_tokens:
            return openai_error(400, f"This model's maximum context length is {self.context_tokens} tokens")
        caches = model.startswith("gpt") and not batch
        effort = body.get("reasoning_effort")
        thinks = bool(effort) or service != "local"
        said, tokens = self._generate(asked, effort, thinks=thinks, caches=caches, batch=batch)
        if isinstance(said, Response):
            return said
        refusal = said.text if said.stop == "refusal" else None
        content = _chunks(said.text) if self.sends_chunks else said.text
        message = {"role": "assistant", "content": None if refusal else content, "refusal": refusal}
        if said.calls:
            message["tool_calls"] = [
                _function_call(f"call_{asked.step}_{at}", *call) for at, call in enumerate(said.calls)
            ]
        if said.calls and self.wants_reasoning_back:
            message["reasoning_content"] = "Let me look."
        reason = {"max_tokens": "length", "tool_use": "tool_calls"}.get(said.stop, "stop")
        choice = {"message": message, "finish_reason": reason}
        cached = {"cached_tokens": tokens.cache_read, "cache_write_tokens": tokens.cache_write}
        usage = {"prompt_tokens": tokens.read, "completion_tokens": tokens.written}
        if self.hides_thinking:
            usage["total_tokens"] = tokens.read + tokens.written
            usage["completion_tokens"] -= min(self.thinking_tokens, tokens.written)
        return Response({"choices": [choice], "usage": usage | {"prompt_tokens_details": cached}})

    def _generate(self, asked, effort, *, thinks=True, caches, batch):
        self.asked.append(asked)
        tokens = Tokens(_count(asked))
        caches = caches and tokens.read >= rules.shortest_cached(asked.model)
        # A conversation reads the longest of its earlier prompts that is still cached.
        prefixes = [
            json.dumps([asked.model, asked.system, asked.tools, asked.messages[:turns], asked.schema, effort])
            for turns in range(1, len(asked.messages) + 1)
        ]
        if caches:
            entries = [self._cached[prefix] for prefix in prefixes if prefix in self._cached]
            tokens.cache_read = max((size for size, until in entries if until > time.monotonic()), default=0)
        if caches and rules.bills_cache_writes(asked.model):
            tokens.cache_write = tokens.read - tokens.cache_read
        if not batch:
            self.wait_to_begin()
        if caches:
            self._cached[prefixes[-1]] = (tokens.read, time.monotonic() + _CACHE_LIFE_S)
        said = self.answer(asked)
        if isinstance(said, Response):
            return said, None
        if not isinstance(said, Said):
            said = Said(said if isinstance(said, str | None) else json.dumps(said))
        thinking = min(self.thinking_tokens, asked.max_tokens) if thinks else 0
        room = int((asked.max_tokens - thinking) * _CHARS_PER_TOKEN)
        if len(said.text or "") > room:
            said = Said(said.text[:room], "max_tokens")
        tokens.written = thinking + int((len(said.text or "") + _json_chars(said.calls)) / _CHARS_PER_TOKEN)
        cached = {"cache_read": tokens.cache_read, "cache_write": tokens.cache_write}
        with self._lock:
            self.bill += rules.price(asked.model, tokens.read, tokens.written, **cached, batch=batch)
        if self.tokens_per_s and not batch:
            time.sleep(tokens.written / self.tokens_per_s)
        return said, tokens


def _count(asked):
    return math.ceil((len(asked.system + asked.prompt) + _json_chars(asked.tools)) / _CHARS_PER_TOKEN)


def _json_chars(value):
    return len(json.dumps(value)) if value else 0


def _function_call(call_id, name, arguments):
    """Return a tool call in OpenAI's form. Arguments given as text are sent as they are, JSON or not."""
    written = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": written}}


def _chunks(text):
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "Perhaps 0.123."}]}
    return [thinking, {"type": "text", "text": text[:5]}, {"type": "text", "text": text[5:]}]
