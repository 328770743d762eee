"""Uploads local datasets and variants to a deployed stack, and names the places of its secrets."""

from dataclasses import replace

from foresay.backtest.config import ReplayConfig
from foresay.backtest.plan import ReplayPlanner
from foresay.backtest.records import Plan
from foresay.datasets.catalog import dataset_digest
from foresay.domain.errors import InputError
from foresay.domain.question import Dataset
from foresay.domain.variant import Variant
from foresay.forecasting.variants import NameResolver, for_a_stack
from foresay.storage.protocols import is_name
from foresay.storage.text_files import USER_TABLES
from foresay.wiring import App

_SECRET_FOLDERS = {
    "FORESAY_CONSOLE_TOKEN": "console",
    "FORESAY_PREDICT_TOKEN": "predict",
    "ARENA_API_KEY": "arena",
    "METACULUS_TOKEN": "arena",
}


def secret_path(stack: str, name: str) -> str:
    """Return the SSM path of one of a stack's secrets.

    Secrets are kept in folders, so that each function's role can read only those that it needs.
    """
    return f"/foresay/{stack}/{_SECRET_FOLDERS.get(name, 'keys')}/{name}"


def plan_without_uploading(config: ReplayConfig, local: App, remote: App) -> Plan:
    """Plan a run against a stack's journal and ledger, with the datasets and models that it would be sent."""
    models = local.models if local.store.blobs.get("models.toml") else remote.models

    def dataset(reference: str) -> Dataset:
        return _local_dataset(reference, local, remote) or remote.trusted_names.dataset(reference)

    names = NameResolver(dataset, local.names.files, remote.names.default_variant)
    wanted = {names.variant(typed).corpus for typed in config.variants} - {""}
    corpora = local.corpora if all(map(local.corpora.find, wanted)) else remote.corpora
    researcher = replace(remote.harness.researcher, corpora=corpora)
    planner = ReplayPlanner(remote.harness.using(models, researcher), remote.runs)
    return planner.plan(config, names, check_keys=False, estimate=True)


def upload_config(config: ReplayConfig, local: App, remote: App) -> tuple[ReplayConfig, ReplayConfig]:
    """Upload a run's local datasets and variants, and return two configs that name the copies.

    The first is for the stack, which loads a user's forecaster from the code built into it. The second still
    names the forecaster's file on this machine, so that the run can be planned here.
    """
    variants = [local.names.variant(typed) for typed in config.variants]
    uploaded = [upload_variant(variant, local, remote) for variant in variants]
    checkable = [
        copy.model_copy(update={"forecaster": variant.forecaster})
        for variant, copy in zip(variants, uploaded, strict=True)
    ]
    datasets = tuple(_upload_dataset(name, local, remote) for name in config.datasets)

    def with_variants(chosen: list[Variant]) -> ReplayConfig:
        settings = tuple(variant.model_dump(mode="json", exclude_defaults=True) for variant in chosen)
        return config.model_copy(update={"datasets": datasets, "variants": settings})

    return with_variants(uploaded), with_variants(checkable)


def upload_variant(variant: Variant, local: App, remote: App) -> Variant:
    """Upload the user's tables and a variant's history and corpus. Return it naming the copies."""
    variant = for_a_stack(variant)
    for table in USER_TABLES:
        content = local.store.blobs.get(table)
        if content:
            remote.store.blobs.put(table, content)
    if variant.corpus:
        local.corpora.copy_to(variant.corpus, remote.corpora)
    history = tuple(_upload_dataset(name, local, remote) for name in variant.history)
    return variant.model_copy(update={"history": history})


def _local_dataset(reference: str, local: App, remote: App) -> Dataset | None:
    """Read a dataset on this machine. Return None for `live`, or for a name that only the stack knows."""
    try:
        return None if reference == "live" else local.names.dataset(reference)
    except InputError:
        if not is_name(reference) or reference not in remote.catalog.names():
            raise
    return None


def _upload_dataset(reference: str, local: App, remote: App) -> str:
    """Upload a dataset, unless it is the stack's own, and return its name on the stack."""
    dataset = _local_dataset(reference, local, remote)
    if dataset is None:
        return reference
    slug = "".join(c if c.isascii() and c.isalnum() else "-" for c in dataset.name)
    stem = slug.strip("-")[:50] or "dataset"
    name = f"{stem}-{dataset_digest(dataset)[:8]}"
    return remote.catalog.save(name, dataset, overwrite=True).name
