import io
import json
import zipfile
from pathlib import Path

import openpyxl
import pytest

from foresay.cli.main import run
from foresay.datasets.options import ReadOptions
from foresay.datasets.reading import read_dataset_bytes
from foresay.domain.errors import InputError
from tests.datasets.samples import TABLE, read, text_of, workbook


def table(title):
    return f"id,title,close_time,resolved_outcome\nq1,{title},2026-03-20,Yes\nq2,Rain?,2027-03-20,\n"


@pytest.mark.parametrize(
    ("title", "encoding"),
    [
        ("Czy Widzew Łódź wygra następny mecz ze Śląskiem Wrocław?", "cp1250"),
        ("Beşiktaş bu yıl şampiyonluğu kazanır mı?", "cp1254"),
        ("Peña", "cp1252"),
        ("Will the café open?", "cp1252"),
        ("мельница", "cp1251"),
        ("東京の天気", "cp932"),
    ],
)
def test_a_file_that_is_not_unicode_reads_as_typed_with_one_warning(title, encoding):
    dataset = read(table(title).encode(encoding))
    (warning,) = dataset.warnings
    assert dataset.cases == read(table(title).encode()).cases
    assert f"read as {encoding}; --encoding" in warning


@pytest.mark.parametrize(
    ("title", "encoding"), [("Łódź vs Plzeň", "cp1250"), ("Beşiktaş", "cp1254"), ("Šiaulių", "cp1257")]
)
def test_where_a_word_cannot_settle_the_encoding_the_guess_is_named_and_can_be_overridden(title, encoding):
    data = table(title).encode(encoding)
    assert "was read as cp" in read(data).warnings[0]
    dataset = read_dataset_bytes("file", data, ReadOptions(encoding))
    assert (dataset.cases[0].question.title, dataset.warnings) == (title, ())


@pytest.mark.parametrize("name", ["klingon", "hex", "a\0"])
def test_an_unknown_encoding_is_refused(name):
    with pytest.raises(InputError, match="is not a text encoding"):
        ReadOptions(name)


@pytest.mark.parametrize(
    "command",
    [
        "datasets check pl.csv",
        "datasets add pl.csv --replace",
        "datasets sheet pl.csv --out sheet.csv",
        "replay pl.csv --variant baseline",
        "score plain.csv --against pl.csv",
        "score named.csv --against ascii.csv",
        "score plain.csv --against ascii.csv --humans named.csv",
        "compare plain.csv plain.csv --against pl.csv",
    ],
)
def test_each_command_warns_once_unless_given_the_encoding(command, capsys):
    Path("pl.csv").write_text(table("Łódź vs Plzeň"), "cp1250")
    Path("ascii.csv").write_text(table("Snow?"))
    Path("plain.csv").write_text("question,probability\nq1,0.6\n")
    Path("named.csv").write_text("forecaster,question,probability\nMichał Żółć,q1,0.6\n", "cp1250")
    assert run(command.split()) == 0
    assert capsys.readouterr().err.count("--encoding") == 1
    assert run([*command.split(), "--encoding", "cp1250", "--json"]) == 0
    printed = capsys.readouterr()
    assert "--encoding" not in printed.err + json.dumps(json.loads(printed.out))


def ods(rows):
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    body = "".join(f"<table:table-row>{''.join(map(cell.format, row))}</table:table-row>" for row in rows)
    content = f'<office:document-content><table:table table:name="A">{body}</table:table>'
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", f"{content}</office:document-content>")
    return out.getvalue()


def test_an_ods_workbook_reads_as_the_csv_does():
    assert read(ods(TABLE)) == read(text_of(TABLE).encode())


def changed_workbook(change):
    book = openpyxl.load_workbook(io.BytesIO(workbook(TABLE, TABLE)))
    change(book.worksheets[1])
    out = io.BytesIO()
    book.save(out)
    return out.getvalue()


def test_a_hidden_sheet_is_not_read():
    hidden = changed_workbook(lambda sheet: setattr(sheet, "sheet_state", "hidden"))
    assert read(hidden) == read(text_of(TABLE).encode())


def test_a_far_off_cell_is_refused_by_the_cell_limit():
    with pytest.raises(InputError, match="limit of 2,000,000 cells"):
        read(changed_workbook(lambda sheet: sheet.cell(100_000, 16_000, "x")))
