"""Defines the input to the harness."""

from dataclasses import dataclass
from datetime import datetime
from random import Random

from foresay.domain.cutoff import Cutoff, CutoffOrigin, read_since
from foresay.domain.question import Question, Supplied
from foresay.domain.records import digest
from foresay.domain.trace import Origin
from foresay.domain.variant import Variant
from foresay.forecasting.deferral import Deferrals
from foresay.runtime.journal import JournalScope


@dataclass(frozen=True, slots=True)
class ForecastRequest:
    """A request to forecast one question with one variant, live or as of a past time."""

    question: Question
    supplied: Supplied
    variant: Variant
    origin: Origin
    as_of: datetime | None = None
    """The time to forecast from. None means a live forecast."""
    as_of_origin: CutoffOrigin = CutoffOrigin.AS_OF
    run_id: str | None = None
    warnings: tuple[str, ...] = ()
    journal_scope: JournalScope | None = None
    """The run or window that it is part of. With None, no model reply is stored or reused."""
    deferrals: Deferrals | None = None
    """With this, no model is called. A reply that the journal lacks is noted here, for a batch."""
    variant_hash: str = ""
    """The variant's hash, if the caller has it already."""

    def cutoff(self, now: datetime) -> Cutoff:
        """Return the limits on this forecast's evidence, from its as-of time and its variant."""
        since = read_since(self.variant.since, self.as_of or now) if self.variant.since else None
        origin = self.as_of_origin if self.as_of else CutoffOrigin.LIVE
        return Cutoff(self.as_of, origin, self.variant.evidence, since)

    def random(self) -> Random:
        """Return the forecast's random numbers, which are the same in every run and for every variant."""
        # A snapshot tells apart the forecasts of one question. Another cutoff may depend on its result.
        snapshot = self.as_of if self.as_of_origin is CutoffOrigin.SNAPSHOT else None
        return Random(digest(self.question.id, self.question.title, snapshot))
