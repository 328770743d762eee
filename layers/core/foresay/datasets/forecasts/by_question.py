"""Reads a form's responses: a table with a row for each person and a column for each question."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from foresay.datasets.cases import Collector
from foresay.datasets.headers import HEADER_WITHIN, clean
from foresay.datasets.options import ReadOptions
from foresay.datasets.syntax import is_blank
from foresay.datasets.workbook import MAX_COLUMNS, Sheet
from foresay.domain.errors import InputError
from foresay.domain.fields import match_fields, name_key
from foresay.domain.question import Question
from foresay.domain.text import normalize
from foresay.domain.times import is_day_first, iso, read_time

# A heading may be numbered, and may end in a hint such as its scale. A grid's are "Question [Outcome]".
_HEADING = re.compile(
    r"(?:Q?\d{1,3}[.):] ?(?=\D))?(?P<question>.*?) ?(?:\[(?P<outcome>[^\[\]]*)\])? ?(?P<hint>\([^()]*\))?",
    re.DOTALL,
)
_TIME_COLUMNS = ("timestamp", "completiontime", "submittedat")
_HEADING_CHARS = 1000

_Column = tuple[str, str, bool]
"""A column's question id, its outcome, and whether it holds percentages."""


def row_for_each_answer(
    sheets: Sequence[Sheet], questions: Sequence[Question], options: ReadOptions, found: Collector
) -> Sheet | None:
    """Rewrite such a table with a row for each probability. Returns None if no header names the questions."""
    ids = {normalize(name): question.id for question in questions for name in (question.id, question.title)}
    for sheet in sheets:
        for number, raw in enumerate(islice(sheet.rows(False), HEADER_WITHIN), 1):
            cells = [clean(cell[:_HEADING_CHARS]) for cell in raw[:MAX_COLUMNS]]
            if match_fields(cells, ["probability", "quantile"], options.columns):
                return None
            columns = {at: column for at, cell in enumerate(cells) if (column := _column(cell, ids))}
            who = match_fields(cells, ["forecaster"], options.columns).get("forecaster")
            if len({column[:2] for column in columns.values()}) + bool(who) > 1:
                when = next((cell for cell in cells if name_key(cell) in _TIME_COLUMNS), None)
                for at, cell in enumerate(cells):
                    if cell not in ("", who, when) and at not in columns:
                        found.warn_unread("columns", cell)
                responses = _responses(sheet, number, cells, who, when, options)
                return _rewritten(sheet.place(number), responses, columns, options)
    return None


def _column(heading: str, ids: dict[str, str]) -> _Column | None:
    if normalize(heading) in ids:
        return ids[normalize(heading)], "", False
    parts = _HEADING.fullmatch(heading)
    question = ids.get(normalize(parts["question"])) if parts else None
    if not (parts and question):
        return None
    return question, parts["outcome"] or "", any(sign in (parts["hint"] or "") for sign in ("%", "100"))


@dataclass(frozen=True, slots=True)
class _Response:
    place: str
    name: str
    sent_at: str
    cells: list[str]


def _responses(
    sheet: Sheet, header: int, headings: list[str], who: str | None, when: str | None, options: ReadOptions
) -> list[_Response]:
    """Return the rows under the header, oldest first if their times can be read, and else as they stand."""
    rows = {
        sheet.place(number): [clean(cell) for cell in raw[:MAX_COLUMNS]] + [""] * len(headings)
        for number, raw in islice(enumerate(sheet.rows(True), 1), header, None)
        if any(raw)
    }
    times = [cells[headings.index(when)][:80] if when else "" for cells in rows.values()]
    order = is_day_first(times) if options.day_first is None else options.day_first
    try:
        times = [iso(read_time(text, day_first=order).first) for text in times]
    except InputError:
        times = [""] * len(rows)
    responses = (
        _Response(place, (cells[headings.index(who)] if who else "") or place, sent_at, cells)
        for (place, cells), sent_at in zip(rows.items(), times, strict=True)
    )
    return sorted(responses, key=lambda response: response.sent_at)


def _rewritten(
    header: str, responses: list[_Response], columns: dict[int, _Column], options: ReadOptions
) -> Sheet:
    # People send a form again to revise it, so their latest answer to a question wins.
    latest = {
        (normalize(response.name), column[0]): response
        for response in responses
        for at, column in columns.items()
        if not is_blank(response.cells[at])
    }
    names = ("forecaster", "id", "outcome", "probability", "as_of_date")
    rows = {header: [options.columns.get(name) or name for name in names]}
    for response in responses:
        for at, (question, outcome, in_percent) in columns.items():
            cell = response.cells[at]
            if latest.get((normalize(response.name), question)) is response and not is_blank(cell):
                written = f"{cell.removesuffix('%')}%" if in_percent else cell
                row = [response.name, question, outcome, written, response.sent_at]
                rows[f"{response.place}, column {at + 1}"] = row
    return Sheet("", lambda _: rows.values(), places=list(rows))
