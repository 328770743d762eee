import io
from datetime import date

import openpyxl
import pytest

from foresay.datasets.cases import UNDATED
from foresay.domain.errors import InputError
from foresay.domain.question import Quote, Resolution
from tests.datasets.samples import TABLE, read, text_of, utc, workbook

CLEAN = text_of(TABLE)


def first_row(**changes):
    row = dict(zip(TABLE[0], TABLE[1], strict=True)) | changes
    return text_of([row.keys(), row.values()]).encode()


def test_a_clean_table_gives_its_questions_prices_and_results():
    dataset = read(CLEAN.encode())
    cafe, cup, mill = dataset.cases
    assert (dataset.kind, dataset.warnings) == ("table", ())
    assert (cafe.question.title, cafe.question.labels) == ("Will the café open?", ("Yes", "No"))
    assert cafe.supplied.quote == Quote({"Yes": 0.57, "No": 0.43}, utc("2026-02-14"))
    assert cafe.resolution == Resolution(
        {"Yes": "yes", "No": "no"}, utc("2026-03-20T23:59:59.999999"), utc("2026-03-20")
    )
    assert (cup.snapshot_at, cup.supplied.quote.prices) == (utc("2026-03-15"), {"Ash": 0.2, "Elm": 0.5})
    assert (cup.question.horizon, mill.question.horizon, mill.resolution) == (None, utc("2027-01-19"), None)


SAVED = {
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": text_of(TABLE, "\t").encode("utf-16"),
    "utf-16 with no mark": CLEAN.encode("utf-16-be"),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "semicolons": ("sep=;\n" + text_of(TABLE, ";").replace("0.", "0,")).encode(),
    "title and blank rows": text_of([["Questions, 2026"], [], TABLE[0], [""] * 7, *TABLE[1:], []]).encode(),
    "headers": CLEAN.replace("close_time", " Close Time ").replace("id,title", "ID,Question").encode(),
    "order": text_of(row[::-1] for row in TABLE).encode(),
    "spaces": text_of([f" {cell.replace('|', ' | ')}\xa0" for cell in row] for row in TABLE).encode(),
    "percentages": CLEAN.replace("0.57", "57 %").replace("0.2|0.5|", "20%|50%|NA").encode(),
    "full-width digits": CLEAN.replace("0.57", "０.５７").encode(),
    "dates": CLEAN.replace("2026-03-20", "20 March 2026").replace("2026-04-25", "4/25/2026").encode(),
    "winners": CLEAN.replace(",Yes,", ",TRUE,").replace(",Elm,", ",elm,").encode(),
    "decomposed accents": CLEAN.replace("é", "e\u0301").encode(),
    "padding": CLEAN.replace("open?", "open?\0\0").encode(),
    "code fence": f"```csv\n{CLEAN}```\n".encode(),
    "repeated header": text_of([*TABLE[:2], TABLE[0], *TABLE[2:]]).encode(),
    "xlsx": workbook(
        [["Notes"]],
        [["Title"], TABLE[0], [*TABLE[1][:3], date(2026, 3, 20), True, "2026-02-14", 0.57], *TABLE[2:]],
    ),
    "xlsx in two sheets": workbook(TABLE[:2], [TABLE[0], *TABLE[2:]]),
}


