"""Runs a replay in this process, on a bounded pool of threads."""

import logging
import time
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import BaseFileLock, FileLock, Timeout

from foresay.backtest.batches.dispatch import Action, Dispatcher, NextStep
from foresay.backtest.config import DEFAULT_WORKERS, ReplayConfig
from foresay.backtest.plan import ReplayPlanner
from foresay.backtest.quote import as_quoted
from foresay.backtest.records import AnswerKey, Chunk, Plan, RunManifest, RunState, RunStatus, may_be_slow
from foresay.backtest.store import Slot
from foresay.backtest.work import ReplayWorker
from foresay.domain.errors import FieldError, ForesayError, StoreError
from foresay.domain.forecast import Forecast
from foresay.domain.question import MarketIds
from foresay.forecasting.variants import NameResolver
from foresay.runtime.threads import spawn
from foresay.storage.traces import TraceStore

if TYPE_CHECKING:
    from foresay.scoring.report import Report

_SCORER_LOADS_AFTER_S = 0.5
_STOP_CHECK_S = 0.25

log = logging.getLogger(__name__)


@dataclass
class _Job:
    """A run to carry out, and the parts of it that are in memory already and need not be read back."""

    run: RunManifest
    threads: int
    chunks: list[Chunk] | None = None
    answers: AnswerKey | None = None


@dataclass
class LocalRunner:
    """Runs replays on background threads. A lock file in `locks` keeps a run from starting twice."""

    planner: ReplayPlanner
    traces: TraceStore
    names: NameResolver
    locks: Path
    under_way: set[str] = field(default_factory=set)
    """The ids of the runs that this process is working on."""

    def start(self, config: ReplayConfig) -> str:
        """Plan a run, start or resume it, and return its id without waiting for it."""
        plan = as_quoted(self.planner.plan(config, self.names))
        self.launch(plan)
        return plan.run.run_id

    def launch(self, plan: Plan) -> "Future[Report]":
        """Start a planned run in the background, and return a future of its report."""
        with self._starting(plan.run.run_id) as lock:
            job = _Job(self.planner.begin(plan), _thread_count(plan))
        # A resumed run goes by the tasks and answers that it stored, and not by this reading of them.
        if job.run.attempt == 1:
            job.chunks, job.answers = plan.chunks, plan.answers
        return spawn(self._work_and_score, job, lock)

    def wind_up(self, state: RunState) -> None:
        """Start to cancel and collect the open batches of a run that nothing is working on."""
        with self._starting(state.run_id) as lock:
            job = _Job(self.planner.runs.get(state.run_id), threads=1)
            self.planner.runs.set_state(replace(state, status=RunStatus.RUNNING, note=""))
        spawn(self._work_and_score, job, lock)

    @contextmanager
    def _starting(self, run_id: str) -> Iterator[BaseFileLock]:
        """Take a run's lock, and keep it unless the block fails."""
        lock = self._lock(run_id, wait_s=0.5)
        if lock is None:
            raise FieldError("run_id", f"run {run_id} is already running")
        try:
            yield lock
        except BaseException:
            lock.release()
            raise
        self.under_way.add(run_id)

    def stopped_reason(self, state: RunState) -> str | None:
        """Return a reason if no process holds the run's lock, and None if one does."""
        lock = self._lock(state.run_id, wait_s=0)
        if lock:
            lock.release()
            return "it was interrupted"
        return None

    def _work_and_score(self, job: _Job, lock: BaseFileLock) -> "Report":
        run, runs = job.run, self.planner.runs
        try:
            working = spawn(self._work, job)
            # The scorer loads while the workers wait for their first replies.
            wait([working], _SCORER_LOADS_AFTER_S)
            from foresay.backtest.score import score_run
            from foresay.scoring.report import load_templates

            load_templates()
            made, job.chunks = working.result(), None
            return score_run(run, runs, self.planner.harness.clock.now(), made, job.answers)
        except Exception as error:
            if not isinstance(error, ForesayError):
                log.exception("run %s failed", run.run_id)
            with suppress(StoreError):
                state = runs.state(run.run_id)
                if state:
                    runs.set_state(replace(state, status=RunStatus.FAILED, note=str(error)))
            raise
        finally:
            self.under_way.discard(run.run_id)
            lock.release()

    def _work(self, job: _Job) -> list[list[Forecast]] | None:
        """Make a run's forecasts. Return them, if all of them are made."""
        run, runs = job.run, self.planner.runs
        has_batches = run.order.batch or runs.open_batches(run.run_id)
        made = self._work_in_rounds(job) if has_batches else self._forecast(job)
        return runs.by_variant(run, made) if len(made) == run.planned else None

    def _forecast(self, job: _Job) -> dict[Slot, Forecast]:
        run, runs = job.run, self.planner.runs
        chunks = job.chunks or (runs.chunk(run.run_id, number) for number in run.chunk_numbers)
        return ReplayWorker(run, self.planner.harness, runs, self.traces).work(enumerate(chunks), job.threads)

    def _work_in_rounds(self, job: _Job) -> dict[Slot, Forecast]:
        """Make forecasts and wait for batches, in turn."""
        dispatcher = Dispatcher(job.run, self.planner.harness, self.planner.runs)
        step, made = dispatcher.next_step(after_forecasts=False), {}
        while step.action is not Action.SCORE:
            if step.action is Action.FORECAST:
                made = self._forecast(job)
            else:
                self._sleep(job.run.run_id, step)
            step = dispatcher.next_step(after_forecasts=step.action is Action.FORECAST)
        return made

    def _sleep(self, run_id: str, step: NextStep) -> None:
        """Sleep through a wait, but wake early for a request to stop that the dispatcher has not seen."""
        ends = time.monotonic() + step.wait_s
        while time.monotonic() < ends and (step.stopping or not self.planner.runs.stop_request(run_id)):
            time.sleep(min(_STOP_CHECK_S, step.wait_s))

    def _lock(self, run_id: str, wait_s: float) -> BaseFileLock | None:
        """Take a run's lock, or return None if it is held. The system frees it if the process dies."""
        # One thread takes the lock and another releases it.
        lock = FileLock(self.locks / run_id, timeout=wait_s, thread_local=False)
        try:
            lock.acquire()
        except Timeout:
            return None
        except OSError as error:
            raise StoreError(f"cannot lock {self.locks / run_id}: {error}") from error
        return lock


def _thread_count(plan: Plan) -> int:
    """Choose how many threads to use. A run that never waits on the network is fastest on one."""
    tasks = [task for chunk in plan.chunks for task in chunk.tasks]
    looks_up = any(task.supplied.quote is None and task.question.market != MarketIds() for task in tasks)
    waits = looks_up or may_be_slow([entry.variant for entry in plan.run.entries])
    return min(len(tasks), plan.run.order.workers or DEFAULT_WORKERS) if waits else 1
