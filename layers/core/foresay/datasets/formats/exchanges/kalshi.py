"""Reads Kalshi's markets, each a Yes or No question, and its events, whose markets are the outcomes."""

from typing import Any

from foresay.datasets.formats.exchanges.listing import (
    Contract,
    Listing,
    OptionalPrice,
    Time,
    earliest,
    latest,
    two_sided,
)
from foresay.datasets.formats.external import Cents, ExternalRecord, joined_rules
from foresay.domain.event import Book, Name, Prose, Title
from foresay.domain.question import Result
from foresay.domain.scale_reading import is_open_ended

_TRADING = (None, "", "active", "open")
_NOT_YET_TRADING = ("initialized", "unopened", "inactive", "paused")
_CONTESTED = ("disputed",)
_PRICES = ("yes_bid", "yes_ask", "no_ask", "last_price")
_SHARED_KEYS = {"title": "title", "category": "category"}
_EVENT_KEYS = _SHARED_KEYS | {
    "event_ticker": "id", "sub_title": "description", "markets": "outcomes", "mutually_exclusive": "shape",
}  # fmt: skip
MARKET_KEYS = _SHARED_KEYS | {
    "ticker": "id", "event_ticker": "event_id", "yes_sub_title": "title", "subtitle": "title",
    "rules_primary": "rules", "rules_secondary": "fine_print", "close_time": "close_time",
    "status": "resolved_outcome", "result": "resolved_outcome", "settlement_ts": "resolved_at",
    "open_time": "open_time", "expected_expiration_time": "scheduled_close_time",
    **{key + unit: "price" for key in _PRICES for unit in ("", "_dollars")},
}  # fmt: skip


class _Market(ExternalRecord):
    """One market. Its `updated_time` is not read: trades do not change it, so it cannot date a price."""

    ticker: Name
    event_ticker: Name | None = None
    title: Title | None = None
    subtitle: Title | None = None
    yes_sub_title: Title | None = None
    category: Any = None
    rules_primary: Prose | None = None
    rules_secondary: Prose | None = None
    status: Name | None = None
    result: Name | None = None
    open_time: Time = None
    expected_expiration_time: Time = None
    close_time: Time = None
    """It moves to the moment when a market settles early."""
    settlement_ts: Time = None
    yes_bid: Cents | None = None
    yes_ask: Cents | None = None
    no_ask: Cents | None = None
    last_price: Cents | None = None
    yes_bid_dollars: OptionalPrice = None
    yes_ask_dollars: OptionalPrice = None
    no_ask_dollars: OptionalPrice = None
    last_price_dollars: OptionalPrice = None

    @property
    def label(self) -> str:
        return self.yes_sub_title or self.subtitle or ""

    def contract(self, label: str) -> Contract:
        if self.result and self.status not in _CONTESTED:
            # A scalar result pays part of a dollar, which is neither Yes nor No.
            return Contract(label, {"yes": Result.YES, "no": Result.NO}.get(self.result.lower(), Result.VOID))
        if self.status in _NOT_YET_TRADING:
            return Contract(label, book=Book())
        is_trading = self.status in _TRADING
        return Contract(
            label, book=Book(**{key: self._dollars(key) for key in _PRICES}) if is_trading else None
        )

    def _dollars(self, key: str) -> float | None:
        dollars: float | None = getattr(self, f"{key}_dollars")
        cents: float | None = getattr(self, key)
        return cents / 100 if dollars is None and cents is not None else dollars


class _Event(ExternalRecord):
    event_ticker: Name
    title: Title
    markets: list[_Market] | None = None


def recognises(row: dict[str, Any]) -> bool:
    """Say whether a JSON object is a Kalshi market or event."""
    markets = row.get("markets")
    if row.get("outcomes") or "event_ticker" not in row:
        return "ticker" in row and "yes_sub_title" in row and not row.get("outcomes")
    if markets and isinstance(markets, list):
        return isinstance(markets[0], dict)
    return "ticker" in row or ("series_ticker" in row and "market_ticker" not in row)


def read(row: dict[str, Any]) -> Listing:
    """Read a market or an event."""
    return _read_market(_Market.model_validate(row)) if "ticker" in row else _read_event(row)


def _read_market(market: _Market) -> Listing:
    title = market.title or market.rules_primary or market.ticker
    # The markets of one event share a title, and only the label says which outcome this one is.
    if market.label.casefold() not in (title.casefold(), "yes", "") and market.label not in title:
        title = f"{title} ({market.label})"
    body = {"market_ticker": market.ticker, "event_ticker": market.event_ticker, "title": title}
    texts = {"rules": market.rules_primary, "fine_print": market.rules_secondary, "category": market.category}
    contracts = two_sided(market.contract("Yes"))
    return _listing(body | texts, contracts, [market], MARKET_KEYS)


def _read_event(row: dict[str, Any]) -> Listing:
    event = _Event.model_validate(row)
    markets = event.markets or []
    labels = [market.label for market in markets]
    if not all(labels) or len(set(labels)) < len(labels):
        labels = [f"{market.label or market.title or ''} ({market.ticker})".strip() for market in markets]
    contracts = [market.contract(label) for market, label in zip(markets, labels, strict=True)]
    rules = {label: market.rules_primary for label, market in zip(labels, markets, strict=True)}
    body = {key: row.get(key) for key in ("event_ticker", "title", "category", "mutually_exclusive")} | {
        "subtitle": row.get("sub_title"),
        "rules": joined_rules(rules),
        "fine_print": markets[0].rules_secondary if markets else None,
    }
    if len(markets) == 1 and not is_open_ended(event.title):
        contracts = two_sided(contracts[0])
        body["description"] = markets[0].label and f"Yes means: {markets[0].label}"
    return _listing(body, contracts, markets, _EVENT_KEYS)


def _listing(
    body: dict[str, Any], contracts: list[Contract], markets: list[_Market], keys: dict[str, str]
) -> Listing:
    return Listing(
        "kalshi",
        body,
        contracts,
        close=latest(*(market.close_time for market in markets)),
        resolved_at=latest(*(market.settlement_ts for market in markets)),
        read=keys,
        opened=earliest(*(market.open_time for market in markets)),
        scheduled=latest(*(market.expected_expiration_time for market in markets)),
    )
