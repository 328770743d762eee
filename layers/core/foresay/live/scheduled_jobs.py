"""The scheduled side, gathered so that the endpoint never has to load it."""

from collections.abc import Callable
from dataclasses import dataclass

from foresay.live.arena.polling import Poller
from foresay.live.arena.windows import WindowForecaster
from foresay.live.history.resolver import LiveResolver
from foresay.live.history.store import LiveHistory
from foresay.live.leases import Leases
from foresay.live.service import ForecastService
from foresay.live.shadow.forecaster import ShadowForecaster
from foresay.live.shadow.generator import Feeds, QuestionGenerator
from foresay.live.shadow.questions import ShadowQuestions
from foresay.services.arena import Arena
from foresay.services.feeds.coinbase import Coinbase
from foresay.services.feeds.espn import Espn
from foresay.services.feeds.yahoo import Yahoo
from foresay.services.markets.kalshi_results import KalshiResults
from foresay.storage.ledger import Budget
from foresay.storage.traces import TraceStore


@dataclass(frozen=True, slots=True)
class ScheduledJobs:
    arena: Arena
    poller: Poller
    generator: QuestionGenerator
    shadow: ShadowForecaster
    resolver: LiveResolver


def build_scheduled_jobs(
    service: ForecastService, arena: Arena, agent: str, scope: Callable[[], Budget]
) -> ScheduledJobs:
    store, http, clock = service.store, arena.http, arena.clock
    leases, fixtures = Leases(store, clock), ShadowQuestions(store.table)
    feeds = Feeds(Espn(http), Yahoo(http), Coinbase(http))
    return ScheduledJobs(
        arena,
        Poller(WindowForecaster(service, arena), leases, TraceStore(store), scope, agent),
        QuestionGenerator(feeds, fixtures, clock),
        ShadowForecaster(service, fixtures, leases, scope),
        LiveResolver(LiveHistory(store), fixtures, feeds, arena, KalshiResults(http, clock), clock),
    )
