"""A harness for forecasting studies whose backtests can be believed.

Only the names in `__all__` are public. They load on first use, to keep the command line quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from foresay.domain.errors import ForesayError, InputError, ServiceError
from foresay.version import __version__

if TYPE_CHECKING:
    from foresay.agent import ForesayAgent
    from foresay.api.calibrating import calibrate
    from foresay.api.exporting import export
    from foresay.api.predicting import predict
    from foresay.api.replaying import Run, estimate, forecast, load_run, replay
    from foresay.api.scoring import compare, score
    from foresay.domain.distribution import Distribution
    from foresay.domain.evidence import Evidence
    from foresay.domain.prediction import Prediction
    from foresay.domain.question import Question
    from foresay.domain.reply import IncompleteReply, Reply, StandIn
    from foresay.domain.variant import Variant
    from foresay.forecasting.context import Context
    from foresay.forecasting.registry import takes

__all__ = [
    "Context",
    "Distribution",
    "Evidence",
    "ForesayAgent",
    "ForesayError",
    "IncompleteReply",
    "InputError",
    "Prediction",
    "Question",
    "Reply",
    "Run",
    "ServiceError",
    "StandIn",
    "Variant",
    "__version__",
    "calibrate",
    "compare",
    "estimate",
    "export",
    "forecast",
    "load_run",
    "predict",
    "replay",
    "score",
    "takes",
]

_LAZY = {
    "calibrate": "foresay.api.calibrating",
    "export": "foresay.api.exporting",
    "forecast": "foresay.api.replaying",
    "estimate": "foresay.api.replaying",
    "StandIn": "foresay.domain.reply",
    "Variant": "foresay.domain.variant",
    "takes": "foresay.forecasting.registry",
    "Context": "foresay.forecasting.context",
    "Distribution": "foresay.domain.distribution",
    "Evidence": "foresay.domain.evidence",
    "ForesayAgent": "foresay.agent",
    "IncompleteReply": "foresay.domain.reply",
    "Prediction": "foresay.domain.prediction",
    "Question": "foresay.domain.question",
    "Reply": "foresay.domain.reply",
    "Run": "foresay.api.replaying",
    "load_run": "foresay.api.replaying",
    "replay": "foresay.api.replaying",
    "score": "foresay.api.scoring",
    "compare": "foresay.api.scoring",
    "predict": "foresay.api.predicting",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'foresay' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)
