"""Reads forecasts from a table that has a row for each question, or for each outcome of each question."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import datetime

from foresay.datasets.cases import Collector, abbreviate, one_row
from foresay.datasets.cells import is_blank, read_probability, result_word
from foresay.datasets.forecasts.by_question import read_form
from foresay.datasets.forecasts.from_json import known_reasons, known_research
from foresay.datasets.forecasts.from_quantiles import quantiles_in_rows
from foresay.datasets.formats.own_table import warn_of_columns
from foresay.datasets.options import NeedsOptionError, ReadOptions
from foresay.datasets.sheets import Layout, Sheet
from foresay.datasets.tables import FileTable, Line, read_table, sheets_of
from foresay.domain.errors import FieldError, InputError, column_flag, notice
from foresay.domain.forecast import Forecast, Status, read_doubts
from foresay.domain.names import matching_label, name_key
from foresay.domain.question import Dataset, Question, Result
from foresay.domain.text import normalize

LAYOUT = Layout(
    ("forecaster", "id", "question", "title", "outcome", "probability", "as_of_date", "resolved_outcome"),
    required=("probability",),
    shares=("probability",),
)
QUANTILE_LAYOUT = Layout(
    ("forecaster", "id", "question", "title", "quantile", "value", "as_of_date", "resolved_outcome"),
    required=("quantile", "value"),
    shares=("quantile",),
    marker="quantile",
)
Answers = Dataset | Mapping[str, bool]
"""What forecasts are scored against: a dataset, or whether each id's first outcome happened."""

_NAMES_FOR_A_SIDE = ("pick", "side", "choice", "option", "answer", "selection", "prediction", "bet", "team")
# These say which side only if they hold words such as Yes and No.
_NAMES_FOR_A_CALL = (*_NAMES_FOR_A_SIDE, "call", "guess", "forecast", "predicted", "direction", "position")
_SHEET_ONLY = ("closes", "rules")
_LABEL_OR_RESULT = "say which with --column result={0} or --column outcome={0}"

_Given = dict[str, tuple[float, str]]
"""Maps each outcome to its probability and its row. A blank outcome means the question's first one."""


def read_forecast_table(
    content: bytes | str | Sheet,
    default_name: str,
    options: ReadOptions,
    found: Collector,
    answers: Answers | None = None,
) -> dict[str, list[Forecast]]:
    """Read a table of forecasts, and group them by forecaster. Rows with no probability are skipped.

    With the `answers`, a question may be named by its title, and results are not mistaken for outcomes.
    """
    questions = (
        {case.question.id: case.question for case in answers.cases} if isinstance(answers, Dataset) else {}
    )
    sheets = sheets_of(content)
    table = read_form(sheets, list(questions.values()), options, found) or read_table(
        sheets, as_exported(LAYOUT), QUANTILE_LAYOUT, LAYOUT, options=options
    )
    refuse_unclear_sides(table, options)
    unread = [name for name in table.unread if name not in _SHEET_ONLY]
    warn_of_columns(FileTable(table.layout, table.lines, table.names, unread), options, found)
    key = question_column(table)
    id_of, who = id_finder(answers), forecaster_finder(table, default_name)
    given: defaultdict[tuple[str, str, datetime | None], _Given] = defaultdict(dict)
    stubs: dict[object, Forecast] = {}
    numbers = defaultdict(list)
    for line in (line for line in table.lines if not is_blank(line["probability"]) or is_of_a_number(line)):
        with one_row(line.place, options):
            as_of = line.time("as_of_date")
            identity = who(line), id_of(line.need(key)), as_of.first if as_of else None
            if is_of_a_number(line):
                numbers[identity].append(line)
            else:
                stubs.setdefault(identity, with_status(Forecast(identity[1], {}), line))
                _add(given[identity], line, questions.get(identity[1]))
    forecasts: defaultdict[str, list[Forecast]] = defaultdict(list)
    for (name, question, at), rows in ((identity, rows) for identity, rows in given.items() if rows):
        probabilities = {label: probability for label, (probability, _) in rows.items()}
        p_yes = probabilities.pop("", None)
        made = replace(
            stubs[name, question, at], probabilities=probabilities, as_of=at, variant=name, p_yes=p_yes
        )
        forecasts[name].append(made)
    for (name, question, at), lines in numbers.items():
        with one_row(lines[0].place, options):
            belief = quantiles_in_rows(lines, questions.get(question)) if lines[0]["quantile"] else None
            forecasts[name].append(
                with_status(Forecast(question, {}, as_of=at, variant=name, quantiles=belief), lines[0])
            )
    if may_hold_results(table, options):
        _check_outcome_column(
            table.names["outcome"], [f for each in forecasts.values() for f in each], answers, found
        )
    return dict(forecasts)


