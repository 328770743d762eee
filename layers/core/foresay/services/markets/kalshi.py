"""The client for Kalshi's prices.

Only prices and the closing time leave this module: the rest of today's market record reveals the outcome.
"""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from foresay.domain.errors import ServiceError
from foresay.domain.names import by_label
from foresay.domain.order_book import OrderBook
from foresay.domain.question import book_price
from foresay.domain.series import Point
from foresay.domain.text import normalize
from foresay.domain.times import Clock
from foresay.runtime.deadline import Deadline
from foresay.services.http import Http, checking_reply_form
from foresay.services.markets.quotes import (
    Lookup,
    Observation,
    closing_time,
    daily_points,
    earliest_time,
    get_or_none,
    quote_of,
)
from foresay.storage.rate_limit import RateLimit

CANDLES_PER_MINUTE = 480
_SERVICE = "kalshi"
# Idle periods have no candle, so a quiet market needs the longer look back.
_HOURLY, _DAILY = (60, timedelta(days=14)), (1440, timedelta(days=365))
_OPEN = ("initialized", "inactive", "active")

Event = dict[str, Any]
Market = dict[str, Any]


@dataclass
class Kalshi:
    """Reads current and past prices from Kalshi."""

    http: Http
    clock: Clock
    candle_limit: RateLimit

    def look_up(
        self, ticker: str, labels: tuple[str, ...], at: datetime | None, deadline: Deadline
    ) -> Lookup:
        """Return the outcomes' prices at the time `at`, or now if that is None.

        `ticker` names an event or a market.
        """
        sides = by_label(labels, [("yes", True), ("no", False)])
        yes_no = len(labels) == len(sides) == 2
        with checking_reply_form(_SERVICE):
            event, markets = self._markets(ticker, yes_no or len(labels) == 1, at is not None, deadline)

            def observe(market: Market) -> Observation | None:
                if at is None:
                    return self._price_now(market)
                return self._price_at(event.get("series_ticker"), market["ticker"], at, deadline)

            if yes_no and len(markets) == 1 and normalize(markets[0].get("yes_sub_title") or "") != "no":
                used, yes = markets, observe(markets[0])
                observed = {
                    label: yes if is_yes else yes and yes.opposite() for label, is_yes in sides.items()
                }
            else:
                matched = by_label(
                    labels, [(market.get("yes_sub_title") or "", market) for market in markets]
                )
                observed = {label: observe(market) for label, market in matched.items()}
                if not matched:
                    return Lookup()
                used = list(matched.values())
            # Where only one can win, a winner that the question does not list ends it too.
            one_wins = event.get("mutually_exclusive") is not False
            wins = [_closed_at(market) for market in markets if one_wins and market.get("result") == "yes"]
            return Lookup(quote_of(observed, _SERVICE), closing_time([*map(_closed_at, used)], wins))

    def history(self, ticker: str, until: datetime, deadline: Deadline) -> list[Point]:
        """Return a year of one market's daily prices, up to `until`."""
        with checking_reply_form(_SERVICE):
            return daily_points(map(_from_candle, self._candles(None, ticker, _DAILY, until, deadline)))

    def _markets(
        self, ticker: str, one_market: bool, past: bool, deadline: Deadline
    ) -> tuple[Event, list[Market]]:
        """Return the event, empty if unknown, and the markets under an event's or a market's ticker."""
        found = self._event(ticker, past, deadline)
        if found:
            return found
        reply = self._get(f"/markets/{ticker}", deadline)
        if not reply and past:
            reply = self._get(f"/historical/markets/{ticker}", deadline)
        if not reply:
            return {}, []
        market = reply["market"]
        siblings = None if one_market else self._event(market["event_ticker"], past, deadline)
        return siblings or ({}, [market])

    def _event(self, ticker: str, past: bool, deadline: Deadline) -> tuple[Event, list[Market]] | None:
        """Return an event and its markets, or None if there is no such event.

        Markets that settled long ago vanish from their event. For a `past` price they are fetched too,
        since leaving them out would show which ones settled.
        """
        reply = self._get(f"/events/{ticker}", deadline, with_nested_markets="true")
        if not reply:
            return None
        markets = [*(reply["event"].get("markets") or reply.get("markets") or [])]
        if past:
            settled = self._get("/historical/markets", deadline, event_ticker=ticker, limit=1000)
            markets += settled["markets"] if settled else []
        return reply["event"], list({m["ticker"]: m for m in markets}.values())

    def _price_now(self, market: Market) -> Observation | None:
        bid, ask, last, no_ask = (
            _dollars(market, name) for name in ("yes_bid", "yes_ask", "last_price", "no_ask")
        )
        return _from_book(OrderBook(bid, ask, last or None, no_ask), self.clock.now())

    def _price_at(
        self, series: str | None, ticker: str, at: datetime, deadline: Deadline
    ) -> Observation | None:
        """Return the price in the last candle that had ended by `at`."""
        for period in (_HOURLY, _DAILY):
            ended = self._candles(series, ticker, period, at, deadline)
            if ended:
                return _from_candle(max(ended, key=lambda candle: candle["end_period_ts"]))
        return None

    def _candles(
        self, series: str | None, ticker: str, period: tuple[int, timedelta], at: datetime, deadline: Deadline
    ) -> list[dict[str, Any]]:
        """Return the candles that had ended by `at`. `period` is their minutes, and how far to look back."""
        (minutes, span), end = period, int(at.timestamp())
        window = {"start_ts": int((at - span).timestamp()), "end_ts": end, "period_interval": minutes}
        for route in (f"/series/{series or ticker.partition('-')[0]}/markets", "/historical/markets"):
            self.candle_limit.wait_for_turn(deadline, _SERVICE)
            reply = self._get(f"{route}/{ticker}/candlesticks", deadline, **window)
            if reply:
                return [candle for candle in reply["candlesticks"] if candle["end_period_ts"] <= end]
        return []

    def _get(self, path: str, deadline: Deadline, **params: Any) -> Any:
        url = self.http.url(_SERVICE, "https://external-api.kalshi.com", f"/trade-api/v2{path}")
        reply = get_or_none(self.http, _SERVICE, url, deadline, **params)
        if not isinstance(reply, dict | None):
            raise ServiceError(f"{_SERVICE} did not answer with an object")
        return reply


def _closed_at(market: Market) -> datetime | None:
    """Return when a market closed, or None if it is open. It may have settled before its listed close."""
    return None if market.get("status") in _OPEN else earliest_time(market, "close_time", "settlement_ts")


def _from_candle(candle: dict[str, Any]) -> Observation | None:
    bid, ask, traded = (candle.get(part) or {} for part in ("yes_bid", "yes_ask", "price"))
    last = _dollars(traded, "close") or _dollars(traded, "previous")
    ended = datetime.fromtimestamp(candle["end_period_ts"], UTC)
    return _from_book(OrderBook(_dollars(bid, "close"), _dollars(ask, "close"), last or None), ended)


def _from_book(book: OrderBook, at: datetime) -> Observation | None:
    """Take the price from the order book, or from the last trade if a side of the book is missing."""
    price = book.last if book.bid is None or book.ask is None else book_price(book.bid, book.ask)
    return None if price is None else Observation(price, at, book)


def _dollars(record: dict[str, Any], name: str) -> float | None:
    """Read a price field. Live routes add `_dollars` to its name, and historical routes do not."""
    value = record.get(f"{name}_dollars", record.get(name))
    return float(value) if isinstance(value, str) and value else None
