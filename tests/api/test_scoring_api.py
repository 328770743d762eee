"""Open, score, compare and export runs from Python, as the commands do."""

import csv
import json
from dataclasses import replace
from pathlib import Path

import pandas
import pytest

import foresay as api
from foresay.backtest.records import RunStatus
from tests.datasets.samples import text_of

TITLE = '=HYPERLINK("x") Will the Łódź ferry sail?'


@pytest.fixture
def run(foresay):
    header = ["id", "title", "category", "close_time", "resolved_outcome", "as_of_date", "price"]
    rows = [
        [
            n,
            TITLE,
            ("Sea", "Lake")[n % 2],
            "2026-05-31",
            ("Yes", "No")[n % 2],
            "2026-04-15",
            (0.8, 0.4)[n % 2],
        ]
        for n in range(12)
    ]
    Path("q.csv").write_text(text_of([header, *rows]))
    assert foresay("replay", "q.csv", "--variant", "uniform_prior", "--variant", "market", "--run-id", "r").ok
    return api.load_run("r")


def test_the_functions_return_what_the_commands_print(foresay, run):
    assert (run.status, run.variants, run.summary["spent_usd"]) == (
        "complete",
        ["uniform_prior", "market"],
        0,
    )
    assert run.scores["market"] == api.score("r:market") == foresay("score", "r:market").ok
    assert api.score("r:market", where="category=sea")["brier"]["arena"] == pytest.approx(0.04)

    result = api.compare("r:uniform_prior", "r:market", where="category=Lake")
    assert result == foresay("compare", "r:uniform_prior", "r:market", "--where", "category=Lake").ok
    assert (result["n_events"], result["delta"]) == (6, pytest.approx(0.16 - 0.25))


def test_a_file_is_compared_with_a_run_by_the_runs_own_results(foresay, run):
    assert foresay("replay", "q.csv", "--variant", "market", "--run-id", "m").ok
    Path("f.json").write_text(json.dumps([{"id": str(n), "p_yes": 1 - n % 2} for n in range(12)]))
    result = api.compare(api.load_run("m"), Path("f.json"))
    assert (result["verdict"], result["delta"]) == ("inconclusive", pytest.approx(-0.1))


def test_rows_go_into_pandas_and_give_the_same_score(run):
    table = pandas.DataFrame(run.rows())
    errors = ((table.probability - table.result) ** 2).groupby(table.variant).mean()

    assert (len(table), table.price[0], table.title[0]) == (48, 0.8, TITLE)
    assert errors.to_dict() == pytest.approx({name: s["brier"]["arena"] for name, s in run.scores.items()})


def test_a_csv_export_holds_the_rows_and_no_formula(foresay, run):
    [file] = foresay("export", "r", "--format", "csv").ok["files"]
    rows = list(csv.DictReader(Path(file).read_text("utf-8-sig").splitlines()))

    assert (len(rows), list(rows[0]), rows[0]["title"]) == (48, list(run.rows()[0]), f"'{TITLE}")
    assert foresay("export", "r:market", "--format", "csv", "--out", "m.csv").ok["n_forecasts"] == 12


def test_bad_input_raises_input_error(run):
    for call, message in (
        (lambda: api.load_run("absent"), "there is no run"),
        (lambda: api.score(run), "r:uniform_prior, r:market"),
        (lambda: api.score("absent.csv"), "neither a file nor a run"),
        (lambda: api.score([0.5]), "not a list"),
        (lambda: api.compare("r:market", "r:market", rule="best"), "is not one of"),
    ):
        with pytest.raises(api.InputError, match=message):
            call()


def test_settings_are_read_from_dot_env(run, home, monkeypatch):
    monkeypatch.delenv("FORESAY_HOME")
    Path(".env").write_text(f"FORESAY_HOME={home}\n")
    assert api.load_run("r").scores == run.scores


def test_a_killed_run_is_incomplete_and_is_scored_as_it_stands(run, make_app):
    runs = make_app().runs
    runs.set_state(replace(runs.state("r"), status=RunStatus.RUNNING))
    runs.put_file("r", "report.json", b'{"format":1,')
    killed = api.load_run("r")
    assert (killed.status, killed.scores["market"]["brier"]["arena"]) == ("incomplete", pytest.approx(0.1))
