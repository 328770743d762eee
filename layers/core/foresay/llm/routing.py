"""The table of model providers, and the choice of the one that serves a model.

To add a provider, write its client in `providers/` and add a row to `PROVIDERS`. Key checks, advice,
`doctor` and deployment all read this table.
"""

import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from foresay.domain.errors import FieldError
from foresay.llm.batches import BatchClient
from foresay.llm.chat import ChatClient
from foresay.llm.providers.bedrock import Bedrock, bedrock_id
from foresay.llm.providers.claude import Claude
from foresay.llm.providers.claude_batches import ClaudeBatches
from foresay.llm.providers.connection import Connection, Variables
from foresay.llm.providers.openai_batches import OpenAIBatches
from foresay.llm.providers.openai_compatible import OpenAICompatible
from foresay.services.http import Http

if TYPE_CHECKING:
    from foresay.llm.models import Model


@dataclass(frozen=True, slots=True)
class Provider:
    """A service that runs models."""

    name: str
    client: Callable[[Connection], ChatClient]
    batches: Callable[[Any], BatchClient] | None = None
    """Builds the client of its batch API, if it has one, from its `client`."""
    key_variable: str | None = None
    needs_key: bool = True
    url_variable: str | None = None
    origin: str = ""
    """Its usual scheme and host, if it has one."""
    path: str = ""
    free_path: str | None = None
    """A path that tests the key and the address at no cost."""
    resells: str | None = None
    """Another provider whose models it serves too, when that one's key is not set."""
    switch_variable: str | None = None
    """If given, it resells only when this variable is on, and then in preference to the other provider."""
    model_id: Callable[["Model"], str] = lambda model: model.id


_PROVIDERS = (
    Provider(
        "anthropic",
        Claude,
        ClaudeBatches,
        key_variable="ANTHROPIC_API_KEY",
        url_variable="ANTHROPIC_BASE_URL",
        origin="https://api.anthropic.com",
        free_path="/v1/models",
    ),
    Provider(
        "openai",
        OpenAICompatible,
        OpenAIBatches,
        key_variable="OPENAI_API_KEY",
        url_variable="OPENAI_BASE_URL",
        origin="https://api.openai.com",
        path="/v1",
        free_path="/models",
    ),
    Provider(
        "openrouter",
        OpenAICompatible,
        key_variable="OPENROUTER_API_KEY",
        origin="https://openrouter.ai",
        path="/api/v1",
        free_path="/key",
        resells="openai",
        model_id=lambda model: f"openai/{model.id}" if model.provider == "openai" else model.id,
    ),
    Provider(
        "bedrock",
        Bedrock,
        key_variable="AWS_BEARER_TOKEN_BEDROCK",
        needs_key=False,
        url_variable="ANTHROPIC_BEDROCK_BASE_URL",
        origin="https://bedrock-runtime.{region}.amazonaws.com",
        resells="anthropic",
        switch_variable="FORESAY_BEDROCK",
        model_id=lambda model: bedrock_id(model.id),
    ),
    Provider("local", OpenAICompatible, needs_key=False, url_variable="OPENAI_BASE_URL", free_path="/models"),
)
PROVIDERS = {provider.name: provider for provider in _PROVIDERS}


@dataclass(frozen=True, slots=True)
class Route:
    """The client that reaches a model."""

    provider: Provider
    client: ChatClient
    model_id: str
    """The name that this client's service knows it by."""


class Router:
    """Chooses the provider for each model from the keys that are set, and keeps one client for each."""

    def __init__(self, http: Http, variables: Variables) -> None:
        self._http = http
        self._variables = variables
        self._lock = threading.Lock()
        self._clients: dict[tuple[str, str, str | None], ChatClient] = {}

    def route(self, model: "Model") -> Route | None:
        """Return the route to a model, or None if the key or address that it needs is not set."""
        providers = [PROVIDERS[model.provider]] if model.key_variable else self._candidates(model.provider)
        for provider in providers:
            client = self.client(provider, model if provider.name == model.provider else None)
            if client:
                return Route(provider, client, provider.model_id(model))
        return None

    def assuming_keys(self, models: Iterable["Model"]) -> "Router":
        """Return a router for dry runs, in which these models have a route even if their key is not set."""
        lacking = {
            model.key_variable or PROVIDERS[model.provider].key_variable
            for model in models
            if not self.route(model)
        }
        return Router(self._http, lambda name: "unset" if name in lacking else self._variables(name))

    def serves(self, name: str) -> bool:
        """Return whether the settings reach the models of this provider, directly or through another."""
        return any(self.client(provider) for provider in self._candidates(name))

    def client(self, provider: Provider, model: "Model | None" = None) -> ChatClient | None:
        """Return a provider's client, or None without its key or address. A model's own come first."""
        own_variable = model.key_variable if model else None
        key_variable = own_variable or provider.key_variable
        key = self._key(key_variable) if key_variable else None
        url = (model.base_url if model else None) or self._url(provider)
        if not url or (not key and (provider.needs_key or own_variable)):
            return None
        url = url.rstrip("/")
        with self._lock:
            identity = (provider.name, url, key_variable)
            if identity not in self._clients:
                self._http.secrets.add(key)
                connection = Connection(self._http, provider.name, url, key, key_variable, self._variables)
                self._clients[identity] = provider.client(connection)
            return self._clients[identity]

    def missing(self, model: "Model") -> str:
        """Name the setting that a model with no route lacks."""
        if model.key_variable and not self._key(model.key_variable):
            return model.key_variable
        provider = PROVIDERS[model.provider]
        if not provider.needs_key:
            return f"base_url in models.toml, or {provider.url_variable}"
        return " or ".join(str(each.key_variable) for each in self._candidates(provider.name))

    def _candidates(self, name: str) -> list[Provider]:
        """Return the providers that may serve this provider's models, in order of preference."""
        resellers = [provider for provider in _PROVIDERS if provider.resells == name]
        switched_on = [
            each for each in resellers if each.switch_variable and self._variables(each.switch_variable)
        ]
        return [*switched_on, PROVIDERS[name], *(each for each in resellers if not each.switch_variable)]

    def _url(self, provider: Provider) -> str | None:
        configured = self._variables(provider.url_variable) if provider.url_variable else None
        if configured or not provider.origin:
            return configured
        return self._http.url(provider.name, provider.origin, provider.path)

    def _key(self, variable: str) -> str | None:
        key = self._variables(variable)
        if key and not (key.isascii() and key.isprintable()):
            raise FieldError(variable, "must be printable ASCII on one line")
        return key


class RecordedRouter(Router):
    """Routes each model as a stored forecast did, with no key, so that a dry run finds that one's replies."""

    def __init__(self, routes: Mapping[str, tuple[str, str]]) -> None:
        super().__init__(Http(), lambda name: None)
        self._routes = routes

    def route(self, model: "Model") -> Route | None:
        if model.id not in self._routes or self._routes[model.id][0] not in PROVIDERS:
            return None
        name, endpoint = self._routes[model.id]
        provider = PROVIDERS[name]
        # Bedrock takes Anthropic's requests, and its own client would work out an address for itself.
        client = PROVIDERS["anthropic" if name == "bedrock" else name].client(
            Connection(self._http, name, endpoint)
        )
        return Route(provider, client, provider.model_id(model))
