"""Reads probabilities out of a model's reply, even when the reply ignores the requested schema."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import islice
from typing import Any

from foresay.toolkit import (
    LENIENT,
    STATABLE,
    FoundJson,
    LabelDecision,
    ShapeKind,
    clip,
    find_json,
    first_outcome,
    match_labels,
    well_formed,
    without_reasoning,
)

SEVERAL, NONE = "several_can_be_true", "none_can_be_true"
"""The keys under which a reply states the shape that the model believes."""
SAME_FOR_EVERY_DATE = "took one answer for every date"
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
_QUOTED_HEADING = re.compile(
    r"^(?!.*\b(?:I|my|our|final)\b).*\b(?:markets?|crowd|priors?|base.?rates?)\b[^.]{0,60}:[\s*]{0,9}$",
    re.IGNORECASE,
)
_NOT_OUTCOMES = ("confidence", "each_other", "p_yes")
_DATE_KEYS = ("date", "resolution_date", "horizon")
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_NUMERAL = re.compile(r"([-+]?(?:\d++(?:\.\d*+)?|\.\d++)(?:e[-+]?\d++)?)\s*+(%?)", re.IGNORECASE)
_CHANCE_IN_PROSE = re.compile(
    r"(?<![\w.$])(?:\d{1,3}(?:\.\d{1,9})?\s?(?:%|per\s?cent)|0?\.\d{1,9}\b(?!\s?%))", re.IGNORECASE
)
_MAX_DEPTH = 6
_MAX_READINGS = 200
_MAX_LINE_CHARS = 100_000

Pair = tuple[str, Any]


@dataclass(frozen=True, slots=True)
class Parsed:
    """What was read from a reply. `path` names the form it was in, and `repairs` what had to be fixed."""

    probabilities: dict[str, float]
    """The probabilities by label, for only those outcomes that the model gave."""
    path: str
    repairs: tuple[str, ...] = ()
    labels: tuple[LabelDecision, ...] = ()
    rationale: str = ""
    confidence: float | None = None
    shape: ShapeKind | None = None
    """The shape that the model stated, if it stated one."""


_MAY_BE_QUOTED = Parsed({}, "nothing", ("ignored numbers that it may only quote, since others follow them",))


def parse_reply(
    text: str, labels: Sequence[str], *, cut_off: bool = False, day: date | None = None
) -> Parsed:
    """Read a reply's probabilities from its JSON or, failing that, from "label: number" lines.

    Of several possible readings, the one that covers the most outcomes wins, and then the last in the text.
    `cut_off` says that the reply hit its token limit, so an unfinished last line is ignored. `day` picks one
    answer out of a reply that was asked for several dates.

    Numbers that the reply may only be quoting give nothing: a wrong reading is worse than a failure.
    """
    answer = without_reasoning(text)
    parsed = _from_json(list(find_json(answer)), labels, day)
    if not parsed.probabilities and parsed is not _MAY_BE_QUOTED:
        parsed = _from_lines(answer, labels, cut_off, day) or parsed
    if answer != text:
        parsed = replace(parsed, repairs=("ignored the model's reasoning", *parsed.repairs))
    return parsed


def _from_json(values: Sequence[FoundJson], labels: Sequence[str], day: date | None) -> Parsed:
    """Return the best reading of a reply's JSON values, with the rationale and the rest from beside it."""
    answers = [(found, found) for found in values]
    if day:
        dated = [(found, when, part) for found in values for when, part in _dated_parts(found.value)]
        if dated:
            answers = [(found, replace(found, value=part)) for found, when, part in dated if when == str(day)]
        else:
            answers = [(one, replace(one, repairs=(*one.repairs, SAME_FOR_EVERY_DATE))) for one in values]
    readings = ((whole, reading) for whole, part in answers for reading in _readings(part, labels))
    best, source = Parsed({}, "nothing"), None
    for whole, reading in islice(readings, _MAX_READINGS):
        if source is None or len(reading.probabilities) > len(best.probabilities):
            best, source = reading, whole
        if len(best.probabilities) == len(labels):
            break
    objects = _objects(source.value) if source else []
    is_announced = any(key in holder for holder in objects for key in (*_ANSWER_KEYS, "p_yes", "horizons"))
    if source and not is_announced and _states_another(source.after, best):
        return _MAY_BE_QUOTED
    rationales = (_first(holder, _PROSE_KEYS) for holder in objects)
    return replace(
        best,
        rationale=clip(well_formed(next((text for text in rationales if isinstance(text, str)), "")), 4000),
        confidence=_probability_at(objects, "confidence"),
        shape=next(filter(None, map(_stated_shape, objects)), None),
    )


