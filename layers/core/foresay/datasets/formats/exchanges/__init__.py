"""Reads dumps of the markets of Kalshi, Polymarket and Manifold, as their APIs return them."""

from collections.abc import Callable
from typing import Any

from foresay.datasets.formats.exchanges import kalshi, manifold, polymarket
from foresay.datasets.formats.exchanges.listing import Listing


def reader_for(row: dict[str, Any]) -> Callable[[dict[str, Any]], Listing] | None:
    """Return the function that reads a row of an exchange's dump, or None if the row is from no exchange."""
    # Someone who added results or prices in our own format means the row to be read as an event.
    if row.keys() & {"resolved_outcome", "market_stats", "crowd", "task_id", "windows"}:
        return None
    return next((venue.read for venue in (kalshi, polymarket, manifold) if venue.recognises(row)), None)
