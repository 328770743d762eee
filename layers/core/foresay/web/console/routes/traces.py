"""The pages that list traces and show one in full."""

from enum import StrEnum
from typing import TypeVar

from fastapi import APIRouter, HTTPException, Request, Response

from foresay.domain.errors import InputError
from foresay.domain.forecast import Status
from foresay.domain.trace import Origin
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
    after: ShortText = "",
    limit: PageSize = 50,
) -> Response:
    """List traces, newest first. `origin=live` keeps every forecast made with no cutoff."""
    wanted = TraceFilter(
        run_id=run.strip() or None,
        live=origin == "live",
        origin=None if origin == "live" else _parse_choice(Origin, origin, "origin"),
        status=_parse_choice(Status, status, "status"),
        variant=variant.strip() or None,
        text=q.strip(),
    )
    page = app.traces.page(wanted, limit, after or None)
    data = {"traces": page.traces, "after": page.after}
    asked = {"q": q, "status": status, "origin": origin, "variant": variant, "run": run, "after": after}
    return show(request, "predictions", data, asked=asked, filtered=wanted != TraceFilter())


@router.get("/observatory")
def newest_trace(request: Request, app: AppDep) -> Response:
    """Show the newest trace."""
    newest = app.traces.page(TraceFilter(), 1).traces
    if newest:
        return one_trace(request, app, newest[0].trace_id)
    return show(request, "observatory", {"trace": None})


@router.get("/observatory/{trace_id}")
def one_trace(request: Request, app: AppDep, trace_id: str) -> Response:
    """Show one trace in full."""
    try:
        trace = app.traces.get(trace_id)
    except InputError as error:
        raise HTTPException(404, str(error)) from None
    return show(request, "observatory", {"trace": trace})


def _parse_choice(kind: type[Choice], typed: str, field: str) -> Choice | None:
    if typed and typed not in list(kind):
        raise InputError(f"{field}: {typed!r} is not one of {', '.join(kind)}", field=field)
    return kind(typed) if typed else None
