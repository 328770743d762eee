"""Defines a variant, which names a forecaster and its settings.

Do not change a default: a variant's hash leaves defaults out, so stored runs depend on them.
"""

from datetime import date
from functools import lru_cache
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    field_validator,
    model_validator,
)

from foresay.domain.cutoff import Policy
from foresay.domain.errors import InputError
from foresay.domain.records import digest
from foresay.domain.times import is_span, read_time

Effort = Literal["low", "medium", "high", "xhigh", "max"]
Share = Annotated[float, Field(ge=0, le=1)]
# The first release stored these settings of `panel` in every variant, whatever its forecaster.
_PANEL_DEFAULTS = {
    "binary_model": None,
    "fallback_model": None,
    "trials": 1,
    "adaptive": False,
    "pool": "logit",
    "reply": "outcomes",
    "planner": False,
    "critic": False,
    "planner_model": None,
    "role_play": False,
}
_METHODS = ("baseline", "market", "uniform")


def _split_on_plus(value: Any) -> Any:
    """Read "a+b" as a list. Overrides spell lists this way, because commas separate the overrides."""
    return tuple(filter(None, value.split("+"))) if isinstance(value, str) else value


Names = Annotated[tuple[str, ...], BeforeValidator(_split_on_plus)]


class Variant(BaseModel):
    """The settings of one way to forecast: its forecaster, models, research and calibration.

    A forecaster declares settings of its own as the fields of a subclass: see `foresay.takes`. One whose name
    ends in `_model` names another model that it may call.
    """

    needs_prompt: ClassVar[bool] = False
    """True fills in `prompt_text` even where the variant leaves `prompt` at its default."""
    needs_model: ClassVar[bool] = False
    """True refuses a built-in forecaster's variant that names no model."""
    needs_base_rates: ClassVar[bool] = True
    """False spares a run from working out base rates for a forecaster that never reads them."""

    model_config = ConfigDict(frozen=True, extra="allow", defer_build=True, allow_inf_nan=False)

    name: str
    description: str = ""
    forecaster: str = Field("panel", description="A built-in or registered name, or file.py:function.")
    command: str = Field("", max_length=4000, description="A program to run, in the variant file's folder.")
    source_hash: str = ""
    """A digest of a user's forecaster's code, filled in on loading."""
    options: dict[str, JsonValue] = Field(
        default_factory=dict, description="Unchecked settings for your forecaster, as in options.weight=0.3."
    )
    timeout_s: float | None = Field(
        None,
        gt=0,
        le=86_400,
        description="The seconds for one forecast: 300 unless set. At most 720 on a stack, 300 at a venue.",
    )

    model: Names = Field((), description="The models that it may ask.")
    effort: Effort = Field("low", description="How long the model thinks: low, medium, high, xhigh or max.")
    prompt: str = Field(
        "forecast",
        description="The system prompt: forecast, step_by_step or a file. $today in it is filled in.",
    )
    prompt_text: str = Field("", max_length=50_000)
    """The text of the prompt, filled in on loading so that a stored variant needs no other file."""

    search: str = Field(
        "none",
        pattern=r"^(corpus:)?[A-Za-z0-9_.-]{1,100}$",
        description="none, frozen, auto, corpus:NAME or a provider.",
    )
    sources: int = Field(5, ge=1, le=20, description="How many pages to keep, one from each site.")
    source_priority: Names = Field(
        ("official", "news"), description="The kinds of site, or domains, to take first."
    )
    evidence: Policy = Field(Policy.STRICT, description="What a replay accepts: strict, dated or hindsight.")
    since: str | None = Field(None, description="Drops sources older than a date, or a span such as 180d.")
    window_days: int = Field(365, ge=1, le=20_000, description="How far before its cutoff a replay searches.")

    show_price: bool = Field(True, description="Shows the forecaster the market's price.")
    price_lookup: bool = Field(
        True, description="Looks up a missing price by its Kalshi ticker or Polymarket link."
    )
    base_rate: bool = Field(False, description="Shows the model the series prior or the base rate.")
    history: Names = Field((), description="More datasets to draw base rates from.")

    shrink: Share = Field(0.0, description="The share of the way to move toward the shape's prior.")
    extremize: float = Field(
        1.0, gt=0, le=5, description="A factor on the log-odds. With 2, 0.75 becomes 0.9."
    )
    price_weight: Share = Field(0.0, description="The share of the way to move toward the price.")
    abstain_below: Share = Field(
        0.0, description="Takes the price when the model's confidence is under this."
    )
    trained_through: date | None = Field(
        None, description="The last day seen in training by a model that the forecaster runs itself."
    )
    fitted_through: date | None = Field(
        None, description="The last day whose results fitted the calibration."
    )
    floor: Annotated[float, Field(ge=0, le=0.5)] | Literal["longshot"] = Field(
        0.0, description="The least probability, applied last. longshot is 0.5/n, within 0.05 and 0.10."
    )

    @field_validator("since", mode="before")
    @classmethod
    def _readable_since(cls, since: Any) -> Any:
        if since is not None and not is_span(str(since)):
            try:
                read_time(str(since), "since")
            except InputError:
                raise ValueError(f"{since!r} is neither a date nor a span such as 180d") from None
        return since if since is None else str(since)

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, stored: Any) -> Any:
        return upgraded_variant(stored) if isinstance(stored, dict) else stored

    @model_validator(mode="after")
    def _names_a_model(self) -> Self:
        if self.needs_model and not self.model and not self.is_users_own:
            raise ValueError("model: a variant that asks a model must name one")
        return self

    @property
    def is_users_own(self) -> bool:
        """Whether its forecaster is a user's code or command, and not a built-in one."""
        return bool(self.source_hash)

    @property
    def is_reference(self) -> bool:
        """Whether it is a built-in forecaster that asks no model, such as the market's price."""
        return not self.is_users_own and not self.model

    @property
    def paid(self) -> bool:
        """Whether it may call a model or a search provider, and so may cost money."""
        return bool(self.all_models) or (self.searches and not self.corpus)

    @property
    def is_trained(self) -> bool:
        """Whether it has a model or a calibration, whose training may have seen a result."""
        return bool(self.all_models or self.trained_through or self.fitted_through)

    @property
    def corpus(self) -> str:
        """The name of the corpus that it researches in, or "" if it has none."""
        return self.search.partition(":")[2]

    @property
    def searches(self) -> bool:
        """Whether this variant calls a search provider."""
        return self.search not in ("none", "frozen")

    @property
    def all_models(self) -> tuple[str, ...]:
        """Every model that this variant may call, each listed once."""
        names = _naming_models((*self.__dict__, *(self.__pydantic_extra__ or ())))
        own = [value for name in names if isinstance(value := getattr(self, name), str)]
        return tuple(dict.fromkeys(filter(None, (*self.model, *own))))

    @property
    def models_at_effort(self) -> tuple[str, ...]:
        """The models that are asked at the variant's `effort`, and so must have it."""
        return self.all_models

    def hash(self, *ignoring: str) -> str:
        """Return a hash of the settings that affect forecasts, leaving out those named in `ignoring`.

        Renaming the variant does not change it, and neither does a setting added by a later release.
        """
        ignored = {"name", "description", "prompt", *ignoring}
        if self.is_users_own:
            # The code counts, and not the folder that it is in.
            ignored.add("forecaster")
        settings = self.model_dump(mode="json", exclude=ignored, exclude_defaults=True)
        return digest(as_first_hashed(settings))[:12]


@lru_cache(maxsize=64)
def _naming_models(settings: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name for name in settings if name.endswith("_model"))


def upgraded_variant(stored: dict[str, Any]) -> dict[str, Any]:
    """Return a stored variant's settings with its `method`, if it has one, as its forecaster."""
    if stored.get("method") not in ("model", *_METHODS):
        return stored
    settings = {name: value for name, value in stored.items() if (name, value) not in _PANEL_DEFAULTS.items()}
    method = settings.pop("method")
    return settings | {"forecaster": settings.get("forecaster") or ("panel" if method == "model" else method)}


def as_first_hashed(settings: dict[str, Any]) -> dict[str, Any]:
    """Return settings under the names by which they have always been hashed."""
    if settings.get("forecaster") not in _METHODS:
        return settings
    return {"method" if name == "forecaster" else name: value for name, value in settings.items()}
