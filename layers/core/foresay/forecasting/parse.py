"""Reading probabilities out of a reply, whatever schema was sent."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from foresay.domain.matching import LENIENT, match_labels
from foresay.domain.text import clip, well_formed
from foresay.domain.trace import LabelDecision
from foresay.llm.replies import Found, find_json

_NAME_KEYS = ("outcome", "market", "label", "name", "option")
_VALUE_KEYS = ("probability", "p", "prob", "value", "p_yes")
_LIST_KEYS = ("outcomes", "markets", "labels")
_PROSE_KEYS = ("rationale", "reasoning", "justification", "explanation")
_ANSWER_KEYS = (
    *("final_probabilities", "final_forecast", "final_answer", "posterior"),
    *("probabilities", "probs", "prediction", "predictions", "forecast", "answer"),
)
_NOT_AN_ANSWER = re.compile(
    r"(?:market.?)?(?:prices?|odds)|market|crowd|priors?|base.?rates?|initial.*", re.IGNORECASE
)
_NOT_OUTCOMES = ("confidence", "each_other", "p_yes")
_NUMERAL = re.compile(r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*(%?)\s*", re.IGNORECASE)
_LINE = re.compile(r"^[-* \t]*([^\n]{1,500}?)[* ]*[:=][* ]*(\d*\.?\d+ ?%?)[* ]*\n", re.MULTILINE)
_MAX_DEPTH = 6

Pair = tuple[str, Any]


@dataclass(frozen=True, slots=True)
class Parsed:
    probabilities: dict[str, float]
    """Only the outcomes that the model really gave."""
    path: str
    repairs: tuple[str, ...] = ()
    labels: tuple[LabelDecision, ...] = ()
    rationale: str = ""
    confidence: float | None = None


def parse_reply(text: str, labels: Sequence[str], *, cut_off: bool = False) -> Parsed:
    """The reading that covers most outcomes; among equals, the last in the text."""
    readings = (reading for found in find_json(text) for reading in _readings(found, labels))
    best = max(readings, key=lambda reading: len(reading.probabilities), default=Parsed({}, "nothing"))
    if not best.probabilities and (lines := _LINE.findall(text[:100_000] + ("" if cut_off else "\n"))):
        return _read_pairs(lines, labels, "lines", ("read label: number lines",), [])
    return best


def _readings(found: Found, labels: Sequence[str]) -> Iterator[Parsed]:
    nodes = list(_nodes(found.value, _MAX_DEPTH))
    objects = [node for node in nodes if isinstance(node, dict)]
    for node in nodes:
        if isinstance(node, dict):
            pairs = [
                (name, value) for name, value in node.items() if name in labels or name not in _NOT_OUTCOMES
            ]
            yield _read_pairs(pairs, labels, "map", found.repairs, objects)
        elif any(isinstance(entry, dict | list) for entry in node):
            numbers = [entry.get("n") for entry in node if isinstance(entry, dict)]
            numbered = dict(enumerate(labels, 0 if 0 in numbers and len(labels) not in numbers else 1))
            pairs = [pair for entry in node if (pair := _pair(entry, numbered))]
            yield _read_pairs(pairs, labels, "list", found.repairs, objects)
    for holder in objects:
        names = own if isinstance(own := _first(holder, _LIST_KEYS), list) else labels
        for bare in map(holder.get, _ANSWER_KEYS):
            if isinstance(bare, list) and len(bare) == len(names) and all(map(_is_nameless, bare)):
                pairs = list(zip(map(str, names), bare, strict=True))
                yield _read_pairs(
                    pairs, labels, "in order", (*found.repairs, "paired a bare list by position"), objects
                )
        if "p_yes" in holder and _first(holder, _NAME_KEYS) not in [*labels][1:]:
            yield _read_pairs([(labels[0], holder["p_yes"])], labels, "p_yes", found.repairs, objects)


def _nodes(value: Any, depth: int) -> Iterator[dict[str, Any] | list[Any]]:
    """Every object and list, those under a key that announces the answer first."""
    if depth and isinstance(value, dict):
        announced = [*filter(value.__contains__, _ANSWER_KEYS)]
        for key in announced:
            yield from _nodes(value[key], depth - 1)
        yield value
        # Later keys first, as a model revises. Echoed prices never stand in for an announced answer.
        echoed = [*filter(_NOT_AN_ANSWER.fullmatch, value)]
        others = [key for key in reversed(value) if key not in announced and key not in echoed]
        for key in others if announced else others + echoed:
            yield from _nodes(value[key], depth - 1)
    elif depth and isinstance(value, list):
        yield value
        for child in value:
            if not (isinstance(child, dict) and len(value) > 1 and any(key in child for key in _VALUE_KEYS)):
                yield from _nodes(child, depth - 1)


def _pair(entry: Any, numbered: Mapping[int, str]) -> Pair | None:
    if isinstance(entry, list):
        return (str(entry[0]), entry[1]) if len(entry) == 2 else None
    if not isinstance(entry, dict):
        return None
    if (name := _first(entry, _NAME_KEYS)) is not None:
        return str(name), _first(entry, _VALUE_KEYS)
    if type(number := entry.get("n")) is int:
        return (numbered[number], _first(entry, _VALUE_KEYS)) if number in numbered else None
    if len(entry) == 1:
        return next(iter(entry.items()))
    names = [
        value
        for key, value in entry.items()
        if isinstance(value, str) and key not in (*_VALUE_KEYS, *_PROSE_KEYS)
    ]
    return (names[0], _first(entry, _VALUE_KEYS)) if len(names) == 1 else None


def _is_nameless(entry: Any) -> bool:
    """Only such entries may be read by their position."""
    return entry.keys() <= set(_VALUE_KEYS) if isinstance(entry, dict) else not isinstance(entry, list)


def _read_pairs(
    pairs: Sequence[Pair],
    labels: Sequence[str],
    path: str,
    repairs: Sequence[str],
    objects: Sequence[dict[str, Any]],
) -> Parsed:
    numbers = {well_formed(name): number for name, value in pairs if (number := _number(value))}
    decisions = match_labels(list(numbers), labels, LENIENT)
    matched = {decision.matched: numbers[decision.written] for decision in decisions if decision.matched}
    probabilities, scaling = _in_range(matched)
    others = _share(objects, "each_other")
    # With a name unmatched or a number dropped, the missing outcomes are not just the ones left out.
    if others is not None and probabilities and len(probabilities) == len(pairs):
        probabilities = dict.fromkeys(labels, others) | probabilities
    prose = next((text for holder in objects if isinstance(text := _first(holder, _PROSE_KEYS), str)), "")
    return Parsed(
        probabilities,
        path,
        (*repairs, *scaling),
        tuple(decision for decision in decisions if decision.how != "exact"),
        clip(well_formed(prose), 4000),
        _share(objects, "confidence"),
    )


def _number(value: Any) -> tuple[float, bool] | None:
    """The number as written, and whether a percent sign followed it."""
    if isinstance(value, dict):
        value = _first(value, _VALUE_KEYS)
    if isinstance(value, str | int | float) and (found := _NUMERAL.fullmatch(str(value))):
        return (float(found[1]), bool(found[2])) if math.isfinite(float(found[1])) else None
    return None


def _in_range(numbers: dict[str, tuple[float, bool]]) -> tuple[dict[str, float], list[str]]:
    bare = [number for number, percent in numbers.values() if not percent]
    repairs = ["read percent signs"] if len(bare) < len(numbers) else []
    # 70 and 30 are percentages; 1.7 beside 0.3 is a mistake.
    all_percent = 2 <= max(bare, default=0) <= 100 and (
        abs(sum(bare) - 100) <= 5
        or 2 * sum(number > 1 for number in bare) > sum(number > 0 for number in bare)
        or not any(0 < number < 1 for number in bare)
    )
    if all_percent:
        repairs.append("read numbers over 1 as percentages")
    scaled = {
        label: round(number / 100, 12) if percent or all_percent else number
        for label, (number, percent) in numbers.items()
    }
    repairs += [
        f"dropped {p:g} for {label!r}: no probability" for label, p in scaled.items() if not 0 <= p <= 1
    ]
    return {label: p for label, p in scaled.items() if 0 <= p <= 1}, repairs


def _share(objects: Sequence[dict[str, Any]], key: str) -> float | None:
    number = next((_number(holder[key]) for holder in objects if key in holder), None)
    return _in_range({key: number})[0].get(key) if number else None


def _first(holder: dict[str, Any], keys: Sequence[str]) -> Any:
    return next((holder[key] for key in keys if key in holder), None)