def is_of_a_number(line: Line) -> bool:
    """Say whether a row holds one quantile of a forecast or, in an export, a number that failed."""
    failed = line["status"] == Status.FALLBACK and not line["outcome"]
    return is_blank(line["probability"]) and (failed or not is_blank(line["quantile"]))


def as_exported(layout: Layout) -> Layout:
    """Add the columns that `export --format csv` writes. In anyone else's table, they mean other things."""
    extra: tuple[str, ...] = (
        "event_id",
        "status",
        "reasons",
        "cause",
        "contaminated",
        "model_calls",
        "trace_id",
    )
    extra += tuple(name for name in ("quantile", "value", "type", "unit") if name not in layout.fields)
    return replace(layout, fields=(*layout.fields, *extra, "doubts", "research"), marker="contaminated")


def with_status(forecast: Forecast, line: Line) -> Forecast:
    """Add what an exported row says of how its forecast went."""
    status = normalize(line["status"]) or Status.OK
    if status not in set(Status):
        raise FieldError("status", f"{status[:40]!r} is not one of {', '.join(Status)}")
    return replace(
        forecast,
        doubts=read_doubts(line["doubts"]),
        research=known_research(normalize(line["research"])),
        event_id=line["event_id"] or forecast.event_id,
        status=Status(status),
        reasons=known_reasons(line["reasons"].split()),
        cause=line["cause"],
        contaminated=result_word(line["contaminated"]) is Result.YES,
        model_calls=int(line["model_calls"][:9]) if line["model_calls"].isdecimal() else None,
        trace_id=line["trace_id"],
    )


def question_column(table: FileTable) -> str:
    """Return the field that tells questions apart. Beside an id, `question` is only the title."""
    column = next((column for column in ("id", "question", "title") if column in table.names), None)
    if not column:
        advice = "name its column with " + column_flag("question")
        raise NeedsOptionError("the header lacks question", field="question", advice=advice)
    return column


def forecaster_finder(table: FileTable, default_name: str) -> Callable[[Line], str]:
    """Return a function that says whose forecast a row is."""
    # Whoever fills in a sheet alone writes their name once, or not at all.
    written = dict.fromkeys(line["forecaster"] for line in table.lines if line["forecaster"])
    # People vary the letter case of their names. A run's variants are told apart exactly.
    spelling = str if table.layout.marker == "contaminated" else normalize
    names = {spelling(name): name for name in reversed(written)}
    only_name = None if len(names) > 1 else next(iter(names.values()), default_name)
    return lambda line: only_name or names[spelling(line.need("forecaster"))]


def may_hold_results(table: FileTable, options: ReadOptions) -> bool:
    """Say whether a column named `outcome` or `label` could hold the results instead of the outcomes."""
    is_settled = "resolved_outcome" in table.names or "outcome" in options.columns
    return name_key(table.names.get("outcome", "")) in ("outcome", "label") and not is_settled


