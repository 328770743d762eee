"""From a forecaster's prediction to the final probabilities: coherence, calibration and the floor."""

from dataclasses import dataclass

from foresay.domain.evidence import Evidence
from foresay.domain.forecast import Reason, Status
from foresay.domain.prediction import Prediction
from foresay.domain.shape import ShapeKind
from foresay.forecasting.coherence import apply_floor, project
from foresay.forecasting.forecasters.baseline import from_priors
from foresay.forecasting.pooling import calibrated
from foresay.forecasting.priors import Priors
from foresay.research.attempt import Attempt


@dataclass(frozen=True, slots=True)
class Conclusion:
    """The final probabilities, in the order of the labels, and what they rest on."""

    status: Status
    coherent: list[float]
    """The probabilities before calibration and the floor."""
    final: list[float]
    rationale: str
    used: list[Evidence]
    confidence: float | None = None
    repairs: tuple[str, ...] = ()


def conclude(prediction: Prediction | None, priors: Priors, attempt: Attempt) -> Conclusion:
    """Make a prediction coherent, calibrate it and apply the floor. With none, the baseline answers."""
    variant, shape = attempt.variant, priors.shape
    if not prediction:
        fallback = from_priors(priors)
        values = list(fallback.probabilities.values())
        who = (
            "The forecaster failed"
            if Reason.FORECASTER_FAILED in attempt.log.reasons
            else "No model answered"
        )
        return Conclusion(
            Status.FALLBACK, values, values, f"{who}. {fallback.rationale}", list(fallback.evidence or ())
        )
    predicted = _for_every_outcome(prediction, priors, attempt)
    coherent = predicted if prediction.as_is else project(predicted, shape)
    adjusted = calibrated(coherent, priors.prices, prediction.confidence, variant, shape)
    final = apply_floor(adjusted, variant.floor, shape) if variant.floor else adjusted
    steps = (
        (f"projected onto the shape ({shape.kind}, from {shape.basis})", predicted, coherent),
        ("calibrated", coherent, adjusted),
        (f"applied the floor ({variant.floor})", adjusted, final),
    )
    return Conclusion(
        status=Status.DEGRADED if attempt.log.reasons else Status.OK,
        coherent=coherent,
        final=final,
        rationale=prediction.rationale or "The forecaster gave no rationale.",
        used=_evidence_used(prediction, [*attempt.log.evidence, *priors.figures]),
        confidence=prediction.confidence,
        repairs=tuple(what for what, before, after in steps if before != after),
    )


def _for_every_outcome(prediction: Prediction, priors: Priors, attempt: Attempt) -> list[float]:
    """Return the probabilities in the order of the labels, filling in any that were left out."""
    known, count = priors.by_position(prediction.probabilities), len(attempt.question.labels)
    if len(known) == count:
        return list(known.values())
    if count == 2 and priors.shape.kind is ShapeKind.ONE_WINS:
        (given,) = known.values()
        return [known.get(at, 1 - given) for at in range(count)]
    attempt.log.degrade(
        Reason.PARTIAL_REPLY,
        f"the forecaster left out {count - len(known)} outcomes, and they were filled in",
    )
    return priors.completed(known)


def _evidence_used(prediction: Prediction, given: list[Evidence]) -> list[Evidence]:
    """Return what the prediction says that it rests on. Only what the gate admitted counts."""
    return given if prediction.evidence is None else [item for item in prediction.evidence if item in given]
