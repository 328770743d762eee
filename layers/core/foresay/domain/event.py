"""Reads an event from JSON, whether it is a request body or a row of a dataset."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Annotated, Any

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from foresay.domain.errors import FieldError, InputError
from foresay.domain.names import match_keys, name_key
from foresay.domain.order_book import OrderBook
from foresay.domain.question import (
    YES_NO,
    MarketIds,
    Question,
    Quote,
    Source,
    Supplied,
    book_price,
    checked_labels,
)
from foresay.domain.records import digest
from foresay.domain.scale import Scale
from foresay.domain.scale_reading import (
    SCALE_FIELDS,
    SCALE_KEYS,
    is_open_ended,
    kind_in_title,
    read_history,
    read_scale,
    stated_kind,
)
from foresay.domain.series import PastValues
from foresay.domain.shape import NO_SHAPE, ShapeKind, infer_shape, read_shape
from foresay.domain.text import normalize, well_formed
from foresay.domain.times import TimeOrDay, read_time

MAX_SOURCES = 500

_ALIASED = ("title", "outcomes", "type", "rules", "fine_print", "description", "edited_at")
# Keys by which a market of Manifold or Polymarket is known, whatever else was added to it.
_EDITABLE_MARKETS = frozenset({"outcomeType", "outcomePrices", "conditionId", "clobTokenIds"})
_UNANSWERABLE = ("conditional", "groupofquestions", "freeresponse", "notebook")
_YES_OR_NO = ("binary", "yesno", "boolean")
_OTHER_POSTS = ("group_of_questions", "conditional", "notebook")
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
Name = Annotated[str, Field(max_length=300), BeforeValidator(_as_text)]
Link = Annotated[str, Field(max_length=4_000), BeforeValidator(_as_text)]
Title = Annotated[str, Field(max_length=10_000), BeforeValidator(_as_text)]
Prose = Annotated[str, Field(max_length=200_000), BeforeValidator(_as_text)]
Category = Annotated[str, Field(max_length=1_000), BeforeValidator(_as_text)]
Price = Annotated[float, Field(ge=0, le=1)]


class NoOutcomesError(FieldError):
    """The question is not a Yes or No one, and lists no outcomes to give probabilities to."""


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

    @property
    def order_book(self) -> OrderBook | None:
        """The same figures as an `OrderBook`, or None if there is no bid and no ask."""
        if self.yes_bid is None and self.yes_ask is None and self.no_ask is None:
            return None
        return OrderBook(self.yes_bid, self.yes_ask, self.last_price, self.no_ask)


def quote_of(books: Mapping[str, Book], at: datetime | None, venue: str = "supplied") -> Quote:
    """Build a quote from each outcome's book. An empty book gives no price."""
    prices = {label: book.price for label, book in books.items() if book.price is not None}
    return Quote(
        prices, at, venue, {label: book.order_book for label, book in books.items() if book.order_book}
    )


def _as_book(value: Any) -> Any:
    is_bare_price = isinstance(value, int | float | str) and not isinstance(value, bool)
    return {"last_price": value} if is_bare_price else value


class SourceItem(_LazyModel):
    """A news source that was supplied with an event."""

    url: Link | None = None
    title: Title | None = None
    summary: Prose | None = None
    recorded_at: Text | None = None
    published_at: Any = None

    @model_validator(mode="before")
    @classmethod
    def _with_stated_date(cls, raw: Any) -> Any:
        keys = match_keys(raw, ["published_at"], {}) if isinstance(raw, dict) else {}
        return raw | {"published_at": raw[next(iter(keys.values()))]} if keys else raw

    def recorded(self, at: datetime | None) -> Source:
        """Convert this to a `Source`, dated `at` unless it says when it was recorded."""
        at = read_time(self.recorded_at, "recorded_at").last if self.recorded_at else at
        # What is dated by its day alone came after that day's first instant, which is often the cutoff.
        earliest = (when.first + timedelta(seconds=when.date_only) for when in _readings(self.published_at))
        return Source(self.url or "", self.title or "", self.summary or "", at, min(earliest, default=None))


