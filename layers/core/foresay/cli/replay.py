"""Defines `foresay replay`, which runs a backtest here or on a stack."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from foresay.cli.common import (
    AsJson,
    Encoding,
    OnStack,
    check_writable,
    open_app,
    print_err,
    print_json,
    print_out,
    print_table,
    warn,
    write_file,
)
from foresay.cli.predict import warn_if_keyless
from foresay.cli.tables import print_report
from foresay.datasets.options import ReadOptions
from foresay.domain.errors import ForesayError, InputError

if TYPE_CHECKING:
    from foresay.backtest.config import ReplayConfig
    from foresay.backtest.records import RunManifest
    from foresay.forecasting.names import NameResolver
    from foresay.scoring.report import Report
    from foresay.wiring import App

_POLL_S = 0.25


def replay(
    datasets: Annotated[
        list[str], typer.Argument(metavar="DATASET...", help="A file, a folder or a stored name.")
    ],
    variant: Annotated[list[str] | None, typer.Option(help="Repeat to compare each with the first.")] = None,
    as_of: Annotated[
        str | None, typer.Option(help="The cutoff, where a question has no snapshot time.")
    ] = None,
    lead: Annotated[
        str | None, typer.Option(help="Else cut off this long before the close. [default: 7d]")
    ] = None,
    max_usd: Annotated[float, typer.Option(help="The run's spending cap.")] = 5.0,
    workers: Annotated[int | None, typer.Option(help="Forecasts at once. [default: 8]")] = None,
    limit: Annotated[
        int | None, typer.Option(help="Only the first N questions that every variant may try.")
    ] = None,
    run_id: Annotated[str | None, typer.Option(help="Name the run. The same name resumes it.")] = None,
    allow_contaminated: Annotated[
        bool, typer.Option("--allow-contaminated", help="Also run what a model may have been trained on.")
    ] = False,
    include_open: Annotated[
        bool, typer.Option("--include-open", help="Also forecast open questions, to export or score later.")
    ] = False,
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Draw new model replies instead of reusing other runs'.")
    ] = False,
    estimate: Annotated[bool, typer.Option("--estimate", help="Price the run and stop.")] = False,
    out: Annotated[Path | None, typer.Option(help="Write a JSON line for each forecast.")] = None,
    encoding: Encoding = None,
    stack: OnStack = None,
    as_json: AsJson = False,
) -> None:
    """Replay past events as of their cutoffs, and score the forecasts."""
    from foresay.backtest.config import read_config

    check_writable(out, inputs=[*datasets, *(variant or ())])
    config = read_config(
        {"datasets": datasets, "variants": variant or [], "as_of": as_of, "lead": lead, "max_usd": max_usd}
        | {"workers": workers, "limit": limit, "run_id": run_id, "allow_contaminated": allow_contaminated}
        | {"include_open": include_open, "fresh": fresh}
    )
    app = open_app(options=ReadOptions(encoding))
    if estimate:
        warn_if_keyless(app, variant)
        _print_estimate(app.planner.plan(config, app.names, check_keys=False).run, as_json)
        return
    if stack:
        here, app = app, open_app(stack)
        run_id, report = _on_stack(here, app, config, stack)
    else:
        warn_if_keyless(app, variant)
        run_id, report = replay_here(app, config, app.names, out)

    from foresay.backtest.score import summary
    from foresay.datasets.forecasts.exports import forecast_lines

    result = summary(run_id, report, app.runs)
    if stack:
        for name in ("report.json", "report.html"):
            key = f"stacks/{stack}/{run_id}/{name}"
            here.store.blobs.put(key, app.runs.file(run_id, name) or b"")
        result |= {"report": here.store.blobs.location(key), "stack_report": result["report"]}
    if out:
        write_file(out, forecast_lines(f for each in app.runs.forecasts(app.runs.get(run_id)) for f in each))
    warn([*report.warnings, *(warning for scores in report.variants.values() for warning in scores.warnings)])
    if as_json:
        print_json(result)
    else:
        print_report(report)
        print_out(f"\nRun {run_id} is {report.status}. Report: {result['report']}")
    if report.status != "complete":
        print_err(f"To resume: {config.resume_command(run_id, stack=stack, out=out, encoding=encoding)}")
        raise typer.Exit(1)


def replay_here(
    app: "App", config: "ReplayConfig", names: "NameResolver", out: Path | None = None
) -> tuple[str, "Report"]:
    """Run a replay on this machine, showing progress, and return its id and report."""
    from concurrent.futures import wait

    from foresay.backtest.plan import over_cap_warning

    plan = app.planner.plan(config, names)
    warn(filter(None, [over_cap_warning(plan.run)]))
    run_id, finished = plan.run.run_id, app.local_runner.launch(plan)
    resume = config.resume_command(run_id, out=out, encoding=app.read_options.encoding)
    try:
        _watch(app, run_id, lambda: bool(wait([finished], _POLL_S).done))
        return run_id, finished.result()
    except KeyboardInterrupt:
        print_err(f"Interrupted; what is done is kept. To resume: {resume}")
        raise ForesayError(f"run {run_id} was interrupted") from None
    except ForesayError:
        print_err(f"To resume: {resume}")
        raise


def _on_stack(here: "App", there: "App", config: "ReplayConfig", stack: str) -> tuple[str, "Report"]:
    """Upload a replay's inputs to a stack, run it there, and return its id and report."""
    from foresay.api.stacks import upload_config
    from foresay.backtest.plan import over_cap_warning
    from foresay.backtest.runners.stack import StackRunner
    from foresay.backtest.score import stored_report

    runner, sent = there.runner, upload_config(config, here, there)
    assert isinstance(runner, StackRunner)
    warn(filter(None, [over_cap_warning(there.planner.plan(sent, there.names, check_keys=False).run)]))
    run_id = runner.start(sent)
    state = there.runs.state(run_id)
    assert state

    def ended() -> bool:
        time.sleep(4 * _POLL_S)
        return runner.ending(state) is not None

    try:
        _watch(there, run_id, ended)
    except KeyboardInterrupt:
        print_err(f"The run goes on. To stop it: foresay runs stop {run_id} --stack {stack}")
        resume = config.resume_command(run_id, stack=stack, encoding=here.read_options.encoding)
        print_err(f"Once it has ended, to resume: {resume}")
        raise ForesayError(f"stopped watching run {run_id}") from None
    ending = runner.ending(state)
    if ending and ending.error not in (None, "RunFailed"):
        raise InputError(ending.cause) if ending.error == "InputError" else ForesayError(ending.cause)
    report = stored_report(run_id, there.runs)
    assert report
    return run_id, report


