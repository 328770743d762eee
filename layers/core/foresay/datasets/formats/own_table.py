"""Reads a user's own table of questions. Anything ambiguous is an error, since the user can fix it."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from foresay.datasets.cases import Collector, build_case, close_can_move, one_row, with_result_hint
from foresay.datasets.cells import (
    both_prices,
    coded_labels,
    is_blank,
    looks_unsplit,
    read_shares,
    read_truth,
    result_word,
    split_list,
    with_type_from_result,
)
from foresay.datasets.options import ReadOptions
from foresay.datasets.sheets import Layout
from foresay.datasets.tables import SCHEDULE_FIELDS, FileTable, Line
from foresay.domain.errors import FieldError, InputError, column_flag, flag, notice
from foresay.domain.event import Book, NoOutcomesError, quote_of, read_event
from foresay.domain.names import name_key
from foresay.domain.question import Case, Dataset, Question, Quote, Result, Supplied
from foresay.domain.records import digest
from foresay.domain.scale_reading import SCALE_FIELDS
from foresay.domain.text import clip, normalize
from foresay.domain.times import TimeOrDay

_TEXTS = ("type", "shape", "rules", "fine_print", "description", "category", "group", *SCALE_FIELDS)
_BOOK = {"bid": "yes_bid", "ask": "yes_ask", "no_ask": "no_ask", "last_price": "last_price"}
LAYOUT = Layout(
    (
        "id", "title", "outcomes", "source", *_TEXTS, *SCHEDULE_FIELDS, "resolved_outcome", "resolved_at",
        "as_of_date", "timestamp", "price", *_BOOK,
    ),
    required=("title",),
    shares=("price", *_BOOK),
)  # fmt: skip

NO_SUCH_COLUMN = notice("no_such_column", "a column was named that this table does not have")
UNSPLIT = notice(
    "unsplit_outcomes",
    "outcomes holds one label that looks like several; separate them with |, as in Ash|Elm|Oak",
)
UNDATED_BOOK = notice(
    "undated_book", "bids, asks and last prices are read only beside an as_of_date that is before the close"
)
NO_CUTOFF = notice(
    "no_dates",
    "resolved questions have no close_time or as_of_date, so a replay of them needs " + flag("as_of"),
)
NOT_YET = notice("marked_open", "rows that are marked as not resolved are open, whatever their result says")
FAR_FUTURE = notice(
    "far_future", "a date is far in the future for a cutoff or a resolved question; check its year"
)


def read_own_table(name: str, table: FileTable, options: ReadOptions) -> Dataset:
    """Build a dataset from a table that has one question on each row."""
    found = Collector()
    clear_unresolved(table, found)
    warn_of_columns(table, options, found)
    first_seen: dict[str, Line] = {}
    for line in table.lines:
        with one_row(line.place, options):
            case = table_case(line, found)
            if not case:
                continue
            # With none of these dates, a resolved question has no cutoff to be replayed at.
            if case.resolution and not case.snapshot_at and not any(map(line.time, SCHEDULE_FIELDS)):
                found.warn(NO_CUTOFF, line.place, only_for_replays=True)
            earlier = first_seen.setdefault(case.question.id, line)
            if any(normalize(earlier[key]) != normalize(line[key]) for key in ("title", "resolved_outcome")):
                message = (
                    f"{case.question.id!r} is a duplicate of {earlier.place}, with another title or result"
                )
                raise FieldError("id", message)
            add_row(case, line, found)
    return found.dataset(name, "table")


def clear_unresolved(table: FileTable, found: Collector) -> None:
    """Clear the result of each row that a `resolved` column calls open, since it is only a placeholder."""
    for name in (name for name in table.unread if name_key(name) in ("resolved", "isresolved")):
        flags = [(result_word(line.unread.get(name, "")), line) for line in table.lines]
        # A column that says Yes only where the result is Yes may just repeat the results.
        if any(
            said is Result.YES and result_word(line["resolved_outcome"]) is not said for said, line in flags
        ):
            for line in (line for said, line in flags if said is Result.NO and line["resolved_outcome"]):
                line.cells["resolved_outcome"] = ""
                found.warn(NOT_YET, line.place)


def warn_of_columns(table: FileTable, options: ReadOptions, found: Collector) -> None:
    """Name the columns that are not read, since a misspelt result would just leave every question open."""
    for header in table.unread:
        found.warn_unread("columns", with_result_hint(header, table.names))
    for ours, theirs in options.columns.items():
        if theirs and ours in table.layout.fields and name_key(table.names.get(ours, "")) != name_key(theirs):
            found.warn(NO_SUCH_COLUMN, f"{ours}={theirs}")


def add_row(case: Case, line: Line, found: Collector) -> None:
    """Add a row's case. If its id was made from the row, a repeat says how to tell the two apart."""
    try:
        found.add(case, line.place)
    except InputError as error:
        if line["id"] or error.field != "id":
            raise
        problem = f"{error}: the same question, with no id or date to tell them apart"
        advice = "name such a column with " + column_flag("id") + " or " + column_flag("as_of_date")
        raise InputError(problem, field="id", advice=advice) from None


