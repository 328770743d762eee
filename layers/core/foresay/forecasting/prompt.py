"""Builds the forecasting prompt and the JSON schema of the reply that it asks for."""

from collections.abc import Sequence
from dataclasses import dataclass
from string import Template
from typing import Any

from foresay.domain.evidence import Evidence
from foresay.domain.question import Question
from foresay.domain.shape import Shape, ShapeKind
from foresay.domain.variant import Effort, Variant
from foresay.forecasting.context import Context
from foresay.llm.chat import schema_of
from foresay.research.briefing import outcomes_block, question_block, quoted, sources_block, today_line

# Past this many outcomes a reply names them by number, so that 156 fit the deadline.
MAX_NAMED_OUTCOMES = 20
_NUMBER, _TEXT = {"type": "number"}, {"type": "string"}
_SHAPES = {
    ShapeKind.ONE_WINS: "Exactly one outcome resolves yes, so the probabilities sum to 1.",
    ShapeKind.AT_MOST: "At most {winners} of the outcomes can resolve yes.",
    ShapeKind.LADDER: "The outcomes are nested thresholds: several can resolve yes, and a harder one is never"
    " likelier than an easier one. The probabilities need not sum to 1.",
    ShapeKind.INDEPENDENT: "Judge each outcome by itself. Unless the rules say that only one can resolve yes,"
    " the probabilities need not sum to 1.",
}


@dataclass(frozen=True, slots=True)
class RolePrompt:
    """What `panel` asks of a model in one role: `planner`, `critic` or `trial`."""

    role: str
    system: str
    text: str
    schema: dict[str, Any]
    answer_tokens: int
    effort: Effort


def today_in(ctx: Context) -> str:
    """Return the sentence that tells a model the date of this forecast."""
    return today_line(ctx.today, role_play=ctx.variant.role_play and not ctx.live)


def forecast_prompt(
    question: Question, evidence: Sequence[Evidence], shape: Shape, ctx: Context
) -> RolePrompt:
    """Build the prompt for one trial from the question, its evidence and its shape."""
    variant, today = ctx.variant, today_in(ctx)
    system = Template(variant.prompt_text).safe_substitute(today=today)
    schema, how = _reply_form(question, shape, variant)
    parts = [
        # The date is repeated here, since a user's own prompt file may leave it out.
        today,
        question_block(question),
        outcomes_block(question.labels, evidence, numbered=len(question.labels) > MAX_NAMED_OUTCOMES),
        _SHAPES[shape.kind].format(winners=shape.winners),
        sources_block(evidence),
        how,
    ]
    return RolePrompt(
        "trial", system, "\n\n".join(parts), schema, answer_tokens(question, variant), variant.effort
    )


def answer_tokens(question: Question, variant: Variant) -> int:
    """Estimate how many output tokens the answer needs, not counting the model's thinking."""
    prose = 1200 if variant.reply == "reasoning_first" else 500
    if len(question.labels) > MAX_NAMED_OUTCOMES:
        return prose + 16 * len(question.labels)
    return prose + sum(20 + len(label.encode()) // 2 for label in question.labels)


def _reply_form(question: Question, shape: Shape, variant: Variant) -> tuple[dict[str, Any], str]:
    """Return the reply's JSON schema and the instruction that describes it."""
    if variant.reply == "p_yes":
        numbers: dict[str, Any] = {"p_yes": _NUMBER}
        how = f'"p_yes": the probability of {quoted(question.labels[0])}'
    elif len(question.labels) <= MAX_NAMED_OUTCOMES:
        numbers = {"probabilities": {"type": "array", "items": schema_of(outcome=_TEXT, probability=_NUMBER)}}
        how = '"probabilities": one {"outcome", "probability"} for every outcome, its name copied exactly'
    else:
        numbers = {"probabilities": {"type": "array", "items": schema_of(n={"type": "integer"}, p=_NUMBER)}}
        how = '"probabilities": one {"n", "p"} for every outcome, where n is its number'
        if shape.kind in (ShapeKind.ONE_WINS, ShapeKind.AT_MOST):
            numbers["each_other"] = _NUMBER
            how += ", likeliest first. You may stop after 25"
            how += '; "each_other": the probability of each one left out'
    numbers["confidence"] = _NUMBER
    rationale = {"rationale": _TEXT}
    fields = rationale | numbers if variant.reply == "reasoning_first" else numbers | rationale
    return schema_of(**fields), (
        f'Reply with one JSON object. {how}; "confidence": how well informed you are about this question;'
        ' "rationale": your justification. Probabilities and confidence are numbers from 0 to 1.'
    )
