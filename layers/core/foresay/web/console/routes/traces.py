"""The pages that list traces and show one in full."""

from datetime import datetime
from enum import StrEnum
from typing import TypeVar
from urllib.parse import urlencode

from fastapi import APIRouter, HTTPException, Request, Response

from foresay.domain.diagnosis import diagnose
from foresay.domain.errors import FieldError, InputError
from foresay.domain.evidence import EvidenceKind
from foresay.domain.forecast import Status, knows_nothing
from foresay.domain.question import Question, Resolution
from foresay.domain.scale import as_number
from foresay.domain.times import as_utc
from foresay.domain.trace import Origin, Stage, Trace
from foresay.live.history.entries import live_forecast_of
from foresay.live.history.scores import result_of
from foresay.scoring.numbers import Fan, fan_point
from foresay.storage.traces import TraceFilter
from foresay.web.console.dependencies import AppDep, PageSize, ShortText
from foresay.web.console.rendering import LONGEST_ADDRESS
from foresay.web.console.replies import show
from foresay.web.console.stored_runs import result_in_run
from foresay.web.console.wording import step_name
from foresay.wiring import App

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
        since=since and _in_utc(since),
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
    shown = {"guess"} if forecast.is_guess else set()
    warnings = [each for each in trace.warnings if each not in forecast.cause and each.code not in shown]
    charges = (charge for step in trace.steps for charge in step.charges if charge.is_worst_case)
    resolution = _resolution(trace, app)
    page = {
        "resolution": resolution,
        "fan": _fan(trace, resolution),
        "spans": _spans(trace),
        "ask_again": _form_address(trace.question),
    }
    at_worst = sum(charge.cost_micros for charge in charges)
    return show(request, "observatory", data, warnings=warnings, repeat=repeat, at_worst=at_worst, **page)


def _spans(trace: Trace) -> list[Stage]:
    """Return the bars of a timeline: each step, and each stage that is more than one of them."""
    steps = [Stage(f"{step_name(step)}: {step.subject}", step.start_s, step.seconds) for step in trace.steps]
    kinds = {step.kind for step in trace.steps}
    stages = [stage for stage in trace.stages if stage.name not in kinds]
    return sorted([*stages, *steps], key=lambda span: span.start_s)


def _form_address(question: Question) -> str:
    """Return the address of the dashboard's form, filled in with as much of a question as an address
    holds."""
    fields = [
        ("title", question.title[:400]),
        ("outcomes", "\n".join(question.labels)),
        ("rules", question.rules),
    ]
    while len(urlencode(fields)) > LONGEST_ADDRESS:
        fields.pop()
    return f"/dashboard?{urlencode(fields)}#try"


def _fan(trace: Trace, resolution: Resolution | None) -> Fan | None:
    """Return a number's belief to draw, beside its history and its result if they are known."""
    question, belief = trace.question, trace.forecast.quantiles
    if not (question.scale and belief):
        return None
    past = next(
        (item.values for item in trace.evidence if item.kind is EvidenceKind.SERIES and item.values), {}
    )
    history = tuple((as_number(day), value) for day, value in past.items())
    point = fan_point(question, belief, resolution)
    return Fan("", "", question.scale, history, (point,))


def _resolution(trace: Trace, app: App) -> Resolution | None:
    if trace.run_id:
        return result_in_run(app, trace.run_id, trace.question.id)
    return app.live_history.result_for(live_forecast_of(trace))


def _in_utc(since: datetime) -> datetime:
    try:
        return as_utc(since)
    except OverflowError:
        raise FieldError("since", "is outside the range of dates") from None


def _parse_choice(kind: type[Choice], typed: str, field: str) -> Choice | None:
    if typed and typed not in list(kind):
        raise FieldError(field, f"{typed!r} is not one of {', '.join(kind)}")
    return kind(typed) if typed else None