class EventBody(_LazyModel):
    """An event as it is sent in JSON. Unknown fields are ignored, and so is `resolved_outcome`."""

    title: Title
    outcomes: list[Text] | None = None
    markets: list[Text] | None = None
    type: Any = None
    shape: Name | None = None
    event_id: Name | None = None
    event_ticker: Name | None = None
    market_ticker: Name | None = None
    slug: Name | None = None
    subtitle: Title | None = None
    description: Prose | None = None
    rules: Prose | None = None
    fine_print: Prose | None = None
    category: Category | None = None
    group: Any = None
    edited_at: Any = None
    url: Link | None = None
    close_time: Text | None = None
    close_at: Text | None = None
    mutually_exclusive: bool | None = None
    market_stats: dict[Text, Annotated[Book | None, BeforeValidator(_as_book)]] | None = None
    crowd: dict[Text, Price | None] | None = None
    sources: list[SourceItem] | None = Field(None, max_length=MAX_SOURCES)
    snapshot_time: Text | None = None
    price_time: Text | None = None
    as_of_date: Text | None = None
    history: Any = None

    @field_validator("outcomes", "markets", mode="before")
    @classmethod
    def _outcome_names(cls, outcomes: Any) -> Any:
        if isinstance(outcomes, str):
            raise ValueError('Input should be a list, such as ["Ash", "Elm"]')
        if not isinstance(outcomes, list):
            return outcomes
        return [_label_of(entry) if isinstance(entry, dict) else entry for entry in outcomes]


def _label_of(outcome: dict[str, Any]) -> Any:
    keys = ("name", "label", "text", "yes_sub_title", "groupItemTitle")
    return next((outcome[key] for key in keys if outcome.get(key) is not None), None)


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
    books: dict[str, OrderBook]
    history: PastValues | None = None

    def quote(self, at: datetime | None) -> Quote | None:
        """Return the supplied prices, if any, dated `at` unless the event gave their time."""
        return None if self.prices is None else Quote(self.prices, self.price_at or at, books=self.books)

    def supplied(self, at: datetime | None) -> Supplied:
        """Return all that came with the event, dated `at` unless it gave its own time."""
        history = self.history and replace(self.history, at=at)
        return Supplied(self.quote(at), self.recorded_sources(at), history=history)

    def recorded_sources(self, at: datetime | None) -> tuple[Source, ...] | None:
        """Return the supplied sources, if any, each dated `at` unless it gave its own time."""
        return None if self.sources is None else tuple(source.recorded(at) for source in self.sources)


def read_event(raw: object) -> Event:
    """Validate parsed JSON as an event, raising an `InputError` that names the first bad field."""
    if not isinstance(raw, Mapping):
        raise FieldError("body", "expected one event as a JSON object")
    named = _with_our_names(raw)
    try:
        body = EventBody.model_validate(named)
    except ValidationError as error:
        raise as_input_error(error) from None
    if not body.title.strip():
        raise FieldError("title", "is empty")
    scale = None if body.outcomes or body.markets else _scale(body, named)
    labels = () if scale else _labels(body)
    books = {label: book for label, book in (body.market_stats or {}).items() if book and label in labels}
    given_id = body.event_id or body.event_ticker or body.slug or body.market_ticker
    event_id = given_id or digest(body.title, labels)[:12]
    rules = "\n\n".join(filter(None, (body.rules, body.fine_print)))
    background = "\n".join(text for text in (body.subtitle, body.description) if text and text != rules)
    close_time = body.close_time or body.close_at
    identifiers = filter(None, (body.market_ticker, body.event_ticker, body.event_id, body.slug))
    ticker = next(filter(_TICKER.fullmatch, identifiers), None)
    question = Question(
        id=body.market_ticker or event_id,
        event_id=event_id,
        title=body.title,
        labels=labels,
        shape=NO_SHAPE
        if scale
        else infer_shape(body.title, labels, body.mutually_exclusive, _declared_shape(body)),
        scale=scale,
        rules=rules,
        background=background,
        category=body.category or "",
        market=MarketIds()
        if scale
        else market_ids(ticker, _text_with_own_link(body.url or "", f"{rules} {background}")),
        group=normalize(str(body.group))[:300] if isinstance(body.group, str | int) else "",
    )
    snapshot = read_time(body.snapshot_time, "snapshot_time") if body.snapshot_time else None
    # Kalshi's rules are fixed when a market is listed.
    if not ticker and (body.edited_at or not _EDITABLE_MARKETS.isdisjoint(raw)):
        edited_at = max((when.last for when in _readings(body.edited_at)), default=None)
        question = as_editable(question, edited_at, snapshot.first if snapshot else None)
    return Event(
        question=question,
        close_time=read_time(close_time, "close_time").first if close_time else None,
        snapshot=snapshot,
        as_of_date=body.as_of_date,
        prices=_prices(body, labels),
        price_at=read_time(body.price_time, "price_time").last if body.price_time else None,
        sources=None if body.sources is None else tuple(body.sources),
        books={} if body.crowd else quote_of(books, None).books,
        history=read_history(body.history, scale, None) if scale and body.history else None,
    )


