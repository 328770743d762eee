"""The routes that pack a run into one file, and delete a run."""

import io

from fastapi import APIRouter, Request, Response

from foresay.domain.errors import InputError
from foresay.studies.housekeeping import run_removal
from foresay.studies.packing import write_pack
from foresay.web.console.dependencies import AppDep, PostedDep
from foresay.web.console.replies import done, show
from foresay.web.console.routes.downloads import file_reply
from foresay.web.console.stored_runs import behind_gateway, find_state, too_large

router = APIRouter()


@router.get("/runs/{run_id}/pack")
def pack(request: Request, app: AppDep, run_id: str, without_text: bool = False) -> Response:
    """Download a run as one file, which `foresay reproduce` checks."""
    find_state(app, run_id)
    if behind_gateway(app):
        raise too_large("On AWS a pack takes longer than a page may", f"runs pack {run_id}")
    packed = io.BytesIO()
    write_pack(app, run_id, packed, with_text=not without_text)
    return file_reply(request, app, f"{run_id}.zip", packed.getvalue(), f"runs pack {run_id}")


@router.get("/runs/{run_id}/delete")
def ask_to_delete(request: Request, app: AppDep, run_id: str) -> Response:
    """Say what deleting a run would remove."""
    state = find_state(app, run_id)
    removal = None if behind_gateway(app) else run_removal(run_id, app)
    return show(request, "delete", {"removes": removal and removal.describe()}, state=state)


@router.post("/runs/{run_id}/delete")
def delete(request: Request, app: AppDep, _posted: PostedDep, run_id: str) -> Response:
    """Delete a run with its forecasts and traces. Paid replies and the ledger are kept."""
    find_state(app, run_id)
    if behind_gateway(app):
        raise InputError(
            f"run: on AWS the console may not delete. Use `foresay runs delete {run_id} --stack NAME`"
        )
    removal = run_removal(run_id, app)
    removal.carry_out(app.store)
    return done(request, "/runs#history", {"removed": removal.counts})
