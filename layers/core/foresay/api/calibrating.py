"""Fits a calibration to a run. `foresay calibrate` runs the same code."""

import os
from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import Any

import tomli_w

from foresay.api.replaying import Run
from foresay.api.scoring import Name, reference_to, stack_of
from foresay.backtest.calibrate import fit
from foresay.backtest.score import find_run_variant
from foresay.datasets.options import ReadOptions
from foresay.domain.errors import notice, warnings_as_json
from foresay.domain.forecast import Doubt, count_doubts, explain_doubts
from foresay.domain.records import to_jsonable
from foresay.domain.times import read_time
from foresay.scoring.failures import forecast_warnings
from foresay.storage.outputs import check_writable, write_file
from foresay.wiring import App, open_app


def calibrate(
    run: Run | str,
    method: str = "extremize",
    *,
    out: str | os.PathLike[str] | None = None,
    against: Name | None = None,
    through: str | date | None = None,
    encoding: str | None = None,
    columns: Mapping[str, str] | None = None,
    day_first: bool | None = None,
    skip_bad_rows: bool = False,
    stack: str | None = None,
) -> dict[str, Any]:
    """Fit an adjustment to a run, write a variant file, and return what `foresay calibrate --json` prints.

    `run` is a `Run`, "RUN" or "RUN:VARIANT". `method` is `extremize`, `blend` or `abstain`.
    """
    app = open_app(
        stack or stack_of(run),
        ReadOptions(encoding, None, columns or {}, day_first, skip_bad_rows=skip_bad_rows),
    )
    answers = None if against is None else reference_to(against)
    return fit_and_write(
        app, reference_to(run), method, Path(out) if out else None, answers, str(through) if through else None
    )


def fit_and_write(
    app: App, run: str, method: str, out: Path | None, against: str | None, through: str | None
) -> dict[str, Any]:
    """Fit an adjustment to a run, write the variant that has it, and return the fit as plain data."""
    check_writable(out, inputs=[against])
    runs = app.runs
    stored, position = find_run_variant(run, runs)
    variant = stored.entries[position].variant
    forecasts = runs.forecasts(stored)[position]
    answers = app.names.dataset(against) if against else runs.answers(stored.run_id)
    adjustment = fit(
        method, variant, forecasts, answers.cases, read_time(through, "through").last if through else None
    )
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
        []
        if adjustment.ci and adjustment.ci[0] > 0
        else [notice("no_gain", "the walk-forward interval does not show a gain")]
    )
    warnings = [*explain_doubts({run: doubts}), *warnings, *forecast_warnings(forecasts)]
    written = {"variant_file": str(out), "doubts": to_jsonable(doubts), **warnings_as_json(warnings)}
    fitted: dict[str, Any] = to_jsonable(adjustment)
    return fitted | written | {"contaminated": Doubt.CONTAMINATED in doubts}
