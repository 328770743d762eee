"""Gathers the sources that a built-in forecaster starts from: those supplied, searched for and named."""

from collections.abc import Sequence
from functools import partial

from foresay.domain.errors import FatalError, OutOfTime, ServiceError
from foresay.domain.evidence import Evidence
from foresay.domain.forecast import Reason
from foresay.domain.question import Question
from foresay.forecasting.context import Context
from foresay.forecasting.planning import QUERY_LIMITS, planning_prompt, read_queries
from foresay.forecasting.trials import ask
from foresay.research.queries import dated_query, title_query

# The share of the time left that the planner or the critic may take.
_PLANNER_SHARE = 0.65
WRAP_UP_S = 0.25
"""The time that a lookup which meets its deadline needs to record that."""
_QUERY_TOKENS = 80
_FAILURES = {"planner": Reason.PLANNER_FAILED, "critic": Reason.CRITIC_FAILED}


def gather_sources(question: Question, seconds: float, ctx: Context) -> list[Evidence]:
    """Return the best supplied sources, then the pages and series that are found in `seconds`."""
    sources = [] if ctx.variant.search == "none" else list(ctx.best(ctx.evidence))
    hurried = ctx.within(seconds)
    jobs = [partial(_research, question, hurried)] if ctx.searches else []
    if ctx.variant.search != "none":
        jobs += [partial(_read_series, name, hurried) for name in question.series]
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


def _research(question: Question, ctx: Context) -> list[Evidence]:
    """Search the title and the planner's queries, then let the critic search for what is missing."""
    title = dated_query(title_query(question), ctx.today, replay=not ctx.live)
    # The title is searched while the planner thinks, so a failed planner costs no time.
    ctx.prefetch(title)
    planned = _propose_queries("planner", question, [], ctx) if ctx.variant.planner else []
    sources = ctx.search(title, *planned)
    gaps = _propose_queries("critic", question, sources, ctx) if ctx.variant.critic else []
    new = [query for query in gaps if query not in (title, *planned)]
    return ctx.search(*new, add_to=sources) if new else sources


def _propose_queries(role: str, question: Question, sources: Sequence[Evidence], ctx: Context) -> list[str]:
    """Ask the planner or the critic what to search for. Neither sees a probability."""
    prompt, model = planning_prompt(role, question, sources, ctx), ctx.variant.research_model
    needs_s = ctx.seconds_for(_QUERY_TOKENS, model, prompt.effort)
    if needs_s > ctx.remaining * _PLANNER_SHARE:
        ctx.warn(f"the {role} was skipped, since {model} needs {needs_s:.0f} s that the deadline lacks")
        return []
    try:
        with ctx.stage(role):
            reply = ask(prompt, model, 0, ctx.within(ctx.remaining * _PLANNER_SHARE))
        proposed = read_queries(reply.text, question, ctx)
        if proposed:
            ctx.accept(reply, "queries", proposed.repairs)
            return proposed.queries[: QUERY_LIMITS[role]]
        ctx.reject(reply)
    except FatalError:
        return []  # The context has recorded it.
    except ServiceError:
        pass
    ctx.degrade(_FAILURES[role], f"the {role} gave no usable reply, so it added no search")
    return []
