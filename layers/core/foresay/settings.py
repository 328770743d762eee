"""Read and validate the settings. Each is an environment variable of the same name in capitals."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from dotenv import dotenv_values
from pydantic import AfterValidator, Field, PrivateAttr, SecretStr, ValidationError, create_model
from pydantic_settings import BaseSettings, SettingsConfigDict

from foresay.domain.errors import FieldError, InputError
from foresay.domain.event import as_input_error
from foresay.domain.text import is_secret
from foresay.services.search.table import PROVIDERS
from foresay.services.web.wayback import INDEX_PER_MINUTE, PAGES_PER_MINUTE


def _clean_secret(secret: SecretStr) -> SecretStr:
    value = secret.get_secret_value().strip()
    if not value or not value.isascii() or not value.isprintable():
        raise ValueError("must be printable ASCII on one line")
    return SecretStr(value)


# Not a path, a number or a word, as SSH_KEY_FILE and TOKEN_LIMIT would hold.
_LIKE_A_KEY = re.compile(r"(?![/~.]|[\d.]+$)\S{16,}")

Secret = Annotated[SecretStr, AfterValidator(_clean_secret)] | None
Url = Annotated[str, Field(pattern=r"^https?://\S+$")] | None
Dollars = Annotated[float, Field(ge=0, le=1_000_000)]


if TYPE_CHECKING:
    _SearchSettings = BaseSettings
else:
    # Made from the table of providers, so that a new provider needs no line here.
    _SearchSettings = create_model(
        "_SearchSettings",
        __base__=BaseSettings,
        **{row.key_variable.lower(): (Secret, None) for row in PROVIDERS.values()},
        **{row.storage_variable.lower(): (bool, False) for row in PROVIDERS.values() if row.storage_variable},
    )


class Settings(_SearchSettings):
    """The keys, addresses, spending caps and defaults that come from the environment."""

    model_config = SettingsConfigDict(
        frozen=True, extra="ignore", env_ignore_empty=True, env_file_encoding="utf-8-sig"
    )

    anthropic_api_key: Secret = None
    openai_api_key: Secret = None
    openrouter_api_key: Secret = None
    aws_bearer_token_bedrock: Secret = None
    arena_api_key: Secret = None
    metaculus_token: Secret = None
    pa_server_api_key: Secret = None
    foresay_console_token: Secret = None
    foresay_predict_token: Secret = None
    foresay_predict_open: bool = False

    # Spelt out, since a repeated \w takes a tenth of a second to compile.
    anthropic_workspace_id: str | None = Field(None, pattern=r"^[A-Za-z0-9_-]{1,200}$")
    anthropic_base_url: Url = None
    anthropic_bedrock_base_url: Url = None
    openai_base_url: Url = None
    arena_api_url: Url = None
    metaculus_api_base_url: Url = None
    pa_server_url: Url = None
    foresay_services_url: Url = None

    foresay_home: Path = Path("~/.foresay")
    foresay_forecasters: Path = Path(__file__).parents[1] / "forecasters"
    foresay_variant: str | None = None
    foresay_shadow_variants: str | None = None
    foresay_arena_agent: str = Field("foresay", pattern=r"^[a-z0-9][a-z0-9-]{0,119}$")
    foresay_bedrock: bool = False
    foresay_deadline_s: float = Field(23, gt=0, le=890)
    foresay_daily_usd: Dollars = 5
    foresay_scheduled_usd: Dollars = 5
    foresay_monthly_usd: Dollars = 200
    foresay_metaculus_per_minute: float = Field(42, gt=0)
    foresay_archive_index_per_minute: float = Field(INDEX_PER_MINUTE, gt=0)
    foresay_archive_pages_per_minute: float = Field(PAGES_PER_MINUTE, gt=0)

    # The stack sets these.
    foresay_bucket: str | None = None
    foresay_table: str | None = None
    foresay_state_machine: str | None = None
    foresay_predict_function: str | None = None
    foresay_commit: str | None = None

    _given: dict[str, Any] = PrivateAttr(default_factory=dict)
    _in_file: dict[str, str | None] = PrivateAttr(default_factory=dict)

    def variable(self, name: str) -> str | None:
        """Return a variable as text, or None if it is not set. It need not be one of the fields."""
        if name.lower() in type(self).model_fields:
            value = getattr(self, name.lower())
        else:
            value = self._given.get(name.lower()) or os.environ.get(name) or self._in_file.get(name)
        if isinstance(value, SecretStr):
            return value.get_secret_value()
        return ("true" if value is True else str(value or "").strip()) or None

    def variable_names(self) -> set[str]:
        """Return the names of the variables in the environment, and the unknown ones in `.env`."""
        return {*os.environ, *self._in_file}

    def secret(self, name: str) -> str | None:
        """Return the value of a secret such as `ANTHROPIC_API_KEY`, or None if it is not set."""
        value: SecretStr | None = getattr(self, name.lower())
        return value.get_secret_value() if value else None

    def own_secrets(self) -> tuple[str, ...]:
        """Return the values of the secrets that are Foresay's own settings."""
        return tuple(value.get_secret_value() for _, value in self if isinstance(value, SecretStr))

    def secrets(self) -> tuple[str, ...]:
        """Return every value to redact: our own secrets, and any other variable that looks like a key."""
        named = (self.variable(name) or "" for name in self.variable_names() if is_secret(name))
        return (*self.own_secrets(), *filter(_LIKE_A_KEY.fullmatch, named))


# The secrets that a stack is given. Paper trading runs only on a laptop.
SECRET_NAMES = tuple(
    name.upper()
    for name in Settings.model_fields
    if {"key", "token"} & {*name.split("_")} and name != "pa_server_api_key"
)


def read_settings(env_file: Path | None = None, **given: Any) -> Settings:
    """Read the settings from `given`, the environment and `env_file`, in that order of precedence.

    An invalid value raises an `InputError` that names its variable.
    """
    try:
        settings = Settings(_env_file=env_file, **given)
        in_file = dotenv_values(env_file, encoding="utf-8-sig") if env_file else {}
        settings._given, settings._in_file = _without_fields(given), _without_fields(in_file)
        return settings
    except ValidationError as error:
        cause = as_input_error(error)
        raise FieldError((cause.field or "").upper(), cause.problem) from None
    except UnicodeDecodeError:
        raise InputError(f"{env_file}: is not UTF-8 text; save it as UTF-8") from None


def default_settings(home: Path) -> Settings:
    """Return the settings of a store in this folder, with nothing from the environment."""
    construct: Any = Settings.model_construct
    settings: Settings = construct(foresay_home=home)
    return settings


def _without_fields(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name.lower() not in Settings.model_fields}
