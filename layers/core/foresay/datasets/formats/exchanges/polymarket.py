"""Reads Polymarket's markets, and its events, whose markets are the outcomes."""

from dataclasses import replace
from itertools import zip_longest
from typing import Annotated, Any

from pydantic import AliasChoices, BeforeValidator, Field

from foresay.datasets.formats.exchanges.listing import (
    Contract,
    Listing,
    OptionalPrice,
    Time,
    earliest,
    latest,
)
from foresay.datasets.formats.external import CamelCaseRecord, ExternalRecord
from foresay.datasets.syntax import read_literal
from foresay.domain.errors import FieldError
from foresay.domain.event import Book, Name, Price, Prose, Text, Title
from foresay.domain.question import YES_NO, Result

_UNDECIDED = ("requested", "proposed", "disputed")
_DECIDED = ("resolved", "settled")
# A closed market may show its last price, a tick or two away from 0 and 1, in place of its payout.
_ROUNDING = 0.01
_SHARED_KEYS = {
    "id": "id",
    "slug": "id",
    "description": "rules",
    "category": "category",
    "createdAt": "open_time",
    "endDate": "close_time",
}
_EVENT_KEYS = _SHARED_KEYS | {
    "title": "title",
    "markets": "outcomes",
    "negRisk": "shape",
    "updatedAt": "edited_at",
}
MARKET_KEYS = _SHARED_KEYS | {
    "question": "title", "outcomes": "outcomes", "outcomePrices": "price or resolved_outcome",
    "bestBid": "price", "bestAsk": "price", "lastTradePrice": "price", "updatedAt": "price",
    "closed": "resolved_outcome", "umaResolutionStatus": "resolved_outcome", "closedTime": "resolved_at",
    "events": "event_id",
}  # fmt: skip
_CLOB_KEYS = {
    "condition_id": "id", "market_slug": "id", "question": "title", "description": "rules",
    "end_date_iso": "close_time", "tokens": "outcomes", "closed": "resolved_outcome",
}  # fmt: skip

_InString = BeforeValidator(lambda value: read_literal(value or "[]") if isinstance(value, str) else value)


class _Record(CamelCaseRecord):
    id: Name | None = None
    slug: Name | None = None
    description: Prose | None = None
    category: Any = None
    created_at: Time = None
    updated_at: Time = None
    end_date: Time = None
    """It stays put when a market settles early."""

    def body(self, kind: str) -> dict[str, Any]:
        link = f"https://polymarket.com/{kind}/{self.slug}" if self.slug else None
        return {
            "event_id": self.id or self.slug,
            "url": link,
            "rules": self.description,
            "category": self.category,
        }


class _Market(_Record):
    question: Title
    group_item_title: Title | None = None
    outcomes: Annotated[list[Text] | None, _InString] = None
    outcome_prices: Annotated[list[Price] | None, _InString] = None
    best_bid: OptionalPrice = None
    best_ask: OptionalPrice = None
    last_trade_price: OptionalPrice = None
    active: bool | None = None
    closed: bool | None = None
    status: Name | None = Field(
        None, validation_alias=AliasChoices("umaResolutionStatus", "resolutionStatus")
    )
    closed_time: Time = None
    events: list[_Record] | None = None

    def contracts(self) -> list[Contract]:
        labels, prices = self.outcomes or YES_NO, self.outcome_prices or []
        if prices and len(prices) != len(labels):
            raise FieldError("outcomePrices", "needs one price for each outcome")
        # Once a result has been proposed, the prices are that result.
        if self.closed or self.status in (*_UNDECIDED, *_DECIDED):
            return [Contract(*pair) for pair in zip_longest(labels, self._results(prices))]
        books = [Book(last_price=price) for price in prices] or [Book()] * len(labels)
        quoted = Book(yes_bid=self.best_bid, yes_ask=self.best_ask, last_price=self.last_trade_price)
        # The bid and the ask are the first outcome's.
        if len(labels) == 2 and quoted.order_book and quoted.price is not None:
            books = [quoted, Book()]
        return [
            Contract(label, None, book, self.updated_at) for label, book in zip(labels, books, strict=True)
        ]

    def _results(self, payouts: list[float]) -> list[Result]:
        if self.status in _UNDECIDED or not any(payouts):
            return []
        if max(payouts) > 1 - _ROUNDING:
            return [Result.YES if payout > 1 - _ROUNDING else Result.NO for payout in payouts]
        is_split = self.status in _DECIDED or len(set(payouts)) == 1
        return [Result.VOID] * len(payouts) if is_split else []


