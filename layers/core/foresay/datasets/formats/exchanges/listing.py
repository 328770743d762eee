"""Turns an exchange's listing, which is a question with a contract for each outcome, into a case."""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from typing import Annotated, Any

from pydantic import BeforeValidator

from foresay.datasets.cases import Collector, build_case
from foresay.datasets.cells import both_prices
from foresay.domain.errors import InputError, notice
from foresay.domain.event import Book, NoOutcomesError, Price, as_editable, quote_of, read_event
from foresay.domain.question import MAX_OUTCOMES, Case, Quote, Result, Supplied
from foresay.domain.text import normalize
from foresay.domain.times import TimeOrDay, read_time

EDITABLE_VENUES = ("manifold", "polymarket")
"""The exchanges where a description can be edited after a market opens."""
PARTLY_SETTLED = notice(
    "partly_settled", "an event is open until all of its markets settle, and the settled ones have no price"
)


def _as_time(value: Any) -> Any:
    """Parse a time. Exchanges fill in a missing one with year 1 or year 9999, so a bad one is None."""
    try:
        return read_time(str(value))
    except InputError:
        return None


Time = Annotated[TimeOrDay | None, BeforeValidator(_as_time)]
OptionalPrice = Annotated[Price | None, BeforeValidator(lambda value: None if value == "" else value)]


@dataclass(frozen=True, slots=True)
class Contract:
    """One outcome that can be traded."""

    label: str
    result: Result | None = None
    book: Book | None = None
    """Its prices, only while it trades. Afterwards they are the answer."""
    priced_at: TimeOrDay | None = None


@dataclass(frozen=True, slots=True)
class Listing:
    """One question as an exchange lists it."""

    venue: str
    body: dict[str, Any]
    """Its id, title and rules, as the fields of an event."""
    contracts: list[Contract]
    close: TimeOrDay | None
    resolved_at: TimeOrDay | None
    read: dict[str, str]
    """Maps each key that was read to the field that it became."""
    opened: TimeOrDay | None = None
    scheduled: TimeOrDay | None = None
    """Its close, from a field that stays put when it settles early."""
    updated: TimeOrDay | None = None
    """When anything about it last changed, which may have been its description."""


def two_sided(yes: Contract) -> list[Contract]:
    """Return a Yes contract with the No that mirrors it."""
    return [replace(yes, label="Yes"), Contract("No", yes.result.opposite if yes.result else None)]


def latest(*times: TimeOrDay | None) -> TimeOrDay | None:
    """Return the latest of the times that are known."""
    return max(filter(None, times), key=lambda when: when.last, default=None)


def earliest(*times: TimeOrDay | None) -> TimeOrDay | None:
    """Return the earliest of the times that are known."""
    return min(filter(None, times), key=lambda when: when.first, default=None)


def _distinct_labels(contracts: list[Contract]) -> list[str]:
    """Return the contracts' labels, numbering any that repeats, as in "Ash" and "Ash (2)"."""
    seen: Counter[str] = Counter()
    labels = []
    for contract in contracts:
        name = normalize(contract.label)
        seen[name] += 1
        labels.append(contract.label if seen[name] == 1 else f"{contract.label} ({seen[name]})")
    return labels


def listing_case(listing: Listing, snapshot_at: datetime | None, found: Collector) -> Case:
    """Build a listing's case. `snapshot_at` is when the dump was taken, if the user added that."""
    contracts = listing.contracts
    if not contracts:
        raise NoOutcomesError(
            "outcomes", "it has no outcomes; fetch events with their markets or answers nested"
        )
    # One odd listing must not cost the rest of a dump that its user cannot mend.
    if len(contracts) > MAX_OUTCOMES:
        raise NoOutcomesError("outcomes", f"it has more than the limit of {MAX_OUTCOMES} outcomes")
    question = read_event(listing.body | {"outcomes": _distinct_labels(contracts)}).question
    question = replace(question, source=listing.venue)
    if listing.venue in EDITABLE_VENUES:
        question = as_editable(question, snapshot_at, listing.updated.last if listing.updated else None)
    build = partial(
        build_case, question, close=listing.close, opened=listing.opened, scheduled=listing.scheduled
    )
    results = {
        label: each.result for label, each in zip(question.labels, contracts, strict=True) if each.result
    }
    if len(results) == len(contracts):
        # A dump that holds the result was taken too late to be a cutoff.
        return build(results, resolved_at=listing.resolved_at)
    if not any(each.book for each in contracts):
        raise NoOutcomesError("closed", "it has stopped trading, and has no result yet")
    if results:
        found.warn(PARTLY_SETTLED, question.id)
    trading = {label: each for label, each in zip(question.labels, contracts, strict=True) if each.book}
    priced_at = latest(*(each.priced_at for each in trading.values()))
    books = {label: each.book for label, each in trading.items() if each.book}
    quote = quote_of(books, snapshot_at or (priced_at.last if priced_at else None))
    quote = Quote(both_prices(quote.prices, question), quote.at, listing.venue, quote.books)
    supplied = Supplied(quote if quote.prices or quote.books else None)
    return build(None, supplied=supplied, snapshot_at=snapshot_at)
