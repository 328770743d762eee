"""Tells which of a variant's settings come from Foresay, and not from its user."""

from contextlib import suppress

from foresay.domain.errors import InputError
from foresay.domain.variant import Variant
from foresay.forecasting.registry import with_own_settings
from foresay.forecasting.variant_files import VariantFiles
from foresay.forecasting.variants import PROMPTS, built_in, resolve_settings
from foresay.storage.toml_files import decode_text, packaged_text, read_toml

_NEVER_INHERITED = {"name", "description", "prompt_text", "source_hash"}


def inherited_settings(variant: Variant, files: VariantFiles) -> tuple[str, ...]:
    """Return the settings that a variant takes unchanged from a built-in variant or a built-in prompt."""
    inherited = []
    if variant.prompt in PROMPTS:
        ours = packaged_text("foresay.forecasting", f"prompts/{variant.prompt}.txt")
        inherited += ["prompt_text"] * (variant.prompt_text == ours)
    parent_name, stated = _parent(variant.name.partition(":")[0], files)
    if parent_name in built_in():
        parent = resolve_settings({"name": parent_name, "extends": parent_name}, files)
        theirs, ours_now = dict(with_own_settings(parent)), dict(with_own_settings(variant))
        names = [name for name in theirs if name not in _NEVER_INHERITED | stated]
        inherited += [name for name in names if theirs[name] == ours_now.get(name)]
    return tuple(inherited)


def _parent(base: str, files: VariantFiles) -> tuple[str, set[str]]:
    """Return the name of the variant that `base` is or extends, and the settings that its file states."""
    if base in built_in():
        return base, set()
    with suppress(InputError):
        table = read_toml(decode_text(files.read(base) or b"", base), base)
        # The settings may stand under one heading.
        for settings in (table, *table.values()):
            if isinstance(settings, dict) and "extends" in settings:
                return str(settings["extends"]), set(settings)
    return "", set()
