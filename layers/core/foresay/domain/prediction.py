"""What a forecaster returns."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass

from foresay.domain.distribution import Quantiles
from foresay.domain.evidence import Evidence


@dataclass(frozen=True, slots=True)
class Prediction:
    """A forecaster's answer to one question, before it is made coherent and calibrated.

    Example:
        Prediction({"Yes": 0.7, "No": 0.3}, rationale="The home side is unbeaten [1].")
    """

    probabilities: Mapping[str, float] | Quantiles
    """The chance that each outcome resolves yes, by label. For a number or a date, a `Distribution`."""
    rationale: str = ""
    confidence: float | None = None
    """How well informed the forecaster is, from 0 to 1."""
    shape: str | None = None
    """The shape that the forecaster believes: `one_wins`, `at_most` or `independent`.

    The numbers are fitted to it, unless the caller, the labels or the flag say otherwise.
    """
    _: KW_ONLY
    evidence: Sequence[Evidence] | None = None
    """What it rests on, in the order that the rationale cites it. None means all that was read."""
    as_is: bool = False
    """True keeps the numbers even where they do not fit the question's shape."""