@pytest.mark.parametrize("way", SAVED)
def test_files_as_really_saved_give_the_clean_result(way):
    assert read(SAVED[way]) == read(CLEAN.encode())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (first_row(close_time="03/04/2026"), "row 2: close_time: .*day-first or month-first"),
        (first_row(resolved_outcome="Maybe"), r"row 2: resolved_outcome: 'Maybe' is not one of .*Yes, No"),
        (first_row(resolved_outcome="Yes|No"), "row 2: resolved_outcome: Yes and No cannot both win"),
        (
            first_row(outcomes="Above -0.1%|Above 0.2%", resolved_outcome="Above 0.1%"),
            "row 2: resolved_outcome",
        ),
        (first_row(price="1.7"), "row 2: price: '1.7' is not a probability"),
        (first_row(price="57"), "row 2: price: '57' is not a probability"),
        (first_row(price="0.1|0.2|0.7"), "row 2: price: has 3 values for 2 outcomes"),
        (first_row(title=""), "row 2: title: is empty"),
        (first_row(title="#REF!"), "row 2: title: holds #REF!"),
        (first_row(Price="0.2"), "row 1: two columns are named price"),
        (text_of([*TABLE, TABLE[1]]).encode(), "row 5: id: 'q1' .* is a duplicate of row 2"),
        (CLEAN.replace("q2", "q1").encode(), "row 3: id: 'q1' is a duplicate of row 2, with another title"),
        (CLEAN.replace("0.57", "0,57").encode(), "row 2: has more cells than the header"),
        (CLEAN.replace("Will the café", '"Will the café').encode(), "row 2: a quotation mark opens a cell"),
        (CLEAN.replace("title", "words").encode(), "row 1: the header lacks title"),
        (CLEAN.replace("café", "été à café").encode() + b"\xe9x", "line 5: is not valid utf-8"),
        (workbook([TABLE[0], [*TABLE[1][:4], "#REF!"]]), "row 2: resolved_outcome: holds #REF!"),
        (
            workbook([TABLE[0], [*TABLE[1][:4], '=IF(1,"Yes")']]),
            "row 2: resolved_outcome: .* formula with no value",
        ),
        (text_of(TABLE[:1]).encode(), "holds no questions"),
        (b"\n", "is empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_table_is_refused_with_its_row_and_cause(content, message):
    with pytest.raises(InputError, match=f"^file: {message}"):
        read(content)


def test_a_price_with_no_date_is_kept_undated_with_a_warning():
    dataset = read(first_row(as_of_date=""))
    assert (dataset.cases[0].supplied.quote.at, dataset.warnings) == (None, (f"{UNDATED}: q1",))


def test_an_unknown_column_is_reported():
    assert read(CLEAN.replace("resolved_outcome", "resolvd").encode()).warnings == (
        "columns that are not read: resolvd",
    )


@pytest.mark.parametrize(
    ("written", "results"), [("Ash|Oak", "yes no yes"), ("none", "no no no"), ("Void", "void void void")]
)
def test_several_winners_none_or_void(written, results):
    (case,) = read(first_row(outcomes="Ash|Elm|Oak", resolved_outcome=written)).cases
    assert list(case.resolution.results.values()) == results.split()


def test_one_price_for_two_independent_outcomes_prices_only_the_first():
    (case,) = read(first_row(title="Who will qualify?", outcomes="Ash|Elm", resolved_outcome="Ash")).cases
    assert case.supplied.quote.prices == {"Ash": 0.57}


def test_one_question_may_have_several_snapshots():
    later = [*TABLE[1][:5], "2026-03-01", "0.7"]
    cases = read(text_of([*TABLE[:2], later]).encode()).cases
    assert [case.snapshot_at for case in cases] == [utc("2026-02-14"), utc("2026-03-01")]


def one_row(header="price", **cells):
    row = {"id": "a", "title": "Rain?", "close_time": "2026-05-31", "as_of_date": "2026-04-01"} | cells
    return text_of([[header if name == "price" else name for name in row], row.values()]).encode()


def formatted(value, number_format):
    book = openpyxl.load_workbook(
        io.BytesIO(workbook([["id", "title", "close_time", "Price %"], ["a", "Rain?"]]))
    )
    book.active.cell(2, 4, value).number_format = number_format
    out = io.BytesIO()
    book.save(out)
    return out.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        one_row("Price (%)", price="57"),
        one_row("Price (%)", price="57|43"),
        one_row("Price (%)", price="57%"),
        one_row(price="0.57", outcomes="Yes|No|", resolved_outcome="1.0", as_of_date="NA"),
        one_row(price="0.57", rules="One, two, three,\nfour, five, six, 7, 8, 9"),
        formatted(0.57, "0%"),
        formatted(57, '0"%"'),
    ],
)
def test_the_price_is_read_on_its_own_scale(content):
    assert read(content).cases[0].supplied.quote.prices == {"Yes": 0.57, "No": 0.43}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (one_row("Price (%)", price="0.5"), "row 2: price: its header says percent"),
        (one_row(price="0", category="62"), "row 2: price: is 0 before a cell of digits"),
        (one_row(as_of_date="26-03-20"), "row 2: as_of_date: '26-03-20' could be day-first or year-first"),
        (
            b'id\ttitle\tclose_time\na\t"Dune?\t2026-05-31\nb\tSnow past 6"\t2026-05-31\n',
            "row 2: a stray quotation",
        ),
        (workbook(TABLE, [[*TABLE[0][:3], "closing", *TABLE[0][4:]]]), "row 1: the header lacks close_time"),
    ],
)
def test_what_would_be_misread_is_refused(content, message):
    with pytest.raises(InputError, match=message):
        read(content)
