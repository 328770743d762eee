"""From what a user typed to a whole variant: a name, a TOML file, or either with overrides."""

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
    return read_toml(packaged_text("foresay.forecasting", "variants.toml"), "variants.toml")


def resolve_variant(typed: str, read_file: ReadFile) -> Variant:
    """`read_file` says which files may be named: the user's own, or only those in the store."""
    base, overrides = found.groups() if (found := _OVERRIDES.fullmatch(typed)) else (typed, "")
    try:
        settings = _extended(built_in()[base]) if base in built_in() else _from_file(base, read_file)
        settings |= _overrides(overrides)
        if "prompt" in _overrides(overrides) or not settings.get("prompt_text"):
            wanted = settings.get("method", "model") == "model"
            settings["prompt_text"] = (
                _prompt(str(settings.get("prompt", "forecast")), read_file) if wanted else ""
            )
        return checked_variant(settings | {"name": typed})
    except InputError as error:
        raise InputError(f"variant {typed[:200]!r}: {error}", field="variant") from None


def checked_variant(settings: dict[str, Any]) -> Variant:
    if unknown := sorted(set(settings) - set(Variant.model_fields)):
        known = ", ".join(name for name in Variant.model_fields if name not in ("name", "prompt_text"))
        raise InputError(f"{unknown[0]} is not a setting; the settings are {known}", field="variant")
    try:
        return Variant.model_validate(settings)
    except ValidationError as error:
        raise as_input_error(error) from None


def _from_file(name: str, read_file: ReadFile) -> dict[str, Any]:
    if (content := read_file(name)) is None:
        raise InputError(f"is neither a file nor one of {', '.join(built_in())}")
    table = read_toml(decode_text(content, name), name)
    # The settings may stand under one heading, as they do in variants.toml.
    if len(table) == 1 and isinstance(only := next(iter(table.values())), dict):
        table = only
    if isinstance(prompt := table.get("prompt"), str) and prompt not in PROMPTS:
        table["prompt"] = (PurePath(name).parent / prompt).as_posix()
    return _extended(table)


def _extended(table: dict[str, Any]) -> dict[str, Any]:
    settings = dict(table)
    if (parent := settings.pop("extends", None)) is None:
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
    if not (content := read_file(name)) or not content.strip():
        raise InputError(
            f"prompt: {name!r} is neither a file with text in it nor one of {', '.join(PROMPTS)}"
        )
    return decode_text(content, name)
