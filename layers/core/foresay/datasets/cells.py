"""Reads what people write in one cell or JSON value: outcomes, results, prices, numbers and dates."""

import math
import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from string import ascii_lowercase
from typing import Any

from foresay.datasets.cases import abbreviate, is_either_or, results_of
from foresay.datasets.options import NeedsOptionError
from foresay.datasets.syntax import read_literal
from foresay.domain.errors import FieldError, InputError, column_flag, flag
from foresay.domain.labels import buckets_of, ranges_holding
from foresay.domain.names import first_outcome, is_yes_no, matching_label, name_key, with_other_side
from foresay.domain.question import MAX_OUTCOMES, Question, Resolution, Result
from foresay.domain.scale import GROUPED_DIGITS, WRITTEN_NUMBER, read_number
from foresay.domain.scale_reading import has_question_word
from foresay.domain.shape import ShapeKind
from foresay.domain.text import normalize
from foresay.domain.times import DateOrderError, TimeOrDay, read_time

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
_PROBABILITY = re.compile(
    r"\+?\$? ?(\d{1,9}(?:[.,]\d{0,40})?|[.,]\d{1,40})(e[-+]?\d{1,3})? ?(?:([%¢c])|\$)?", re.IGNORECASE
)
DAY_NUMBER = re.compile(r"[2-7]\d{4}(?:[.,]\d{1,20})?", re.ASCII)
"""A date as a spreadsheet counts it."""
_ONE_MARK = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


def is_blank(number: str) -> bool:
    """Say whether a cell is empty or marks a missing number, as "NA" and "nan" do."""
    return normalize(number) in ("", "na", "n/a", "nan", "null", "nat", "<na>")


def read_probability(text: str, field: str = "probability") -> float:
    """Parse a probability written as 0.45, 0,45, 45%, $0.45 or 45¢.

    A bare 45 is refused: if bare numbers could be percentages, 1 would be ambiguous.
    """
    found = _PROBABILITY.fullmatch(normalize(text))
    if found:
        # In binary, 57 / 100 is not the 0.57 that a clean file gives.
        value = Decimal(found[1].replace(",", ".") + (found[2] or "")).scaleb(-2 if found[3] else 0)
        if value <= 1:
            return float(value)
    hint = "if a column holds percentages or cents, put % in its header, or give " + column_flag(
        field, "NAME%"
    )
    problem = f"{text[:40]!r} is not a probability such as 0.45 or 45%"
    raise FieldError(field, problem, advice=hint if found and not found[3] else "")


def result_word(text: str) -> Result | None:
    """Return the result that a word such as TRUE, 0.0 or "annulled" stands for, if it is one."""
    return _RESULTS.get(normalize(text))


def is_unresolved(text: str) -> bool:
    """Say whether a result is blank, or is a word such as "pending"."""
    return is_blank(text) or normalize(text) in _STILL_OPEN


def read_date(text: str, column: str, day_first: bool | None) -> TimeOrDay:
    """Parse a date in a user's file. If its order is unknown, the error names the option that settles it."""
    try:
        return read_time(text, column, day_first)
    except DateOrderError as error:
        advice = "or give " + flag("day_first", "--day-first or --month-first")
        raise NeedsOptionError(str(error), field=column, advice=advice) from None
    except InputError as error:
        if not DAY_NUMBER.fullmatch(text):
            raise
        raise FieldError(column, error.problem, advice="it looks like a spreadsheet's day number") from None


def decimal_mark(texts: Iterable[str]) -> str | None:
    """Return the decimal mark that some written numbers show, or None if they show none or both."""
    marks: set[str] = set()
    for found in filter(None, (WRITTEN_NUMBER.match(normalize(text[:200])) for text in texts)):
        digits = found[2].strip()
        grouped = GROUPED_DIGITS.match(digits)
        if not grouped or grouped.end() < len(digits):
            marks.update(digits[max(digits.rfind(","), digits.rfind(".")) :][:1])
        elif digits.count(grouped[1]) > 1:
            marks.add({",": ".", ".": ","}.get(grouped[1], ""))
    marks &= {",", "."}
    return marks.pop() if len(marks) == 1 else None


def has_unclear_mark(text: str) -> bool:
    """Say whether a number's one mark may be a decimal one or may part its thousands, as in 3,125."""
    found = WRITTEN_NUMBER.match(normalize(text[:200]))
    return bool(found and _ONE_MARK.fullmatch(found[2].strip()))


def with_decimal_point(text: str) -> str:
    """Rewrite such a number from a file that has decimal commas: 3,125 is 3.125, and 1.500 is 1500."""
    return text.replace(".", "").replace(",", ".") if has_unclear_mark(text) else text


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


def is_value_in_ranges(written: str, question: Question) -> bool:
    """Say whether a result is a number that is no label, where the labels are ranges."""
    return not matching_label(written, question.labels) and ranges_met(written, question) is not None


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
