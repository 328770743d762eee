"""Defines the searches and model calls that a forecast may pay for, and matches them with its trace.

Two purchases for one question have the same key when the journal would serve both with one reply.
"""

from dataclasses import dataclass

from foresay.backtest.receipts import CallUsage, Subject, Usage
from foresay.backtest.records import RunManifest, Task
from foresay.domain.records import digest
from foresay.domain.trace import Trace
from foresay.forecasting.estimate import ExpectedCall
from foresay.research.briefing import question_block
from foresay.version import __version__


@dataclass(frozen=True, slots=True)
class Search:
    """A search that a forecast may make."""

    key: str
    micros: int
    chance: float = 1.0
    like: str = ""
    """For an optional search, the name that receipts know it by, so that its chance can be measured."""


@dataclass(frozen=True, slots=True)
class Call:
    """A model call that a forecast may make. `chance` and `like` are as for a search."""

    key: str
    size: ExpectedCall
    kind: str
    most_read: int
    most_written: int
    chance: float = 1.0
    like: str = ""
    cached_by: str = ""
    """Where its prompt is cached: the key of the call that puts it in the cache, which may be its own."""
    cached_share: float = 1.0
    """How much of its prompt that call sent."""


@dataclass(frozen=True, slots=True)
class Purchases:
    """All that one forecast may pay for."""

    key: str
    """Forecasts with the same key differ only after the model has answered."""
    searches: tuple[Search, ...] = ()
    calls: tuple[Call, ...] = ()
    skipped: bool = False
    """True if the price decides the forecast, so that it buys nothing."""

    def receipt(self, trace: Trace) -> tuple[list[str], Usage]:
        """Return the keys of what a finished forecast leaves in the journal, and what it used."""
        if not trace.calls:
            return [self.key], Usage((), {})
        # Research that is finished needs nothing more, even where it made fewer searches than it might.
        keys = [self.key, *(search.key for search in self.searches)]
        needed = {each.like: at < len(trace.queries) for at, each in enumerate(self.searches) if each.like}
        unmatched, used = list(trace.calls), []
        for call in self.calls:
            size = call.size
            made = next((c for c in unmatched if (c.role, c.model) == (size.role, size.model.id)), None)
            if call.like:
                needed[call.like] = made is not None
            if made or size.role != "trial":
                keys.append(call.key)
            if made:
                unmatched.remove(made)
            if made and made.input_tokens:
                tokens = (made.input_tokens, size.read, made.output_tokens, size.written)
                used.append(CallUsage(made.model, call.kind, *tokens))
        return keys, Usage(tuple(used), needed)


def subject_of(task: Task, run: RunManifest) -> Subject:
    """Identify a task by what a prompt may show of it, so that a question's horizons are one subject."""
    question, cutoff = task.question.across_horizons(), None if run.order.live else task.as_of
    asked = (question_block(question), question.labels, question.shape, question.market, question.level)
    # Another release may word its prompts differently.
    identity = digest(*asked, task.supplied.quote, task.supplied.sources, cutoff, __version__)
    return Subject(f"{cutoff:%Y-%m}" if cutoff else run.run_id, identity)
