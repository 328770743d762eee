"""Declares what the local and the stack runners have in common."""

from dataclasses import replace
from typing import Protocol

from foresay.backtest.config import ReplayConfig
from foresay.backtest.records import RunState, RunStatus, StopRequest
from foresay.backtest.store import RunStore
from foresay.domain.errors import FieldError

ASKED_TO_STOP = StopRequest(
    RunStatus.INCOMPLETE, "it was stopped", let_calls_finish=True, cancel_batches=True
)
INTERRUPTED = StopRequest(RunStatus.INCOMPLETE, "it was interrupted", let_calls_finish=True)


class Runner(Protocol):
    """Starts replays in the background, and tells whether one is still being worked on."""

    def start(self, config: ReplayConfig) -> str:
        """Start or resume a run on stored datasets, and return its id without waiting for it."""

    def wind_up(self, state: RunState) -> None:
        """Start to cancel and collect the open batches of a run that nothing is working on."""

    def stopped_reason(self, state: RunState) -> str | None:
        """Return why nothing is working on a run that is marked as running, or None if something is."""


def stop_run(state: RunState, runner: Runner, runs: RunStore, *, now: bool = False) -> bool:
    """Ask a run to stop and to cancel its open batches. Return False if there was nothing to stop.

    Calls in flight finish, so that they are not paid for again, unless `now` is set.
    """
    if current_state(state, runner, runs).status is RunStatus.RUNNING:
        if not runs.find(state.run_id):
            # Planning ends by clearing any request to stop.
            raise FieldError("run", f"{state.run_id} is still being planned; stop it in a moment")
        runs.ask_to_stop(state.run_id, ASKED_TO_STOP)
        if now:
            runs.abandon_calls(state.run_id)
        return True
    if not runs.open_batches(state.run_id):
        return False
    runs.clear_stop(state.run_id)
    runs.ask_to_stop(state.run_id, ASKED_TO_STOP)
    runner.wind_up(state)
    return True


def current_state(state: RunState, runner: Runner, runs: RunStore) -> RunState:
    """Return a run's state, corrected to incomplete if it was killed while marked as running."""
    why = runner.stopped_reason(state) if state.status is RunStatus.RUNNING else None
    if why:
        # It may have finished since the state was read.
        state = runs.state(state.run_id) or state
        if state.status is RunStatus.RUNNING:
            return replace(state, status=RunStatus.INCOMPLETE, note=why)
    return state
