"""Stores runs: the plan and the report as files, and each forecast as a table row.

What can change as a run goes on, such as its spending and its variants' doubts, is worked out on reading.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import lru_cache, partial
from typing import Any, NamedTuple, TypeVar

from foresay.backtest.records import (
    AnswerKey,
    Chunk,
    OpenBatch,
    Progress,
    RunManifest,
    RunState,
    StopRequest,
    Task,
    VariantPlan,
    Wait,
    describe_batches,
    run_budget,
)
from foresay.datasets.formats.exchanges.listing import EDITABLE_VENUES
from foresay.domain.cutoff import CutoffOrigin
from foresay.domain.errors import CapSpent, FieldError, StoreError
from foresay.domain.evidence import Tier
from foresay.domain.forecast import MICROS_PER_USD, Doubt, Forecast, ResearchOutcome, research_outcome
from foresay.domain.records import decode, encode
from foresay.forecasting.registry import module_of
from foresay.storage.ledger import Ledger
from foresay.storage.protocols import Add, Delete, Put, Store, checked_name, from_row, to_fields

# A shorter wait is one of a series of polls, whose end is not known.
_SHORTEST_STATED_WAIT_S = 2
_INDEX, _DELETED = "runs", "deleted runs"

T = TypeVar("T")

_CHOSEN_CUTOFFS = (CutoffOrigin.AS_OF, CutoffOrigin.LEAD)


class DamagedRun(StoreError):
    """One of a run's files is cut short, unreadable or missing."""

    def __init__(self, message: str, location: str = "") -> None:
        super().__init__(message)
        self.location = location


class Slot(NamedTuple):
    """A forecast's fixed place in a run: its chunk, task and variant. A second write replaces the first."""

    chunk: int
    task: int
    entry: int

    @property
    def key(self) -> str:
        return f"{self.chunk:05}/{self.task:05}/{self.entry:02}"

    @classmethod
    def from_key(cls, key: str) -> "Slot":
        return cls(*map(int, key.split("/")))

    @staticmethod
    def prefix(chunk: int) -> str:
        """Return how the keys of one chunk's slots begin."""
        return f"{chunk:05}/"


def no_such_run(run_id: str) -> FieldError:
    """Build the error for an id that no stored run has."""
    return FieldError("run", f"there is no run {run_id!r}; `foresay runs` lists them")


