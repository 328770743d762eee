"""The pages that list open questions and show where their forecasts disagree."""

from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar

from fastapi import APIRouter, Request, Response

from foresay.domain.errors import FieldError
from foresay.domain.forecast import favourites
from foresay.domain.question import Question
from foresay.live.history.entries import Latest, OpenQuestion
from foresay.web.console.dependencies import AppDep, PageSize, ShortText
from foresay.web.console.replies import show
from foresay.wiring import App

_OUTCOMES_SHOWN = 4

T = TypeVar("T")

router = APIRouter()


@dataclass(frozen=True, slots=True)
class EventRow:
    """An open question, with its price and each variant's latest forecast."""

    id: str
    title: str
    labels: tuple[str, ...]
    horizon: datetime | None
    price: dict[str, float]
    price_at: datetime | None
    variants: dict[str, Latest]

    @property
    def opinions(self) -> list[dict[str, float]]:
        """The market's probabilities, and those of each variant that knows something."""
        informed = (latest.probabilities for latest in self.variants.values() if not latest.knows_nothing)
        return list(filter(None, (self.price, *informed)))

    @property
    def leading_labels(self) -> list[str]:
        """The outcomes to show: everyone's favourite, and the likeliest others while there is room."""
        opinions = self.opinions
        if len(self.labels) <= _OUTCOMES_SHOWN:
            return list(self.labels)
        favoured = {favourites(opinion)[0] for opinion in opinions}

        def rank(label: str) -> tuple[bool, float]:
            return label in favoured, max((opinion.get(label, 0) for opinion in opinions), default=0)

        return sorted(self.labels, key=rank, reverse=True)[: max(_OUTCOMES_SHOWN, len(favoured))]


@dataclass(frozen=True, slots=True)
class Disagreement:
    """The widest gap between any two probabilities that were given for one outcome of a question."""

    event: EventRow
    label: str
    """The outcome on which the variants and the market are furthest apart."""
    gap: float


@router.get("/events")
def events(
    request: Request, app: AppDep, dataset: ShortText = "", after: ShortText = "", limit: PageSize = 30
) -> Response:
    """List the open questions that were forecast live, soonest first, or those of a stored `dataset`."""
    rows, next_page = _dataset_page(app, dataset, limit, after) if dataset else _live_page(app, limit, after)
    offered = [info for info in app.catalog.listing() if info.open]
    data = {"dataset": dataset or None, "events": rows, "after": next_page}
    return show(request, "events", data, offered=offered, paged=bool(after))


@router.get("/compare-open")
def compare_open(request: Request, app: AppDep, after: ShortText = "", limit: PageSize = 50) -> Response:
    """Rank all open questions, the widest disagreement first, and list a page of them."""
    rows = [_live_row(each) for each in app.live_history.all_open()]
    ranked = sorted(filter(None, map(_disagreement, rows)), key=lambda each: -each.gap)
    found, next_page = _page_of(ranked, limit, after)
    data = {"disagreements": found, "n_events": len(rows), "after": next_page}
    return show(request, "compare_open", data, paged=bool(after))


def _live_page(app: App, limit: int, after: str) -> tuple[list[EventRow], str | None]:
    page = app.live_history.open_events(limit, after or None)
    return [_live_row(each) for each in page.events], page.after


def _dataset_page(app: App, name: str, limit: int, after: str) -> tuple[list[EventRow], str | None]:
    still_open = [case for case in app.catalog.load(name).cases if not case.resolution]
    cases, next_page = _page_of(still_open, limit, after)
    rows = []
    for case in cases:
        quote = case.supplied.quote
        rows.append(_row(case.question, quote.prices if quote else {}, quote.at if quote else None, {}))
    return rows, next_page


def _page_of(items: list[T], limit: int, after: str) -> tuple[list[T], str | None]:
    """Return the page that follows the first `after` items, and the `after` of the next page."""
    if after and not after.isdecimal():
        raise FieldError("after", "is not where a page of this list ended")
    start = int(after or 0)
    end = start + limit
    return items[start:end], str(end) if end < len(items) else None


def _live_row(event: OpenQuestion) -> EventRow:
    return _row(event.question, event.price, event.price_at, event.variants)


def _row(
    question: Question, price: dict[str, float], price_at: datetime | None, variants: dict[str, Latest]
) -> EventRow:
    variants = dict(sorted(variants.items()))
    return EventRow(question.id, question.title, question.labels, question.horizon, price, price_at, variants)


def _disagreement(event: EventRow) -> Disagreement | None:
    """Find a question's widest disagreement. Return None if no outcome has two probabilities."""
    forecasts = event.opinions
    spreads = []
    for label in event.labels:
        values = [forecast[label] for forecast in forecasts if label in forecast]
        if len(values) > 1:
            spreads.append(Disagreement(event, label, round(max(values) - min(values), 6)))
    return max(spreads, key=lambda spread: spread.gap, default=None)
