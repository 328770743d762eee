"""Refuses whatever lets a vendor fetch for itself, since that would pass neither the gate nor the cap.

Vendors keep adding ways to do so. Tools, messages and extra fields are therefore held to lists of what is
allowed. Only a model's name cannot be, and is checked for the words that mark a model that searches.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NoReturn

from foresay.domain.errors import FieldError, InputError
from foresay.domain.reply import Message
from foresay.domain.text import well_formed_json
from foresay.llm.chat import Tool

_WHY = "what a vendor fetches for itself would pass neither the cutoff nor the cap"
_TOOL_FIELDS = {"type", "name", "description", "input_schema", "input_examples", "strict", "cache_control"}
_MESSAGE_FIELDS = {
    *("role", "content", "name", "tool_calls", "tool_call_id", "is_error", "refusal", "cache_control"),
    *("reasoning", "reasoning_content", "reasoning_details", "reasoning_items"),
}
_WHOLE_BLOCKS = ("text", "thinking", "redacted_thinking", "refusal", "tool_use")
_EXTRA_FIELDS = {
    # Sampling, in the words of the vendors, llama.cpp, vLLM and Ollama.
    *("temperature", "top_p", "top_k", "top_a", "min_p", "typical_p", "top_n_sigma", "seed", "samplers"),
    *("frequency_penalty", "presence_penalty", "repetition_penalty", "repeat_penalty", "repeat_last_n"),
    *("mirostat", "mirostat_tau", "mirostat_eta", "dynatemp_range", "dynatemp_exponent", "logit_bias"),
    *("dry_multiplier", "dry_base", "dry_allowed_length", "xtc_probability", "xtc_threshold", "options"),
    # Thinking.
    *("thinking", "think", "enable_thinking", "thinking_budget", "include_reasoning", "chat_template_kwargs"),
    *("reasoning", "reasoning_effort", "reasoning_format", "reasoning_budget", "verbosity", "output_config"),
    # The form of the reply.
    *("stop", "stop_sequences", "stop_token_ids", "min_tokens", "logprobs", "top_logprobs"),
    *("response_format", "grammar", "json_schema", "structured_outputs", "tool_choice"),
    *("parallel_tool_calls", "guided_json", "guided_regex", "guided_choice", "guided_grammar"),
    # Routing, caching and accounts.
    *("provider", "transforms", "service_tier", "inference_geo", "keep_alive", "usage", "store"),
    *("cache_control", "cache_prompt", "prompt_cache_key", "prompt_cache_retention"),
    *("user", "metadata", "safety_identifier"),
}
# A preset, or a router's own choice of model, may search too.
_SEARCHING_MODEL = re.compile(
    r"(?<![a-z])(online|search|deep-?(re)?search|sonar|perplexity|compound)(?![a-z])|@preset/|openrouter/auto",
    re.IGNORECASE,
)


def may_search(name: str) -> bool:
    """Say whether a model's name marks it as one that searches the web."""
    return bool(_SEARCHING_MODEL.search(name))


def check_model(name: str, extra: Collection[str]) -> None:
    """Raise `InputError` if a model's name, or its `extra` in models.toml, may let it search."""
    if may_search(name):
        raise FieldError(
            "model",
            f"{name!r} is refused, since by its name it may search the web, and {_WHY}."
            ' Use a plain model with search = "auto"',
        )
    unknown = sorted(set(extra) - _EXTRA_FIELDS)
    if unknown:
        raise InputError(
            f"models.toml: [{name}] extra: cannot set {', '.join(unknown)}, since {_WHY}."
            f" It may set only {', '.join(sorted(_EXTRA_FIELDS))}",
            field="model",
        )


def checked_tools(tools: Iterable[Tool]) -> tuple[Tool, ...]:
    """Return copies of the tools, or raise `InputError` unless the forecaster runs each one itself."""
    return tuple(map(_checked_tool, well_formed_json(list(tools))))


def _checked_tool(given: Any) -> Tool:
    form = "A tool is a dict with a name, a description and its parameters as a JSON Schema"
    if not isinstance(given, dict):
        raise InputError(f"generate refuses the tool {given!r:.80}. {form}")
    tool = {"input_schema" if name == "parameters" else name: value for name, value in given.items()}
    if tool.get("type") not in (None, "custom", "function"):
        _refuse(f"a tool of the type {tool['type']!r:.80}")
    if not tool.keys() <= _TOOL_FIELDS or not tool.get("name") or "input_schema" not in tool:
        raise InputError(f"generate refuses a tool with the fields {', '.join(given):.200}. {form}")
    return tool


def check_messages(messages: Sequence[Message]) -> None:
    """Raise `InputError` unless the messages themselves hold all that the model is to read."""
    for message in messages:
        for name in message.keys() - _MESSAGE_FIELDS:
            if message[name]:
                _refuse(f"a message with the field {name!r:.80}")
        _check_content(message["content"])


def _check_content(content: Any) -> None:
    if content is None or isinstance(content, str):
        return
    for block in content if isinstance(content, list) else [content]:
        match block:
            case str():
                pass
            case {"type": kind} if kind in _WHOLE_BLOCKS:
                pass
            case {"type": "tool_result" | "search_result"}:
                _check_content(block.get("content"))
            case {"type": "image" | "document", "source": {"type": "base64" | "text" | "content"} as source}:
                _check_content(source.get("content"))
            case {"type": "image_url", "image_url": {"url": str(data)} | str(data)} | {
                "type": "file",
                "file": {"file_data": str(data)},
            } if data.startswith("data:"):
                pass
            case _:
                _refuse(f"the content block {block!r:.160}, which does not hold its own text or data")


def _refuse(what: str) -> NoReturn:
    raise InputError(f"generate refuses {what}: {_WHY}. Use ctx.search or ctx.read")
