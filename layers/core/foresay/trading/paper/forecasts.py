"""Forecasts a tick's markets through the harness, and reuses a forecast while its market is unchanged."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import timedelta

from foresay.domain.errors import FatalError, ForesayError, OutOfTime
from foresay.domain.question import YES_NO, Question, Quote, Supplied, book_price
from foresay.domain.records import digest
from foresay.domain.shape import infer_shape
from foresay.domain.trace import Origin
from foresay.domain.variant import Variant
from foresay.live.leases import Checkpoint, Inputs, Leases
from foresay.live.service import ForecastService
from foresay.live.venue import Venue, VenueLoop
from foresay.runtime.deadline import Deadline
from foresay.runtime.threads import ThreadPool
from foresay.storage.ledger import Budget
from foresay.trading.paper.records import MarketForecast, OfferedMarket

MAX_AGE = timedelta(hours=24)
MAX_MOVE = 0.02


@dataclass
class Forecasts:
    """The forecasts that a tick has, and the error that kept it from making the rest."""

    made: list[MarketForecast] = field(default_factory=list)
    error: ForesayError | None = None


@dataclass(frozen=True, slots=True)
class MarketWindow:
    """A market that a tick offers, under a name that changes with its wording or its date."""

    name: str
    market: OfferedMarket


@dataclass
class MarketForecaster(Venue[MarketWindow]):
    """Makes and keeps one experiment's forecasts. Only one process may use it for a slug at a time."""

    service: ForecastService
    leases: Leases
    budget: Callable[[], Budget]
    variant: Variant
    slug: str
    margin: float
    workers: int

    def __call__(self, candidates: Sequence[OfferedMarket], deadline: Deadline) -> Forecasts:
        """Forecast the markets in order. Once the cap or the time is used up, only kept ones are given."""
        found = Forecasts()
        pool = ThreadPool(lambda market: self._forecast(market, deadline, found), candidates, self.workers)
        found.made = list(filter(None, pool.results()))
        return found

    def _forecast(self, market: OfferedMarket, deadline: Deadline, found: Forecasts) -> MarketForecast | None:
        window = MarketWindow(digest(_question(market)), market)
        loop = VenueLoop(self, self.service, self.leases, self.budget)
        with self.leases.hold(self.lease_name(window), take_over=True) as lease:
            forecast = kept = loop.kept(window, lease, self.variant)
            if deadline.remaining <= 0 and not kept:
                found.error = found.error or OutOfTime("the tick's time ran out")
            if deadline.remaining > 0 and not found.error:
                try:
                    forecast = loop.forecast(window, lease, self.variant, deadline)
                except (FatalError, OutOfTime) as error:
                    found.error = error
        return MarketForecast(market.market_id, forecast, reused=forecast is kept) if forecast else None

    def lease_name(self, window: MarketWindow) -> str:
        return f"trade/{self.slug}/{self.variant.hash()}/{window.name}"

    def closes_at(self, window: MarketWindow) -> None:
        return None

    def inputs(self, window: MarketWindow) -> Inputs:
        market = window.market
        return Inputs(_question(market), Supplied(_quote(market)), Origin.TRADE, self.leases.clock.now())

    def is_outdated(self, window: MarketWindow, checkpoint: Checkpoint, variant: Variant) -> bool:
        """Return whether a forecast is old, or the price has moved since it was made.

        A move larger than the margin always counts, or the move alone would look like an edge.
        """
        forecast, market = checkpoint.forecast, window.market
        assert forecast
        if forecast.as_of and self.leases.clock.now() - forecast.as_of > MAX_AGE:
            return True
        then, now = forecast.price.get("Yes", 0), _quote(market).prices.get("Yes", 0)
        return round(abs(now - then), 9) > min(MAX_MOVE, self.margin)


def _question(market: OfferedMarket) -> Question:
    return Question(
        id=market.market_id,
        event_id=market.market_id,
        title=market.title,
        labels=YES_NO,
        shape=infer_shape(market.title, YES_NO, None, None),
        rules=market.rules,
        category=market.category,
        horizon=market.resolves_at,
    )


def _quote(market: OfferedMarket) -> Quote:
    price = book_price(market.book.bid, market.book.ask)
    prices = {} if price is None else {"Yes": price, "No": round(1 - price, 9)}
    return Quote(prices, market.quoted_at, books={"Yes": market.book})
