"""The prompts of the planner, which words the searches, and the critic, which looks for gaps."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from string import Template

from foresay.domain.evidence import Evidence
from foresay.domain.question import Question
from foresay.domain.text import well_formed
from foresay.forecasting.context import Context
from foresay.forecasting.prompt import RolePrompt, today_in
from foresay.llm.chat import schema_of
from foresay.llm.replies import find_json
from foresay.research.briefing import question_block, quoted, sources_block
from foresay.research.queries import dated_query, undated_query
from foresay.storage.toml_files import packaged_text

QUERY_LIMITS = {"planner": 3, "critic": 2}
ANSWER_TOKENS = 400
_SHOWN_OUTCOMES = 12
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


@cache
def instructions(role: str) -> str:
    """Return the system prompt's template for `planner`, `critic` or `agent`."""
    return packaged_text("foresay.forecasting", f"prompts/{role}.txt")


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
    return RolePrompt(role, system, text, _SCHEMAS[role], ANSWER_TOKENS, "low")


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