def _from_lines(text: str, labels: Sequence[str], cut_off: bool, day: date | None) -> Parsed | None:
    """Read lines such as "- **Ash**: 70%", or "2026-03-22: 0.7" if a date is wanted."""
    lines = (text if cut_off else text + "\n")[:_MAX_LINE_CHARS].split("\n")[:-1]
    pairs, last, is_quoting = [], 0, False
    for number, line in enumerate(lines):
        at = max(line.rfind(":"), line.rfind("="))
        name, value = line[:at].lstrip("-* \t").rstrip("* "), line[at + 1 :].strip("* \r")
        if not (at > 0 and _number(value)):
            # A heading such as "Market prices:" or "My forecast:" says whose numbers follow.
            is_quoting = bool(_QUOTED_HEADING.search(line[-200:])) if line.strip() else is_quoting
        elif not is_quoting and (name in labels or name.lower() != "confidence"):
            pairs.append((name, value))
            last = number if match_labels([name], labels, LENIENT)[0].matched else last
    repairs: tuple[str, ...] = ("read label: number lines",)
    if day:
        own = [(first_outcome(labels), value) for name, value in pairs if name == str(day)]
        if own:
            return _read_pairs(own, labels, "p_yes", repairs)
        if len(dict(pairs)) < len(pairs):
            return None  # A label is given for several dates, and nothing says which is which.
        repairs += (SAME_FOR_EVERY_DATE,)
    if not pairs:
        return None
    parsed = _read_pairs(pairs, labels, "lines", repairs)
    after = [line for line in lines[last + 1 :] if not line.lstrip("-* \t").lower().startswith("confidence")]
    return _MAY_BE_QUOTED if _states_another("\n".join(after), parsed) else parsed


def _states_another(prose: str, reading: Parsed) -> bool:
    """Return whether the prose after a reading holds a chance that is not in it, and may be the answer."""
    for written in _CHANCE_IN_PROSE.findall(prose):
        found = _NUMERAL.match(written)
        assert found
        chance = float(found[1]) / (1 if found[1] == written else 100)
        if not any(
            math.isclose(chance, p) or math.isclose(chance, 1 - p) for p in reading.probabilities.values()
        ):
            return bool(reading.probabilities)
    return False


def _dated_parts(value: Any) -> Iterator[tuple[str, Any]]:
    """Yield each date that a JSON value answers for, with that answer."""
    for holder in _objects(value, entries=True):
        named = _DAY.match(str(_first(holder, _DATE_KEYS)))
        keyed = [(key[:10], holder[key]) for key in holder if _DAY.match(key)]
        for when, part in [(named[0], holder)] if named else keyed:
            # One number for a date is the first outcome's.
            single = _first(part, (*_VALUE_KEYS, "forecast")) if isinstance(part, dict) else part
            names_an_outcome = isinstance(part, dict) and _first(part, _NAME_KEYS) is not None
            yield when, {"p_yes": single} if _number(single) and not names_an_outcome else part


def _stated_shape(holder: dict[str, Any]) -> ShapeKind | None:
    """Return the shape that an object states, by its two answers or by name."""
    several, none = (str(holder.get(key)).lower() for key in (SEVERAL, NONE))
    if several == "true":
        return ShapeKind.INDEPENDENT
    if several == "false":
        return ShapeKind.ONE_WINS if none == "false" else ShapeKind.AT_MOST
    return ShapeKind(holder["shape"]) if holder.get("shape") in STATABLE else None


def _readings(found: FoundJson, labels: Sequence[str]) -> Iterator[Parsed]:
    """Yield every way in which one JSON value can be read as a forecast."""
    objects, first = _objects(found.value), first_outcome(labels)
    others = _probability_at(objects, "each_other")
    for node in _nodes(found.value, _MAX_DEPTH):
        if isinstance(node, dict):
            pairs = [(key, node[key]) for key in node if key not in _NOT_OUTCOMES or key in labels]
            yield _read_pairs(pairs, labels, "map", found.repairs, others)
        elif any(isinstance(entry, dict | list) for entry in node):
            numbers = [entry.get("n") for entry in node if isinstance(entry, dict)]
            numbered = dict(enumerate(labels, 0 if 0 in numbers and len(labels) not in numbers else 1))
            pairs = list(filter(None, (_pair(entry, numbered) for entry in node)))
            yield _read_pairs(pairs, labels, "list", found.repairs, others)
    for holder in objects:
        listed = _first(holder, _LIST_KEYS)
        names = listed if isinstance(listed, list) else labels
        for bare in map(holder.get, _ANSWER_KEYS):
            if isinstance(bare, list) and len(bare) == len(names) and all(map(_is_nameless, bare)):
                pairs = list(zip(map(str, names), bare, strict=True))
                repairs = (*found.repairs, "paired a bare list by position")
                yield _read_pairs(pairs, labels, "in order", repairs, others)
        name = _first(holder, _NAME_KEYS)
        if "p_yes" in holder and (name == first or name not in list(labels)):
            yield _read_pairs([(first, holder["p_yes"])], labels, "p_yes", found.repairs, others)


def _objects(value: Any, *, entries: bool = False) -> list[dict[str, Any]]:
    """Return every nested object. With `entries`, that includes those of a list of probabilities."""
    nodes = list(_nodes(value, _MAX_DEPTH))
    listed = [entry for node in nodes if entries and isinstance(node, list) for entry in node]
    return [node for node in (*listed, *nodes) if isinstance(node, dict)]


