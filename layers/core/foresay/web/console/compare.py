"""A run's variants side by side, on the events that have resolved."""

from fastapi import APIRouter, Request, Response

from foresay.backtest.records import RunStatus
from foresay.backtest.score import stored_report
from foresay.web.console.context import TheApp, Word
from foresay.web.console.replies import show
from foresay.web.console.runs import find_state

_OFFERED, _TRIED = 30, 5

router = APIRouter()


@router.get("/compare")
def compare(request: Request, app: TheApp, run: Word = "") -> Response:
    """The report of one run: by default, the newest that has one."""
    ended = [state for state in app.runs.page(_OFFERED)[0] if state.status is not RunStatus.RUNNING]
    tried = [find_state(app, run)] if run else ended[:_TRIED]
    reported = ((state, found) for state in tried if (found := stored_report(state.run_id, app.runs)))
    chosen, report = next(reported, (tried[0] if tried else None, None))
    if chosen and chosen.run_id not in [state.run_id for state in ended]:
        ended.insert(0, chosen)
    data = {"run_id": chosen and chosen.run_id, "report": report}
    return show(request, "compare", data, chosen=chosen, offered=ended)
