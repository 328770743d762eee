import csv
import io
import json
from dataclasses import replace
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from foresay.datasets.catalog import Catalog
from foresay.datasets.forecasts.exports import (
    forecast_lines,
    forecastbench_submission,
    prophet_submission,
    question_sheet,
)
from foresay.datasets.forecasts.reading import read_answers, read_forecasts, read_humans
from foresay.datasets.sheets import guarded, unguarded
from foresay.domain.errors import InputError
from foresay.domain.forecast import Forecast, Status
from tests.datasets.samples import event, forecast_set, lines, question_set, read, task, text_of, utc

HEADER = b"forecaster,question,outcome,probability\n"


@pytest.fixture
def catalog(store):
    return Catalog(store)


def saved(content, name="file"):
    Path(name).write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return Path(name)


@given(st.dictionaries(st.text(min_size=1, max_size=8), st.floats(0, 1), min_size=1), st.sampled_from(Status))
def test_our_lines_read_back_exactly(probabilities, status):
    first = Forecast(
        "q", probabilities, "e", utc("2026-03-01T01:02:03.000004"), "panel", status=status, trace_id="t"
    )
    forecasts = [first, replace(first, variant="market"), replace(first, as_of=None)]
    assert read_forecasts(saved(forecast_lines(forecasts))) == forecasts


def test_a_submission_with_only_p_yes_has_no_probabilities():
    submission = {
        "predictions": [{"market_ticker": "a", "p_yes": 0.25, "evidence_urls": ["https://a.example"]}]
    }
    assert read_forecasts(saved(submission)) == [
        Forecast("a", {}, p_yes=0.25, evidence_urls=("https://a.example",))
    ]


