"""Reads Prophet Arena's JSON: tasks, lists of `/predict` bodies, and the SDK's events with their windows."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal

from pydantic import AliasChoices, AliasPath, BeforeValidator, Field

from foresay.datasets.cases import Collector, abbreviate, build_case, close_can_move, is_either_or, results_of
from foresay.datasets.cells import (
    both_prices,
    coded_labels,
    is_value_in_ranges,
    names_a_result,
    read_date,
    read_results,
    read_shares,
    read_truth,
    result_word,
    split_list,
    with_type_from_result,
)
from foresay.datasets.files import File, located, read_text
from foresay.datasets.formats.external import ExternalRecord
from foresay.datasets.options import DEFAULT_OPTIONS, ReadOptions
from foresay.datasets.syntax import read_json, records
from foresay.datasets.tables import DATE_FIELDS, NEVER, SCHEDULE_FIELDS
from foresay.domain.errors import FieldError, InputError, notice
from foresay.domain.event import (
    MAX_SOURCES,
    Event,
    EventBody,
    Price,
    SourceItem,
    Text,
    read_event,
    unread_keys,
)
from foresay.domain.names import match_keys, matching_label
from foresay.domain.question import MAX_OUTCOMES, Case, Question, Quote, Resolution, Result, Supplied
from foresay.domain.scale_reading import SCALE_FIELDS, SCALE_KEYS
from foresay.domain.times import TimeOrDay, iso, read_time

PROVENANCE = ("source", "metadata")
"""Keys that the arena's files have only to say where a row came from."""
UNLISTED_WINNER = notice(
    "unlisted_winner",
    "a winner is not among the outcomes, so every listed outcome counts as having lost to it",
)
STRAY_PRICE = notice("stray_price", "a price is for none of the outcomes, and is ignored")
PENDING = notice("outcome_pending", "an outcome of a resolved event is still pending, so it counts as void")

_FIELDS = (
    "id", "title", "outcomes", "type", "shape", "rules", "fine_print", "description", "category",
    *SCHEDULE_FIELDS, "resolved_outcome", "resolved_at", "as_of_date", "price", "group", "edited_at",
    *SCALE_FIELDS,
)  # fmt: skip
_OWN_IDS = {"task_id", "event_id", "event_ticker", "market_ticker", "slug"}


def _first_of(*paths: str) -> Any:
    """Declare an optional field that is read from the first of these dotted paths to be present."""
    return Field(None, validation_alias=AliasChoices(*(AliasPath(*path.split(".")) for path in paths)))


class _Task(ExternalRecord):
    task_id: Text = Field(pattern=r"\S", max_length=300)
    event_ticker: Text | None = _first_of("event_ticker", "metadata.source.event_ticker")
    category: Text | None = _first_of("category", "metadata.category", "metadata.source.category")
    rules: Text | None = _first_of("rules", "resolution_criteria", "metadata.source.rules")
    predict_by: Text | None = _first_of("predict_by", "close_time", "deadline")
    context: Text | None = None


def _as_list(value: Any) -> Any:
    if isinstance(value, list):
        return value
    return [str(value) if isinstance(value, bool) else value]


class _Answer(ExternalRecord):
    value: Annotated[
        list[Text],
        Field(max_length=MAX_OUTCOMES),
        BeforeValidator(_as_list),
    ]
    resolved_at: Text | None = None


def _as_answer(raw: Any) -> Any:
    if raw in ("", [], {}, None) or (isinstance(raw, dict) and raw.get("value", "") is None):
        return None
    return raw if isinstance(raw, dict) else {"value": raw}


class _ResolvedEvent(ExternalRecord):
    resolved_outcome: Annotated[_Answer | None, BeforeValidator(_as_answer)] = None


class _Outcome(ExternalRecord):
    name: Text
    resolution: Literal["yes", "no", "void", "pending"] | None = None


class _Window(ExternalRecord):
    taken_at: Text | None = None
    closes_at: Text | None = None
    crowd: dict[Text, Price | None] | None = Field(None, max_length=MAX_OUTCOMES)
    context: list[SourceItem] | None = Field(None, max_length=MAX_SOURCES)


class _WindowedEvent(ExternalRecord):
    outcomes: list[_Outcome] = Field(min_length=1)
    windows: list[_Window]


def is_event(row: object) -> bool:
    """Return whether a JSON value looks like a Prophet Arena event or task."""
    event_fields = ("title", "task_id", "outcomes", "event_ticker")
    return isinstance(row, dict) and any(field in row for field in event_fields)


