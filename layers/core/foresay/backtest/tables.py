"""Records the settings in `models.toml` and the user's other tables that a variant's forecasts depend on."""

from datetime import date

from foresay.backtest.records import VariantPlan
from foresay.backtest.store import RunStore
from foresay.domain.records import digest
from foresay.domain.variant import Variant
from foresay.forecasting.harness import Harness
from foresay.forecasting.registry import with_own_settings
from foresay.storage.toml_files import user_table

# A price, a key's name or a speed may be corrected in the middle of a run.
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


def table_settings(
    variant: Variant, harness: Harness, runs: RunStore, last_day: date | None
) -> dict[str, str]:
    """Return a digest of each such setting, under the name that a message gives it.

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