def table_case(line: Line, found: Collector) -> Case | None:
    """Read one row as a case. A question of a type that cannot be answered is counted, and gives None."""
    try:
        question = _question(line)
    except NoOutcomesError as error:
        found.leave_out(error)
        return None
    coded = zip(coded_labels(line["outcomes"]).items(), question.labels, strict=False)
    codes = {
        normalize(name): label for (code, bare), label in coded for name in (code, bare, f"{code}) {bare}")
    }
    winners = [codes.get(normalize(name.strip("()")), name) for name in split_list(line["resolved_outcome"])]
    results = read_truth(winners or [""], question)
    if looks_unsplit(question.labels):
        found.warn(UNSPLIT, line.place)
    as_of, close = line.time("as_of_date"), _stated_close(line)
    if not (as_of or results) and any(line[column] for column in _BOOK):
        as_of = line.time("timestamp")
    next_year = datetime.now(UTC) + timedelta(days=366)
    for column, when in (("as_of_date", as_of), ("close_time", close if results else None)):
        if when and when.first > next_year:
            found.warn(FAR_FUTURE, f"{line.place} ({column} {line[column]})")
    at = as_of.first if as_of else None
    close = (line.time("actual_close_time") if results else None) or close
    books = {}
    # In a dump of settled markets, these columns hold the last price, which is the answer.
    if at and question.labels and not (results and close and close.last <= at):
        books = _books(line, question)
    elif any(line[column] for column in _BOOK):
        found.warn(UNDATED_BOOK, line.place)
    quote = quote_of(books, at)
    prices = (
        {}
        if question.scale
        else both_prices(read_shares(line["price"], question, "price") or quote.prices, question)
    )
    supplied = Supplied(Quote(prices, at, books=quote.books) if prices or books else None)
    resolved_at = line.time("resolved_at") if results else None
    return build_case(
        question,
        results,
        close,
        supplied=supplied,
        snapshot_at=at,
        resolved_at=resolved_at,
        opened=line.time("open_time"),
        scheduled=_scheduled_close(line),
    )


def _stated_close(line: Line) -> TimeOrDay | None:
    return line.time("close_time") or line.time("actual_close_time")


def _scheduled_close(line: Line) -> TimeOrDay | None:
    """Return a row's scheduled close. Its `close_time` is taken as one, unless an exchange wrote it."""
    return line.time("scheduled_close_time") or (
        None if close_can_move(line.unread) else line.time("close_time")
    )


def _question(line: Line) -> Question:
    if len(line["id"]) > 300:
        raise FieldError("id", "is over 300 characters")
    body = {
        "event_id": line["id"],
        "title": line.need("title"),
        "outcomes": split_list(line["outcomes"].removesuffix("|")),
    }
    body |= {
        column: "" if is_blank(line[column]) and column in SCALE_FIELDS else line[column] for column in _TEXTS
    }
    question = read_event(with_type_from_result(body, line["resolved_outcome"])).question
    question = replace(question, source=clip(line["source"], 300)) if line["source"] else question
    if line["id"]:
        return question
    # The id rests on nothing that changes when rows are added, sorted or resolved.
    close = _stated_close(line)
    made = digest(
        normalize(question.title), sorted(map(normalize, question.labels)), close and close.first.date()
    )[:12]
    return replace(question, id=made, event_id=made)


def _books(line: Line, question: Question) -> dict[str, Book]:
    figures = {name: read_shares(line[column], question, column) for column, name in _BOOK.items()}
    books = {
        label: {name: by_label[label] for name, by_label in figures.items() if label in by_label}
        for label in question.labels
    }
    return {label: Book(**book) for label, book in books.items() if book}
