"""Reads a personal log, which has a question, a probability and a result on each row."""

import json
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace

from foresay.datasets.cases import Collector, one_row
from foresay.datasets.cells import (
    is_blank,
    is_unresolved,
    names_a_result,
    read_date,
    read_probability,
    read_shares,
    result_word,
    split_list,
)
from foresay.datasets.forecasts.from_quantiles import quantiles_in_rows, read_quantiles
from foresay.datasets.forecasts.from_table import (
    ambiguous_outcome,
    forecaster_finder,
    is_of_a_number,
    may_hold_results,
    question_column,
    refuse_unclear_sides,
    with_status,
)
from foresay.datasets.forecasts.log_columns import find_question, names_no_outcomes, reassign
from foresay.datasets.formats import own_table
from foresay.datasets.formats.arena import UNLISTED_WINNER
from foresay.datasets.options import ReadOptions
from foresay.datasets.sheets import Layout
from foresay.datasets.tables import FileTable, Line
from foresay.domain.errors import FieldError, InputError, notice
from foresay.domain.forecast import Forecast
from foresay.domain.names import is_yes_no, matching_label
from foresay.domain.question import YES_NO, Case, Dataset, Question, Result
from foresay.domain.text import normalize

LAYOUT = Layout(
    ("question", *own_table.LAYOUT.fields, "forecaster", "outcome", "probability", "event", "prediction"),
    required=("probability",),
    shares=("probability", *own_table.LAYOUT.shares),
)
QUANTILE_LAYOUT = Layout(
    ("question", *own_table.LAYOUT.fields, "forecaster", "quantile", "value"),
    required=("quantile", "value"),
    shares=("quantile",),
    marker="quantile",
)
OUTCOME_AS_RESULT = notice(
    "column_as_result", "a column is read as the result, not as the outcome that the probability is for"
)


def read_log_table(
    table: FileTable, name: str, options: ReadOptions
) -> tuple[Dataset, list[Forecast]] | None:
    """Read a table as questions with results, and their forecasts. Returns None if it has no results."""
    found = Collector()
    find_question(table, options, found)
    if may_hold_results(table, options) and _outcome_is_result(table):
        found.warn(OUTCOME_AS_RESULT, table.names["outcome"])
        reassign(table, "outcome", "resolved_outcome", options)
    elif names_no_outcomes(table, options) and not _has_rows_by_outcome(table):
        reassign(table, "outcome", None, options)
    refuse_unclear_sides(table, options)
    if "resolved_outcome" not in table.names:
        return None
    question_column(table)
    if _groups_forecasters(table):
        reassign(table, "group", None, options)
    own_table.clear_unresolved(table, found)
    own_table.warn_of_columns(table, options, found)
    who = forecaster_finder(table, name)
    backed = {normalize(line["outcome"]) for line in table.lines}
    forecasts = []
    added: dict[object, object] = {}
    forecast_by: set[object] = set()
    for rows in _with_earlier_options(_grouped(table)):
        with one_row(rows[0].place, options):
            line = _as_one_row(rows, backed, found)
            case = own_table.table_case(line, found)
            if not case:
                continue
            case = _with_rows(case, rows)
            key, forecaster = (case.question.id, case.snapshot_at), who(line)
            forecast = _forecast(rows, case, forecaster)
            # Several people may forecast one question, if they agree on its result.
            if added.get(key) != (case.question, case.resolution) or (key, forecaster) in forecast_by:
                own_table.add_row(case, line, found)
            added[key] = case.question, case.resolution
            forecast_by.add((key, forecaster))
            if forecast:
                forecasts.append(forecast)
            else:
                found.warn(
                    notice("no_probability", "rows have no probability, and count as not forecast"),
                    line.place,
                )
    for reason, count in found.left_out.items():
        found.warn(notice("rows_left_out", "rows are left out"), f"{count:,} ({reason})", count=count)
    dataset, made = found.dataset(name, "log"), {(each.id, each.as_of) for each in forecasts}
    # In a log, a question that nobody put a number on was never asked, and must not score as 0.5.
    asked = tuple(case for case in dataset.cases if (case.question.id, case.snapshot_at) in made)
    return replace(dataset, cases=asked or dataset.cases), forecasts


def _forecast(rows: list[Line], case: Case, forecaster: str) -> Forecast | None:
    """Read the rows of one forecast. Returns None if they hold no probability and no quantile."""
    question = case.question
    probabilities = {} if question.scale else _probabilities(rows, question)
    if not (probabilities or is_of_a_number(rows[0])):
        return None
    belief = quantiles_in_rows(rows, question) if rows[0]["quantile"] else None
    forecast = Forecast(
        question.id, probabilities, question.event_id, case.snapshot_at, forecaster, quantiles=belief
    )
    return with_status(forecast, rows[0])


