"""Defines a replay's options, which the CLI, the console and the state machine share."""

import shlex
from typing import Annotated, Any

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from foresay.domain.errors import InputError
from foresay.domain.event import as_input_error

DEFAULT_LEAD = "7d"
DEFAULT_MAX_USD = 5.0

OneOrMore = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)


class ReplayConfig(BaseModel):
    """The options of one replay: its datasets, variants, cutoff, spending cap and size."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    datasets: Annotated[tuple[str, ...], OneOrMore] = Field(
        min_length=1, validation_alias=AliasChoices("dataset", "datasets")
    )
    variants: Annotated[tuple[str | dict[str, Any], ...], OneOrMore] = Field((), max_length=32)
    """Each is a name as the user typed it, or a variant's full settings. Empty means the default variant."""
    as_of: str | None = None
    lead: str | None = None
    max_usd: float = Field(DEFAULT_MAX_USD, ge=0, le=1_000_000)
    limit: int | None = Field(None, ge=1)
    workers: int | None = Field(None, ge=1, le=512)
    run_id: str | None = None
    allow_contaminated: bool = False
    include_open: bool = False
    fresh: bool = False
    """True draws new model replies instead of reusing those of other runs."""

    def resume_command(self, run_id: str, **options: object) -> str:
        """Return the shell command that resumes this replay. `options` become extra flags."""
        words = ["foresay", "replay", *self.datasets]
        for typed in self.variants:
            words += ["--variant", typed if isinstance(typed, str) else typed["name"]]
        settings = self.model_dump(include={"as_of", "lead", "limit", "workers", "max_usd"})
        for name, value in (settings | options | {"run_id": run_id}).items():
            if value is not None:
                words += [f"--{name.replace('_', '-')}", str(value)]
        switches = self.model_dump(include={"allow_contaminated", "include_open", "fresh"})
        return shlex.join(
            words + [f"--{name.replace('_', '-')}" for name, is_on in switches.items() if is_on]
        )


def read_config(raw: object) -> ReplayConfig:
    """Validate a replay's options, or raise an `InputError` that names the bad field."""
    try:
        return ReplayConfig.model_validate(raw)
    except ValidationError as error:
        raise InputError(
            f'{as_input_error(error)}. A run is asked for as {{"dataset": "NAME", "variants": ["market"]}}',
            field=as_input_error(error).field,
        ) from None
