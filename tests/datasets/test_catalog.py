from dataclasses import replace
from pathlib import Path

import pytest

from foresay.datasets.cases import merge
from foresay.datasets.catalog import Catalog, DatasetInfo, dataset_digest
from foresay.domain.errors import InputError
from tests.datasets.samples import TABLE, event, lines, read, task, text_of


@pytest.fixture
def catalog(store):
    return Catalog(store)


def test_a_saved_dataset_loads_the_same_and_lists_without_its_blob(catalog, store):
    dataset = read(text_of(TABLE).encode())
    info = catalog.save("mine", dataset)
    assert info == DatasetInfo("mine", "table", 3, 2, 1, dataset_digest(dataset))
    assert catalog.load("mine") == replace(dataset, name="mine")
    Path(store.blobs.location("datasets/mine.json")).unlink()
    assert catalog.listing() == [info]


def test_the_digest_follows_the_cases_alone():
    dataset = read(task())
    assert dataset_digest(replace(dataset, name="other", warnings=("w",))) == dataset_digest(dataset)
    assert dataset_digest(read(task(resolved_outcome="Ash"))) != dataset_digest(dataset)


@pytest.mark.parametrize("key", ["dropped", "dropped.jsonl", "dropped.json"])
def test_a_file_copied_into_the_store_loads(catalog, store, key):
    store.blobs.put(f"datasets/{key}", lines(task()))
    assert replace(catalog.load("dropped"), source_hash="") == replace(read(task()), name="dropped")
    assert catalog.names() == ["dropped"]


@pytest.mark.parametrize("name", ["live", "LIVE", "../up", ""])
def test_names_that_cannot_be_saved(catalog, name):
    with pytest.raises(InputError, match=r"^name: "):
        catalog.save(name, read(task()))


def test_find_takes_a_path_before_a_name(catalog):
    catalog.save("mine", read(task()))
    assert catalog.find("mine").kind == "arena-tasks"
    Path("mine").write_bytes(lines(event()))
    assert catalog.find("mine").kind == "arena-events"


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ("subset-100", "foresay datasets pull subset-100"),
        ("no/such.csv", "stored: mine"),
        ("x" * 999, "stored: mine"),
    ],
    ids=["public", "path", "long"],
)
def test_an_unknown_reference_says_what_to_do(catalog, reference, message):
    catalog.save("mine", read(task()))
    with pytest.raises(InputError, match=message):
        catalog.find(reference)


def test_one_question_in_two_formats_is_kept_once_and_resolved():
    merged = merge([read(event(resolved_outcome=None)), read(task()), read(event())])
    assert (merged.cases, merged.kind) == (read(task()).cases, "arena-events+arena-tasks")


@pytest.mark.parametrize(
    ("changes", "differing"),
    [
        ({"title": "Oak vs Yew"}, "titles"),
        ({"outcomes": ["Ash", "Elm", "Tie"]}, "outcomes"),
        ({"resolved_outcome": "Ash"}, "results"),
        ({"crowd": {"Ash": 0.9}}, "prices"),
    ],
)
def test_conflicting_copies_are_refused(changes, differing):
    with pytest.raises(InputError, match=f"'KXCUP-26MAR' is in both .* different {differing}"):
        merge([read(event(crowd={"Ash": 0.4})), read(event(**changes))])
