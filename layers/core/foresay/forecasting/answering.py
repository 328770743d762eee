"""From a forecaster's prediction to the answer that is stored, or to the baseline's in its place.

It also says which evidence the answer rests on, and checks the rationale's citations against that.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from foresay.domain.errors import Notice, notice
from foresay.domain.evidence import Evidence
from foresay.domain.forecast import Reason, Status
from foresay.domain.prediction import Prediction
from foresay.domain.shape import Basis
from foresay.domain.text import content_words
from foresay.domain.trace import Citation
from foresay.forecasting.priors import Coherent, Priors
from foresay.forecasting.space import space_of
from foresay.research.attempt import Attempt
from foresay.research.briefing import citable
from foresay.research.gate import without_observations

_MARK = re.compile(r"\[(\d{1,3}(?:, ?\d{1,3})*)\]")
# A citation may follow its sentence's full stop.
_SENTENCE_END = re.compile(r"(?:(?<=[.!?])|(?<=[.!?] \[\d\])|(?<=[.!?]\[\d\]))\s+(?=[A-Z])")
_MIN_SHARED = 0.5


@dataclass(frozen=True, slots=True)
class Conclusion:
    """The final belief, and what it rests on."""

    status: Status
    answer: Coherent
    rationale: str
    used: list[Evidence]
    confidence: float | None = None
    is_guess: bool = False


def conclude(prediction: Prediction | None, priors: Priors, attempt: Attempt) -> Conclusion:
    """Make a prediction fit its question. With none, or one that cannot be used, the baseline answers."""
    answer = prediction and space_of(priors).cohere(prediction, attempt)
    if not (prediction and answer):
        return _fallback(priors, attempt)
    variant = attempt.variant
    is_uninformed = variant.is_reference or (answer.is_prior and not variant.all_models)
    return Conclusion(
        Status.DEGRADED if attempt.log.reasons else Status.OK,
        answer,
        prediction.rationale or "The forecaster gave no rationale.",
        _evidence_used(prediction, [*attempt.log.evidence, *map(without_observations, priors.figures)]),
        prediction.confidence,
        is_uninformed and not priors.figures,
    )


def _fallback(priors: Priors, attempt: Attempt) -> Conclusion:
    """Return the baseline's answer, in place of a forecaster that gave none."""
    prior = space_of(priors).prior() or Prediction({}, "There is nothing to fall back on.")
    who = "The forecaster failed" if Reason.FORECASTER_FAILED in attempt.log.reasons else "No model answered"
    return Conclusion(
        Status.FALLBACK,
        Coherent(prior.probabilities, None if priors.question.scale else priors.shape),
        f"{who}. {prior.rationale}",
        list(map(without_observations, prior.evidence or ())),
        is_guess=bool(prior.probabilities) and not priors.figures,
    )


def _evidence_used(prediction: Prediction, given: list[Evidence]) -> list[Evidence]:
    """Return what the prediction says that it rests on. Only what the gate admitted counts."""
    if prediction.evidence is None:
        return given
    return [item for item in map(without_observations, prediction.evidence) if item in given]


def check_citations(rationale: str, evidence: Sequence[Evidence]) -> list[Citation]:
    """Check every citation such as [2] in a rationale against the source with that number.

    A source supports a sentence if it holds all of its figures and at least half of its content words.
    It compares words, and not meaning.
    """
    if not _MARK.search(rationale):
        return []
    texts = dict(enumerate(citable(evidence), 1))
    citations = []
    for sentence in _SENTENCE_END.split(rationale):
        claimed = content_words(_MARK.sub("", sentence))
        for number in dict.fromkeys(int(n) for mark in _MARK.findall(sentence) for n in mark.split(",")):
            source = texts.get(number)
            supported = source is not None and _supports(source, claimed)
            citations.append(Citation(sentence, number, source.url if source else None, supported))
    return citations


def _supports(source: Evidence, claimed: set[str]) -> bool:
    words = content_words(f"{source.title} {source.text}")
    figures = {word for word in claimed if word[0].isdigit()}
    return bool(claimed) and figures <= words and len(claimed & words) >= _MIN_SHARED * len(claimed)


def guess_warning(priors: Priors) -> Notice:
    """Word the warning on a forecast that rests on no price, history or model."""
    meaning = "this forecast knows nothing about the event"
    if priors.question.scale:
        meaning = "this forecast is a guess, spread evenly between the bounds"
    elif priors.shape.basis is Basis.CALLER:
        meaning = "the probabilities follow only from the shape that you gave"
    elif priors.shape.basis is not Basis.LABELS:
        meaning += (
            ". To say how its outcomes relate, give --shape, or `shape` in a request or a table:"
            " one_wins, at_most or independent"
        )
    return notice("guess", f"no price, history or model: {meaning}")
