"""Makes the forecasts of a run's chunks, and stores them so that a resumed run can skip them."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import timedelta
from itertools import takewhile
from statistics import fmean

from foresay.backtest.batches.rounds import RoundKeeper
from foresay.backtest.batches.store import BatchStore
from foresay.backtest.open_questions import as_round_entry
from foresay.backtest.records import (
    USELESS,
    Chunk,
    Progress,
    RunManifest,
    RunStatus,
    StopRequest,
    Task,
    Wait,
    by_question,
)
from foresay.backtest.resuming import changed_setting
from foresay.backtest.store import RunStore, Slot
from foresay.backtest.usage import VariantUsage, add_usage
from foresay.domain.diagnosis import diagnose
from foresay.domain.errors import CapSpent, FatalError, InputError, LongWait
from foresay.domain.forecast import Forecast, Reason, Status
from foresay.domain.text import clip
from foresay.domain.times import iso
from foresay.domain.trace import Origin, Trace
from foresay.domain.variant import Variant
from foresay.forecasting.deferral import Deferrals
from foresay.forecasting.harness import ForecastRequest, Harness
from foresay.llm.models import BATCH_FACTOR
from foresay.runtime.deadline import Deadline, Watcher
from foresay.runtime.threads import ThreadPool
from foresay.storage.protocols import Change
from foresay.storage.traces import TraceStore

FORECAST_TIMEOUT_S = 300
_CHECK_IN_S = 0.5
_MOST_WASTED = 8


_Remaining = list[tuple[Task, Slot]]

_WRITE_EVERY_S = 0.5


@dataclass
class ReplayWorker:
    """Makes a run's forecasts: all of them on a laptop, or one invocation's share on Lambda."""

    run: RunManifest
    harness: Harness
    runs: RunStore
    traces: TraceStore
    max_wait_s: float = float("inf")
    """The longest wait for a rate limit. If more is needed, the worker stops and sets `resume_in_s`."""
    has_time: Callable[[], bool] = lambda: True
    max_forecast_s: float = float("inf")
    """The most time that one forecast may have here, whatever its variant's `timeout_s`."""

    resume_in_s: float | None = None
    """Seconds to wait before calling again, if the worker stopped with work left for later."""
    _stopped: threading.Event = field(default_factory=threading.Event)
    _checked_at: float = 0.0
    _wait_ends: float = 0.0
    _stop: StopRequest | None = None

    def __post_init__(self) -> None:
        self._recorder = Recorder(self.run, self.runs, self.traces)
        self._wasted: dict[int, set[str]] = defaultdict(set)
        self._used: dict[int, list[tuple[int, float]]] = defaultdict(list)
        self._rounds: RoundKeeper | None = None
        if self.run.order.batch or self.run.attempt > 1:
            store = BatchStore(self.runs.store, self.run)
            # A run that began with batches may be resumed without them, and still owes what they cost.
            if self.run.order.batch or store.has_paid():
                self._rounds = RoundKeeper(store, self.run.attempt)

    def work(self, chunks: Iterable[tuple[int, Chunk]], threads: int) -> dict[Slot, Forecast]:
        """Forecast what is left of these numbered chunks, until they are done, time is up or the run stops.

        Returns all the forecasts that are stored for the chunks that it reached.
        """
        self._stop_if_tables_changed()
        queue = takewhile(lambda _: not self._stopped.is_set(), self._pending_questions(chunks))
        try:
            ThreadPool(self._forecast_question, queue, threads).results()
        finally:
            self._stopped.set()
            self._recorder.close()
        self._store_usage()
        return self._recorder.forecasts

    def _pending_questions(self, chunks: Iterable[tuple[int, Chunk]]) -> Iterator[_Remaining]:
        """Yield the slots that are left of each question, for all its horizons and variants.

        Retries come last. Questions that fail every time could otherwise open the breaker on each resume,
        before the run had got any further.
        """
        retries = []
        for number, chunk in chunks:
            tasks = chunk.tasks
            done, to_retry = self._recorder.load(number)
            if self._rounds:
                self._rounds.load(number)
            for group in by_question(tasks):
                slots = [
                    Slot(number, position, entry)
                    for position in group
                    for entry in self.run.in_working_order(tasks[position].entries)
                ]
                remaining = [(tasks[slot.task], slot) for slot in slots if slot not in done]
                if any(slot not in to_retry for _, slot in remaining):
                    yield remaining
                elif remaining:
                    retries.append(remaining)
        yield from retries

    def _forecast_question(self, remaining: _Remaining) -> None:
        try:
            # A question's horizons and variants run in turn, so that the later ones share its evidence.
            for task, slot in remaining:
                trace = self._forecast(task, slot, remaining) if self._should_continue() else None
                if trace:
                    self._save(task, slot, trace)
        except LongWait as wait:
            self.resume_in_s = max(self.resume_in_s or 0, wait.seconds)
            self._note_wait(str(wait), wait.seconds)
            self._stopped.set()
        except FatalError as error:
            self._stopped.set()
            self.runs.ask_to_stop(self.run.run_id, StopRequest.because_of(error))
        except BaseException:
            self._stopped.set()
            raise

    def _stop_request(self) -> StopRequest | None:
        """Return the stored request to stop the run, looking for one at most twice a second."""
        if time.monotonic() - self._checked_at > _CHECK_IN_S:
            self._checked_at = time.monotonic()
            self._stop = self.runs.stop_request(self.run.run_id)
        return self._stop

    def _must_end_forecasts(self) -> bool:
        """Return whether forecasts under way must end. At a spent cap, each goes on while it has room."""
        stop = self._stop_request()
        return stop is not None and stop.code != CapSpent.code

    def _calls_may_finish(self) -> bool:
        stop = self._stop_request()
        return stop is not None and stop.let_calls_finish

    def _should_continue(self) -> bool:
        if self._stop_request():
            self._stopped.set()
        if not self._stopped.is_set() and not self.has_time():
            self.resume_in_s = self.resume_in_s or 0
            self._stopped.set()
        return not self._stopped.is_set()

    def _note_wait(self, what: str, seconds: float) -> None:
        """Store what the run is waiting for, unless a wait that ends as late is stored already."""
        ends = time.monotonic() + seconds
        if ends > self._wait_ends + 1:
            self._wait_ends = ends
            until = self.harness.clock.now() + timedelta(seconds=seconds)
            self.runs.set_wait(self.run.run_id, Wait(clip(what, 300), until))

    def _forecast(self, task: Task, slot: Slot, question: _Remaining) -> Trace | None:
        """Make one of a question's forecasts. In a batched run, return None if it must wait for a round."""
        request = request_for(self.run, task, slot.entry)
        seconds = min(time_limit_s(request.variant), self.max_forecast_s)
        watcher = Watcher(self._must_end_forecasts, self._calls_may_finish, self._note_wait)
        deadline = Deadline(seconds, max_wait_s=self.max_wait_s, watcher=watcher)
        if not (self._rounds and self.run.order.batch and request.variant.all_models):
            return self.harness.forecast(request, self.run.budget, deadline)

        def forecast(deferrals: Deferrals) -> Trace:
            return self.harness.forecast(replace(request, deferrals=deferrals), self.run.budget, deadline)

        # Horizons share their replies, and so their room under the cap.
        horizons = sum(other.entry == slot.entry for _, other in question)
        need = self.harness.need(request, deadline)
        room = 0 if need.lone else round(need.usual * BATCH_FACTOR / horizons)
        return self._rounds.advance(slot, room, forecast)

    def _save(self, task: Task, slot: Slot, trace: Trace) -> None:
        if self._rounds:
            trace = self._rounds.with_earlier_spending(slot, trace)
        if self.run.order.live and task.question.due:
            trace = as_round_entry(trace, task.as_of)
        self._recorder.add(slot, trace)
        self._stop_if_useless(slot.entry, trace.forecast)
        if self.run.entries[slot.entry].variant.paid and not trace.forecast.worth_retrying:
            # A forecast that came from the journal says nothing of how long one takes.
            seconds = 0.0 if trace.forecast.reused_replies or self._rounds else trace.seconds
            self._used[slot.entry].append((trace.forecast.cost_micros, seconds))
        if self._rounds:
            self._rounds.store.finish(slot)

    def _stop_if_useless(self, entry: int, forecast: Forecast) -> None:
        """Stop a run that is paying for a variant whose latest forecasts have all fallen back."""
        if forecast.status is not Status.FALLBACK:
            # One that the price alone decided says nothing of the model.
            if forecast.cost_micros:
                self._wasted[entry] = set()
            return
        wasted = self._wasted[entry]
        if not forecast.spent_micros or forecast.event_id in wasted:
            return
        wasted.add(forecast.event_id)
        made = (each for slot, each, _ in self.runs.stored_forecasts(self.run.run_id) if slot.entry == entry)
        none_worked = len(wasted) == _MOST_WASTED and all(each.status is Status.FALLBACK for each in made)
        if none_worked or len(wasted) >= 2 * _MOST_WASTED:
            why = diagnose(forecast.reasons, forecast.cause, forecast.setting)
            note = f"{why} The run stopped, since {forecast.variant} failed on {len(wasted)} events in a row"
            self.runs.ask_to_stop(self.run.run_id, StopRequest(RunStatus.INCOMPLETE, note, USELESS, True))
            self._stopped.set()

    def _store_usage(self) -> None:
        for position, used in self._used.items():
            entry, timed = self.run.entries[position], [seconds for _, seconds in used if seconds]
            assumed = round(entry.assumed_micros * len(used))
            milliseconds = round(1000 * fmean(timed) * len(used)) if timed else 0
            usage = VariantUsage(len(used), sum(micros for micros, _ in used), assumed, milliseconds)
            stamp = iso(self.harness.clock.now())
            add_usage(self.runs.store.table, entry.variant, self.run.order.batch, usage, stamp)
        self._used.clear()

    def _stop_if_tables_changed(self) -> None:
        """Stop a run whose tables were edited while it worked, as another run's upload to a stack can do."""
        for entry in self.run.entries:
            changed = changed_setting(entry, self.harness, self.runs)
            if changed:
                error = InputError(f"{changed} changed during the run; put it back, or choose a new run id")
                self.runs.ask_to_stop(self.run.run_id, StopRequest.because_of(error))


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


def request_for(run: RunManifest, task: Task, entry: int) -> ForecastRequest:
    """Return the request for one of a run's forecasts."""
    live = run.order.live
    return ForecastRequest(
        task.question,
        replace(task.supplied, base_rate=task.entries[entry]),
        run.entries[entry].variant,
        Origin.FORECAST if live else Origin.REPLAY,
        None if live else task.as_of,
        task.as_of_origin,
        run.run_id,
        journal_scope=run.journal_scope,
        variant_hash=run.entries[entry].variant_hash,
    )


def time_limit_s(variant: Variant) -> float:
    """Return the seconds that one forecast of a run may take."""
    return variant.timeout_s or FORECAST_TIMEOUT_S
