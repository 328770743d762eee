"""Trades a forecast against a recorded order book, and settles the trade by the result."""

from dataclasses import dataclass

from foresay.domain.order_book import OrderBook
from foresay.trading.decision import Side, Skip, Strategy, TradeOrder, decide


@dataclass(frozen=True, slots=True)
class PastMarket:
    """One outcome's market as it stood at a forecast's cutoff, and how it ended."""

    probability: float
    book: OrderBook | None
    midpoint: float | None
    happened: bool | None
    """None means that the outcome is void."""


@dataclass(frozen=True, slots=True)
class Trade:
    """An order and how it ended."""

    order: TradeOrder
    won: bool | None
    """None means that the outcome was void, so the stake and the fee were refunded."""

    @property
    def profit_usd(self) -> float:
        if self.won is None:
            return 0
        payout = self.order.contracts if self.won else 0
        return payout - self.order.stake_usd - self.order.fee_usd


def trade(market: PastMarket, strategy: Strategy) -> Trade | Skip:
    """Return the trade that the strategy would have made and held to the end, or why it made none."""
    book = market.book
    if book is None:
        if market.midpoint is None:
            return Skip.NO_ASK
        if strategy.spread is None:
            return Skip.MIDPOINT_ONLY
        book = OrderBook(market.midpoint - strategy.spread / 2, market.midpoint + strategy.spread / 2)
    order = decide(market.probability, book, strategy)
    if isinstance(order, Skip):
        return order
    return Trade(order, None if market.happened is None else market.happened == (order.side is Side.YES))
