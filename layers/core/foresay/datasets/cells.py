"""Reads what people write for a question's outcomes, results and prices, in a table or in JSON."""

import math
import re
from collections.abc import Sequence
from string import ascii_lowercase
from typing import Any

from foresay.datasets.cases import abbreviate, is_either_or, results_of
from foresay.datasets.syntax import is_blank, read_literal, read_probability
from foresay.domain.errors import FieldError, InputError
from foresay.domain.fields import name_key
from foresay.domain.labels import buckets_of, ranges_holding
from foresay.domain.matching import first_outcome, is_yes_no, matching_label, with_other_side
from foresay.domain.phrase import column_flag
from foresay.domain.question import MAX_OUTCOMES, Question, Resolution, Result
from foresay.domain.scale import read_number
from foresay.domain.scale_reading import has_question_word
from foresay.domain.shape import ShapeKind
from foresay.domain.text import normalize

_TIES = ("tie", "tied", "draw")
_RESULTS = (
    dict.fromkeys(("yes", "y", "true", "t", "1", "1.0", "1,0", "1.00", "1,00", "100%"), Result.YES)
    | dict.fromkeys(("no", "n", "false", "f", "0", "0.0", "0,0", "0.00", "0,00", "0%"), Result.NO)
    | dict.fromkeys(("right", "correct", "happened", "won"), Result.YES)
    | dict.fromkeys(("wrong", "incorrect", "lost"), Result.NO)
    # A spreadsheet saves TRUE and FALSE in its user's language.
    | dict.fromkeys(("wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar"), Result.YES)
    | dict.fromkeys(("falsch", "faux", "falso", "onwaar"), Result.NO)
    | dict.fromkeys(
        ("void", "voided", "annulled", "ambiguous", "cancelled", "canceled", "cancel", "mkt", "scalar"),
        Result.VOID,
    )
    # A tie pays half. Metaculus has written -1 for an ambiguous question, and -2 for an annulled one.
    | dict.fromkeys((*_TIES, "push", "0.5", "0,5", "0.50", "0,50", "50%"), Result.VOID)
    | dict.fromkeys(("-1", "-1.0", "-2", "-2.0"), Result.VOID)
)
_CODE = re.compile(r"(?:^|(?<=[\s,;|]))\(?([a-zA-Z]|\d{1,2})\) ")
_STILL_OPEN = ("open", "pending", "unresolved", "unknown", "tbd", "?", "-")


def result_word(text: str) -> Result | None:
    """Return the result that a word such as TRUE, 0.0 or "annulled" stands for, if it is one."""
    return _RESULTS.get(normalize(text))


def is_unresolved(text: str) -> bool:
    """Say whether a result is blank, or is a word such as "pending"."""
    return is_blank(text) or normalize(text) in _STILL_OPEN


def split_list(cell: str) -> list[str]:
    """Split a cell on `|`, or read it as a list if it is written like ["Ash", "Elm"] or (a) Ash, (b) Elm."""
    codes = coded_labels(cell)
    if codes and "|" not in cell:
        return list(codes.values())
    if cell.startswith(('["', "['")) and cell.endswith("]"):
        items = read_literal(cell)
        return [str(item).strip() for item in items] if isinstance(items, list) else [cell]
    return [part.strip() for part in cell.split("|", MAX_OUTCOMES + 1)] if cell else []


def coded_labels(cell: str) -> dict[str, str]:
    """Read labels that are lettered or numbered in order, as in "(a) Ash, (b) Elm", by their codes."""
    if not _CODE.match(cell):
        return {}
    parts = _CODE.split(cell, MAX_OUTCOMES + 1)
    codes, labels = [code.lower() for code in parts[1::2]], [label.strip(" ,;|\n") for label in parts[2::2]]
    in_order = (list(ascii_lowercase[: len(codes)]), [str(number + 1) for number in range(len(codes))])
    return dict(zip(codes, labels, strict=True)) if len(codes) > 1 and codes in in_order else {}


def read_results(written: Sequence[str], question: Question) -> dict[str, Result] | None:
    """Turn the names of the winners into each outcome's result. Returns None if the question is open.

    A single word may instead say that it is open, that it is void, or that `none` of the outcomes won.
    """
    labels = question.labels
    word = written[0] if len(written) == 1 else None
    if word is not None and not matching_label(word, labels):
        if is_unresolved(word):
            return None
        if normalize(word) == "none" and not is_either_or(question):
            return results_of([], labels)
        ties = [label for label in labels if {normalize(label), normalize(word)} <= {*_TIES}]
        met = ties or ranges_met(word, question)
        if met is not None:
            return results_of(met, labels)
        if result_word(word) is Result.VOID:
            return dict.fromkeys(labels, Result.VOID)
    winners = {_winner(name, labels) for name in dict.fromkeys(written)}
    if len(winners) > 1 and is_either_or(question):
        raise FieldError("resolved_outcome", f"{' and '.join(labels)} cannot both win")
    return results_of(winners, labels)


