"""The client for Yahoo Finance's daily closes. It is unofficial, and often refuses cloud addresses."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from itertools import zip_longest
from math import isfinite
from urllib.parse import quote
from zoneinfo import ZoneInfo

from foresay.runtime.deadline import Deadline
from foresay.services.http import USER_AGENT, Http, checking_reply_form

SERVICE = "yahoo"
# An hour after the bell, by when the closing value has stopped moving.
_FINAL = time(17)


@dataclass
class Yahoo:
    """Reads the daily closing prices of US stocks and indexes from Yahoo Finance."""

    http: Http

    def closes(
        self, symbol: str, since: date, now: datetime, deadline: Deadline, *, digits: int = 2
    ) -> dict[date, float | None]:
        """Return the close of each trading day that had ended by `now`.

        A day's value is None if its close is missing, or if Yahoo gives two that differ.
        """
        start = datetime.combine(since - timedelta(days=1), time(), now.tzinfo)
        path = f"/v8/finance/chart/{quote(symbol, safe='')}"
        reply = self.http.get_json(
            SERVICE,
            self.http.url(SERVICE, "https://query1.finance.yahoo.com", path),
            deadline,
            params={"period1": int(start.timestamp()), "period2": int(now.timestamp()), "interval": "1d"},
            # Yahoo answers 429 to a name that does not start as a browser's does.
            headers={"User-Agent": f"Mozilla/5.0 (compatible; {USER_AGENT})"},
        )
        with checking_reply_form(SERVICE):
            chart = reply["chart"]["result"][0]
            zone = ZoneInfo(chart["meta"]["exchangeTimezoneName"])
            closes = (chart["indicators"]["quote"] or [{}])[0].get("close") or ()
            seen: dict[date, set[float]] = {}
            for stamp, close in zip_longest(chart.get("timestamp") or (), closes):
                # A bar is stamped at the open but holds the close, and the last day's can come twice.
                day = datetime.fromtimestamp(stamp, zone).date()
                if datetime.combine(day, _FINAL, zone) <= now:
                    usable = close is not None and isfinite(close) and close > 0
                    seen.setdefault(day, set()).update([round(float(close), digits)] if usable else [])
        return {day: values.pop() if len(values) == 1 else None for day, values in seen.items()}
