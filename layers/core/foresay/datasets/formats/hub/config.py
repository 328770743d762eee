"""Reads what a hub asks for from its `tasks.json`: its rounds, targets and horizons."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import product
from typing import Any

from dateutil.relativedelta import relativedelta
from pydantic import Field

from foresay.datasets.formats.external import ExternalRecord
from foresay.domain.errors import InputError
from foresay.domain.scale import Scale, ScaleKind
from foresay.domain.times import read_time

HORIZON, TARGET_DAY = "horizon", "target_end_date"
_STEPS = {"day": relativedelta(days=1), "week": relativedelta(weeks=1), "month": relativedelta(months=1)}


class _Choices(ExternalRecord):
    required: list[Any] | None = None
    optional: list[Any] | None = None

    @property
    def all(self) -> list[Any]:
        return list(dict.fromkeys([*(self.required or ()), *(self.optional or ())]))


class _Value(ExternalRecord):
    type: str = "double"
    minimum: float | None = None
    maximum: float | None = None


class _Quantile(ExternalRecord):
    output_type_id: _Choices
    value: _Value = _Value()


class _OutputTypes(ExternalRecord):
    quantile: _Quantile | None = None


class _Target(ExternalRecord):
    target_id: str
    target_name: str = ""
    target_units: str = ""
    target_keys: dict[str, str] | None = None
    description: str = ""
    time_unit: str = ""


class _ModelTask(ExternalRecord):
    task_ids: dict[str, _Choices]
    output_type: _OutputTypes
    target_metadata: list[_Target]


class _Due(ExternalRecord):
    end: int | date


class _Rounds(ExternalRecord):
    round_id_from_variable: bool = False
    round_id: str
    model_tasks: list[_ModelTask]
    submissions_due: _Due


class Tasks(ExternalRecord):
    """The contents of `tasks.json`."""

    rounds: list[_Rounds] = Field(min_length=1)


@dataclass(frozen=True, slots=True)
class Target:
    """One quantity that a hub wants the quantiles of, in every round and at every location."""

    id: str
    name: str
    description: str
    scale: Scale
    levels: tuple[float, ...]
    round_column: str
    deadlines: dict[date, date]
    """The last day for forecasts, by each round's reference date."""
    horizons: tuple[int, ...]
    step: relativedelta
    keys: dict[str, str]
    """The values that name it in the hub's tables."""
    places: dict[str, list[str]]
    """The values of each other column that tells its series apart, such as `location`."""
    required: dict[str, set[str]]
    has_target_day: bool

    def series(self) -> Iterator[dict[str, str]]:
        """Yield the values that name each of its series."""
        for values in product(*self.places.values()):
            yield self.keys | dict(zip(self.places, values, strict=True))


def targets_of(tasks: Tasks) -> Iterator[Target | str]:
    """Yield each target that asks for quantiles some steps ahead, and the id alone of each other one."""
    asked = (
        (each, part, one)
        for each in tasks.rounds
        for part in each.model_tasks
        for one in part.target_metadata
    )
    for rounds, task, about in asked:
        ids, wanted, column = task.task_ids, task.output_type.quantile, rounds.round_id
        horizons = [each for each in ids.get(HORIZON, _Choices()).all if isinstance(each, int) and each >= 0]
        if not (wanted and horizons and about.time_unit in _STEPS and column in ids):
            yield about.target_id
            continue
        if max(horizons) > 1000:
            raise InputError(f"horizon: {max(horizons)} is over the limit of 1,000", field=HORIZON)
        end, keys = rounds.submissions_due.end, about.target_keys or {}
        days = [read_time(str(day), column).first.date() for day in ids[column].all]
        is_whole = wanted.value.type == "integer"
        kind = ScaleKind.DISCRETE if is_whole else ScaleKind.NUMERIC
        yield Target(
            id=about.target_id,
            name=about.target_name or about.target_id,
            description=about.description,
            scale=Scale(
                kind,
                wanted.value.minimum,
                wanted.value.maximum,
                unit=about.target_units,
                step=float(is_whole),
            ),
            levels=tuple(sorted(map(float, wanted.output_type_id.required or wanted.output_type_id.all))),
            round_column=column,
            deadlines={day: end if isinstance(end, date) else day + timedelta(days=end) for day in days},
            horizons=tuple(sorted(horizons)),
            step=_STEPS[about.time_unit],
            keys=keys,
            places={
                name: list(map(str, choices.all))
                for name, choices in ids.items()
                if name not in (column, HORIZON, TARGET_DAY, *keys) and choices.all
            },
            required={name: set(map(str, each.required)) for name, each in ids.items() if each.required},
            has_target_day=TARGET_DAY in ids,
        )


def same_code(written: str) -> str:
    """Return a code or a name as it is matched. A spreadsheet saves 01 as 1, and pandas 1 as 1.0."""
    return written.casefold().removesuffix(".0").lstrip("0")
