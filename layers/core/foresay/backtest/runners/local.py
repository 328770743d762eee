"""The laptop's runner: a bounded pool of threads."""

import logging
import sqlite3
from concurrent.futures import Future, wait
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from foresay.backtest.config import ReplayConfig
from foresay.backtest.plan import Plan, ReplayPlanner
from foresay.backtest.records import RunManifest, RunState, RunStatus
from foresay.backtest.work import ReplayWorker
from foresay.domain.errors import ForesayError, InputError, StoreError
from foresay.domain.question import MarketIds
from foresay.forecasting.names import NameResolver
from foresay.runtime.threads import spawn
from foresay.storage.traces import TraceStore

if TYPE_CHECKING:
    from foresay.scoring.report import Report

DEFAULT_WORKERS = 8
_SCORER_LOADS_AFTER_S = 5

log = logging.getLogger(__name__)


@dataclass
class LocalRunner:
    planner: ReplayPlanner
    traces: TraceStore
    names: NameResolver
    locks: Path

    def start(self, order: ReplayConfig) -> str:
        plan = self.planner.plan(order, self.names)
        self.launch(plan)
        return plan.run.run_id

    def launch(self, plan: Plan) -> "Future[Report]":
        if not (lock := self._lock(plan.run.run_id, wait_s=0.5)):
            raise InputError(f"run_id: run {plan.run.run_id} is already running", field="run_id")
        try:
            run = self.planner.begin(plan)
        except BaseException:
            lock.close()
            raise
        return spawn(self._see_through, run, _threads(plan), lock)

    def why_dead(self, state: RunState) -> str | None:
        if lock := self._lock(state.run_id, wait_s=0):
            lock.close()
            return "it was interrupted"
        return None

    def _see_through(self, run: RunManifest, threads: int, lock: sqlite3.Connection) -> "Report":
        pipeline, runs = self.planner.pipeline, self.planner.runs
        with closing(lock):
            try:
                working = spawn(
                    ReplayWorker(run, pipeline, runs, self.traces).work, range(run.batches), threads
                )
                # The scorer loads while the workers wait on the network.
                wait([working], _SCORER_LOADS_AFTER_S)
                from foresay.backtest.score import score_run

                working.result()
                return score_run(run, runs, pipeline.clock.now())
            except Exception as error:
                if not isinstance(error, ForesayError):
                    log.exception("run %s failed", run.run_id)
                with suppress(StoreError):
                    if state := runs.state(run.run_id):
                        runs.set_state(replace(state, status=RunStatus.FAILED, note=str(error)))
                raise

    def _lock(self, run_id: str, wait_s: float) -> sqlite3.Connection | None:
        """SQLite's file lock works on every system, and ends with the process however that ends."""
        try:
            self.locks.mkdir(parents=True, exist_ok=True)
            lock = sqlite3.connect(self.locks / run_id, wait_s, isolation_level=None, check_same_thread=False)
            lock.execute("PRAGMA journal_mode = OFF")
            lock.execute("BEGIN EXCLUSIVE")
        except (sqlite3.Error, OSError) as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                return None
            raise StoreError(f"cannot lock {self.locks / run_id}: {error}") from error
        return lock


def _threads(plan: Plan) -> int:
    """With nothing to wait for, more threads only compete."""
    tasks = [task for batch in plan.batches for task in batch.tasks]
    looks_up = any(task.supplied.quote is None and task.question.market != MarketIds() for task in tasks)
    return min(len(tasks), plan.run.order.workers or DEFAULT_WORKERS) if plan.run.paid or looks_up else 1
