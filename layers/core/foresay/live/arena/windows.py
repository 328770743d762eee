"""Forecasts one arena window, and keeps the forecast so that it is paid for only once."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime

from foresay.backtest.work import FORECAST_TIMEOUT_S
from foresay.domain.errors import ServiceError, StoreError
from foresay.domain.event import market_ids, read_event
from foresay.domain.forecast import Forecast, Reason, Status
from foresay.domain.matching import by_label
from foresay.domain.question import Question, Quote, Supplied
from foresay.domain.trace import Origin, Trace
from foresay.domain.variant import Variant
from foresay.forecasting.request import ForecastRequest
from foresay.live.leases import Checkpoint, Inputs, Lease
from foresay.live.repairs import Tries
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
        """Return the best forecast of a window, first making or repairing it if need be."""
        if _is_outdated(lease.checkpoint, variant, self.arena.clock.now()):
            lease.checkpoint = Checkpoint()
        kept = lease.checkpoint.forecast
        was_lost = lease.checkpoint.asking and not kept
        tries = Tries(self.service, lease, self.service.names.variant("baseline") if was_lost else variant)
        if kept and not tries.wanted():
            return kept

        def in_time(request: ForecastRequest) -> Trace:
            left = self.seconds_left(window)
            deadline = Deadline(min(FORECAST_TIMEOUT_S, max(left - SUBMITTING_S, left * 0.7)))
            return self.service.run(request, budget, deadline)

        trace = tries.run(lambda: self._inputs(window), in_time)
        forecast = tries.keep_better(_marked_as_lost(trace) if was_lost else trace)
        # Stored before it is submitted, in case of a crash. If that fails, the window is still answered.
        with suppress(StoreError):
            lease.save(lease.checkpoint)
        return forecast

    def _inputs(self, window: Window) -> Inputs:
        """Gather what to ask, adding the rules and sources that the list of windows leaves out."""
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
        return Inputs(question, supplied, Origin.ARENA, self.arena.clock.now(), tuple(warnings))


def _is_outdated(checkpoint: Checkpoint, variant: Variant, now: datetime) -> bool:
    """Return whether a forecast that is not yet submitted is stale, or was free and of another variant."""
    kept = checkpoint.forecast
    if not kept or checkpoint.finished_for:
        return False
    if checkpoint.is_stale(now):
        return True
    return not (kept.cost_micros or checkpoint.fell_back) and kept.variant_hash != variant.hash()


def _marked_as_lost(trace: Trace) -> Trace:
    """Mark the baseline's answer as a fallback, so that a later pass replaces it."""
    reasons = (Reason.INTERNAL_ERROR,)
    forecast = replace(trace.forecast, status=Status.FALLBACK, reasons=reasons, cause=_LOST_WARNING)
    return replace(trace, forecast=forecast, warnings=(*trace.warnings, _LOST_WARNING))
