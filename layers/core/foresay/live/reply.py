"""The JSON body of a `/predict` reply."""

from typing import Any

from foresay.domain.forecast import bounded_p_yes
from foresay.live.service import Answer


def reply_body(answer: Answer) -> dict[str, Any]:
    """Build the `/predict` reply.

    Prophet Arena's clients expect different keys, so the probabilities appear in three forms.
    """
    forecast = answer.forecast
    return {
        "probabilities": [{"market": label, "probability": p} for label, p in forecast.probabilities.items()],
        "prediction": forecast.probabilities,
        "p_yes": bounded_p_yes(next(iter(forecast.probabilities.values()))),
        "event_id": forecast.event_id,
        "rationale": forecast.rationale,
        "status": forecast.status.value,
        "reasons": [reason.value for reason in forecast.reasons],
        "trace_id": forecast.trace_id,
    }
