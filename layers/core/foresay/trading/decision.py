"""Decides what to buy, given a probability and an order book. Backtests and paper trading both use it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from foresay.domain.errors import FieldError
from foresay.domain.event import as_input_error
from foresay.domain.order_book import OrderBook

KALSHI_FEE_RATE = 0.07
# Amounts are rounded before they are compared or cut, so that 0.07 * 25 is $1.75 and not a hair more.
_DIGITS = 9


class Strategy(BaseModel):
    """When a trade is worth making, how much it stakes, and what the venue charges for it."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    margin: float = Field(0.02, ge=0, lt=1)
    """What a contract must be expected to earn after its fee, in dollars."""
    stake: float = Field(100, gt=0, le=1e9)
    """The dollars to put on each trade, unless `kelly` is set."""
    kelly: float | None = Field(None, gt=0, le=1)
    """The fraction of the Kelly stake to put on each trade."""
    bankroll: float = Field(10_000, gt=0, le=1e9)
    """The dollars that a Kelly stake is a share of. Profits are not added to it."""
    fee_rate: float = Field(KALSHI_FEE_RATE, ge=0, le=1)
    fee_exponent: float = Field(1, ge=0, le=10)
    spread: float | None = Field(None, ge=0, le=1)
    """The gap to assume between the bid and the ask, where only a midpoint was recorded."""

    def fee_each(self, price: float) -> float:
        """Return the fee for one contract, unrounded. Kalshi and Polymarket both charge by this formula."""
        return self.fee_rate * math.pow(price * (1 - price), self.fee_exponent)

    def fee(self, contracts: int, price: float) -> float:
        """Return an order's fee, rounded up to a cent: $1.75 for 100 contracts at 0.50 on Kalshi."""
        return math.ceil(round(100 * contracts * self.fee_each(price), _DIGITS)) / 100

    def stake_for(self, probability: float, price: float) -> float:
        """Return the dollars to put on contracts that cost `price` and pay $1 with this probability."""
        if self.kelly is None:
            return self.stake
        cost = price + self.fee_each(price)
        contracts = self.kelly * self.bankroll * (probability - cost) / (1 - cost) / cost
        return contracts * price


def read_strategy(options: Mapping[str, float | None]) -> Strategy:
    """Build a strategy from the options that are not None, or raise `InputError` naming the bad one."""
    given = {name: value for name, value in options.items() if value is not None}
    if "stake" in given and "kelly" in given:
        raise FieldError("stake", "give either a flat stake or a Kelly fraction")
    if "bankroll" in given and "kelly" not in given:
        raise FieldError("bankroll", "it sizes only Kelly stakes, so give kelly too")
    try:
        return Strategy.model_validate(given)
    except ValidationError as error:
        raise as_input_error(error) from None


class Side(StrEnum):
    """Which contract is bought: the one that pays if the outcome happens, or the one that pays if not."""

    YES = "YES"
    NO = "NO"


class Skip(StrEnum):
    """Why nothing was bought."""

    NO_FORECAST = "no_forecast"
    FAILED_FORECAST = "failed_forecast"
    NO_ASK = "no_ask"
    MIDPOINT_ONLY = "midpoint_only"
    CROSSED_BOOK = "crossed_book"
    SMALL_EDGE = "small_edge"
    SMALL_STAKE = "small_stake"


@dataclass(frozen=True, slots=True)
class TradeOrder:
    """A purchase of whole contracts at the ask. Each pays $1 if its side wins."""

    side: Side
    price: float
    contracts: int
    fee_usd: float
    edge: float
    """The side's probability minus its price, before the fee."""

    @property
    def stake_usd(self) -> float:
        return round(self.contracts * self.price, _DIGITS)


def asks_of(book: OrderBook) -> dict[Side, float]:
    """Return the price of each side that is on offer. Buying No takes the bid for Yes.

    Venues write an empty side as 0 or 1, so neither is an offer.
    """
    no_ask = book.no_ask if book.no_ask is not None else 1 - (book.bid or 0)
    asks = {Side.YES: round(book.ask or 0, _DIGITS), Side.NO: round(no_ask, _DIGITS)}
    return {side: price for side, price in asks.items() if 0 < price < 1}


def decide(
    probability: float, book: OrderBook, strategy: Strategy, max_usd: float = math.inf
) -> TradeOrder | Skip:
    """Return the order to place on an outcome with this probability, or the reason to place none.

    It buys the side whose edge over the ask is more than the fee plus the margin, and stakes at most
    `max_usd`. At 0.60 against an ask of 0.50, the edge is 0.10 and Kalshi's fee is 0.0175, so it buys Yes.
    """
    asks = asks_of(book)
    if not asks:
        return Skip.NO_ASK
    # Both sides for under $1 would be free money, which means that one of the prices is stale.
    if len(asks) == len(Side) and round(sum(asks.values()), _DIGITS) < 1:
        return Skip.CROSSED_BOOK
    chances = {Side.YES: probability, Side.NO: 1 - probability}
    side = max(asks, key=lambda side: chances[side] - asks[side])
    price, edge = asks[side], round(chances[side] - asks[side], _DIGITS)

    def clears(fee_each: float) -> bool:
        return round(edge - fee_each - strategy.margin, _DIGITS) > 0

    if not clears(strategy.fee_each(price)):
        return Skip.SMALL_EDGE
    stake = min(strategy.stake_for(chances[side], price), max_usd)
    contracts = math.floor(round(stake / price, _DIGITS))
    fee = strategy.fee(contracts, price)
    # On a small order, rounding the fee up to a cent can use up the edge.
    if contracts < 1 or not clears(fee / contracts):
        return Skip.SMALL_STAKE
    return TradeOrder(side, price, contracts, fee, edge)
