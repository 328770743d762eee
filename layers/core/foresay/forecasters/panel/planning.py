"""Searches with the help of a planner, which words the queries, and a critic, which looks for gaps."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from string import Template

from foresay import Context, Evidence, Question, ServiceError, StandIn
from foresay.forecasters.panel.gathering import title_search
from foresay.forecasters.panel.prompt import RolePrompt, today_in
from foresay.forecasters.panel.settings import panel_settings
from foresay.forecasters.panel.trials import ask
from foresay.toolkit import (
    FatalError,
    Reason,
    dated_query,
    find_json,
    question_block,
    quoted,
    schema_of,
    sources_block,
    undated_query,
    well_formed,
)

QUERY_LIMITS = {"planner": 3, "critic": 2}
ANSWER_TOKENS = 400
_SHOWN_OUTCOMES = 12
# The share of the time left that the planner or the critic may take.
_PLANNER_SHARE = 0.65
_QUERY_TOKENS = 80
_FAILURES = {"planner": Reason.PLANNER_FAILED, "critic": Reason.CRITIC_FAILED}
_QUERY = schema_of(query={"type": "string"}, kind={"type": "string", "enum": ["event", "timeless"]})
_QUERIES = {"type": "array", "items": _QUERY}
_SCHEMAS = {
    "planner": schema_of(queries=_QUERIES),
    "critic": schema_of(gap={"type": "string"}, queries=_QUERIES),
}


@dataclass(frozen=True, slots=True)
class Proposed:
    """The queries in a planner's or critic's reply."""

    queries: list[str]
    repairs: tuple[str, ...]


def search_as_planned(question: Question, ctx: Context) -> list[Evidence]:
    """Search the title and the planner's queries, then let the critic search for what is missing."""
    title = title_search(question, ctx)
    # The title is searched while the planner thinks, so a failed planner costs no time.
    ctx.prefetch(title)
    planned = _propose_queries("planner", question, [], ctx) if panel_settings(ctx).planner else []
    sources = ctx.search(title, *planned)
    gaps = _propose_queries("critic", question, sources, ctx) if panel_settings(ctx).critic else []
    new = [query for query in gaps if query not in (title, *planned)]
    return ctx.search(*new, add_to=sources) if new else sources


def _propose_queries(role: str, question: Question, sources: Sequence[Evidence], ctx: Context) -> list[str]:
    """Ask the planner or the critic what to search for. Neither sees a probability."""
    prompt, model = (
        planning_prompt(role, question, sources, ctx),
        panel_settings(ctx).planner_model or ctx.variant.model[0],
    )
    needs_s = ctx.seconds_for(_QUERY_TOKENS, model, prompt.effort)
    if needs_s > ctx.remaining * _PLANNER_SHARE:
        ctx.warn(
            f"the {role} was skipped, since {model} needs {needs_s:.0f} s that the deadline lacks",
            "step_skipped",
        )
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


@cache
def instructions(role: str) -> str:
    """Return the system prompt's template for `planner` or `critic`."""
    return files(__package__).joinpath(f"{role}.txt").read_text("utf-8")


def planning_prompt(role: str, question: Question, sources: Sequence[Evidence], ctx: Context) -> RolePrompt:
    """Build the prompt for `planner` or `critic`. Only the critic is shown the sources."""
    since = ""
    if ctx.since:
        since = f"\nSources older than {ctx.since:%Y-%m-%d} get dropped, so do not search for them.\n"
    system = Template(instructions(role)).substitute(
        today=today_in(ctx), limit=QUERY_LIMITS[role], since=since
    )
    shown = [quoted(label) for label in question.labels[:_SHOWN_OUTCOMES]]
    if len(question.labels) > _SHOWN_OUTCOMES:
        shown.append("…")
    text = f"{question_block(question)}\nOutcomes: {', '.join(shown)}"
    if role == "critic":
        text += f"\n\n{sources_block(sources)}"
    queries = [f"{role} {number} {question.title}" for number in range(QUERY_LIMITS[role])]
    stand_in = StandIn(json.dumps({"queries": queries}), share=1)
    return RolePrompt(role, system, text, _SCHEMAS[role], ANSWER_TOKENS, "low", stand_in=stand_in)


def read_queries(reply: str, question: Question, ctx: Context) -> Proposed | None:
    """Return the queries in a reply, worded for the forecast's date, or None if it holds no list of them."""
    for found in find_json(reply):
        entries = found.value.get("queries") if isinstance(found.value, dict) else None
        if isinstance(entries, list):
            queries = filter(None, (_worded(entry, question, ctx) for entry in entries))
            return Proposed(list(dict.fromkeys(queries)), found.repairs)
    return None


def _worded(entry: object, question: Question, ctx: Context) -> str | None:
    text, kind = (entry.get("query"), entry.get("kind")) if isinstance(entry, dict) else (entry, "event")
    if not isinstance(text, str) or not text.strip():
        return None
    if kind == "timeless":
        return undated_query(well_formed(text), question)
    return dated_query(well_formed(text), ctx.today, replay=not ctx.live)