def _nodes(value: Any, depth: int) -> Iterator[dict[str, Any] | list[Any]]:
    """Yield every nested object and list, starting with those under a key such as "probabilities"."""
    if depth and isinstance(value, dict):
        announced = [*filter(value.__contains__, _ANSWER_KEYS)]
        for key in announced:
            yield from _nodes(value[key], depth - 1)
        yield value
        # Later keys come first, since models revise. Echoed prices are never the answer.
        for key in reversed(value):
            if key not in announced and not _NOT_AN_ANSWER.fullmatch(key):
                yield from _nodes(value[key], depth - 1)
    elif depth and isinstance(value, list):
        yield value
        for child in value:
            if not (isinstance(child, dict) and len(value) > 1 and any(key in child for key in _VALUE_KEYS)):
                yield from _nodes(child, depth - 1)


def _pair(entry: Any, numbered: Mapping[int, str]) -> Pair | None:
    """Read one list entry as an outcome's name and its value, or return None."""
    if isinstance(entry, list):
        return (str(entry[0]), entry[1]) if len(entry) == 2 else None
    if not isinstance(entry, dict):
        return None
    name, number = _first(entry, _NAME_KEYS), entry.get("n")
    if name is not None:
        return str(name), _first(entry, _VALUE_KEYS)
    if type(number) is int:
        return numbered.get(number, f"outcome number {number}"), _first(entry, _VALUE_KEYS)
    if len(entry) == 1:
        return next(iter(entry.items()))
    other_values = (value for key, value in entry.items() if key not in (*_VALUE_KEYS, *_PROSE_KEYS))
    names = [value for value in other_values if isinstance(value, str)]
    return (names[0], _first(entry, _VALUE_KEYS)) if len(names) == 1 else None


def _is_nameless(entry: Any) -> bool:
    """Return whether a list entry names no outcome, so that it may be matched by its position."""
    return entry.keys() <= set(_VALUE_KEYS) if isinstance(entry, dict) else not isinstance(entry, list)


def _read_pairs(
    pairs: Sequence[Pair],
    labels: Sequence[str],
    path: str,
    repairs: Sequence[str],
    others: float | None = None,
) -> Parsed:
    """Match (name, value) pairs to the outcomes. `others` is the probability of each one left out."""
    read = [(well_formed(name), _number(value)) for name, value in pairs]
    numbers = {name: number for name, number in read if number}
    if any(number and number != numbers[name] for name, number in read):
        repairs = (*repairs, "took the last of an outcome's several numbers")
    decisions = match_labels(list(numbers), labels, LENIENT)
    matched = {decision.matched: numbers[decision.written] for decision in decisions if decision.matched}
    probabilities, scaling = _as_probabilities(matched)
    # With a name unmatched or a number dropped, the missing outcomes are not just the ones left out.
    if others is not None and probabilities and len(probabilities) == len(pairs):
        probabilities = dict.fromkeys(labels, others) | probabilities
    inexact = tuple(decision for decision in decisions if decision.how != "exact")
    return Parsed(probabilities, path, (*repairs, *scaling), inexact)


def _number(value: Any) -> tuple[float, bool] | None:
    """Return a value's number and whether a percent sign followed it, or None if it is not a number."""
    if isinstance(value, dict):
        value = _first(value, _VALUE_KEYS)
    found = _NUMERAL.fullmatch(str(value).strip()) if isinstance(value, str | int | float) else None
    return (float(found[1]), bool(found[2])) if found and math.isfinite(float(found[1])) else None


def _as_probabilities(numbers: dict[str, tuple[float, bool]]) -> tuple[dict[str, float], list[str]]:
    """Convert percentages and drop numbers outside [0, 1]. Returns the rest and notes on what changed."""
    bare = [number for number, percent in numbers.values() if not percent]
    repairs = ["read percent signs"] if len(bare) < len(numbers) else []
    # 70 and 30 are percentages; 1.7 beside 0.3 is a mistake.
    sums_to_100 = abs(sum(bare) - 100) <= 5
    mostly_over_1 = 2 * sum(number > 1 for number in bare) > sum(number > 0 for number in bare)
    no_fractions = not any(0 < number < 1 for number in bare)
    all_percent = 2 <= max(bare, default=0) <= 100 and (sums_to_100 or mostly_over_1 or no_fractions)
    if all_percent:
        repairs.append("read numbers over 1 as percentages")
    scaled = {
        label: round(number / 100, 12) if percent or all_percent else number
        for label, (number, percent) in numbers.items()
    }
    dropped = [(label, p) for label, p in scaled.items() if not 0 <= p <= 1]
    repairs += [f"dropped {p:g} for {name!r}: no probability" for name, p in dropped]
    return {label: p for label, p in scaled.items() if 0 <= p <= 1}, repairs


def _probability_at(objects: Sequence[dict[str, Any]], key: str) -> float | None:
    """Return the first value under `key` as a probability, or None."""
    number = next((_number(holder[key]) for holder in objects if key in holder), None)
    return _as_probabilities({key: number})[0].get(key) if number else None


def _first(holder: dict[str, Any], keys: Sequence[str]) -> Any:
    return next((holder[key] for key in keys if key in holder), None)
