"""Defines a replay's options, which the CLI, the console and the state machine share."""

import shlex
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
)

from foresay.domain.errors import FieldError, InputError
from foresay.domain.event import as_input_error
from foresay.domain.variant import upgraded_variant
from foresay.scoring.filters import with_split

DEFAULT_LEAD = "7d"
DEFAULT_MAX_USD = 5.0
DEFAULT_WORKERS = 8

OneOrMore = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
StoredVariant = Annotated[dict[str, Any], AfterValidator(upgraded_variant)]


class ReplayConfig(BaseModel):
    """The options of one replay: its datasets, variants, cutoff, spending cap and size."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    datasets: Annotated[tuple[str, ...], OneOrMore] = Field(
        min_length=1, validation_alias=AliasChoices("dataset", "datasets")
    )
    """A request calls this `dataset`. Only stored runs have it under its name here."""
    variants: Annotated[tuple[str | StoredVariant, ...], OneOrMore] = Field((), max_length=32)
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
    batch: bool = False
    """True sends the model calls through the vendor's batch API, which is slower and half the price."""
    where: Annotated[tuple[str, ...], OneOrMore] = Field((), max_length=32)
    """Conditions such as `category=Sports`, all of which a question must meet."""
    sample: int | None = Field(None, ge=1)
    """How many events to draw at random."""
    seed: int | None = Field(None, ge=-(2**63), lt=2**63)
    live: bool = False
    """True forecasts open questions as of now, where a replay forecasts past ones as of their cutoffs."""
    quote: str | None = Field(None, max_length=64)
    """The `quote` of an estimate. With it, the run starts only if it is still the one that was priced."""

    @property
    def command(self) -> str:
        """The command that makes this kind of run."""
        return "forecast" if self.live else "replay"

    def as_request(self) -> dict[str, Any]:
        """Return these options as `read_config` takes them."""
        options = self.model_dump(mode="json", exclude_none=True)
        return {"dataset": options.pop("datasets")} | options

    def resume_command(self, run_id: str, **options: object) -> str:
        """Return the shell command that resumes this run. `options` become extra flags."""
        variants = [typed if isinstance(typed, str) else typed["name"] for typed in self.variants]
        settings = self.model_dump(exclude={"datasets", "variants", "live", "run_id"})
        words = ["foresay", self.command, *self.datasets]
        for name, value in ({"variant": variants} | settings | options | {"run_id": run_id}).items():
            words += _flag(f"--{name.replace('_', '-')}", value)
        return shlex.join(words)


def _flag(name: str, value: object) -> list[str]:
    """Return the words that give an option its value: a list repeats the flag, and True is a switch."""
    if value is None or isinstance(value, bool):
        return [name] if value else []
    values = value if isinstance(value, list | tuple) else [value]
    return [word for each in values for word in (name, str(each))]


def read_config(raw: object) -> ReplayConfig:
    """Validate a replay's options, or raise an `InputError` that names the bad field."""
    if isinstance(raw, dict) and "datasets" in raw:
        raise FieldError("datasets", "name it `dataset`, which takes a list too")
    if isinstance(raw, dict) and "split" in raw:
        where = with_split(raw.get("where"), raw["split"])
        raw = {name: value for name, value in raw.items() if name != "split"} | {"where": where}
    try:
        return ReplayConfig.model_validate(raw)
    except ValidationError as error:
        raise InputError(
            f'{as_input_error(error)}. A run is asked for as {{"dataset": "NAME", "variants": ["market"]}}',
            field=as_input_error(error).field,
        ) from None