def add_event(
    row: dict[str, Any],
    place: str,
    found: Collector,
    options: ReadOptions,
    day_first: Mapping[str, bool | None],
) -> tuple[str, dict[str, str]]:
    """Add the cases of an event or task. Returns its format, and the field that each of its keys became."""
    keys = match_keys(row, _FIELDS, options.columns)
    if row.keys() & _OWN_IDS and "id" not in options.columns:
        keys.pop("id", None)
    became = {key: key for key in (*EventBody.model_fields, *_Task.model_fields, *SCALE_KEYS, "windows")}
    became |= dict.fromkeys(_OWN_IDS, "id") | {key: field for field, key in keys.items()}
    if "windows" in row:
        for case in _window_cases(row, found):
            found.add(case, place, may_repeat=True)
        return "arena-sdk", became
    unwanted = {field for field, key in options.columns.items() if not key}
    wanted = {key: value for key, value in row.items() if became.get(key, key) not in unwanted}
    found.add(_event_case(_event_body(wanted, keys, day_first), close_can_move(row), found), place)
    return ("arena-tasks" if "task_id" in row else "arena-events"), became


def _event_body(
    row: dict[str, Any], keys: Mapping[str, str], day_first: Mapping[str, bool | None]
) -> dict[str, Any]:
    """Rewrite a row with our names for its keys, ISO dates, and its outcomes as a list."""
    body = row | {field: row[key] for field, key in keys.items()}
    for field in (field for field in DATE_FIELDS if body.get(field)):
        key = keys.get(field, field)
        if str(body[field]).startswith(NEVER):
            body[field] = body[key] = None
            continue
        when = read_date(str(body[field]), key, day_first[field])
        body[field] = body[key] = str(when.first.date()) if when.date_only else iso(when.first)
    if isinstance(body.get("outcomes"), str):
        codes, code = coded_labels(body["outcomes"]), str(body.get("resolved_outcome")).strip("()").lower()
        if code in codes:
            body["resolved_outcome"] = codes[code]
        body["outcomes"] = split_list(body["outcomes"])
    if "task_id" in row:
        body = _task_body(body)
    return body | {"market_ticker": body["id"]} if "id" in keys else body


def single_event(file: File, options: ReadOptions = DEFAULT_OPTIONS) -> Any:
    """Read a file that holds exactly one event or task, and return it as a `/predict` body."""
    with located(file.name):
        rows = records(read_json(read_text(file.data, options, file.name)), "events")
        if len(rows) != 1:
            raise InputError(f"holds {len(rows)} events, not one; `foresay replay` takes many", field="file")
        row = rows[0][1]
        body = _task_body(row) if isinstance(row, dict) and "task_id" in row else row
        read_event(body)
    known = {*PROVENANCE, *_Task.model_fields, "resolved_outcome"}
    unread = [key[:80] for key in unread_keys(body) if key not in known]
    if unread and options.warn:
        options.warn(
            notice(
                "unread", f"{file.name}: keys that are not read: {abbreviate(unread, 20)}", count=len(unread)
            )
        )
    return body


def _task_body(row: dict[str, Any]) -> dict[str, Any]:
    """Convert an arena task to a `/predict` body."""
    task = _Task.model_validate(row)
    if task.predict_by:
        read_time(task.predict_by, "predict_by")
    return row | {
        "market_ticker": task.task_id,
        "event_ticker": task.event_ticker or task.task_id,
        "category": task.category,
        "rules": task.rules or task.context,
        "description": row.get("description") or task.context,
        "close_time": task.predict_by,
    }


def _event_case(body: dict[str, Any], close_moves: bool, found: Collector) -> Case:
    event = read_event(with_type_from_result(body, body.get("resolved_outcome")))
    question = event.question
    results, resolved_at = _resolution(body, question, found)
    if set(body.get("crowd") or body.get("market_stats") or ()) - set(event.question.labels):
        found.warn(STRAY_PRICE, event.question.id)
    # Only a snapshot time says when prices and sources were recorded; as_of_date is just a cutoff.
    recorded = event.snapshot.first if event.snapshot else None
    at = recorded or (read_time(event.as_of_date, "as_of_date").first if event.as_of_date else None)
    quote = event.quote(recorded)
    if quote is None and question.labels and isinstance(body.get("price"), str | int | float):
        quote = Quote(both_prices(read_shares(str(body["price"]), question, "price"), question), at)
    supplied = Supplied(quote, event.recorded_sources(recorded), history=event.supplied(at).history)
    close, actual = _close(body, event), _time(body, "actual_close_time")
    return build_case(
        question,
        results,
        (actual or close) if results else (close or actual),
        supplied=supplied,
        snapshot_at=at,
        resolved_at=resolved_at,
        opened=_time(body, "open_time"),
        scheduled=_time(body, "scheduled_close_time") or (None if close_moves else close),
    )


