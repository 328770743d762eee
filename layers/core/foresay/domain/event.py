"""Reads a Prophet Arena event from JSON, whether it is a request body or a row of a dataset."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator

from foresay.domain.errors import InputError
from foresay.domain.question import YES_NO, MarketIds, Question, Quote, Source, book_price, checked_labels
from foresay.domain.records import digest
from foresay.domain.shape import infer_shape
from foresay.domain.text import well_formed
from foresay.domain.times import TimeOrDay, read_time

_TICKER = re.compile(r"KX[A-Z0-9._-]{1,100}|[A-Z][A-Z0-9.]{1,40}-\d\d[A-Z0-9._-]{0,60}")
_POLYMARKET = re.compile(r"https?://(?:www\.)?polymarket\.com/(?:event|market)/[\w-]+(?:/[\w-]+)?", re.ASCII)
_MANY_LINKS = 10
_ABOUT_A_MARKET = re.compile(
    r"\b(?:price|odds|volume|probability|chance) (?:at|of|on|in|for) [^.,\n]{0,40}https?://(?:www\.)?polymarket"
    r"|polymarket\.com/\S{1,300} (?:has a volume|is priced|trades)\b",
    re.IGNORECASE,
)


def _as_text(value: Any) -> Any:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return str(value)
    return well_formed(value) if isinstance(value, str) else value


Text = Annotated[str, BeforeValidator(_as_text)]
Price = Annotated[float, Field(ge=0, le=1)]


class _LazyModel(BaseModel):
    model_config = ConfigDict(defer_build=True)


class Book(_LazyModel):
    """The quoted prices of one outcome's market, each from 0 to 1."""

    last_price: Price | None = None
    yes_bid: Price | None = None
    yes_ask: Price | None = None
    no_ask: Price | None = None

    @property
    def price(self) -> float | None:
        """The midpoint of the bid and the ask, or the last trade when no bid is given."""
        bid = self.yes_bid if self.yes_bid is not None or not self.no_ask else 1 - self.no_ask
        if bid is None and self.no_ask is None:
            return self.last_price or None
        return book_price(bid, self.yes_ask)


class SourceItem(_LazyModel):
    """A news source that was supplied with an event."""

    url: Text | None = None
    title: Text | None = None
    summary: Text | None = None
    recorded_at: Text | None = None

    def recorded(self, at: datetime | None) -> Source:
        """Convert this to a `Source`, dated `at` unless it says when it was recorded."""
        at = read_time(self.recorded_at, "recorded_at").last if self.recorded_at else at
        return Source(self.url or "", self.title or "", self.summary or "", at)


class EventBody(_LazyModel):
    """An event as it is sent in JSON. Unknown fields are ignored, and so is `resolved_outcome`."""

    title: Text = Field(max_length=10_000)
    outcomes: list[Text] | None = None
    markets: list[Text] | None = None
    event_id: Text | None = Field(None, max_length=300)
    event_ticker: Text | None = Field(None, max_length=300)
    market_ticker: Text | None = Field(None, max_length=300)
    slug: Text | None = Field(None, max_length=300)
    subtitle: Text | None = None
    description: Text | None = None
    rules: Text | None = None
    criteria: Text | None = None
    category: Text | None = None
    url: Text | None = None
    close_time: Text | None = None
    close_at: Text | None = None
    mutually_exclusive: bool | None = None
    market_stats: dict[Text, Book | None] | None = None
    crowd: dict[Text, Price | None] | None = None
    sources: list[SourceItem] | None = None
    snapshot_time: Text | None = None
    price_time: Text | None = None
    as_of_date: Text | None = None

    @field_validator("outcomes", mode="before")
    @classmethod
    def _outcome_names(cls, outcomes: Any) -> Any:
        if not isinstance(outcomes, list):
            return outcomes
        return [entry.get("name") if isinstance(entry, dict) else entry for entry in outcomes]


