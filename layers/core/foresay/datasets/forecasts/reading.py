"""What the scorer reads besides a run: a forecasts file, the answers, and people's forecasts."""

from pathlib import Path
from typing import Any

from foresay.datasets.cases import abbreviate
from foresay.datasets.catalog import Catalog
from foresay.datasets.files import ZIP, File, check_rows, exists, located, read_file, read_folder, stem
from foresay.datasets.forecasts.from_json import is_forecast_set, read_forecast_set, read_lines
from foresay.datasets.forecasts.from_table import read_forecast_table
from foresay.datasets.formats.arena import is_event
from foresay.datasets.public import HUMAN_QUESTIONS, HUMANS
from foresay.datasets.reading import read_dataset_bytes
from foresay.datasets.syntax import is_json, read_json, read_text
from foresay.datasets.tables import content_of
from foresay.domain.errors import InputError
from foresay.domain.forecast import Forecast
from foresay.domain.question import Dataset
from foresay.domain.text import normalize, well_formed

_HAPPENED = dict.fromkeys(("1", "1.0", "true", "yes"), True) | dict.fromkeys(
    ("0", "0.0", "false", "no"), False
)


def read_forecasts(path: Path) -> list[Forecast]:
    """One forecaster's file. Our own lines may hold several variants, each named in `variant`."""
    file = read_file(path)
    by_name = forecasters_in(file)
    if len(by_name) > 1:
        names = abbreviate(list(by_name))
        raise InputError(f"{file.name}: holds several forecasters ({names}); give it to `score --humans`")
    return next(iter(by_name.values()))


def read_humans(reference: str, catalog: Catalog) -> dict[str, list[Forecast]]:
    """A file, a folder of filled-in sheets, or the name of pulled human forecasts."""
    path = Path(reference)
    if not (reference and exists(path)):
        return _pulled_humans(reference, catalog)
    found: dict[str, list[Forecast]] = {}
    for file in read_folder(path) if path.is_dir() else [read_file(path)]:
        for name, forecasts in forecasters_in(file).items():
            answered = {(forecast.id, forecast.as_of) for forecast in found.setdefault(name, [])}
            if again := [forecast.id for forecast in forecasts if (forecast.id, forecast.as_of) in answered]:
                raise InputError(f"{file.name}: {name} answered {again[0]!r} in another file too")
            found[name] += forecasts
    if not found:
        raise InputError(f"{well_formed(reference)}: holds no forecasts")
    return found


def read_answers(reference: str, catalog: Catalog) -> Dataset | dict[str, bool]:
    """A dataset, or an actuals file: by id, whether the first outcome happened."""
    path = Path(reference)
    if not (reference and exists(path)) or path.is_dir():
        return catalog.find(reference)
    file = read_file(path)
    if (document := _actuals_document(file.data)) is None:
        return read_dataset_bytes(file.name, file.data)
    with located(file.name):
        check_rows(len(document))
        return {well_formed(key): _happened(key, value) for key, value in document.items()}


def forecasters_in(file: File) -> dict[str, list[Forecast]]:
    with located(file.name):
        content, name = content_of(file.data), stem(file.name)
        if isinstance(content, bytes) or not is_json(content):
            found = read_forecast_table(content, name)
        elif is_forecast_set(values := read_json(content)):
            found = read_forecast_set(values[0][1], name)
        else:
            found = {name: read_lines(values)}
        if not any(found.values()):
            raise InputError("holds no forecasts")
    return found


def humans_key(name: str) -> str:
    return f"humans/{name}.json"


def _pulled_humans(name: str, catalog: Catalog) -> dict[str, list[Forecast]]:
    if name not in HUMANS:
        message = f"{name[:200]}: no such file or folder, and not one of {', '.join(HUMANS)}"
        raise InputError(well_formed(message), field="humans")
    if (data := catalog.store.blobs.get(humans_key(name))) is None:
        raise InputError(f"{name}: is not here yet; fetch it with `foresay datasets pull {HUMAN_QUESTIONS}`")
    return forecasters_in(File(name, data))


def _actuals_document(data: bytes) -> dict[str, Any] | None:
    """One flat JSON object that is not an event. The dataset reader explains any other file."""
    try:
        text = "" if data.startswith(ZIP) else read_text(data)
        values = read_json(text) if is_json(text) else []
    except InputError:
        return None
    document = values[0][1] if len(values) == 1 else None
    if not isinstance(document, dict) or not document or is_event(document):
        return None
    return None if any(isinstance(value, list | dict) for value in document.values()) else document


def _happened(key: str, value: object) -> bool:
    if (happened := _HAPPENED.get(normalize(str(value)))) is None:
        raise InputError(f"{key[:120]}: {str(value)[:40]!r} is not 1 or 0")
    return happened