class RunStore:
    """Reads and writes the plans, states, forecasts and reports of runs."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._table = store.table

    def key(self, run_id: str, name: str) -> str:
        return f"runs/{checked_name(run_id, 'run_id')}/{name}"

    def location(self, run_id: str, name: str) -> str:
        """Return the path or URL of one of a run's files, to show to the user."""
        return self.store.blobs.location(self.key(run_id, name))

    def put_file(self, run_id: str, name: str, content: bytes) -> None:
        self.store.blobs.put(self.key(run_id, name), content)

    def file(self, run_id: str, name: str) -> bytes | None:
        return self.store.blobs.get(self.key(run_id, name))

    def record(self, kind: type[T], run_id: str, name: str) -> T | None:
        """Read one of a run's files as a record of type `kind`, or return None if it is missing."""
        stored = self.file(run_id, name)
        try:
            return None if stored is None else decode(kind, stored)
        except StoreError as error:
            location = self.location(run_id, name)
            if error.__cause__ is None:
                # It is whole, but a later release wrote it, so it must not be rebuilt.
                raise StoreError(f"{location}: {error}") from None
            raise DamagedRun(f"{location} is damaged; resuming the run rebuilds it", location) from error

    def save_plan(self, run_id: str, chunks: Sequence[Chunk], answers: AnswerKey) -> None:
        for number, chunk in enumerate(chunks):
            self.save_chunk(run_id, number, chunk)
        self.put_file(run_id, "batches.json", str(list(range(len(chunks)))).encode())
        self.put_file(run_id, "answers.json", encode(answers))

    def save_chunk(self, run_id: str, number: int, chunk: Chunk) -> None:
        self.put_file(run_id, f"batches/{number}.json", encode(chunk))

    def save(self, run: RunManifest) -> None:
        self.put_file(run.run_id, "run.json", encode(run))

    def find(self, run_id: str) -> RunManifest | None:
        """Return a run's manifest, or None if there is no such run."""
        run = self.record(RunManifest, run_id, "run.json")
        if run and run.run_id != run_id:
            raise FieldError(
                "run",
                f"{self.location(run_id, 'run.json')} belongs to run {run.run_id}. A run cannot be"
                " renamed by its folder; remove the folder, or choose another id",
            )
        return run

    def get(self, run_id: str) -> RunManifest:
        """Return a run's manifest, or raise `InputError` if there is no such run."""
        run = self.find(run_id)
        if run is None:
            raise no_such_run(run_id)
        if self.state(run_id) is None:
            raise FieldError(
                "run",
                f"this store has the folder of run {run_id} but not its forecasts, which are kept in the"
                " store's table. Copy the whole of FORESAY_HOME, or make the run again",
            )
        return run

    def chunk(self, run_id: str, number: int) -> Chunk:
        return self._required(Chunk, run_id, f"batches/{number}.json")

    def answers(self, run_id: str) -> AnswerKey:
        return self._required(AnswerKey, run_id, "answers.json")

    def set_state(self, state: RunState) -> None:
        """Store a run's state, both under its id and in the list of runs."""
        fields = {"record": encode(state).decode()}
        self._table.write(Put(f"run#{state.run_id}", "state", fields), Put(*self.listing_of(state), fields))

    def listing_of(self, state: RunState) -> tuple[str, str]:
        """Return the partition and the key of a run's row in the list of runs."""
        return _INDEX, f"{state.created_at:%Y%m%dT%H%M%S%f}/{state.run_id}"

    def scope_of(self, run_id: str) -> str:
        """Return a run's name in the journal and the ledger. It differs from that of any deleted run."""
        row = self._table.get(_DELETED, run_id)
        return f"{run_id}~{row.number('times') + 1}" if row else run_id

    def deletion_of(self, run_id: str) -> Add:
        """Return the change that notes a run's deletion."""
        return Add(_DELETED, run_id, {"times": 1})

    def all_states(self) -> list[RunState]:
        """Return every run's state, newest first."""
        return [from_row(self.store, RunState, row) for row in self._table.rows(_INDEX, descending=True)]

    def state(self, run_id: str) -> RunState | None:
        """Return a run's stored state, or None if there is no such run."""
        row = self._table.get(f"run#{checked_name(run_id, 'run_id')}", "state")
        return from_row(self.store, RunState, row) if row else None

    def page(self, limit: int = 50, after: str | None = None) -> tuple[list[RunState], str | None]:
        """Return a page of runs, newest first, and the `after` value of the next page if there is one."""
        rows = self._table.rows(_INDEX, after=after, descending=True, limit=limit + 1)
        states = [from_row(self.store, RunState, row) for row in rows[:limit]]
        return states, rows[limit - 1].key if len(rows) > limit else None

    def ask_to_stop(self, run_id: str, stop: StopRequest) -> None:
        """Ask a run's workers to stop. If they were already asked, the first reason is kept.

        The exception is a spent cap. It lets forecasts under way go on, so any other reason replaces it.
        """
        earlier = self.stop_request(run_id)
        replaces = earlier is not None and earlier.code == CapSpent.code != stop.code
        fields = {"record": encode(stop).decode()}
        self._table.write(Put(f"run#{run_id}", "stop", fields, if_absent=not replaces))

    def abandon_calls(self, run_id: str) -> None:
        """Tell a run that is stopping not to wait for its calls in flight. Its reason is kept."""
        stop = self.stop_request(run_id)
        if stop:
            fields = {"record": encode(replace(stop, let_calls_finish=False)).decode()}
            self._table.write(Put(f"run#{run_id}", "stop", fields))

    def stop_request(self, run_id: str) -> StopRequest | None:
        """Return the request to stop this run, or None if there is none."""
        row = self._table.get(f"run#{run_id}", "stop")
        return from_row(self.store, StopRequest, row) if row else None

    def clear_stop(self, run_id: str) -> None:
        """Forget the stop request and the wait of an earlier attempt."""
        self._table.write(Delete(f"run#{run_id}", "stop"), Delete(f"run#{run_id}", "wait"))

    def set_wait(self, run_id: str, wait: Wait) -> None:
        self._table.write(Put(f"run#{run_id}", "wait", {"record": encode(wait).decode()}))

    def waiting_for(self, run_id: str, now: datetime) -> str:
        """Say what a running run is waiting for, or return "" if it is simply working."""
        stop, row = self.stop_request(run_id), self._table.get(f"run#{run_id}", "wait")
        wait = from_row(self.store, Wait, row) if row else None
        if wait and wait.until > now and (stop is None or stop.code == CapSpent.code):
            seconds = (wait.until - now).total_seconds()
            is_a_poll = seconds < _SHORTEST_STATED_WAIT_S
            return f"waiting for {wait.what}" if is_a_poll else f"waiting {seconds:,.0f} s more: {wait.what}"
        batches = self.open_batches(run_id)
        if batches:
            doing = "cancelling" if stop and stop.cancel_batches else "waiting for"
            return f"{doing} {describe_batches(batches)}"
        return "stopping, once the calls in flight have finished" if stop else ""

    def open_batches(self, run_id: str) -> list[OpenBatch]:
        """Return the run's batches of model requests whose replies are not yet in."""
        rows = self._table.rows(f"run#{run_id}", prefix="open/")
        return [from_row(self.store, OpenBatch, row) for row in rows]

    def open_batch_row(self, run_id: str, batch: OpenBatch) -> Put:
        """Return the change that stores an open batch."""
        return Put(f"run#{run_id}", f"open/{batch.label}", {"record": encode(batch).decode()})

    def save_open_batch(self, run_id: str, batch: OpenBatch) -> None:
        self._table.write(self.open_batch_row(run_id, batch))

    def close_batch(self, run_id: str, batch: OpenBatch) -> None:
        self._table.write(Delete(f"run#{run_id}", f"open/{batch.label}"))

    def progress_row(self, run_id: str, chunk: int, progress: Progress, reused_replies: int) -> Put:
        """Return the change that stores one chunk's progress."""
        fields = {"done": progress.done, "failed": progress.failed, "reused": reused_replies}
        return Put(f"run#{run_id}", f"progress/{chunk:05}", fields)

    def progress(self, run_id: str) -> Progress:
        """Add up the progress of all of a run's chunks."""
        rows = self._table.rows(f"run#{run_id}", prefix="progress/")
        return Progress(sum(row.number("done") for row in rows), sum(row.number("failed") for row in rows))

    def reused_replies(self, run_id: str) -> int:
        """Count the replies that a run's forecasts had for nothing, since others had bought them."""
        return sum(row.number("reused") for row in self._table.rows(f"run#{run_id}", prefix="progress/"))

    def forecast_row(self, run: RunManifest, slot: Slot, forecast: Forecast) -> Put:
        """Return the change that stores a forecast in its slot."""
        fields = {**to_fields(self.store, forecast, self.key(run.run_id, "large")), "attempt": run.attempt}
        return Put(f"forecasts#{run.run_id}", slot.key, fields)

    def stored_forecasts(self, run_id: str, chunk: int | None = None) -> Iterator[tuple[Slot, Forecast, int]]:
        """Yield each stored forecast in the plan's order, with its slot and the attempt that made it."""
        prefix = "" if chunk is None else Slot.prefix(chunk)
        for row in self._table.rows(f"forecasts#{run_id}", prefix=prefix):
            yield Slot.from_key(row.key), from_row(self.store, Forecast, row), row.number("attempt")

    def forecasts(self, run: RunManifest) -> list[list[Forecast]]:
        """Return a run's forecasts with all their doubts, as one list for each variant."""
        stored = {slot: forecast for slot, forecast, _ in self.stored_forecasts(run.run_id)}
        return self.by_variant(run, stored)

    def by_variant(self, run: RunManifest, forecasts: Mapping[Slot, Forecast]) -> list[list[Forecast]]:
        """Sort a run's forecasts into one list for each variant, and add the doubts that the run gives."""
        lists: list[list[Forecast]] = [[] for _ in run.entries]
        chunk = lru_cache(maxsize=1)(partial(self.chunk, run.run_id))
        for slot in sorted(forecasts):
            forecast = forecasts[slot]
            if forecast.research is None:
                forecast = migrated(forecast, run.entries[slot.entry], chunk(slot.chunk).tasks[slot.task])
            lists[slot.entry].append(forecast)
        return with_variant_doubts(run, lists)

    def _required(self, kind: type[T], run_id: str, name: str) -> T:
        found = self.record(kind, run_id, name)
        if found is None:
            location = self.location(run_id, name)
            raise DamagedRun(f"{location} is missing; resuming the run rebuilds it", location)
        return found


