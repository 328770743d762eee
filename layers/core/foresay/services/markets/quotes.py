"""Helpers that the Kalshi and Polymarket clients share."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from foresay.domain.errors import ServiceError
from foresay.domain.question import Quote
from foresay.runtime.deadline import Deadline
from foresay.services.http import Http

Observation = tuple[float, datetime]
"""A price and the time at which it stood."""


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
    seen = {label: found for label, found in observed.items() if found and 0 <= found[0] <= 1}
    if not seen:
        return None
    prices = {label: price for label, (price, _) in seen.items()}
    return Quote(prices, max(at for _, at in seen.values()), venue)
