"""The table of models, with each one's price and training cutoff."""

import logging
import math
from collections.abc import Callable
from datetime import date
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from foresay.domain.errors import InputError, StoreError
from foresay.domain.event import as_input_error
from foresay.storage.toml_files import packaged_text, read_toml

_LONG_PROMPT_TOKENS = 100_000

log = logging.getLogger(__name__)

Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Model(BaseModel):
    """One row of models.toml: a model's provider, price and training cutoff."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    id: str
    provider: Literal["anthropic", "openai", "openrouter", "local"]
    price: tuple[Dollars, Dollars]
    """US dollars for a million input tokens, and for a million output tokens."""
    long_prompt_factor: float = Field(1, ge=1)
    trained_through: date | None = None
    assumed: bool = False
    """True if the vendor gives no training cutoff, so that `trained_through` is an estimate."""
    effort: bool = True
    """Whether it takes an effort setting, and so spends tokens on thinking."""
    base_url: str | None = None

    def cost(self, input_tokens: int, output_tokens: int) -> int:
        """Return the price of a call in micro-dollars.

        Past 100,000 input tokens, the whole call is multiplied by `long_prompt_factor`.
        """
        factor = self.long_prompt_factor if input_tokens > _LONG_PROMPT_TOKENS else 1
        return math.ceil(factor * (input_tokens * self.price[0] + output_tokens * self.price[1]))


class ModelTable:
    """Looks up models by name, in the built-in table with the user's models.toml laid over it."""

    def __init__(self, user_rows: Callable[[], dict[str, Any]]) -> None:
        self._user_rows = user_rows
        self._all: dict[str, Model] = {}

    def __getitem__(self, name: str) -> Model:
        known = self.all
        if name not in known:
            raise InputError(
                f"model: {name!r} has no known price, so it is refused. Add it to models.toml in"
                f" FORESAY_HOME, or use one of: {', '.join(known)}",
                field="model",
            )
        return known[name]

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
                hint = " (quote a name that holds a dot)" if dict in map(type, row.values()) else ""
                raise InputError(f"models.toml: [{name}] {as_input_error(error)}{hint}") from None
            except TypeError:
                raise InputError(f"models.toml: {name} must be a table") from None
        return models
