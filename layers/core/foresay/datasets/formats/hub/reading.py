"""Reads a hub as a dataset. Each round, series and horizon of 0 or more is a question.

A question comes with its series as that was published by the round's deadline, and is scored on the newest
figure. Figures are revised for weeks, so today's would tell a replay what came next.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from pathlib import Path, PurePath
from zoneinfo import ZoneInfo

from foresay.datasets.cases import Collector
from foresay.datasets.files import File, content_of, exists, located, read_file, read_text
from foresay.datasets.formats.hub.config import HORIZON, TARGET_DAY, Target, Tasks, same_code, targets_of
from foresay.datasets.formats.hub.vintages import UNDATED, Vintages
from foresay.datasets.options import ReadOptions
from foresay.datasets.sheets import Layout
from foresay.datasets.syntax import read_json
from foresay.datasets.tables import read_table
from foresay.domain.distribution import LEVELS
from foresay.domain.errors import FieldError, InputError, notice
from foresay.domain.question import Case, Dataset, HubTask, Question, Resolution, Supplied
from foresay.domain.series import PastValues
from foresay.domain.shape import NO_SHAPE
from foresay.domain.times import midnight

TASKS, ADMIN = "hub-config/tasks.json", "hub-config/admin.json"
TIME_SERIES, LOCATIONS = "target-data/time-series", "auxiliary-data/locations.csv"
_WEEK = timedelta(days=6)


def hub_around(path: Path) -> Path | None:
    """Return the hub's folder that a path is, or is inside."""
    return next((folder for folder in (path, *path.resolve().parents) if exists(folder / TASKS)), None)


def hub_files(folder: Path) -> list[File]:
    """Read the few files of a hub's folder that its questions are made from."""
    series = [*folder.glob(f"{TIME_SERIES}.*"), *folder.glob(f"{TIME_SERIES}/**/*.parquet")]
    paths = [folder / TASKS, folder / ADMIN, folder / LOCATIONS, *sorted(series)]
    return [read_file(path) for path in paths if path.is_file()]


def read_hub(name: str, files: Sequence[File], options: ReadOptions) -> Dataset:
    """Build a dataset from a hub's configuration and its target data."""

    def named(part: str) -> list[File]:
        return [file for file in files if part in PurePath(file.name).as_posix()]

    for needed in (TASKS, TIME_SERIES):
        if not named(needed):
            raise InputError(f"{name}: is a hub with no {needed}, which its questions are made from")
    found, targets = Collector(), []
    with located(TASKS):
        for target in targets_of(Tasks.model_validate(_document(named(TASKS)[0], options))):
            if isinstance(target, str):
                found.warn(
                    notice("targets_unread", "targets that are not quantiles some steps ahead are not read"),
                    target,
                )
            else:
                targets.append(target)
    columns = dict.fromkeys(column for target in targets for column in (*target.keys, *target.places))
    hub = _Hub(
        Vintages(named(TIME_SERIES), list(columns), options),
        _zone(named(ADMIN), options),
        _place_names(named(LOCATIONS), options),
    )
    cases, answers_only = [], []
    for target in targets:
        rounds = hub.rounds(target)
        reason = f"rounds of {target.id} with no vintage in their week"
        found.left_out.update(reason for was_held in rounds.values() if not was_held)
        for series in target.series():
            for case in hub.cases(target, series, list(rounds)):
                if rounds[date.fromisoformat(case.question.group)]:
                    cases.append(case)
                elif case.resolution:
                    answers_only.append(replace(case, supplied=Supplied()))
    for case in sorted(cases, key=lambda case: case.question.group):
        found.add(case, TASKS, may_repeat=True)
    return replace(found.dataset(name, "hubverse"), answers_only=tuple(answers_only))


