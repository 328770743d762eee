"""Finds and grades the forecasts that `score` and `compare` are given."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from foresay.backtest.score import entrant, find_run_variant
from foresay.datasets.catalog import LIVE, is_name
from foresay.datasets.files import exists, located
from foresay.datasets.forecasts.reading import read_answers, read_forecasts
from foresay.domain.errors import InputError
from foresay.domain.forecast import Forecast
from foresay.domain.question import Case, Dataset
from foresay.live.history.scores import live_entrant
from foresay.scoring.grading import grade
from foresay.scoring.report import Entrant
from foresay.wiring import App


def read_side(reference: str, against: str | None, app: App) -> Entrant:
    """Grade the forecasts that a reference names: a run, a file or `live`, with an optional `:VARIANT`.

    `against` names the answers. A file needs it, and a run has its own.
    """
    if reference.partition(":")[0] == LIVE:
        if against is not None:
            raise InputError("against: live forecasts are scored by their own results", field="against")
        return live_entrant(app.live_history, reference.partition(":")[2])
    name, _, variant = (reference, "", "") if exists(Path(reference)) else reference.partition(":")
    if name and exists(Path(name)) and not Path(name).is_dir():
        if against is None:
            raise InputError(
                f"against: {name} is a file, so say with --against what to score it by", field="against"
            )
        forecasts = _of_variant(read_forecasts(Path(name), app.read_options), name, variant)
        answers = _answers(against, app)
        with located(name):
            return Entrant(Path(name).name + (f":{variant}" if variant else ""), grade(forecasts, answers))
    if not is_name(name) or not app.runs.find(name):
        raise InputError(
            f"{reference}: is neither a file nor a run; `foresay runs` lists those", field="forecasts"
        )
    run, position = find_run_variant(reference, app.runs)
    forecasts = app.runs.forecasts(run)[position]
    side = entrant(run, run.entries[position], forecasts, app.runs.answers(name).cases)
    if against is None:
        return side
    # What a run left out is already counted, as excluded or not run.
    return replace(side, graded=grade(forecasts, _answers(against, app), count_missing=False))


def _answers(against: str, app: App) -> Sequence[Case] | Mapping[str, bool]:
    answers = app.names.dataset(LIVE) if against == LIVE else read_answers(against, app.catalog)
    return answers.cases if isinstance(answers, Dataset) else answers


def _of_variant(forecasts: list[Forecast], file: str, variant: str) -> list[Forecast]:
    """Pick one variant's forecasts from a file. The variant must be named if the file holds several."""
    names = list(dict.fromkeys(forecast.variant for forecast in forecasts))
    if variant in names or (not variant and len(names) <= 1):
        return [forecast for forecast in forecasts if not variant or forecast.variant == variant]
    choices = ", ".join(f"{file}:{name}" for name in names)
    raise InputError(f"{file}: name one of the variants in it: {choices}", field="variant")