def spending(run_id: str, runs: RunStore, ledger: Ledger, *, running: bool = False) -> dict[str, Any]:
    """Return a run's `spent_usd` and `reused_replies`."""
    spent = spent_usd(run_id, runs, ledger, running=running)
    return {"spent_usd": spent, "reused_replies": runs.reused_replies(run_id)}


def spent_usd(run_id: str, runs: RunStore, ledger: Ledger, *, running: bool = False) -> float:
    """Return what a run has added to the bill in all its attempts.

    A call that was in flight when the run died may have been billed, so it counts at its worst case.
    """
    balance = ledger.balance(run_budget(runs.scope_of(run_id), 0))
    # An open batch is not lost: its true cost is booked when it is collected.
    in_batches = sum(batch.held_micros for batch in runs.open_batches(run_id))
    spent = balance.spent if running else balance.spent + max(0, balance.held - in_batches)
    return spent / MICROS_PER_USD


def with_variant_doubts(run: RunManifest, made: Sequence[Sequence[Forecast]]) -> list[list[Forecast]]:
    """Give each variant's forecasts the doubts that belong to the variant as a whole.

    They are not stored, since they can change as the run goes on: a resumed run may yet find a source.
    Forecasters from one module share connections and cached answers, and so share `outside_calls`.
    """
    modules = [module_of(entry.variant) for entry in run.entries]
    calling = {
        module
        for module, forecasts in zip(modules, made, strict=True)
        if any(Doubt.OUTSIDE_CALLS in forecast.doubts for forecast in forecasts)
    }
    marked = []
    for module, forecasts in zip(modules, made, strict=True):
        shared = [Doubt.OUTSIDE_CALLS] if module in calling else []
        outcomes = {forecast.research for forecast in forecasts} - {ResearchOutcome.NOT_ASKED}
        if outcomes and ResearchOutcome.KEPT not in outcomes:
            shared.append(Doubt.NO_EVIDENCE)
        marked.append([forecast.with_doubts(*shared) for forecast in forecasts])
    return marked


