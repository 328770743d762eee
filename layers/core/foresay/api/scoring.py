"""Scores and compares forecasts from Python. `foresay score` and `foresay compare` run the same code."""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from foresay.api.replaying import Run
from foresay.api.rows import Rows, is_rows, stored_rows
from foresay.datasets.files import located
from foresay.datasets.forecasts.reading import read_humans
from foresay.datasets.options import ReadOptions
from foresay.domain.errors import FieldError, InputError
from foresay.domain.question import Case, Dataset
from foresay.domain.records import to_jsonable
from foresay.scoring.compare import Comparison
from foresay.scoring.filters import read_where, with_split
from foresay.scoring.humans import against_humans
from foresay.scoring.report import Report, build_report, compare_entrants
from foresay.scoring.returns import compute_returns
from foresay.sides import named_answers, read_side, with_tries_on_test
from foresay.trading.decision import Strategy, read_strategy
from foresay.wiring import App, open_app

Name = str | os.PathLike[str] | Rows

log = logging.getLogger(__name__)


def score(
    forecasts: Run | Name,
    against: Name | None = None,
    *,
    where: str | Sequence[str] = (),
    split: str | None = None,
    humans: Name | None = None,
    returns: bool | Mapping[str, float] = False,
    encoding: str | None = None,
    columns: Mapping[str, str] | None = None,
    day_first: bool | None = None,
    skip_bad_rows: bool = False,
    stack: str | None = None,
) -> dict[str, Any]:
    """Score one set of forecasts, and return what `foresay score --json` prints.

    `forecasts` is a `Run`, "RUN", "RUN:VARIANT", "live" or a file. A file needs `against`, a dataset or an
    actuals file, unless it has a results column. Bad input raises `InputError`.

    `returns=True` adds what trading them would have earned. A dict sets the strategy: `{"kelly": 0.25}`.

    >>> foresay.score("first:market", where="category=Sports")["brier"]["arena"]
    0.1568
    """
    options = ReadOptions(encoding, log.warning, columns or {}, day_first, skip_bad_rows=skip_bad_rows)
    app = open_app(stack or stack_of(forecasts), options)
    strategy = Strategy() if returns else None
    if isinstance(returns, Mapping):
        strategy = read_strategy(returns)
    return scores_json(
        score_report(
            app,
            reference_to(forecasts),
            _optional(against),
            with_split(where, split),
            _optional(humans),
            strategy,
        )
    )


def compare(
    a: Run | Name,
    b: Run | Name,
    against: Name | None = None,
    *,
    rule: str | None = None,
    min_gain: float = 0.01,
    bootstrap: bool = False,
    changes: int = 0,
    where: str | Sequence[str] = (),
    split: str | None = None,
    encoding: str | None = None,
    columns: Mapping[str, str] | None = None,
    day_first: bool | None = None,
    skip_bad_rows: bool = False,
    stack: str | None = None,
) -> dict[str, Any]:
    """Compare B with A on the forecasts that both made, and return what `foresay compare --json` prints.

    Each side is given as to `score`. A negative `delta` means that B is better. `bootstrap=True` adds
    `bootstrap_ci`, the percentile bootstrap that papers print. `changes` lists that many of the questions
    that moved the difference most.

    >>> foresay.compare("first:uniform_prior", "first:market")["verdict"]
    'promote'
    """
    options = ReadOptions(encoding, log.warning, columns or {}, day_first, skip_bad_rows=skip_bad_rows)
    app = open_app(stack or stack_of(a, b), options)
    result = comparison(
        app,
        reference_to(a),
        reference_to(b),
        _optional(against),
        with_split(where, split),
        rule=rule,
        min_gain=min_gain,
        bootstrap=bootstrap,
        changes=changes,
    )
    return comparison_json(result, bootstrap=bootstrap)


def score_report(
    app: App,
    reference: str,
    against: str | None,
    where: str | Sequence[str],
    humans: str | None,
    strategy: Strategy | None = None,
) -> Report:
    """Grade the forecasts that a reference names, and build a report on them alone.

    With a `strategy`, the report also says what trading them would have earned.
    """
    keep = read_where(where)
    side = read_side(reference, app, keep, named_answers(against, app) if against is not None else None)
    people = None
    if humans:
        # Human forecasts are kept on this machine, even when the run is on a stack.
        asked = {row.question.id: Case(row.question) for row in side.graded.all_rows if row.question}
        questions = Dataset(side.name, "run", tuple(asked.values()))
        theirs = read_humans(humans, open_app(options=app.read_options).catalog, questions)
        with located(humans):
            people = against_humans(side.graded, theirs)
    title = f"{side.name}, where {keep}" if keep else side.name
    status = "incomplete" if side.n_not_run else "complete"
    report = build_report(title, [side], status=status, created_at=app.clock.now(), humans=people)
    return replace(report, returns=compute_returns(side.graded, strategy)) if strategy else report


def scores_json(report: Report) -> dict[str, Any]:
    """Return a report on one side as `foresay score --json` prints it."""
    [scores] = report.variants.values()
    result: dict[str, Any] = to_jsonable(scores)
    extras = {"humans": report.humans, "returns": report.returns}
    return result | {name: to_jsonable(part) for name, part in extras.items() if part}


def comparison_json(result: Comparison, *, bootstrap: bool) -> dict[str, Any]:
    """Return a comparison as `foresay compare --json` prints it."""
    return {key: value for key, value in to_jsonable(result).items() if bootstrap or key != "bootstrap_ci"}


def comparison(
    app: App,
    a: str,
    b: str,
    against: str | None,
    where: str | Sequence[str],
    *,
    rule: str | None,
    min_gain: float,
    bootstrap: bool,
    changes: int = 0,
) -> Comparison:
    """Grade the sides that two references name, and compare them."""
    keep = read_where(where)
    answers = named_answers(against, app) if against is not None else None
    first, second = read_side(a, app, keep, answers, beside=b), read_side(b, app, keep, answers, beside=a)
    result = compare_entrants(
        first, second, rule=rule, min_gain=min_gain, bootstrap=bootstrap, changes=changes
    )
    return with_tries_on_test(result, [a, b], keep, app)


def reference_to(given: Run | Name) -> str:
    """Return the text that the commands take for a run, a path or some rows."""
    if isinstance(given, Run):
        return given.run_id
    if isinstance(given, str | os.PathLike):
        return os.fspath(given)
    if is_rows(given):
        return stored_rows(given)
    raise InputError(
        f"expected a Run, a name, a path, a list of dicts or a DataFrame, not a {type(given).__name__}"
    )


def _optional(given: Name | None) -> str | None:
    return None if given is None else reference_to(given)


def stack_of(*sides: Run | Name) -> str | None:
    """Return the stack that these runs are stored on, or None if they are stored here."""
    stacks = {side.stack for side in sides if isinstance(side, Run)}
    if len(stacks) > 1:
        raise FieldError("stack", "the runs are stored in different places; export one of them")
    return stacks.pop() if stacks else None
