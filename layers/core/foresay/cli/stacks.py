"""Reaching a deployed stack from a laptop."""

from dataclasses import replace
from typing import Any

from botocore.exceptions import ClientError

from foresay.backtest.config import ReplayConfig
from foresay.datasets.catalog import dataset_digest, is_name
from foresay.domain.errors import InputError
from foresay.domain.question import Dataset
from foresay.domain.variant import Variant
from foresay.storage.aws import aws_client, aws_errors
from foresay.storage.toml_files import USER_TABLES
from foresay.wiring import App

_OUTPUTS = {"Bucket": "foresay_bucket", "Table": "foresay_table", "StateMachine": "foresay_state_machine"}
_PARAMETERS = {
    "DailyUsd": "foresay_daily_usd",
    "ScheduledUsd": "foresay_scheduled_usd",
    "MonthlyUsd": "foresay_monthly_usd",
    "BraveStorage": "foresay_brave_storage",
    "Variant": "foresay_variant",
    "ShadowVariants": "foresay_shadow_variants",
    "ArenaAgent": "foresay_arena_agent",
}
_SECRET_FOLDERS = {
    "FORESAY_CONSOLE_TOKEN": "console",
    "FORESAY_PREDICT_TOKEN": "predict",
    "ARENA_API_KEY": "arena",
}


def secret_path(stack: str, name: str) -> str:
    """Each function's role may read only the folders that it needs."""
    return f"/foresay/{stack}/{_SECRET_FOLDERS.get(name, 'keys')}/{name}"


def stack_outputs(name: str) -> dict[str, str]:
    return _outputs(_described(name))


def stack_settings(name: str) -> dict[str, Any]:
    """Work on a stack's store obeys the stack's caps, and enters the arena under its name."""
    stack = _described(name)
    outputs = _outputs(stack)
    if not _OUTPUTS.keys() <= outputs.keys():
        raise InputError(f"stack: {name} is not a finished Foresay stack", field="stack")
    given = outputs | {each["ParameterKey"]: each["ParameterValue"] for each in stack.get("Parameters", [])}
    return {setting: given[key] or None for key, setting in (_OUTPUTS | _PARAMETERS).items() if key in given}


def _outputs(stack: dict[str, Any]) -> dict[str, str]:
    return {output["OutputKey"]: output["OutputValue"] for output in stack.get("Outputs", [])}


def _described(name: str) -> dict[str, Any]:
    client = aws_client("cloudformation")
    with aws_errors(f"stack {name}"):
        try:
            return dict(client.describe_stacks(StackName=name)["Stacks"][0])
        except ClientError as error:
            if error.response["Error"]["Code"] != "ValidationError":
                raise
            raise InputError(
                f"stack: there is no stack {name!r} in {client.meta.region_name}; `make deploy` creates one",
                field="stack",
            ) from None


def upload_order(order: ReplayConfig, here: App, there: App) -> ReplayConfig:
    """The same order, with everything that it names on this machine copied to the stack."""
    variants = [upload_variant(here.names.variant(typed), here, there) for typed in order.variants]
    return order.model_copy(
        update={
            "datasets": tuple(_upload_dataset(name, here, there) for name in order.datasets),
            "variants": tuple(variant.model_dump(mode="json", exclude_defaults=True) for variant in variants),
        }
    )


def upload_variant(variant: Variant, here: App, there: App) -> Variant:
    for table in USER_TABLES:
        if content := here.store.blobs.get(table):
            there.store.blobs.put(table, content)
    return variant.model_copy(
        update={"history": tuple(_upload_dataset(n, here, there) for n in variant.history)}
    )


def _upload_dataset(reference: str, here: App, there: App) -> str:
    """A name that only the stack knows, and `live`, are left to the stack."""
    dataset: Dataset | None = None
    try:
        dataset = None if reference == "live" else here.names.dataset(reference)
    except InputError:
        if not is_name(reference) or reference not in there.catalog.names():
            raise
    if dataset is None:
        return reference
    stem = (
        "".join(c if c.isascii() and c.isalnum() else "-" for c in dataset.name).strip("-")[:50] or "dataset"
    )
    name = f"{stem}-{dataset_digest(dataset)[:8]}"
    return there.catalog.save(name, replace(dataset, name=name)).name
