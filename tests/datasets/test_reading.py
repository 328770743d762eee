import gzip
import io
import json
import zipfile
from pathlib import Path

import pytest
from arena.datasets import build_tarball
from hypothesis import given, settings
from hypothesis import strategies as st

from foresay.datasets import files, sheets, syntax, workbook
from foresay.datasets.files import File
from foresay.datasets.forecasts.reading import forecasters_in
from foresay.datasets.reading import read_dataset
from foresay.domain.errors import InputError
from foresay.domain.records import encode, to_jsonable
from tests.datasets import samples
from tests.datasets.samples import TABLE, event, lines, read, subset_row, task, text_of, windowed


def zipped(members):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return out.getvalue()


def test_the_content_decides_the_format_and_the_stem_the_name():
    Path("mine.csv").write_bytes(lines(task()))
    dataset = read_dataset(Path("mine.csv"))
    assert (dataset.name, dataset.kind) == ("mine", "arena-tasks")


def test_a_folder_and_its_zip_are_the_union_of_their_datasets():
    members = {"a.jsonl": lines(task()), "b.csv": text_of(TABLE).encode(), "c.json": b'{"x": 1}'}
    members |= {"README.md": b"notes", "._b.csv": b"\0\5"}
    folder = Path("both")
    folder.mkdir()
    for name, data in members.items():
        (folder / name).write_bytes(data)
    dataset = read_dataset(folder)
    assert [case.question.id for case in dataset.cases] == ["KXCUP-26MAR", "q1", "q2", "q3"]
    assert dataset.warnings == ("skipped, being of no known format: both/c.json",)
    assert read(zipped(members)).cases == dataset.cases


def test_a_faulty_file_in_a_folder_is_not_skipped():
    with pytest.raises(InputError, match=r"file/b\.jsonl: line 2: is not valid JSON"):
        read(zipped({"a.jsonl": lines(task()), "b.jsonl": lines(task(), task(task_id="b"))[:-20]}))