@dataclass(frozen=True, slots=True)
class Event:
    """A validated event: its question, and the times, prices and sources that came with it.

    `close_time` is kept out of the question, because in a past event it can give the answer away.
    """

    question: Question
    close_time: datetime | None
    snapshot: TimeOrDay | None
    as_of_date: str | None
    prices: dict[str, float] | None
    price_at: datetime | None
    sources: tuple[SourceItem, ...] | None

    def quote(self, at: datetime | None) -> Quote | None:
        """Return the supplied prices, if any, dated `at` unless the event gave their time."""
        return None if self.prices is None else Quote(self.prices, self.price_at or at)

    def recorded_sources(self, at: datetime | None) -> tuple[Source, ...] | None:
        """Return the supplied sources, if any, each dated `at` unless it gave its own time."""
        return None if self.sources is None else tuple(source.recorded(at) for source in self.sources)


def read_event(raw: object) -> Event:
    """Validate parsed JSON as an event, raising an `InputError` that names the first bad field."""
    if not isinstance(raw, Mapping):
        raise InputError("body: expected one event as a JSON object", field="body")
    try:
        body = EventBody.model_validate(raw)
    except ValidationError as error:
        raise as_input_error(error) from None
    if not body.title.strip():
        raise InputError("title: is empty", field="title")
    field = "markets" if body.markets and not body.outcomes else "outcomes"
    labels = checked_labels(body.outcomes or body.markets or YES_NO, field)
    given_id = body.event_id or body.event_ticker or body.slug or body.market_ticker
    event_id = given_id or digest(body.title, labels)[:12]
    rules = body.rules or body.criteria or ""
    background = "\n".join(text for text in (body.subtitle, body.description) if text and text != rules)
    close_time = body.close_time or body.close_at
    identifiers = filter(None, (body.market_ticker, body.event_ticker, body.event_id, body.slug))
    ticker = next(filter(_TICKER.fullmatch, identifiers), None)
    question = Question(
        id=body.market_ticker or event_id,
        event_id=event_id,
        title=body.title,
        labels=labels,
        shape=infer_shape(body.title, labels, body.mutually_exclusive),
        rules=rules,
        background=background,
        category=body.category or "",
        market=market_ids(ticker, _text_with_own_link(body.url or "", f"{rules} {background}")),
    )
    return Event(
        question=question,
        close_time=read_time(close_time, "close_time").first if close_time else None,
        snapshot=read_time(body.snapshot_time, "snapshot_time") if body.snapshot_time else None,
        as_of_date=body.as_of_date,
        prices=_prices(body, labels),
        price_at=read_time(body.price_time, "price_time").last if body.price_time else None,
        sources=None if body.sources is None else tuple(body.sources),
    )


def market_ids(ticker: str | None, text: str = "") -> MarketIds:
    """Identify a question's markets from a Kalshi ticker and from a Polymarket link in `text`.

    A malformed ticker is ignored, and so is text that links to several markets.
    """
    links = set(_POLYMARKET.findall(text))
    kalshi = ticker if ticker and _TICKER.fullmatch(ticker) else None
    return MarketIds(kalshi, polymarket=links.pop() if len(links) == 1 else None)


def _text_with_own_link(url: str, prose: str) -> str:
    """Return the text that may link to this question's own Polymarket market.

    A question about another market's price or volume links to that market, and must not take its price.
    """
    if _POLYMARKET.search(url):
        return url
    has_few_links = 0 < prose.count("polymarket.com") < _MANY_LINKS
    return prose if has_few_links and not _ABOUT_A_MARKET.search(prose) else ""


def as_input_error(error: ValidationError) -> InputError:
    """Convert pydantic's first complaint to an `InputError` that names the field."""
    first = error.errors(include_url=False)[0]
    field = well_formed(".".join(map(str, first["loc"])))
    problem = first["msg"].removeprefix("Value error, ")
    return InputError(f"{field}: {problem}" if field else problem, field=field or None)


def _prices(body: EventBody, labels: tuple[str, ...]) -> dict[str, float] | None:
    books = body.market_stats or {}
    quoted = body.crowd or {label: book.price if book else None for label, book in books.items()}
    if not quoted:
        return None
    prices = {label: quoted.get(label) for label in labels}
    return {label: price for label, price in prices.items() if price is not None}
