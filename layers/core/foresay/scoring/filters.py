"""Reads and applies `--where` and `--split`, which keep only the matching questions."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from foresay.domain.errors import FieldError, InputError
from foresay.domain.question import Question
from foresay.domain.text import clip, normalize
from foresay.domain.times import TimeOrDay, read_time

DATES = ("as_of", "close")
FIELDS = ("category", "source", "id", "priced", "split", "target", "location", "horizon", *DATES)
_CHOICES = {"priced": ("true", "false"), "split": ("dev", "test")}
_CONDITION = re.compile(r"\A([^<>=!]*)(!=|<=|>=|=|<|>)(.*)", re.DOTALL)
SPLIT_HELP = "dev or test: two fixed halves of the events, to tune on one and report on the other."
WHERE_HELP = "Keep questions, as in category=Sports, source!=acled or as_of<2026-03-01. May be repeated."
_VALUES_SHOWN = 12


@dataclass(frozen=True, slots=True)
class Condition:
    """One test of a field: `=` or `!=` with any of some values, or a comparison with a date."""

    field: str
    operator: str
    values: frozenset[str] = frozenset()
    when: TimeOrDay | None = None

    def holds(self, question: Question, priced: bool, as_of: datetime | None) -> bool:
        """Return whether a question meets it. One that lacks the date meets only `!=`."""
        if not self.when:
            return self.values.isdisjoint(_values_of(question, priced, self.field)) == (self.operator == "!=")
        at = as_of if self.field == "as_of" else question.closes_at
        if not at:
            return self.operator == "!="
        # A date alone stands for its whole day.
        side = "<" if at < self.when.first else ">" if at > self.when.last else "="
        return side != "=" if self.operator == "!=" else side in self.operator


@dataclass(frozen=True, slots=True)
class Where:
    """The conditions that a question must all meet. With none, it is false and keeps every question."""

    conditions: tuple[Condition, ...] = ()
    typed: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.conditions)

    def __str__(self) -> str:
        return clip(" and ".join(self.typed), 200)

    def keeps(self, question: Question, priced: bool, as_of: datetime | None) -> bool:
        """Return whether a question matches. `priced` says whether it had a price at its cutoff, `as_of`."""
        return all(condition.holds(question, priced, as_of) for condition in self.conditions)

    def may_keep(self, question: Question) -> bool:
        """Return whether a question meets the conditions that do not depend on its cutoff."""
        known = (each for each in self.conditions if each.field not in ("as_of", "priced"))
        return all(condition.holds(question, False, None) for condition in known)

    @property
    def half(self) -> str | None:
        """The half that it keeps, `dev` or `test`, or None if it keeps both."""
        halves = set(_CHOICES["split"])
        for each in self.conditions:
            if each.field == "split":
                halves = halves - each.values if each.operator == "!=" else halves & each.values
        return halves.pop() if len(halves) == 1 else None

    def nothing_matches(self, questions: Iterable[Question]) -> InputError:
        """Build the error for a filter that kept none of `questions`, listing the values that they have."""
        questions = list(questions)
        fields = [condition.field for condition in self.conditions]
        parts = [f"where: no question has {self}"]
        for field in ("category", "source"):
            if field in fields:
                present = sorted({getattr(question, field) for question in questions} - {""})
                shown = ", ".join(clip(value, 60) for value in present[:_VALUES_SHOWN])
                more = ", …" if len(present) > _VALUES_SHOWN else ""
                parts.append(f"{field} is one of {shown}{more}" if present else f"none has a {field}")
        if "close" in fields and not any(question.closes_at for question in questions):
            parts.append("none has a scheduled close, so split them by as_of")
        if any(fields.count(field) > 1 for field in fields if field not in DATES):
            parts.append("every condition must hold, so write alternatives as FIELD=A,B")
        return InputError("; ".join(parts), field="where")


EVERY = Where()


def read_where(typed: str | Sequence[str] | None) -> Where:
    """Parse one or more `FIELD=A,B` conditions, or raise an `InputError` that says what is wrong."""
    texts = (typed,) if isinstance(typed, str) else tuple(typed or ())
    return Where(tuple(map(_condition, texts)), texts)


def with_split(where: str | Sequence[str] | None, split: str | None) -> tuple[str, ...]:
    """Return conditions as they are typed, with the one that `--split` stands for."""
    texts = (where,) if isinstance(where, str) else tuple(where or ())
    if split is not None and normalize(str(split)) not in _CHOICES["split"]:
        raise FieldError("split", f"must be dev or test, not {split!r:.40}")
    return (*texts, f"split={normalize(split)}") if split else texts


def half_of(question: Question) -> str:
    """Return `dev` or `test`. It depends on the event's id or the hub's round, so growth moves none."""
    name = question.group if question.hub_task else question.event_id
    return _CHOICES["split"][hashlib.sha256(f"split {name}".encode(errors="replace")).digest()[0] % 2]


def _condition(text: object) -> Condition:
    found, shown = _CONDITION.fullmatch(str(text)), clip(str(text), 80)
    name, operator, listed = found.groups() if found else ("", "", "")
    field = name.strip().lower()
    values = [value.strip() for value in listed.split(",") if value.strip()]
    if not values:
        raise FieldError("where", f"{shown!r} should be FIELD=A,B, such as category=Sports")
    if field not in FIELDS:
        raise FieldError("where", f"the field of {shown!r} is not one of {', '.join(FIELDS)}")
    if field in DATES:
        return Condition(field, operator, when=read_time(listed.strip(), "where"))
    if operator not in ("=", "!="):
        raise FieldError("where", f"only {' and '.join(DATES)} take {operator}, so not {shown!r}")
    if field in _CHOICES and not set(map(normalize, values)) <= set(_CHOICES[field]):
        either = " or ".join(f"{field}={choice}" for choice in _CHOICES[field])
        raise FieldError("where", f"{shown!r} should be {either}")
    # The whole text is a value too, so that "Science, Technology" can be asked for.
    values.append(listed.strip())
    return Condition(field, operator, frozenset(values if field == "id" else map(normalize, values)))


def _values_of(question: Question, priced: bool, field: str) -> tuple[str, ...]:
    if field == "id":
        return question.id, question.event_id
    if field == "split":
        return (half_of(question),)
    if field == "priced":
        return ("true" if priced else "false",)
    if field in ("target", "location", "horizon"):
        ids = dict(question.hub_task.ids if question.hub_task else ())
        return (normalize(ids.get(field, question.category if field == "target" else "")),)
    return (normalize(getattr(question, field)),)
