"""What a user asks a replay to do. The CLI, the console and the state machine all say it this way."""

import shlex
from typing import Annotated, Any

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from foresay.domain.errors import InputError
from foresay.domain.event import as_input_error

DEFAULT_LEAD = "7d"
DEFAULT_MAX_USD = 5.0

OneOrMore = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)


class ReplayConfig(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    datasets: Annotated[tuple[str, ...], OneOrMore] = Field(
        min_length=1, validation_alias=AliasChoices("dataset", "datasets")
    )
    variants: Annotated[tuple[str | dict[str, Any], ...], OneOrMore] = Field((), max_length=32)
    """Each as typed, or already resolved. Empty means the default."""
    as_of: str | None = None
    lead: str | None = None
    max_usd: float = Field(DEFAULT_MAX_USD, ge=0, le=1_000_000)
    limit: int | None = Field(None, ge=1)
    workers: int | None = Field(None, ge=1, le=512)
    run_id: str | None = None
    allow_contaminated: bool = False
    include_open: bool = False

    def command(self, run_id: str, **options: object) -> str:
        """What to type to resume it."""
        words = ["foresay", "replay", *self.datasets]
        for typed in self.variants:
            words += ["--variant", typed if isinstance(typed, str) else typed["name"]]
        own = self.model_dump(include={"as_of", "lead", "limit", "workers", "max_usd"})
        for name, value in (own | options | {"run_id": run_id}).items():
            words += [] if value is None else [f"--{name.replace('_', '-')}", str(value)]
        return shlex.join(
            words
            + ["--allow-contaminated"] * self.allow_contaminated
            + ["--include-open"] * self.include_open
        )


def read_config(raw: object) -> ReplayConfig:
    try:
        return ReplayConfig.model_validate(raw)
    except ValidationError as error:
        raise InputError(
            f'{as_input_error(error)}. An order looks like {{"dataset": "NAME", "variants": ["market"]}}',
            field=as_input_error(error).field,
        ) from None
