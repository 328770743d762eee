"""The `foresay runs` commands, which list, show and stop replays."""

import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from foresay.cli import studies
from foresay.cli.common import (
    AsJson,
    OnStack,
    has_no_subcommand,
    open_app,
    print_json,
    print_out,
    print_table,
    warn,
)
from foresay.cli.running import describe_spending
from foresay.cli.tables import print_report

if TYPE_CHECKING:
    from foresay.backtest.records import RunState
    from foresay.wiring import App

T = TypeVar("T")

app = typer.Typer(help="List, show, stop, pack and delete runs.", invoke_without_command=True)
app.command()(studies.pack)
app.command()(studies.delete)


@app.callback()
def default(context: typer.Context, stack: OnStack = None, as_json: AsJson = False) -> None:
    if has_no_subcommand(context):
        list_runs(stack=stack, as_json=as_json)


@app.command("list")
def list_runs(
    limit: Annotated[int, typer.Option(min=1)] = 20, stack: OnStack = None, as_json: AsJson = False
) -> None:
    """List the newest runs."""
    from foresay.backtest.runners.protocol import current_state

    foresay = open_app(stack)
    states = [current_state(state, foresay.runner, foresay.runs) for state in foresay.runs.page(limit)[0]]
    if as_json:
        print_json({"runs": states})
    elif not states:
        print_out("No runs yet. `foresay demo` makes one, and so does `foresay replay DATASET`.")
    else:
        rows = [(s.run_id, s.status, s.planned, s.title, ", ".join(s.variants)) for s in states]
        print_table(("run", "status", "forecasts", "dataset", "variants"), rows)


@app.command()
def show(run_id: str, stack: OnStack = None, as_json: AsJson = False) -> None:
    """Show a run's progress, spending and scores."""
    from foresay.backtest.score import final_report, latest_report, stored_report, summary
    from foresay.backtest.store import spending

    foresay = open_app(stack)
    state, runs = _require_state(foresay, run_id), foresay.runs
    running, progress = state.status == "running", runs.progress(run_id)
    run = _unless_damaged(lambda: runs.find(run_id))
    _unless_damaged(lambda: stored_report(run_id, runs))  # Only to name the file, if it is damaged.
    report = None
    if run and not running:
        report = _unless_damaged(partial(latest_report, run, runs, foresay.runner, foresay.clock.now()))
    spent = spending(run_id, runs, foresay.ledger, running=running)
    waiting = runs.waiting_for(run_id, foresay.clock.now()) if running else ""
    batches = runs.open_batches(run_id)
    if as_json:
        scored = summary(run_id, report, runs) if report else {"run_id": run_id}
        latest = {"status": state.status, "note": state.note or waiting, "waiting_for": waiting}
        counts = {"planned": state.planned, "progress": progress, "open_batches": batches}
        print_json(scored | latest | spent | counts | {"run": run})
        return
    done = f"{progress.done:,} of {state.planned:,} done"
    note = f"It is {waiting}" if waiting else state.note
    print_out(f"{run_id} is {state.status}: {done}, {describe_spending(spent)}. {note}\n")
    if batches:
        rows = [(b.batch_id, b.model, b.size, b.finished, f"${b.held_micros / 1e6:,.2f}") for b in batches]
        print_table(("open batch", "model", "requests", "done", "reserved"), rows)
    if report:
        print_report(report)
    if final_report(run_id, runs):
        print_out(f"\nReport: {runs.location(run_id, 'report.html')}")


@app.command()
def stop(
    run_id: str,
    now: Annotated[
        bool, typer.Option("--now", help="Give calls in flight only five seconds. They may still be billed.")
    ] = False,
    stack: OnStack = None,
    as_json: AsJson = False,
) -> None:
    """Let the calls in flight finish, cancel any open batches, then score what is done."""
    from foresay.api.running import watch
    from foresay.backtest.runners.protocol import stop_run

    foresay = open_app(stack)
    state = _require_state(foresay, run_id)
    stopping = stop_run(state, foresay.runner, foresay.runs, now=now)

    def wound_up() -> bool:
        time.sleep(0.1)
        return run_id not in foresay.local_runner.under_way

    if run_id in foresay.local_runner.under_way:
        # No other process is working on the run, so this one collects what the batches had finished.
        watch(foresay, run_id, wound_up)
    if as_json:
        print_json({"run_id": run_id, "status": state.status, "stopping": stopping})
    elif stopping:
        print_out(f"Run {run_id} is stopping; its work is kept.")
    else:
        print_out(f"Run {run_id} is already {state.status}.")


def _unless_damaged(read: Callable[[], T]) -> T | None:
    """Read one of a run's files, or warn that it is damaged and return None."""
    from foresay.backtest.store import DamagedRun

    try:
        return read()
    except DamagedRun as error:
        warn([str(error)])
        return None


def _require_state(foresay: "App", run_id: str) -> "RunState":
    from foresay.backtest.runners.protocol import current_state
    from foresay.backtest.store import no_such_run

    state = foresay.runs.state(run_id)
    if not state:
        raise no_such_run(run_id)
    return current_state(state, foresay.runner, foresay.runs)
