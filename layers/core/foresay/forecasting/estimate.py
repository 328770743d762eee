"""What a forecast will probably cost, before anything is spent. The cap, not this, is the guarantee."""

from foresay.domain.question import Case
from foresay.domain.variant import Variant
from foresay.forecasting.planning import ANSWER_TOKENS, QUERY_LIMITS
from foresay.forecasting.prompt import answer_tokens
from foresay.llm.calls import THINKING_TOKENS
from foresay.llm.models import ModelTable
from foresay.research.briefing import question_block

CHARS_PER_TOKEN = 3
SOURCE_TOKENS = 500
INSTRUCTION_TOKENS = 450
# Of what `max_tokens` allows for.
ANSWER_SHARE, THINKING_SHARE = 0.4, 0.25
TYPICAL_SEARCH_MICROS = 8_000


def estimate(variant: Variant, case: Case, models: ModelTable, search_micros: int) -> int:
    """In micro-dollars. `search_micros` is one search's price, or 0 when none will be made."""
    if variant.forecaster_name != "panel":
        return 0
    question = case.question
    chars = len(question_block(question)) + sum(len(label) + 30 for label in question.labels)
    asked = INSTRUCTION_TOKENS + chars // CHARS_PER_TOKEN
    frozen = () if variant.search == "none" else (case.supplied.sources or ())[: variant.sources]
    sources = sum(
        min(2 * SOURCE_TOKENS, len(source.text + source.url) // CHARS_PER_TOKEN) for source in frozen
    )
    sources += variant.sources * SOURCE_TOKENS if search_micros else 0

    def call(name: str, read: int, answer: int, effort: str) -> int:
        thinking = THINKING_TOKENS[effort] if models[name].effort else 0
        return models[name].cost(read, round(answer * ANSWER_SHARE + thinking * THINKING_SHARE))

    answer = answer_tokens(question, variant)
    trials = variant.trial_models(len(question.labels))
    total = search_micros + sum(call(name, asked + sources, answer, variant.effort) for name in trials)
    if search_micros and (name := variant.research_model):
        for role, wanted, read in (
            ("planner", variant.planner, asked),
            ("critic", variant.critic, asked + sources),
        ):
            total += wanted * (call(name, read, ANSWER_TOKENS, "low") + QUERY_LIMITS[role] * search_micros)
    return total
