"""The route that uploads a dataset."""

from fastapi import APIRouter, Request, Response

from foresay.datasets.catalog import DatasetInfo, dataset_digest, default_name
from foresay.datasets.reading import read_dataset_bytes
from foresay.domain.errors import InputError
from foresay.web.console.dependencies import AppDep, PostedDep
from foresay.web.console.forms import Posted
from foresay.web.console.replies import done
from foresay.web.console.routes.runs import show_form_error
from foresay.web.schemas import takes_form
from foresay.wiring import App

router = APIRouter()


@router.post("/datasets", openapi_extra=takes_form("name", "replace", file="file"))
def upload(request: Request, app: AppDep, posted: PostedDep) -> Response:
    """Store a dataset file under a name."""
    try:
        info = _store(app, posted)
    except InputError as error:
        return show_form_error(request, app, posted, error, "upload_problem")
    return done(request, f"/runs?dataset={info.name}", {"dataset": info}, 201)


def _store(app: App, posted: Posted) -> DatasetInfo:
    if not posted.filename:
        raise InputError("file: choose a file to upload", field="file")
    dataset = read_dataset_bytes(posted.filename[-200:], posted.file)
    name = posted.text("name") or default_name(dataset)
    earlier = next((info for info in app.catalog.listing() if info.name == name), None)
    if earlier and earlier.digest != dataset_digest(dataset) and not posted.text("replace"):
        raise InputError(
            f"name: {name} already holds other questions. Choose another name, or replace it;"
            " runs made on it can then not be resumed",
            field="name",
        )
    return app.catalog.save(name, dataset)
