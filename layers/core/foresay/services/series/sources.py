"""Which service answers for a series' name, such as `fred:DGS10`."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial

from foresay.domain.errors import InputError
from foresay.domain.series import Point
from foresay.runtime.deadline import Deadline
from foresay.services.http import Http
from foresay.services.markets.kalshi import Kalshi
from foresay.services.markets.polymarket import Polymarket
from foresay.services.series.candles import coinbase_closes, yahoo_closes
from foresay.services.series.dbnomics import dbnomics_today
from foresay.services.series.fred import alfred_vintage, fred_today

HISTORY = timedelta(days=6 * 365)
_PAGES = {
    "fred": "https://fred.stlouisfed.org/series/",
    "dbnomics": "https://db.nomics.world/",
    "yahoo": "https://finance.yahoo.com/quote/",
    "coinbase": "https://exchange.coinbase.com/trade/",
    "kalshi": "https://kalshi.com/markets/",
    "polymarket": "https://polymarket.com/market/",
}
_CODE = re.compile(r"[\w^][\w.^=:/@+&-]{0,199}", re.ASCII)


@dataclass(frozen=True, slots=True)
class SeriesName:
    """A source, and that source's own code for one series."""

    source: str
    code: str

    @classmethod
    def read(cls, name: object) -> "SeriesName":
        """Parse `SOURCE:CODE`. A code alone is FRED's. Anything else is an `InputError`."""
        text = name.strip() if isinstance(name, str) else ""
        source, code = text.split(":", 1) if ":" in text else ("fred", text)
        source, code = source.strip().lower().replace("alfred", "fred"), code.strip()
        has_stray_path = "/." in code or ("/" in code and source != "dbnomics")
        if source not in _PAGES or not _CODE.fullmatch(code) or has_stray_path:
            raise InputError(
                f'series takes a name such as "fred:DGS10", not {name!r:.80}; the sources are'
                f" {', '.join(_PAGES)}"
            )
        return cls(source, code if source in ("dbnomics", "polymarket") else code.upper())

    def __str__(self) -> str:
        return f"{self.source}:{self.code}"

    @property
    def url(self) -> str:
        """A page about the series."""
        return _PAGES[self.source] + self.code


@dataclass(frozen=True, slots=True)
class SeriesRoute:
    """One service that can be asked for a series."""

    provider: str
    fetch: Callable[[Deadline], list[Point]]
    revised: bool = False
    """True if the service rewrites its past."""


@dataclass
class SeriesSources:
    """The services that hold data series. None needs a key."""

    http: Http
    kalshi: Kalshi
    polymarket: Polymarket

    def routes(self, name: SeriesName, until: datetime, *, live: bool) -> list[SeriesRoute]:
        """Return the ways to get a series up to `until`, the best first."""
        http, code, since = self.http, name.code, (until - HISTORY).date()
        fred = SeriesRoute("fred", partial(fred_today, http, code, since), revised=True)
        alfred = SeriesRoute("alfred", partial(alfred_vintage, http, code, since, until))
        if name.source == "fred":
            return [fred] if live else [alfred, fred]
        others = (
            SeriesRoute("dbnomics", partial(dbnomics_today, http, code, since), revised=True),
            SeriesRoute("yahoo", partial(yahoo_closes, http, code, since, until), revised=True),
            SeriesRoute("coinbase", partial(coinbase_closes, http, code, until)),
            SeriesRoute("kalshi", partial(self.kalshi.history, code, until)),
            SeriesRoute("polymarket", partial(self.polymarket.history, code, until)),
        )
        return [route for route in others if route.provider == name.source]