def read_truth(written: Sequence[str], question: Question) -> Resolution | None:
    """Read a question's winners or its value, as a resolution with no dates. It is None if it is open."""
    scale = question.scale
    if not scale:
        results = read_results(written, question)
        return None if results is None else Resolution(results, None)
    if len(written) != 1:
        raise FieldError("resolved_outcome", f"needs one value: {scale.describe()}")
    word = written[0]
    if is_unresolved(word) or (result_word(word) is Result.VOID and word.isalpha()):
        return None if is_unresolved(word) else Resolution({}, None)
    past = {"belowlowerbound": scale.ends[0], "aboveupperbound": scale.ends[1]}.get(name_key(word))
    value = scale.read(word, "resolved_outcome") if past is None else past
    low, high = scale.limits
    if not low <= value <= high or past in (low, high) or math.isinf(value):
        raise FieldError(
            "resolved_outcome",
            f"{word[:40]!r} is out of bounds for {scale.describe()}; if a bound may be"
            " passed, say so with open_low or open_high",
        )
    return Resolution({}, None, value=value, beyond=past is not None)


def ranges_met(written: str, question: Question) -> list[str] | None:
    """Return the outcomes that a value meets, or None unless it is a number and they are ranges."""
    try:
        value = read_number(written, "resolved_outcome")
    except InputError:
        return None
    met = ranges_holding(value, [normalize(label) for label in question.labels])
    if met is None and buckets_of([normalize(label) for label in question.labels]):
        raise FieldError(
            "resolved_outcome",
            f"{written[:40]} is on the edge of two ranges, or between them; name the winner",
        )
    return None if met is None else [question.labels[at] for at in met]


def names_a_result(written: str, labels: Sequence[str]) -> bool:
    """Say whether a word that is not a label still gives a result, or says that there is none yet."""
    result = result_word(written)
    return is_unresolved(written) or result is Result.VOID or (result is not None and is_yes_no(labels))


def _winner(written: str, labels: tuple[str, ...]) -> str:
    label = matching_label(written, labels)
    if not label and is_yes_no(labels):
        label = matching_label(result_word(written) or "", labels)
    if not label:
        problem = f"{written[:80]!r} is not one of the outcomes ({abbreviate(labels, 6)})"
        hint = (
            "separate outcomes with |, as in Ash|Elm|Oak" if looks_unsplit(labels) or "," in written else ""
        )
        if not hint and written[:1].isdigit():
            hint = "if another column holds the result, give " + column_flag("result")
        raise FieldError("resolved_outcome", problem, advice=hint)
    return label


def looks_unsplit(labels: Sequence[str]) -> bool:
    """Say whether a question's only label looks like several, typed with another separator than `|`."""
    return len(labels) == 1 and any(mark in labels[0] for mark in ",;/|\n")


def read_shares(cell: str, question: Question, field: str) -> dict[str, float]:
    """Read a cell that holds the first outcome's price or probability, or every outcome's."""
    labels, parts = question.labels, split_list(cell)
    if is_blank(cell):
        return {}
    if len(parts) == 1:
        return {first_outcome(labels): read_probability(parts[0], field)}
    if len(parts) != len(labels):
        advice = "give the first one's, or all" + (
            "; separate outcomes with |" if looks_unsplit(labels) else ""
        )
        raise FieldError(field, f"has {len(parts)} values for {len(labels)} outcomes", advice=advice)
    pairs = zip(labels, parts, strict=True)
    return {label: read_probability(part, field) for label, part in pairs if not is_blank(part)}


def both_prices(prices: dict[str, float], question: Question) -> dict[str, float]:
    """Complete the price of one of two outcomes with the other's, if exactly one of them wins."""
    is_pair = len(question.labels) == 2 and question.shape.kind is ShapeKind.ONE_WINS
    return with_other_side(prices, question.labels) if is_pair else prices


def with_type_from_result(event: dict[str, Any], result: object) -> dict[str, Any]:
    """Mark an event of no type as Yes or No if that is how it resolved, whatever its title asks."""
    is_word = isinstance(result, bool) or (isinstance(result, str) and result.isalpha())
    # Under "How many…" or "Who…", a 1 or a 0 may be a count or an option's number.
    is_word = is_word or not has_question_word(str(event.get("title")))
    is_yes_or_no = is_word and result_word(str(result)) in (Result.YES, Result.NO)
    return event | {"type": "binary"} if is_yes_or_no and not event.get("type") else event


def is_value_in_ranges(written: str, question: Question) -> bool:
    """Say whether a result is a number that is no label, where the labels are ranges."""
    return not matching_label(written, question.labels) and ranges_met(written, question) is not None