def refuse_unclear_sides(table: FileTable, options: ReadOptions) -> None:
    """Refuse a table in which it is unclear which outcome each probability is for.

    That is so if an unread column seems to say, or if the column that should say only repeats the results.
    """
    if "outcome" in options.columns:
        return
    if "outcome" in table.names:
        resolved = [line for line in table.lines if line["resolved_outcome"]]
        repeats = all(normalize(line["outcome"]) == normalize(line["resolved_outcome"]) for line in resolved)
        if repeats and any(result_word(line["outcome"]) is Result.NO for line in resolved):
            raise ambiguous_outcome(table.names["outcome"])
        return
    for name in table.unread:
        words = {normalize(line.unread[name]) for line in table.lines if name in line.unread}
        could_be_sides = "resolved_outcome" not in table.names or _is_a_call(name)
        holds_sides = "no" in words and words <= {"yes", "no"} and could_be_sides
        if words and (holds_sides or name_key(name) in _NAMES_FOR_A_SIDE):
            problem = (
                f"the header lacks outcome; rename {name} if it says which outcome each probability is for"
            )
            typed = shlex.quote(name)
            choices = f"--column outcome={typed}, --column result={typed}"
            advice = f"or give {choices}, or --column outcome= to ignore it"
            raise NeedsOptionError(problem, field="outcome", advice=advice)


def _is_a_call(name: str) -> bool:
    return name_key(name).removeprefix("my").removesuffix("outcome") in _NAMES_FOR_A_CALL


def ambiguous_outcome(name: str) -> NeedsOptionError:
    """Build the error for a column that could hold either the outcomes forecast or the results."""
    problem = f"{name}: is ambiguous: it could be the result, or the outcome that the probability is for"
    return NeedsOptionError(problem, field="outcome", advice=_LABEL_OR_RESULT.format(name))


def _check_outcome_column(
    name: str, forecasts: list[Forecast], answers: Answers | None, found: Collector
) -> None:
    """Refuse an `outcome` column that mostly repeats the answers, and warn of one that might."""
    if any(len(forecast.probabilities) > 1 for forecast in forecasts):
        return
    written = [(forecast.id, label) for forecast in forecasts for label in forecast.probabilities]
    # Where it says Yes, both readings give the same score.
    telling = [(question, label) for question, label in written if result_word(label) is not Result.YES]
    if not telling:
        return
    winners = _winners(answers)
    came_true = Counter(
        (result_word(label) or normalize(label)) in winners[question]
        for question, label in written
        if question in winners
    )
    if came_true[True] > 4 * came_true[False]:
        raise ambiguous_outcome(name)
    problem = notice(
        "ambiguous_column",
        "a column is ambiguous, and is read as the outcome that each probability is for, not as the result",
    )
    found.warn(problem, f"{name}; {_LABEL_OR_RESULT.format(name)}")


def _winners(answers: Answers | None) -> dict[str, set[str]]:
    if not isinstance(answers, Dataset):
        return {
            question: {Result.YES if happened else Result.NO}
            for question, happened in (answers or {}).items()
        }
    return {
        case.question.id: {
            result_word(label) or normalize(label) if result is Result.YES else result
            for label, result in case.resolution.results.items()
            if result is not Result.NO
        }
        for case in answers.cases
        if case.resolution
    }


def id_finder(answers: Answers | None) -> Callable[[str], str]:
    """Return a function that turns a title, or an id in another letter case, into the question's id."""
    questions = [case.question for case in answers.cases] if isinstance(answers, Dataset) else []
    ids = {question.id for question in questions}
    by_name = defaultdict(set)
    for question in questions:
        by_name[normalize(question.title)].add(question.id)
        by_name[normalize(question.id)].add(question.id)
    unique = {name: sharing.pop() for name, sharing in by_name.items() if len(sharing) == 1}
    return lambda written: written if written in ids else unique.get(normalize(written), written)


def _add(given: _Given, line: Line, question: Question | None) -> None:
    outcome, labels = line["outcome"], question.labels if question else ()
    # A word such as 1 or TRUE may show that the column holds results, which is looked into later.
    if outcome and labels and not (matching_label(outcome, labels) or result_word(outcome)):
        raise FieldError("outcome", f"{outcome[:120]!r} is not an outcome ({abbreviate(labels, 6)})")
    if outcome in given:
        raise InputError(f"is a duplicate of {given[outcome][1]}: the same forecaster, question and outcome")
    if given and "" in (outcome, *given):
        raise FieldError("outcome", "is blank in one row of this question but not in another")
    given[outcome] = read_probability(line["probability"]), line.place