@dataclass(frozen=True, slots=True)
class _Hub:
    vintages: Vintages
    zone: tzinfo
    place_names: dict[str, str]

    def rounds(self, target: Target) -> dict[date, bool]:
        """Return the rounds up to the next that is due, each with whether it has fresh data."""
        vintages = [vintage for series in target.series() for vintage in self.vintages.of(series)]
        published = {day for day, _ in vintages} - {UNDATED} or {
            day for _, values in vintages for day in values
        }
        today, rounds = datetime.now(self.zone).date(), {}
        for reference, deadline in sorted(target.deadlines.items()):
            if not published or deadline > max(published) + 2 * _WEEK:
                break
            is_fresh = deadline >= today or any(abs(day - deadline) <= _WEEK for day in published)
            if is_fresh or deadline < max(published):
                rounds[reference] = is_fresh and deadline >= min(published)
            if deadline >= today:
                break
        return rounds

    def cases(self, target: Target, series: dict[str, str], rounds: Sequence[date]) -> Iterator[Case]:
        """Yield the questions about one series, in every round."""
        vintages = list(self.vintages.of(series))
        newest = {day: value for _, values in vintages for day, value in values.items()}
        first_seen = {day: vintage for vintage, values in reversed(vintages) for day in values}
        name = "/".join([target.id, *(series[column] for column in target.places)])
        known: dict[date, float] = {}
        published = None
        for reference in rounds:
            deadline = target.deadlines[reference]
            while vintages and vintages[0][0] <= deadline:
                published, values = vintages.pop(0)
                known |= values
            days = tuple(sorted(day for day in known if day <= deadline))
            at = self._end_of(published) if published and published != UNDATED else None
            history = (
                PastValues(f"hub:{name}", days, tuple(map(known.__getitem__, days)), at) if days else None
            )
            for horizon in target.horizons:
                day = reference + target.step * horizon
                result = None
                if day in newest:
                    result = Resolution({}, self._end_of(max(day, first_seen[day])), value=newest[day])
                question = self._question(target, series, name, reference, horizon, day)
                yield Case(question, Supplied(history=history), self._end_of(deadline), result)

    def _question(
        self, target: Target, series: dict[str, str], name: str, reference: date, horizon: int, day: date
    ) -> Question:
        ids = {target.round_column: str(reference), **series, HORIZON: str(horizon)}
        ids |= {TARGET_DAY: str(day)} if target.has_target_day else {}
        places = [
            self.place_names.get(same_code(series[column]), f"{column} {series[column]}")
            for column in target.places
        ]
        required = all(ids.get(column) in values for column, values in target.required.items())
        return Question(
            id=f"{reference}/{name}/{horizon}",
            event_id=f"{reference}/{name}",
            title=f"{', '.join([target.name[:1].upper() + target.name[1:], *places])}: the value for {day}",
            labels=(),
            shape=NO_SHAPE,
            rules=target.description,
            category=target.id,
            source="hubverse",
            horizon=midnight(day),
            due=datetime.combine(target.deadlines[reference], time.min, self.zone).astimezone(UTC),
            series=(f"hub:{name}",),
            group=str(reference),
            scale=target.scale,
            hub_task=HubTask(
                tuple(ids.items()),
                () if target.levels == LEVELS else target.levels,
                bool(target.required) and required,
            ),
        )

    def _end_of(self, day: date) -> datetime:
        return datetime.combine(day, time(23, 59, 59), self.zone).astimezone(UTC)


def _document(file: File, options: ReadOptions) -> object:
    return read_json(read_text(file.data, options, file.name))[0][1]


def _zone(admin: Sequence[File], options: ReadOptions) -> tzinfo:
    """Return the time zone in which the hub's days end."""
    with located(ADMIN):
        settings = _document(admin[0], options) if admin else {}
        name = settings.get("timezone", "UTC") if isinstance(settings, dict) else "UTC"
        try:
            return ZoneInfo(name)
        except (KeyError, ValueError, TypeError, OSError):
            raise FieldError("timezone", f"{name!r:.60} is not known") from None


def _place_names(files: Sequence[File], options: ReadOptions) -> dict[str, str]:
    """Return the names of the hub's locations. They only make titles readable, so they may be missing."""
    layout = Layout(("location", "location_name"), required=("location", "location_name"))
    with suppress(InputError):
        for file in files:
            lines = read_table(content_of(file, options), layout).lines
            return {same_code(line["location"]): line["location_name"] for line in lines}
    return {}
