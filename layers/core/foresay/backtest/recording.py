"""Stores a worker's forecasts, their traces and its progress."""

import threading
import time
from dataclasses import replace

from foresay.backtest.records import Progress, RunManifest
from foresay.backtest.store import RunStore, Slot
from foresay.domain.forecast import Forecast, Reason, Status
from foresay.domain.trace import Trace
from foresay.storage.protocols import Change
from foresay.storage.traces import TraceStore

_WRITE_EVERY_S = 0.5


class Recorder:
    """Stores each forecast that cost money at once, and the others twice a second.

    One write for many forecasts is much faster, and a kill then loses only what is free to make again.
    """

    def __init__(self, run: RunManifest, runs: RunStore, traces: TraceStore) -> None:
        self._run, self._runs, self._traces = run, runs, traces
        self._lock = threading.Lock()
        self._made: dict[int, dict[Slot, Forecast]] = {}
        self._unwritten: list[tuple[Slot, Forecast, Trace]] = []
        self._changed_chunks: set[int] = set()
        self._written_at = 0.0

    def load(self, chunk: int) -> tuple[set[Slot], set[Slot]]:
        """Read what a chunk has stored. Return the slots that are done, and those that are worth a retry.

        A failed forecast is retried once in each attempt, however often its chunk is delivered.
        """
        stored = list(self._runs.stored_forecasts(self._run.run_id, chunk))
        with self._lock:
            self._made[chunk] = {slot: forecast for slot, forecast, _ in stored}
            self._changed_chunks.add(chunk)
        to_retry = {
            slot for slot, made, attempt in stored if made.worth_retrying and attempt != self._run.attempt
        }
        return self._made[chunk].keys() - to_retry, to_retry

    def add(self, slot: Slot, trace: Trace) -> None:
        """Store a forecast and its trace, unless an earlier attempt made a better one."""
        earlier = self._made[slot.chunk].get(slot)
        may_be_edited = self._run.entries[slot.entry].variant.is_users_own and not self._run.order.live
        forecast = _better_of(earlier, trace.forecast, may_be_edited) if earlier else trace.forecast
        with self._lock:
            self._made[slot.chunk][slot] = forecast
            self._unwritten.append((slot, forecast, trace))
            self._changed_chunks.add(slot.chunk)
        if trace.forecast.spent_micros or time.monotonic() - self._written_at > _WRITE_EVERY_S:
            self.flush()

    def flush(self) -> None:
        """Write every forecast that is not yet stored, and the progress of its chunk."""
        with self._lock:
            unwritten, self._unwritten, self._written_at = self._unwritten, [], time.monotonic()
            progress = [self._progress_row(chunk) for chunk in self._changed_chunks]
            self._changed_chunks.clear()
        # The traces go first, so that no stored forecast lacks one.
        wanted = [t for _, kept, t in unwritten if kept.trace_id == t.trace_id or t.forecast.spent_micros]
        listed = self._traces.save_files(wanted)
        forecasts = [self._runs.forecast_row(self._run, slot, forecast) for slot, forecast, _ in unwritten]
        self._runs.store.table.write_each([*listed, *forecasts, *progress])

    def close(self) -> None:
        """Write what is left, and each chunk's final progress: two threads' counts may have crossed."""
        self._changed_chunks.update(self._made)
        self.flush()

    @property
    def forecasts(self) -> dict[Slot, Forecast]:
        """Every forecast of the chunks that have been loaded."""
        return {slot: forecast for made in self._made.values() for slot, forecast in made.items()}

    def _progress_row(self, chunk: int) -> Change:
        made = self._made[chunk].values()
        failed = sum(forecast.status is Status.FALLBACK for forecast in made)
        reused = sum(forecast.reused_replies for forecast in made)
        return self._runs.progress_row(self._run.run_id, chunk, Progress(len(made), failed), reused)


def _better_of(earlier: Forecast, retry: Forecast, may_be_edited: bool) -> Forecast:
    """Return the earlier forecast unless the retry improves on it, with what both of them cost.

    Where the forecaster may have been edited since, an earlier forecast stays only if the retry repeats it,
    or if a service kept the retry from answering.
    """
    in_an_outage = retry.status is Status.FALLBACK and Reason.FORECASTER_FAILED not in retry.reasons
    is_outdated = may_be_edited and retry.belief != earlier.belief and not in_an_outage
    kept = retry if is_outdated or retry.improves_on(earlier) else earlier
    if kept.status is Status.FALLBACK:
        # The latest cause is the one that the user has to fix.
        kept = replace(kept, cause=retry.cause)
    # The replies that the retry read from the journal are in the earlier cost already.
    cost = max(kept.cost_micros, earlier.cost_micros + retry.spent_micros)
    return replace(kept, cost_micros=cost, spent_micros=earlier.spent_micros + retry.spent_micros)
