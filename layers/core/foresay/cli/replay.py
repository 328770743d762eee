"""Defines `foresay replay`, which runs a backtest here or on a stack."""

from dataclasses import replace
from typing import Annotated

import typer

from foresay.cli.common import (
    AsJson,
    OnStack,
    reads_files,
)
from foresay.cli.running import (
    Datasets,
    Estimate,
    Fresh,
    InBatches,
    MaxUsd,
    Out,
    RunId,
    Sample,
    Seed,
    Split,
    Where,
    Workers,
    carry_out,
)
from foresay.datasets.options import DEFAULT_OPTIONS, ReadOptions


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
