"""Gathers the sources that a built-in forecaster starts from: those supplied, searched for and named."""

from collections.abc import Callable
from functools import partial

from foresay import Context, Evidence, Question
from foresay.toolkit import OutOfTime, Reason, dated_query, title_query

WRAP_UP_S = 0.25
"""The time that a lookup which meets its deadline needs to record that."""


def gather_sources(
    question: Question, seconds: float, ctx: Context, search: Callable[[Question, Context], list[Evidence]]
) -> list[Evidence]:
    """Return the best supplied sources, then the pages and series that are found in `seconds`."""
    sources = [] if ctx.variant.search == "none" else list(ctx.best(ctx.evidence))
    hurried = ctx.within(seconds)
    jobs = [partial(search, question, hurried)] if ctx.searches else []
    if ctx.variant.search != "none":
        jobs += [partial(_read_series, name, hurried) for name in question.series if not question.scale]
    known = {item.url for item in sources}
    for found in ctx.within(seconds + WRAP_UP_S).gather(*jobs) if jobs else ():
        if isinstance(found, OutOfTime):
            ctx.degrade(Reason.SEARCH_FAILED, "the research did not finish in time")
        elif isinstance(found, Exception):
            raise found
        else:
            sources += [item for item in found if item.url not in known]
    return sources


def _read_series(name: str, ctx: Context) -> list[Evidence]:
    series = ctx.series(name)
    return [series] if series else []


def title_search(question: Question, ctx: Context) -> str:
    """Return the query that searches for a question's title."""
    return dated_query(title_query(question), ctx.today, replay=not ctx.live)
