"""Loads a variant from what a user typed: a built-in name or a TOML file, with optional overrides."""

import re
from collections.abc import Callable
from functools import cache
from pathlib import PurePath
from typing import Any

from pydantic import ValidationError

from foresay.domain.errors import InputError
from foresay.domain.event import as_input_error
from foresay.domain.variant import Variant
from foresay.storage.toml_files import decode_text, packaged_text, read_toml

PROMPTS = ("forecast", "step_by_step")
_OVERRIDES = re.compile(r"(.+?):(\s*\w+\s*=.*)", re.DOTALL)

ReadFile = Callable[[str], bytes | None]


@cache
def built_in() -> dict[str, Any]:
    """Return the settings of each built-in variant, by name."""
    return read_toml(packaged_text("foresay.forecasting", "variants.toml"), "variants.toml")


def resolve_variant(typed: str, read_file: ReadFile) -> Variant:
    """Load the variant that text such as "panel" or "mine.toml:trials=3" names.

    `read_file` decides which files may be named, and returns None for any other.
    """
    found = _OVERRIDES.fullmatch(typed)
    base, overrides = found.groups() if found else (typed, "")
    try:
        settings = _extended(built_in()[base]) if base in built_in() else _from_file(base, read_file)
        settings |= _overrides(overrides)
        if "prompt" in _overrides(overrides) or not settings.get("prompt_text"):
            asks_a_model = settings.get("method", "model") == "model"
            prompt_name = str(settings.get("prompt", "forecast"))
            settings["prompt_text"] = _prompt(prompt_name, read_file) if asks_a_model else ""
        return checked_variant(settings | {"name": typed})
    except InputError as error:
        raise InputError(f"variant {typed[:200]!r}: {error}", field="variant") from None


def checked_variant(settings: dict[str, Any]) -> Variant:
    """Build a variant from its settings, raising an `InputError` that names an unknown or bad one."""
    unknown = sorted(set(settings) - set(Variant.model_fields))
    if unknown:
        known = ", ".join(name for name in Variant.model_fields if name not in ("name", "prompt_text"))
        raise InputError(f"{unknown[0]} is not a setting; the settings are {known}", field="variant")
    try:
        return Variant.model_validate(settings)
    except ValidationError as error:
        raise as_input_error(error) from None


def _from_file(name: str, read_file: ReadFile) -> dict[str, Any]:
    content = read_file(name)
    if content is None:
        raise InputError(f"is neither a file nor one of {', '.join(built_in())}")
    table = read_toml(decode_text(content, name), name)
    # The settings may stand under one heading, as they do in variants.toml.
    first = next(iter(table.values()), None)
    if len(table) == 1 and isinstance(first, dict):
        table = first
    prompt = table.get("prompt")
    if isinstance(prompt, str) and prompt not in PROMPTS:
        table["prompt"] = (PurePath(name).parent / prompt).as_posix()
    return _extended(table)


def _extended(table: dict[str, Any]) -> dict[str, Any]:
    """Return a table's settings on top of those of the built-in variant that it `extends`."""
    settings = dict(table)
    parent = settings.pop("extends", None)
    if parent is None:
        return settings
    if str(parent) not in built_in():
        raise InputError(f"extends: {parent!r} is not one of {', '.join(built_in())}")
    return _extended(built_in()[parent]) | settings


def _overrides(text: str) -> dict[str, Any]:
    pairs: dict[str, Any] = {}
    for entry in filter(str.strip, text.split(",")):
        name, equals, value = map(str.strip, entry.partition("="))
        if not equals or name in pairs:
            raise InputError(f"{entry!r} must be setting=value, once each; join a list with +")
        pairs[name] = value
    return pairs


def _prompt(name: str, read_file: ReadFile) -> str:
    if name in PROMPTS:
        return packaged_text("foresay.forecasting", f"prompts/{name}.txt")
    content = read_file(name)
    if not content or not content.strip():
        known = ", ".join(PROMPTS)
        raise InputError(f"prompt: {name!r} is neither a file with text in it nor one of {known}")
    return decode_text(content, name)
