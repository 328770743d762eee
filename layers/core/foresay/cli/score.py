"""Defines `foresay score`, `compare` and `export`, which read forecasts that were already made."""

from pathlib import Path
from typing import Annotated

import typer

from foresay.cli.common import (
    AsJson,
    OnStack,
    open_app,
    print_json,
    print_out,
    reads_files,
    warn,
)
from foresay.cli.running import Split
from foresay.cli.tables import (
    print_changes,
    print_comparison,
    print_details,
    print_report,
    print_returns,
    warn_of_doubts,
)
from foresay.cli.trade import Kelly, Margin, Stake
from foresay.datasets.options import DEFAULT_OPTIONS, ReadOptions
from foresay.domain.errors import InputError
from foresay.scoring.filters import WHERE_HELP, with_split
from foresay.storage.outputs import check_writable, write_file

Forecasts = Annotated[str, typer.Argument(help="RUN, RUN:VARIANT, live[:VARIANT], or a forecasts file.")]
Against = Annotated[
    str | None, typer.Option(help="For a file with no results column: the dataset or actuals to score it by.")
]
Filters = Annotated[list[str] | None, typer.Option("--where", metavar="FIELD=A,B", help=WHERE_HELP)]


@reads_files
def score(
    forecasts: Forecasts,
    against: Against = None,
    where: Filters = None,
    split: Split = None,
    humans: Annotated[
        str | None, typer.Option(help="Human forecasts to compare with: a file or a name.")
    ] = None,
    report: Annotated[Path | None, typer.Option(help="Also write the HTML report to this file.")] = None,
    returns: Annotated[
        bool, typer.Option("--returns", help="Also trade each forecast against its recorded order book.")
    ] = False,
    margin: Margin = None,
    stake: Stake = None,
    kelly: Kelly = None,
    bankroll: Annotated[float | None, typer.Option(help="Dollars, for --kelly. [default: 10000]")] = None,
    spread: Annotated[
        float | None, typer.Option(help="The spread to assume around a bare midpoint, such as 0.04.")
    ] = None,
    fee_rate: Annotated[
        float | None, typer.Option(help="The venue's fee rate. [default: Kalshi's 0.07]")
    ] = None,
    fee_exponent: Annotated[float | None, typer.Option(help="Its fee's exponent. [default: 1]")] = None,
    reading: ReadOptions = DEFAULT_OPTIONS,
    stack: OnStack = None,
    as_json: AsJson = False,
) -> None:
    """Score a run, a forecasts file, or a log of questions, probabilities and results."""
    from foresay.api.scoring import score_report, scores_json
    from foresay.scoring.report import render_report
    from foresay.trading.decision import read_strategy

    sizing = {"margin": margin, "stake": stake, "kelly": kelly, "bankroll": bankroll}
    strategy = read_strategy(sizing | {"spread": spread, "fee_rate": fee_rate, "fee_exponent": fee_exponent})
    if strategy.model_fields_set and not returns:
        raise InputError(f"{min(strategy.model_fields_set)}: it applies only with --returns", field="returns")
    check_writable(report, "report", inputs=(forecasts, against, humans))
    app = open_app(stack, reading)
    built = score_report(
        app, forecasts, against, with_split(where, split), humans, strategy if returns else None
    )
    [scores] = built.variants.values()
    warn(line for part in (scores, built.humans, built.returns) if part for line in part.warnings)
    if report:
        write_file(report, render_report(built).encode())
    if as_json:
        warn_of_doubts({forecasts: scores.doubts})
        print_json(scores_json(built))
    else:
        print_report(built)
        print_details(scores)
        if built.returns:
            print_returns(built.returns)


@reads_files
def compare(
    a: Forecasts,
    b: Forecasts,
    against: Against = None,
    where: Filters = None,
    split: Split = None,
    rule: Annotated[
        str | None, typer.Option(help="arena, single_binary, multiclass, log, rps, wis, crps or metaculus.")
    ] = None,
    min_gain: Annotated[float, typer.Option(help="The least gain worth promoting.")] = 0.01,
    changes: Annotated[int, typer.Option(min=0, help="List the N questions that moved it most.")] = 0,
    bootstrap: Annotated[
        bool, typer.Option("--bootstrap", help="Add the percentile bootstrap that papers print.")
    ] = False,
    reading: ReadOptions = DEFAULT_OPTIONS,
    stack: OnStack = None,
    as_json: AsJson = False,
) -> None:
    """Compare B with A on the events that both cover. A negative difference means that B is better."""
    from foresay.api.scoring import comparison, comparison_json

    app = open_app(stack, reading)
    result = comparison(
        app,
        a,
        b,
        against,
        with_split(where, split),
        rule=rule,
        min_gain=min_gain,
        bootstrap=bootstrap,
        changes=changes,
    )
    warn(result.warnings)
    if as_json:
        warn_of_doubts({"A": result.doubts_a, "B": result.doubts_b})
        print_json(comparison_json(result, bootstrap=bootstrap))
    else:
        print_comparison(a, b, result)
        if changes:
            print_changes(result)


@reads_files
def export(
    run: Annotated[str, typer.Argument(help="RUN or RUN:VARIANT.")],
    out: Annotated[
        Path | None,
        typer.Option(help="The file to write; for a round's entry, a folder. [default: in this folder]"),
    ] = None,
    form: Annotated[
        str, typer.Option("--format", help="jsonl, csv, prophet, forecastbench or hubverse.")
    ] = "jsonl",
    organization: Annotated[str, typer.Option(help="Who makes the entry, or the hub's team.")] = "Foresay",
    model: Annotated[str | None, typer.Option(help="The name of its model. [default: the variant's]")] = None,
    model_organization: Annotated[
        str | None, typer.Option(help="Who made its model. [default: the organization]")
    ] = None,
    number: Annotated[int, typer.Option(min=1, max=3, help="Which of a round's three entries it is.")] = 1,
    allow_missing: Annotated[
        bool, typer.Option("--allow-missing", help="Write a submission even if it lacks rows.")
    ] = False,
    where: Filters = None,
    split: Split = None,
    reading: ReadOptions = DEFAULT_OPTIONS,
    stack: OnStack = None,
    as_json: AsJson = False,
) -> None:
    """Write a run's forecasts for another tool."""
    from foresay.api.exporting import write_export
    from foresay.backtest.exporting import Submission

    app = open_app(stack, reading)
    submission = Submission(organization, model_organization, number, allow_missing, model)
    made = write_export(app, run, form, out, submission, with_split(where, split))
    warn(made["warnings"])
    if as_json:
        print_json(made)
    else:
        print_out(f"Wrote {made['n_forecasts']:,} forecasts to {', '.join(made['files'])}")
