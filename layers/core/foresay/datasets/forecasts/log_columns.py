"""Settles the columns of a personal log whose names mean different things to different people."""

from foresay.datasets.cases import Collector
from foresay.datasets.cells import is_unresolved, result_word
from foresay.datasets.options import ReadOptions
from foresay.datasets.tables import FileTable
from foresay.domain.errors import notice
from foresay.domain.names import name_key

AS_QUESTION = notice("column_as_question", "a column is read as the question")

_QUESTION_NAMES = ("event", "prediction", "description", "name", "market")
"""What people call the question in a log that has no column of that name, in order of preference."""


def reassign(table: FileTable, old: str, new: str | None, options: ReadOptions) -> None:
    """Make the column that was taken for one field hold another. With None, it is left unread."""
    name = table.names.pop(old)
    for line in table.lines:
        cell = line.cells.pop(old, "")
        if new:
            line.cells[new] = cell
        elif cell:
            line.unread[name] = cell[:10]
    if new:
        table.names[new] = name
    else:
        table.unread.append(name)
    if options.on_columns:
        options.on_columns({name: new})


def find_question(table: FileTable, options: ReadOptions, found: Collector) -> None:
    """Find the question under a name such as Event, if no column is called that. Unused ones are unread."""
    fields = {name_key(name): field for field, name in table.names.items() if field not in options.columns}
    if not table.names.keys() & {"question", "title"}:
        candidates = (fields[name] for name in _QUESTION_NAMES if name in fields)
        field = next((field for field in candidates if _tells_questions_apart(table, field)), None)
        if field:
            found.warn(AS_QUESTION, table.names[field])
            reassign(table, field, "title", options)
    for spare in ("event", "prediction"):
        if spare in table.names:
            reassign(table, spare, None, options)


def _tells_questions_apart(table: FileTable, field: str) -> bool:
    cells = {line[field] for line in table.lines} - {""}
    if "id" in table.names:
        # Beside an id, only a name that differs in every row is not a forecaster's or an outcome's.
        ids = {line["id"] for line in table.lines}
        return field != "outcome" and len(cells) == len(ids) == len(table.lines) > 1
    is_a_name = field in ("forecaster", "outcome") and 2 * len(cells) <= len(table.lines)
    return not is_a_name and any(cell[0].isalpha() and not result_word(cell) for cell in cells)


def names_no_outcomes(table: FileTable, options: ReadOptions) -> bool:
    """Say whether a column called `market` or `label` holds a venue, a price or a tag, and no outcomes.

    It does if nothing else in the table names its cells: not the results, the outcomes or the question.
    """
    if "outcome" in options.columns or name_key(table.names.get("outcome", "")) not in ("market", "label"):
        return False
    return not any(
        line["outcomes"]
        or name_key(line["outcome"]) in ("yes", "no")
        or (line["outcome"] and line["outcome"] in line["question"] + line["title"])
        or not (result_word(line["resolved_outcome"]) or is_unresolved(line["resolved_outcome"]))
        for line in table.lines
    )
