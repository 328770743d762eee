"""Finding the question, and the outcomes, that a forecast speaks of."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Generic, Protocol, TypeVar

from foresay.domain.errors import InputError
from foresay.domain.forecast import Forecast
from foresay.domain.matching import ALREADY_MATCHED, AMBIGUOUS, NO_SUCH_OUTCOME, match_labels, matching_label
from foresay.domain.question import YES_NO, Question
from foresay.domain.shape import ShapeKind
from foresay.domain.text import clip, normalize
from foresay.domain.times import iso

_PROBLEMS = {
    AMBIGUOUS: "fits several outcomes, or is given twice ({})",
    ALREADY_MATCHED: "is given twice",
    NO_SUCH_OUTCOME: "is not an outcome ({})",
}


class Snapshot(Protocol):
    @property
    def snapshot_at(self) -> datetime | None: ...


S = TypeVar("S", bound=Snapshot)


class Snapshots(Generic[S]):
    """Cases or rows by question id, and by time only where an id has several."""

    def __init__(self, entries: Iterable[tuple[str, S]]) -> None:
        self.by_id: dict[str, dict[datetime | None, S]] = {}
        for question_id, entry in entries:
            self.by_id.setdefault(question_id, {}).setdefault(entry.snapshot_at, entry)

    def find(self, forecast: Forecast) -> S | None:
        snapshots = self.by_id.get(forecast.id)
        if snapshots is None:
            return None
        if len(snapshots) == 1:
            return next(iter(snapshots.values()))
        if forecast.as_of is None:
            problem = f"this question has {len(snapshots)} snapshots, so the forecast needs an as_of"
            raise refusal(forecast, problem, "as_of")
        return snapshots.get(forecast.as_of)


def refusal(forecast: Forecast, problem: str, field: str) -> InputError:
    when = f" as of {iso(forecast.as_of)}" if forecast.as_of else ""
    return InputError(f"forecast {clip(forecast.id, 120)!r}{when}: {problem}", field=field)


def require_probabilities(forecast: Forecast) -> None:
    if not forecast.probabilities and forecast.p_yes is None:
        raise refusal(forecast, "has neither probabilities nor p_yes", "probabilities")
    for value in (*forecast.probabilities.values(), forecast.p_yes or 0):
        if not 0 <= value <= 1:
            raise refusal(forecast, f"the probability {value} is outside [0, 1]", "probabilities")


def probabilities_by_label(forecast: Forecast, labels: Sequence[str]) -> Mapping[str, float]:
    """Its probabilities under the question's own spelling. Outcomes that it leaves out are absent."""
    if forecast.probabilities.keys() <= set(labels):
        return forecast.probabilities
    matched: dict[str, float] = {}
    for decision in match_labels(list(forecast.probabilities), labels):
        if decision.matched is None:
            problem = _PROBLEMS[decision.how].format(clip(", ".join(map(repr, labels)), 200))
            name = matching_label(decision.written, labels) or decision.written
            raise refusal(forecast, f"{clip(name, 120)!r} {problem}", "probabilities")
        matched[decision.matched] = forecast.probabilities[decision.written]
    return matched


def own_labels(forecast: Forecast | None) -> tuple[str, ...]:
    """All there is to go by against an actuals file. Yes is first wherever the file put it."""
    labels = tuple(forecast.probabilities if forecast else ())
    return YES_NO if {normalize(label) for label in labels} <= {"yes", "no"} else labels


def with_other_side(given: Mapping[str, float], labels: Sequence[str]) -> Mapping[str, float]:
    """For a two-way question, where either side implies the other."""
    if len(given) != 1:
        return given
    [probability] = given.values()
    return {label: given.get(label, 1 - probability) for label in labels}


def is_two_way(question: Question) -> bool:
    """Whether one side's probability implies the other's."""
    return len(question.labels) == 2 and question.shape.kind is ShapeKind.ONE_WINS
