"""Reads a form's responses: a table with a row for each person and a column for each question."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import islice

from foresay.datasets.cases import Collector, one_row
from foresay.datasets.cells import is_blank
from foresay.datasets.options import DEFAULT_OPTIONS, NeedsOptionError, ReadOptions
from foresay.datasets.sheets import HEADER_WITHIN, MAX_COLUMNS, Layout, Sheet, clean
from foresay.datasets.tables import IN_HUNDREDTHS, FileTable, Line, read_percentages, read_table
from foresay.domain.errors import flag, notice
from foresay.domain.names import match_fields, name_key
from foresay.domain.question import Question
from foresay.domain.text import normalize

# A heading may be numbered, and may end in a hint such as its scale. A grid's are "Question [Outcome]".
_HEADING = re.compile(
    r"(?:Q?\d{1,3}[.):] ?(?=\D))?(?P<question>.*?) ?(?:\[(?P<outcome>[^\[\]]*)\])? ?(?P<hint>\([^()]*\))?",
    re.DOTALL,
)
_OTHER_NAMES = {
    "forecaster": ("yourname", "username", "email", "emailaddress"),
    "as_of_date": ("timestamp", "completiontime", "submittedat", "date"),
}
_HEADING_CHARS = 1000
_ANSWERS = Layout(("forecaster", "as_of_date", "id", "outcome", "probability"), (), shares=("probability",))
EITHER_ORDER = notice(
    "either_date_order",
    "times may be day-first or month-first, and are taken as the later; "
    + flag("day_first", "--day-first or --month-first")
    + " settles it",
)


@dataclass(frozen=True, slots=True)
class _Column:
    """What a column's heading asks for."""

    question_id: str
    outcome: str = ""
    hint: str = ""


def read_form(
    sheets: Sequence[Sheet], questions: Sequence[Question], options: ReadOptions, found: Collector
) -> FileTable | None:
    """Read a form as a table with a row for each answer, or return None if no header names the questions."""
    ids = {normalize(name): question.id for question in questions for name in (question.id, question.title)}
    for sheet in sheets:
        rows = islice(sheet.rows(False), HEADER_WITHIN)
        first = [[clean(cell[:_HEADING_CHARS]) for cell in raw[:MAX_COLUMNS]] for raw in rows]
        if any(_is_an_ordinary_header(cells, ids, options) for cells in first):
            return None
        for number, cells in enumerate(first, 1):
            columns = {at: column for at, cell in enumerate(cells) if (column := _column(cell, ids))}
            others = [cell for at, cell in enumerate(cells) if cell and at not in columns]
            who, when = (_heading_of(field, others, options) for field in _OTHER_NAMES)
            if len({(each.question_id, each.outcome) for each in columns.values()}) + bool(who) > 1:
                for cell in (cell for cell in others if cell not in (who, when)):
                    found.warn_unread("columns", cell)
                positions = [cells.index(name) if name else None for name in (who, when)]
                table, response_of = _answers(sheet, number, positions, columns, options)
                return replace(table, lines=_counted(table.lines, response_of, options, found))
    return None


def _is_an_ordinary_header(cells: list[str], ids: dict[str, str], options: ReadOptions) -> bool:
    """Say whether a row heads a table that has a column of questions, and one of their probabilities."""
    others = [cell for cell in cells if not _column(cell, ids)]
    kinds = (("id", "title"), ("probability", "quantile"))
    return all(match_fields(others, fields, options.columns) for fields in kinds)


def _heading_of(field: str, headings: list[str], options: ReadOptions) -> str | None:
    """Return the heading that holds a field, under any table's name for it or else under a form's."""
    named = match_fields(headings, [field], options.columns).get(field)
    if named or field in options.columns:
        return named
    return next((heading for heading in headings if name_key(heading) in _OTHER_NAMES[field]), None)


def _column(heading: str, ids: dict[str, str]) -> _Column | None:
    if normalize(heading) in ids:
        return _Column(ids[normalize(heading)])
    parts = _HEADING.fullmatch(heading)
    question = ids.get(normalize(parts["question"])) if parts else None
    return _Column(question, parts["outcome"] or "", parts["hint"] or "") if parts and question else None


def _answers(
    sheet: Sheet, header: int, positions: list[int | None], columns: dict[int, _Column], options: ReadOptions
) -> tuple[FileTable, dict[str, int]]:
    """Give each answer a row of its own, so that its date and its number are read as any table's are.

    `positions` are those of the name and the time. It also returns the response that each row came from.
    """
    rows, response_of, in_percent = {sheet.place(header): list(_ANSWERS.fields)}, {}, set()
    for number, raw in islice(enumerate(sheet.rows(True), 1), header, None):
        name, sent_at = ("" if at is None or at >= len(raw) else raw[at].strip() for at in positions)
        name = name or sheet.place(number)
        for at, column in columns.items():
            if at < len(raw) and not is_blank(raw[at]):
                place = f"{sheet.place(number)}, column {at + 1}"
                rows[place] = [name, sent_at, column.question_id, column.outcome, raw[at]]
                response_of[place] = number
                if IN_HUNDREDTHS.search(column.hint) or options.columns.get("probability", "").endswith("%"):
                    in_percent.add(place)
    answers = Sheet("", lambda _: rows.values(), places=list(rows))
    table = read_table(answers, _ANSWERS, options=replace(options, columns={}, on_columns=None))
    read_percentages([line for line in table.lines if line.place in in_percent], "probability")
    return table, response_of


def _counted(
    lines: list[Line], response_of: dict[str, int], options: ReadOptions, found: Collector
) -> list[Line]:
    """Return the answers that count. A time such as 1/5/2026 is refused only if its order decides which."""
    try:
        return _latest(lines, response_of, options)
    except NeedsOptionError:
        one, other = (
            _latest([replace(line, day_first={"as_of_date": order}) for line in lines], response_of)
            for order in (True, False)
        )
        if [line.place for line in one] != [line.place for line in other]:
            raise
    found.warn(EITHER_ORDER, lines[0]["as_of_date"])
    # The later reading, so that a late answer never passes for an early one.
    return [max(readings, key=_sent_at) for readings in zip(one, other, strict=True)]


def _latest(
    lines: list[Line], response_of: dict[str, int], options: ReadOptions = DEFAULT_OPTIONS
) -> list[Line]:
    """Keep each person's latest answer to a question, since people send a form again to revise it."""
    placed = []
    for line in lines:
        with one_row(line.place, options):
            answer = normalize(line["forecaster"]), line["id"]
            placed.append((answer, (_sent_at(line), response_of[line.place]), line))
    latest = dict(sorted((answer, position) for answer, position, _ in placed))
    return [line for answer, position, line in placed if latest[answer] == position]


def _sent_at(line: Line) -> datetime:
    sent_at = line.time("as_of_date")
    return sent_at.first if sent_at else datetime.min.replace(tzinfo=UTC)
