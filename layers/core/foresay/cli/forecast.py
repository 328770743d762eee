"""Defines `foresay forecast`, which forecasts a dataset's open questions live."""

from typing import Annotated

import typer

from foresay.cli.common import AsJson, Columns, DayFirst, Encoding, MonthFirst, OnStack, read_options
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
    encoding: Encoding = None,
    columns: Columns = None,
    day_first: DayFirst = False,
    month_first: MonthFirst = False,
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
    options = read_options(encoding, columns, day_first, month_first, print_warnings=False)
    carry_out(settings, options, estimate=estimate, out=out, stack=stack, as_json=as_json)
