"""The client for Kalshi's prices.

Only prices leave this module, because the rest of today's market record reveals the outcome.
"""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from foresay.domain.errors import ServiceError
from foresay.domain.matching import by_label
from foresay.domain.question import Quote, book_price
from foresay.domain.text import normalize
from foresay.domain.times import Clock
from foresay.runtime.deadline import Deadline
from foresay.services.http import Http, checking_reply_form
from foresay.services.markets.quotes import Observation, get_or_none, quote_of
from foresay.storage.rate_limit import RateLimit

CANDLES_PER_MINUTE = 480
_SERVICE = "kalshi"
# Idle periods have no candle, so a quiet market needs the longer look back.
_LOOK_BACKS = ((60, timedelta(days=14)), (1440, timedelta(days=365)))

Market = dict[str, Any]


@dataclass
class Kalshi:
    """Reads current and past prices from Kalshi."""

    http: Http
    clock: Clock
    candle_limit: RateLimit

    def quote(
        self, ticker: str, labels: tuple[str, ...], at: datetime | None, deadline: Deadline
    ) -> Quote | None:
        """Return the outcomes' prices at the time `at`, or now if that is None.

        `ticker` names an event or a market. The result is None if no outcome has a price.
        """
        sides = by_label(labels, [("yes", True), ("no", False)])
        yes_no = len(labels) == len(sides) == 2
        with checking_reply_form(_SERVICE):
            series, markets = self._markets(ticker, yes_no or len(labels) == 1, at is not None, deadline)

            def observe(market: Market) -> Observation | None:
                return self._price_now(market) if at is None else self._price_at(series, market, at, deadline)

            if yes_no and len(markets) == 1 and normalize(markets[0].get("yes_sub_title") or "") != "no":
                yes = observe(markets[0])
                if not yes:
                    return None
                no = (round(1 - yes[0], 9), yes[1])
                return quote_of({label: yes if is_yes else no for label, is_yes in sides.items()}, _SERVICE)
            matched = by_label(labels, [(market.get("yes_sub_title") or "", market) for market in markets])
            return quote_of({label: observe(market) for label, market in matched.items()}, _SERVICE)

    def _markets(
        self, ticker: str, one_market: bool, past: bool, deadline: Deadline
    ) -> tuple[str | None, list[Market]]:
        """Return the series ticker, if known, and the markets under an event's or a market's ticker."""
        found = self._event(ticker, past, deadline)
        if found:
            return found
        reply = self._get(f"/markets/{ticker}", deadline)
        if not reply and past:
            reply = self._get(f"/historical/markets/{ticker}", deadline)
        if not reply:
            return None, []
        market = reply["market"]
        siblings = None if one_market else self._event(market["event_ticker"], past, deadline)
        return siblings or (None, [market])

    def _event(self, ticker: str, past: bool, deadline: Deadline) -> tuple[str | None, list[Market]] | None:
        """Return an event's series ticker and markets, or None if there is no such event.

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
        return reply["event"].get("series_ticker"), list({m["ticker"]: m for m in markets}.values())

    def _price_now(self, market: Market) -> Observation | None:
        bid, ask, last = (_dollars(market, name) for name in ("yes_bid", "yes_ask", "last_price"))
        return _from_book(bid, ask, last, self.clock.now())

    def _price_at(
        self, series: str | None, market: Market, at: datetime, deadline: Deadline
    ) -> Observation | None:
        """Return the price in the last candle that had ended by `at`."""
        ticker, end = market["ticker"], int(at.timestamp())
        routes = [f"/series/{series or ticker.partition('-')[0]}/markets", "/historical/markets"]
        for minutes, span in _LOOK_BACKS:
            window = {"start_ts": int((at - span).timestamp()), "end_ts": end, "period_interval": minutes}
            for route in routes:
                with deadline.queueing():
                    self.candle_limit.take_turn(lambda seconds: deadline.check_queue(seconds, _SERVICE))
                reply = self._get(f"{route}/{ticker}/candlesticks", deadline, **window)
                if reply:
                    ended = [candle for candle in reply["candlesticks"] if candle["end_period_ts"] <= end]
                    if ended:
                        return _from_candle(max(ended, key=lambda candle: candle["end_period_ts"]))
                    break
        return None

    def _get(self, path: str, deadline: Deadline, **params: Any) -> Any:
        url = self.http.url(_SERVICE, "https://external-api.kalshi.com", f"/trade-api/v2{path}")
        reply = get_or_none(self.http, _SERVICE, url, deadline, **params)
        if not isinstance(reply, dict | None):
            raise ServiceError(f"{_SERVICE} did not answer with an object")
        return reply


def _from_candle(candle: dict[str, Any]) -> Observation | None:
    bid, ask, traded = (candle.get(part) or {} for part in ("yes_bid", "yes_ask", "price"))
    last = _dollars(traded, "close") or _dollars(traded, "previous")
    ended = datetime.fromtimestamp(candle["end_period_ts"], UTC)
    return _from_book(_dollars(bid, "close"), _dollars(ask, "close"), last, ended)


def _from_book(bid: float | None, ask: float | None, last: float | None, at: datetime) -> Observation | None:
    """Take the price from the order book, or from the last trade if a side of the book is missing."""
    price = (last or None) if bid is None or ask is None else book_price(bid, ask)
    return None if price is None else (price, at)


def _dollars(record: dict[str, Any], name: str) -> float | None:
    """Read a price field. Live routes add `_dollars` to its name, and historical routes do not."""
    value = record.get(f"{name}_dollars", record.get(name))
    return float(value) if isinstance(value, str) and value else None
