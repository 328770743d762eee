"""Reads a deployed stack's outputs and settings from CloudFormation."""

from typing import Any

from botocore.exceptions import ClientError

from foresay.domain.errors import FieldError
from foresay.storage.aws import aws_client, aws_errors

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


def stack_outputs(name: str) -> dict[str, str]:
    """Return a stack's CloudFormation outputs, by name."""
    return _outputs(_describe_stack(name))


def stack_settings(name: str) -> dict[str, Any]:
    """Return the settings for working on a stack: its store, spending caps, variants and arena name."""
    stack = _describe_stack(name)
    outputs = _outputs(stack)
    if not _OUTPUTS.keys() <= outputs.keys():
        raise FieldError("stack", f"{name} is not a finished Foresay stack")
    given = outputs | {each["ParameterKey"]: each["ParameterValue"] for each in stack.get("Parameters", [])}
    return {setting: given[key] or None for key, setting in (_OUTPUTS | _PARAMETERS).items() if key in given}


def _outputs(stack: dict[str, Any]) -> dict[str, str]:
    return {output["OutputKey"]: output["OutputValue"] for output in stack.get("Outputs", [])}


def _describe_stack(name: str) -> dict[str, Any]:
    client = aws_client("cloudformation")
    with aws_errors(f"stack {name}"):
        try:
            return dict(client.describe_stacks(StackName=name)["Stacks"][0])
        except ClientError as error:
            if error.response["Error"]["Code"] != "ValidationError":
                raise
            raise FieldError(
                "stack", f"there is no stack {name!r} in {client.meta.region_name}; `make deploy` creates one"
            ) from None
