"""The client for Coinbase Exchange's hourly candles."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from math import isfinite

from foresay.domain.times import iso
from foresay.runtime.deadline import Deadline
from foresay.services.http import Http, checking_reply_form

SERVICE = "coinbase"
_HOUR = timedelta(hours=1)
_LOOK_BACK = 6 * _HOUR


@dataclass
class Coinbase:
    """Reads past cryptocurrency prices from Coinbase Exchange."""

    http: Http

    def closes(self, product: str, until: datetime, deadline: Deadline) -> dict[datetime, float]:
        """Return the hourly closes of the six hours or so up to `until`, by the time each hour ended.

        An hour without trades has no close.
        """
        reply = self.http.get_json(
            SERVICE,
            self.http.url(SERVICE, "https://api.exchange.coinbase.com", f"/products/{product}/candles"),
            deadline,
            # With either bound missing, both are ignored and the present comes back.
            params={"start": iso(until - _LOOK_BACK), "end": iso(until), "granularity": _HOUR.seconds},
        )
        with checking_reply_form(SERVICE):
            if not isinstance(reply, list):
                raise TypeError
            # A row is its hour's start, then low, high, open and close.
            ended = {datetime.fromtimestamp(row[0], UTC) + _HOUR: float(row[4]) for row in reply}
        return {at: close for at, close in ended.items() if at <= until and isfinite(close) and close > 0}
