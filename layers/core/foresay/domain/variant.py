"""Defines a variant, which names a forecaster and its settings.

Do not change a default: a variant's hash leaves defaults out, so stored runs depend on them.
"""

from datetime import date
from typing import Annotated, Any, Literal, Self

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


def _split_on_plus(value: Any) -> Any:
    """Read "a+b" as a list. Overrides spell lists this way, because commas separate the overrides."""
    return tuple(filter(None, value.split("+"))) if isinstance(value, str) else value


Names = Annotated[tuple[str, ...], BeforeValidator(_split_on_plus)]


class Variant(BaseModel):
    """The settings of one way to forecast: its forecaster, models, research and calibration."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, allow_inf_nan=False)

    name: str
    description: str = ""
    method: Literal["model", "baseline", "market", "uniform"] = "model"
    """Which built-in forecaster to use when `forecaster` is not set. `model` is `panel`."""
    forecaster: str | None = None
    """A built-in or registered name, `file.py:function` or `package.module:function`."""
    source_hash: str = ""
    """A digest of a user's forecaster's code, filled in on loading."""
    options: dict[str, JsonValue] = Field(default_factory=dict)
    """The forecaster's own settings. Foresay only passes them on."""
    timeout_s: float | None = Field(None, gt=0, le=86_400)

    model: Names = ()
    """The models to ask. Every trial is run on each of them."""
    binary_model: str | None = None
    """The model to ask instead when an event has one or two outcomes."""
    fallback_model: str | None = None
    trials: int = Field(1, ge=1, le=20)
    adaptive: bool = False
    """True stops drawing trials once more would not help, and asks no model beside an extreme price."""
    pool: Literal["logit", "mean", "median"] = "logit"
    effort: Effort = "low"
    prompt: str = "forecast"
    prompt_text: str = Field("", max_length=50_000)
    """The text of the prompt, filled in on loading so that a stored variant needs no other file."""
    reply: Literal["outcomes", "p_yes", "reasoning_first"] = "outcomes"

    search: str = Field("none", pattern=r"^[A-Za-z0-9_.-]{1,100}$")
    """`none`, `frozen`, `auto`, or the name of a search provider."""
    sources: int = Field(5, ge=1, le=20)
    source_priority: Names = ("official", "news")
    """The preferred domain tiers or domains, best first. Ties keep the search provider's order."""
    evidence: Policy = Policy.STRICT
    since: str | None = None
    window_days: int = Field(365, ge=1, le=20_000)
    planner: bool = False
    critic: bool = False
    planner_model: str | None = None
    role_play: bool = False

    show_price: bool = True
    price_lookup: bool = True
    base_rate: bool = False
    history: Names = ()

    shrink: Share = 0.0
    extremize: float = Field(1.0, gt=0, le=5)
    price_weight: Share = 0.0
    abstain_below: Share = 0.0
    fitted_through: date | None = None
    """The last day whose results were used to fit the calibration."""
    floor: Annotated[float, Field(ge=0, le=0.5)] | Literal["longshot"] = 0.0

    @field_validator("since", mode="before")
    @classmethod
    def _readable_since(cls, since: Any) -> Any:
        if since is not None and not is_span(str(since)):
            try:
                read_time(str(since), "since")
            except InputError:
                raise ValueError(f"{since!r} is neither a date nor a span such as 180d") from None
        return since if since is None else str(since)

    @model_validator(mode="after")
    def _settings_fit_the_method(self) -> Self:
        if self.forecaster_name == "panel" and not self.model:
            raise ValueError("model: a variant that asks a model must name one")
        if self.method != "model" and (self.model or self.search != "none"):
            raise ValueError(f"method: {self.method} asks no model, so it takes no model and no search")
        return self

    @property
    def forecaster_name(self) -> str:
        """The forecaster that it runs."""
        return self.forecaster or ("panel" if self.method == "model" else self.method)

    @property
    def paid(self) -> bool:
        """Whether it may call a model or a search provider, and so may cost money."""
        return bool(self.all_models) or self.searches

    @property
    def searches(self) -> bool:
        """Whether this variant calls a search provider."""
        return self.search not in ("none", "frozen")

    @property
    def research_model(self) -> str | None:
        """The model that plans and reviews searches, or None if the variant does neither."""
        if not (self.searches and (self.planner or self.critic)):
            return None
        return self.planner_model or next(iter(self.model), None)

    @property
    def all_models(self) -> tuple[str, ...]:
        """Every model that this variant may call, each listed once."""
        if self.method != "model":
            return ()
        named = (*self.model, self.binary_model, self.fallback_model, self.research_model)
        return tuple(dict.fromkeys(filter(None, named)))

    def trial_models(self, outcomes: int) -> tuple[str, ...]:
        """Return the model for each trial of an event with this many outcomes."""
        models = (self.binary_model,) if self.binary_model and outcomes <= 2 else self.model
        return models * self.trials

    def hash(self, *ignoring: str) -> str:
        """Return a hash of the settings that affect forecasts, leaving out those named in `ignoring`.

        Renaming the variant does not change it, and neither does a setting added by a later release.
        """
        ignored = {"name", "description", "prompt", *ignoring}
        if self.source_hash:
            # The code counts, and not the folder that it is in.
            ignored.add("forecaster")
        return digest(self.model_dump(mode="json", exclude=ignored, exclude_defaults=True))[:12]
