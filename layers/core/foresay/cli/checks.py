"""Check this machine's store, keys and network for `foresay doctor`. No check costs money."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from difflib import get_close_matches
from functools import partial

from foresay.domain.errors import ForesayError, KeyRejected, ServiceError
from foresay.domain.variant import Variant
from foresay.llm.routing import PROVIDERS as MODEL_PROVIDERS
from foresay.llm.routing import Provider, Route
from foresay.research.searching import choose_provider
from foresay.runtime.deadline import Deadline
from foresay.runtime.threads import gather, spawn
from foresay.services.search.table import PROVIDERS as SEARCH_PROVIDERS
from foresay.services.search.table import provider_advice
from foresay.settings import Settings
from foresay.storage.protocols import Put
from foresay.wiring import App

OK, MISSING, WARNING, BROKEN, UNCHECKED = "ok", "missing", "warning", "broken", "unchecked"
RETIREMENT_NOTICE = timedelta(days=60)
# The stack sets these, and they are read outside the settings.
_STACK_VARIABLES = ("FORESAY_SECRETS", "FORESAY_DEPLOYED_AT")
TIMEOUT_S = 8
# For each service that needs no key: its usual address, and what is lost when it is down.
_KEYLESS = {
    "wayback": ("https://web.archive.org", "replays that search get no evidence"),
    "kalshi": ("https://external-api.kalshi.com", "Kalshi prices cannot be looked up"),
    "polymarket": ("https://gamma-api.polymarket.com", "Polymarket prices cannot be looked up"),
    "espn": ("https://site.api.espn.com", "the shadow set gets no games"),
}


@dataclass(frozen=True, slots=True)
class Check:
    """The result of one check, with advice on what to do about it."""

    name: str
    state: str
    """Only `broken` makes the command fail. `missing` means that some feature is unavailable."""
    advice: str = ""


def run_check(name: str, action: Callable[[], object], advice: str, state: str = BROKEN) -> Check:
    """Run `action` as a check. If it raises one of our errors, report `state` with the advice."""
    try:
        action()
    except ForesayError as error:
        return Check(name, state, f"{advice} ({error})")
    return Check(name, OK)


def check_machine(app: App) -> list[Check]:
    """Check the store, the settings, the default variant, the keys and the services that need no key."""
    advice = "Set the key, start the model's server, or change FORESAY_VARIANT"
    pending = [spawn(run_check, "variant", lambda: _require_usable_variant(app), advice)]
    pending += [spawn(_check_model_key, app, each) for each in MODEL_PROVIDERS.values() if each.needs_key]
    for service, (origin, loss) in _KEYLESS.items():
        ping = partial(_ping, app, service, origin)
        pending.append(spawn(run_check, service, ping, f"Check the network: {loss}", MISSING))
    return [
        run_check("store", lambda: touch_store(app), "Point FORESAY_HOME at a folder that you can write to"),
        *_check_names(app),
        *gather(pending),
        *_check_retirements(app),
        _check_search(app),
        _check_arena_key(app),
        _check_metaculus_token(app),
    ]


def variants_in_use(app: App) -> list[Variant]:
    """Return the default, served and shadow variants. A fault in them is the `variant` check's to report."""
    try:
        every = [app.variant(), app.served.get(Deadline(TIMEOUT_S)), *app.shadow_variants()]
        return list({variant.name: variant for variant in every}.values())
    except ForesayError:
        return []


def touch_store(app: App) -> None:
    """Write a short-lived row and a file, to prove that the store accepts both."""
    app.store.table.write(Put("doctor", "touched", {}, ttl_s=60))
    app.store.blobs.put("cache/expiring/doctor", b"")


def _ping(app: App, service: str, origin: str) -> None:
    reply = app.http.send(service, "HEAD", app.http.url(service, origin, "/"), Deadline(TIMEOUT_S))
    # A healthy API may have nothing at its root.
    if reply.status >= 500:
        reply.ok()


