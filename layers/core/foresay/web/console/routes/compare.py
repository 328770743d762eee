"""The page that compares a run's variants on the events that have resolved."""

from fastapi import APIRouter, Request, Response

from foresay.backtest.records import RunStatus
from foresay.backtest.score import stored_report
from foresay.web.console.dependencies import AppDep, ShortText
from foresay.web.console.replies import show
from foresay.web.console.routes.runs import find_state

_RUNS_OFFERED, _RUNS_SEARCHED = 30, 5

router = APIRouter()


@router.get("/compare")
def compare(request: Request, app: AppDep, run: ShortText = "") -> Response:
    """Show one run's report. The default is the newest run that has one."""
    ended = [state for state in app.runs.page(_RUNS_OFFERED)[0] if state.status is not RunStatus.RUNNING]
    candidates = [find_state(app, run)] if run else ended[:_RUNS_SEARCHED]
    chosen, report = next(iter(candidates), None), None
    for state in candidates:
        report = stored_report(state.run_id, app.runs)
        if report:
            chosen = state
            break
    if chosen and chosen.run_id not in [state.run_id for state in ended]:
        ended.insert(0, chosen)
    data = {"run_id": chosen and chosen.run_id, "report": report}
    return show(request, "compare", data, chosen=chosen, offered=ended)