def _watch(app: "App", run_id: str, ended: Callable[[], bool]) -> None:
    """Show a run's progress until it ends: a bar on a terminal, and elsewhere a line every ten seconds."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    console, last_printed = Console(stderr=True), time.monotonic()
    columns = (TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(run_id, total=None)
        while not ended():
            progress, state = app.runs.progress(run_id), app.runs.state(run_id)
            label, total = f"{run_id}: {progress.failed} fell back", state.planned if state else 0
            bar.update(task, description=label, completed=progress.done, total=total or None)
            if not console.is_terminal and time.monotonic() - last_printed > 10:
                print_err(f"{label}, {progress.done:,} of {total:,} done")
                last_printed = time.monotonic()


def _print_estimate(run: "RunManifest", as_json: bool) -> None:
    from foresay.backtest.plan import over_cap_warning

    warnings = [*filter(None, [over_cap_warning(run)]), *(w for entry in run.entries for w in entry.warnings)]
    warn(warnings)
    variants = {
        entry.variant.name: {
            "n_forecasts": entry.planned,
            "n_excluded": entry.excluded,
            "estimate_usd": entry.estimate_usd,
        }
        for entry in run.entries
    }
    if as_json:
        totals = {"estimate_usd": run.estimate_usd, "max_usd": run.order.max_usd, "n_forecasts": run.planned}
        print_json(totals | {"variants": variants, "warnings": warnings})
        return
    rows = [(e.variant.name, e.planned, e.excluded, f"${e.estimate_usd:,.2f}") for e in run.entries]
    print_table(("variant", "forecasts", "excluded", "estimate"), rows)
    print_out(
        f"\nAbout ${run.estimate_usd:,.2f} in all, against a cap of ${run.order.max_usd:,.2f}."
        " Nothing was spent."
    )
