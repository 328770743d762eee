"""One arena window: from what the arena shows to a forecast that is paid for once."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime

from foresay.backtest.work import FORECAST_S
from foresay.domain.errors import ServiceError, StoreError
from foresay.domain.event import market_ids, read_event
from foresay.domain.forecast import Forecast, Status
from foresay.domain.matching import by_label
from foresay.domain.question import Question, Quote, Supplied
from foresay.domain.times import iso
from foresay.domain.trace import Origin
from foresay.domain.variant import Variant
from foresay.forecasting.request import ForecastRequest
from foresay.live.leases import Checkpoint, Lease
from foresay.live.service import ForecastService
from foresay.runtime.deadline import Deadline
from foresay.services.arena import SERVICE, Arena, ArenaEvent, Window
from foresay.storage.ledger import Budget

SUBMITTING_S = 60
_RULES_S = 30
_LOST = (
    "an earlier forecast of this window was cut short after it may have been paid for; the baseline answers"
)


def read_arena_event(event: ArenaEvent, at: datetime) -> tuple[Question, Supplied]:
    """The question has no horizon: in a past event, the close can give the answer away."""
    read = read_event(
        {"slug": event.slug, "title": event.title or event.slug, "outcomes": list(event.labels)}
        | {"rules": event.rules, "category": event.category, "mutually_exclusive": event.exclusive}
        | {"sources": list(event.context)}
    )
    question = read.question
    if event.ticker:
        question = replace(question, market=replace(question.market, kalshi=market_ids(event.ticker).kalshi))
    prices = by_label(question.labels, list(event.crowd.items()))
    return question, Supplied(Quote(prices, at, SERVICE), read.recorded_sources(at))


@dataclass
class WindowForecaster:
    service: ForecastService
    arena: Arena

    def seconds_left(self, window: Window) -> float:
        return (window.closes_at - self.arena.clock.now()).total_seconds()

    def forecast(self, window: Window, lease: Lease, variant: Variant, scope: Budget) -> Forecast:
        """The forecast that the lease keeps, or a new one, which it keeps from then on."""
        checkpoint = lease.checkpoint
        if checkpoint.forecast and _stands(checkpoint.forecast, variant):
            return checkpoint.forecast
        job = self._job(window, variant)
        if checkpoint.asking:
            job = replace(
                job, variant=self.service.names.variant("baseline"), warnings=(*job.warnings, _LOST)
            )
        elif variant.method == "model":
            lease.note(Checkpoint(asking=True))
        left = self.seconds_left(window)
        deadline = Deadline(min(FORECAST_S, max(left - SUBMITTING_S, left * 0.7)))
        forecast = self.service.run_and_save(job, scope, deadline).forecast
        lease.checkpoint = Checkpoint(checkpoint.asking, forecast)
        # Stored before it is submitted, in case of a crash. If that fails, the window is still answered.
        with suppress(StoreError):
            lease.note(lease.checkpoint)
        return forecast

    def _job(self, window: Window, variant: Variant) -> ForecastRequest:
        event, priced_at, warnings = window.event, window.seen_at, []
        try:
            whole = self.arena.event(event.slug, Deadline(min(_RULES_S, self.seconds_left(window) / 5)))
        except ServiceError as error:
            warnings.append(f"the event's rules could not be fetched: {error}")
        else:
            priced_at = self.arena.clock.now() if whole.crowd else priced_at
            event = replace(
                event,
                rules=whole.rules if len(whole.rules) > len(event.rules) else event.rules,
                exclusive=whole.exclusive if event.exclusive is None else event.exclusive,
                crowd=whole.crowd or event.crowd,
                context=whole.context,
            )
        question, supplied = read_arena_event(event, priced_at)
        question = replace(question, source=SERVICE, horizon=event.close_at)
        # With no crowd, the price may still be looked up by its ticker.
        supplied = supplied if event.crowd else replace(supplied, quote=None)
        return ForecastRequest(question, supplied, variant, Origin.ARENA, warnings=tuple(warnings))

    def too_late(self, window: Window) -> str | None:
        return f"the window closed at {iso(window.closes_at)}" if self.seconds_left(window) <= 0 else None


def _stands(kept: Forecast, variant: Variant) -> bool:
    """What was paid for always does. What cost nothing is made again if there may now be a better one."""
    return kept.cost_micros > 0 or (
        kept.status is not Status.FALLBACK and kept.variant_hash == variant.hash()
    )
