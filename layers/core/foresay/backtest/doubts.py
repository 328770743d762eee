"""Works out the doubts that one forecast cannot know about itself, whenever a run's forecasts are read.

They are not stored, since they can change as the run goes on: a resumed run may yet find a source.
"""

from collections.abc import Sequence
from dataclasses import replace

from foresay.backtest.records import RunManifest, Task, VariantPlan
from foresay.datasets.formats.exchanges.listing import EDITABLE_VENUES
from foresay.domain.cutoff import CutoffOrigin
from foresay.domain.doubts import Doubt
from foresay.domain.evidence import Tier
from foresay.domain.forecast import Forecast, ResearchOutcome, research_outcome
from foresay.forecasting.registry import module_of

_CHOSEN_CUTOFFS = (CutoffOrigin.AS_OF, CutoffOrigin.LEAD)


def with_variant_doubts(run: RunManifest, made: Sequence[Sequence[Forecast]]) -> list[list[Forecast]]:
    """Give each variant's forecasts the doubts that belong to the variant as a whole.

    Forecasters from one module share connections and cached answers, and so share `outside_calls`.
    """
    modules = [module_of(entry.variant) for entry in run.entries]
    calling = {
        module
        for module, forecasts in zip(modules, made, strict=True)
        if any(Doubt.OUTSIDE_CALLS in forecast.doubts for forecast in forecasts)
    }
    marked = []
    for module, forecasts in zip(modules, made, strict=True):
        shared = [Doubt.OUTSIDE_CALLS] if module in calling else []
        outcomes = {forecast.research for forecast in forecasts} - {ResearchOutcome.NOT_ASKED}
        if outcomes and ResearchOutcome.KEPT not in outcomes:
            shared.append(Doubt.NO_EVIDENCE)
        marked.append([forecast.with_doubts(*shared) for forecast in forecasts])
    return marked


def migrated(forecast: Forecast, entry: VariantPlan, task: Task) -> Forecast:
    """Give a forecast of the first release, which stored no doubts, those that its run shows."""
    if forecast.research is not None:
        return forecast
    kept = bool(forecast.evidence_urls or (forecast.audit and forecast.audit.kept))
    research = research_outcome(forecast.reasons, asked=entry.variant.search != "none", kept=kept)
    question, origin = task.question, task.as_of_origin
    # An author can edit these descriptions, and they were then given to the forecaster as they stood.
    was_editable = question.source in EDITABLE_VENUES and bool(question.rules) and not question.due
    read_edits = was_editable and not entry.variant.is_reference and origin in _CHOSEN_CUTOFFS
    found = {
        Doubt.CUTOFF_FROM_RESULT: origin is CutoffOrigin.LEAD,
        Doubt.LOOSE_EVIDENCE: read_edits,
        Doubt.LATE: origin is CutoffOrigin.LIVE and forecast.tier is Tier.HINDSIGHT,
        # The earliest runs recorded no calls, and kept this mark only in their plan.
        Doubt.CONTAMINATED: forecast.model_calls is None
        and any(warning.startswith("CONTAMINATED") for warning in entry.warnings),
    }
    return replace(forecast, research=research).with_doubts(*(doubt for doubt in found if found[doubt]))
