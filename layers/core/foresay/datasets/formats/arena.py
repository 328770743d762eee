"""Reads Prophet Arena's JSON: tasks, lists of `/predict` bodies, and the SDK's events with their windows."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import AliasChoices, AliasPath, BaseModel, BeforeValidator, ConfigDict, Field

from foresay.datasets.cases import Collector, build_case, is_either_or, results_of
from foresay.datasets.files import File, located
from foresay.datasets.options import DEFAULT_OPTIONS, ReadOptions
from foresay.datasets.syntax import read_json, read_text, records
from foresay.domain.errors import InputError
from foresay.domain.event import Event, Price, SourceItem, Text, read_event
from foresay.domain.matching import matching_label
from foresay.domain.question import MAX_OUTCOMES, Case, Dataset, Question, Quote, Result, Supplied
from foresay.domain.times import TimeOrDay, read_time

UNLISTED_WINNER = "a winner is not among the outcomes, so every listed outcome counts as having lost to it"
STRAY_PRICE = "a price is for none of the outcomes, and is ignored"
PENDING = "an outcome of a resolved event is still pending, so it counts as void"


class ExternalRecord(BaseModel):
    """The base of records read from another project's format. Unknown fields are ignored."""

    model_config = ConfigDict(defer_build=True)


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


class _Answer(ExternalRecord):
    value: Annotated[
        list[Text],
        Field(max_length=MAX_OUTCOMES),
        BeforeValidator(lambda v: v if isinstance(v, list) else [v]),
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
    context: list[SourceItem] | None = None


class _WindowedEvent(ExternalRecord):
    outcomes: list[_Outcome] = Field(min_length=1)
    windows: list[_Window]


def is_event(row: object) -> bool:
    """Return whether a JSON value looks like a Prophet Arena event or task."""
    event_fields = ("title", "task_id", "outcomes", "event_ticker")
    return isinstance(row, dict) and any(field in row for field in event_fields)


def read_arena(name: str, rows: list[tuple[str, Any]]) -> Dataset:
    """Build a dataset from arena events or tasks, each paired with its place in the file."""
    found = Collector()
    kinds = set()
    for place, row in rows:
        with located(place):
            if not isinstance(row, dict):
                raise InputError("expected an event as a JSON object")
            if "windows" in row:
                kinds.add("arena-sdk")
                for case in _window_cases(row, found):
                    found.add(case, place, may_repeat=True)
            else:
                kinds.add("arena-tasks" if "task_id" in row else "arena-events")
                found.add(_event_case(_task_body(row) if "task_id" in row else row, found), place)
    return found.dataset(name, "+".join(sorted(kinds)))


def single_event(file: File, options: ReadOptions = DEFAULT_OPTIONS) -> Any:
    """Read a file that holds exactly one event or task, and return it as a `/predict` body."""
    with located(file.name):
        rows = records(read_json(read_text(file.data, options, file.name)), "events")
        if len(rows) != 1:
            raise InputError(f"holds {len(rows)} events, not one; `foresay replay` takes many", field="file")
        row = rows[0][1]
        body = _task_body(row) if isinstance(row, dict) and "task_id" in row else row
        read_event(body)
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


def _event_case(body: dict[str, Any], found: Collector) -> Case:
    event = read_event(body)
    answer = _ResolvedEvent.model_validate(body).resolved_outcome
    if set(body.get("crowd") or body.get("market_stats") or ()) - set(event.question.labels):
        found.warn(STRAY_PRICE, event.question.id)
    # Only a snapshot time says when prices and sources were recorded; as_of_date is just a cutoff.
    recorded = event.snapshot.first if event.snapshot else None
    at = recorded or (read_time(event.as_of_date, "as_of_date").first if event.as_of_date else None)
    return build_case(
        event.question,
        _results(answer.value, event.question, found) if answer else None,
        _close(body, event),
        supplied=Supplied(event.quote(recorded), event.recorded_sources(recorded)),
        snapshot_at=at,
        resolved_at=read_time(answer.resolved_at, "resolved_at") if answer and answer.resolved_at else None,
    )


def _close(body: dict[str, Any], event: Event) -> TimeOrDay | None:
    """Parse the close time again, because `Event` does not say whether it was an instant or a whole day."""
    return read_time(str(body.get("close_time") or body["close_at"])) if event.close_time else None


def _results(written: list[str], question: Question, found: Collector) -> dict[str, Result]:
    winners = [matching_label(winner, question.labels) for winner in written]
    if is_either_or(question) and (len(winners) != 1 or None in winners):
        message = f"resolved_outcome: {written} must name one of {' and '.join(question.labels)}"
        raise InputError(message, field="resolved_outcome")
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
            raise InputError(f"{field}: is missing", field=field)
        at = read_time(taken, field).first
        crowd = {matching_label(name, labels): price for name, price in (window.crowd or {}).items()}
        if None in crowd:
            found.warn(STRAY_PRICE, event.question.id)
        prices = {label: price for label in labels if (price := crowd.get(label)) is not None}
        yield build_case(
            event.question,
            {label: settled.get(label, Result.VOID) for label in labels} if settled else None,
            _close(row, event),
            supplied=Supplied(Quote(prices, at), tuple(item.recorded(at) for item in window.context or ())),
            snapshot_at=at,
        )