def as_editable(question: Question, *seen_at: datetime | None) -> Question:
    """Mark a question's text as one that its author can edit, given the times when it was as it is now."""
    return replace(question, editable=True, text_at=min(filter(None, seen_at), default=None))


def _readings(written: object) -> list[TimeOrDay]:
    """Return what a date may mean: nothing if it is not a date, and both orders for 03/04/2026."""
    readings = []
    for day_first in (True, False) if written else ():
        with suppress(InputError):
            readings.append(read_time(str(written)[:80], day_first=day_first))
    return readings


def flattened(raw: Mapping[str, Any]) -> dict[str, Any]:
    """Bring the keys of a nested `question` object, as in a Metaculus post, to the top level."""
    inner = raw.get("question")
    if not isinstance(inner, Mapping):
        # A post that is not one question holds its content under the name of its kind.
        for kind in _OTHER_POSTS:
            if kind in raw and isinstance(raw[kind], Mapping):
                return {"type": kind, **raw}
        return dict(raw)
    return {**inner, **{key: value for key, value in raw.items() if key != "question" and value is not None}}


def unread_keys(raw: Mapping[str, Any]) -> list[str]:
    """List the keys of an event that hold something and that `read_event` does not read."""
    body = flattened(raw)
    read = {*EventBody.model_fields, *SCALE_KEYS, *match_keys(body, (*_ALIASED, *SCALE_FIELDS), {}).values()}
    return [key for key, value in body.items() if key not in read and value not in (None, "")]


def _with_our_names(raw: Mapping[str, Any]) -> dict[str, Any]:
    body = flattened(raw)
    return body | {field: body[key] for field, key in match_keys(body, _ALIASED, {}).items()}


def _scale(body: EventBody, event: Mapping[str, Any]) -> Scale | None:
    """Return the scale of an event that lists no outcomes, or None if it is a Yes or No question."""
    kind, named = stated_kind(event), name_key(str(body.type))
    if named in _UNANSWERABLE:
        raise NoOutcomesError("type", f"a {body.type} question cannot be answered")
    # One market of an event is a Yes or No question, even under the event's title.
    is_one_market = body.market_ticker and (body.subtitle or _TICKER.fullmatch(body.market_ticker))
    is_open = named not in _YES_OR_NO and not is_one_market and is_open_ended(body.title)
    if not kind and is_open and named != "multiplechoice" and body.mutually_exclusive is None:
        kind = kind_in_title(body.title)
    if not kind and (is_open or named == "multiplechoice"):
        raise NoOutcomesError(
            "outcomes",
            "this is not a Yes or No question, and it has no outcomes. List them, or give its type:"
            " numeric, date or binary",
        )
    return read_scale(event, kind) if kind else None


def _labels(body: EventBody) -> tuple[str, ...]:
    """Return the listed outcomes, or else Yes and No."""
    if body.outcomes:
        if (
            len(body.outcomes) == 1
            and body.outcomes[0].count(", ") > 1
            and is_open_ended(body.title)
            and not body.market_ticker
        ):
            raise FieldError("outcomes", "holds one label that looks like several; list each by itself")
        return checked_labels(body.outcomes, "outcomes")
    return checked_labels(body.markets, "markets") if body.markets else YES_NO


def _declared_shape(body: EventBody) -> ShapeKind | None:
    if body.shape:
        return read_shape(body.shape)
    has_one_answer = name_key(str(body.type)) == "multiplechoice" and body.mutually_exclusive is None
    return ShapeKind.ONE_WINS if has_one_answer else None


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
    return FieldError(field, problem) if field else InputError(problem)


def _prices(body: EventBody, labels: tuple[str, ...]) -> dict[str, float] | None:
    books = body.market_stats or {}
    quoted = body.crowd or {label: book.price if book else None for label, book in books.items()}
    if not quoted:
        return None
    prices = {label: quoted.get(label) for label in labels}
    return {label: price for label, price in prices.items() if price is not None}
