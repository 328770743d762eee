"""Reads a JSON file of questions, whose rows may be events, arena tasks or an exchange's markets."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime
from typing import Any

from foresay.datasets.cases import Collector, one_row, with_result_hint
from foresay.datasets.cells import read_date
from foresay.datasets.files import UnknownFormatError, check_rows
from foresay.datasets.formats import arena
from foresay.datasets.formats.exchanges import kalshi, manifold, polymarket
from foresay.datasets.formats.exchanges.listing import Listing, listing_case
from foresay.datasets.options import ReadOptions
from foresay.datasets.tables import DATE_FIELDS
from foresay.domain.errors import InputError, column_flag
from foresay.domain.event import NoOutcomesError, flattened
from foresay.domain.names import match_keys
from foresay.domain.question import Dataset
from foresay.domain.text import well_formed
from foresay.domain.times import is_day_first

_LISTS = ("events", "markets", "questions", "results", "data")
_SNAPSHOT_KEYS = ("snapshot_time", "fetched_at")


def read_json_rows(name: str, values: list[tuple[int, Any]], options: ReadOptions) -> Dataset:
    """Build a dataset from a file's top-level JSON values. It empties `values` to save memory."""
    rows = deque(rows_of(values, options))
    values.clear()
    return read_rows(name, rows, options)


def read_rows(name: str, rows: deque[tuple[str, Any]], options: ReadOptions) -> Dataset:
    """Build a dataset from JSON objects, each with its place. It empties `rows` as it goes."""
    if not any(is_question(row, options) for _, row in rows):
        if options.on_columns and rows and isinstance(rows[0][1], dict):
            options.on_columns(dict.fromkeys(map(well_formed, rows[0][1])))
        raise UnknownFormatError(
            "is JSON, but holds no event with a title, and no ForecastBench question set;"
            " if the title has another key, give " + column_flag("title", "KEY"),
            field="title",
        )
    found = Collector()
    kinds: set[str] = set()
    became: dict[str, str | None] = {}
    day_first = _date_orders(rows, options)
    while rows:
        place, row = rows.popleft()
        with one_row(place, options):
            if not isinstance(row, dict):
                raise InputError("expected an event as a JSON object")
            try:
                kind, read = _add(flattened(row), place, found, options, day_first)
            except NoOutcomesError as error:
                found.leave_out(error)
                continue
            kinds.add(kind)
            for key, value in flattened(row).items():
                if value not in (None, "", [], {}):
                    became[well_formed(key)] = became.get(key) or read.get(key)
    fields = set(became.values())
    for key in (key for key, ours in became.items() if not ours and key not in arena.PROVENANCE):
        found.warn_unread("keys", with_result_hint(key, fields))
    if options.on_columns:
        options.on_columns(became)
    return found.dataset(name, "+".join(sorted(kinds)))


def is_question(row: object, options: ReadOptions) -> bool:
    """Say whether a JSON value looks like one question."""
    if not isinstance(row, dict):
        return False
    return bool(arena.is_event(row) or match_keys(row, ["title"], options.columns) or _reader_for(row))


def rows_of(values: list[tuple[int, Any]], options: ReadOptions) -> Iterator[tuple[str, Any]]:
    """Yield each question with its place. A file may hold several pages of an API's replies."""
    count = 0
    for line, value in values:
        page = _unwrapped(value, options)
        count += 1 if page is None else len(page)
        check_rows(count)
        if page is None:
            yield f"line {line}", value
        for number, row in enumerate(page or (), 1):
            yield (f"row {number}" if len(values) == 1 else f"line {line}, row {number}"), row


def _unwrapped(value: Any, options: ReadOptions) -> list[Any] | None:
    """Return the rows in a list or in an API's reply, or None if the value is itself a row."""
    if not isinstance(value, dict):
        return value if isinstance(value, list) else None
    # A Polymarket market lists the `events` that it belongs to, and an event lists its `markets`.
    is_page = isinstance(value.get("events"), list) and "question" not in value
    if match_keys(value, ["title"], options.columns) and not is_page:
        return None
    rows: list[Any] | None
    if isinstance(value.get("event"), dict):
        rows = [value["event"] | {"markets": value["event"].get("markets") or value.get("markets")}]
    elif isinstance(value.get("market"), dict):
        rows = [value["market"]]
    else:
        rows = next((value[key] for key in _LISTS if isinstance(value.get(key), list)), None)
    taken = {key: value[key] for key in _SNAPSHOT_KEYS if key in value}
    return [taken | row if isinstance(row, dict) else row for row in rows] if rows and taken else rows


def _date_orders(rows: Iterable[tuple[str, Any]], options: ReadOptions) -> dict[str, bool | None]:
    if options.day_first is not None:
        return dict.fromkeys(DATE_FIELDS, options.day_first)
    dates: dict[str, list[str]] = {field: [] for field in DATE_FIELDS}
    for row in (row for _, row in rows if isinstance(row, dict)):
        for field, key in match_keys(row, DATE_FIELDS, options.columns).items():
            dates[field].append(row[key][:80] if isinstance(row[key], str) else "")
    return {field: is_day_first(written) for field, written in dates.items()}


def _add(
    row: dict[str, Any],
    place: str,
    found: Collector,
    options: ReadOptions,
    day_first: Mapping[str, bool | None],
) -> tuple[str, Mapping[str, str]]:
    """Add a row's cases. Returns its format, and the field that each of its keys became."""
    read_listing = _reader_for(row)
    if not read_listing:
        return arena.add_event(row, place, found, options, day_first)
    listing = read_listing(row)
    read = listing.read | dict.fromkeys(_SNAPSHOT_KEYS, "as_of_date")
    if row.get(options.columns.get("id", "")):
        listing.body["market_ticker"] = row[options.columns["id"]]
        read[options.columns["id"]] = "id"
    # Pages that were fetched one after another can overlap.
    found.add(listing_case(listing, _taken_at(row, options), found), place, may_repeat=True)
    return listing.venue, read


def _reader_for(row: dict[str, Any]) -> Callable[[dict[str, Any]], Listing] | None:
    """Return the function that reads a row of an exchange's dump, or None if the row is from no exchange."""
    # Someone who added results or prices in our own format means the row to be read as an event.
    if row.keys() & {"resolved_outcome", "market_stats", "crowd", "task_id", "windows"}:
        return None
    return next((venue.read for venue in (kalshi, polymarket, manifold) if venue.recognises(row)), None)


def _taken_at(row: dict[str, Any], options: ReadOptions) -> datetime | None:
    key = next((key for key in _SNAPSHOT_KEYS if row.get(key)), None)
    return read_date(str(row[key]), key, options.day_first).last if key else None