class _Event(_Record):
    title: Title
    neg_risk: bool | None = None
    markets: list[_Market] | None = None


class _Token(ExternalRecord):
    outcome: Text = ""
    price: Price = 0
    winner: bool = False


class _ClobMarket(ExternalRecord):
    """A market as the order book's API lists it, with a token for each outcome."""

    condition_id: Name
    question: Title
    tokens: list[_Token]
    market_slug: Name | None = None
    description: Prose | None = None
    end_date_iso: Name | None = None
    closed: bool = False


def recognises(row: dict[str, Any]) -> bool:
    """Say whether a JSON object is a Polymarket market or event."""
    markets = row.get("markets")
    if markets and isinstance(markets, list):
        return isinstance(markets[0], dict) and "question" in markets[0]
    return _is_from_clob(row) or bool(
        row.keys() & {"outcomePrices", "conditionId", "clobTokenIds", "negRisk"}
    )


def read(row: dict[str, Any]) -> Listing:
    """Read a market or an event."""
    if _is_from_clob(row):
        return _read_clob_market(_ClobMarket.model_validate(row))
    return (
        _read_market(_Market.model_validate(row))
        if "question" in row
        else _read_event(_Event.model_validate(row))
    )


def _is_from_clob(row: dict[str, Any]) -> bool:
    return "condition_id" in row and "tokens" in row


def _read_clob_market(market: _ClobMarket) -> Listing:
    tokens = [token for token in market.tokens if token.outcome]
    is_won = any(token.winner for token in tokens)
    as_gamma = {
        "id": market.condition_id or None,
        "slug": market.market_slug,
        "question": market.question,
        "description": market.description,
        "endDate": market.end_date_iso,
        "closed": market.closed or is_won,
        "outcomes": [token.outcome for token in tokens],
        "outcomePrices": [float(token.winner) if is_won else token.price for token in tokens],
    }
    return replace(_read_market(_Market.model_validate(as_gamma)), read=_CLOB_KEYS)


def _read_market(market: _Market) -> Listing:
    body: dict[str, Any] = market.body("market") | {"title": market.question}
    contracts = market.contracts()
    if market.events:
        body |= {"market_ticker": body["event_id"], "event_id": market.events[0].id or market.events[0].slug}
    if sorted(each.label for each in contracts) != sorted(YES_NO):
        body["shape"] = "one_wins"
    return Listing(
        "polymarket",
        body,
        contracts,
        market.end_date,
        market.closed_time,
        MARKET_KEYS,
        opened=market.created_at,
        scheduled=market.end_date,
        updated=market.updated_at,
    )


def _read_event(event: _Event) -> Listing:
    # An inactive market that never paid out is a placeholder, such as "Person F".
    markets = [
        market
        for market in event.markets or ()
        if market.active is not False or (market.closed and any(market.outcome_prices or ()))
    ]
    if len(markets) == 1 and not markets[0].group_item_title:
        only = _read_market(markets[0])
        body = only.body | {key: value for key, value in event.body("event").items() if value}
        end = only.close or event.end_date
        is_events_text = event.description and event.description != markets[0].description
        updated = event.updated_at if is_events_text else only.updated
        opened = only.opened or event.created_at
        return replace(
            only, body=body, close=end, read=_EVENT_KEYS, opened=opened, scheduled=end, updated=updated
        )
    contracts = [_as_outcome(market) for market in markets]
    body = event.body("event") | {"title": event.title, "mutually_exclusive": event.neg_risk or None}
    close = event.end_date or latest(*(market.end_date for market in markets))
    return Listing(
        "polymarket",
        body,
        contracts,
        close,
        latest(*(each.closed_time for each in markets)),
        _EVENT_KEYS,
        opened=event.created_at or earliest(*(each.created_at for each in markets)),
        scheduled=close,
        updated=event.updated_at,
    )


def _as_outcome(market: _Market) -> Contract:
    """Return a market's Yes, or else its first side, as one outcome of its event."""
    sides = market.contracts()
    side = next((each for each in sides if each.label == "Yes"), sides[0])
    name = market.group_item_title or market.question
    return replace(side, label=name if side.label == "Yes" else f"{name}: {side.label}")
