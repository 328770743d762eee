"""What carries a run through its three steps: threads on a laptop, or a state machine."""

from dataclasses import replace
from typing import Protocol

from foresay.backtest.config import ReplayConfig
from foresay.backtest.records import RunState, RunStatus, StopRequest
from foresay.backtest.store import RunStore

ASKED_TO_STOP = StopRequest(RunStatus.INCOMPLETE, "it was stopped")


class Runner(Protocol):
    def start(self, order: ReplayConfig) -> str:
        """Start or resume a run on stored datasets, and give its id without waiting for it."""

    def why_dead(self, state: RunState) -> str | None:
        """For a run marked as running: None if something is really working on it."""


def current_state(state: RunState, runner: Runner, runs: RunStore) -> RunState:
    """A run that was killed never got to say so."""
    if state.status is RunStatus.RUNNING and (why := runner.why_dead(state)):
        # It may have finished since the state was read.
        state = runs.state(state.run_id) or state
        if state.status is RunStatus.RUNNING:
            return replace(state, status=RunStatus.INCOMPLETE, note=why)
    return state
