"""Reads the files that `score` takes: forecasts, answers and human forecasts."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from foresay.datasets.cases import Collector, abbreviate, one_file
from foresay.datasets.catalog import Catalog
from foresay.datasets.cells import is_unresolved, result_word
from foresay.datasets.files import (
    File,
    check_rows,
    content_of,
    exists,
    is_json,
    located,
    read_file,
    read_folder,
    stem,
    unpacked,
)
from foresay.datasets.forecasts.from_json import is_forecast_set, read_forecast_set, read_lines
from foresay.datasets.forecasts.from_log import LAYOUT, QUANTILE_LAYOUT, read_log_table
from foresay.datasets.forecasts.from_quantiles import read_team_file
from foresay.datasets.forecasts.from_table import Answers, as_exported, id_finder, read_forecast_table
from foresay.datasets.forecasts.json_table import log_sheet, outcome_sheet
from foresay.datasets.formats.json_rows import is_question
from foresay.datasets.options import DEFAULT_OPTIONS, NeedsOptionError, ReadOptions
from foresay.datasets.public import HUMAN_QUESTIONS, HUMANS
from foresay.datasets.reading import read_dataset_bytes
from foresay.datasets.syntax import read_json
from foresay.datasets.tables import FileTable, read_table
from foresay.domain.errors import InputError, Notice, column_flag, notice
from foresay.domain.forecast import Forecast
from foresay.domain.names import name_key
from foresay.domain.question import Dataset, Result
from foresay.domain.text import well_formed


def read_forecasts(
    path: Path, options: ReadOptions = DEFAULT_OPTIONS, answers: Answers | None = None
) -> list[Forecast]:
    """Read a file of forecasts. If it holds several forecasters, each forecast's `variant` is its own.

    Pass the `answers` that they will be scored against, which settle what a table's columns can mean.
    """
    file = read_file(path)
    by_name = forecasters_in(_only_member(file), options, answers)
    if not any(by_name.values()):
        raise InputError(f"{file.name}: holds no forecasts")
    return [forecast for forecasts in by_name.values() for forecast in forecasts]


def read_log(path: Path, options: ReadOptions = DEFAULT_OPTIONS) -> tuple[Dataset, list[Forecast]] | None:
    """Read a file with a question, a probability and a result on each row, as a dataset and forecasts.

    Returns None if the file has no results. Each forecast's `variant` is its forecaster, or the file's name.
    """
    file = _only_member(read_file(path))
    # When a question opened has no part in its score, so an odd date there must not refuse the log.
    with one_file(file.name, replace(options, columns={**options.columns, "open_time": ""})) as for_file:
        content = content_of(file, for_file)
        is_sheet = isinstance(content, bytes) or not is_json(content)
        sheet = content if is_sheet else log_sheet(read_json(str(content), for_file), for_file)
        if sheet is None:
            return None
        table = read_table(sheet, as_exported(LAYOUT), QUANTILE_LAYOUT, LAYOUT, options=for_file)
        _refuse_market_dump(table, for_file)
        log = read_log_table(table, stem(file.name), for_file)
        if not log:
            return None
    dataset, forecasts = log
    if not forecasts:
        raise InputError(f"{file.name}: holds no forecasts")
    _warn(file, dataset.warnings, options)
    return replace(dataset, warnings=()) if options.warn else dataset, forecasts


def _refuse_market_dump(table: FileTable, options: ReadOptions) -> None:
    """Refuse Manifold's markets as a log: a settled market's `probability` is its answer, not a forecast."""
    is_manifolds = name_key("outcomeType") in map(name_key, table.unread)
    if is_manifolds and "probability" not in options.columns:
        problem = "is a dump of Manifold's markets, which is a dataset: give it to --against or to `replay`"
        advice = "if it also holds your forecasts, give " + column_flag("probability")
        raise NeedsOptionError(problem, field="probability", advice=advice)


def read_humans(
    reference: str, catalog: Catalog, answers: Answers | None = None
) -> dict[str, list[Forecast]]:
    """Read human forecasts, by forecaster, from a file, a folder of sheets or a pulled name."""
    path = Path(reference)
    if not (reference and exists(path)):
        return _pulled_humans(reference, catalog)
    found: dict[str, list[Forecast]] = {}
    packed = read_folder(path) if path.is_dir() else [read_file(path)]
    for file in (member for each in packed for member in unpacked(each)):
        for name, forecasts in forecasters_in(file, catalog.options, answers).items():
            answered = {(forecast.id, forecast.as_of) for forecast in found.setdefault(name, [])}
            again = [forecast.id for forecast in forecasts if (forecast.id, forecast.as_of) in answered]
            if again:
                raise InputError(f"{file.name}: {name} answered {again[0]!r} in another file too")
            found[name] += forecasts
    if not found:
        raise InputError(f"{well_formed(reference)}: holds no forecasts")
    return found


def read_answers(reference: str, catalog: Catalog) -> Dataset | dict[str, bool]:
    """Read a dataset, or an actuals file that says for each id whether the first outcome happened.

    The open and the void questions of an actuals file are left out.
    """
    path = Path(reference)
    if not (reference and exists(path)) or path.is_dir():
        return catalog.find(reference)
    file = read_file(path)
    members = unpacked(file)
    document = _actuals_document(members[0], catalog.options) if len(members) == 1 else None
    if document is None:
        return read_dataset_bytes(file.name, file.data, catalog.options)
    with located(file.name):
        check_rows(len(document))
        results = {well_formed(key): _result(key, value) for key, value in document.items()}
    unscored = [key[:120] for key, result in results.items() if result in (None, Result.VOID)]
    _warn(
        file,
        [notice("open_or_void", f"open or void, so not scored: {abbreviate(unscored)}", count=len(unscored))]
        if unscored
        else [],
        catalog.options,
    )
    return {key: result is Result.YES for key, result in results.items() if result in (Result.YES, Result.NO)}


def forecasters_in(
    file: File, options: ReadOptions = DEFAULT_OPTIONS, answers: Answers | None = None
) -> dict[str, list[Forecast]]:
    """Read a forecasts file of any format, grouped by forecaster."""
    notes = Collector()
    with one_file(file.name, options) as for_file:
        content, name = content_of(file, options), stem(file.name)
        if isinstance(content, bytes) or not is_json(content):
            team = read_team_file(
                content, name, answers.answers if isinstance(answers, Dataset) else (), for_file
            )
            if team is not None:
                # One round's file may hold only weeks that were already published.
                return team
            found = read_forecast_table(content, name, for_file, notes, answers)
        else:
            found = _forecasters_in_json(read_json(content, for_file), name, for_file, notes, answers)
    if not any(found.values()):
        raise InputError(f"{file.name}: holds no forecasts")
    _warn(file, notes.warnings, options)
    return found


def _forecasters_in_json(
    values: list[tuple[int, Any]], name: str, options: ReadOptions, notes: Collector, answers: Answers | None
) -> dict[str, list[Forecast]]:
    if is_forecast_set(values):
        return read_forecast_set(values[0][1], name, options)
    sheet = outcome_sheet(values, options)
    if sheet:
        return read_forecast_table(sheet, name, options, notes, answers)
    id_of = id_finder(answers)
    return {name: [replace(each, id=id_of(each.id)) for each in read_lines(values, options, notes)]}


def _only_member(file: File) -> File:
    """Return the one data file in an archive, or the file itself."""
    members = unpacked(file)
    if len(members) != 1:
        raise InputError(
            f"{file.name}: holds {len(members)} data files; unpack it and give the one with the forecasts"
        )
    return members[0]


def _warn(file: File, warnings: Iterable[Notice], options: ReadOptions) -> None:
    if options.warn:
        for warning in warnings:
            options.warn(warning.about(file.name))


def humans_key(name: str) -> str:
    """Return the key under which pulled human forecasts are stored."""
    return f"humans/{name}.json"


def _pulled_humans(name: str, catalog: Catalog) -> dict[str, list[Forecast]]:
    if name not in HUMANS:
        message = f"{name[:200]}: no such file or folder, and not one of {', '.join(HUMANS)}"
        raise InputError(well_formed(message), field="humans")
    data = catalog.store.blobs.get(humans_key(name))
    if data is None:
        raise InputError(f"{name}: is not here yet; fetch it with `foresay datasets pull {HUMAN_QUESTIONS}`")
    return forecasters_in(File(name, data))


def _actuals_document(file: File, options: ReadOptions) -> dict[str, Any] | None:
    """Return the file as an actuals document, a flat JSON object that is not an event, or else None."""
    try:
        content = content_of(file, options)
        values = read_json(content) if isinstance(content, str) and is_json(content) else []
    except InputError:
        return None
    document = values[0][1] if len(values) == 1 else None
    if not isinstance(document, dict) or not document or is_question(document, options):
        return None
    return None if any(isinstance(value, list | dict) for value in document.values()) else document


def _result(key: str, value: object) -> Result | None:
    if value is None or is_unresolved(str(value)):
        return None
    result = result_word(str(value))
    if result is None:
        raise InputError(f"{key[:120]}: {str(value)[:40]!r} is not 1 or 0")
    return result
