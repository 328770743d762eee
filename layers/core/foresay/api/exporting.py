"""Writes a run's forecasts for another tool. `foresay export` runs the same code."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from foresay.api.replaying import Run
from foresay.api.scoring import reference_to, stack_of
from foresay.backtest.exporting import ENTRY_FORMATS, Submission, export_run
from foresay.domain.errors import FieldError, warnings_as_json
from foresay.scoring.filters import read_where, with_split
from foresay.storage.outputs import write_file
from foresay.wiring import App, open_app


def export(
    run: Run | str,
    out: str | os.PathLike[str] | None = None,
    *,
    format: str = "jsonl",
    organization: str = "Foresay",
    model: str | None = None,
    model_organization: str | None = None,
    number: int = 1,
    allow_missing: bool = False,
    where: str | Sequence[str] = (),
    split: str | None = None,
    stack: str | None = None,
) -> dict[str, Any]:
    """Write a run's forecasts, and return what `foresay export --json` prints.

    `run` is a `Run`, "RUN" or "RUN:VARIANT". `format` is `jsonl`, `csv`, `prophet`, `forecastbench` or
    `hubverse`. For the last two, `out` is a folder, and the other arguments describe the submission.
    """
    if number not in (1, 2, 3):
        raise FieldError("number", "a round takes three entries, so it must be 1, 2 or 3")
    submission = Submission(organization, model_organization, number, allow_missing, model)
    app = open_app(stack or stack_of(run))
    return write_export(
        app, reference_to(run), format, Path(out) if out else None, submission, with_split(where, split)
    )


def write_export(
    app: App, run: str, form: str, out: Path | None, submission: Submission, where: Sequence[str]
) -> dict[str, Any]:
    """Write a run's forecasts in a format, and return the files, the count and the warnings."""
    made = export_run(run, form, submission, app.runs, app.names, app.clock.now(), read_where(where))
    if form in ENTRY_FORMATS:
        folder = out or Path()
        files = {
            _made_folder((folder / name).parent) / Path(name).name: data for name, data in made.files.items()
        }
    else:
        files = {out or Path(name): content for name, content in made.files.items()}
    for path, content in files.items():
        write_file(path, content)
    return {
        "files": list(map(str, files)),
        "n_forecasts": made.n_forecasts,
        **warnings_as_json(made.warnings),
    }


def _made_folder(path: Path) -> Path:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise FieldError("out", f"cannot make a folder at {path}: {error.strerror}") from None
    return path
