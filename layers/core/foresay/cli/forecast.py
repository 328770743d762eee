"""Defines `foresay forecast`, which forecasts a dataset's open questions live."""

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
