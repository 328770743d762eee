"""The pages that list traces and show one in full."""

from datetime import datetime
from enum import StrEnum
from typing import TypeVar

from fastapi import APIRouter, HTTPException, Request, Response

from foresay.domain.diagnosis import diagnose, knows_nothing
from foresay.domain.errors import InputError
from foresay.domain.forecast import Status
from foresay.domain.times import as_utc
from foresay.domain.trace import Origin
from foresay.forecasting.answering import NO_INFORMATION
from foresay.live.history.scores import result_of
from foresay.storage.traces import TraceFilter
from foresay.web.console.dependencies import AppDep, PageSize, ShortText
from foresay.web.console.replies import show

Choice = TypeVar("Choice", bound=StrEnum)

router = APIRouter()


@router.get("/predictions")
def predictions(
    request: Request,
    app: AppDep,
    q: ShortText = "",
    status: ShortText = "",
    origin: ShortText = "",
    variant: ShortText = "",
    run: ShortText = "",
    since: datetime | None = None,
    after: ShortText = "",
    limit: PageSize = 50,
) -> Response:
    """List traces, newest first. `origin=live` keeps every forecast made with no cutoff."""
    status, origin = status.lower(), origin.lower()
    wanted = TraceFilter(
        run_id=run.strip() or None,
        live=origin == "live",
        origin=None if origin == "live" else _parse_choice(Origin, origin, "origin"),
        status=_parse_choice(Status, status, "status"),
        variant=variant.strip() or None,
        text=q.strip(),
        since=since and as_utc(since),
    )
    page = app.traces.page(wanted, limit, after or None)
    data = {"traces": page.traces, "after": page.after}
    asked = {"q": q, "status": status, "origin": origin, "variant": variant, "run": run, "after": after}
    return show(
        request, "predictions", data, asked=asked, since=wanted.since, filtered=wanted != TraceFilter()
    )


@router.get("/observatory")
def newest_trace(request: Request, app: AppDep) -> Response:
    """Show the newest trace."""
    newest = app.traces.page(TraceFilter(), 1).traces
    if newest:
        return one_trace(request, app, newest[0].trace_id)
    return show(request, "observatory", {"trace": None})


@router.get("/observatory/{trace_id}")
def one_trace(request: Request, app: AppDep, trace_id: str, repeat: bool = False) -> Response:
    """Show one trace in full, with its result. `repeat` adds a note that the answer was given before."""
    try:
        trace = app.traces.get(trace_id)
    except InputError as error:
        raise HTTPException(404, str(error)) from None
    forecast = trace.forecast
    data = {
        "trace": trace,
        "diagnosis": diagnose(forecast.reasons, forecast.cause, forecast.setting),
        "knows_nothing": knows_nothing(forecast),
        "result": result_of(trace, app.live_history),
    }
    # The page says these in its own place.
    warnings = [text for text in trace.warnings if text not in forecast.cause]
    if data["knows_nothing"]:
        warnings = [text for text in warnings if not text.startswith(NO_INFORMATION)]
    return show(request, "observatory", data, warnings=warnings, repeat=repeat)


def _parse_choice(kind: type[Choice], typed: str, field: str) -> Choice | None:
    if typed and typed not in list(kind):
        raise InputError(f"{field}: {typed!r} is not one of {', '.join(kind)}", field=field)
    return kind(typed) if typed else None
