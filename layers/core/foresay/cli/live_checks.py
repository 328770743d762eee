"""Make one real, cheap call to each configured service, for `foresay doctor --live`.

The calls go through the same code as a forecast's, and count against the day's public cap.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from foresay.backtest.work import FORECAST_TIMEOUT_S
from foresay.cli.checks import BROKEN, OK, WARNING, Check, variants_in_use
from foresay.domain.errors import CapSpent, ForesayError, KeyRejected, LedgerDown, OutOfTime, ServiceError
from foresay.domain.event import read_event
from foresay.domain.forecast import MICROS_PER_USD, Status
from foresay.domain.question import Supplied
from foresay.domain.trace import Origin, Trace
from foresay.domain.variant import Variant
from foresay.forecasting.harness import ForecastRequest
from foresay.forecasting.registry import with_own_settings
from foresay.research.searching import first_count, paid_search
from foresay.runtime.deadline import Deadline
from foresay.runtime.meter import Meter
from foresay.runtime.threads import gather, spawn
from foresay.services.feeds.espn import Espn
from foresay.services.search.provider import SearchRequest
from foresay.services.series.sources import SeriesName
from foresay.wiring import App

_TIMEOUT_S, _KEYLESS_TIMEOUT_S = 60, 15
# The two markets do not exist, since no real one lasts.
_SERIES = (
    "fred:DGS10", "dbnomics:AMECO/ZUTN/EA19.1.0.0.0.ZUTN", "yahoo:SPY", "coinbase:BTC-USD",
    "kalshi:KXDOCTOR-00-A", "polymarket:foresay-doctor",
)  # fmt: skip
_EVENT = {"title": "Will a fair coin land heads?", "outcomes": ["Yes", "No"]}
_QUERY = "weather forecast"
_ONE_TRIAL = {"trials": 1, "search": "none", "price_lookup": False, "base_rate": False}
_ADVICE: dict[type[ForesayError], str] = {
    CapSpent: "Raise the cap",
    LedgerDown: "Mend the store first",
    KeyRejected: "Check the key, its account and its access",
}
_MODEL_ADVICE = "Check the address and the network, or change the model's settings in models.toml"


def check_services(app: App) -> list[Check]:
    """Call each model in use, each other provider that has a key, and every other service."""
    calls = [
        (name, partial(_forecast, app, name, effort), _MODEL_ADVICE) for name, effort in _models(app).items()
    ]
    for variant in variants_in_use(app):
        if variant.all_models and (variant.forecaster != "panel" or variant.searches):
            calls.append((variant.name, partial(_own_calls, app, variant), _MODEL_ADVICE))
    for name in _search_providers(app):
        calls.append((name, partial(_search, app, name), "Check the key's plan and the network"))
    if app.settings.arena_api_key:
        calls.append(("arena", partial(_list_windows, app), "Check ARENA_API_URL and the network"))
    if app.settings.metaculus_token:
        calls.append(
            ("metaculus", partial(_read_metaculus, app), "Check METACULUS_API_BASE_URL and the network")
        )
    keyless = [spawn(_try_keyless, *each) for each in _keyless_calls(app).items()]
    return gather([*(spawn(_run, *call) for call in calls), *keyless])


def _keyless_calls(app: App) -> dict[str, Callable[[Deadline], object]]:
    """Return a request to each service that needs no key, as a forecast would make it."""
    researcher, now = app.harness.researcher, app.clock.now()
    routes = (researcher.series.routes(SeriesName.read(name), now, live=False) for name in _SERIES)
    calls: dict[str, Callable[[Deadline], object]] = {
        route.provider: route.fetch for each in routes for route in each
    }
    calls["espn"] = partial(Espn(app.http).board, "nba", now.date())
    return {**calls, "wayback": partial(researcher.reader.archive.first_seen, "https://example.com/")}


def _try_keyless(name: str, call: Callable[[Deadline], object]) -> Check:
    """Say whether a service answers. One that does not only degrades forecasts, so it is a warning."""
    try:
        call(Deadline(_KEYLESS_TIMEOUT_S))
    except ForesayError as error:
        # To say that it has no such series is an answer.
        if isinstance(error, ServiceError) and (
            isinstance(error, OutOfTime) or error.transient or error.status in (401, 403)
        ):
            return Check(f"live: {name}", WARNING, f"Forecasts that need it will be degraded ({error})")
    return Check(f"live: {name}", OK, "it answered, at no cost")


def _run(name: str, call: Callable[[], str], advice: str) -> Check:
    try:
        return Check(f"live: {name}", OK, call())
    except ForesayError as error:
        return Check(f"live: {name}", BROKEN, f"{_ADVICE.get(type(error), advice)} ({error})")


def _models(app: App) -> dict[str, str]:
    """Choose the models to call, with the effort for each.

    They are those of the variants in use, and the cheapest at each other server that the settings reach.
    """
    efforts = {
        name: variant.effort
        for variant in variants_in_use(app)
        for name in with_own_settings(variant).models_at_effort
    }
    reachable = {}
    # A faulty models.toml has been reported already.
    with suppress(ForesayError):
        for model in sorted(app.models.table.all.values(), key=lambda model: model.price):
            route = app.models.router.route(model)
            if route:
                reachable[model.id] = route.client
    covered = {reachable.get(name) for name in efforts}
    for name, client in reachable.items():
        if client not in covered:
            covered.add(client)
            efforts[name] = app.models.table[name].efforts[0]
    return dict(efforts)


def _search_providers(app: App) -> list[str]:
    """Return our providers that have a key, and any installed one that a variant in use names."""
    named = [v.search for v in variants_in_use(app) if v.searches and v.search != "auto" and not v.corpus]
    providers = app.harness.researcher.providers
    return [name for name in dict.fromkeys([*providers, *named]) if name in providers]


def _trivial_forecast(app: App, variant: Variant) -> Trace:
    request = ForecastRequest(read_event(_EVENT).question, Supplied(), variant, Origin.PREDICT)
    # With a run's time, `panel` does not skip its planner and its critic.
    return app.harness.forecast(request, app.public_budget(), Deadline(FORECAST_TIMEOUT_S))


def _forecast(app: App, model: str, effort: str) -> str:
    """Have a model forecast a trivial question, as one of `panel`'s trials."""
    variant = app.names.variant("panel").model_copy(update=_ONE_TRIAL | {"model": (model,), "effort": effort})
    trace = _trivial_forecast(app, variant)
    if trace.forecast.status is Status.FALLBACK:
        errors = [call.error for call in trace.calls if call.error]
        raise ServiceError("; ".join(errors or trace.warnings))
    service = app.models.require(model).provider.name
    return f"{service} answered in {trace.seconds:.1f} s, for {_dollars(trace.forecast.cost_micros)}"


