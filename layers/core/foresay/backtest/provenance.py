"""Records where a variant's settings came from, so that a resume can tell a user's change from ours.

Some are inherited from a built-in variant, and some are in `models.toml` and the user's other tables.
"""

import hashlib
from contextlib import suppress
from datetime import date

from foresay.backtest.records import VariantPlan
from foresay.backtest.store import RunStore
from foresay.domain.errors import InputError
from foresay.domain.records import digest
from foresay.domain.variant import Variant
from foresay.forecasting.commands import data_in, folder_of
from foresay.forecasting.harness import Harness
from foresay.forecasting.registry import with_own_settings
from foresay.forecasting.variant_files import VariantFiles
from foresay.forecasting.variants import PROMPTS, built_in, resolve_settings
from foresay.storage.toml_files import decode_text, packaged_text, read_toml, user_table

# These change a model's requests. Its price, key or speed may be corrected in the middle of a run.
_MODEL_SETTINGS = (
    "provider",
    "base_url",
    "trained_through",
    "context_tokens",
    "effort",
    "json_schema",
    "max_tokens",
    "temperature",
    "extra",
)
_NEVER_INHERITED = {"name", "description", "prompt_text", "source_hash"}


def table_settings(
    variant: Variant, harness: Harness, runs: RunStore, last_day: date | None
) -> dict[str, str]:
    """Return a digest of each table's setting that a variant depends on, by its name in a message.

    A corpus counts up to `last_day`, the last cutoff of a replay, so it may go on growing after that.
    """
    settings: dict[str, object] = {
        f"{setting} of {name} in models.toml": getattr(harness.models.table[name], setting)
        for name in variant.all_models
        for setting in _MODEL_SETTINGS
    }
    if not variant.is_reference or with_own_settings(variant).needs_base_rates:
        settings["priors.toml"] = user_table(runs.store.blobs, "priors.toml")
    if variant.searches and not variant.corpus:
        settings["dashboards.toml"] = user_table(runs.store.blobs, "dashboards.toml")
    digests = {name: digest(repr(value))[:12] for name, value in settings.items()}
    if variant.corpus and last_day:
        state = harness.researcher.corpora.get(variant.corpus).state(last_day)
        digests[f"the corpus {variant.corpus} up to {last_day}"] = state
    return digests


def changed_setting(entry: VariantPlan, harness: Harness, runs: RunStore) -> str | None:
    """Return the name of a setting that is not what a run recorded for this variant, or None."""
    now = table_settings(entry.variant, harness, runs, entry.last_day)
    return next((name for name, was in (entry.tables or {}).items() if now.get(name, was) != was), None)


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


def data_hash(variant: Variant) -> str:
    """Return a digest of the data that a command's code names, or "" for any other variant."""
    files = data_in(folder_of(variant.forecaster)) if variant.command else []
    return (
        digest([(file.name, hashlib.sha256(file.read_bytes()).hexdigest()) for file in files])
        if files
        else ""
    )