def test_a_missing_file_is_named():
    with pytest.raises(InputError, match=r"^absent\.csv: No such file"):
        read_dataset(Path("absent.csv"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"[" * 100_000, "nested deeper than the limit of 32"),
        (b'{"title": "t", "x": ' + b"[" * 40 + b"]" * 40 + b"}", "nested deeper than the limit of 32"),
        (samples.subset(subset_row(sources="[" * 40 + "'a'" + "]" * 40)), "row 2: sources: is nested deeper"),
        (samples.subset(subset_row(sources="-" * 50_000 + "1")), "row 2: sources: is nested deeper"),
        (samples.subset(subset_row(sources="x" * 2_000_001)), "row 2: a cell is over the limit"),
        (b'{"title": "a", "title": "b"}', "line 1: the key 'title' appears twice"),
        (b'{"title": ' + b"1" * 5000 + b"}", "too many digits"),
        (gzip.compress(lines(task()))[:-12], "is damaged"),
        (zipped({"[Content_Types].xml": b"<"}), "not a readable .xlsx"),
        (b"\xd0\xcf\x11\xe0" + bytes(20), "save it again"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not a text file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_says_why(content, message):
    with pytest.raises(InputError, match=f"^file: .*{message}"):
        read(content)


@pytest.mark.parametrize("pack", [bytes, gzip.compress, lambda data: zipped({"a.json": data})])
def test_the_size_limit_counts_unpacked_bytes(pack, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 1_000_000)
    with pytest.raises(InputError, match="limit of 1 MB"):
        read(pack(b" " * 1_000_001))


@pytest.mark.parametrize(
    ("module", "limit", "content"),
    [
        (files, "MAX_ROWS", lines(*[task()] * 3)),
        (files, "MAX_ROWS", text_of(TABLE).encode()),
        (files, "MAX_ROWS", samples.workbook(TABLE)),
        (files, "MAX_FILES", zipped(dict.fromkeys("abc", b""))),
        (syntax, "MAX_JSON_ITEMS", lines(task())),
        (sheets, "MAX_LINE_CHARS", text_of(TABLE).encode()),
        (workbook, "MAX_CELLS", samples.workbook(TABLE)),
        (workbook, "MAX_XML_BYTES", samples.workbook(TABLE)),
    ],
    ids=["lines", "csv", "xlsx", "files", "items", "line", "cells", "xml"],
)
def test_each_limit_is_enforced(module, limit, content, monkeypatch):
    monkeypatch.setattr(module, limit, 2)
    with pytest.raises(InputError, match="the limit of 2"):
        read(content)


def test_xml_entities_in_a_workbook_are_refused():
    with zipfile.ZipFile(io.BytesIO(samples.workbook(TABLE))) as book:
        members = {name: book.read(name) for name in book.namelist()}
    sheet = "xl/worksheets/sheet1.xml"
    members[sheet] = (
        b'<!DOCTYPE x [<!ENTITY a "aaaa">]>' + members[sheet][members[sheet].index(b"<worksheet") :]
    )
    with pytest.raises(InputError, match="declares XML entities"):
        read(zipped(members))


@pytest.mark.parametrize(
    ("before", "after", "message"),
    [
        (b'"format":1', b'"format":2', "format 2; upgrade"),
        (b'"Elm":"yes"', b'"Oak":"yes"', "row 1: results"),
        (b'"Elm":0.7', b'"Elm":7', "row 2: prices"),
        (b"09:00:00Z", b"09:00:00", "row 1: every time needs a zone"),
        (b"03-17", b"03-10", "row 2: id: .* duplicate of row 1"),
    ],
)
def test_an_edited_stored_file_is_checked(before, after, message):
    with pytest.raises(InputError, match=message):
        read(encode(read(windowed())).replace(before, after))


DOCUMENTS = [
    task(), [event(crowd={"Ash": 0.4})], windowed(), samples.question_set(), samples.forecast_set("ann"),
    to_jsonable(read(windowed())) | {"format": 1},
    {"predictions": [{"market_ticker": "a", "p_yes": 0.5, "probabilities": {"A": 0.5}}]},
]  # fmt: skip
SEEDS = [
    *(json.dumps(document).encode() for document in DOCUMENTS),
    text_of(TABLE).encode(), samples.subset(subset_row()),
    gzip.decompress(build_tarball([windowed()])[0])[:2048],
    zipped({"a.jsonl": lines(task())}), b"forecaster,question,outcome,probability\nAnn,q1,Yes,0.5\n",
]  # fmt: skip
ODD = st.sampled_from(
    [
        None,
        True,
        -1,
        1e400,
        10**30,
        "",
        " ",
        "\ud800",
        "N/A",
        "0001-01-01T00:00:00+09:00",
        "9999-12-31",
        [],
        {},
        [[]],
    ]
)


@st.composite
def spliced(draw):
    seed = draw(st.sampled_from(SEEDS))
    at = draw(st.integers(0, len(seed)))
    return seed[:at] + draw(st.binary(max_size=4)) + seed[at + draw(st.integers(0, 8)) :]


@st.composite
def mistyped(draw):
    def changed(value):
        if not value or not isinstance(value, dict | list) or draw(st.integers(0, 6)) == 6:
            return draw(ODD)
        copy, key = (
            value.copy(),
            draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value)))),
        )
        copy[key] = changed(value[key])
        return copy

    return json.dumps(changed(draw(st.sampled_from(DOCUMENTS)))).encode()


def outcome(reader, data):
    try:
        return reader(data)
    except InputError as error:
        assert str(error).encode().startswith(b"file")
        return None


@settings(max_examples=700)
@given(st.one_of(st.binary(max_size=60), spliced(), mistyped()))
def test_any_bytes_give_an_error_that_names_the_file_or_a_result_that_can_be_stored(data):
    dataset = outcome(read, data)
    if dataset:
        assert read(encode(dataset)).cases == dataset.cases
    for forecasts in (outcome(lambda data: forecasters_in(File("file", data)), data) or {}).values():
        assert all(0 <= p <= 1 for forecast in forecasts for p in forecast.probabilities.values())
        assert all(map(encode, forecasts))


WORDS = st.text('abé€ ,;"\t\n', max_size=12).map(lambda text: f"x{text}x")


@given(WORDS, WORDS, st.sampled_from(",;\t"), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_text_survives_any_separator_and_encoding(title, label, delimiter, encoding):
    rows = [TABLE[0], ["q", title, f"{label}|other", "2026-03-20", label, "", ""]]
    (case,) = read(text_of(rows, delimiter).encode(encoding)).cases
    assert (case.question.title, case.resolution.results) == (title, {label: "yes", "other": "no"})
