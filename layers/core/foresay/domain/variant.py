"""Defines a variant, which names a forecaster and its settings.

Do not change a default: a variant's hash leaves defaults out, so stored runs depend on them.
"""

from datetime import date
from functools import lru_cache
from typing import Annotated, Any, ClassVar, Literal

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
from foresay.domain.format_1 import as_first_hashed, upgraded_variant
from foresay.domain.records import digest
from foresay.domain.times import is_span, read_time

Effort = Literal["low", "medium", "high", "xhigh", "max"]
Share = Annotated[float, Field(ge=0, le=1)]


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
    needs_base_rates: ClassVar[bool] = True
    """False spares a run from working out base rates for a forecaster that never reads them."""

    model_config = ConfigDict(frozen=True, extra="allow", defer_build=True, allow_inf_nan=False)

    name: str
    description: str = ""
    forecaster: str = "panel"
    """A built-in or registered name, `file.py:function` or `package.module:function`."""
    command: str = Field("", max_length=4000)
    """A program to run as the forecaster, in the folder of the variant's file."""
    source_hash: str = ""
    """A digest of a user's forecaster's code, filled in on loading."""
    options: dict[str, JsonValue] = Field(default_factory=dict)
    """The forecaster's own settings. Foresay only passes them on."""
    timeout_s: float | None = Field(None, gt=0, le=86_400)

    model: Names = ()
    """The models that it may ask."""
    effort: Effort = "low"
    prompt: str = "forecast"
    prompt_text: str = Field("", max_length=50_000)
    """The text of the prompt, filled in on loading so that a stored variant needs no other file."""

    search: str = Field("none", pattern=r"^(corpus:)?[A-Za-z0-9_.-]{1,100}$")
    """`none`, `frozen`, `auto`, `corpus:NAME`, or the name of a search provider."""
    sources: int = Field(5, ge=1, le=20)
    source_priority: Names = ("official", "news")
    """The preferred domain tiers or domains, best first. Ties keep the search provider's order."""
    evidence: Policy = Policy.STRICT
    since: str | None = None
    window_days: int = Field(365, ge=1, le=20_000)

    show_price: bool = True
    price_lookup: bool = True
    base_rate: bool = False
    history: Names = ()

    shrink: Share = 0.0
    extremize: float = Field(1.0, gt=0, le=5)
    price_weight: Share = 0.0
    abstain_below: Share = 0.0
    trained_through: date | None = None
    """The last day seen in training by a model that the forecaster runs itself."""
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

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, stored: Any) -> Any:
        return upgraded_variant(stored) if isinstance(stored, dict) else stored

    @property
    def is_reference(self) -> bool:
        """Whether it is a built-in forecaster that asks no model, such as the market's price."""
        return not self.source_hash and not self.model

    @property
    def paid(self) -> bool:
        """Whether it may call a model or a search provider, and so may cost money."""
        return bool(self.all_models) or (self.searches and not self.corpus)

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
        if self.source_hash:
            # The code counts, and not the folder that it is in.
            ignored.add("forecaster")
        settings = self.model_dump(mode="json", exclude=ignored, exclude_defaults=True)
        return digest(as_first_hashed(settings))[:12]


@lru_cache(maxsize=64)
def _naming_models(settings: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name for name in settings if name.endswith("_model"))
