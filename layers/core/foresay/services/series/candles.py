"""Daily closing prices from Coinbase and Yahoo, as series."""

import math
from datetime import UTC, date, datetime, timedelta
from urllib.parse import quote

from foresay.domain.series import Point
from foresay.domain.times import iso, midnight
from foresay.runtime.deadline import Deadline
from foresay.services.feeds.yahoo import Yahoo
from foresay.services.http import Http, checking_reply_form

_DAY = timedelta(days=1)
# Coinbase refuses more than 300 candles in one request.
_WINDOW = 290 * _DAY
_WINDOWS = 3


def coinbase_closes(http: Http, product: str, until: datetime, deadline: Deadline) -> list[Point]:
    """Return a little over two years of a product's daily closes. The last day may not have ended."""
    url = http.url("coinbase", "https://api.exchange.coinbase.com", f"/products/{quote(product, '')}/candles")
    points = {}
    for end in (until - number * _WINDOW for number in range(_WINDOWS)):
        window = {"start": iso(end - _WINDOW), "end": iso(end), "granularity": int(_DAY.total_seconds())}
        rows = http.get_json("coinbase", url, deadline, params=window)
        with checking_reply_form("coinbase"):
            if not isinstance(rows, list):
                raise TypeError
            # A row is its day's start, then low, high, open and close.
            for row in rows:
                start = datetime.fromtimestamp(row[0], UTC)
                points[start] = Point(start.date(), float(row[4]), start + _DAY)
    return sorted(point for point in points.values() if math.isfinite(point.value))


def yahoo_closes(http: Http, symbol: str, since: date, until: datetime, deadline: Deadline) -> list[Point]:
    """Return a symbol's daily closes, as later splits have changed them."""
    closes = Yahoo(http).closes(symbol, since, until, deadline, digits=6)
    return [
        Point(day, close, midnight(day + _DAY)) for day, close in sorted(closes.items()) if close is not None
    ]
