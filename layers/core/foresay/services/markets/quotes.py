"""Helpers that the Kalshi and Polymarket clients share."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from foresay.domain.errors import ServiceError
from foresay.domain.order_book import OrderBook
from foresay.domain.question import Quote
from foresay.domain.series import Point
from foresay.domain.times import read_time
from foresay.runtime.deadline import Deadline
from foresay.services.http import Http


@dataclass(frozen=True, slots=True)
class Observation:
    """One outcome's price, the time at which it stood, and the order book behind it."""

    price: float
    at: datetime
    book: OrderBook | None = None

    def opposite(self) -> "Observation":
        """Return the same observation for the other side of a Yes/No market."""
        book = self.book and OrderBook(*map(_complement, (self.book.ask, self.book.bid, self.book.last)))
        return Observation(round(1 - self.price, 9), self.at, book)


@dataclass(frozen=True, slots=True)
class Lookup:
    """What an exchange's record says of a question: its prices at some time, and when it closed."""

    quote: Quote | None = None
    closed_at: datetime | None = None
    """When trading ended or a winner was declared. It is for the gate alone, as it can reveal the result."""


def get_or_none(http: Http, service: str, url: str, deadline: Deadline, **params: Any) -> Any:
    """GET a JSON document, or return None for a 404.

    An empty reply raises, so that it is not cached as "no price".
    """
    try:
        reply = http.get_json(service, url, deadline, params=params or None)
    except ServiceError as error:
        if error.status == 404:
            return None
        raise
    if not reply and reply != []:
        raise ServiceError(f"{service} sent an empty reply")
    return reply


def quote_of(observed: Mapping[str, Observation | None], venue: str) -> Quote | None:
    """Combine the outcomes' prices into a quote, dated by the latest. Return None if none is valid."""
    seen = {label: found for label, found in observed.items() if found and 0 <= found.price <= 1}
    if not seen:
        return None
    prices = {label: found.price for label, found in seen.items()}
    books = {label: found.book for label, found in seen.items() if found.book}
    return Quote(prices, max(found.at for found in seen.values()), venue, books)


def earliest_time(record: Mapping[str, Any], *fields: str) -> datetime | None:
    """Return the earliest of the times that a record has in these fields."""
    return min((read_time(record[name]).first for name in fields if record.get(name)), default=None)


def closing_time(closes: Sequence[datetime | None], wins: Iterable[datetime | None]) -> datetime | None:
    """Return when a question closed: with its first winner, or else with the last of its markets.

    `closes` has None for a market that is open. One candidate who drops out does not close a race.
    """
    last = max(filter(None, closes)) if closes and all(closes) else None
    return min(filter(None, [*wins, last]), default=None)


def daily_points(observations: Iterable[Observation | None]) -> list[Point]:
    """Return each day's last price as a series. A candle that ends at midnight belongs to the day before."""
    ordered = sorted(filter(None, observations), key=lambda each: each.at)
    by_day = {(each.at - timedelta(seconds=1)).date(): each for each in ordered}
    return [Point(day, each.price, each.at) for day, each in by_day.items()]


def _complement(price: float | None) -> float | None:
    return None if price is None else round(1 - price, 9)
