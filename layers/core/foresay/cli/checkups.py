"""What `foresay doctor` looks at on this machine. Every call that it makes is free."""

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
WAIT_S = 8
# A keyless service: its usual address, and what is lost without it.
_KEYLESS = {
    "wayback": ("https://web.archive.org", "replays that search get no evidence"),
    "kalshi": ("https://external-api.kalshi.com", "Kalshi prices cannot be looked up"),
    "polymarket": ("https://gamma-api.polymarket.com", "Polymarket prices cannot be looked up"),
    "espn": ("https://site.api.espn.com", "the shadow set gets no games"),
}


@dataclass(frozen=True, slots=True)
class Check:
    name: str
    state: str
    """`missing` only limits what can be done; `broken` fails the command."""
    advice: str = ""


def attempt(name: str, action: Callable[[], object], advice: str, state: str = BROKEN) -> Check:
    try:
        action()
    except ForesayError as error:
        return Check(name, state, f"{advice} ({error})")
    return Check(name, OK)


def of_this_machine(app: App) -> list[Check]:
    settings, http = app.settings, app.http
    model_lists = {
        "ANTHROPIC_API_KEY": f"{settings.anthropic_base_url or 'https://api.anthropic.com'}/v1/models",
        "OPENAI_API_KEY": f"{settings.openai_base_url or 'https://api.openai.com/v1'}/models",
        "OPENROUTER_API_KEY": http.url("openrouter", "https://openrouter.ai", "/api/v1/key"),
    }
    asked = [spawn(_model_key, app, name, url) for name, url in model_lists.items()]
    for service, (origin, loss) in _KEYLESS.items():
        reach = partial(_reach, app, service, origin)
        asked.append(spawn(attempt, service, reach, f"Check the network: {loss}", MISSING))
    return [
        attempt("store", lambda: touch_store(app), "Point FORESAY_HOME at a folder that you can write to"),
        attempt("variant", lambda: _usable_variant(app), "Change FORESAY_VARIANT, or set the key"),
        *gather(asked),
        _search(app),
        Check("ARENA_API_KEY", UNCHECKED, "Set; `foresay arena run --once --dry-run` tries it")
        if settings.arena_api_key
        else Check("ARENA_API_KEY", MISSING, "Set it to enter the arena"),
    ]


def touch_store(app: App) -> None:
    app.store.table.write(Put("doctor", "touched", {}, ttl_s=60))
    app.store.blobs.put("cache/expiring/doctor", b"")


def _reach(app: App, service: str, origin: str) -> None:
    reply = app.http.send(service, "HEAD", app.http.url(service, origin, "/"), Deadline(WAIT_S))
    # A healthy API may have nothing at its root.
    if reply.status >= 500:
        reply.ok()


def _usable_variant(app: App) -> None:
    variant = app.variant()
    for name in variant.all_models:
        app.models.require(name)
    if variant.search in KEYS and variant.search not in app.pipeline.researcher.providers:
        raise KeyRejected(f"search={variant.search} needs {KEYS[variant.search]}, which is not set")
    app.pipeline.researcher.dashboards.topics  # noqa: B018 - reading the table checks it


def _model_key(app: App, name: str, url: str) -> Check:
    if not (key := app.settings.secret(name)):
        needed_for = "panel and the Claude variants" if name.startswith("ANTHROPIC") else "the GPT variants"
        return Check(name, MISSING, f"Set it in the environment or .env for {needed_for}")

    def list_models() -> None:
        headers = {"Authorization": f"Bearer {key}", "anthropic-version": "2026-10-21"}
        reply = app.http.send(name.partition("_")[0].lower(), "GET", url, Deadline(WAIT_S), headers=headers)
        if reply.status in (401, 402, 403):
            raise KeyRejected(f"the key was refused with {reply.status}")
        reply.ok()

    return attempt(name, list_models, "Check the key and the network")


def _search(app: App) -> Check:
    providers = app.pipeline.researcher.providers
    if not providers:
        return Check("search", MISSING, f"Forecasts get no evidence. To search, {PROVIDER_ADVICE}")
    if not choose_provider(providers, "auto", replay=True):
        return Check("search", MISSING, f"Brave serves live forecasts only. For replays, {PROVIDER_ADVICE}")
    named = ", ".join(KEYS[name] for name in providers)
    return Check("search", UNCHECKED, f"Set: {named}. A search costs money; `foresay probe` makes some")
