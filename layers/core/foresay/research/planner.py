"""The planner, which words the searches, and the critic, which looks for gaps. Neither sees a probability."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from string import Template

from foresay.domain.evidence import Evidence
from foresay.domain.forecast import Reason
from foresay.domain.text import well_formed
from foresay.domain.trace import ModelCall
from foresay.llm.calls import Prompt, schema_of
from foresay.llm.replies import find_json
from foresay.research.briefing import question_block, quoted, sources_block, today_line
from foresay.research.context import Context
from foresay.research.queries import dated_query, undated_query
from foresay.runtime.deadline import Deadline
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
_FAILURES = {"planner": Reason.PLANNER_FAILED, "critic": Reason.CRITIC_FAILED}


@cache
def instructions(role: str) -> str:
    return packaged_text("foresay.research", f"prompts/{role}.txt")


def propose_queries(role: str, work: Context, evidence: Sequence[Evidence], deadline: Deadline) -> list[str]:
    """`role` is `planner` or `critic`. A failure gives no queries, and is recorded."""
    model = work.variant.research_model or ""
    with work.stage(role):
        queries = work.ask(model, _prompt(role, work, evidence), lambda call: _read(call, work), deadline)
    if queries is None:
        work.degrade(_FAILURES[role], f"the {role} gave no usable reply, so it added no search")
    return (queries or [])[: QUERY_LIMITS[role]]


def _prompt(role: str, work: Context, evidence: Sequence[Evidence]) -> Prompt:
    since = work.cutoff.since
    system = Template(instructions(role)).substitute(
        today=today_line(work),
        limit=QUERY_LIMITS[role],
        since=f"\nSources older than {since:%Y-%m-%d} get dropped, so do not search for them.\n"
        if since
        else "",
    )
    labels = work.question.labels
    outcomes = ", ".join(map(quoted, labels[:_SHOWN_OUTCOMES])) + (
        ", …" if len(labels) > _SHOWN_OUTCOMES else ""
    )
    asked = f"{question_block(work.question)}\nOutcomes: {outcomes}"
    text, stored_text = (
        f"{asked}\n\n{sources_block(evidence, stored=stored)}" if role == "critic" else asked
        for stored in (False, True)
    )
    return Prompt(role, system, text, stored_text, _SCHEMAS[role], ANSWER_TOKENS)


def _read(call: ModelCall, work: Context) -> tuple[ModelCall, list[str] | None]:
    for found in find_json(call.reply or ""):
        if isinstance(found.value, dict) and isinstance(entries := found.value.get("queries"), list):
            queries = filter(None, (_worded(entry, work) for entry in entries))
            return replace(call, parse_path="queries", repairs=found.repairs), list(dict.fromkeys(queries))
    return call, None


def _worded(entry: object, work: Context) -> str | None:
    text, kind = (entry.get("query"), entry.get("kind")) if isinstance(entry, dict) else (entry, "event")
    if not isinstance(text, str) or not text.strip():
        return None
    if kind == "timeless":
        return undated_query(well_formed(text), work.question)
    return dated_query(well_formed(text), work.today, replay=not work.cutoff.live)
