"""Defines `foresay replay` and `foresay forecast`, which make a run here or on a stack and report it."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from foresay.cli.common import (
    AsJson,
    OnStack,
    open_app,
    print_err,
    print_json,
    print_out,
    print_table,
    reads_files,
    warn,
    warn_if_keyless,
)
from foresay.cli.tables import print_report, warn_of_doubts
from foresay.datasets.options import DEFAULT_OPTIONS, ReadOptions
from foresay.domain.errors import ForesayError, InputError
from foresay.scoring.filters import SPLIT_HELP, WHERE_HELP
from foresay.storage.outputs import check_writable, write_file

if TYPE_CHECKING:
    from foresay.backtest.config import ReplayConfig
    from foresay.scoring.report import Report
    from foresay.wiring import App


Datasets = Annotated[
    list[str], typer.Argument(metavar="DATASET...", help="A file, a folder or a stored name.")
]
MaxUsd = Annotated[float, typer.Option(help="The run's spending cap.")]
Workers = Annotated[int | None, typer.Option(help="Forecasts at once. [default: 8]")]
RunId = Annotated[str | None, typer.Option(help="Name the run. The same name resumes it.")]
Sample = Annotated[int | None, typer.Option(help="Draw N events at random, with all of their forecasts.")]
Seed = Annotated[int | None, typer.Option(help="Choose which sample is drawn. [default: 0]")]
Where = Annotated[list[str] | None, typer.Option(metavar="FIELD=A,B", help=WHERE_HELP)]
Split = Annotated[str | None, typer.Option(help=SPLIT_HELP)]
Fresh = Annotated[
    bool, typer.Option("--fresh", help="Draw new model replies instead of reusing other runs'.")
]
InBatches = Annotated[
    bool, typer.Option("--batch", help="Use the vendor's batch API: half the price, and up to a day a round.")
]
Estimate = Annotated[bool, typer.Option("--estimate", help="Price the run and stop.")]
Out = Annotated[Path | None, typer.Option(help="Write a JSON line for each forecast.")]


@reads_files
def replay(
    datasets: Datasets,
    variant: Annotated[list[str] | None, typer.Option(help="Repeat to compare each with the first.")] = None,
    as_of: Annotated[
        str | None, typer.Option(help="The cutoff, where a question has no snapshot time.")
    ] = None,
    lead: Annotated[
        str | None, typer.Option(help="Else cut off this long before the close. [default: 7d]")
    ] = None,
    max_usd: MaxUsd = 5.0,
    workers: Workers = None,
    sample: Sample = None,
    seed: Seed = None,
    where: Where = None,
    split: Split = None,
    limit: Annotated[
        int | None, typer.Option(help="Only the first N questions that every variant may try.")
    ] = None,
    run_id: RunId = None,
    allow_contaminated: Annotated[
        bool, typer.Option("--allow-contaminated", help="Also run what a model may have been trained on.")
    ] = False,
    include_open: Annotated[
        bool, typer.Option("--include-open", help="Also forecast open questions, to export or score later.")
    ] = False,
    batch: InBatches = False,
    fresh: Fresh = False,
    estimate: Estimate = False,
    out: Out = None,
    reading: ReadOptions = DEFAULT_OPTIONS,
    stack: OnStack = None,
    as_json: AsJson = False,
) -> None:
    """Replay past events as of their cutoffs, and score the forecasts."""
    settings = (
        {"dataset": datasets, "variants": variant or [], "as_of": as_of, "lead": lead, "max_usd": max_usd}
        | {
            "workers": workers,
            "sample": sample,
            "seed": seed,
            "where": where or [],
            "split": split,
            "limit": limit,
        }
        | {"run_id": run_id, "allow_contaminated": allow_contaminated, "include_open": include_open}
        | {"batch": batch, "fresh": fresh}
    )
    # The dataset keeps the warnings about its file, so that they reach the report.
    options = replace(reading, warn=None)
    carry_out(settings, options, estimate=estimate, out=out, stack=stack, as_json=as_json)


@reads_files
def forecast(
    datasets: Datasets,
    variant: Annotated[list[str] | None, typer.Option(help="How to forecast. May be repeated.")] = None,
    max_usd: MaxUsd = 5.0,
    workers: Workers = None,
    sample: Sample = None,
    seed: Seed = None,
    where: Where = None,
    split: Split = None,
    limit: Annotated[int | None, typer.Option(help="Only the first N questions.")] = None,
    run_id: RunId = None,
    batch: InBatches = False,
    fresh: Fresh = False,
    estimate: Estimate = False,
    out: Out = None,
    reading: ReadOptions = DEFAULT_OPTIONS,
    stack: OnStack = None,
    as_json: AsJson = False,
) -> None:
    """Forecast a dataset's open questions live, as a capped run that resumes."""
    settings = (
        {
            "dataset": datasets,
            "variants": variant or [],
            "live": True,
            "max_usd": max_usd,
            "workers": workers,
        }
        | {"sample": sample, "seed": seed, "where": where or [], "split": split, "limit": limit}
        | {"run_id": run_id, "batch": batch, "fresh": fresh}
    )
    options = replace(reading, warn=None)
    carry_out(settings, options, estimate=estimate, out=out, stack=stack, as_json=as_json)


