"""Reads Prophet Arena's Subset-100 and Subset-1200, which hold order books and sources as of a snapshot."""

import math
from typing import Any, Literal

from pydantic import Field

from foresay.datasets.cases import Collector, build_case, one_row
from foresay.datasets.cells import read_date
from foresay.datasets.files import located
from foresay.datasets.formats.arena import STRAY_PRICE
from foresay.datasets.formats.exchanges.listing import Time, earliest
from foresay.datasets.formats.external import Cents, ExternalRecord, joined_rules
from foresay.datasets.options import ReadOptions
from foresay.datasets.sheets import Layout
from foresay.datasets.syntax import read_literal
from foresay.datasets.tables import FileTable, Line
from foresay.domain.errors import notice
from foresay.domain.event import (
    MAX_SOURCES,
    Book,
    Category,
    Name,
    Prose,
    SourceItem,
    Text,
    Title,
    market_ids,
    quote_of,
)
from foresay.domain.question import Case, Dataset, Question, Result, Supplied, checked_labels
from foresay.domain.shape import infer_shape

LAYOUT = Layout(
    (
        "event_ticker", "title", "markets", "market_outcome", "snapshot_time", "close_time", "category",
        "rules", "sources", "market_info",
    ),
    required=("event_ticker", "title", "markets", "market_outcome", "snapshot_time"),
    marker="market_outcome",
)  # fmt: skip
VOID = notice(
    "outcome_void",
    "an outcome has no entry in market_outcome, so it is void, though it may have been the winner",
)
EXTRA = notice("stray_result", "market_outcome names outcomes that are not in markets, which are ignored")


class _Market(ExternalRecord):
    """One outcome's order book and rules.

    `result`, `expiration_value` and the close times are not read, because they give away the result.
    """

    yes_bid: Cents | None = None
    yes_ask: Cents | None = None
    no_ask: Cents | None = None
    last_price: Cents | None = None
    yes_bid_dollars: Any = None
    yes_ask_dollars: Any = None
    last_price_dollars: Any = None
    open_time: Time = None
    rules_primary: Prose | None = None
    rules_secondary: Prose | None = None

    @property
    def book(self) -> Book:
        # The dollar fields come in several forms, so they are looked at only where cents are absent.
        if self.yes_ask is None:
            return Book(
                yes_bid=self.yes_bid_dollars, yes_ask=self.yes_ask_dollars, last_price=self.last_price_dollars
            )
        # The two asks of a book in cents sum to 100 or more.
        scale = 1 if 0 < self.yes_ask <= 1 and 0 < (self.no_ask or 0) <= 1 else 100
        quoted = (self.yes_bid, self.yes_ask, self.no_ask, self.last_price)
        bid, ask, no_ask, last = (None if value is None else value / scale for value in quoted)
        return Book(yes_bid=bid, yes_ask=ask, no_ask=no_ask, last_price=last)


class _Source(SourceItem):
    ranking: float | None = None


class _Cells(ExternalRecord):
    markets: list[Text]
    market_outcome: dict[Text, Literal[0, 1] | None] | None = None
    market_info: dict[Text, _Market | None] | None = None
    sources: list[_Source] | None = Field(None, max_length=MAX_SOURCES)


class _Texts(ExternalRecord):
    event_ticker: Name
    title: Title
    category: Category = ""
    rules: Prose = ""


def read_subset(name: str, table: FileTable, options: ReadOptions) -> Dataset:
    """Build a dataset from a Subset table, with a case for each row."""
    found = Collector()
    for line in table.lines:
        with one_row(line.place, options):
            found.add(_case(line, found), line.place, may_repeat=True)
    return found.dataset(name, "arena-subset")


def _case(line: Line, found: Collector) -> Case:
    ticker, title = line.need("event_ticker"), line.need("title")
    _Texts.model_validate(line.cells)
    cells = _Cells.model_validate({field: _cell(line, field) for field in _Cells.model_fields if line[field]})
    labels = checked_labels(cells.markets, "markets")
    # Follow the order of `markets`, because market_info was ordered after the result was known.
    listed = {label: market for label, market in (cells.market_info or {}).items() if market}
    markets = {label: listed[label] for label in labels if label in listed}
    if len(markets) < min(len(labels), len(cells.market_info or ())):
        found.warn(STRAY_PRICE, ticker)
    question = Question(
        id=ticker,
        event_id=ticker,
        title=title,
        labels=labels,
        shape=infer_shape(title, labels),
        rules=_rules(markets) or line["rules"],
        category=line["category"],
        market=market_ids(ticker),
    )
    at = read_date(line.need("snapshot_time"), "snapshot_time", line.day_first["snapshot_time"]).first
    quote = quote_of({label: market.book for label, market in markets.items()}, at)
    ranked = sorted(cells.sources or (), key=lambda item: math.inf if item.ranking is None else item.ranking)
    sources = tuple(item.recorded(at) for item in ranked) if "sources" in line.cells else None
    return build_case(
        question,
        _results(cells, question, found),
        line.time("close_time"),
        supplied=Supplied(quote, sources),
        snapshot_at=at,
        opened=earliest(*(market.open_time for market in markets.values())),
    )


def _cell(line: Line, column: str) -> Any:
    with located(column):
        return read_literal(line[column])


def _results(cells: _Cells, question: Question, found: Collector) -> dict[str, Result] | None:
    outcomes = cells.market_outcome
    if not outcomes:
        return None
    named = {1: Result.YES, 0: Result.NO, None: Result.VOID}
    results = {label: named[outcomes.get(label)] for label in question.labels}
    if Result.VOID in results.values():
        found.warn(VOID, question.id)
    if outcomes.keys() - results.keys():
        found.warn(EXTRA, question.id)
    return results


def _rules(markets: dict[str, _Market]) -> str:
    """Join the outcomes' rules, and add the fine print of the first that has any rules."""
    rules = joined_rules({label: market.rules_primary for label, market in markets.items()})
    fine_print = next((market.rules_secondary for market in markets.values() if market.rules_primary), None)
    return f"{rules}\n{fine_print or ''}".strip()
