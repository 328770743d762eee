"""Forecasts one arena window, and makes sure that the forecast is paid for only once."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime

from foresay.backtest.work import FORECAST_TIMEOUT_S
from foresay.domain.errors import ServiceError, StoreError
from foresay.domain.event import market_ids, read_event
from foresay.domain.forecast import Forecast, Status
from foresay.domain.matching import by_label
from foresay.domain.question import Question, Quote, Supplied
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
_LOST_WARNING = (
    "an earlier forecast of this window was cut short after it may have been paid for; the baseline answers"
)


def read_arena_event(event: ArenaEvent, at: datetime) -> tuple[Question, Supplied]:
    """Convert an arena event to a question, with its prices and sources dated `at`.

    The question is given no horizon, because a past event's closing time can give the answer away.
    """
    parsed = read_event(
        {"slug": event.slug, "title": event.title or event.slug, "outcomes": list(event.labels)}
        | {"rules": event.rules, "category": event.category, "mutually_exclusive": event.exclusive}
        | {"sources": list(event.context)}
    )
    question = parsed.question
    if event.ticker:
        question = replace(question, market=replace(question.market, kalshi=market_ids(event.ticker).kalshi))
    prices = by_label(question.labels, list(event.crowd.items()))
    return question, Supplied(Quote(prices, at, SERVICE), parsed.recorded_sources(at))


@dataclass
class WindowForecaster:
    """Makes the forecast for an arena window, early enough for it to be submitted."""

    service: ForecastService
    arena: Arena

    def seconds_left(self, window: Window) -> float:
        """Return the seconds until the window closes, which are negative once it has."""
        return (window.closes_at - self.arena.clock.now()).total_seconds()

    def forecast(self, window: Window, lease: Lease, variant: Variant, budget: Budget) -> Forecast:
        """Return the forecast stored with the lease, or make a new one and store it there."""
        checkpoint = lease.checkpoint
        if checkpoint.forecast and _can_reuse(checkpoint.forecast, variant):
            return checkpoint.forecast
        request = self._request_for(window, variant)
        if checkpoint.asking:
            baseline = self.service.names.variant("baseline")
            request = replace(request, variant=baseline, warnings=(*request.warnings, _LOST_WARNING))
        elif variant.paid:
            lease.save(Checkpoint(asking=True))
        left = self.seconds_left(window)
        deadline = Deadline(min(FORECAST_TIMEOUT_S, max(left - SUBMITTING_S, left * 0.7)))
        forecast = self.service.run_and_save(request, budget, deadline).forecast
        lease.checkpoint = Checkpoint(checkpoint.asking, forecast)
        # Stored before it is submitted, in case of a crash. If that fails, the window is still answered.
        with suppress(StoreError):
            lease.save(lease.checkpoint)
        return forecast

    def _request_for(self, window: Window, variant: Variant) -> ForecastRequest:
        """Build the request, adding the rules and sources that the list of windows leaves out."""
        event, priced_at, warnings = window.event, window.seen_at, []
        try:
            full = self.arena.event(event.slug, Deadline(min(_RULES_S, self.seconds_left(window) / 5)))
        except ServiceError as error:
            warnings.append(f"the event's rules could not be fetched: {error}")
        else:
            priced_at = self.arena.clock.now() if full.crowd else priced_at
            event = replace(
                event,
                rules=full.rules if len(full.rules) > len(event.rules) else event.rules,
                exclusive=full.exclusive if event.exclusive is None else event.exclusive,
                crowd=full.crowd or event.crowd,
                context=full.context,
            )
        question, supplied = read_arena_event(event, priced_at)
        question = replace(question, source=SERVICE, horizon=event.close_at)
        # With no crowd, the price may still be looked up by its ticker.
        supplied = supplied if event.crowd else replace(supplied, quote=None)
        return ForecastRequest(question, supplied, variant, Origin.ARENA, warnings=tuple(warnings))


def _can_reuse(stored: Forecast, variant: Variant) -> bool:
    """Return whether a stored forecast can be submitted as it is.

    A paid one always can. A free one is made again if it was a fallback or the variant has changed.
    """
    is_current = stored.status is not Status.FALLBACK and stored.variant_hash == variant.hash()
    return stored.cost_micros > 0 or is_current
