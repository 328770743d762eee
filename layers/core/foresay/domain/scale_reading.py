"""Tells from an event's keys and title whether it asks for a number or a date, and reads its scale."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any

from foresay.domain.errors import FieldError, InputError
from foresay.domain.names import match_keys, name_key
from foresay.domain.scale import Scale, ScaleKind, read_number
from foresay.domain.series import PastValues
from foresay.domain.text import clip, normalize, well_formed
from foresay.domain.times import MONTHS, read_time

SCALE_FIELDS = ("min", "max", "open_low", "open_high", "log", "unit")
SCALE_KEYS = ("scaling", "zero_point", "inbound_outcome_count")
"""Metaculus's own keys, beside those that are other names for ours."""
MAX_HISTORY = 20_000
_MAX_BUCKETS = 2000
_KINDS = (
    dict.fromkeys(("numeric", "numerical", "number", "continuous", "scalar"), ScaleKind.NUMERIC)
    | dict.fromkeys(("discrete", "integer", "count"), ScaleKind.DISCRETE)
    | dict.fromkeys(("date", "datetime"), ScaleKind.DATE)
)
_FLAGS = dict.fromkeys(("true", "yes", "y", "1", "1.0", "open", "log"), True) | dict.fromkeys(
    ("false", "no", "n", "0", "0.0", "closed", "linear", "", "none", "nan"), False
)
# A title may begin with a number, a topic or a time: "Q3. ", "The cup: " or "In March, ".
_LEAD_IN = r"q?\d{1,3}[.)] |[^:?]{1,80}: |(?:by|in|on|at|as of|after|before|during)\b[^?]{1,60}?, "
_OPENING = rf"\A(?:{_LEAD_IN})?(?:(?:by|in|on|at|for|to) )?"
# A threshold makes a title a claim, as in "Number of cases exceeds 100".
_THRESHOLD = (
    r"[<>]|\b(?:above|below|over|under|than|least|exceeds?|reach(?:es)?|hits?|tops|rises|falls|doubles)\b"
)
_COUNT = rf"\A(?:the )?(?:total )?number of\b(?!.*(?:{_THRESHOLD}))"
# "How to Train Your Dragon tops the chart" and "When it rains, the ferry stops" ask nothing.
_WHEN = r"when\b(?= (?:will|would|does|do|did|is|was|can)\b|.*\?)"
_QUESTION_WORD = re.compile(rf"{_OPENING}(?:(?:who|which|what|where|how(?! to ))\b|{_WHEN})|{_COUNT}")
_WORD_OF_A_DATE = (
    rf"(?:(?:{'|'.join(MONTHS)})[a-z]{{0,6}}|q[1-4]|\d\d?(?:st|nd|rd|th)?|20\d\d|the|end|of|in|on|for)"
)
# "Winner of the cup", "Next prime minister", or "Bitcoin price on 1 June" with nothing but a date after it.
_BARE_SUBJECT = re.compile(
    r"(?:(?:the )?winner of [^?]{1,80}"
    r"|[^?]{0,80}\b(?:20\d\d|[ivxl]{1,8}|election|primary|cup|race|championship|league|prize|award) winner"
    r"|next(?: \S{1,30}){0,2} (?:minister|president|pope|leader|chair|ceo|manager|coach|mayor|chancellor)"
    r"|(?:\S{1,30} ){0,2}(?:price|cpi|gdp|turnout|temperature)(?: in(?: [a-z]{1,20}){1,2})?"
    rf" (?:in|on|at|for)(?: {_WORD_OF_A_DATE},?){{1,6}})\??"
)
_CLAIM = re.compile(rf"{_THRESHOLD}|\b(?:will|is|be|to|record|new|from|negative|lower|higher)\b")
# "When the vote is held, will it pass?"
_YES_OR_NO_CLAUSE = re.compile(r"[,:?] (?:will|does|did|is|was|can)\b")
_YES_OR_NO_TITLE = re.compile(r"\A(?:will|does|did|is|are|was|were|has|can)\b")
_DATE = re.compile(rf"{_OPENING}(?:when\b|(?:what|which) (?:date|day)\b(?! of the week))")
_AMOUNT = re.compile(rf"{_OPENING}how (?:many|much|long|high|low|large|big|far|old|hot|cold)\b|{_COUNT}")
_MEASURE = re.compile(
    r"\b(?:price|rate|number|value|level|percent|percentage|share|total|index|cpi|gdp|inflation|yield|margin"
    r"|temperature|revenue|count|amount|turnout|unemployment|rating|cap|volume|sales|cost|growth)\b"
)


