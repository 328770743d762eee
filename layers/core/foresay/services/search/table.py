"""The table of search providers, which settings, `doctor`, validation and advice all read.

To add one of our own, write its client beside this file and give it a row in `PROVIDERS`.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from foresay.domain.errors import FieldError, InputError, ServiceError, StoreError
from foresay.runtime.deadline import Deadline
from foresay.services.http import Http
from foresay.services.search.brave import Brave
from foresay.services.search.exa import Exa
from foresay.services.search.installed import InstalledSearch, registered_providers
from foresay.services.search.provider import Hit, SearchClient, SearchRequest
from foresay.services.search.serper import Serper
from foresay.services.search.tavily import Tavily
from foresay.storage.ledger import micros
from foresay.storage.rate_limit import RateLimit

SEARCH_MODES = ("none", "frozen", "auto")
# Requests arrive less evenly than they are sent, so we stay a little under a stated rate.
_RATE_SHARE = 0.9


@dataclass(frozen=True)
class ProviderRow:
    """What Foresay knows of one search provider."""

    name: str
    key_variable: str
    """The setting that holds its key. It is empty for an installed provider, which reads its own."""
    factory: Callable[[Http, str], SearchClient]
    """Makes its client from the shared HTTP client and the key."""
    usd: Callable[[int], float]
    """The price of one search, given the number of results asked for."""
    per_second: float | None = None
    """Its documented limit on searches, if it has one."""
    storage_variable: str = ""
    """Where its terms forbid keeping results: the setting that says that the user's plan allows it."""
    version: str = ""
    """For an installed provider, a digest of its code."""


PROVIDERS = {
    row.name: row
    for row in (
        ProviderRow("brave", "BRAVE_SEARCH_API_KEY", Brave, lambda count: 0.005, 50, "FORESAY_BRAVE_STORAGE"),
        ProviderRow("tavily", "TAVILY_API_KEY", Tavily, lambda count: 0.008),
        ProviderRow("exa", "EXA_API_KEY", Exa, lambda count: 0.007 + 0.001 * max(0, count - 10), 10),
        ProviderRow("serper", "SERPER_API_KEY", Serper, lambda count: 0.001 if count <= 10 else 0.002),
    )
}


def provider_advice() -> str:
    """Return the words that tell a user how to get a provider that a replay may use."""
    *others, last = (row.key_variable for row in PROVIDERS.values() if not row.storage_variable)
    restricted = (
        f"; or, if your {row.name.title()} plan allows storing results, set {row.key_variable} and"
        f" {row.storage_variable}=true"
        for row in PROVIDERS.values()
        if row.storage_variable
    )
    return f"set {', '.join(others)} or {last}{''.join(restricted)}"


def provider_row(name: str) -> ProviderRow:
    """Return the row of one of our providers or an installed one. Any other name is an `InputError`."""
    if name in PROVIDERS:
        return PROVIDERS[name]
    registered = registered_providers()
    if name not in registered:
        known = ", ".join([*SEARCH_MODES, *PROVIDERS, *registered])
        raise FieldError("search", f"{name!r} is not one of {known}")
    client = InstalledSearch.load(registered[name])
    usd, per_second = client.setting("usd"), client.setting("per_second")
    return ProviderRow(name, "", lambda *_: client, lambda count: usd, per_second, version=client.version)


def check_search_setting(setting: str) -> None:
    """Raise `InputError` unless a variant's `search` is a mode, or a provider that can be loaded."""
    if setting not in SEARCH_MODES:
        provider_row(setting)


@dataclass(frozen=True)
class SearchProvider:
    """A provider that is ready to search, at its price and within its rate."""

    row: ProviderRow
    client: SearchClient
    storable: bool
    """Whether its terms let us keep its results."""
    rate_limit: Callable[[str, str, float], RateLimit]

    @property
    def name(self) -> str:
        return self.row.name

    def cost(self, search: SearchRequest) -> int:
        """Return the price of a search, in micro-dollars."""
        return micros(self.row.usd(search.count))

    def search(self, search: SearchRequest, deadline: Deadline) -> list[Hit]:
        """Wait for a turn, which all workers share, and make one attempt at the search."""
        per_second = getattr(self.client, "plan_per_second", None) or self.row.per_second
        if per_second:
            limit = self.rate_limit(self.name, "search", 60 * per_second * _RATE_SHARE)
            try:
                limit.wait_for_turn(deadline, self.name)
            except StoreError as error:
                raise ServiceError(f"the rate limit of {self.name} could not be read: {error}") from error
        return self.client.search(search, deadline)


class SearchProviders(Mapping[str, SearchProvider]):
    """The providers that can be used, by name.

    It lists ours that have a key. An installed one is had only by its name, so installing a package never
    changes what `search = "auto"` does.
    """

    def __init__(
        self,
        http: Http,
        key: Callable[[str], str | None],
        is_true: Callable[[str], bool],
        rate_limit: Callable[[str, str, float], RateLimit],
    ) -> None:
        """Make a client for each provider with a key. `key` and `is_true` read a setting by its name."""
        self._http, self._rate_limit = http, rate_limit
        self._installed: dict[str, SearchProvider] = {}
        self._keyed: dict[str, SearchProvider] = {}
        for row in PROVIDERS.values():
            secret = key(row.key_variable)
            if secret:
                storable = not row.storage_variable or is_true(row.storage_variable)
                self._keyed[row.name] = SearchProvider(row, row.factory(http, secret), storable, rate_limit)

    def __getitem__(self, name: str) -> SearchProvider:
        if name in PROVIDERS or name in SEARCH_MODES:
            return self._keyed[name]
        if name not in self._installed:
            row = provider_row(name)
            self._installed[name] = SearchProvider(row, row.factory(self._http, ""), True, self._rate_limit)
        return self._installed[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._keyed)

    def __len__(self) -> int:
        return len(self._keyed)


def assumed_provider(setting: str) -> SearchProvider:
    """Return a provider that has only a name and a price, for a dry run that lacks the key."""
    unused: Any = None
    row = PROVIDERS["tavily"]
    with suppress(InputError):
        row = row if setting in SEARCH_MODES else provider_row(setting)
    return SearchProvider(row, unused, True, unused)
