"""Any dataset file, folder or upload as a `Dataset`. The format is told by the content."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from foresay.datasets.cases import abbreviate, merge
from foresay.datasets.files import (
    File,
    Unrecognised,
    check_size,
    exists,
    located,
    read_file,
    read_folder,
    stem,
    unpacked,
)
from foresay.datasets.formats import own_table, subset
from foresay.datasets.formats.arena import is_event, read_arena
from foresay.datasets.formats.forecastbench import Sets, is_set
from foresay.datasets.formats.stored import is_stored, read_stored
from foresay.datasets.syntax import is_json, read_json, records
from foresay.datasets.tables import content_of, read_table
from foresay.domain.errors import InputError
from foresay.domain.question import Dataset
from foresay.domain.text import well_formed


def read_dataset(path: Path) -> Dataset:
    if exists(path) and path.is_dir():
        dataset = read_files(well_formed(str(path)), read_folder(path))
        return replace(dataset, name=stem(path.resolve().name))
    file = read_file(path)
    return read_dataset_bytes(file.name, file.data)


def read_dataset_bytes(name: str, data: bytes) -> Dataset:
    name = well_formed(name)
    check_size(name, len(data))
    return replace(read_files(name, [File(name, data)]), name=stem(name))


def read_files(name: str, files: Iterable[File], *, skip_unknown: bool = True) -> Dataset:
    """The union of some files. One of no known format is skipped, with a warning, if another is read."""
    parts, sets = [], Sets()
    skipped: list[tuple[str, Unrecognised]] = []
    for file in (member for packed in files for member in unpacked(packed)):
        try:
            with located(file.name):
                if part := _read(file, sets):
                    parts.append(replace(part, name=file.name))
        except Unrecognised as error:
            if not skip_unknown:
                raise
            skipped.append((file.name, error))
    if sets:
        parts.append(sets.dataset(name))
    if not parts:
        raise skipped[0][1] if len(skipped) == 1 else InputError(f"{name}: holds no dataset file")
    dataset = merge(parts)
    if not dataset.cases:
        reasons = "".join(f"; {count:,} left out: {reason}" for reason, count in dataset.left_out.items())
        raise InputError(f"{name}: holds no questions{reasons}")
    notes = (
        [f"skipped, being of no known format: {abbreviate([path for path, _ in skipped])}"] if skipped else []
    )
    return replace(dataset, name=name, warnings=(*dataset.warnings, *notes))


def _read(file: File, sets: Sets) -> Dataset | None:
    """None for a ForecastBench set, which means something only beside the others."""
    content = content_of(file.data)
    if isinstance(content, bytes) or not is_json(content):
        table = read_table(content, subset.LAYOUT, own_table.LAYOUT)
        reader = subset.read_subset if table.layout is subset.LAYOUT else own_table.read_own_table
        return reader(file.name, table)
    values = read_json(content)
    if len(values) == 1 and is_stored(values[0][1]):
        return read_stored(values[0][1])
    if all(is_set(value) for _, value in values):
        for _, value in values:
            sets.add(file.name, value)
        return None
    rows = records(values, "events")
    if not any(is_event(row) for _, row in rows):
        raise Unrecognised("is JSON, but holds no event with a title, and no ForecastBench question set")
    return read_arena(file.name, rows)
