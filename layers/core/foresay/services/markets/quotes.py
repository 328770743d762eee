"""What the price venues share: finding an outcome's market by its label, never by a similar title."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from foresay.domain.errors import ServiceError
from foresay.domain.question import Quote
from foresay.runtime.deadline import Deadline
from foresay.services.http import Http

Observation = tuple[float, datetime]


def get_or_none(http: Http, service: str, url: str, deadline: Deadline, **params: Any) -> Any:
    """None only for a 404. An empty reply is a fault, and must not be remembered as "no price"."""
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
    seen = {label: found for label, found in observed.items() if found and 0 <= found[0] <= 1}
    if not seen:
        return None
    return Quote(
        {label: price for label, (price, _) in seen.items()}, max(at for _, at in seen.values()), venue
    )
