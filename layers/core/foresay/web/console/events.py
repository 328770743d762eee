"""Questions that have not resolved, and where their forecasters disagree."""

from dataclasses import dataclass
from datetime import datetime

from fastapi import APIRouter, Request, Response

from foresay.domain.errors import InputError
from foresay.domain.question import Question
from foresay.live.history.entries import Latest, OpenEvent
from foresay.web.console.context import PageSize, TheApp, Word
from foresay.web.console.replies import show
from foresay.wiring import App

router = APIRouter()


@dataclass(frozen=True, slots=True)
class Listed:
    id: str
    title: str
    labels: tuple[str, ...]
    horizon: datetime | None
    price: dict[str, float]
    price_at: datetime | None
    variants: dict[str, Latest]


@dataclass(frozen=True, slots=True)
class Disagreement:
    event: Listed
    label: str
    """The outcome on which the variants and the market are furthest apart."""
    gap: float


@router.get("/events")
def events(
    request: Request, app: TheApp, dataset: Word = "", after: Word = "", limit: PageSize = 30
) -> Response:
    """Open questions that were forecast live, soonest first; or those of a stored `dataset`."""
    listed, following = _stored(app, dataset, limit, after) if dataset else _live(app, limit, after)
    offered = [info for info in app.catalog.listing() if info.open]
    data = {"dataset": dataset or None, "events": listed, "after": following}
    return show(request, "events", data, offered=offered, paged=bool(after))


@router.get("/compare-open")
def compare_open(request: Request, app: TheApp, after: Word = "", limit: PageSize = 50) -> Response:
    """A page of open questions, the widest disagreement first."""
    listed, following = _live(app, limit, after)
    found = sorted(filter(None, map(_disagreement, listed)), key=lambda each: -each.gap)
    data = {"disagreements": found, "n_events": len(listed), "after": following}
    return show(request, "compare_open", data, paged=bool(after))


def _live(app: App, limit: int, after: str) -> tuple[list[Listed], str | None]:
    page = app.live_history.open_events(limit, after or None)
    return [_of_live(event) for event in page.events], page.after


def _of_live(event: OpenEvent) -> Listed:
    return _listed(event.question, event.price, event.price_at, dict(sorted(event.variants.items())))


def _stored(app: App, name: str, limit: int, after: str) -> tuple[list[Listed], str | None]:
    if after and not after.isdecimal():
        raise InputError("after: is not where a page of this dataset ended", field="after")
    cases = [case for case in app.catalog.load(name).cases if not case.resolution]
    start, listed = int(after or 0), []
    for case in cases[start : start + limit]:
        quote = case.supplied.quote
        listed.append(_listed(case.question, quote.prices if quote else {}, quote.at if quote else None, {}))
    return listed, str(start + limit) if start + limit < len(cases) else None


def _listed(
    question: Question, price: dict[str, float], price_at: datetime | None, variants: dict[str, Latest]
) -> Listed:
    return Listed(question.id, question.title, question.labels, question.horizon, price, price_at, variants)


def _disagreement(event: Listed) -> Disagreement | None:
    """None when no outcome has two opinions."""
    opinions = [event.price, *(latest.probabilities for latest in event.variants.values())]
    spreads = [
        Disagreement(event, label, round(max(said) - min(said), 6))
        for label in event.labels
        if len(said := [opinion[label] for opinion in opinions if label in opinion]) > 1
    ]
    return max(spreads, key=lambda spread: spread.gap, default=None)
