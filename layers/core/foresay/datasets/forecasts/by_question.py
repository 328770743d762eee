"""Reads a table with a row for each person and a column for each question, as a form's responses are
saved."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from foresay.datasets.headers import HEADER_WITHIN, clean
from foresay.datasets.options import ReadOptions
from foresay.datasets.syntax import is_blank
from foresay.datasets.workbook import MAX_COLUMNS, Sheet
from foresay.domain.fields import match_fields
from foresay.domain.question import Question
from foresay.domain.text import normalize

# A grid's columns are named "Question [Outcome]", and any column may end in its scale.
_HEADING = re.compile(
    r"(?P<question>.*?) ?(?:\[(?P<outcome>[^\[\]]*)\])? ?(?P<scale>\((?:%|0 ?- ?100%?)\))?", re.DOTALL
)
_HEADING_CHARS = 1000

_Column = tuple[str, str, bool]
"""A column's question id, its outcome, and whether it holds percentages."""


def row_for_each_answer(
    sheets: Sequence[Sheet], questions: Sequence[Question], options: ReadOptions
) -> Sheet | None:
    """Rewrite such a table with a row for each probability. Returns None if no header names the questions."""
    ids = {normalize(name): question.id for question in questions for name in (question.id, question.title)}
    for sheet in sheets:
        for number, raw in enumerate(islice(sheet.rows(False), HEADER_WITHIN), 1):
            cells = [clean(cell[:_HEADING_CHARS]) for cell in raw[:MAX_COLUMNS]]
            columns = {at: column for at, cell in enumerate(cells) if (column := _column(cell, ids))}
            who = match_fields(cells, ["forecaster"], options.columns).get("forecaster")
            if len({column[:2] for column in columns.values()}) + bool(who) > 1 and _is_all_words(
                cells, columns
            ):
                return _rewritten(sheet, number, columns, cells.index(who) if who else None, options)
    return None


def _column(heading: str, ids: dict[str, str]) -> _Column | None:
    if normalize(heading) in ids:
        return ids[normalize(heading)], "", False
    parts = _HEADING.fullmatch(heading)
    question = ids.get(normalize(parts["question"])) if parts else None
    return (question, parts["outcome"] or "", bool(parts["scale"])) if parts and question else None


def _is_all_words(cells: list[str], columns: dict[int, _Column]) -> bool:
    """Say whether a row is a header. A row of an ordinary table may name a question too, beside a number."""
    return not any(cell[:1].isdigit() for at, cell in enumerate(cells) if at not in columns)


def _rewritten(
    sheet: Sheet, header: int, columns: dict[int, _Column], who: int | None, options: ReadOptions
) -> Sheet:
    answers: dict[tuple[str, str, str], tuple[str, str]] = {}
    for number, raw in islice(enumerate(sheet.rows(True), 1), header, None):
        cells = [clean(cell) for cell in raw[:MAX_COLUMNS]] + [""] * MAX_COLUMNS
        name = sheet.place(number) if who is None else cells[who]
        for at, (question, outcome, in_percent) in columns.items():
            # People send a form again to revise it, so their later answer wins.
            if not is_blank(cells[at]):
                written = f"{cells[at].removesuffix('%')}%" if in_percent else cells[at]
                answers[name, question, outcome] = written, f"{sheet.place(number)}, column {at + 1}"

    def grid(_: bool) -> Iterator[list[str]]:
        yield [options.columns.get(name) or name for name in ("forecaster", "id", "outcome", "probability")]
        for key, (written, _place) in answers.items():
            yield [*key, written]

    return Sheet("", grid, places=[sheet.place(header), *(place for _, place in answers.values())])
