"""Asks a model for the quantiles of a number or a date, and checks their unit and scale."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any

from foresay import Distribution, InputError
from foresay.toolkit import MULTIPLIERS, Priors, Scale, ScaleKind, find_json, schema_of, without_reasoning

PERCENTILES = (1, 5, 10, 25, 50, 75, 90, 95, 99)
QUANTILE_TOKENS = 16 * len(PERCENTILES)
_LEAST_QUANTILES = 3
# An answer this many times too large or too small is taken to be in another unit.
_OTHER_UNIT = 50
_RECENT_VALUES = 8


@dataclass(frozen=True, slots=True)
class StatedBelief:
    """What a reply says of a number or a date. With no distribution, the last repair says why."""

    distribution: Distribution | None
    repairs: tuple[str, ...]
    rationale: str = ""
    confidence: float | None = None


def quantiles_form(scale: Scale) -> tuple[dict[str, Any], str]:
    """Return the fields that hold a reply's quantiles, and the words that ask for them."""
    is_date = scale.kind is ScaleKind.DATE
    entry = schema_of(level={"type": "number"}, value={"type": "string" if is_date else "number"})
    levels = ", ".join(f"{percent / 100:g}" for percent in PERCENTILES)
    spelling = "a date as YYYY-MM-DD" if is_date else "a plain number in the question's own unit"
    how = (
        f'"unit": the unit of your values; "quantiles": one {{"level", "value"}} for each of the levels'
        f" {levels},"
        f" where the result has that chance of being at most the value, which is {spelling}. Leave room for"
        " surprises in the outer levels"
    )
    return {"unit": {"type": "string"}, "quantiles": {"type": "array", "items": entry}}, how


def stand_in_quantiles(priors: Priors, trial: int) -> str:
    """Return a reply for a dry run that passes the checks. The trials disagree, so that each is drawn."""
    scale = priors.question.scale
    assert scale
    known = [*(priors.history.values.values() if priors.history else ()), scale.low, scale.high]
    start = next((value for value in reversed(known[:-2]) if value), None)
    low = start or next((bound for bound in known[-2:] if bound is not None), 2e9)
    if scale.is_bounded and not start:
        values = [scale.value_at(0.2 * step + 0.3 * (trial % 2)) for step in (1, 2, 3)]
    else:
        values = [low + (abs(low) or 1) * 0.01 * (step - 1) * (1 + 3 * (trial % 2)) for step in (0, 1, 2)]
    return json.dumps({"quantiles": dict(zip((0.1, 0.5, 0.9), map(scale.written, values), strict=True))})


def read_quantiles(text: str, priors: Priors) -> StatedBelief:
    """Read the last set of quantiles in a reply, and put it in the question's unit."""
    scale = priors.question.scale
    assert scale
    found = [each for each in find_json(without_reasoning(text)) if _pairs(each.value)]
    if not found:
        return StatedBelief(None, ("the reply held no quantiles",))
    reply, repairs = found[-1].value, list(found[-1].repairs)
    factor = _factor(str(reply.get("unit") or ""), scale)
    if factor != 1:
        repairs.append(f"multiplied by {factor:g}, since the reply is in {reply['unit']!r:.60}")
    try:
        pairs = {Scale().read(str(level).lstrip("pP"), "level"): value for level, value in _pairs(reply)}
        whole = 100 if max(pairs) > 1 else 1
        belief = Distribution({level / whole: scale.read(v, "value") * factor for level, v in pairs.items()})
    except InputError as error:
        return StatedBelief(None, (*repairs, str(error)))
    problem = _problem(belief, scale, list(priors.history.values.values()) if priors.history else [])
    if problem:
        return StatedBelief(None, (*repairs, problem))
    if belief.was_crossed:
        repairs.append("sorted quantiles that crossed")
    rationale, confidence = reply.get("rationale") or reply.get("reasoning"), reply.get("confidence")
    is_share = isinstance(confidence, int | float) and 0 <= confidence <= 1
    return StatedBelief(belief, tuple(repairs), str(rationale or ""), float(confidence) if is_share else None)


def _pairs(reply: Any) -> list[tuple[Any, Any]]:
    """Return the levels and values in a reply, which may give them as a list or by level."""
    given = reply.get("quantiles") or reply.get("percentiles") if isinstance(reply, Mapping) else None
    if isinstance(given, Mapping):
        return list(given.items())
    entries = [entry for entry in given if isinstance(entry, Mapping)] if isinstance(given, list) else []
    return [
        (
            next((entry[key] for key in ("level", "quantile", "percentile") if key in entry), None),
            entry["value"],
        )
        for entry in entries
        if "value" in entry
    ]


def _factor(stated: str, scale: Scale) -> float:
    """Return what turns the unit that a reply states into the question's, as "millions" into "thousands"."""

    def size(unit: str) -> float:
        return next((size for word, size in MULTIPLIERS.items() if word[1:] and word in unit.lower()), 1)

    # A question with no unit of its own may name one in its title, and "M$" may well be millions.
    is_comparable = size(scale.unit) > 1 or min(map(len, scale.unit.strip("$ ").split()), default=0) > 2
    return size(stated) / size(scale.unit) if size(stated) > 1 and is_comparable else 1


def _problem(belief: Distribution, scale: Scale, history: Sequence[float]) -> str:
    """Say why some quantiles cannot be what was asked for, or return ""."""
    if len(belief.levels) < _LEAST_QUANTILES or not belief.levels[0] < 0.5 < belief.levels[-1]:
        return "too few quantiles, or none on one side of the median"
    least, most = belief.values[0], belief.values[-1]
    if most < scale.limits[0] or least > scale.limits[1]:
        return f"every value is out of bounds, where it asks for {scale.describe()}"
    if scale.kind is ScaleKind.DATE:
        return ""
    recent = median(map(abs, history[-_RECENT_VALUES:])) if history else 0
    low, high = (recent, recent) if recent else scale.ends
    largest, smallest = max(abs(least), abs(most)), 0 if least <= 0 <= most else min(abs(least), abs(most))
    is_tiny = largest * _OTHER_UNIT < low or (
        0 < largest * _OTHER_UNIT**3 < high < float("inf") and not scale.log
    )
    if is_tiny or smallest > _OTHER_UNIT * max(abs(low), abs(high)):
        return "the values seem to be in another unit: they are far from the question's range or history"
    return ""
