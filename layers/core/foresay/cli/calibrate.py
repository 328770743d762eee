"""The `foresay calibrate` command, which fits an adjustment to a run's probabilities."""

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
from foresay.cli.tables import with_interval
from foresay.datasets.options import DEFAULT_OPTIONS, ReadOptions


@reads_files
def calibrate(
    run: Annotated[str, typer.Argument(help="RUN or RUN:VARIANT.")],
    method: Annotated[
        str, typer.Option(help="extremize, blend (with the price) or abstain (to it).")
    ] = "extremize",
    out: Annotated[Path | None, typer.Option(help="The variant file. [default: RUN-METHOD.toml]")] = None,
    against: Annotated[
        str | None, typer.Option(help="A dataset with the results, if the run's questions were open.")
    ] = None,
    through: Annotated[str | None, typer.Option(help="Fit only on results known by this date.")] = None,
    reading: ReadOptions = DEFAULT_OPTIONS,
    stack: OnStack = None,
    as_json: AsJson = False,
) -> None:
    """Fit an adjustment to a run, report its walk-forward gain, and write a variant file."""
    from foresay.api.calibrating import fit_and_write

    app = open_app(stack, reading)
    fit = fit_and_write(app, run, method, out, against, through)
    warn(fit["warnings"])
    if as_json:
        print_json(fit)
        return
    print_out(f"{fit['setting']} = {fit['value']:g}, fitted through {fit['fitted_through']}")
    gain = with_interval(fit["gain"], fit["ci"])
    print_out(f"Walk-forward gain in {fit['rule']} Brier: {gain} on {fit['n_events']:,} events")
    print_out(f"Nothing is switched on. To use it: --variant {fit['variant_file']}")
