"""Stores datasets under names, and finds them again."""

import hashlib
import re
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from foresay.datasets.cases import abbreviate
from foresay.datasets.files import DATA_SUFFIXES, exists, stem
from foresay.datasets.formats.stored import upgraded
from foresay.datasets.options import DEFAULT_OPTIONS, ReadOptions
from foresay.datasets.public import PUBLIC
from foresay.datasets.reading import read_dataset, read_dataset_bytes
from foresay.domain.errors import FieldError, InputError
from foresay.domain.question import Dataset
from foresay.domain.records import FORMAT, decode, encode
from foresay.domain.text import well_formed, without_accents
from foresay.storage.protocols import Put, Store, checked_name, is_name

LIVE = "live"
"""Reserved for the forecasts that were made live."""
_FOLDER = "datasets/"
_INDEX = "datasets"


@dataclass(frozen=True, slots=True)
class DatasetInfo:
    """A dataset's name, format, counts and hash, as listings show them."""

    name: str
    kind: str
    cases: int
    resolved: int
    open: int
    digest: str


class NameTaken(FieldError):
    """A different dataset is stored under the name."""


def dataset_digest(dataset: Dataset) -> str:
    """Hash a dataset's cases. Its name does not affect the hash."""
    hashed = hashlib.sha256()
    for case in dataset.cases:
        hashed.update(encode(case))
    return hashed.hexdigest()[:32]


def describe(dataset: Dataset) -> DatasetInfo:
    """Count a dataset's resolved and open cases, and hash them."""
    count, resolved = len(dataset.cases), sum(case.resolution is not None for case in dataset.cases)
    return DatasetInfo(dataset.name, dataset.kind, count, resolved, count - resolved, dataset_digest(dataset))


def default_name(dataset: Dataset) -> str:
    """Make a storable name from a dataset's file name: "My questions (2)" gives "My-questions-2"."""
    return re.sub(r"[^A-Za-z0-9._-]+", "-", without_accents(dataset.name)).strip("._-")[:64] or "dataset"


def storable_name(name: str) -> str:
    """Return a name for a new dataset, or raise an `InputError` if it is unsafe or reserved."""
    if checked_name(name, "name").lower() == LIVE:
        raise FieldError("name", f"{LIVE!r} is reserved for live forecasts; choose another")
    return name


class Catalog:
    """Saves and loads named datasets. `options` say how to read the user's own files."""

    def __init__(self, store: Store, options: ReadOptions = DEFAULT_OPTIONS) -> None:
        self.store = store
        self.options = options

    def save(self, name: str, dataset: Dataset, *, overwrite: bool = False) -> DatasetInfo:
        """Store a dataset under a name. If another has that name, raise `NameTaken` unless `overwrite`."""
        dataset = replace(dataset, name=storable_name(name))
        earlier = None if overwrite else self._stored(name)
        same_file = earlier and earlier.source_hash and earlier.source_hash == dataset.source_hash
        if earlier and not same_file and earlier.cases != dataset.cases:
            raise NameTaken(
                "name", f"another dataset is stored as {name}; choose a new name, or give --replace"
            )
        info = describe(dataset)
        # The blob goes first, so that whatever is listed can be loaded.
        self.store.blobs.put(f"{_FOLDER}{name}.json", encode(dataset))
        self.store.table.write(Put(_INDEX, name, {"format": FORMAT, **asdict(info)}))
        return info

    def load(self, name: str) -> Dataset:
        """Load a saved dataset, or a dataset file that was copied into the store's folder."""
        dataset = self._stored(checked_name(name, "dataset"))
        if dataset is None:
            raise self._unknown(name, "no stored dataset has this name")
        return dataset

    def listing(self) -> list[DatasetInfo]:
        """List the saved datasets without loading them."""
        return [
            DatasetInfo(
                row.key, row.text("kind"), row.number("cases"), row.number("resolved"), row.number("open"),
                row.text("digest"),
            )
            for row in self.store.table.rows(_INDEX)
        ]  # fmt: skip

    def names(self) -> list[str]:
        """List every name that `load` can find, including files that were copied in."""
        keys = (key.removeprefix(_FOLDER) for key in self.store.blobs.keys(_FOLDER))
        return sorted({stem(key) for key in keys if "/" not in key})

    def find(self, reference: str) -> Dataset:
        """Read the file or folder at a path or, if there is none, load the dataset of that name."""
        if reference and exists(Path(reference)):
            return read_dataset(Path(reference), self.options)
        dataset = self._stored(reference) if is_name(reference) else None
        if dataset is None:
            raise self._unknown(reference, "no such file, folder or stored dataset")
        return dataset

    def _stored(self, name: str) -> Dataset | None:
        for suffix in dict.fromkeys((".json", "", *DATA_SUFFIXES)):
            key = f"{_FOLDER}{name}{suffix}"
            data = self.store.blobs.get(key)
            if data is None:
                continue
            # What `save` wrote needs neither the checks nor the size limit of a stranger's file.
            if data.startswith(b'{"format":') and self.store.table.get(_INDEX, name):
                return upgraded(decode(Dataset, data))
            return replace(read_dataset_bytes(self.store.blobs.location(key), data, self.options), name=name)
        return None

    def _unknown(self, reference: str, problem: str) -> InputError:
        if reference in PUBLIC:
            message = f"{reference}: is not here yet; fetch it with `foresay datasets pull {reference}`"
        else:
            message = f"{reference[:200]}: {problem} (stored: {abbreviate(self.names(), 20) or 'none'})"
        return InputError(well_formed(message), field="dataset")
