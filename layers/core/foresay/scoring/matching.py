"""Match a forecast to its question, and its labels to that question's outcomes."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Generic, Protocol, TypeVar

from foresay.domain.errors import InputError
from foresay.domain.forecast import Forecast, Status
from foresay.domain.matching import ALREADY_MATCHED, AMBIGUOUS, NO_SUCH_OUTCOME, match_labels, matching_label
from foresay.domain.question import YES_NO, Question
from foresay.domain.scale import ScaleKind
from foresay.domain.text import clip, normalize
from foresay.domain.times import iso

_PROBLEMS = {
    AMBIGUOUS: "fits several outcomes, or is given twice ({})",
    ALREADY_MATCHED: "is given twice",
    NO_SUCH_OUTCOME: "is not an outcome ({})",
}


class Snapshot(Protocol):
    """A question as it stood at one time: a dataset's case or a graded row."""

    @property
    def snapshot_at(self) -> datetime | None: ...


S = TypeVar("S", bound=Snapshot)


class SnapshotIndex(Generic[S]):
    """An index of cases or rows, by question id and then by snapshot time."""

    def __init__(self, entries: Iterable[tuple[str, S]]) -> None:
        self.by_id: dict[str, dict[datetime | None, S]] = {}
        for question_id, entry in entries:
            self.by_id.setdefault(question_id, {}).setdefault(entry.snapshot_at, entry)

    def find(self, forecast: Forecast) -> S | None:
        """Return the entry that a forecast is for, or None if there is none.

        The forecast's `as_of` is used, and required, only when its question has several snapshots.
        """
        snapshots = self.by_id.get(forecast.id)
        if snapshots is None:
            return None
        if len(snapshots) == 1:
            return next(iter(snapshots.values()))
        if forecast.as_of is None:
            problem = f"this question has {len(snapshots)} snapshots, so the forecast needs an as_of"
            raise forecast_error(forecast, problem, "as_of")
        return snapshots.get(forecast.as_of)


def forecast_error(forecast: Forecast, problem: str, field: str) -> InputError:
    """Build an `InputError` that names the forecast and its problem."""
    when = f" as of {iso(forecast.as_of)}" if forecast.as_of else ""
    return InputError(f"forecast {clip(forecast.id, 120)!r}{when}: {problem}", field=field)


def require_probabilities(forecast: Forecast) -> None:
    """Refuse a forecast that has no probability, or has one outside [0, 1]."""
    if not forecast.belief and forecast.p_yes is None and forecast.status is not Status.FALLBACK:
        raise forecast_error(forecast, "has neither probabilities nor p_yes", "probabilities")
    for value in (*forecast.probabilities.values(), forecast.p_yes or 0):
        if not 0 <= value <= 1:
            raise forecast_error(forecast, f"the probability {value} is outside [0, 1]", "probabilities")


def require_kind(forecast: Forecast, question: Question) -> None:
    """Refuse quantiles for a question with outcomes, probabilities for a number, or numbers for a date."""
    scale, belief = question.scale, forecast.quantiles
    if not scale and belief:
        raise forecast_error(forecast, "has quantiles, but its question has outcomes", "quantiles")
    has_probabilities = forecast.probabilities or forecast.p_yes is not None
    if scale and (has_probabilities or (belief and belief.is_date != (scale.kind is ScaleKind.DATE))):
        raise forecast_error(forecast, f"needs the quantiles of {scale.describe()}", "quantiles")


def probabilities_by_label(forecast: Forecast, labels: Sequence[str]) -> Mapping[str, float]:
    """Return a forecast's probabilities, keyed by the question's spelling of each outcome.

    Outcomes that it leaves out are absent. An unknown, ambiguous or repeated label raises `InputError`.
    """
    if forecast.probabilities.keys() <= set(labels):
        return forecast.probabilities
    matched: dict[str, float] = {}
    for decision in match_labels(list(forecast.probabilities), labels):
        if decision.matched is None:
            problem = _PROBLEMS[decision.how].format(clip(", ".join(map(repr, labels)), 200))
            name = matching_label(decision.written, labels) or decision.written
            raise forecast_error(forecast, f"{clip(name, 120)!r} {problem}", "probabilities")
        matched[decision.matched] = forecast.probabilities[decision.written]
    return matched


def labels_from_forecast(forecast: Forecast | None) -> tuple[str, ...]:
    """Return a forecast's own outcome labels, for use with an actuals file, which names none.

    Yes and No are always returned in that order, wherever the forecast put them.
    """
    labels = tuple(forecast.probabilities if forecast else ())
    return YES_NO if {normalize(label) for label in labels} <= {"yes", "no"} else labels


def is_two_way(question: Question) -> bool:
    """Return whether a question has two outcomes, of which one happens or which are flagged as exclusive."""
    return question.shape.is_two_way(len(question.labels))
