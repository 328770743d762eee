"""The second half of the pipeline: from the evidence to the final probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from foresay.domain.evidence import Evidence, EvidenceKind
from foresay.domain.forecast import Reason, Status
from foresay.forecasting.coherence import apply_floor, project
from foresay.forecasting.gathering import Gathered
from foresay.forecasting.pooling import calibrated
from foresay.forecasting.trials import Prediction, run_trials
from foresay.runtime.deadline import Deadline

_HALTS = {Reason.CAP_SPENT, Reason.KEY_REJECTED, Reason.LEDGER_UNREACHABLE, Reason.LONG_WAIT}


@dataclass(frozen=True, slots=True)
class Answer:
    status: Status
    coherent: list[float]
    final: list[float]
    rationale: str
    used: list[Evidence]
    confidence: float | None = None
    repairs: tuple[str, ...] = ()


def form_opinion(gathered: Gathered, deadline: Deadline) -> Prediction | None:
    work, anchors = gathered.work, gathered.anchors
    method = work.variant.method
    evidence = _evidence_for(method, gathered)
    if method == "model":
        shown = anchors if work.variant.show_price else replace(anchors, price=None)
        if not (opinion := run_trials(work, evidence, shown, deadline)):
            errors = [call.error for call in work.calls if call.role == "trial" and call.error]
            if not _HALTS.intersection(work.reasons):
                work.degrade(
                    Reason.MODEL_FAILED, f"no trial gave an answer: {'; '.join(dict.fromkeys(errors))}"
                )
        return opinion
    values = {"baseline": anchors.baseline, "market": anchors.market, "uniform": anchors.uniform}
    return Prediction(values[method](), _explained(method, evidence))


def conclude(opinion: Prediction | None, gathered: Gathered) -> Answer:
    """With no opinion, the baseline answers."""
    work, anchors = gathered.work, gathered.anchors
    variant, shape = work.variant, anchors.shape
    if not opinion:
        used, values = _evidence_for("baseline", gathered), anchors.baseline()
        return Answer(
            Status.FALLBACK, values, values, f"No model answered. {_explained('baseline', used)}", used
        )
    coherent = project(opinion.values, shape) if variant.method == "model" else opinion.values
    adjusted = calibrated(coherent, anchors.prices, opinion.confidence, variant, shape)
    final = apply_floor(adjusted, variant.floor, shape) if variant.floor else adjusted
    steps = (
        (f"projected onto the shape ({shape.kind}, from {shape.basis})", opinion.values, coherent),
        ("calibrated", coherent, adjusted),
        (f"applied the floor ({variant.floor})", adjusted, final),
    )
    return Answer(
        status=Status.DEGRADED if work.reasons else Status.OK,
        coherent=coherent,
        final=final,
        rationale=opinion.rationale or "The model gave no rationale.",
        used=_evidence_for(variant.method, gathered),
        confidence=opinion.confidence,
        repairs=tuple(what for what, before, after in steps if before != after),
    )


def _evidence_for(method: str, gathered: Gathered) -> list[Evidence]:
    variant = gathered.work.variant
    fully_priced = len(gathered.anchors.prices) == len(gathered.work.question.labels)
    candidates: dict[str, list[Evidence | None]] = {
        "uniform": [],
        "market": [gathered.price],
        "baseline": [gathered.price, None if fully_priced else gathered.base_rate],
        "model": [
            *gathered.texts,
            gathered.price if variant.show_price else None,
            gathered.base_rate if variant.base_rate else None,
        ],
    }
    return [item for item in candidates[method] if item]


def _explained(method: str, evidence: Sequence[Evidence]) -> str:
    kinds = {item.kind: item for item in evidence}
    if EvidenceKind.PRICE in kinds:
        return "The market price." if method == "market" else "The market price, made coherent."
    if rate := kinds.get(EvidenceKind.BASE_RATE):
        return f"The rate at which {rate.text} resolved."
    return "With no price and no history, the prior for this shape." if method == "baseline" else "1/n."
