"""Reads and applies `--where FIELD=A,B`, which keeps only the matching questions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from foresay.domain.errors import InputError
from foresay.domain.question import Question
from foresay.domain.text import clip, normalize

FIELDS = ("category", "source", "id", "priced")
WHERE_HELP = "Keep questions by FIELD=A,B: category, source, id or priced (true, false). May be repeated."
_VALUES_SHOWN = 12


@dataclass(frozen=True, slots=True)
class Condition:
    """One `FIELD=A,B`. A question meets it if its field has any of the values."""

    field: str
    values: frozenset[str]


@dataclass(frozen=True, slots=True)
class Where:
    """The conditions that a question must all meet. With none, it is false and keeps every question."""

    conditions: tuple[Condition, ...] = ()
    typed: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.conditions)

    def __str__(self) -> str:
        return clip(" and ".join(self.typed), 200)

    def keeps(self, question: Question, priced: bool) -> bool:
        """Return whether a question matches. `priced` says whether it had a price at its cutoff."""
        return all(
            not condition.values.isdisjoint(_values_of(question, priced, condition.field))
            for condition in self.conditions
        )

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
        if len(set(fields)) < len(fields):
            parts.append("every condition must hold, so write alternatives as FIELD=A,B")
        return InputError("; ".join(parts), field="where")


EVERY = Where()


def read_where(typed: str | Sequence[str] | None) -> Where:
    """Parse one or more `FIELD=A,B` conditions, or raise an `InputError` that says what is wrong."""
    texts = (typed,) if isinstance(typed, str) else tuple(typed or ())
    return Where(tuple(map(_condition, texts)), texts)


def _condition(text: object) -> Condition:
    name, _, listed = str(text).partition("=")
    field = normalize(name)
    values = [value.strip() for value in listed.split(",") if value.strip()]
    shown = clip(str(text), 80)
    if not values:
        raise InputError(f"where: {shown!r} should be FIELD=A,B, such as category=Sports", field="where")
    if field not in FIELDS:
        raise InputError(f"where: the field of {shown!r} is not one of {', '.join(FIELDS)}", field="where")
    if field == "priced" and not set(map(normalize, values)) <= {"true", "false"}:
        raise InputError(f"where: {shown!r} should be priced=true or priced=false", field="where")
    # The whole text is a value too, so that "Science, Technology" can be asked for.
    values.append(listed.strip())
    return Condition(field, frozenset(values if field == "id" else map(normalize, values)))


def _values_of(question: Question, priced: bool, field: str) -> tuple[str, ...]:
    if field == "id":
        return question.id, question.event_id
    if field == "priced":
        return ("true" if priced else "false",)
    return (normalize(getattr(question, field)),)
