"""Sizes the model calls of a forecast before they are made, and the room that they need under a cap."""

from dataclasses import dataclass

from foresay.domain.question import Question, Supplied
from foresay.domain.variant import Variant
from foresay.forecasting.planning import ANSWER_TOKENS, QUERY_LIMITS
from foresay.forecasting.prompt import answer_tokens
from foresay.llm.calls import thinking_tokens
from foresay.llm.models import Model, ModelTable
from foresay.research.briefing import question_block
from foresay.runtime.admission import Need

CHARS_PER_TOKEN = 3
SOURCE_TOKENS = 500
INSTRUCTION_TOKENS = 450
# Of what `max_tokens` allows for.
ANSWER_SHARE, THINKING_SHARE = 0.4, 0.25
TYPICAL_SEARCH_MICROS = 8_000


@dataclass(frozen=True, slots=True)
class ExpectedCall:
    """A model call that a forecast is expected to make, sized in tokens."""

    role: str
    model: Model
    read: int
    answer: int
    effort: str

    @property
    def written(self) -> int:
        """Return the tokens that a typical reply takes, its thinking included."""
        return round(self.answer * ANSWER_SHARE + thinking_tokens(self.model, self.effort) * THINKING_SHARE)

    @property
    def most_written(self) -> int:
        """Return the tokens that a reply takes if it fills its `max_tokens`."""
        return self.model.max_tokens or self.answer + thinking_tokens(self.model, self.effort)

    @property
    def typical(self) -> int:
        return self.model.cost(self.read, self.written)

    @property
    def reserved(self) -> int:
        """Return about what the ledger will reserve for it: a token for each byte, and all its room."""
        return self.model.cost(
            self.read * CHARS_PER_TOKEN, self.answer + thinking_tokens(self.model, self.effort)
        )

    @property
    def least_reserved(self) -> int:
        """Return what it reserves if its prompt is short and it has little time to think."""
        return self.model.cost(self.read, self.answer + thinking_tokens(self.model, "low"))


def room_to_finish(
    variant: Variant, question: Question, supplied: Supplied, models: ModelTable, search_micros: int
) -> int:
    """Return the most that one forecast takes up under the cap while it runs, in micro-dollars."""
    searches, calls = panel_calls(variant, question, supplied, models, bool(search_micros))
    reserved = sum(call.typical for call in calls[:-1]) + sum(call.reserved for call in calls[-1:])
    return searches * search_micros + reserved


def room_needed(
    variant: Variant, question: Question, supplied: Supplied, models: ModelTable, search_micros: int
) -> Need:
    """Return the room that a forecast needs to finish: its usual calls, and the last one's reservation.

    Another forecaster's calls cannot be known. It is given the room that `panel` would need with the same
    settings, and is never refused.
    """
    searches, calls = panel_calls(variant, question, supplied, models, bool(search_micros))
    is_panel = variant.forecaster_name == "panel"
    if not calls or (is_panel and searches + len(calls) == 1):
        return Need()  # A lone call's own reservation does the same job.
    *earlier, last = calls
    before = sum(call.typical for call in earlier)
    least = search_micros + before + last.least_reserved
    usual = room_to_finish(variant, question, supplied, models, search_micros)
    return Need(usual, least if is_panel else 0)


def panel_calls(
    variant: Variant, question: Question, supplied: Supplied, models: ModelTable, searching: bool
) -> tuple[int, list[ExpectedCall]]:
    """Return the most searches that `panel` makes, and its model calls in order."""
    chars = len(question_block(question)) + sum(len(label) + 30 for label in question.labels)
    asked = chars // CHARS_PER_TOKEN
    frozen = () if variant.search == "none" else (supplied.sources or ())[: variant.sources]
    sources = sum(
        min(2 * SOURCE_TOKENS, len(source.text + source.url) // CHARS_PER_TOKEN) for source in frozen
    )
    sources += variant.sources * SOURCE_TOKENS if searching else 0
    searches, calls = int(searching), []
    if searching and variant.research_model:
        for role, wanted, read in (
            ("planner", variant.planner, INSTRUCTION_TOKENS + asked),
            ("critic", variant.critic, INSTRUCTION_TOKENS + asked + sources),
        ):
            if wanted:
                searches += QUERY_LIMITS[role]
                calls.append(ExpectedCall(role, models[variant.research_model], read, ANSWER_TOKENS, "low"))
    # A user's own prompt file can be far longer than ours.
    instructions = max(INSTRUCTION_TOKENS, len(variant.prompt_text) // CHARS_PER_TOKEN)
    read, answer = instructions + asked + sources, answer_tokens(question, variant)
    for name in variant.trial_models(len(question.labels)):
        calls.append(ExpectedCall("trial", models[name], read, answer, variant.effort))
    return searches, calls
