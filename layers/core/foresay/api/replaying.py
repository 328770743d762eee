"""Replays past questions from Python, as `foresay replay` does."""

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any

from foresay.api.app import open_app
from foresay.api.running import forecast_file, start_run
from foresay.api.runs import Run
from foresay.backtest.config import DEFAULT_MAX_USD, read_config
from foresay.datasets.options import ReadOptions
from foresay.domain.errors import InputError
from foresay.forecasting.registry import Forecaster, register_function
from foresay.storage.local import write_atomically
from foresay.storage.outputs import check_writable

PathOrName = str | os.PathLike[str]
VariantLike = PathOrName | Mapping[str, Any] | Forecaster


def replay(
    dataset: PathOrName | Sequence[PathOrName],
    variants: VariantLike | Sequence[VariantLike] | None = None,
    *,
    run_id: str | None = None,
    max_usd: float = DEFAULT_MAX_USD,
    as_of: str | date | None = None,
    lead: str | None = None,
    sample: int | None = None,
    seed: int | None = None,
    where: str | Sequence[str] | None = None,
    limit: int | None = None,
    workers: int | None = None,
    allow_contaminated: bool = False,
    include_open: bool = False,
    batch: bool = False,
    fresh: bool = False,
    out: PathOrName | None = None,
    encoding: str | None = None,
    columns: Mapping[str, str] | None = None,
    day_first: bool | None = None,
    stack: str | None = None,
) -> Run:
    """Forecast past questions as of their cutoffs, score the forecasts, and return the `Run`.

    >>> def sceptic(question, ctx):
    ...     return {"Yes": 0.25, "No": 0.75}
    >>> foresay.replay("questions.csv", [sceptic, "market"]).scores["sceptic"]["brier"]

    `dataset` is a file, a folder or a stored name, or a list of them. A variant is a name such as
    "panel:trials=1", a TOML file, a function, or a dict of settings whose `forecaster` may be a function.
    The other arguments are the command's options, and the same `run_id` resumes a run.

    Bad input raises `InputError` before anything is spent. A run that stops early or has too many fallbacks
    is returned all the same, with the cause printed: check its `status`.
    """
    config = read_config(
        {"datasets": [_path_as_text(each) for each in _listed(dataset)], "variants": _variants(variants)}
        | {"run_id": run_id, "max_usd": max_usd, "lead": lead, "limit": limit, "workers": workers}
        | {"as_of": as_of.isoformat() if isinstance(as_of, date) else as_of}
        | {"sample": sample, "seed": seed, "where": where or ()}
        | {"allow_contaminated": allow_contaminated, "include_open": include_open}
        | {"batch": batch, "fresh": fresh}
    )
    if out is not None:
        check_writable(Path(out), inputs=[*config.datasets, *config.variants])
    here = open_app(options=ReadOptions(encoding, None, dict(columns or {}), day_first))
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
    message = f"variants: give a name, a path, a dict or a function, not {type(variant).__name__}"
    raise InputError(message, field="variants")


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