def _require_usable_variant(app: App) -> None:
    variant, researcher = app.variant(), app.harness.researcher
    routes = [app.models.require(name) for name in variant.all_models]
    search = SEARCH_PROVIDERS.get(variant.search)
    if search and search.name not in researcher.providers:
        raise KeyRejected(f"search={search.name} needs {search.key_variable}, which is not set")
    # Reading these checks them.
    researcher.dashboards.topics  # noqa: B018
    app.harness.series_priors.rules  # noqa: B018
    app.models.table.all  # noqa: B018
    app.shadow_variants()
    for route in {route.client: route for route in routes}.values():
        _require_server(route)


def _require_server(route: Route) -> None:
    """Raise if a model's server is down or refuses its key."""
    if not route.provider.free_path:
        # Loading the client at least finds its credentials.
        route.client.warm_up()
        return
    try:
        route.client.request("GET", route.provider.free_path, Deadline(TIMEOUT_S))
    except ServiceError as error:
        # A compatible server need not list its models.
        if error.status not in (404, 405, 501):
            raise ServiceError(f"{route.model_id}: {error}") from None


def _check_model_key(app: App, provider: Provider) -> Check:
    name, client = str(provider.key_variable), app.models.router.client(provider)
    if not client:
        return Check(name, MISSING, f"Set it in the environment or .env to use {provider.name}'s models")
    if not provider.free_path:
        return Check(name, UNCHECKED, "Set; `foresay doctor --live` tries it")
    try_key = partial(client.request, "GET", provider.free_path, Deadline(TIMEOUT_S))
    return run_check(name, try_key, "Check the key and the network")


def _check_names(app: App) -> list[Check]:
    """Warn of each variable that looks like one of our settings and is not, since it has no effect."""
    known = {name.upper() for name in Settings.model_fields} | {*_STACK_VARIABLES}
    with suppress(ForesayError):
        known |= {model.key_variable for model in app.models.table.all.values() if model.key_variable}
    checks = []
    for name in sorted({name.upper() for name in app.settings.variable_names()} - known):
        # With the same start, so that another vendor's key is not taken for a typo.
        meant = get_close_matches(name, [each for each in known if each[:3] == name[:3]], 1, cutoff=0.85)
        if meant or name.startswith("FORESAY_"):
            hint = f"Did you mean {meant[0]}?" if meant else "docs/settings.md lists them"
            checks.append(Check(name, WARNING, f"Not a setting, so it has no effect. {hint}"))
    return checks


def _check_retirements(app: App) -> list[Check]:
    """Warn of each model in use whose vendor may retire it within 60 days."""
    today, checks = app.clock.now().date(), []
    for name in dict.fromkeys(name for variant in variants_in_use(app) for name in variant.all_models):
        model = app.models.table.all.get(name)
        if model and model.promised_until and model.promised_until - today <= RETIREMENT_NOTICE:
            advice = f"Promised only until {model.promised_until}; `foresay variants models` lists others"
            checks.append(Check(name, WARNING, advice))
    return checks


def _check_metaculus_token(app: App) -> Check:
    if not app.settings.metaculus_token:
        return Check("METACULUS_TOKEN", MISSING, "Set it to a bot's token to enter Metaculus")
    return Check("METACULUS_TOKEN", UNCHECKED, "Set; `foresay doctor --live` tries it, and only reads")


def _check_arena_key(app: App) -> Check:
    if not app.settings.arena_api_key:
        return Check("ARENA_API_KEY", MISSING, "Set it to enter the arena")
    return Check("ARENA_API_KEY", UNCHECKED, "Set; `foresay arena run --once --dry-run` tries it")


def _check_search(app: App) -> Check:
    providers = app.harness.researcher.providers
    if not providers:
        return Check("search", MISSING, f"Forecasts get no evidence. To search, {provider_advice()}")
    if not choose_provider(providers, "auto", replay=True):
        return Check("search", MISSING, f"Brave serves live forecasts only. For replays, {provider_advice()}")
    named = ", ".join(SEARCH_PROVIDERS[name].key_variable for name in providers)
    return Check(
        "search", UNCHECKED, f"Set: {named}. A search costs money; `foresay doctor --live` makes one"
    )
