"""One request to the pipeline."""

from dataclasses import dataclass
from datetime import datetime

from foresay.domain.cutoff import Cutoff, CutoffOrigin, read_since
from foresay.domain.question import Question, Supplied
from foresay.domain.trace import Origin
from foresay.domain.variant import Variant


@dataclass(frozen=True, slots=True)
class ForecastRequest:
    question: Question
    supplied: Supplied
    variant: Variant
    origin: Origin
    as_of: datetime | None = None
    """None is live."""
    as_of_origin: CutoffOrigin = CutoffOrigin.AS_OF
    run_id: str | None = None
    warnings: tuple[str, ...] = ()

    def cutoff(self, now: datetime) -> Cutoff:
        since = read_since(self.variant.since, self.as_of or now) if self.variant.since else None
        origin = self.as_of_origin if self.as_of else CutoffOrigin.LIVE
        return Cutoff(self.as_of, origin, self.variant.evidence, since)
