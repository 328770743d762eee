"""Prophet Arena as a venue: what its windows ask."""

from dataclasses import dataclass, replace
from datetime import datetime

from foresay.domain.errors import ServiceError, notice
from foresay.domain.event import market_ids, read_event
from foresay.domain.names import by_label
from foresay.domain.question import Question, Quote, Supplied
from foresay.domain.trace import Origin
from foresay.domain.variant import Variant
from foresay.live.leases import Checkpoint, Inputs
from foresay.live.venue import Venue
from foresay.runtime.deadline import Deadline
from foresay.services.arena import SERVICE, Arena, ArenaEvent, Window

_RULES_S = 30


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
class ArenaVenue(Venue[Window]):
    """The arena, where any answer beats a missed window."""

    takes_a_guess = True

    arena: Arena

    def lease_name(self, window: Window) -> str:
        return f"arena/{window.name}"

    def closes_at(self, window: Window) -> datetime:
        return window.closes_at

    def is_outdated(self, window: Window, checkpoint: Checkpoint, variant: Variant) -> bool:
        """Return whether a forecast not yet submitted is stale, or was free and of another variant."""
        kept = checkpoint.forecast
        if not kept or checkpoint.finished_for:
            return False
        if checkpoint.is_stale(self.arena.clock.now()):
            return True
        return not (kept.cost_micros or checkpoint.fell_back) and kept.variant_hash != variant.hash()

    def inputs(self, window: Window) -> Inputs:
        """Gather what to ask, adding the rules and sources that the list of windows leaves out."""
        event, priced_at, warnings = window.event, window.seen_at, []
        left = (window.closes_at - self.arena.clock.now()).total_seconds()
        try:
            full = self.arena.event(event.slug, Deadline(min(_RULES_S, left / 5)))
        except ServiceError as error:
            warnings.append(notice("rules_unread", f"the event's rules could not be fetched: {error}"))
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
