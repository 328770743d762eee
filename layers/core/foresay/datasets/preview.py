"""Describes how a dataset file was understood, so that its owner can check before relying on it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime

from foresay.datasets.options import DEFAULT_OPTIONS, ReadOptions, column_error
from foresay.datasets.reading import read_dataset_bytes
from foresay.domain.errors import Notice, WarningCodes, keep_codes
from foresay.domain.names import name_key
from foresay.domain.question import Case, Dataset

SHOWN_QUESTIONS = 5


@dataclass(frozen=True, slots=True)
class QuestionPreview:
    """One question as it was read."""

    id: str
    title: str
    outcomes: tuple[str, ...]
    result: str
    """The winners, or else "open", "void" or "none"."""
    close_time: datetime | None
    as_of: datetime | None
    prices: dict[str, float]
    scale: str = ""
    """For a number or a date, which has no outcomes: its kind, bounds and unit."""


@dataclass(frozen=True, slots=True)
class Preview:
    """Which column became what, the first few questions, and what was left out."""

    columns: dict[str, str | None]
    """Maps each column or JSON key to the field that it became, or to None if it was not read."""
    questions: tuple[QuestionPreview, ...]
    left_out: dict[str, int]
    warnings: tuple[Notice, ...]
    warning_codes: WarningCodes = ()

    def __post_init__(self) -> None:
        keep_codes(self)


def preview_upload(name: str, data: bytes, options: ReadOptions = DEFAULT_OPTIONS) -> tuple[Dataset, Preview]:
    """Read a file's bytes as a dataset, and describe how they were understood."""
    return preview(lambda watched: read_dataset_bytes(name, data, watched), options)


def preview(read: Callable[[ReadOptions], Dataset], options: ReadOptions) -> tuple[Dataset, Preview]:
    """Call `read` with the options, and describe how it understood its files.

    A column that the user named and that no file has is an error.
    """
    columns: dict[str, str | None] = {}

    def note(found: Mapping[str, str | None]) -> None:
        columns.update(found)
        if options.on_columns:
            options.on_columns(found)

    dataset = read(replace(options, on_columns=note))
    seen = set(map(name_key, columns))
    for ours, theirs in options.columns.items():
        if theirs and name_key(theirs) not in seen:
            raise column_error(f"{dataset.name} has no column {theirs[:80]!r} to read as {ours}")
    questions = tuple(map(_question, dataset.cases[:SHOWN_QUESTIONS]))
    return dataset, Preview(columns, questions, dataset.left_out, dataset.warnings)


def _question(case: Case) -> QuestionPreview:
    question, quote = case.question, case.supplied.quote
    close = case.resolution.closed_at if case.resolution else question.horizon
    prices = quote.prices if quote else {}
    scale = question.scale.describe() if question.scale else ""
    return QuestionPreview(
        question.id, question.title, question.labels, _result(case), close, case.snapshot_at, prices, scale
    )


def _result(case: Case) -> str:
    if not case.resolution:
        return "open"
    if case.resolution.is_void:
        return "void"
    if case.question.scale:
        return case.resolution.describe(case.question.scale)
    return " | ".join(case.resolution.winners) or "none"
