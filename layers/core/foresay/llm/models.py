"""The table of models, with each one's price, training cutoff, limits and request settings."""

import logging
import math
from collections.abc import Callable
from datetime import date
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError, field_validator

from foresay.domain.errors import FieldError, InputError, StoreError
from foresay.domain.event import as_input_error
from foresay.domain.variant import Effort
from foresay.llm.routing import PROVIDERS
from foresay.llm.vendor_fetching import check_model
from foresay.storage.text_files import packaged_text, read_toml

BATCH_FACTOR = 0.5
_LONG_PROMPT_TOKENS = 100_000
# The cap and the journal rely on these being what Foresay sent.
_OWN_REQUEST_FIELDS = {"model", "messages", "system", "tools", "stream", "n"}
_OWN_REQUEST_FIELDS |= {"max_tokens", "max_completion_tokens"}

log = logging.getLogger(__name__)

Dollars = Annotated[float, Field(ge=0)]


class Model(BaseModel):
    """One row of models.toml. docs/models.md describes every field."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, allow_inf_nan=False)

    id: str
    provider: str
    base_url: str | None = None
    key_variable: str | None = Field(None, pattern=r"^[A-Z][A-Z0-9_]{0,99}$")
    """The variable that holds its key, in place of its provider's."""

    price: tuple[Dollars, Dollars]
    """US dollars for a million input tokens, and for a million output tokens."""
    long_prompt_factor: float = Field(1, ge=1)
    cache_write_factor: float = Field(1.25, ge=1)
    cache_read_factor: float = Field(1, ge=0, le=1)
    min_cached_tokens: int = Field(4096, ge=0)

    trained_through: date | None = None
    assumed: bool = False
    """True if the vendor gives no training cutoff, so that `trained_through` is an estimate."""
    promised_until: date | None = None
    """The vendor may retire it after this day."""

    context_tokens: int | None = Field(None, gt=0)
    tokens_per_s: float = Field(43, gt=0)
    """How fast it writes. The default is the figure reported for Opus 4.7."""

    effort: bool = True
    """Whether it takes an effort setting, and so spends tokens on thinking."""
    efforts: tuple[Effort, ...] = Field(get_args(Effort), min_length=1)
    json_schema: bool = True
    max_tokens: int | None = Field(None, gt=0)
    """The limit to send with every request, in place of one worked out from the prompt and the deadline."""
    max_tokens_field: Literal["max_completion_tokens", "max_tokens"] = "max_completion_tokens"
    temperature: float | None = Field(None, ge=0, le=2)
    extra: dict[str, JsonValue] = Field(default_factory=dict)

    @field_validator("provider")
    @classmethod
    def _known_provider(cls, provider: str) -> str:
        provider = provider.strip().lower()
        if provider not in PROVIDERS:
            raise ValueError(f"must be one of {', '.join(PROVIDERS)}")
        return provider

    @field_validator("extra")
    @classmethod
    def _leaves_our_fields_alone(cls, extra: dict[str, JsonValue]) -> dict[str, JsonValue]:
        taken = sorted(_OWN_REQUEST_FIELDS & extra.keys())
        if taken:
            raise ValueError(f"cannot set {', '.join(taken)}, which Foresay decides")
        return extra

    def cost(
        self,
        input_tokens: int,
        output_tokens: int,
        *,
        cache_read_tokens: int = 0,
        cache_write_tokens: int = 0,
        batch: bool = False,
    ) -> int:
        """Return the price of a call in micro-dollars. The cached tokens are part of `input_tokens`.

        Past 100,000 input tokens, the whole call is multiplied by `long_prompt_factor`.
        """
        plain = max(0, input_tokens - cache_read_tokens - cache_write_tokens)
        cached = cache_read_tokens * self.cache_read_factor + cache_write_tokens * self.cache_write_factor
        factor = self.long_prompt_factor if input_tokens > _LONG_PROMPT_TOKENS else 1
        if batch:
            factor *= BATCH_FACTOR
        return math.ceil(factor * ((plain + cached) * self.price[0] + output_tokens * self.price[1]))

    @property
    def takes_temperature(self) -> bool:
        """Whether it accepts one. No Claude model does, and nor do OpenAI's while they reason."""
        return not (self.provider in ("anthropic", "bedrock") or (self.provider == "openai" and self.effort))

    def require_effort(self, effort: str) -> None:
        """Raise `InputError` if the model lacks this effort. One with no effort setting ignores any."""
        if self.effort and effort not in self.efforts:
            raise FieldError(
                "effort", f"{self.id} has no effort {effort!r}; use one of: {', '.join(self.efforts)}"
            )


class ModelTable:
    """Looks up models by name, in the built-in table with the user's models.toml laid over it."""

    def __init__(self, user_rows: Callable[[], dict[str, Any]]) -> None:
        self._user_rows = user_rows
        self._all: dict[str, Model] = {}

    def __getitem__(self, name: str) -> Model:
        known = self.all
        if name not in known:
            raise FieldError(
                "model",
                f"{name!r} has no known price, so it is refused. Add it to models.toml in"
                f" FORESAY_HOME, or use one of: {', '.join(known)}",
            )
        check_model(name, known[name].extra)
        return known[name]

    @property
    def loaded(self) -> bool:
        """Whether the table is in memory, so that a lookup cannot wait on the store."""
        return bool(self._all)

    @property
    def all(self) -> dict[str, Model]:
        """Every model by name. While the user's file cannot be read, only the built-in ones are given."""
        try:
            self._all = self._all or self._merged_with(self._user_rows())
        except StoreError as error:
            log.warning("models.toml could not be read: %s", error)
            return self._merged_with({})
        return self._all

    def _merged_with(self, user_rows: dict[str, Any]) -> dict[str, Model]:
        rows = read_toml(packaged_text("foresay.llm", "models.toml"), "models.toml")
        models = {}
        for name, row in (rows | user_rows).items():
            try:
                models[name] = Model.model_validate({**rows.get(name, {}), **row, "id": name})
            except ValidationError as error:
                nested = any(isinstance(value, dict) for key, value in row.items() if key != "extra")
                hint = " (quote a name that holds a dot)" if nested else ""
                raise InputError(f"models.toml: [{name}] {as_input_error(error)}{hint}") from None
            except TypeError:
                raise InputError(f"models.toml: {name} must be a table") from None
        return models
