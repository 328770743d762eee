"""The client for Polymarket's prices.

Only prices leave this module, because the rest of today's market record reveals the outcome.
"""

import json
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urlsplit

from foresay.domain.matching import by_label
from foresay.domain.question import Quote, book_price
from foresay.domain.times import Clock
from foresay.runtime.deadline import Deadline
from foresay.services.http import Http, checking_reply_form
from foresay.services.markets.quotes import Observation, get_or_none, quote_of

_SERVICE = "polymarket"

Market = dict[str, Any]


@dataclass
class Polymarket:
    """Reads current and past prices from Polymarket."""

    http: Http
    clock: Clock

    def quote(
        self, link: str, labels: tuple[str, ...], at: datetime | None, deadline: Deadline
    ) -> Quote | None:
        """Return the outcomes' prices at the time `at`, or now if that is None.

        `link` is the address of an event or a market. The result is None if no outcome has a price.
        """
        with checking_reply_form(_SERVICE):
            markets = self._markets(link, deadline)
            sides = [(market.get("groupItemTitle") or "", (market, 0)) for market in markets]
            if len(markets) == 1:
                names = _list_field(markets[0], "outcomes")
                sides += [(name, (markets[0], side)) for side, name in enumerate(names)]
            observed = {
                label: self._price_now(market, side)
                if at is None
                else self._price_at(market, side, at, deadline)
                for label, (market, side) in by_label(labels, sides).items()
            }
            return quote_of(observed, _SERVICE)

    def _markets(self, link: str, deadline: Deadline) -> list[Market]:
        kind, *slugs = urlsplit(link).path.strip("/").split("/")
        is_event = kind == "event" and len(slugs) == 1
        events = self._by_slug("/events", slugs[0], deadline) if is_event else []
        return list(events[0]["markets"]) if events else self._by_slug("/markets", slugs[-1], deadline)

    def _by_slug(self, path: str, slug: str, deadline: Deadline) -> list[dict[str, Any]]:
        """Find events or markets by slug. Settled ones are hidden unless asked for, so it may ask twice."""
        url = self.http.url(_SERVICE, "https://gamma-api.polymarket.com", path)
        for filters in ({}, {"closed": "true"}):
            listed = get_or_none(self.http, _SERVICE, url, deadline, slug=slug, **filters) or []
            found = [entry for entry in listed if entry.get("slug", slug) == slug]
            if found:
                return found
        return []

    def _price_now(self, market: Market, side: int) -> Observation | None:
        prices, bid, ask = _list_field(market, "outcomePrices"), market.get("bestBid"), market.get("bestAsk")
        empty_book = ask is not None and book_price(float(bid or 0), float(ask)) is None
        if market.get("closed") or empty_book or side >= len(prices):
            return None
        return float(prices[side]), self.clock.now()

    def _price_at(self, market: Market, side: int, at: datetime, deadline: Deadline) -> Observation | None:
        """Return the price in the last time bucket that had ended by `at`.

        A bucket that was still open will not do, since its price may come from any moment in it.
        """
        tokens = _list_field(market, "clobTokenIds") or _list_field(market, "positionIds")
        if side >= len(tokens):
            return None
        url = self.http.url(_SERVICE, "https://data-api.polymarket.com", "/v2/prices-history")
        as_of = end = int(at.timestamp())
        for _ in range(3):
            reply = get_or_none(self.http, _SERVICE, url, deadline, token_id=tokens[side], as_of=as_of)
            if not reply or not reply["data"]:
                break
            point = max(reply["data"], key=lambda candidate: candidate["timestamp"])
            ended = point["timestamp"] + point["resolution_seconds"]
            if ended <= end:
                return float(point["price"]), datetime.fromtimestamp(ended, UTC)
            as_of = min(point["timestamp"], as_of) - 1
        return None


def _list_field(market: Market, name: str) -> list[Any]:
    """Read a list field of a market. Polymarket sends these as JSON inside strings."""
    value = market.get(name) or []
    return list(json.loads(value) if isinstance(value, str) else value)
