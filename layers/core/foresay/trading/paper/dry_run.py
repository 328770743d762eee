"""Invented markets and forecasts, on which `--dry-run` shows a tick without making any call."""

import uuid
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from foresay.domain.forecast import Forecast
from foresay.domain.order_book import OrderBook
from foresay.domain.times import iso
from foresay.runtime.deadline import Deadline
from foresay.trading.decision import TradeOrder
from foresay.trading.paper.forecasts import Forecasts
from foresay.trading.paper.records import Fill, MarketForecast, OfferedMarket, RejectedOrder
from foresay.trading.paper.risk import Portfolio
from foresay.trading.paper.track import NEW_PORTFOLIO, TickLease

# Each market's title, its book, and the probability that the invented forecaster gives it.
_MARKETS = {
    "invented-ferry": ("Will the Ashby ferry run on Sunday?", OrderBook(0.48, 0.50), 0.62),
    "invented-bridge": ("Will the Elm Street bridge reopen this month?", OrderBook(0.70, 0.74), 0.55),
    "invented-snow": ("Will it snow in Oakford this week?", OrderBook(0.30, 0.36), 0.37),
    "invented-choir": ("Will the Birchwood choir reach the final?", OrderBook(0, 1), 0.80),
}


class InventedTrack:
    """Implements `Track` in memory. It offers the invented markets, and fills every order at its price."""

    def __init__(self, now: datetime) -> None:
        self.experiment_id = uuid.uuid4().hex
        self._now = now

    def claim(self) -> TickLease:
        return TickLease(iso(self._now), self._now, self._now + timedelta(minutes=9))

    def candidates(self, lease: TickLease) -> tuple[TickLease, list[OfferedMarket]]:
        ends = self._now + timedelta(days=7)
        return lease, [
            OfferedMarket(name, title, book, self._now, ends) for name, (title, book, _) in _MARKETS.items()
        ]

    def portfolio(self) -> Portfolio:
        return NEW_PORTFOLIO

    def submit(
        self, lease: TickLease, orders: Mapping[str, TradeOrder]
    ) -> tuple[list[Fill], list[RejectedOrder]]:
        return [
            Fill(name, each.side, each.contracts, each.price, "invented") for name, each in orders.items()
        ], []

    def finish(self, lease: TickLease, failure: str | None) -> None:
        """Do nothing, since there is no later tick."""


def invented_forecasts(candidates: Sequence[OfferedMarket], deadline: Deadline) -> Forecasts:
    """Give each invented market its invented forecast."""
    made = []
    for market in candidates:
        *_, probability = _MARKETS[market.market_id]
        forecast = Forecast(market.market_id, {"Yes": probability, "No": 1 - probability}, variant="invented")
        made.append(MarketForecast(market.market_id, forecast))
    return Forecasts(made)
