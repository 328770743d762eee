"""Makes runs from Python, as `replay` and `forecast` do, prices them, and opens stored ones."""

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any, TypedDict, Unpack

from foresay.api.rows import Rows, is_rows, stored_rows
from foresay.api.running import forecast_file, price_run, start_run
from foresay.backtest.config import ReplayConfig, read_config
from foresay.backtest.exporting import outcome_rows
from foresay.backtest.records import RunStatus
from foresay.backtest.score import latest_report, summary
from foresay.backtest.store import spending
from foresay.datasets.options import ReadOptions
from foresay.domain.errors import FieldError
from foresay.domain.records import to_jsonable
from foresay.forecasting.registry import Forecaster, register_function
from foresay.scoring.report import Report
from foresay.storage.local import write_atomically
from foresay.storage.outputs import check_writable
from foresay.wiring import App, open_app

PathOrName = str | os.PathLike[str]
VariantLike = PathOrName | Mapping[str, Any] | Forecaster


DatasetLike = PathOrName | Rows | Sequence[PathOrName]
Variants = VariantLike | Sequence[VariantLike] | None


class RunOptions(TypedDict, total=False):
    """The options of a run, named as the command's flags are. `ReplayConfig` checks them."""

    run_id: str | None
    max_usd: float
    as_of: str | date | None
    lead: str | None
    sample: int | None
    seed: int | None
    where: str | Sequence[str] | None
    split: str | None
    limit: int | None
    workers: int | None
    allow_contaminated: bool
    include_open: bool
    batch: bool
    fresh: bool
    out: PathOrName | None
    encoding: str | None
    columns: Mapping[str, str] | None
    day_first: bool | None
    skip_bad_rows: bool
    stack: str | None


class Run:
    """A stored run, as `foresay.replay` and `foresay.load_run` return it.

    >>> run = foresay.load_run("first")
    >>> run.status, run.scores["market"]["brier"]["arena"]
    ('complete', 0.1568)
    >>> pandas.DataFrame(run.rows())
    """

    def __init__(self, run_id: str, app: App, stack: str | None = None) -> None:
        self.run_id = run_id
        self.stack = stack
        self._app = app
        self._manifest = app.runs.get(run_id)

    def __repr__(self) -> str:
        return f"<Run {self.run_id}: {self.status}; {', '.join(self.variants)}>"

    @property
    def variants(self) -> list[str]:
        """The names of the run's variants, in the order in which they were given."""
        return [entry.variant.name for entry in self._manifest.entries]

    @property
    def status(self) -> str:
        """`complete`, `incomplete`, `failed` or `running`. Only a complete run's scores are a result."""
        return str(self._report.status)

    @cached_property
    def scores(self) -> dict[str, dict[str, Any]]:
        """Each variant's scores by its name, as `foresay score --json` prints them."""
        scores: dict[str, dict[str, Any]] = to_jsonable(self._report.variants)
        return scores

    @cached_property
    def summary(self) -> dict[str, Any]:
        """All that `foresay replay --json` prints, such as `note`, `spent_usd` and `comparisons`."""
        runs = self._app.runs
        spent = spending(self.run_id, runs, self._app.ledger, running=self.status == RunStatus.RUNNING)
        return summary(self.run_id, self._report, runs) | spent

    def rows(self) -> list[dict[str, Any]]:
        """Return a flat dict for each outcome of each forecast, which `pandas.DataFrame` takes as it is.

        `result` is 1, 0, or None for an outcome that is open or void. `as_of` is ISO 8601 text.
        """
        runs = self._app.runs
        forecasts = [forecast for made in runs.forecasts(self._manifest) for forecast in made]
        return list(outcome_rows(forecasts, runs.answers(self.run_id).cases))

    @cached_property
    def _report(self) -> Report:
        return latest_report(self._manifest, self._app.runs, self._app.runner, self._app.clock.now())


def load_run(run_id: str, *, stack: str | None = None) -> Run:
    """Open a run that is stored here, or on a deployed stack. An unknown id raises `InputError`."""
    return Run(run_id, open_app(stack), stack)


def replay(dataset: DatasetLike, variants: Variants = None, **options: Unpack[RunOptions]) -> Run:
    """Forecast past questions as of their cutoffs, score the forecasts, and return the `Run`.

    >>> def sceptic(question, ctx):
    ...     return {"Yes": 0.25, "No": 0.75}
    >>> foresay.replay("questions.csv", [sceptic, "market"]).scores["sceptic"]["brier"]

    `dataset` is a file, a folder or a stored name, a list of those, a list of dicts or a DataFrame. A variant
    is a name such as "panel:trials=1", a TOML file, a function, or a dict of settings whose `forecaster` may
    be a function. The options are the command's, and the same `run_id` resumes a run.

    Bad input raises `InputError` before anything is spent. A run that stops early or has too many fallbacks
    is returned all the same, with the cause printed: check its `status`.
    """
    return _run(*_read(dataset, variants, options, live=False), options)


