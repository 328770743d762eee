"""Finds and grades a side: the forecasts that `score` or `compare` is given.

`stored_side` reaches only the store, so it is safe for names from HTTP. `read_side` also opens files.
"""

from dataclasses import replace
from pathlib import Path

from foresay.backtest.held_out import tried_on_test, with_tries
from foresay.backtest.score import entrant, find_run_variant
from foresay.datasets.cases import SKIPPED, skipped_note
from foresay.datasets.catalog import LIVE, Catalog
from foresay.datasets.files import exists, located
from foresay.datasets.forecasts.from_table import Answers
from foresay.datasets.forecasts.reading import read_answers, read_forecasts, read_humans, read_log
from foresay.datasets.formats.hub.reading import hub_around
from foresay.datasets.options import ReadOptions
from foresay.datasets.reading import read_dataset
from foresay.domain.errors import FieldError, InputError, column_flag, flag
from foresay.domain.forecast import Forecast
from foresay.domain.question import Dataset
from foresay.live.history.scores import live_entrant
from foresay.scoring.compare import Comparison
from foresay.scoring.filters import EVERY, Where
from foresay.scoring.grading import Results, grade
from foresay.scoring.report import Entrant
from foresay.storage.protocols import is_name
from foresay.wiring import App


def stored_side(reference: str, app: App, where: Where = EVERY, answers: Answers | None = None) -> Entrant:
    """Grade a run or `live`, either with an optional `:VARIANT`. `answers` replaces a run's own."""
    name, _, variant = reference.partition(":")
    if name == LIVE:
        if answers is not None:
            raise FieldError("against", "live forecasts are scored by their own results")
        return _live_side(variant, app, where)
    run, position = find_run_variant(reference, app.runs)
    results = app.runs.answers(name).cases if answers is None else _results(answers)
    side = entrant(run, app.runs.forecasts(run), position, results, where)
    return replace(side, warnings=[*side.warnings, *skipped_note(_n_skipped(answers))])


def read_side(
    reference: str, app: App, where: Where = EVERY, answers: Answers | None = None, *, beside: str = ""
) -> Entrant:
    """Grade a run, `live`, a file or a folder of files, each with an optional `:VARIANT`.

    A file is graded by `answers`, or else by the results of the run `beside`, or else by its own.
    """
    if _is_stored(reference, app):
        return stored_side(reference, app, where, answers)
    name, _, variant = (reference, "", "") if exists(Path(reference)) else reference.partition(":")
    if not name or not exists(Path(name)):
        message = f"{reference}: is neither a file nor a run; `foresay runs` lists those"
        raise InputError(message, field="forecasts")
    path, skipped = Path(name), list[int]()
    options = replace(app.read_options, on_skipped=skipped.append)
    if answers is None:
        answers = _run_answers(beside, app)
    hub = hub_around(path) if answers is None else None
    if hub:
        answers = read_dataset(hub, app.read_options)
    if answers is None:
        log, everyones = _log(path, options)
        forecasts = _of_variant(everyones, name, variant)
        # In a log, a question that someone put no number on was never theirs, and must not score as 0.5.
        made = {(forecast.id, forecast.as_of) for forecast in forecasts}
        answers = replace(log, cases=tuple(c for c in log.cases if (c.question.id, c.snapshot_at) in made))
    else:
        forecasts = _of_variant(_forecasts_in(path, Catalog(app.store, options), answers), name, variant)
    with located(name):
        graded = grade(forecasts, _results(answers), where=where)
    return Entrant(
        path.name + (f":{variant}" if variant else ""),
        graded,
        warnings=skipped_note(sum(skipped) + _n_skipped(answers)),
    )


def _n_skipped(answers: Answers | None) -> int:
    return answers.left_out.get(SKIPPED, 0) if isinstance(answers, Dataset) else 0


def with_tries_on_test(result: Comparison, references: list[str], where: Where, app: App) -> Comparison:
    """Add to a comparison on the test half how many variants this store has tried there."""
    return with_tries(result, tried_on_test(references, where, app.runs))


def named_answers(against: str, app: App) -> Answers:
    """Read the answers that `--against` names: a dataset, an actuals file or `live`."""
    answers = app.names.dataset(LIVE) if against == LIVE else read_answers(against, app.catalog)
    if isinstance(answers, Dataset) and app.read_options.warn:
        for warning in answers.warnings:
            app.read_options.warn(warning.about(against))
    return answers


def _results(answers: Answers) -> Results:
    return answers.answers if isinstance(answers, Dataset) else answers


def _is_stored(reference: str, app: App) -> bool:
    """Say whether a reference names `live` or a run. A file of the same name comes before a run."""
    name = reference.partition(":")[0]
    if name == LIVE:
        return True
    is_file = any(exists(path) and not path.is_dir() for path in (Path(reference), Path(name)))
    return not is_file and is_name(name) and app.runs.find(name) is not None


def _run_answers(reference: str, app: App) -> Dataset | None:
    """Return the results stored with a run, or None if the reference names no run."""
    run_id = reference.partition(":")[0]
    if run_id == LIVE or not _is_stored(reference, app):
        return None
    return Dataset(run_id, "run", app.runs.answers(run_id).cases)


def _log(path: Path, options: ReadOptions) -> tuple[Dataset, list[Forecast]]:
    log = None if path.is_dir() else read_log(path, options)
    if log is None:
        hint = "if it has them under another name, give " + column_flag("result")
        problem = f"{path} holds no results, so say with " + flag("against") + " what to score it by"
        raise FieldError("against", problem, advice="" if path.is_dir() else hint)
    return log


def _forecasts_in(path: Path, catalog: Catalog, answers: Answers) -> list[Forecast]:
    if not path.is_dir():
        return read_forecasts(path, catalog.options, answers)
    by_name = read_humans(str(path), catalog, answers)
    return [replace(forecast, variant=name) for name, made in by_name.items() for forecast in made]


def _live_side(variant: str, app: App, where: Where) -> Entrant:
    side = live_entrant(app.live_history, variant)
    if not where:
        return side
    asked = [(row, row.question) for row in side.graded.all_rows if row.question]
    rows = tuple(
        row
        for row, question in asked
        if where.keeps(
            question, any(p is not None for p in row.prices), row.forecast.as_of if row.forecast else None
        )
    )
    if not rows:
        raise where.nothing_matches(question for _, question in asked)
    cost = sum(row.forecast.cost_micros for row in rows if row.forecast)
    return replace(side, graded=replace(side.graded, cost_micros=cost).with_rows(rows))


def _of_variant(forecasts: list[Forecast], file: str, variant: str) -> list[Forecast]:
    """Pick one variant's forecasts from a file. The variant must be named if the file holds several."""
    names = list(dict.fromkeys(forecast.variant for forecast in forecasts))
    if variant in names or (not variant and len(names) <= 1):
        return [forecast for forecast in forecasts if not variant or forecast.variant == variant]
    choices = ", ".join(f"{file}:{name}" for name in names)
    raise InputError(f"{file}: name one of the variants or forecasters in it: {choices}", field="variant")
