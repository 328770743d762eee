"""The model can leak too: it may have been trained on the result, and so may a calibration."""

from dataclasses import dataclass
from datetime import date, datetime

from foresay.domain.variant import Variant
from foresay.llm.models import ModelTable

CONTAMINATED = "CONTAMINATED"


@dataclass(frozen=True, slots=True)
class TrainingCutoff:
    """The last day that any part of a variant has seen."""

    through: date
    why: str

    def contaminates(self, cutoff: datetime) -> bool:
        return cutoff.date() <= self.through

    def warning(self, subject: str = "this forecast may recall its result") -> str:
        """Return the warning that marks contaminated forecasts."""
        return f"{CONTAMINATED}: {subject}, since {self.why}"


def training_cutoff(variant: Variant, models: ModelTable) -> TrainingCutoff | None:
    memories = []
    for model in map(models.__getitem__, variant.all_models):
        if model.trained_through:
            assumed = " (assumed from its knowledge cutoff)" if model.assumed else ""
            memories.append(
                TrainingCutoff(
                    model.trained_through, f"{model.id} was trained through {model.trained_through}{assumed}"
                )
            )
        else:
            memories.append(TrainingCutoff(date.max, f"the training cutoff of {model.id} is unknown"))
    if variant.fitted_through:
        memories.append(
            TrainingCutoff(variant.fitted_through, f"it was calibrated through {variant.fitted_through}")
        )
    return max(memories, key=lambda memory: memory.through, default=None)


def contamination_warnings(variant: Variant, models: ModelTable, as_of: datetime) -> tuple[str, ...]:
    """Return a warning if the variant may have been trained on what happened after `as_of`, else nothing."""
    trained = training_cutoff(variant, models)
    return (trained.warning(),) if trained and trained.contaminates(as_of) else ()


def clean_alternative(variant: Variant, models: ModelTable, cutoffs: list[datetime]) -> str:
    """Names the most recently trained of the models that would leave most of the questions clean."""
    cutoffs = [cutoff for cutoff in cutoffs if cutoff.date() > (variant.fitted_through or date.min)]
    if not cutoffs:
        return f"Replay questions from after {variant.fitted_through}"

    def clean(through: date) -> int:
        return sum(cutoff.date() > through for cutoff in cutoffs)

    dated = [
        (clean(m.trained_through), m.trained_through, m.id) for m in models.all.values() if m.trained_through
    ]
    count, through, name = max(dated)
    if not count:
        return "No listed model would be clean, so use a model-free variant such as baseline"
    return f"model={name} (trained through {through}) would be clean on {count:,} of them"
