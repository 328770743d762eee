"""The client for Polymarket's prices.

Only prices and the closing time leave this module: the rest of today's market record reveals the outcome.
"""

import json
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.parse import quote, urlsplit

from foresay.domain.names import by_label
from foresay.domain.order_book import OrderBook
from foresay.domain.question import book_price
from foresay.domain.series import Point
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

_SERVICE = "polymarket"
# The longest window that the history serves.
_HISTORY = timedelta(days=15)

Market = dict[str, Any]


@dataclass
class Polymarket:
    """Reads current and past prices from Polymarket."""

    http: Http
    clock: Clock

    def look_up(self, link: str, labels: tuple[str, ...], at: datetime | None, deadline: Deadline) -> Lookup:
        """Return the outcomes' prices at the time `at`, or now if that is None.

        `link` is the address of an event or a market.
        """
        with checking_reply_form(_SERVICE):
            event = self._event(link, deadline)
            markets = event["markets"]
            sides = [(market.get("groupItemTitle") or "", (market, 0)) for market in markets]
            if len(markets) == 1:
                names = _list_field(markets[0], "outcomes")
                sides += [(name, (markets[0], side)) for side, name in enumerate(names)]
            matched = by_label(labels, sides)
            observed = {
                label: self._price_now(market, side)
                if at is None
                else self._price_at(market, side, at, deadline)
                for label, (market, side) in matched.items()
            }
            # `negRisk` marks an event in which only one market can resolve yes.
            one_wins = matched and event.get("negRisk") is not False
            wins = [_closed_at(market) for market in markets if one_wins and _won(market)]
            closes = [_closed_at(market) for market, _ in matched.values()]
            return Lookup(quote_of(observed, _SERVICE), closing_time(closes, wins))

    def history(self, slug: str, until: datetime, deadline: Deadline) -> list[Point]:
        """Return 15 days of daily prices for a market's first outcome, up to `until`."""
        window = {"start": int((until - _HISTORY).timestamp()), "end": int(until.timestamp())}
        with checking_reply_form(_SERVICE):
            buckets = self._buckets(self._by_slug("markets", slug, deadline) or {}, 0, deadline, **window)
            return daily_points(each for each in map(_from_bucket, buckets) if each.at <= until)

    def _event(self, link: str, deadline: Deadline) -> dict[str, Any]:
        """Return the event at a link. A link to a market gives an event of that market alone."""
        kind, *slugs = urlsplit(link).path.strip("/").split("/")
        is_event = kind == "event" and len(slugs) == 1
        event = self._by_slug("events", slugs[0], deadline) if is_event else None
        if event:
            return event
        market = self._by_slug("markets", slugs[-1], deadline)
        return {"markets": [market] if market else []}

    def _by_slug(self, kind: str, slug: str, deadline: Deadline) -> dict[str, Any] | None:
        url = self.http.url(_SERVICE, "https://gamma-api.polymarket.com", f"/{kind}/slug/{quote(slug, '%')}")
        record = get_or_none(self.http, _SERVICE, url, deadline)
        if not isinstance(record, dict | None):
            raise TypeError
        return record

    def _price_now(self, market: Market, side: int) -> Observation | None:
        prices = _list_field(market, "outcomePrices")
        bid, ask, last = (_number(market, name) for name in ("bestBid", "bestAsk", "lastTradePrice"))
        empty_book = ask is not None and book_price(bid or 0, ask) is None
        if market.get("closed") or empty_book or side >= len(prices):
            return None
        # The record's book is the first outcome's, and it leaves out a bid of 0.
        book = None if ask is None else OrderBook(bid or 0.0, ask, last or None)
        first = Observation(float(prices[0]), self.clock.now(), book)
        return replace(first.opposite(), price=float(prices[side])) if side else first

    def _price_at(self, market: Market, side: int, at: datetime, deadline: Deadline) -> Observation | None:
        """Return the price in the last time bucket that had ended by `at`.

        A bucket that was still open will not do, since its price may come from any moment in it.
        """
        as_of = int(at.timestamp())
        for _ in range(3):
            buckets = self._buckets(market, side, deadline, as_of=as_of)
            if not buckets:
                break
            last = max(buckets, key=lambda bucket: bucket["timestamp"])
            if _from_bucket(last).at <= at:
                return _from_bucket(last)
            as_of = min(last["timestamp"], as_of) - 1
        return None

    def _buckets(self, market: Market, side: int, deadline: Deadline, **when: int) -> list[dict[str, Any]]:
        tokens = _list_field(market, "clobTokenIds") or _list_field(market, "positionIds")
        if side >= len(tokens):
            return []
        url = self.http.url(_SERVICE, "https://data-api.polymarket.com", "/v2/prices-history")
        reply = get_or_none(self.http, _SERVICE, url, deadline, token_id=tokens[side], **when)
        return list(reply["data"] or []) if reply else []


def _from_bucket(bucket: dict[str, Any]) -> Observation:
    ended = bucket["timestamp"] + bucket["resolution_seconds"]
    return Observation(float(bucket["price"]), datetime.fromtimestamp(ended, UTC))


def _closed_at(market: Market) -> datetime | None:
    return earliest_time(market, "closedTime", "umaEndDate") if market.get("closed") else None


def _won(market: Market) -> bool:
    return [float(price) for price in _list_field(market, "outcomePrices")[:1]] == [1]


def _number(market: Market, name: str) -> float | None:
    return None if market.get(name) is None else float(market[name])


def _list_field(market: Market, name: str) -> list[Any]:
    """Read a list field of a market. Polymarket sends these as JSON inside strings."""
    value = market.get(name) or []
    return list(json.loads(value) if isinstance(value, str) else value)
