import json
from dataclasses import replace

import pytest

from foresay.datasets.reading import read_dataset
from foresay.domain.errors import InputError
from foresay.domain.question import Level, Quote, Resolution
from foresay.domain.records import encode
from tests.datasets.samples import question_set, read, resolution_set, utc


@pytest.fixture
def folder(tmp_path):
    for name, document in {"questions/a.json": question_set(), "b.json": resolution_set()}.items():
        path = tmp_path / "bench" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(document))
    return tmp_path / "bench"


def test_a_market_has_a_frozen_price_and_no_trace_of_the_day_it_settled(folder):
    market = read_dataset(folder).cases[0]
    question = market.question
    assert (question.id, question.event_id) == ("2026-03-15:polymarket:0xab", "polymarket:0xab")
    assert (question.source, question.background, question.horizon) == ("polymarket", "", utc("2500-01-01"))
    assert question.market.polymarket == "https://polymarket.com/market/bridge"
    assert market.snapshot_at == utc("2026-03-15")
    assert market.supplied.quote == Quote({"Yes": 0.3, "No": 0.7}, utc("2026-03-05"), "polymarket")
    assert market.resolution == Resolution(
        {"Yes": "yes", "No": "no"}, utc("2026-03-27T23:59:59.999999"), utc("2026-03-27")
    )
    assert b"03-27" not in encode(question)


def test_a_series_has_its_dates_filled_in_and_a_level_that_is_no_price(folder):
    series = read_dataset(folder).cases[1]
    question = series.question
    assert (question.id, question.horizon) == ("2026-03-15:fred:RATE:2026-03-22", utc("2026-03-22"))
    assert question.title == "Will the rate be higher on 2026-03-22 than on 2026-03-15?"
    assert question.background == "Value on 2026-03-05: 0.45. The latest rate."
    assert series.supplied.quote is None
    assert (question.series, question.level) == (("fred:RATE",), Level(0.45, utc("2026-03-05")))
    assert question.due == utc("2026-03-15")


def test_horizons_share_their_words_and_do_not_tell_which_have_resolved(folder):
    near, far = (case.question for case in read(question_set()).cases[2:])
    dates = {"horizon": near.horizon, "scheduled_close": near.scheduled_close}

    assert near.horizons == (near.horizon, far.horizon)
    assert near == read_dataset(folder).cases[1].question
    assert replace(far.across_horizons(), id=near.id, **dates) == near.across_horizons()
    assert (
        near.across_horizons().title == "Will the rate be higher on the resolution date than on 2026-03-15?"
    )


@pytest.mark.parametrize(
    ("source", "row_id", "url", "names"),
    [
        ("yfinance", "AA_BB-C", "N/A", ("yahoo:AA", "yahoo:BB-C")),
        ("dbnomics", "BANK_FX_A_D.X", "https://db.nomics.world/BANK/FX_A/D.X", ("dbnomics:BANK/FX_A/D.X",)),
        ("dbnomics", "met_T_c.1", "https://db.nomics.world/met_T_c.1", ("dbnomics:met/T/c.1",)),
        ("acled", "abc", "N/A", ()),
    ],
)
def test_a_question_names_its_series(source, row_id, url, names):
    document = question_set()
    document["questions"][2] |= {"source": source, "id": row_id, "url": url}
    assert read(document).cases[-1].question.series == names


def test_rows_that_give_no_case_are_counted(folder):
    assert read_dataset(folder).left_out == {"combination": 1, "unresolved": 1, "no resolution row yet": 1}


def test_a_second_copy_of_a_question_set_changes_nothing(folder):
    before = read_dataset(folder)
    (folder / "latest.json").write_text(json.dumps(question_set()))
    assert replace(read_dataset(folder), source_hash=before.source_hash) == before


def test_a_question_set_alone_is_open_at_every_horizon():
    dataset = read(question_set())
    assert [case.resolution for case in dataset.cases] == [None] * 4
    assert dataset.cases[-1].question.id == "2026-03-15:fred:RATE:2026-04-14"
    assert "no resolution set" in dataset.warnings[0]


def test_a_level_frozen_after_the_due_date_stays_out_of_the_background():
    question = read(question_set(due="2026-03-01")).cases[-1].question
    assert (question.background, question.level) == ("", None)


def test_a_resolution_set_alone_says_what_is_missing():
    with pytest.raises(InputError, match="no question set"):
        read(resolution_set())


def test_a_bad_price_names_its_row():
    document = question_set()
    document["questions"][1]["freeze_datetime_value"] = "1.7"
    with pytest.raises(InputError, match=r"^file: row 2: freeze_datetime_value: '1\.7'"):
        read(document)