def is_open_ended(title: str) -> bool:
    """Say whether a title asks who, which, how many or the like, so that Yes and No cannot answer it."""
    text = normalize(title[:500])
    if _YES_OR_NO_TITLE.match(text) or _YES_OR_NO_CLAUSE.search(text):
        return False
    return has_question_word(title) or bool(_BARE_SUBJECT.fullmatch(text) and not _CLAIM.search(text))


def has_question_word(title: str) -> bool:
    """Say whether a title opens with who, which, how many or the like. The WHO is no such word."""
    text = title[:500] if title.isupper() else title[:500].replace("WHO", "-")
    return bool(_QUESTION_WORD.match(normalize(text)))


def kind_in_title(title: str) -> ScaleKind | None:
    """Return what an open-ended title plainly asks for, if that is a number or a date."""
    text = normalize(title[:500])
    if _DATE.match(text):
        return ScaleKind.DATE
    asks_what = re.match(rf"{_OPENING}what\b", text) and _MEASURE.search(text)
    return ScaleKind.NUMERIC if asks_what or _AMOUNT.match(text) else None


def stated_kind(event: Mapping[str, Any]) -> ScaleKind | None:
    """Return the kind of scale that an event's type names or, with no type, that its bounds or unit imply."""
    if event.get("type"):
        return _KINDS.get(name_key(str(event["type"])))
    given = _scale_fields(event)
    if not given or _YES_OR_NO_TITLE.match(normalize(str(event["title"])[:20])):
        return None
    for bound in (given[field] for field in ("min", "max") if isinstance(given.get(field), str)):
        try:
            read_number(bound, "min")
        except InputError:
            with suppress(InputError):
                read_time(bound)
                return ScaleKind.DATE
    return ScaleKind.NUMERIC if given.keys() & {"min", "max", "unit"} else None


def read_scale(event: Mapping[str, Any], kind: ScaleKind) -> Scale:
    """Read an event's bounds, axis and unit, under our names or Metaculus's."""
    given, flat = _scale_fields(event), _with_scaling(event)
    plain = Scale(kind, unit=clip(well_formed(str(given.get("unit", ""))).strip(), 100))
    low, high = (plain.read(given[field], field) if field in given else None for field in ("min", "max"))
    step, buckets = float(kind is ScaleKind.DISCRETE), plain.buckets
    if flat.get("inbound_outcome_count"):
        buckets = round(Scale().read(flat["inbound_outcome_count"], "inbound_outcome_count"))
        if not 1 <= buckets <= _MAX_BUCKETS:
            raise FieldError("inbound_outcome_count", f"must be 1 to {_MAX_BUCKETS:,}")
    if step and low is not None and high is not None:
        if flat.get("inbound_outcome_count"):
            # Metaculus's bounds lie half a step outside the first and last values.
            step = (high - low) / buckets
            low, high = low + step / 2, high - step / 2
        elif high - low < _MAX_BUCKETS:
            buckets = round(high - low) + 1
    zero = None if flat.get("zero_point") in (None, "") else plain.read(flat["zero_point"], "zero_point")
    open_low, open_high, log = (_flag(given.get(field, ""), field) for field in SCALE_FIELDS[2:5])
    return Scale(
        kind, low, high, open_low, open_high, log or zero is not None, plain.unit, zero or 0.0, step, buckets
    )


def read_history(written: object, scale: Scale, at: datetime | None) -> PastValues:
    """Read the past values that came with a question, as an object of numbers by date."""
    if not isinstance(written, Mapping) or len(written) > MAX_HISTORY or scale.kind is ScaleKind.DATE:
        raise FieldError(
            "history", f'a question about a number takes up to {MAX_HISTORY:,}, as {{"2026-01-31": 3.1}}'
        )
    points = {
        read_time(str(day), "history").first.date(): scale.read(value, "history")
        for day, value in written.items()
        if value is not None
    }
    days = tuple(sorted(points))
    return PastValues("history", days, tuple(points[day] for day in days), at)


def _with_scaling(event: Mapping[str, Any]) -> Mapping[str, Any]:
    scaling = event.get("scaling")
    return (
        {**event, **{k: v for k, v in scaling.items() if v is not None}}
        if isinstance(scaling, Mapping)
        else event
    )


def _scale_fields(event: Mapping[str, Any]) -> dict[str, Any]:
    flat = _with_scaling(event)
    return {field: flat[key] for field, key in match_keys(flat, SCALE_FIELDS, {}).items()}


def _flag(written: object, field: str) -> bool:
    flag = _FLAGS.get(normalize(str(written)))
    if flag is None:
        raise FieldError(field, f"{written!r:.40} is not true or false")
    return flag