def forecast(dataset: DatasetLike, variants: Variants = None, **options: Unpack[RunOptions]) -> Run:
    """Forecast a dataset's open questions as of now, and return the `Run`. It takes what `replay` takes."""
    return _run(*_read(dataset, variants, options, live=True), options)


def estimate(
    dataset: DatasetLike, variants: Variants = None, *, live: bool = False, **options: Unpack[RunOptions]
) -> dict[str, Any]:
    """Price a `replay`, or with `live` a `forecast`, and return what `--estimate --json` prints.

    It spends nothing. `estimate_usd` is None where the cost cannot be known, and `warnings` says why.
    """
    config, here = _read(dataset, variants, options, live=live)
    return price_run(config, here, options.get("stack"))


def _read(dataset: Any, variants: Variants, options: RunOptions, *, live: bool) -> tuple[ReplayConfig, App]:
    reading = ReadOptions(
        options.get("encoding"),
        None,
        dict(options.get("columns") or {}),
        options.get("day_first"),
        skip_bad_rows=options.get("skip_bad_rows", False),
    )
    here = open_app(options=reading)
    settings = {
        name: value.isoformat() if isinstance(value, date) else value
        for name, value in options.items()
        if value is not None
        and name not in ("out", "encoding", "columns", "day_first", "skip_bad_rows", "stack")
    }
    named = [stored_rows(dataset)] if is_rows(dataset) else [_path_as_text(each) for each in _listed(dataset)]
    return read_config(settings | {"dataset": named, "variants": _variants(variants), "live": live}), here


def _run(config: ReplayConfig, here: App, options: RunOptions) -> Run:
    out, stack = options.get("out"), options.get("stack")
    if out is not None:
        check_writable(Path(out), inputs=[*config.datasets, *config.variants])
    job = start_run(config, here, stack, _print_err)
    job.wait(_print_err)
    if out is not None:
        write_atomically(Path(out).resolve(), forecast_file(job.run_id, job.app))
    run = Run(job.run_id, job.app, stack)
    if run.status != "complete":
        _print_err(f"warning: run {run.run_id} is {run.status}: {run.summary['note']}")
    return run


def _listed(given: Any) -> list[Any]:
    is_many = isinstance(given, Iterable) and not isinstance(given, str | Mapping)
    return list(given) if is_many else [given]


def _path_as_text(given: Any) -> Any:
    return os.fspath(given) if isinstance(given, os.PathLike) else given


def _variants(given: Any) -> list[str | dict[str, Any]]:
    """Return each variant as a name or as settings, having given a distinct name to each that has none."""
    listed = [_name_or_settings(each) for each in ([] if given is None else _listed(given))]
    taken = {each if isinstance(each, str) else each.get("name") for each in listed}
    for settings in listed:
        if isinstance(settings, str):
            continue
        if "name" not in settings:
            settings["name"] = _unused(_suggested_name(settings), taken)
            taken.add(settings["name"])
        if callable(settings.get("forecaster")):
            settings["forecaster"] = register_function(settings["forecaster"], str(settings["name"]))
    return listed


def _name_or_settings(variant: Any) -> str | dict[str, Any]:
    if isinstance(variant, str | os.PathLike):
        return str(os.fspath(variant))
    if isinstance(variant, Mapping):
        return {key: _path_as_text(value) for key, value in variant.items()}
    if callable(variant):
        return {"forecaster": variant}
    raise FieldError("variants", f"give a name, a path, a dict or a function, not {type(variant).__name__}")


def _suggested_name(settings: Mapping[str, Any]) -> str:
    forecaster = settings.get("forecaster")
    if callable(forecaster):
        function = getattr(forecaster, "func", forecaster)
        return str(getattr(function, "__name__", type(function).__name__)).strip("<>")
    if forecaster:
        return Path(str(forecaster)).name
    return f"my_{settings.get('extends', 'variant')}"


def _unused(name: str, taken: set[Any]) -> str:
    """Return the first of `name`, `name_2`, `name_3` and so on that is not taken."""
    candidates = [name, *(f"{name}_{number}" for number in range(2, len(taken) + 2))]
    return next(each for each in candidates if each not in taken)


def _print_err(line: str) -> None:
    sys.stderr.write(f"{line}\n")
