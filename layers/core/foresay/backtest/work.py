"""Step two: make the forecasts of some batches. Each is stored as it is made, and none is made twice."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import takewhile

from foresay.backtest.records import Progress, RunManifest, RunStatus, StopRequest, Task
from foresay.backtest.store import RunStore, Slot
from foresay.domain.errors import CapSpent, FatalError, LongWait
from foresay.domain.forecast import Forecast, Status
from foresay.domain.trace import Origin
from foresay.forecasting.pipeline import Pipeline
from foresay.forecasting.request import ForecastRequest
from foresay.runtime.deadline import Deadline
from foresay.runtime.threads import ThreadPool
from foresay.storage.traces import TraceStore

FORECAST_S = 300
_CHECK_IN_S = 0.5


@dataclass
class _Tally:
    """One batch's forecasts so far."""

    number: int
    made: dict[Slot, Forecast]
    reported_at: float = 0.0


@dataclass
class ReplayWorker:
    """One worker's time on a run: a whole run on a laptop, or one invocation on Lambda."""

    run: RunManifest
    pipeline: Pipeline
    runs: RunStore
    traces: TraceStore
    max_wait_s: float = float("inf")
    """A longer wait hands the work back."""
    has_time: Callable[[], bool] = lambda: True

    resume_in_s: float | None = None
    """Set when work was handed back."""
    _over: threading.Event = field(default_factory=threading.Event)
    _tallies: list[_Tally] = field(default_factory=list)
    _checked_at: float = 0.0

    def work(self, batches: Iterable[int], threads: int) -> None:
        queue = takewhile(lambda _: not self._over.is_set(), self._to_do(batches))
        try:
            ThreadPool(lambda item: self._forecast_task(*item), queue, threads).results()
        finally:
            self._over.set()
            for tally in self._tallies:
                self._report(tally)

    def _to_do(self, batches: Iterable[int]) -> Iterator[tuple[_Tally, Task, list[Slot]]]:
        for number in batches:
            made = list(self.runs.made(self.run.run_id, number))
            self._tallies.append(tally := _Tally(number, {slot: forecast for slot, forecast, _ in made}))
            # What failed is tried once in each attempt, however often the batch is delivered.
            done = {slot for slot, f, attempt in made if attempt == self.run.attempt or not f.worth_retrying}
            self._report(tally)
            for position, task in enumerate(self.runs.batch(self.run.run_id, number).tasks):
                slots = [Slot(number, position, entry) for entry in task.entries]
                if slots := [slot for slot in slots if slot not in done]:
                    yield tally, task, slots

    def _forecast_task(self, tally: _Tally, task: Task, slots: list[Slot]) -> None:
        try:
            # One question's variants run in turn, so that the later ones share its evidence.
            for slot in slots:
                if self._may_go_on():
                    self._forecast(tally, task, slot)
        except LongWait as wait:
            self.resume_in_s = max(self.resume_in_s or 0, wait.seconds)
            self._over.set()
        except FatalError as halt:
            self._over.set()
            status = RunStatus.INCOMPLETE if isinstance(halt, CapSpent) else RunStatus.FAILED
            self.runs.ask_to_stop(self.run.run_id, StopRequest(status, str(halt), halt.code))
        except BaseException:
            self._over.set()
            raise

    def _may_go_on(self) -> bool:
        if time.monotonic() - self._checked_at > _CHECK_IN_S:
            if self.runs.stop(self.run.run_id):
                self._over.set()
            self._checked_at = time.monotonic()
        if not self._over.is_set() and not self.has_time():
            self.resume_in_s = self.resume_in_s or 0
            self._over.set()
        return not self._over.is_set()

    def _forecast(self, tally: _Tally, task: Task, slot: Slot) -> None:
        supplied = replace(task.supplied, base_rate=task.entries[slot.entry])
        variant, run_id = self.run.entries[slot.entry].variant, self.run.run_id
        job = ForecastRequest(
            task.question, supplied, variant, Origin.REPLAY, task.as_of, task.as_of_origin, run_id
        )
        trace = self.pipeline.forecast(job, self.run.budget, Deadline(FORECAST_S, max_wait_s=self.max_wait_s))
        forecast = trace.forecast
        if earlier := tally.made.get(slot):
            forecast = replace(forecast, cost_micros=forecast.cost_micros + earlier.cost_micros)
        # The trace goes first, so that no stored forecast lacks one.
        self.traces.save(trace)
        self.runs.add_forecast(self.run, slot, forecast)
        tally.made[slot] = forecast
        if time.monotonic() - tally.reported_at > _CHECK_IN_S or len(tally.made) % 25 == 0:
            self._report(tally)

    def _report(self, tally: _Tally) -> None:
        tally.reported_at, made = time.monotonic(), list(tally.made.values())
        failed = sum(forecast.status is Status.FALLBACK for forecast in made)
        self.runs.set_progress(self.run.run_id, tally.number, Progress(len(made), failed))
