"""Works out what deleting a run or pruning the journal would remove, and removes it.

Neither touches the ledger, a run in progress or what another run uses. Replies and searches that were paid
for stay unless they are asked for.
"""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from foresay.backtest.held_out import record_of_tries
from foresay.backtest.records import RunState, RunStatus
from foresay.backtest.runners.protocol import current_state
from foresay.backtest.store import no_such_run
from foresay.domain.errors import FieldError, InputError
from foresay.domain.times import iso
from foresay.storage.cache import PARTITION
from foresay.storage.protocols import Change, Delete, Row, Store
from foresay.wiring import App

_RUN_PARTITIONS = ("forecasts", "queue", "waiting", "paid", "failed", "run")
_PAID = {"journal": "paid replies", "search": "paid searches"}
_FREE = ("capture", "date", "price", "series", "corpus")


@dataclass
class Removal:
    """Files and rows that are to be removed, with their counts and their size."""

    counts: Counter[str] = field(default_factory=Counter)
    bytes: int = 0
    _files: list[str] = field(default_factory=list)
    _rows: list[Change] = field(default_factory=list)

    def add_file(self, key: str, size: int, kind: str = "") -> None:
        self._files.append(key)
        self._add(size, kind)

    def add_row(self, partition: str, row: Row, kind: str = "") -> None:
        self._rows.append(Delete(partition, row.key))
        self._add(len(json.dumps(row.fields)), kind)

    def add_change(self, change: Change) -> None:
        self._rows.append(change)

    def _add(self, size: int, kind: str) -> None:
        self.bytes += size
        self.counts.update([kind] if kind else ())

    def describe(self) -> str:
        """Say what goes, and how much room that frees."""
        parts = ", ".join(f"{count:,} {kind}" for kind, count in self.counts.items())
        return f"{parts}, which frees {self.bytes / 1e6:,.1f} MB" if parts else "nothing"

    def carry_out(self, store: Store) -> None:
        """Remove it all. A run's state goes last, so that a deletion which was cut short can be repeated."""
        for key in self._files:
            store.blobs.delete(key)
        store.table.write_each(self._rows)


def run_removal(run_id: str, app: App, *, with_paid: bool = False) -> Removal:
    """Return a run's files, forecasts and traces and, `with_paid`, what only it used of the journal."""
    state, removal = app.runs.state(run_id), Removal()
    if not state:
        raise no_such_run(run_id)
    if _is_in_progress(state, app):
        raise FieldError("run", f"{run_id} is in progress, or has open batches; `foresay runs stop` ends it")
    if with_paid:
        removal = _unused(app, without=run_id, with_paid=True, among=_Uses.of([state], app).keys)
    sizes = app.store.blobs.sizes("traces/")
    for trace_id, listings in app.traces.listed_for(run_id):
        removal.add_file(f"traces/{trace_id}.json", sizes.get(f"traces/{trace_id}.json", 0), "traces")
        for partition, row in listings:
            removal.add_row(partition, row)
    for key, size in app.store.blobs.sizes(app.runs.key(run_id, "")).items():
        removal.add_file(key, size, "files")
    for name in _RUN_PARTITIONS:
        for row in app.store.table.rows(f"{name}#{run_id}"):
            removal.add_row(f"{name}#{run_id}", row, "forecasts" if name == "forecasts" else "")
    removal.add_change(record_of_tries(run_id, app.runs))
    removal.add_change(app.runs.deletion_of(run_id))
    partition, key = app.runs.listing_of(state)
    removal.add_row(partition, Row(key, {}), "run")
    return removal


def pruning(app: App, *, with_paid: bool = False) -> Removal:
    """Return the pages, prices and series that no run uses and, `with_paid`, the replies too."""
    return _unused(app, without=None, with_paid=with_paid)


@dataclass
class _Uses:
    """What some runs use of the journal."""

    keys: set[str] = field(default_factory=set)
    cutoffs: set[str] = field(default_factory=set)
    """Those of the runs that are unfinished, or whose traces do not say. They may use any reply."""

    @classmethod
    def of(cls, states: list[RunState], app: App) -> "_Uses":
        uses = cls()
        for state in states:
            is_known = state.status is RunStatus.COMPLETE
            for trace_id, _ in app.traces.listed_for(state.run_id):
                keys = app.traces.get(trace_id).journal_keys
                is_known &= keys is not None
                uses.keys.update(keys or ())
            run = None if is_known else app.runs.find(state.run_id)
            for number in run.chunk_numbers if run else ():
                uses.cutoffs.update(iso(task.as_of) for task in app.runs.chunk(state.run_id, number).tasks)
        return uses

    def covers(self, key: str) -> bool:
        kind, cutoff, *_ = key.split("#")
        return key in self.keys or cutoff in self.cutoffs or (kind == "journal" and bool(self.cutoffs))


def _unused(app: App, without: str | None, *, with_paid: bool, among: set[str] | None = None) -> Removal:
    states = [state for state in app.runs.all_states() if state.run_id != without]
    busy = next((state.run_id for state in states if _is_in_progress(state, app)), None)
    if busy:
        raise InputError(
            f"run {busy} is in progress, and may need anything in the journal; try again when it ends"
        )
    uses, removal, sizes = _Uses.of(states, app), Removal(), app.store.blobs.sizes("cache/kept/")
    kept_files, files = set[str](), set[str]()
    for key, row in _records(app):
        kind = key.partition("#")[0]
        goes = (
            (kind in _FREE or (with_paid and kind in _PAID))
            and not uses.covers(key)
            and (among is None or key in among)
        )
        if goes:
            removal.add_row(PARTITION + key, row, _PAID.get(kind, "pages, prices and series"))
        # Equal records share one file.
        (files if goes else kept_files).add(row.text("blob"))
    for key in sorted((files - kept_files) & sizes.keys()):
        removal.add_file(key, sizes[key])
    return removal


def _records(app: App) -> Iterator[tuple[str, Row]]:
    return ((partition.removeprefix(PARTITION), row) for partition, row in app.store.table.lasting(PARTITION))


def _is_in_progress(state: RunState, app: App) -> bool:
    is_running = current_state(state, app.runner, app.runs).status is RunStatus.RUNNING
    return is_running or bool(app.runs.open_batches(state.run_id))
