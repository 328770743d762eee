"""The page that compares a run's variants, or any two sides, on the events that have resolved."""

import shlex
from collections.abc import Sequence
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from foresay.backtest.records import RunState, RunStatus
from foresay.backtest.runners.protocol import current_state
from foresay.datasets.catalog import LIVE
from foresay.domain.errors import InputError
from foresay.scoring.compare import Comparison
from foresay.scoring.filters import read_where, with_split
from foresay.scoring.graded import Graded, Rule
from foresay.scoring.report import compare_entrants
from foresay.scoring.scores import Scores, score
from foresay.sides import stored_side, with_tries_on_test
from foresay.web.console.dependencies import AppDep, LongText, QueriedDep, ShortText
from foresay.web.console.forms import Posted
from foresay.web.console.headers import from_browser
from foresay.web.console.rendering import render
from foresay.web.console.replies import show
from foresay.web.console.stored_runs import check_size, find_state, report_of
from foresay.wiring import App

_RUNS_OFFERED, _RUNS_SEARCHED = 30, 5
_CHANGES_SHOWN = 10

router = APIRouter()


@router.get("/compare")
def compare(
    request: Request,
    app: AppDep,
    form: QueriedDep,
    run: ShortText = "",
    a: LongText = "",
    b: LongText = "",
    where: LongText = "",
    rule: ShortText = "",
    against: ShortText = "",
    min_gain: Annotated[float, Query(ge=0, le=1)] = 0.01,
) -> Response:
    """Compare side `b` with the reference `a`, or else show one run's report.

    A side is `RUN:VARIANT` or `live:VARIANT`. With no sides and no run, it is the newest run with a report.
    """
    states = [current_state(state, app.runner, app.runs) for state in app.runs.page(_RUNS_OFFERED)[0]]
    ended = [state for state in states if state.status is not RunStatus.RUNNING]
    if not (a or b):
        return _show_run(request, app, form, ended, run)
    page = _choices(app, ended) | {"form": form, "a": a, "b": b, "problem": ""}
    try:
        where_and_half = with_split(form.lines("where"), form.text("split") or None)
        comparison, page["shared"] = _compare(app, a, b, where_and_half, rule, against, min_gain)
    except InputError as error:
        if not from_browser(request):
            raise
        return render(request, "compare_sides", page | {"problem": str(error), "comparison": None}, 422)
    return show(request, "compare_sides", {"a": a, "b": b, "comparison": comparison}, **page)


def _show_run(request: Request, app: App, form: Posted, ended: list[RunState], run_id: str) -> Response:
    candidates = [find_state(app, run_id)] if run_id else ended[:_RUNS_SEARCHED]
    chosen, report = next(iter(candidates), None), None
    for state in candidates:
        report = report_of(app, state)
        if report:
            chosen = state
            break
    if chosen and chosen.run_id not in [state.run_id for state in ended]:
        ended.insert(0, chosen)
    data = {"run_id": chosen and chosen.run_id, "report": report}
    page = {"chosen": chosen, "run": chosen and app.runs.find(chosen.run_id), "offered": ended, "form": form}
    return show(request, "compare", data, **page, **_choices(app, ended))


def _compare(
    app: App, a: str, b: str, where: Sequence[str], rule: str, against: str, min_gain: float
) -> tuple[Comparison, dict[str, Scores]]:
    """Compare two stored sides, and score each, on the forecasts that both made. No name reaches a file."""
    if not (a and b):
        raise InputError("Choose both sides: a, the reference, and b", field="b" if a else "a")
    run_ids = [side.partition(":")[0] for side in (a, b)]
    n_forecasts = max((app.runs.get(run_id).planned for run_id in run_ids if run_id != LIVE), default=0)
    check_size(app, n_forecasts, shlex.join(["compare", a, b]))
    keep, answers = read_where(where), app.stored_names.dataset(against) if against else None
    first, second = (stored_side(side, app, keep, answers) for side in (a, b))
    result = compare_entrants(first, second, rule=rule or None, min_gain=min_gain, changes=_CHANGES_SHOWN)
    shared = {
        a: _shared(first.graded, second.graded, result.rule),
        b: _shared(second.graded, first.graded, result.rule),
    }
    return with_tries_on_test(result, [a, b], keep, app), {name: score(side) for name, side in shared.items()}


def _shared(side: Graded, other: Graded, rule: Rule) -> Graded:
    """Keep the rows that the verdict rests on: those of both sides, and of a kind that the rule scores."""
    theirs = {(row.id, row.snapshot_at) for row in other.rows_for(rule)}
    return side.with_rows(row for row in side.rows_for(rule) if (row.id, row.snapshot_at) in theirs)


def _choices(app: App, ended: Sequence[RunState]) -> dict[str, Any]:
    """Return what the form offers: the sides, grouped by run, and the rules and datasets to score by."""
    sides = {
        f"{state.title} ({state.run_id})": [f"{state.run_id}:{name}" for name in state.variants]
        for state in ended
        if state.variants
    }
    skill = app.live_history.skill()
    if skill:
        sides["Live forecasts"] = [f"{LIVE}:{each.variant}" for each in skill.variants]
    return {"sides": sides, "rules": list(Rule), "dataset_names": app.catalog.names()}
