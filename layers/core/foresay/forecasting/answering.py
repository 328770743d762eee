"""From a forecaster's prediction to the final probabilities: coherence, calibration and the floor."""

from dataclasses import dataclass

from foresay.domain.evidence import Evidence, EvidenceKind
from foresay.domain.forecast import Reason, Status
from foresay.domain.prediction import Prediction
from foresay.domain.shape import Basis, Shape
from foresay.forecasting.calibration import calibrated
from foresay.forecasting.coherence import RULES_OUT_EVERYTHING, apply_floor, project, rules_out_everything
from foresay.forecasting.priors import Priors
from foresay.research.attempt import Attempt
from foresay.research.gate import without_observations

NO_INFORMATION = "no price, history or model"
"""How the warning on a forecast that rests on nothing but its shape begins."""


@dataclass(frozen=True, slots=True)
class Conclusion:
    """The final probabilities, in the order of the labels, and what they rest on."""

    status: Status
    coherent: list[float]
    """The probabilities before calibration and the floor."""
    final: list[float]
    rationale: str
    used: list[Evidence]
    shape: Shape
    confidence: float | None = None
    repairs: tuple[str, ...] = ()


def conclude(prediction: Prediction | None, priors: Priors, attempt: Attempt) -> Conclusion:
    """Make a prediction coherent, calibrate it and apply the floor. With none, the baseline answers."""
    if not prediction:
        return _fallback(priors, attempt)
    variant, shape = attempt.variant, priors.shape.with_belief(prediction.shape)
    predicted = _for_every_outcome(prediction, shape, priors, attempt)
    if not prediction.as_is and rules_out_everything(predicted, shape):
        attempt.log.degrade(Reason.FORECASTER_FAILED, f"the forecaster {RULES_OUT_EVERYTHING}")
        return _fallback(priors, attempt)
    repeats_the_prior = not variant.all_models and predicted == shape.prior(len(predicted))
    if variant.is_reference or repeats_the_prior:
        _warn_if_uninformed(priors, attempt)
    coherent = predicted if prediction.as_is else project(predicted, shape)
    adjusted = calibrated(coherent, priors.prices, prediction.confidence, variant, shape)
    final = apply_floor(adjusted, variant.floor, shape) if variant.floor else adjusted
    steps = (
        (f"projected onto the shape ({shape.describe()})", predicted, coherent),
        ("calibrated", coherent, adjusted),
        (f"applied the floor ({variant.floor})", adjusted, final),
    )
    return Conclusion(
        status=Status.DEGRADED if attempt.log.reasons else Status.OK,
        coherent=coherent,
        final=final,
        rationale=prediction.rationale or "The forecaster gave no rationale.",
        used=_evidence_used(prediction, [*attempt.log.evidence, *priors.figures]),
        shape=shape,
        confidence=prediction.confidence,
        repairs=tuple(what for what, before, after in steps if before != after),
    )


def _fallback(priors: Priors, attempt: Attempt) -> Conclusion:
    """Return the baseline's answer, in place of a forecaster that gave none."""
    _warn_if_uninformed(priors, attempt)
    answer = priors.prediction()
    values, used = list(answer.probabilities.values()), list(answer.evidence or ())
    who = "The forecaster failed" if Reason.FORECASTER_FAILED in attempt.log.reasons else "No model answered"
    return Conclusion(Status.FALLBACK, values, values, f"{who}. {answer.rationale}", used, priors.shape)


def _warn_if_uninformed(priors: Priors, attempt: Attempt) -> None:
    """Warn that a forecast made with no model knows nothing, if it has no price or base rate either."""
    if priors.figures:
        return
    meaning = "this forecast knows nothing about the event"
    if priors.shape.basis is Basis.CALLER:
        meaning = "the probabilities follow only from the shape that you gave"
    elif priors.shape.basis is not Basis.LABELS:
        meaning += (
            ". To say how its outcomes relate, give --shape, or `shape` in a request or a table:"
            " one_wins, at_most or independent"
        )
    attempt.log.warn(f"{NO_INFORMATION}: {meaning}")


def _for_every_outcome(prediction: Prediction, shape: Shape, priors: Priors, attempt: Attempt) -> list[float]:
    """Return the probabilities in the order of the labels, filling in any that were left out."""
    known, count = priors.by_position(prediction.probabilities), len(attempt.question.labels)
    if len(known) == count:
        return list(known.values())
    if not shape.is_two_way(count):
        left_out = f"the forecaster left out {count - len(known)} outcomes, and they were filled in"
        attempt.log.degrade(Reason.PARTIAL_REPLY, left_out)
    return priors.completed(known, shape)


def _evidence_used(prediction: Prediction, given: list[Evidence]) -> list[Evidence]:
    """Return what the prediction says that it rests on. Only what the gate admitted counts."""
    if prediction.evidence is None:
        return given
    # The record of a series lacks its observations.
    claimed = (
        without_observations(item) if item.kind is EvidenceKind.SERIES else item
        for item in prediction.evidence
    )
    return [item for item in claimed if item in given]
