"""The `foresay calibrate` command, which fits an adjustment to a run's probabilities."""

from pathlib import Path
from typing import Annotated

import typer

from foresay.cli.common import (
    AsJson,
    OnStack,
    check_writable,
    open_app,
    print_json,
    print_out,
    warn,
    write_file,
)
from foresay.cli.tables import with_interval


def calibrate(
    run: Annotated[str, typer.Argument(help="RUN or RUN:VARIANT.")],
    method: Annotated[
        str, typer.Option(help="extremize, blend (with the price) or abstain (to it).")
    ] = "extremize",
    out: Annotated[Path | None, typer.Option(help="The variant file. [default: RUN-METHOD.toml]")] = None,
    stack: OnStack = None,
    as_json: AsJson = False,
) -> None:
    """Fit an adjustment to a run, report its walk-forward gain, and write a variant file."""
    import tomli_w

    from foresay.backtest.calibrate import fit
    from foresay.backtest.score import find_run_variant
    from foresay.domain.records import to_jsonable

    check_writable(out)
    runs = open_app(stack).runs
    stored, position = find_run_variant(run, runs)
    entry = stored.entries[position]
    variant = entry.variant
    adjustment = fit(method, variant, runs.forecasts(stored)[position], runs.answers(stored.run_id).cases)
    settings = variant.model_dump(mode="json", exclude_defaults=True, exclude={"name", "prompt"}) | {
        "description": f"{variant.name}, with {adjustment.setting} fitted on run {stored.run_id}.",
        adjustment.setting: adjustment.value,
        "fitted_through": adjustment.fitted_through,
    }
    out = out or Path(f"{stored.run_id}-{method}.toml")
    write_file(out, tomli_w.dumps(settings, multiline_strings=True).encode())
    warnings = (
        [] if adjustment.ci and adjustment.ci[0] > 0 else ["the walk-forward interval does not show a gain"]
    )
    warnings += [warning for warning in entry.warnings if warning.startswith("CONTAMINATED")]
    if variant.searches and variant.evidence == "hindsight":
        warnings.append("the run used hindsight evidence, so the fit is too confident for live use")
    warn(warnings)
    if as_json:
        print_json(to_jsonable(adjustment) | {"variant_file": str(out), "warnings": warnings})
        return
    print_out(f"{adjustment.setting} = {adjustment.value:g}, fitted through {adjustment.fitted_through}")
    gain = with_interval(adjustment.gain, adjustment.ci)
    print_out(f"Walk-forward gain in {adjustment.rule} Brier: {gain} on {adjustment.n_events:,} events")
    print_out(f"Nothing is switched on. To use it: --variant {out}")
