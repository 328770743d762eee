"""Runs a replay on AWS, as an execution of the replay state machine."""

import json
import secrets
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

from foresay.backtest.config import ReplayConfig
from foresay.backtest.records import RunState, RunStatus, new_run_id
from foresay.backtest.store import RunStore
from foresay.domain.errors import FieldError, ForesayError
from foresay.domain.times import Clock
from foresay.storage.aws import aws_errors

WIND_UP = "wind_up"
"""The key of an execution's input that names a run whose open batches are to be cancelled."""


@dataclass(frozen=True, slots=True)
class Ending:
    """Describes how a state machine's execution ended. `error` is None if it succeeded."""

    error: str | None
    cause: str


# AWS may not describe an execution at once, though it has started.
_LISTED_WITHIN = timedelta(seconds=60)


@dataclass
class StackRunner:
    """Starts replays in Step Functions, and looks up how they ended."""

    step_functions: Any
    machine_arn: str
    runs: RunStore
    clock: Clock

    def start(self, config: ReplayConfig) -> str:
        """Start or resume a run, and return its id without waiting for it."""
        now = self.clock.now()
        run_id = config.run_id or new_run_id(now)
        state = self.runs.state(run_id)
        if state and state.status is RunStatus.RUNNING and not self.stopped_reason(state):
            raise FieldError("run_id", f"run {run_id} is already running")
        state = state or RunState(run_id, now, ", ".join(config.datasets), (), RunStatus.RUNNING)
        self._execute(state, json.dumps(config.as_request() | {"run_id": run_id}))
        return run_id

    def wind_up(self, state: RunState) -> None:
        """Start to cancel and collect a run's open batches. Only the stack's workers hold the keys."""
        self._execute(state, json.dumps({WIND_UP: state.run_id}))

    def _execute(self, state: RunState, given: str) -> None:
        name = f"{state.run_id}-{secrets.token_hex(3)}"
        execution = f"{self.machine_arn.replace(':stateMachine:', ':execution:')}:{name}"
        # Written first, so that it cannot overwrite what the execution itself goes on to write.
        state = replace(state, status=RunStatus.RUNNING, note="", execution=execution)
        self.runs.set_state(replace(state, executed_at=self.clock.now()))
        try:
            with aws_errors("the state machine"):
                self.step_functions.start_execution(stateMachineArn=self.machine_arn, name=name, input=given)
        except ForesayError:
            self.runs.set_state(replace(state, executed_at=None))
            raise

    def stopped_reason(self, state: RunState) -> str | None:
        """Return why a run's execution ended, or None while it is running."""
        ending = self.ending(state)
        return ending.cause if ending else None

    def ending(self, state: RunState) -> Ending | None:
        """Return how a run's execution ended, or None while it is running."""
        with aws_errors("the state machine"):
            try:
                described = self.step_functions.describe_execution(executionArn=state.execution or "")
            except self.step_functions.exceptions.ExecutionDoesNotExist:
                if state.executed_at and self.clock.now() - state.executed_at < _LISTED_WITHIN:
                    return None
                return Ending("Missing", "its execution does not exist")
        if described["status"] == "RUNNING":
            return None
        cause = described.get("cause") or f"its execution ended as {described['status']}"
        error = None if described["status"] == "SUCCEEDED" else described.get("error", "Aborted")
        return Ending(error, _error_message(cause))


def _error_message(cause: str) -> str:
    """Take the message out of a Lambda function's JSON error. Other text is returned unchanged."""
    try:
        return str(json.loads(cause)["errorMessage"])
    except (ValueError, KeyError, TypeError):
        return cause
