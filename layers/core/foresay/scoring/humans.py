"""Compare a run with human forecasters, each of whom may have answered different questions."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from statistics import median

from foresay.domain.errors import FieldError, InputError, Notice, WarningCodes, keep_codes, notice
from foresay.domain.forecast import Forecast
from foresay.domain.names import with_other_side
from foresay.domain.question import YES_NO
from foresay.scoring.figures import counted
from foresay.scoring.graded import Graded, GradedRow, Rule
from foresay.scoring.grading import (
    SnapshotIndex,
    forecast_error,
    is_two_way,
    labels_from_forecast,
    probabilities_by_label,
    require_probabilities,
)
from foresay.scoring.intervals import FLOAT_NOISE, Interval, Sample
from foresay.scoring.rules import Columns

METHOD = (
    "The median is taken outcome by outcome among those who answered, and the run is scored on those "
    "outcomes only. For the rank, each person meets the run on just the questions that person answered, "
    "so choosing easy ones does not help; the rank is 1 plus the number who did better."
)

_Answer = tuple[GradedRow, dict[int, float]]
"""A row of the run, and a person's probabilities for it, keyed by each outcome's position."""


@dataclass(frozen=True, slots=True)
class Person:
    """One human forecaster's Brier score, beside the run's on the same questions."""

    name: str
    n_forecasts: int
    brier: float
    run_brier: float
    """The run's Brier score on the questions that this person answered."""


@dataclass(frozen=True, slots=True)
class HumanComparison:
    """A run's Brier score against the median human forecast, and its rank among the people."""

    rule: Rule
    n_humans: int
    n_forecasts: int
    n_events: int
    run_brier: float
    median_brier: float
    delta: float
    """The run's Brier score minus the median forecast's. Negative means that the run is better."""
    ci: Interval | None
    rank: int
    rank_of: int
    """The number of people plus one, for the run."""
    n_tied: int
    method: str
    people: tuple[Person, ...]
    """Sorted so that the person who beat the run by the most comes first."""
    warnings: tuple[Notice, ...]
    warning_codes: WarningCodes = ()

    def __post_init__(self) -> None:
        keep_codes(self)


def against_humans(graded: Graded, humans: Mapping[str, Sequence[Forecast]]) -> HumanComparison:
    """Compare a run with the median of the people's forecasts, and rank it among them.

    `humans` maps each person's name to their forecasts. The rank is 1 plus the number of people who beat the
    run on the questions that they answered. It raises `InputError` if nobody answered a scored question.
    """
    snapshots = SnapshotIndex((row.id, row) for row in graded.rows)
    pooled: dict[tuple[str, datetime | None], dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    people = []
    for name, forecasts in humans.items():
        try:
            answers = _answers(forecasts, snapshots)
        except InputError as error:
            raise InputError(f"forecaster {name!r}: {error}", field=error.field) from None
        for row, given in answers:
            for position, probability in given.items():
                pooled[row.id, row.snapshot_at][position].append(probability)
        if answers:
            briers = (_brier(side, graded.rule) for side in _sides(answers))
            people.append(Person(name, len(answers), *briers))
    if not people:
        raise FieldError("humans", "nobody answered a question on which the run is scored")
    medians = [
        (snapshots.by_id[question_id][at], {position: median(values) for position, values in votes.items()})
        for (question_id, at), votes in pooled.items()
    ]
    crowd, run = _sides(medians)
    difference = run.minus(crowd, graded.rule)
    why_not = difference.why_no_interval
    return HumanComparison(
        rule=graded.rule,
        n_humans=len(people),
        n_forecasts=len(medians),
        n_events=difference.n_events,
        run_brier=_brier(run, graded.rule),
        median_brier=_brier(crowd, graded.rule),
        delta=_mean(difference),
        ci=difference.interval(),
        rank=1 + sum(person.brier < person.run_brier - FLOAT_NOISE for person in people),
        rank_of=len(people) + 1,
        n_tied=sum(abs(person.brier - person.run_brier) <= FLOAT_NOISE for person in people),
        method=METHOD,
        people=tuple(sorted(people, key=lambda person: (person.brier - person.run_brier, person.name))),
        warnings=(*_warnings(humans, people, medians), *[notice("no_interval", why_not)] * bool(why_not)),
    )


def _answers(forecasts: Iterable[Forecast], snapshots: SnapshotIndex[GradedRow]) -> list[_Answer]:
    """Match one person's forecasts to the run's rows, leaving out what the run is not scored on."""
    answers: dict[tuple[str, datetime | None], _Answer] = {}
    for forecast in forecasts:
        require_probabilities(forecast)
        row = snapshots.find(forecast)
        if row is None:
            continue
        if (row.id, row.snapshot_at) in answers:
            raise forecast_error(forecast, "this question is forecast twice", "id")
        scored = {position for position, happened in enumerate(row.happened) if happened is not None}
        stated = _probabilities_by_position(forecast, row)
        given = {position: p for position, p in stated.items() if position in scored}
        answers[row.id, row.snapshot_at] = row, given
    return [answer for answer in answers.values() if answer[1]]


def _probabilities_by_position(forecast: Forecast, row: GradedRow) -> dict[int, float]:
    if row.question:
        labels, two_way = row.labels, is_two_way(row.question)
    else:
        labels = labels_from_forecast(row.forecast)
        two_way = labels == YES_NO
    if forecast.p_yes is not None and not (forecast.probabilities and row.question):
        given: Mapping[str, float] = {labels[0]: forecast.p_yes}
    else:
        given = probabilities_by_label(forecast, labels)
    if two_way:
        given = with_other_side(given, labels)
    return {labels.index(label): p for label, p in given.items()}


def _sides(answers: Sequence[_Answer]) -> tuple[Columns, Columns]:
    """Return the answers and the run's forecasts, with the outcomes that were not answered made void."""
    theirs, ours = [], []
    for row, given in answers:
        happened = tuple(result if at in given else None for at, result in enumerate(row.happened))
        stated = tuple(given.get(at, 0.0) for at in range(len(happened)))
        theirs.append(replace(row, probabilities=stated, happened=happened, p_first=stated[0]))
        ours.append(replace(row, happened=happened))
    return Columns(theirs), Columns(ours)


def _brier(side: Columns, rule: Rule) -> float:
    return _mean(side.sample(side.losses(rule), rule))


def _mean(sample: Sample) -> float:
    assert sample.mean is not None
    return sample.mean


def _warnings(
    humans: Mapping[str, Sequence[Forecast]], people: Sequence[Person], medians: Sequence[_Answer]
) -> tuple[Notice, ...]:
    warnings = []
    unused = sum(map(len, humans.values())) - sum(person.n_forecasts for person in people)
    unranked = len(humans) - len(people)
    missing = sum(row.forecast is None for row, _ in medians)
    if unused:
        warnings.append(
            notice(
                "humans_unused",
                f"Left out: {counted(unused, 'human forecast')} that the run is not scored on.",
                count=unused,
            )
        )
    if unranked:
        warnings.append(
            notice(
                "humans_unranked",
                f"Not ranked: {counted(unranked, 'forecaster')} who answered none of its questions.",
                count=unranked,
            )
        )
    if missing:
        warnings.append(
            notice(
                "not_forecast",
                f"The run is scored as the prior on {counted(missing, 'question')} that it skipped.",
                count=missing,
            )
        )
    return tuple(warnings)
