"""The `foresay calibrate` command, which fits an adjustment to a run's probabilities."""

from pathlib import Path
from typing import Annotated

import typer

from foresay.cli.common import (
    AsJson,
    Columns,
    DayFirst,
    Encoding,
    MonthFirst,
    OnStack,
    open_app,
    print_json,
    print_out,
    read_options,
    warn,
    write_file,
)
from foresay.cli.tables import with_interval
from foresay.storage.outputs import check_writable


def calibrate(
    run: Annotated[str, typer.Argument(help="RUN or RUN:VARIANT.")],
    method: Annotated[
        str, typer.Option(help="extremize, blend (with the price) or abstain (to it).")
    ] = "extremize",
    out: Annotated[Path | None, typer.Option(help="The variant file. [default: RUN-METHOD.toml]")] = None,
    against: Annotated[
        str | None, typer.Option(help="A dataset with the results, if the run's questions were open.")
    ] = None,
    encoding: Encoding = None,
    columns: Columns = None,
    day_first: DayFirst = False,
    month_first: MonthFirst = False,
    stack: OnStack = None,
    as_json: AsJson = False,
) -> None:
    """Fit an adjustment to a run, report its walk-forward gain, and write a variant file."""
    import tomli_w

    from foresay.backtest.calibrate import fit
    from foresay.backtest.score import find_run_variant
    from foresay.domain.doubts import Doubt, count_doubts, explain_doubts
    from foresay.domain.records import to_jsonable
    from foresay.scoring.failures import forecast_warnings

    check_writable(out, inputs=[against])
    app = open_app(stack, read_options(encoding, columns, day_first, month_first))
    runs = app.runs
    stored, position = find_run_variant(run, runs)
    variant = stored.entries[position].variant
    forecasts = runs.forecasts(stored)[position]
    answers = app.names.dataset(against) if against else runs.answers(stored.run_id)
    adjustment = fit(method, variant, forecasts, answers.cases)
    doubts = count_doubts(forecast.doubts for forecast in forecasts)
    mark = f" That run's doubts: {', '.join(doubts)}." if doubts else ""
    settings = variant.model_dump(mode="json", exclude_defaults=True, exclude={"name", "prompt"}) | {
        "description": f"{variant.name}, with {adjustment.setting} fitted on run {stored.run_id}.{mark}",
        adjustment.setting: adjustment.value,
        "fitted_through": adjustment.fitted_through,
    }
    out = out or Path(f"{stored.run_id}-{method}.toml")
    write_file(out, tomli_w.dumps(settings, multiline_strings=True).encode())
    warnings = (
        [] if adjustment.ci and adjustment.ci[0] > 0 else ["the walk-forward interval does not show a gain"]
    )
    warnings = [*explain_doubts({run: doubts}), *warnings, *forecast_warnings(forecasts)]
    warn(warnings)
    if as_json:
        written = {"variant_file": str(out), "doubts": doubts, "warnings": warnings}
        print_json(to_jsonable(adjustment) | written | {"contaminated": Doubt.CONTAMINATED in doubts})
        return
    print_out(f"{adjustment.setting} = {adjustment.value:g}, fitted through {adjustment.fitted_through}")
    gain = with_interval(adjustment.gain, adjustment.ci)
    print_out(f"Walk-forward gain in {adjustment.rule} Brier: {gain} on {adjustment.n_events:,} events")
    print_out(f"Nothing is switched on. To use it: --variant {out}")