def _outcome_is_result(table: FileTable) -> bool:
    """Say whether the `outcome` column holds results. If it says Yes throughout, nobody can tell."""
    written = [line["outcome"] for line in table.lines]
    if _has_rows_by_outcome(table):
        return False
    odd = [
        line
        for line in table.lines
        if not (result_word(line["outcome"]) or is_unresolved(line["outcome"]) or line["outcomes"])
    ]
    # A few odd ones are then reported as bad rows.
    if len(odd) * 4 > len(table.lines):
        return False
    if set(map(normalize, written)) == {"yes"}:
        raise ambiguous_outcome(table.names["outcome"])
    return any(written)


def _groups_forecasters(table: FileTable) -> bool:
    """Say whether the `group` column differs between the rows of one question, and so is about people."""
    grouped = {(line["id"], line["question"], line["title"], line["group"]) for line in table.lines}
    return len({row[:3] for row in grouped}) < len(grouped)


def _has_rows_by_outcome(table: FileTable) -> bool:
    # With nothing to tell questions apart, all rows would pass for the outcomes of one.
    question_column(table)
    return any(len(rows) > 1 and len({line["outcome"] for line in rows}) > 1 for rows in _grouped(table))


def _grouped(table: FileTable) -> list[list[Line]]:
    """Group the rows of each forecast, which are several if a row is about one outcome."""
    if not table.names.keys() & {"outcome", "quantile"}:
        return [[line] for line in table.lines]
    groups = defaultdict(list)
    for line in table.lines:
        columns = ("forecaster", "as_of_date", "close_time", "actual_close_time", "id", "question", "title")
        groups[tuple(normalize(line[column]) for column in columns)].append(line)
    return list(groups.values())


def _with_earlier_options(groups: list[list[Line]]) -> list[list[Line]]:
    """Complete each forecast of a question whose options are entered one at a time, as Fatebook's are.

    An option keeps its last probability. The first forecast is made once each has been given one.
    """
    by_question = defaultdict(list)
    for rows in groups:
        key = tuple(
            normalize(rows[0][column]) for column in ("forecaster", "close_time", "id", "question", "title")
        )
        by_question[key if all(map(_is_a_dated_option, rows)) else id(rows)].append(rows)
    completed = []
    for history in by_question.values():
        # Rows that each back Yes or No are forecasts of their own, and not options.
        if len(history) == 1 or all(result_word(row["outcome"]) for rows in history for row in rows):
            completed += history
            continue
        # A date that cannot be read is reported with its row, later.
        with suppress(InputError):
            history.sort(
                key=lambda rows: (
                    read_date(rows[0]["as_of_date"], "", rows[0].day_first.get("as_of_date")).first
                )
            )
        n_options, latest = len({row["outcome"] for rows in history for row in rows}), dict[str, Line]()
        for rows in history:
            latest |= {row["outcome"]: row for row in rows}
            if len(latest) == n_options:
                when = {"as_of_date": rows[0]["as_of_date"]}
                completed.append([replace(row, cells=row.cells | when) for row in latest.values()])
    return completed


def _is_a_dated_option(row: Line) -> bool:
    """Say whether a row dates a probability of one option, and says only whether that option happened."""
    is_option, result = row["outcome"] and not row["outcomes"], row["resolved_outcome"]
    return bool(is_option and row["as_of_date"] and (result_word(result) or is_unresolved(result)))


def _as_one_row(rows: list[Line], backed: set[str], found: Collector) -> Line:
    """Rewrite the rows of one forecast as a row of a table of questions. `backed` is every row's outcome."""
    line = rows[0]
    cells = dict(line.cells)
    # Beside a title, `question` is the id.
    cells["id"] = line["id"] or (line["question"] if line["title"] else "")
    cells["title"] = line["title"] or line["question"] or line["id"]
    # What was given a probability is a Yes or No question, however it is worded.
    cells["type"] = line["type"] or ("" if is_blank(line["probability"]) else "binary")
    if line["quantile"] and not line["type"]:
        cells["type"] = "date" if read_quantiles({0: line["value"], 1: line["value"]}).is_date else "numeric"
    named = [row["outcome"] for row in rows]
    if any(named):
        is_binary = not line["outcomes"] and all(normalize(label) in ("yes", "no") for label in named)
        if not is_binary and not line["outcomes"]:
            cells["outcomes"] = json.dumps(named)
            cells["price"] = (
                "|".join(row["price"] for row in rows) if any(row["price"] for row in rows) else ""
            )
        elif normalize(named[0]) != "yes":
            cells["price"] = next((row["price"] for row in rows if normalize(row["outcome"]) == "yes"), "")
        cells["resolved_outcome"] = _winners(rows, is_binary)
        if len(rows) == 1 and not (is_binary or line["outcomes"]) and _names_another(line, backed):
            found.warn(UNLISTED_WINNER, f"{line.place} ({line['resolved_outcome']})")
            cells["resolved_outcome"] = "none"
    return replace(line, cells=cells)


