"""Reads a user's own table of questions. Anything ambiguous is an error, since the user can fix it."""

from dataclasses import replace

from foresay.datasets.cases import Collector, abbreviate, build_case, is_either_or, results_of
from foresay.datasets.files import located
from foresay.datasets.syntax import is_blank, read_probability
from foresay.datasets.tables import Layout, Line, Table
from foresay.domain.errors import InputError
from foresay.domain.event import read_event
from foresay.domain.matching import matching_label
from foresay.domain.question import Case, Dataset, Question, Quote, Result, Supplied
from foresay.domain.shape import ShapeKind
from foresay.domain.text import normalize
from foresay.domain.times import read_time

LAYOUT = Layout(
    {
        "id": ("question_id", "task_id", "market_ticker", "ticker"),
        "title": ("question",),
        "outcomes": ("options",),
        "close_time": ("close_date", "closes", "close", "predict_by"),
        "resolved_outcome": ("resolution", "result", "winner"),
        "as_of_date": ("as_of", "snapshot_time"),
        "rules": (),
        "category": (),
        "price": ("prices",),
    },
    required=("id", "title", "close_time"),
    shares=("price",),
)
IGNORED = "columns that are not read"
_YES_OR_NO = dict.fromkeys(("true", "1", "1.0", "y"), "yes") | dict.fromkeys(("false", "0", "0.0", "n"), "no")


def read_own_table(name: str, table: Table) -> Dataset:
    """Build a dataset from a table that has one question on each row."""
    found = Collector()
    # A misspelt resolved_outcome would otherwise just leave every question open.
    for header in table.ignored:
        found.warn(IGNORED, header)
    first_seen: dict[str, Line] = {}
    for line in table.lines:
        with located(line.place):
            found.add(_case(line), line.place)
            earlier = first_seen.setdefault(line["id"], line)
            if any(normalize(earlier[key]) != normalize(line[key]) for key in ("title", "resolved_outcome")):
                message = (
                    f"id: {line['id']!r} is a duplicate of {earlier.place}, with another title or result"
                )
                raise InputError(message, field="id")
    return found.dataset(name, "table")


def _case(line: Line) -> Case:
    if len(line.need("id")) > 300:
        raise InputError("id: is over 300 characters", field="id")
    body = {
        "event_id": line["id"],
        "title": line.need("title"),
        "outcomes": _parts(line["outcomes"].removesuffix("|")),
    }
    question = replace(read_event(body | {"rules": line["rules"]}).question, category=line["category"])
    results = _results(line["resolved_outcome"], question)
    as_of = None if is_blank(line["as_of_date"]) else read_time(line["as_of_date"], "as_of_date").first
    # With neither date, a resolved question has no cutoff to be replayed at.
    close = line.need("close_time") if results and not as_of else line["close_time"]
    close_time = read_time(close, "close_time") if close else None
    quote = None if is_blank(line["price"]) else Quote(_prices(line["price"], question), as_of)
    return build_case(question, results, close_time, supplied=Supplied(quote), snapshot_at=as_of)


def _parts(cell: str) -> list[str]:
    return [part.strip() for part in cell.split("|")] if cell else []


def _results(cell: str, question: Question) -> dict[str, Result] | None:
    """Read a resolved_outcome cell: winners separated by `|`, `void`, `none`, or blank if still open."""
    labels = question.labels
    if not cell:
        return None
    if not matching_label(cell, labels) and normalize(cell) == "void":
        return dict.fromkeys(labels, Result.VOID)
    if not matching_label(cell, labels) and normalize(cell) == "none" and not is_either_or(question):
        return results_of([], labels)
    winners = {_winner(written, labels) for written in dict.fromkeys(_parts(cell))}
    if len(winners) > 1 and is_either_or(question):
        raise InputError(
            f"resolved_outcome: {' and '.join(labels)} cannot both win", field="resolved_outcome"
        )
    return results_of(winners, labels)


def _winner(written: str, labels: tuple[str, ...]) -> str:
    label = matching_label(written, labels)
    if not label and set(map(normalize, labels)) == {"yes", "no"}:
        label = matching_label(_YES_OR_NO.get(normalize(written), ""), labels)
    if not label:
        message = f"resolved_outcome: {written[:80]!r} is not one of the outcomes ({abbreviate(labels, 6)})"
        raise InputError(message, field="resolved_outcome")
    return label


def _prices(cell: str, question: Question) -> dict[str, float]:
    """Read a price cell, which holds the first outcome's price or all of them separated by `|`."""
    labels, parts = question.labels, _parts(cell)
    if len(parts) not in (1, len(labels)):
        message = f"price: has {len(parts)} values for {len(labels)} outcomes; give the first one's, or all"
        raise InputError(message, field="price")
    prices = {
        label: read_probability(part, "price")
        for label, part in zip(labels, parts, strict=False)
        if not is_blank(part)
    }
    if len(parts) == 1 and len(labels) == 2 and question.shape.kind is ShapeKind.ONE_WINS:
        prices[labels[1]] = round(1 - prices[labels[0]], 15)
    return prices
