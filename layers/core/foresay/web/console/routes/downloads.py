"""The routes that give a run's report, its rows and its ForecastBench entry as files."""

import gzip
import re
import shlex
from typing import Annotated, Literal
from urllib.parse import quote

from fastapi import APIRouter, HTTPException, Query, Request, Response

from foresay.backtest.exporting import Export, Submission, export_run
from foresay.backtest.records import RunStatus
from foresay.backtest.score import final_report
from foresay.domain.errors import InputError, warnings_as_json
from foresay.domain.records import encode
from foresay.scoring.report import render_report
from foresay.web.console.dependencies import AppDep, LongText, QueriedDep, ShortText
from foresay.web.console.headers import content_policy, from_browser, wants_json
from foresay.web.console.rendering import render
from foresay.web.console.replies import show
from foresay.web.console.stored_runs import behind_gateway, check_size, find_state, report_of, too_large
from foresay.wiring import App

MAX_REPLY_BYTES = 4_500_000
"""Lambda replies with up to 6 MB, and base64 adds a third."""
# Lambda sends text as a JSON string, in which one byte can take six.
_MAX_PLAIN_BYTES = 1_000_000
_MEDIA_TYPES = {"html": "text/html", "json": "application/json", "csv": "text/csv", "zip": "application/zip"}
_STYLE = re.compile(rb"<style>(.*?)</style>", re.DOTALL)
_NO_SUBMISSION = Submission("", None, 1, False)

router = APIRouter()


@router.get("/runs/{run_id}/report")
def report_file(
    request: Request,
    app: AppDep,
    run_id: str,
    download: Annotated[Literal["html", "json"] | None, Query()] = None,
) -> Response:
    """Serve a run's report as one file. With `download`, a browser saves it."""
    state, form = find_state(app, run_id), download or ("json" if wants_json(request) else "html")
    content = app.runs.file(run_id, f"report.{form}") if final_report(run_id, app.runs) else None
    if content is None:
        report = report_of(app, state)
        if not report:
            when = " while it is running" if state.status is RunStatus.RUNNING else ""
            raise HTTPException(404, f"run: there is no report for {run_id!r}{when}")
        content = encode(report) if form == "json" else render_report(report).encode()
    name = f"{run_id}-report.{form}"
    response = file_reply(request, app, name, content, f"runs show {run_id}", save=bool(download))
    if form == "html":
        style = _STYLE.search(content)
        response.headers["Content-Security-Policy"] = content_policy(style=style[1] if style else b"")
    return response


@router.get("/runs/{run_id}/rows")
def rows(request: Request, app: AppDep, run_id: str) -> Response:
    """Download a run's forecasts as CSV, with a row for each outcome."""
    command = f"export {run_id} --format csv"
    check_size(app, find_state(app, run_id).planned, command)
    [(name, content)] = _export(app, run_id, "csv", _NO_SUBMISSION).files.items()
    return file_reply(request, app, name, content, command)


@router.get("/runs/{run_id}/entry")
def entry(
    request: Request,
    app: AppDep,
    form: QueriedDep,
    run_id: str,
    variant: LongText = "",
    organization: ShortText = "",
    model: ShortText = "",
    model_organization: ShortText = "",
    number: int = 1,
    allow_missing: bool = False,
    file: ShortText = "",
) -> Response:
    """Check a variant's forecasts as a ForecastBench entry, and list its files. `file` downloads one."""
    state = find_state(app, run_id)
    page = {"state": state, "form": form, "problem": "", "files": [], "warnings": []}
    if from_browser(request) and not organization:
        return render(request, "entry", page)
    reference = f"{run_id}:{variant}"
    command = f"export {shlex.quote(reference.removesuffix(':'))} --format forecastbench"
    check_size(app, state.planned, command)
    submission = Submission(organization, model_organization or None, number, allow_missing, model or None)
    try:
        made = _export(app, reference, "forecastbench", submission)
    except InputError as error:
        if not from_browser(request):
            raise
        return render(request, "entry", page | {"problem": str(error)}, 422)
    file = file or next((name for name in made.files if name.partition(".")[0] == form.text("round")), "")
    if not file:
        data = {"files": list(made.files), "n_forecasts": made.n_forecasts, **warnings_as_json(made.warnings)}
        return show(request, "entry", data, **page | data)
    if file not in made.files:
        raise HTTPException(404, f"This entry has no file {file!r}")
    return file_reply(request, app, file, made.files[file], command)


def _export(app: App, reference: str, form: str, submission: Submission) -> Export:
    # A run that was started on a path names it, so its datasets are looked up only in the store.
    return export_run(reference, form, submission, app.runs, app.stored_names, app.clock.now())


def file_reply(
    request: Request, app: App, name: str, content: bytes, command: str, *, save: bool = True
) -> Response:
    """Reply with a file. A large one is compressed, and refused with `command` if it still does not fit."""
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name)}"} if save else {}
    if len(content) > _MAX_PLAIN_BYTES and "gzip" in request.headers.get("accept-encoding", ""):
        content, headers["Content-Encoding"] = gzip.compress(content, 5), "gzip"
    if behind_gateway(app):
        if "Content-Encoding" not in headers and len(content) > _MAX_PLAIN_BYTES:
            raise too_large(f"On AWS {name} is sent only to a client that accepts gzip", command)
        if len(content) > MAX_REPLY_BYTES:
            raise too_large(f"Even compressed, {name} is more than Lambda can send", command)
    return Response(content, media_type=_MEDIA_TYPES[name.rpartition(".")[2]], headers=headers)