def _names_another(pick: Line, backed: set[str]) -> bool:
    """Say whether a row backs one outcome, and its result names a different one."""
    winners = split_list(pick["resolved_outcome"])
    if len(winners) != 1:
        return False
    word = normalize(winners[0])
    # A word such as Draw or Right names an outcome if the log shows that it can be backed.
    is_backed = word in backed - {"yes", "no", "0", "1", "true", "false", ""}
    is_an_outcome = is_backed or not (names_a_result(winners[0], YES_NO) or word == "none")
    return is_an_outcome and not matching_label(winners[0], [pick["outcome"]])


def _winners(rows: list[Line], is_binary: bool) -> str:
    """Read results that either name the winner, or say of each row whether its outcome happened."""
    written = {
        normalize(row["resolved_outcome"]): row["resolved_outcome"] for row in rows if row["resolved_outcome"]
    }
    first = rows[0]["resolved_outcome"]
    is_on_all = all(row["resolved_outcome"] == first for row in rows)
    # An outcome may be called Right or Lost, which are also words for a result.
    if not is_binary and is_on_all and matching_label(first, [row["outcome"] for row in rows]):
        return first
    if any(result_word(word) in (Result.YES, Result.NO) for word in written):
        # Beside those, a word such as "ambiguous" or "pending" is about its own row's outcome.
        written = {word: as_is for word, as_is in written.items() if not names_a_result(word, ())}
    if not all(result_word(word) in (Result.YES, Result.NO) for word in written) or not written:
        if len(written) > 1:
            raise FieldError("resolved_outcome", "differs between this question's rows")
        return next(iter(written.values()), "")
    # Yes and No cannot share a result of their own, so one that is on both rows is the question's.
    is_on_both = len(rows) > 1 and all(row["resolved_outcome"] for row in rows)
    if is_binary and len(written) == 1 and (is_on_both or written.keys() <= {"yes", "no"}):
        return next(iter(written))
    happened = [row["outcome"] for row in rows if result_word(row["resolved_outcome"]) is Result.YES]
    if is_binary and not happened:
        lost = next(row["outcome"] for row in rows if row["resolved_outcome"])
        return "No" if normalize(lost) == "yes" else "Yes"
    if happened:
        return json.dumps(happened)
    # A blank outcome may yet win. In an export, which alone has `contaminated`, it is void.
    is_open = not rows[0]["contaminated"] and any(is_unresolved(row["resolved_outcome"]) for row in rows)
    return "" if is_open else "none"


def _with_rows(case: Case, rows: list[Line]) -> Case:
    """Give a case its event, and void each outcome whose row has no 1 or 0 where the others have."""
    case = replace(
        case, question=replace(case.question, event_id=rows[0]["event_id"] or case.question.event_id)
    )
    if (
        not case.resolution
        or is_yes_no(case.question.labels)
        or not any(result_word(row["resolved_outcome"]) in (Result.YES, Result.NO) for row in rows)
    ):
        return case
    void = {row["outcome"] for row in rows if names_a_result(row["resolved_outcome"], ())}
    results = {
        label: Result.VOID if label in void else result for label, result in case.resolution.results.items()
    }
    return replace(case, resolution=replace(case.resolution, results=results))


def _probabilities(rows: list[Line], question: Question) -> dict[str, float]:
    probabilities: dict[str, float] = {}
    for row in (row for row in rows if not is_blank(row["probability"])):
        with one_row(row.place):
            if not row["outcome"] and len(rows) == 1:
                return read_shares(row["probability"], question, "probability")
            label = matching_label(row.need("outcome"), question.labels)
            if not label or label in probabilities:
                raise FieldError("outcome", f"{row['outcome'][:80]!r} is repeated or not listed")
            probabilities[label] = read_probability(row["probability"])
    return probabilities
