"""Kalshi and Polymarket. A book is (bid, ask) in dollars."""

import json
from dataclasses import dataclass, field

from tests.fakes.clock import at
from tests.fakes.server import Response

_NOT_FOUND = Response({"error": {"code": "not_found", "message": "not found"}}, 404)


@dataclass
class KalshiMarket:
    ticker: str
    label: str
    book: tuple = (0, 1)
    candles: dict = field(default_factory=dict)
    """A book by the time that its candle ended."""
    historical: bool = False
    last: float = 0.99
    """The last trade, today and in every candle."""
    fields: dict = field(default_factory=dict)
    """More of its record, such as `status` and `close_time`."""

    @property
    def event(self):
        return self.ticker.rpartition("-")[0]

    def record(self):
        book = {"yes_bid_dollars": f"{self.book[0]:.4f}", "yes_ask_dollars": f"{self.book[1]:.4f}"}
        names = {"ticker": self.ticker, "event_ticker": self.event, "yes_sub_title": self.label}
        today = {"last_price_dollars": f"{self.last:.4f}", "result": "yes" if self.historical else ""}
        return names | book | today | self.fields


class Kalshi:
    def __init__(self):
        self.markets = []
        self.mutually_exclusive = True

    def add(self, *args, **details):
        self.markets.append(KalshiMarket(*args, **details))

    def __call__(self, request):
        parts = request.path.removeprefix("/trade-api/v2/").split("/")
        historical = parts[0] == "historical"
        visible = {market.ticker: market for market in self.markets if market.historical == historical}

        def under(event):
            return [market.record() for market in visible.values() if market.event == event]

        match parts[historical:]:
            case ["events", event] if any(market.event == event for market in self.markets):
                record = {"series_ticker": event.partition("-")[0], "markets": under(event)}
                return Response({"event": record | {"mutually_exclusive": self.mutually_exclusive}})
            case ["markets"]:
                return Response({"markets": under(request.query["event_ticker"]), "cursor": ""})
            case ["markets", ticker] if ticker in visible:
                return Response({"market": visible[ticker].record()})
            case [*_, "markets", ticker, "candlesticks"] if ticker in visible:
                return self._candles(visible[ticker], request.query)
        return _NOT_FOUND

    def _candles(self, market, query):
        start, end, period = int(query["start_ts"]), int(query["end_ts"]), int(query["period_interval"]) * 60
        if (end - start) / period > 5000:
            return Response({"error": {"code": "bad_request"}}, 400)
        close = "close" if market.historical else "close_dollars"
        candles = [
            {
                "end_period_ts": int(at(moment).timestamp()),
                "yes_bid": {close: f"{bid:.4f}"},
                "yes_ask": {close: f"{ask:.4f}"},
                "price": {close: f"{market.last:.4f}"},
            }
            for moment, (bid, ask) in market.candles.items()
            # The candle that was still open at `end` comes too.
            if start <= int(at(moment).timestamp()) < end + period
        ]
        return Response({"ticker": market.ticker, "candlesticks": candles})


class Polymarket:
    def __init__(self):
        self.markets = []
        self.history = {}

    def add(self, slug, price, history=None, *, event=None, label="", closed=False, **fields):
        """`history` gives the price of Yes by the start of its five-minute bucket."""
        lists = {"outcomes": ["Yes", "No"], "outcomePrices": [str(price), str(round(1 - price, 6))]}
        lists["clobTokenIds"] = [f"{slug}-yes", f"{slug}-no"]
        record = {"slug": slug, "closed": closed, "groupItemTitle": label, "event": event, **fields}
        self.markets.append(record | {name: json.dumps(values) for name, values in lists.items()})
        points = {int(at(moment).timestamp()): p for moment, p in (history or {}).items()}
        self.history |= {f"{slug}-yes": points, f"{slug}-no": {t: round(1 - p, 6) for t, p in points.items()}}

    def __call__(self, request):
        match request.path.split("/")[1:]:
            case ["markets", "slug", slug]:
                found = [market for market in self.markets if market["slug"] == slug]
                return Response(found[0]) if found else _NOT_FOUND
            case ["events", "slug", slug]:
                markets = [market for market in self.markets if market["event"] == slug]
                return Response({"slug": slug, "markets": markets}) if markets else _NOT_FOUND
            case ["v2", "prices-history"]:
                return self._history(request.query)
        return Response({"error": "this route has been retired"}, 410)

    def _history(self, query):
        points = sorted(self.history[query["token_id"]].items())
        if "as_of" in query:
            points = [point for point in points if point[0] <= int(query["as_of"])][-1:]
        elif int(query["end"]) - int(query["start"]) > 15 * 86_400:
            return Response({"error": "the window is too long", "retryable": False}, 400)
        else:
            points = [point for point in points if int(query["start"]) <= point[0] < int(query["end"])]
        return Response(
            {"data": [{"timestamp": t, "price": p, "resolution_seconds": 300} for t, p in points]}
        )