def migrated(forecast: Forecast, entry: VariantPlan, task: Task) -> Forecast:
    """Give a forecast of the first release, which stored no doubts, those that its run shows."""
    if forecast.research is not None:
        return forecast
    kept = bool(forecast.evidence_urls or (forecast.audit and forecast.audit.kept))
    research = research_outcome(forecast.reasons, asked=entry.variant.search != "none", kept=kept)
    question, origin = task.question, task.as_of_origin
    # An author can edit these descriptions, and they were then given to the forecaster as they stood.
    was_editable = question.source in EDITABLE_VENUES and bool(question.rules) and not question.due
    read_edits = was_editable and not entry.variant.is_reference and origin in _CHOSEN_CUTOFFS
    found = {
        Doubt.CUTOFF_FROM_RESULT: origin is CutoffOrigin.LEAD,
        Doubt.LOOSE_EVIDENCE: read_edits,
        Doubt.LATE: origin is CutoffOrigin.LIVE and forecast.tier is Tier.HINDSIGHT,
        # The earliest runs recorded no calls, and kept this mark only in their plan.
        Doubt.CONTAMINATED: forecast.model_calls is None
        and any(warning.startswith("CONTAMINATED") for warning in entry.warnings),
    }
    return replace(forecast, research=research).with_doubts(*(doubt for doubt in found if found[doubt]))