def carry_out(
    settings: Mapping[str, Any],
    options: ReadOptions,
    *,
    estimate: bool,
    out: Path | None,
    stack: str | None,
    as_json: bool,
) -> None:
    """Price a run, or else make it and print its results. An unfinished run exits with status 1."""
    from foresay.api.running import forecast_file, start_run
    from foresay.backtest.config import read_config
    from foresay.backtest.estimate_summary import higher_cap

    if out:
        check_writable(out, inputs=[*settings["dataset"], *settings["variants"]])
    config, here = read_config(settings), open_app(options=options)
    if not stack:
        warn_if_keyless(here, config.variants)
    if estimate:
        _print_estimate(config, here, stack, as_json)
        return
    job = start_run(config, here, stack, print_err)
    flags = {"stack": stack, "out": out, **_reading_flags(options)}
    resume = config.resume_command(job.run_id, **flags)
    try:
        job.wait(print_err)
    except KeyboardInterrupt:
        if stack:
            print_err(f"Once it has ended, to resume: {resume}")
            raise ForesayError(f"stopped watching run {job.run_id}") from None
        print_err(f"Interrupted; what is done is kept. To resume: {resume}")
        raise ForesayError(f"run {job.run_id} was interrupted") from None
    except ForesayError as error:
        if not isinstance(error, InputError):
            print_err(f"To resume: {resume}")
        raise

    report, result = results(job.run_id, job.app)
    if stack:
        result |= {"report": _copy_report(job.run_id, stack, job.app, here), "stack_report": result["report"]}
    if out:
        write_file(out, forecast_file(job.run_id, job.app))
    warn([*report.warnings, *(warning for scores in report.variants.values() for warning in scores.warnings)])
    if config.live:
        progress = job.app.runs.progress(job.run_id)
        result |= {"n_forecasts": progress.done, "n_failed": progress.failed}
    if as_json or config.live:
        warn_of_doubts({name: scores.doubts for name, scores in report.variants.items()})
    if as_json:
        print_json(result)
    else:
        _print_results(config, report, result)
    if report.status != "complete":
        cap = higher_cap(job.run_id, job.app.runs)
        if cap:
            print_err(f"It needs a higher cap, such as ${cap:,}.")
            resume = config.resume_command(job.run_id, **flags, max_usd=cap)
        print_err(f"To resume: {resume}")
        raise typer.Exit(1)


def results(run_id: str, app: "App") -> tuple["Report", dict[str, Any]]:
    """Return a finished run's report, and the summary of it that `--json` prints."""
    from foresay.backtest.score import stored_report, summary
    from foresay.backtest.store import spending

    report = stored_report(run_id, app.runs)
    assert report
    return report, summary(run_id, report, app.runs) | spending(run_id, app.runs, app.ledger)


def describe_spending(spending: Mapping[str, Any]) -> str:
    """Say what a run has spent, and how many replies it had for nothing."""
    return f"${spending['spent_usd']:,.2f} spent, {spending['reused_replies']:,} replies reused"


def _print_results(config: "ReplayConfig", report: "Report", result: Mapping[str, Any]) -> None:
    run_id = result["run_id"]
    ending = f"Run {run_id} is {report.status}: {describe_spending(result)}."
    if config.live:
        print_out(f"{ending} It holds {result['n_forecasts']:,} forecasts; {result['n_failed']:,} fell back.")
        print_out(f"`foresay export {run_id}` writes them out.")
    else:
        print_report(report)
        print_out(f"\n{ending} Report: {result['report']}")


def _print_estimate(config: "ReplayConfig", here: "App", stack: str | None, as_json: bool) -> None:
    from foresay.api.running import price_run

    estimate = price_run(config, here, stack)
    warn(estimate["warnings"])
    if as_json:
        print_json(estimate)
        return
    rows = []
    for name, each in estimate["variants"].items():
        figures = [each["alone_usd"], each["added_usd"], each["worst_usd"]]
        prices = [f"${usd:,.2f}" if each["estimate_known"] else "unknown" for usd in figures]
        rows.append((name, each["n_forecasts"], each["n_excluded"], *prices))
    print_table(("variant", "forecasts", "excluded", "by itself", "adds", "at worst"), rows)
    total = "The cost is unknown"
    if estimate["estimate_known"]:
        total = f"About ${estimate['estimate_usd']:,.2f} in all, and ${estimate['worst_usd']:,.2f} at worst"
    print_out(f"\n{total}, against a cap of ${config.max_usd:,.2f}. Nothing was spent.")
    for note in estimate["notes"]:
        print_out(f"- {note}")


def _reading_flags(options: ReadOptions) -> dict[str, object]:
    """Return the flags that say how the dataset was read, for the command that resumes the run."""
    return {
        "encoding": options.encoding,
        "column": [f"{ours}={theirs}" for ours, theirs in options.columns.items()],
        "day_first": options.day_first is True,
        "month_first": options.day_first is False,
        "skip_bad_rows": options.skip_bad_rows,
    }


def _copy_report(run_id: str, stack: str, there: "App", here: "App") -> str:
    """Copy a run's report from a stack to this machine, and return the path of its page."""
    folder = f"stacks/{stack}/{run_id}"
    for name in ("report.json", "report.html"):
        here.store.blobs.put(f"{folder}/{name}", there.runs.file(run_id, name) or b"")
    return here.store.blobs.location(f"{folder}/report.html")
