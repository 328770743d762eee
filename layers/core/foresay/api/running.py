"""Starts a run here or on a stack, and waits for it while showing its progress."""

import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass
from typing import Any

from rich.console import Console
from rich.markup import escape
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from foresay.backtest.config import ReplayConfig
from foresay.backtest.estimate_summary import estimate_summary, over_cap_warning
from foresay.backtest.records import RunManifest, describe_batches
from foresay.backtest.runners.protocol import INTERRUPTED
from foresay.datasets.forecasts.exports import forecast_lines
from foresay.domain.errors import ForesayError, InputError
from foresay.domain.text import clip
from foresay.wiring import App, open_app

Notify = Callable[[str], None]
"""Receives a line that the user should see at once."""

_POLL_S, _STACK_POLL_S = 0.25, 1
# A program that interrupts a run will not ask twice, and soon kills what has not ended.
_UNATTENDED_GRACE_S = 6
_LINE_EVERY_S = 10


@dataclass(frozen=True)
class LocalJob:
    """A run that is under way in this process."""

    run_id: str
    app: App
    finished: Future[Any]

    def wait(self, notify: Notify) -> None:
        """Block until the run has been scored.

        Ctrl-C stops the run, lets its calls in flight finish so that they are not paid for again, and is
        then raised. A second Ctrl-C is raised at once.
        """
        try:
            watch(self.app, self.run_id, lambda: bool(wait([self.finished], _POLL_S).done))
        except KeyboardInterrupt:
            self.app.runs.ask_to_stop(self.run_id, INTERRUPTED)
            notify("Stopping once the calls in flight have finished. Ctrl-C again abandons them.")
            wait([self.finished], None if is_interactive() else _UNATTENDED_GRACE_S)
            still_open = self.app.runs.open_batches(self.run_id)
            if still_open:
                notify(
                    f"Left open: {describe_batches(still_open)}. To cancel: foresay runs stop {self.run_id}"
                )
            raise
        self.finished.result()


@dataclass(frozen=True)
class StackJob:
    """A run that is under way in a stack's state machine."""

    run_id: str
    app: App
    stack: str

    def wait(self, notify: Notify) -> None:
        """Block until the run's execution has ended. Ctrl-C stops only the waiting."""
        from foresay.backtest.runners.stack import StackRunner

        runner, state = self.app.runner, self.app.runs.state(self.run_id)
        assert isinstance(runner, StackRunner)
        assert state

        def ended() -> bool:
            time.sleep(_STACK_POLL_S)
            return runner.ending(state) is not None

        try:
            watch(self.app, self.run_id, ended)
        except KeyboardInterrupt:
            notify(f"The run goes on. To stop it: foresay runs stop {self.run_id} --stack {self.stack}")
            raise
        ending = runner.ending(state)
        if ending and ending.error not in (None, "RunFailed"):
            raise InputError(ending.cause) if ending.error == "InputError" else ForesayError(ending.cause)


def start_run(config: ReplayConfig, here: App, stack: str | None, notify: Notify) -> LocalJob | StackJob:
    """Start or resume a run, on this machine or on the stack that is named. Bad input raises `InputError`."""
    if stack:
        return _start_on_stack(config, here, stack, notify)
    plan = here.planner.plan(config, here.names)
    _warn_if_over_cap(plan.run, notify)
    return LocalJob(plan.run.run_id, here, here.local_runner.launch(plan))


def price_run(config: ReplayConfig, here: App, stack: str | None) -> dict[str, Any]:
    """Estimate a run against the journal and the ledger that it would use, here or on a stack."""
    if not stack:
        plan = here.planner.plan(config, here.names, check_keys=False, estimate=True)
        return estimate_summary(plan.run, here.ledger)
    from foresay.api.stacks import plan_without_uploading

    there = open_app(stack)
    return estimate_summary(plan_without_uploading(config, here, there).run, there.ledger)


def _start_on_stack(config: ReplayConfig, here: App, stack: str, notify: Notify) -> StackJob:
    from foresay.api.stacks import upload_config

    there = open_app(stack)
    sent, checkable = upload_config(config, here, there)
    plan = there.planner.plan(checkable, there.trusted_names, check_keys=False)
    _warn_if_over_cap(plan.run, notify)
    return StackJob(there.runner.start(sent), there, stack)


def forecast_file(run_id: str, app: App) -> bytes:
    """Return a run's forecasts as the JSON lines that `--out` writes."""
    by_variant = app.runs.forecasts(app.runs.get(run_id))
    return forecast_lines(forecast for made in by_variant for forecast in made)


def _warn_if_over_cap(run: RunManifest, notify: Notify) -> None:
    warning = over_cap_warning(run) if run.paid else None
    if warning:
        notify(f"warning: {warning}")


def is_interactive() -> bool:
    """Return whether a person is watching, at a terminal or in a notebook."""
    console = Console(stderr=True)
    return console.is_terminal or console.is_jupyter


def watch(app: App, run_id: str, ended: Callable[[], bool]) -> None:
    """Show a run's progress until `ended`, which should block briefly, returns True.

    A terminal gets a bar. Anywhere else gets a line every ten seconds, and one when a long wait begins.
    """
    console = Console(stderr=True, markup=False, highlight=False, emoji=False)
    has_bar = console.is_terminal and not console.is_jupyter
    columns = (TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    last_printed, was_waiting = time.monotonic(), False
    with Progress(*columns, console=console, transient=True, disable=not has_bar) as bar:
        task = bar.add_task(run_id, total=None)
        while not ended():
            progress, state = app.runs.progress(run_id), app.runs.state(run_id)
            label, total = f"{run_id}: {progress.failed} fell back", state.planned if state else 0
            waiting = app.runs.waiting_for(run_id, app.clock.now())
            description = escape(f"{label}; {clip(waiting, 70)}" if waiting else label)
            bar.update(task, description=description, completed=progress.done, total=total or None)
            is_due = time.monotonic() - last_printed > _LINE_EVERY_S
            if (waiting and not was_waiting) or (is_due and not has_bar):
                line = f"{label}, {progress.done:,} of {total:,} done"
                console.print(f"{line}; {waiting}" if waiting else line, soft_wrap=True)
                last_printed = time.monotonic()
            was_waiting = bool(waiting)
