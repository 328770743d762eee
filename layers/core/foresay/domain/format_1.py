"""Reads variants as the first release stored them, and keeps their hashes, which stored forecasts carry."""

from typing import Any

# That release stored these settings of `panel` in every variant, whatever its forecaster.
_PANEL_DEFAULTS = {
    "binary_model": None,
    "fallback_model": None,
    "trials": 1,
    "adaptive": False,
    "pool": "logit",
    "reply": "outcomes",
    "planner": False,
    "critic": False,
    "planner_model": None,
    "role_play": False,
}
_METHODS = ("baseline", "market", "uniform")


def upgraded_variant(stored: dict[str, Any]) -> dict[str, Any]:
    """Return a stored variant's settings with its `method`, if it has one, as its forecaster."""
    if stored.get("method") not in ("model", *_METHODS):
        return stored
    settings = {name: value for name, value in stored.items() if (name, value) not in _PANEL_DEFAULTS.items()}
    method = settings.pop("method")
    return settings | {"forecaster": settings.get("forecaster") or ("panel" if method == "model" else method)}


def as_first_hashed(settings: dict[str, Any]) -> dict[str, Any]:
    """Return settings under the names by which they have always been hashed."""
    if settings.get("forecaster") not in _METHODS:
        return settings
    return {"method" if name == "forecaster" else name: value for name, value in settings.items()}
