"""The JSON body of a `/predict` reply."""

from typing import Any

from foresay.domain.forecast import Forecast, bounded_p_yes
from foresay.domain.names import first_outcome
from foresay.live.service import Answer


def reply_body(answer: Answer) -> dict[str, Any]:
    """Build the `/predict` reply."""
    forecast = answer.forecast
    return _belief(forecast) | {
        "event_id": forecast.event_id,
        "rationale": forecast.rationale,
        "status": forecast.status.value,
        "reasons": [reason.value for reason in forecast.reasons],
        "contaminated": forecast.contaminated,
        "doubts": [doubt.value for doubt in forecast.doubts],
        "trace_id": forecast.trace_id,
    }


def _belief(forecast: Forecast) -> dict[str, Any]:
    if not forecast.probabilities:
        return {
            "quantiles": forecast.quantiles and forecast.quantiles.written(),
            "is_guess": forecast.is_guess,
        }
    # Prophet Arena's clients expect different keys, so the probabilities appear in three forms.
    return {
        "probabilities": [{"market": label, "probability": p} for label, p in forecast.probabilities.items()],
        "prediction": forecast.probabilities,
        "p_yes": bounded_p_yes(forecast.probabilities[first_outcome(forecast.probabilities)]),
    }
