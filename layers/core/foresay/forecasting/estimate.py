"""What a forecast will probably cost, before anything is spent. The cap, not this, is the guarantee."""

from dataclasses import dataclass

from foresay.domain.question import Case, Question, Supplied
from foresay.domain.variant import Variant
from foresay.forecasting.planning import ANSWER_TOKENS, QUERY_LIMITS
from foresay.forecasting.prompt import answer_tokens
from foresay.llm.calls import THINKING_TOKENS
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
class _Call:
    """A model call that a forecast is expected to make, sized in tokens."""

    model: Model
    read: int
    answer: int
    effort: str

    @property
    def typical(self) -> int:
        written = self.answer * ANSWER_SHARE + self._thinking(self.effort) * THINKING_SHARE
        return self.model.cost(self.read, round(written))

    @property
    def reserved(self) -> int:
        """Return about what the ledger will reserve for it: a token for each byte, and all its room."""
        return self.model.cost(self.read * CHARS_PER_TOKEN, self.answer + self._thinking(self.effort))

    @property
    def least_reserved(self) -> int:
        """Return what it reserves if its prompt is short and it has little time to think."""
        return self.model.cost(self.read, self.answer + self._thinking("low"))

    def _thinking(self, effort: str) -> int:
        return THINKING_TOKENS[effort] if self.model.effort else 0


def estimate(variant: Variant, case: Case, models: ModelTable, search_micros: int) -> int:
    """Return the likely cost of one forecast in micro-dollars, or 0 if its calls cannot be known.

    `search_micros` is one search's price, or 0 when none will be made.
    """
    if variant.forecaster_name != "panel":
        return 0
    searches, calls = _panel_calls(variant, case.question, case.supplied, models, bool(search_micros))
    return searches * search_micros + sum(call.typical for call in calls)


def room_to_finish(
    variant: Variant, question: Question, supplied: Supplied, models: ModelTable, search_micros: int
) -> int:
    """Return the most that one forecast takes up under the cap while it runs, in micro-dollars."""
    searches, calls = _panel_calls(variant, question, supplied, models, bool(search_micros))
    reserved = sum(call.typical for call in calls[:-1]) + sum(call.reserved for call in calls[-1:])
    return searches * search_micros + reserved


def room_needed(
    variant: Variant, question: Question, supplied: Supplied, models: ModelTable, search_micros: int
) -> Need:
    """Return the room that a forecast needs to finish: its usual calls, and the last one's reservation.

    Another forecaster's calls cannot be known. It is given the room that `panel` would need with the same
    settings, and is never refused.
    """
    searches, calls = _panel_calls(variant, question, supplied, models, bool(search_micros))
    is_panel = variant.forecaster_name == "panel"
    if not calls or (is_panel and searches + len(calls) == 1):
        return Need()  # A lone call's own reservation does the same job.
    *earlier, last = calls
    before = sum(call.typical for call in earlier)
    least = search_micros + before + last.least_reserved
    usual = room_to_finish(variant, question, supplied, models, search_micros)
    return Need(usual, least if is_panel else 0)


def _panel_calls(
    variant: Variant, question: Question, supplied: Supplied, models: ModelTable, searching: bool
) -> tuple[int, list[_Call]]:
    """Return the most searches that `panel` makes, and its model calls in order."""
    chars = len(question_block(question)) + sum(len(label) + 30 for label in question.labels)
    asked = INSTRUCTION_TOKENS + chars // CHARS_PER_TOKEN
    frozen = () if variant.search == "none" else (supplied.sources or ())[: variant.sources]
    sources = sum(
        min(2 * SOURCE_TOKENS, len(source.text + source.url) // CHARS_PER_TOKEN) for source in frozen
    )
    sources += variant.sources * SOURCE_TOKENS if searching else 0
    searches, calls = int(searching), []
    if searching and variant.research_model:
        for role, wanted, read in (
            ("planner", variant.planner, asked),
            ("critic", variant.critic, asked + sources),
        ):
            if wanted:
                searches += QUERY_LIMITS[role]
                calls.append(_Call(models[variant.research_model], read, ANSWER_TOKENS, "low"))
    answer = answer_tokens(question, variant)
    for name in variant.trial_models(len(question.labels)):
        calls.append(_Call(models[name], asked + sources, answer, variant.effort))
    return searches, calls
