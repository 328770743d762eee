"""The routes that upload a dataset. A browser is shown how the file was understood before it is stored."""

from dataclasses import dataclass, field, replace

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from foresay.datasets.catalog import DatasetInfo, dataset_digest, default_name, describe, storable_name
from foresay.datasets.formats.own_table import LAYOUT
from foresay.datasets.options import ReadOptions
from foresay.datasets.preview import Preview, preview_upload
from foresay.datasets.reading import read_dataset_bytes
from foresay.domain.errors import FieldError, InputError
from foresay.domain.question import Dataset
from foresay.domain.text import well_formed
from foresay.web.console.dependencies import AppDep, PostedDep, QueriedDep
from foresay.web.console.forms import MAX_FIELDS, Posted
from foresay.web.console.headers import from_browser
from foresay.web.console.rendering import render
from foresay.web.console.replies import done
from foresay.web.console.uploads import find_upload, keep_upload
from foresay.web.schemas import takes_form
from foresay.wiring import App

# Each column is a field of the form, which has a few others.
_COLUMNS_OFFERED = MAX_FIELDS - 20
_DATE_ORDERS = {"true": True, "false": False}

router = APIRouter()


@dataclass
class _Reading:
    """What a kept file holds under the form's options, as far as it could be read."""

    filename: str
    columns: dict[str, str | None] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    """Maps each column that the user chose not to read to the field that it would have become."""
    dataset: Dataset | None = None
    preview: Preview | None = None
    info: DatasetInfo | None = None
    replaces: DatasetInfo | None = None
    """The dataset that has this name now, if it holds other questions."""
    problem: str = ""

    @property
    def replaced_version(self) -> str:
        return f"{self.replaces.name}/{self.replaces.digest}" if self.replaces else ""


@router.post("/datasets", openapi_extra=takes_form("name", "replace", file="file"))
def upload(request: Request, app: AppDep, posted: PostedDep) -> Response:
    """Store a dataset file under a name. A browser is sent to a preview first."""
    if not posted.filename:
        raise FieldError("file", "choose a file to upload")
    filename = well_formed(posted.filename[-200:])
    if from_browser(request):
        return _to_preview(keep_upload(app.store, filename, posted.file), posted)
    dataset = read_dataset_bytes(filename, posted.file)
    name = posted.text("name") or default_name(dataset)
    earlier = _listed(app, name)
    if earlier and earlier.digest != dataset_digest(dataset) and not posted.text("replace"):
        raise FieldError(
            "name",
            f"{name} already holds other questions. Choose another name, or replace it;"
            " runs made on it can then not be resumed",
        )
    return _store(
        request, app, name, dataset, overwrite=posted.text("replace").lower() in ("true", "on", "1")
    )


@router.get("/uploads/{upload_id}")
def preview(request: Request, app: AppDep, form: QueriedDep, upload_id: str) -> Response:
    """Show how a browser's upload is understood. Nothing is stored."""
    reading = _read(app, upload_id, form)
    values = {"upload_id": upload_id, "reading": reading, "form": form, "fields": LAYOUT.fields}
    return render(request, "upload", values | {"most_columns": _COLUMNS_OFFERED})


@router.post("/uploads/{upload_id}", openapi_extra=takes_form("name", "replace", "understood", "replaces"))
def accept(request: Request, app: AppDep, posted: PostedDep, upload_id: str) -> Response:
    """Store a browser's upload if it is still as its preview showed, and otherwise show it again."""
    if posted.text("again"):
        return _to_preview(upload_id, posted)
    reading = _read(app, upload_id, posted)
    if reading.problem or not (reading.dataset and reading.info):
        return _to_preview(upload_id, posted)
    unseen = reading.replaces and reading.replaced_version != posted.text("replaces")
    if unseen or reading.info.digest != posted.text("understood"):
        return _to_preview(upload_id, posted, "changed")
    if reading.replaces and not posted.text("replace"):
        return _to_preview(upload_id, posted, "taken")
    return _store(request, app, reading.info.name, reading.dataset, overwrite=True)


def _to_preview(upload_id: str, form: Posted, refused: str = "") -> Response:
    query = form.query("again", "understood", "replaces", refused=refused)
    return RedirectResponse(f"/uploads/{upload_id}?{query}".removesuffix("?"), 303)


def _store(request: Request, app: App, name: str, dataset: Dataset, *, overwrite: bool) -> Response:
    info = app.catalog.save(name, dataset, overwrite=overwrite)
    return done(request, f"/runs?dataset={info.name}", {"dataset": info}, 201)


def _read(app: App, upload_id: str, form: Posted) -> _Reading:
    found = find_upload(app.store, upload_id)
    if not found:
        raise HTTPException(404, "This upload is no longer kept. Upload the file again.")
    # A choice is OURS=THEIRS, as on the command line. With a minus before it, the column is left unread.
    choices = [choice.partition("=")[::2] for choice in form.all("column")]
    reading = _Reading(found[0], skipped={theirs: ours[1:] for ours, theirs in choices if ours[:1] == "-"})
    try:
        options = ReadOptions(
            encoding=form.text("encoding") or None,
            columns=dict.fromkeys(reading.skipped.values(), "") | _mapped(choices),
            day_first=_DATE_ORDERS.get(form.text("day_first")),
            skip_bad_rows=bool(form.text("skip_bad_rows")),
            on_columns=reading.columns.update,
        )
        reading.dataset, reading.preview = preview_upload(*found, options)
        name = form.text("name") or default_name(reading.dataset)
        reading.info = describe(replace(reading.dataset, name=name))
        earlier = _stored(app, storable_name(name))
        reading.replaces = earlier if earlier and earlier.digest != reading.info.digest else None
    except InputError as error:
        reading.problem = str(error)
        # The file may not have been opened, and the choices must stay in the form to be corrected.
        reading.columns = reading.columns or dict.fromkeys(theirs for _, theirs in choices)
    return reading


def _mapped(choices: list[tuple[str, str]]) -> dict[str, str]:
    """Return the column that was chosen for each field, and refuse two columns for one field."""
    mapped: dict[str, str] = {}
    for ours, theirs in choices:
        if ours[:1] != "-" and mapped.setdefault(ours, theirs) != theirs:
            raise FieldError("column", f"both {mapped[ours]} and {theirs} are read as {ours}")
    return mapped


def _listed(app: App, name: str) -> DatasetInfo | None:
    return next((info for info in app.catalog.listing() if info.name == name), None)


def _stored(app: App, name: str) -> DatasetInfo | None:
    """Describe the dataset of this name, even if it is a file that was copied into the store."""
    listed = _listed(app, name)
    return describe(app.catalog.load(name)) if not listed and name in app.catalog.names() else listed
