"""Works out the doubts that one forecast cannot know about itself, whenever a run's forecasts are read.

They are not stored, since they can change as the run goes on: a resumed run may yet find a source.
"""

from collections.abc import Sequence
from dataclasses import replace

from foresay.backtest.records import Task, VariantPlan
from foresay.domain.cutoff import CutoffOrigin
from foresay.domain.doubts import Doubt
from foresay.domain.forecast import Forecast, ResearchOutcome, research_outcome


def with_variant_doubts(forecasts: Sequence[Forecast]) -> list[Forecast]:
    """Give all of one variant's forecasts the doubts that belong to the variant as a whole."""
    shared = []
    if any(Doubt.OUTSIDE_CALLS in forecast.doubts for forecast in forecasts):
        shared.append(Doubt.OUTSIDE_CALLS)
    outcomes = {forecast.research for forecast in forecasts} - {ResearchOutcome.NOT_ASKED}
    if outcomes and ResearchOutcome.KEPT not in outcomes:
        shared.append(Doubt.NO_EVIDENCE)
    return [forecast.with_doubts(*shared) for forecast in forecasts]


def migrated(forecast: Forecast, entry: VariantPlan, task: Task) -> Forecast:
    """Add to a forecast that was stored before doubts were what can be worked out from its run."""
    kept = bool(forecast.evidence_urls or (forecast.audit and forecast.audit.kept))
    research = research_outcome(forecast.reasons, asked=entry.variant.search != "none", kept=kept)
    # A lead was then always counted back from the actual close.
    doubts = [Doubt.CUTOFF_FROM_RESULT] if task.as_of_origin is CutoffOrigin.LEAD else []
    return replace(forecast, research=research).with_doubts(*doubts)
