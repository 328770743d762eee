"""Reads an exchange's markets that were saved as a table, with the API's keys as its header."""

import re
from typing import Any

from foresay.datasets.cases import one_row
from foresay.datasets.cells import is_blank, read_date
from foresay.datasets.formats.exchanges import kalshi, manifold, polymarket
from foresay.datasets.options import ReadOptions
from foresay.datasets.sheets import Layout
from foresay.datasets.syntax import read_literal
from foresay.datasets.tables import FileTable
from foresay.domain.times import is_day_first, iso

# Whoever added one of these columns means the table to be read as their own.
_OURS = ("resolved_outcome", "as_of_date", "price")
_NESTED = ("answers", "events", "resolutions")
_PRICES = (
    "yes_bid_dollars", "yes_ask_dollars", "no_ask_dollars", "last_price_dollars", "bestBid", "bestAsk",
    "lastTradePrice", "probability",
)  # fmt: skip
_TIMES = (
    "close_time", "settlement_ts", "endDate", "updatedAt", "closedTime", "closeTime", "resolutionTime",
    "lastBetTime", "lastUpdatedTime", "open_time", "expected_expiration_time", "createdAt", "createdTime",
)  # fmt: skip
# These include the year 1 and the year 9999, which stand for a missing time.
_AS_THE_API_WRITES = re.compile(r"\d{4}-\d\d-\d\d|\d{10}")

LAYOUTS = tuple(
    Layout((*keys, "fetched_at", *_OURS), required=(), marker=marker)
    for keys, marker in (
        (kalshi.MARKET_KEYS, "yes_sub_title"),
        (polymarket.MARKET_KEYS, "outcomePrices"),
        (manifold.MARKET_KEYS, "outcomeType"),
    )
)


def market_rows(table: FileTable, options: ReadOptions) -> list[tuple[str, Any]] | None:
    """Turn a table back into the API's objects, each with its place, unless its owner added to it."""
    if table.names.keys() & {*_OURS, *options.columns}:
        return None
    orders = {
        key: is_day_first(line[key][:80] for line in table.lines)
        if options.day_first is None
        else options.day_first
        for key in _TIMES
    }
    rows: list[tuple[str, Any]] = []
    for line in table.lines:
        with one_row(line.place, options):
            cells = {key: cell for key, cell in line.cells.items() if not is_blank(cell)}
            nested = {key: read_literal(cells[key]) for key in _NESTED if key in cells}
            times = {key: _as_iso(cells[key], key, orders[key]) for key in _TIMES if key in cells}
            prices = {key: cells[key].replace(",", ".") for key in _PRICES if key in cells}
            rows.append((line.place, line.unread | cells | nested | times | prices))
    return rows


def _as_iso(cell: str, key: str, day_first: bool | None) -> str:
    if _AS_THE_API_WRITES.match(cell):
        return cell
    when = read_date(cell, key, day_first)
    return str(when.first.date()) if when.date_only else iso(when.first)
