"""Reads forecasts of numbers and dates: a table with a row for each quantile, or a hub team's file."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from foresay.datasets.cases import one_row
from foresay.datasets.cells import decimal_mark, read_date, read_probability, with_decimal_point
from foresay.datasets.files import located
from foresay.datasets.formats.hub.config import HORIZON, TARGET_DAY, same_code
from foresay.datasets.options import ReadOptions
from foresay.datasets.sheets import Layout, find_headers
from foresay.datasets.tables import Line, plain_rows, sheets_of
from foresay.domain.distribution import Distribution
from foresay.domain.errors import InputError, flag
from foresay.domain.forecast import Forecast
from foresay.domain.question import Case, Question
from foresay.domain.scale import Scale, ScaleKind, as_moment, read_number

MAX_HUB_ROWS = 2_000_000
_ROUND_IN_NAME = re.compile(r"\A\d{4}-\d\d-\d\d-")


def read_quantiles(written: Mapping[Any, Any]) -> Distribution:
    """Read values by level. Text that is no number is taken for a date."""
    with located("quantiles"):
        return Distribution({level: _value(value, None) for level, value in written.items()})


def _value(written: object, scale: Scale | None) -> object:
    if scale:
        value = scale.read(written, "value")
        return as_moment(value) if scale.kind is ScaleKind.DATE else value
    try:
        return read_number(written, "value") if isinstance(written, str) else written
    except InputError:
        return written


def quantiles_in_rows(rows: Sequence[Line], question: Question | None) -> Distribution:
    """Read the rows of one forecast, each of which has a level and a value."""
    by_level: dict[float, tuple[object, str]] = {}
    for row in rows:
        with one_row(row.place):
            level = read_probability(row["quantile"], "quantile")
            if level in by_level:
                raise InputError(f"is a duplicate of {by_level[level][1]}: the same question and quantile")
            by_level[level] = _value(row.need("value"), question.scale if question else None), row.place
    with located("quantiles"):
        return Distribution({level: value for level, (value, _) in by_level.items()})


def read_team_file(
    content: bytes | str, name: str, cases: Sequence[Case], options: ReadOptions
) -> dict[str, list[Forecast]] | None:
    """Read a hub team's forecasts of these cases, or return None if the file is not in a hub's format.

    Horizons before 0, which are already published, are passed over. Samples stand in for missing quantiles.
    """
    tasks = [(case, dict(case.question.hub_task.ids)) for case in cases if case.question.hub_task]
    columns = [column for column in dict.fromkeys(c for _, ids in tasks for c in ids) if column != TARGET_DAY]
    kinds = ("output_type", "output_type_id", "value")
    try:
        header = find_headers(sheets_of(content), [Layout((*columns, *kinds), required=kinds)], {})[0]
    except InputError:
        return None
    if not tasks:
        raise InputError(
            "is a hub team's file, so score it " + flag("against") + " the hub's folder", field="against"
        )
    day_of = lru_cache(maxsize=None)(
        lambda text: str(read_date(text, columns[0], options.day_first).first.date())
    )
    code_of = lru_cache(maxsize=None)(same_code)
    stated: dict[tuple[str, ...], dict[str, dict[str, str]]] = defaultdict(lambda: defaultdict(dict))
    first_rows: dict[tuple[str, ...], int] = {}
    for row, (kind, level, value, day, *ids) in plain_rows(header, (*kinds, *columns), MAX_HUB_ROWS):
        if kind.lower() in ("quantile", "sample"):
            with located(header.sheet.place(row)):
                key = day_of(day), *map(code_of, ids)
                first_rows.setdefault(key, row)
                values = stated[key][kind.lower()]
                if level in values:
                    raise InputError("is a duplicate: the same task and output_type_id")
                values[level] = value
    has_commas = _has_decimal_commas(stated.values())

    def number(text: str) -> float:
        return read_number(with_decimal_point(text) if has_commas else text, "value")

    case_of = {
        (ids[columns[0]], *(code_of(ids.get(c, "")) for c in columns[1:])): case for case, ids in tasks
    }
    team, forecasts = _ROUND_IN_NAME.sub("", name), []
    for key, given in stated.items():
        if not key[columns.index(HORIZON)].startswith("-"):
            case = case_of.get(key)
            with one_row(header.sheet.place(first_rows[key]), options):
                levels = {read_probability(at, "output_type_id"): v for at, v in given["quantile"].items()}
                belief = (
                    Distribution({level: number(value) for level, value in levels.items()})
                    if levels
                    else Distribution.from_samples(map(number, given["sample"].values()))
                )
                made = Forecast("/".join(key), {}, variant=team, quantiles=belief)
                if case:
                    asked = case.question
                    made = replace(made, id=asked.id, event_id=asked.event_id, as_of=case.snapshot_at)
                forecasts.append(made)
    return {team: forecasts}


def _has_decimal_commas(tasks: Iterable[dict[str, dict[str, str]]]) -> bool:
    """Say whether the levels or the values show that the decimal mark is a comma."""
    pairs = (pair for task in tasks for given in task.values() for pair in given.items())
    return decimal_mark(text for pair in pairs for text in pair) == ","
