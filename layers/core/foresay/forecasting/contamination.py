"""Detects contamination: a replay whose model or calibration may have been trained on the results."""

from dataclasses import dataclass
from datetime import date, datetime

from foresay.domain.variant import Variant
from foresay.llm.models import ModelTable


@dataclass(frozen=True, slots=True)
class TrainingCutoff:
    """The last day that a variant's models or calibration saw in training, with a phrase that says which."""

    through: date
    why: str

    def contaminates(self, cutoff: datetime) -> bool:
        """Return whether training may have covered what happened after a forecast's cutoff."""
        return cutoff.date() <= self.through


def training_cutoff(variant: Variant, models: ModelTable) -> TrainingCutoff | None:
    """Return the latest training cutoff among a variant's models and calibration, or None if it has neither.

    A model whose cutoff is unknown is taken to have seen everything.
    """
    cutoffs = []
    for model in map(models.__getitem__, variant.all_models):
        if model.trained_through:
            assumed = " (assumed from its knowledge cutoff)" if model.assumed else ""
            why = f"{model.id} was trained through {model.trained_through}{assumed}"
            cutoffs.append(TrainingCutoff(model.trained_through, why))
        else:
            cutoffs.append(TrainingCutoff(date.max, f"the training cutoff of {model.id} is unknown"))
    if variant.trained_through:
        why = f"its own model was trained through {variant.trained_through}"
        cutoffs.append(TrainingCutoff(variant.trained_through, why))
    if variant.fitted_through:
        why = f"it was calibrated through {variant.fitted_through}"
        cutoffs.append(TrainingCutoff(variant.fitted_through, why))
    return max(cutoffs, key=lambda cutoff: cutoff.through, default=None)


def clean_alternative(variant: Variant, models: ModelTable, cutoffs: list[datetime]) -> str:
    """Suggest how to avoid contamination, usually by naming the model that is clean on the most questions."""
    own = max(filter(None, (variant.fitted_through, variant.trained_through)), default=date.min)
    cutoffs = [cutoff for cutoff in cutoffs if cutoff.date() > own]
    if not cutoffs:
        # No other model would help, and with this one the questions must follow its training too.
        trained = training_cutoff(variant, models)
        if trained and trained.through < date.max:
            return f"Replay questions from after {trained.through}"
        return f"Replay questions from after {own}, with a model whose cutoff is known"

    def clean(through: date) -> int:
        return sum(cutoff.date() > through for cutoff in cutoffs)

    dated = [(model.trained_through, model.id) for model in models.all.values() if model.trained_through]
    count, through, name = max((clean(day), day, model_id) for day, model_id in dated)
    if not count:
        return "No listed model would be clean, so use a model-free variant such as baseline"
    return f"model={name} (trained through {through}) would be clean on {count:,} of them"