def _time(body: dict[str, Any], field: str) -> TimeOrDay | None:
    return read_time(str(body[field]), field) if body.get(field) else None


def _resolution(
    body: dict[str, Any], question: Question, found: Collector
) -> tuple[dict[str, Result] | Resolution | None, TimeOrDay | None]:
    """Read an event's results, which list the winners or give each label 1 or 0, and their date."""
    written, when = body.get("resolved_outcome"), body.get("resolved_at")
    results: dict[str, Result] | Resolution | None
    if written and isinstance(written, dict) and "value" not in written:
        results = _results_by_label(written, question)
    else:
        answer = _ResolvedEvent.model_validate(body).resolved_outcome
        results = _results(answer.value, question, found) if answer else None
        when = (answer and answer.resolved_at) or when
    return results, read_time(str(when), "resolved_at") if when else None


def _results_by_label(written: dict[str, Any], question: Question) -> dict[str, Result] | None:
    results = {}
    for name, value in written.items():
        label, result = matching_label(name, question.labels), result_word(str(value))
        if not label or (value is not None and not result):
            raise FieldError(
                "resolved_outcome", f"{name[:80]!r} must be one of the outcomes, and hold 1 or 0"
            )
        if result:
            results[label] = result
    if not results:
        return None
    if is_either_or(question) and Result.VOID not in results.values():
        unstated = [label for label in question.labels if label not in results]
        winners = [label for label, result in results.items() if result is Result.YES] or unstated
        if not winners:
            raise FieldError("resolved_outcome", f"one of {' and '.join(question.labels)} must win")
        return read_results(winners, question)
    return {label: results.get(label, Result.VOID) for label in question.labels}


def _close(body: dict[str, Any], event: Event) -> TimeOrDay | None:
    """Parse the close time again, because `Event` does not say whether it was an instant or a whole day."""
    return read_time(str(body.get("close_time") or body["close_at"])) if event.close_time else None


def _results(
    written: list[str], question: Question, found: Collector
) -> dict[str, Result] | Resolution | None:
    if question.scale:
        return read_truth(written, question)
    if len(written) == 1 and (
        names_a_result(written[0], question.labels) or is_value_in_ranges(written[0], question)
    ):
        return read_results(written, question)
    winners = [matching_label(winner, question.labels) for winner in written]
    if is_either_or(question) and (len(winners) != 1 or None in winners):
        raise FieldError("resolved_outcome", f"{written} must name one of {' and '.join(question.labels)}")
    if None in winners:
        found.warn(UNLISTED_WINNER, f"{question.id} ({written[winners.index(None)]})")
    return results_of(filter(None, winners), question.labels)


def _window_cases(row: dict[str, Any], found: Collector) -> Iterator[Case]:
    """Yield a case for each forecasting window of an SDK event."""
    record = _WindowedEvent.model_validate(row)
    event = read_event(row)
    labels = event.question.labels
    settled = {o.name: Result(o.resolution) for o in record.outcomes if o.resolution not in (None, "pending")}
    if settled and len(settled) < len(labels):
        found.warn(PENDING, event.question.id)
    if not record.windows:
        found.left_out["no window"] += 1
    for number, window in enumerate(record.windows):
        field = f"windows.{number}.taken_at"
        # Whatever a window showed was recorded by the time that it closed.
        taken = window.taken_at or window.closes_at
        if not taken:
            raise FieldError(field, "is missing")
        at = read_time(taken, field).first
        crowd = {matching_label(name, labels): price for name, price in (window.crowd or {}).items()}
        if None in crowd:
            found.warn(STRAY_PRICE, event.question.id)
        quoted = {label: price for label, price in crowd.items() if price is not None}
        prices = {label: quoted[label] for label in labels if label in quoted}
        yield build_case(
            event.question,
            {label: settled.get(label, Result.VOID) for label in labels} if settled else None,
            _close(row, event),
            supplied=Supplied(Quote(prices, at), tuple(item.recorded(at) for item in window.context or ())),
            snapshot_at=at,
        )
