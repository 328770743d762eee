"""Check this machine's store, keys and network for `foresay doctor`. No check costs money."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from foresay.domain.errors import ForesayError, KeyRejected
from foresay.research.searching import KEYS, PROVIDER_ADVICE, choose_provider
from foresay.runtime.deadline import Deadline
from foresay.runtime.threads import gather, spawn
from foresay.storage.protocols import Put
from foresay.wiring import App

OK, MISSING, BROKEN, UNCHECKED = "ok", "missing", "broken", "unchecked"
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
    """Check the store, the default variant, the keys and the services that need no key."""
    settings, http = app.settings, app.http
    model_lists = {
        "ANTHROPIC_API_KEY": f"{settings.anthropic_base_url or 'https://api.anthropic.com'}/v1/models",
        "OPENAI_API_KEY": f"{settings.openai_base_url or 'https://api.openai.com/v1'}/models",
        "OPENROUTER_API_KEY": http.url("openrouter", "https://openrouter.ai", "/api/v1/key"),
    }
    pending = [spawn(_check_model_key, app, name, url) for name, url in model_lists.items()]
    for service, (origin, loss) in _KEYLESS.items():
        ping = partial(_ping, app, service, origin)
        pending.append(spawn(run_check, service, ping, f"Check the network: {loss}", MISSING))
    return [
        run_check("store", lambda: touch_store(app), "Point FORESAY_HOME at a folder that you can write to"),
        run_check("variant", lambda: _require_usable_variant(app), "Change FORESAY_VARIANT, or set the key"),
        *gather(pending),
        _check_search(app),
        _check_arena_key(app),
    ]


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
    variant = app.variant()
    for name in variant.all_models:
        app.models.require(name)
    if variant.search in KEYS and variant.search not in app.harness.researcher.providers:
        raise KeyRejected(f"search={variant.search} needs {KEYS[variant.search]}, which is not set")
    app.harness.researcher.dashboards.topics  # noqa: B018 - reading the table checks it


def _check_model_key(app: App, name: str, url: str) -> Check:
    key = app.settings.secret(name)
    if not key:
        needed_for = "panel and the Claude variants" if name.startswith("ANTHROPIC") else "the GPT variants"
        return Check(name, MISSING, f"Set it in the environment or .env for {needed_for}")

    def list_models() -> None:
        headers = {"Authorization": f"Bearer {key}", "anthropic-version": "2026-10-21"}
        reply = app.http.send(
            name.partition("_")[0].lower(), "GET", url, Deadline(TIMEOUT_S), headers=headers
        )
        if reply.status in (401, 402, 403):
            raise KeyRejected(f"the key was refused with {reply.status}")
        reply.ok()

    return run_check(name, list_models, "Check the key and the network")


def _check_arena_key(app: App) -> Check:
    if not app.settings.arena_api_key:
        return Check("ARENA_API_KEY", MISSING, "Set it to enter the arena")
    return Check("ARENA_API_KEY", UNCHECKED, "Set; `foresay arena run --once --dry-run` tries it")


def _check_search(app: App) -> Check:
    providers = app.harness.researcher.providers
    if not providers:
        return Check("search", MISSING, f"Forecasts get no evidence. To search, {PROVIDER_ADVICE}")
    if not choose_provider(providers, "auto", replay=True):
        return Check("search", MISSING, f"Brave serves live forecasts only. For replays, {PROVIDER_ADVICE}")
    named = ", ".join(KEYS[name] for name in providers)
    return Check("search", UNCHECKED, f"Set: {named}. A search costs money; `foresay probe` makes some")
