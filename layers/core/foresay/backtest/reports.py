"""Finds the report that describes a run as it stands now."""

from contextlib import suppress
from datetime import datetime

from foresay.backtest.records import RunManifest, RunStatus
from foresay.backtest.runners.protocol import Runner, current_state
from foresay.backtest.score import current_report, stored_report
from foresay.backtest.store import DamagedRun, RunStore
from foresay.scoring.report import Report


def final_report(run_id: str, runs: RunStore) -> Report | None:
    """Return the stored report if the run's last attempt ended by writing it, and otherwise None.

    An attempt that is under way, was killed or crashed has left the report of the attempt before.
    """
    state = runs.state(run_id)
    with suppress(DamagedRun):
        stored = stored_report(run_id, runs)
        if stored and (state is None or state.status == stored.status):
            return stored
    return None


def latest_report(run: RunManifest, runs: RunStore, runner: Runner, now: datetime) -> Report:
    """Return a run's final report or, if it has none, score the forecasts that it has so far."""
    report = final_report(run.run_id, runs)
    if report:
        return report
    state = runs.state(run.run_id)
    status = current_state(state, runner, runs).status if state else RunStatus.INCOMPLETE
    return current_report(run, runs, status, now)