def _own_calls(app: App, variant: Variant) -> str:
    """Have a variant forecast a trivial question as it would any other, with its tools and schemas."""
    can_search = variant.corpus or not variant.searches or app.harness.researcher.providers
    cheaper = {"search": variant.search if can_search else "frozen", "price_lookup": False}
    cheaper |= {"trials": 1} if variant.forecaster == "panel" else {}
    trace = _trivial_forecast(app, variant.model_copy(update=cheaper))
    if not trace.calls and variant.is_users_own:
        return "it asked no model about a coin toss, so its calls were not tried"
    errors = [call.error for call in trace.calls if call.error]
    # A user's forecaster may well not be made for this question.
    if errors or (trace.forecast.status is Status.FALLBACK and not variant.is_users_own):
        raise ServiceError("; ".join(errors or trace.warnings))
    return f"its calls were answered, for {_dollars(trace.forecast.cost_micros)}"


def _search(app: App, name: str) -> str:
    meter, search = Meter(app.ledger, app.public_budget()), SearchRequest(_QUERY, first_count(5))
    hits = paid_search(app.harness.researcher.providers[name], search, meter, Deadline(_TIMEOUT_S))
    return f"{len(hits)} hits, for {_dollars(meter.micros)}"


def _list_windows(app: App) -> str:
    arena = app.scheduled_jobs.arena
    # Both kinds of arena key may read the weekly release.
    return f"{len(arena.weekly_windows(Deadline(_TIMEOUT_S)))} weekly questions are open, at no cost"


def _read_metaculus(app: App) -> str:
    site = app.scheduled_jobs.tournaments.site
    return f"the token is {site.account()}'s. Nothing was sent"


def _dollars(micros: int) -> str:
    return f"${micros / MICROS_PER_USD:.4f}"
