"""Builds the forecasting prompt and the JSON schema of the reply that it asks for."""

from collections.abc import Sequence
from dataclasses import dataclass
from string import Template
from typing import Any

from foresay import Context, Evidence, Question, StandIn
from foresay.forecasters.panel.parse import NONE, SEVERAL
from foresay.forecasters.panel.quantiles import QUANTILE_TOKENS, quantiles_form
from foresay.forecasters.panel.settings import PromptSettings, prompt_settings
from foresay.toolkit import (
    YES_NO,
    Effort,
    Shape,
    ShapeKind,
    first_outcome,
    outcomes_block,
    question_block,
    quoted,
    schema_of,
    sources_block,
    today_line,
)

# Past this many outcomes a reply names them by number, so that 156 fit the deadline.
MAX_NAMED_OUTCOMES = 20
_NUMBER, _TEXT, _BOOLEAN = {"type": "number"}, {"type": "string"}, {"type": "boolean"}
_TOKENS_FOR_A_DATE, _TOKENS_FOR_OTHER_FIELDS = 30, 45
_SHAPES = {
    ShapeKind.ONE_WINS: "Exactly one outcome resolves yes, so the probabilities sum to 1.",
    ShapeKind.AT_MOST: "At most one outcome resolves yes, and perhaps none does, so the probabilities sum to"
    " 1 or less.",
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
    cache: bool = False
    stand_in: StandIn | None = None


@dataclass(frozen=True, slots=True)
class ReplyLength:
    """How much a reply may write. A shorter one is asked for when the deadline is near."""

    most_named: int = MAX_NAMED_OUTCOMES
    """Past this many outcomes, it gives their numbers instead of their names."""
    most_listed: int = 25
    """Where only a few outcomes can win, it may stop after this many."""
    one_sentence: bool = False


FULL_LENGTH = ReplyLength()
REPLY_LENGTHS = (FULL_LENGTH, ReplyLength(most_named=3), ReplyLength(3, 12, one_sentence=True))


def today_in(ctx: Context) -> str:
    """Return the sentence that tells a model the date of this forecast."""
    return today_line(ctx.today, role_play=prompt_settings(ctx).role_play and not ctx.live)


def forecast_prompt(
    question: Question,
    evidence: Sequence[Evidence],
    shape: Shape,
    ctx: Context,
    length: ReplyLength = FULL_LENGTH,
) -> RolePrompt:
    """Build the prompt for one trial from the question, its evidence and its shape."""
    variant, today = prompt_settings(ctx), today_in(ctx)
    system = Template(variant.prompt_text).safe_substitute(today=today)
    schema, how = _reply_form(question, shape, variant, length)
    parts = [
        # The date is repeated here, since a user's own prompt file may leave it out.
        today,
        question_block(question),
        *_what_is_asked(question, evidence, shape, length),
        sources_block(evidence),
        how,
    ]
    return RolePrompt(
        "trial", system, "\n\n".join(parts), schema, answer_tokens(question, variant), variant.effort
    )


def _what_is_asked(
    question: Question, evidence: Sequence[Evidence], shape: Shape, length: ReplyLength
) -> list[str]:
    if question.scale:
        return [f"The answer is {question.scale.describe()}. It has no outcomes, so give its quantiles."]
    return [
        outcomes_block(question.labels, evidence, numbered=len(question.labels) > length.most_named),
        # A guess is not passed on, since the model would take it for a fact.
        _SHAPES[ShapeKind.INDEPENDENT if shape.guessed else shape.kind],
    ]


def answer_tokens(question: Question, variant: PromptSettings) -> int:
    """Estimate how many output tokens the answer needs, not counting the model's thinking."""
    prose = 1200 if variant.reply == "reasoning_first" else 500
    dates = max(1, len(question.horizons))
    if question.scale:
        return prose + 2 * QUANTILE_TOKENS
    if dates > 1 and _one_number_answers(question, variant):
        return prose + dates * _TOKENS_FOR_A_DATE
    if len(question.labels) > MAX_NAMED_OUTCOMES:
        return prose + dates * 16 * len(question.labels)
    return prose + dates * sum(20 + len(label.encode()) // 2 for label in question.labels)


def typical_answer_tokens(question: Question, variant: PromptSettings, length: ReplyLength) -> int:
    """Estimate how many tokens an answer usually takes, where `answer_tokens` is the most that it may."""
    labels = question.labels
    prose = 50 if length.one_sentence else 130
    if variant.reply == "reasoning_first" and not length.one_sentence:
        prose = 500
    if question.scale:
        numbers = QUANTILE_TOKENS
    elif _one_number_answers(question, variant):
        numbers = _TOKENS_FOR_A_DATE // 2
    elif len(labels) <= length.most_named:
        numbers = sum(16 + len(label.encode()) // 2 for label in labels)
    else:
        numbers = 9 * len(labels)
    return _TOKENS_FOR_OTHER_FIELDS + prose + numbers * max(1, len(question.horizons))


def _one_number_answers(question: Question, variant: PromptSettings) -> bool:
    """Return whether to ask only for `p_yes`. For Yes and No at many dates, that halves the reply."""
    return variant.reply == "p_yes" or (len(question.horizons) > 1 and question.labels == YES_NO)


def _reply_form(
    question: Question, shape: Shape, variant: PromptSettings, length: ReplyLength
) -> tuple[dict[str, Any], str]:
    """Return the reply's JSON schema and the instruction that describes it."""
    fields, how = _probabilities_form(question, shape, variant, length)
    if len(question.horizons) > 1:
        days = [f"{horizon:%Y-%m-%d}" for horizon in question.horizons]
        fields = {"horizons": {"type": "array", "items": schema_of(date=_one_of(days), **fields)}}
        how = (
            f'"horizons": one object for each resolution date ({", ".join(days)}),'
            f' with its "date" and, for that date, {how}'
        )
    if shape.open_to_belief and not question.scale and variant.reply != "p_yes":
        # Asked first, so that the numbers follow from the answers.
        fields = {SEVERAL: _BOOLEAN, NONE: _BOOLEAN} | fields
        how = (
            f'"{SEVERAL}": whether the rules let more than one of these outcomes resolve yes;'
            f' "{NONE}": whether all can resolve no, as after a draw or if the winner is not listed; {how}'
        )
    fields["confidence"] = _NUMBER
    rationale = {"rationale": _TEXT}
    fields = rationale | fields if variant.reply == "reasoning_first" else fields | rationale
    brevity = ", in one short sentence" if length.one_sentence else ""
    return schema_of(**fields), (
        f'Reply with one JSON object. {how}; "confidence": how well informed you are about this question;'
        f' "rationale": your justification{brevity}.'
        f" {'Levels' if question.scale else 'Probabilities'} and confidence are numbers from 0 to 1."
    )


def _probabilities_form(
    question: Question, shape: Shape, variant: PromptSettings, length: ReplyLength
) -> tuple[dict[str, Any], str]:
    """Return the fields that hold one date's probabilities, and the words that ask for them."""
    labels = question.labels
    if question.scale:
        return quantiles_form(question.scale)
    if _one_number_answers(question, variant):
        return {"p_yes": _NUMBER}, f'"p_yes": the probability of {quoted(first_outcome(labels))}'
    if len(labels) <= length.most_named:
        entry = schema_of(outcome=_one_of(labels), probability=_NUMBER)
        how = '"probabilities": one {"outcome", "probability"} for every outcome, its name copied exactly'
        return {"probabilities": {"type": "array", "items": entry}}, how
    fields = {"probabilities": {"type": "array", "items": schema_of(n={"type": "integer"}, p=_NUMBER)}}
    how = '"probabilities": one {"n", "p"} for every outcome, where n is its number'
    if not shape.limits_sum or len(labels) <= min(length.most_listed, MAX_NAMED_OUTCOMES):
        return fields, how
    how += f", likeliest first. You may stop after {length.most_listed};"
    how += ' "each_other": the probability of each one left out'
    return {**fields, "each_other": _NUMBER}, how


def _one_of(names: Sequence[str]) -> dict[str, Any]:
    """Return the schema of a string that is one of these names.

    OpenAI refuses a schema that lists a name with a quotation mark or a line break, so those go unlisted.
    """
    needs_escapes = any(quoted(name) != f'"{name}"' for name in names)
    return _TEXT if needs_escapes else {"type": "string", "enum": list(names)}
