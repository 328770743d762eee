"""Reads a dataset in Foresay's own stored format, checking it because the file may have been edited."""

import json
from dataclasses import replace
from typing import Any

from foresay.datasets.cases import Collector
from foresay.datasets.files import check_rows, located
from foresay.datasets.formats.exchanges.listing import EDITABLE_VENUES
from foresay.datasets.formats.forecastbench import with_group
from foresay.domain.errors import FieldError, InputError, StoreError
from foresay.domain.event import as_editable
from foresay.domain.question import Case, Dataset, checked_labels
from foresay.domain.records import decode
from foresay.domain.shape import ShapeKind


def read_stored(document: dict[str, Any]) -> Dataset:
    """Decode a stored dataset, raising `InputError` for a malformed or duplicate case."""
    try:
        dataset = decode(Dataset, json.dumps(document))
    except StoreError as error:
        raise InputError(str(error)) from None
    check_rows(len(dataset.cases))
    unique = Collector()
    for number, case in enumerate(dataset.cases, 1):
        with located(f"row {number}"):
            _check(case)
            unique.add(case, f"row {number}")
    return upgraded(dataset)


def upgraded(dataset: Dataset) -> Dataset:
    """Fill in what an earlier release did not store about a dataset's questions."""
    if dataset.knows_schedules:
        return dataset
    is_own_table = set(dataset.kind.split("+")) <= {"table", "log"}
    return replace(
        dataset, cases=tuple(_with_schedule(with_group(case), is_own_table) for case in dataset.cases)
    )


def _with_schedule(case: Case, is_own_table: bool) -> Case:
    """Work out from a case's source whether its close was scheduled, and whether its text was editable."""
    question = case.question
    if question.due:
        return case
    if question.source in EDITABLE_VENUES:
        quote = case.supplied.quote
        question = as_editable(question, case.snapshot_at, quote.at if quote else None)
    if is_own_table or question.source == "polymarket":
        close = case.resolution.closed_at if case.resolution else question.horizon
        question = replace(question, scheduled_close=close)
    return replace(case, question=question)


def _check(case: Case) -> None:
    """Check that a case's labels, shape, results, prices and times agree with one another."""
    question, quote, resolution = case.question, case.supplied.quote, case.resolution
    labels, shape = () if question.scale else checked_labels(question.labels, "labels"), question.shape
    if shape.winners < 1 or (shape.kind is ShapeKind.LADDER and sorted(shape.order) != [*range(len(labels))]):
        raise FieldError("shape", "does not fit the labels")
    if resolution and resolution.results.keys() != set(labels):
        raise FieldError("results", "needs one for every label")
    if quote and not all(label in labels and 0 <= price <= 1 for label, price in quote.prices.items()):
        raise FieldError("prices", "each needs a label of the question and a value in [0, 1]")
    times = [case.snapshot_at, question.horizon, *(source.at for source in case.supplied.sources or ())]
    times += [
        question.due,
        *question.horizons,
        question.opened_at,
        question.scheduled_close,
        question.text_at,
    ]
    times += [source.published_at for source in case.supplied.sources or ()]
    times += [item.at for item in (quote, case.supplied.base_rate, question.level) if item]
    times += [resolution.known_at, resolution.closed_at] if resolution else []
    if any(moment and (moment.tzinfo is None or not 1900 <= moment.year < 9000) for moment in times):
        raise InputError("every time needs a zone and a plausible year, as in 2026-03-02T00:00:00Z")
