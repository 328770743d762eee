"""Reads a file, a folder or an upload as a `Dataset`, telling the format from the content."""

import hashlib
from collections import deque
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path, PurePath

from foresay.datasets.cases import SKIPPED, abbreviate, merge, one_file
from foresay.datasets.files import (
    File,
    UnknownFormatError,
    check_size,
    content_of,
    exists,
    is_json,
    read_file,
    read_folder,
    stem,
    unpacked,
)
from foresay.datasets.forecasts import from_log
from foresay.datasets.formats import own_table, subset
from foresay.datasets.formats.exchanges import table as exchange_table
from foresay.datasets.formats.forecastbench import SET_LISTS, Sets
from foresay.datasets.formats.hub.reading import ADMIN, LOCATIONS, TASKS, TIME_SERIES, hub_files, read_hub
from foresay.datasets.formats.json_rows import read_json_rows, read_rows
from foresay.datasets.formats.stored import read_stored
from foresay.datasets.options import DEFAULT_OPTIONS, ReadOptions
from foresay.datasets.syntax import read_json
from foresay.datasets.tables import read_table
from foresay.domain.errors import InputError, Notice, notice
from foresay.domain.question import Dataset
from foresay.domain.text import well_formed

_LOG = replace(from_log.LAYOUT, marker="probability")


def read_dataset(path: Path, options: ReadOptions = DEFAULT_OPTIONS) -> Dataset:
    """Read a file or a folder as one dataset, named after it."""
    if exists(path) and path.is_dir():
        files = hub_files(path) if exists(path / TASKS) else read_folder(path)
        dataset = read_files(well_formed(str(path)), files, options)
        return replace(dataset, name=stem(path.resolve().name))
    file = read_file(path)
    return read_dataset_bytes(file.name, file.data, options)


def read_dataset_bytes(name: str, data: bytes, options: ReadOptions = DEFAULT_OPTIONS) -> Dataset:
    """Read a file's bytes, such as an upload, as a dataset named after the file."""
    name = well_formed(name)
    check_size(name, len(data))
    return replace(read_files(name, [File(name, data)], options), name=stem(name))


def read_files(
    name: str, files: Iterable[File], options: ReadOptions = DEFAULT_OPTIONS, *, skip_unknown: bool = True
) -> Dataset:
    """Read several files and merge them into one dataset.

    With `skip_unknown`, a file of no known format is skipped with a warning, provided that another is read.
    """
    parts: list[Dataset] = []
    sets, has_sets = Sets(), False
    notes: list[Notice] = []
    hub: list[File] = []
    bad_rows: list[int] = []
    options = replace(options, warn=options.warn or notes.append, on_skipped=bad_rows.append)
    skipped: list[tuple[str, UnknownFormatError]] = []
    source = hashlib.sha256(
        repr((options.encoding, sorted(options.columns.items()), options.day_first)).encode()
    )
    for file in (member for packed in files for member in unpacked(packed)):
        source.update(hashlib.sha256(file.data).digest())
        if _is_hub_file(file.name):
            hub.append(file)
        if _is_hub_file(file.name) or "model-output" in PurePath(file.name).parts:
            continue
        try:
            with one_file(file.name, options) as for_file:
                part = _read(file, sets, for_file)
                has_sets |= part is None
                if part:
                    parts.append(replace(part, name=file.name))
        except UnknownFormatError as error:
            if not skip_unknown:
                raise
            skipped.append((file.name, error))
    if has_sets:
        parts.append(sets.dataset(name))
    if hub:
        parts.append(read_hub(name, hub, options))
    if not parts:
        raise skipped[0][1] if len(skipped) == 1 else InputError(f"{name}: holds no dataset file")
    dataset = merge(parts)
    if bad_rows:
        dataset = replace(dataset, left_out=dataset.left_out | {SKIPPED: sum(bad_rows)})
    if not dataset.cases:
        reasons = "".join(f"; {count:,} left out: {reason}" for reason, count in dataset.left_out.items())
        raise InputError(f"{name}: holds no questions{reasons}")
    if skipped:
        notes.append(
            notice(
                "unknown_format",
                f"skipped, being of no known format: {abbreviate([path for path, _ in skipped])}",
                count=len(skipped),
            )
        )
    return replace(
        dataset,
        name=name,
        warnings=(*dataset.warnings, *dict.fromkeys(notes)),
        source_hash=source.hexdigest()[:32],
    )


def _read(file: File, sets: Sets, options: ReadOptions) -> Dataset | None:
    """Read one file. A ForecastBench set is added to `sets`, to be joined later, and gives None."""
    content = content_of(file, options)
    if isinstance(content, bytes) or not is_json(content):
        return _read_table(file.name, content, options)
    values = read_json(content, options)
    if len(values) == 1 and _is_stored(values[0][1]):
        return read_stored(values[0][1])
    if all(_is_forecastbench_set(value) for _, value in values):
        for _, value in values:
            sets.add(file.name, value, options)
        return None
    return read_json_rows(file.name, values, options)


def _read_table(name: str, content: bytes | str, options: ReadOptions) -> Dataset:
    table = read_table(
        content, subset.LAYOUT, *exchange_table.LAYOUTS, _LOG, own_table.LAYOUT, options=options
    )
    if table.layout in exchange_table.LAYOUTS:
        markets = exchange_table.market_rows(table, options)
        if markets:
            return read_rows(name, deque(markets), options)
        table = read_table(content, _LOG, own_table.LAYOUT, options=options)
    if table.layout is subset.LAYOUT:
        return subset.read_subset(name, table, options)
    if table.layout is _LOG:
        # A full table of questions stays one, even if its owner keeps forecasts in it.
        is_full = "id" in table.names and table.names.keys() & {"close_time", "actual_close_time"}
        log = None if is_full else from_log.read_log_table(table, name, options)
        if log:
            return log[0]
        table = read_table(content, own_table.LAYOUT, options=options)
    return own_table.read_own_table(name, table, options)


def _is_hub_file(name: str) -> bool:
    """Say whether a file is one of those that a hub's questions are made from."""
    name = PurePath(name).as_posix()
    return name.endswith((TASKS, ADMIN, LOCATIONS)) or TIME_SERIES in name


def _is_stored(value: object) -> bool:
    """Return whether a JSON value looks like a dataset that Foresay stored."""
    return isinstance(value, dict) and "format" in value and "cases" in value


def _is_forecastbench_set(value: object) -> bool:
    """Say whether a JSON value is a ForecastBench question set or resolution set."""
    if not (isinstance(value, dict) and "forecast_due_date" in value):
        return False
    return any(isinstance(value.get(key), list) for key in SET_LISTS)
