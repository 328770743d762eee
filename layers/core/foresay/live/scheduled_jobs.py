"""Builds the jobs that run on a schedule. They are kept apart so that `/predict` never imports them."""

from collections.abc import Callable
from dataclasses import dataclass

from foresay.live.arena.polling import Poller
from foresay.live.arena.windows import ArenaVenue
from foresay.live.history.resolver import LiveResolver
from foresay.live.history.store import LiveHistory
from foresay.live.leases import Leases
from foresay.live.metaculus.tournament import MetaculusVenue, Tournaments
from foresay.live.service import ForecastService
from foresay.live.shadow.forecaster import ShadowForecaster
from foresay.live.shadow.generator import Feeds, QuestionGenerator
from foresay.live.shadow.questions import ShadowQuestions
from foresay.live.venue import VenueLoop
from foresay.services.arena import Arena
from foresay.services.feeds.coinbase import Coinbase
from foresay.services.feeds.espn import Espn
from foresay.services.feeds.yahoo import Yahoo
from foresay.services.markets.kalshi_results import KalshiResults
from foresay.services.metaculus import Metaculus
from foresay.storage.ledger import Budget
from foresay.storage.traces import TraceStore


@dataclass(frozen=True, slots=True)
class ScheduledJobs:
    """The jobs that poll the arena and Metaculus, generate and forecast shadow questions, and find
    results."""

    arena: Arena
    poller: Poller
    generator: QuestionGenerator
    shadow: ShadowForecaster
    resolver: LiveResolver
    tournaments: Tournaments


def build_scheduled_jobs(
    service: ForecastService, arena: Arena, agent: str, site: Metaculus, budget: Callable[[], Budget]
) -> ScheduledJobs:
    """Connect the scheduled jobs to one service and store. `agent` is our name on the arena."""
    store, http, clock = service.store, arena.http, arena.clock
    leases, questions = Leases(store, clock), ShadowQuestions(store.table)
    feeds = Feeds(Espn(http), Yahoo(http), Coinbase(http))
    resolver = LiveResolver(
        LiveHistory(store), questions, feeds, arena, KalshiResults(http, clock), clock, site
    )
    return ScheduledJobs(
        arena,
        Poller(arena, VenueLoop(ArenaVenue(arena), service, leases, budget), TraceStore(store), agent),
        QuestionGenerator(feeds, questions, clock),
        ShadowForecaster(service, questions, leases, budget),
        resolver,
        Tournaments(site, VenueLoop(MetaculusVenue(clock), service, leases, budget), resolver),
    )