def test_a_table_of_forecasts_keeps_its_labels_as_written():
    table = b"Question;Outcome;Probability\nq1;yes;57%\nq1;no;0,43\nq2;Ash;N/A\n"
    assert read_forecasts(saved(table)) == [Forecast("q1", {"yes": 0.57, "no": 0.43}, variant="file")]
    assert read_forecasts(saved(b"id,p_yes\nq1,0.3\n")) == [Forecast("q1", {}, variant="file", p_yes=0.3)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lines({"id": "a", "p_yes": 0.1}, {"id": "b", "p_yes": 1.7}), "line 2: p_yes"),
        (lines({"id": "a", "p_yes": True}), "line 1: p_yes"),
        (lines({"id": "a", "probabilities": {"Yes": float("nan")}}), "line 1: probabilities.0.probability"),
        (lines({"id": "a"}), "line 1: probabilities: is missing"),
        (lines({"format": 2, "id": "a", "p_yes": 0.1}), "line 1: format: is 2"),
        (lines(*[{"id": "a", "p_yes": 0.1}] * 2), "line 2: id: 'a' is a duplicate of line 1"),
        (HEADER + b"Ann,q1,Yes,1.7\n", "row 2: probability: '1.7'"),
        (HEADER + b"Ann,q1,Yes,0.1\nAnn,q1,Yes,0.2\n", "row 3: is a duplicate of row 2"),
        (HEADER + b"Ann,q1,Yes,0.1\nBo,q1,Yes,0.2\n,q2,Yes,0.3\n", "row 4: forecaster: is empty"),
        (HEADER + b"Ann,q1,Yes,\n", "holds no forecasts"),
        (b"question,pick,probability\nq1,No,0.9\n", "the header lacks outcome; rename pick"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_forecast_is_named(content, message):
    with pytest.raises(InputError, match=f"^file: {message}"):
        read_forecasts(saved(content))


def test_answers_are_an_actuals_file_a_dataset_file_or_a_name(catalog):
    assert read_answers(str(saved({"a": 1.0, "b": 0, "c": "yes"})), catalog) == {
        "a": True,
        "b": False,
        "c": True,
    }
    assert read_answers(str(saved(task())), catalog).cases == read(task()).cases
    catalog.save("mine", read(task()))
    assert read_answers("mine", catalog).name == "mine"
    with pytest.raises(InputError, match=r"^file: b: '0\.4' is not 1 or 0"):
        read_answers(str(saved({"a": 1, "b": 0.4})), catalog)


def test_a_forecast_set_is_split_by_user_and_a_later_row_revises(catalog):
    document = forecast_set("ann", "bo")
    document["forecasts"] += [
        document["forecasts"][0] | changes for changes in ({"forecast": 0.9}, {"id": ["a", "b"]})
    ]
    humans = read_humans(str(saved(document)), catalog)
    assert {name: [f.probabilities["Yes"] for f in rows] for name, rows in humans.items()} == {
        "ann": [0.9, 0.25],
        "bo": [0.8, 0.25],
    }
    assert {forecast.id for forecast in humans["bo"]} < {
        case.question.id for case in read(question_set()).cases
    }


def test_a_forecastbench_submission_is_one_set_a_due_date_and_reads_back():
    cases = read(question_set()).cases + read(question_set("2026-03-08")).cases
    forecasts = [Forecast(case.question.id, {"Yes": 0.25, "No": 0.75}) for case in cases]
    sets = forecastbench_submission([*forecasts, Forecast("other", {"Yes": 0.5})], "Acme/Labs", "panel")
    assert list(sets) == ["2026-03-08.Acme-Labs.1.json", "2026-03-15.Acme-Labs.1.json"]
    latest = sets["2026-03-15.Acme-Labs.1.json"]
    rows = [(row["id"], row["source"], row["resolution_date"]) for row in json.loads(latest)["forecasts"]]
    assert rows[1:3] == [("0xcd", "polymarket", None), ("RATE", "fred", "2026-03-22")]
    assert [(f.id, f.probabilities) for f in read_forecasts(saved(latest))] == [
        (f.id, f.probabilities) for f in forecasts[:4]
    ]


def test_the_arenas_own_cli_scores_the_last_snapshot_of_our_submission():
    from ai_prophet.main import cli as prophet  # It is slow to import.

    forecasts = [
        Forecast("a", {"Élm": 1.0, "Ash": 0.0}, as_of=utc("2026-03-02")),
        Forecast("a", {"Élm": 0.5, "Ash": 0.5}, as_of=utc("2026-03-01")),
        Forecast("b", {}, p_yes=0.3),
    ]
    saved(prophet_submission(forecasts, utc("2026-03-03")), "submission.json")
    saved({"a": 1, "b": 0}, "actuals.json")
    arguments = ["forecast", "evaluate", "--submission", "submission.json", "--actuals", "actuals.json"]
    result = CliRunner().invoke(prophet, arguments)
    assert (result.exit_code, f"{(0.01**2 + 0.3**2) / 2:.5f}" in result.output) == (0, True), result.output


def test_a_submission_of_two_variants_is_refused():
    with pytest.raises(InputError, match="choose one of a, b"):
        prophet_submission([Forecast("q", {"Yes": 0.5}, variant=name) for name in "ab"], utc("2026-03-03"))


def test_a_sheet_guards_formulas_and_reads_back_once_filled_in(catalog):
    risky = event(
        event_ticker="-7", title="=1+1", outcomes=["+5 or more", "@home", "Élm"], resolved_outcome=None
    )
    rows = list(csv.reader(io.StringIO(question_sheet(read([risky, event()]).cases).decode("utf-8-sig"))))
    assert [row[1:4] for row in rows[1:]] == [
        ["'-7", "'=1+1", label] for label in ("'+5 or more", "'@home", "Élm")
    ]
    rows[1][0], rows[1][4], rows[2][4] = "Ann", "60%", "0.1"
    Path("sheets").mkdir()
    saved(text_of(rows).encode(), "sheets/first.csv")
    saved(text_of(rows).replace("Ann", "").encode(), "sheets/bo.csv")
    answer = Forecast("-7", {"+5 or more": 0.6, "@home": 0.1})
    assert read_humans("sheets", catalog) == {name: [replace(answer, variant=name)] for name in ("Ann", "bo")}


@given(st.text("'=+-@ \t\ra", max_size=5))
def test_the_guard_is_reversible(text):
    assert unguarded(guarded(text)) == text
    assert not guarded(text).lstrip().startswith(("=", "+", "-", "@"))
