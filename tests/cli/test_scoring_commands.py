"""Score and compare users' files from the command line, and refuse misleading comparisons."""

import json
from pathlib import Path

import pytest

from tests.datasets.samples import question_set, resolution_set, text_of

HEADER = ["id", "title", "close_time", "resolved_outcome", "as_of_date", "price"]


def save(name, content):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(content if isinstance(content, str) else json.dumps(content))
    return name


def questions(name="q.csv", *, results=("Yes", "No"), count=30):
    rows = [
        [n, f"Will ferry {n} sail?", "2026-05-31", results[n % 2], "2026-04-15", 0.5] for n in range(count)
    ]
    return save(name, text_of([HEADER, *rows]))


@pytest.mark.parametrize("given", [{"No": 0.1, "Yes": 0.9}, {"no": 0.1}, {"Yes": 0.9}])
@pytest.mark.parametrize("answers", ["actuals", "dataset"])
def test_yes_is_the_first_outcome_wherever_it_stands_and_one_side_implies_the_other(foresay, given, answers):
    against = save("a.json", {"0": 1}) if answers == "actuals" else questions(count=1)
    scores = foresay("score", save("f.json", [{"id": "0", "probabilities": given}]), "--against", against).ok

    assert scores["brier"]["single_binary"] == pytest.approx(0.01)
    assert scores["brier"]["arena"] == (None if answers == "actuals" else pytest.approx(0.01))
    assert scores["warnings"] == []


def test_other_labels_against_actuals_warn_that_file_order_was_used(foresay):
    forecasts = save("f.json", [{"id": "0", "probabilities": {"Elm": 0.1, "Ash": 0.9}}])
    assert "first listed outcome" in foresay("score", forecasts, "--against", save("a.json", {"0": 1})).err


def test_an_unknown_label_names_its_file(foresay):
    forecasts = save("f.json", [{"id": "0", "probabilities": {"Maybe": 0.1}}])
    ran = foresay("score", forecasts, "--against", questions())
    assert ran.code == 2
    assert ran.json["error"]["message"].startswith("f.json: forecast '0': 'Maybe'")


def test_runs_of_other_questions_under_the_same_ids_are_not_compared(foresay):
    for name, results in (("a", ("Yes", "No")), ("b", ("No", "No"))):
        assert foresay("replay", questions(f"{name}.csv", results=results), "--run-id", name).ok
    ran = foresay("compare", "a", "b")
    assert (ran.code, "different results for '0'" in ran.json["error"]["message"]) == (2, True)


@pytest.mark.parametrize(("as_of", "verdict"), [("2026-04-15", "promote"), ("2026-07-01", "inconclusive")])
def test_forecasts_dated_after_the_result_are_never_promoted(foresay, as_of, verdict):
    assert foresay("replay", questions(), "--variant", "market", "--run-id", "m").ok
    perfect = [{"id": str(n), "as_of": as_of, "probabilities": {"Yes": 1 - n % 2}} for n in range(30)]
    ran = foresay("compare", "m", save("f.json", perfect), "--against", "q.csv")

    assert ran.ok["verdict"] == verdict
    assert ("doubt: late" in ran.err) == (verdict != "promote")


def test_a_run_against_its_dataset_is_not_penalised_for_excluded_questions(foresay):
    assert foresay("replay", questions(), "--variant", "market", "--limit", 10, "--run-id", "m").ok
    scores = foresay("score", "m", "--against", "q.csv").ok
    assert (scores["n_forecasts"], scores["n_missing"]) == (10, 0)


def test_people_in_a_folder_are_all_read_and_the_unranked_are_reported(foresay):
    assert foresay("replay", questions(), "--variant", "market", "--run-id", "m").ok
    save("people/ann.csv", "question,probability\n0,0.9\n")
    save("people/bob.txt", "question\tprobability\n0\t0.2\n")
    save("people/more.csv", "person,question,probability\ncy,1,0.9\ndi,ferry,0.9\n")
    save("people/README.txt", "One sheet each.")
    ran = foresay("score", "m", "--humans", "people")

    assert sorted(person["name"] for person in ran.ok["humans"]["people"]) == ["ann", "bob", "cy"]
    assert "Not ranked: 1 forecaster" in ran.err


def test_an_open_round_is_forecast_exported_and_scored_once_it_resolves(foresay):
    order = ("replay", save("round/questions.json", question_set()), "--variant", "market", "--run-id", "r")
    assert "--include-open" in foresay(*order).json["error"]["message"]
    assert foresay(*order, "--include-open").ok["variants"]["market"]["brier"]["arena"] is None

    [file] = foresay("export", "r", "--format", "forecastbench", "--out", "sets").ok["files"]
    assert len(json.loads(Path(file).read_text())["forecasts"]) == 4
    save("round/results.json", resolution_set())
    assert foresay("score", "r", "--against", "round").ok["n_forecasts"] == 2


def test_no_output_overwrites_an_input_and_no_run_hides_the_live_record(foresay):
    before = Path(questions()).read_text()
    for command in (
        ("replay", "q.csv", "--out", "./q.csv"),
        ("datasets", "sheet", "q.csv", "--out", "q.csv"),
        ("score", "f.json", "--against", "q.csv", "--report", "q.csv"),
    ):
        assert "also an input" in foresay(*command).json["error"]["message"]
    assert Path("q.csv").read_text() == before
    assert "reserved" in foresay("replay", "q.csv", "--run-id", "live").json["error"]["message"]


def test_a_stored_dataset_is_checked_by_name(foresay):
    assert foresay("datasets", "add", questions(), "--name", "mine").ok
    assert foresay("datasets", "check", "mine").ok["resolved"] == 30


def test_reworded_questions_are_compared_with_a_warning(foresay):
    save("b.csv", Path(questions("a.csv")).read_text().replace("ferry 1 ", "boat 1 "))
    for name in "ab":
        assert foresay("replay", f"{name}.csv", "--run-id", name).ok
    assert "different titles for 1 question" in foresay("compare", "a", "b").err


def test_the_terminal_shows_the_skill_score_murphys_terms_and_result_words(foresay):
    urls = ["https://a.example/ferry-wins", "https://a.example/preview"]
    forecasts = save("f.json", [{"id": "0", "probabilities": {"Yes": 1}, "evidence_urls": urls}])
    shown = foresay("score", forecasts, "--against", questions(count=1), as_json=False).out

    assert "Skill score +1.0000; median price age 0.0 h" in shown
    assert "reliability 0.0000, resolution 0.2500, uncertainty 0.2500" in shown
    assert "a crude sign of leakage: 1 of 2" in shown


def test_a_forecaster_that_fails_makes_its_run_incomplete_and_is_never_promoted(foresay):
    save("mine.py", "def forecast(question, ctx):\n    raise KeyError('no timetable')\n")
    save("mine.toml", 'forecaster = "mine.py:forecast"\n')
    rows = [[n, f"Will ferry {n} sail?", "2026-05-31", "Yes", "2026-04-15", 0.9] for n in range(12)]
    order = ("replay", save("q.csv", text_of([HEADER, *rows])), "--run-id", "r")
    ran = foresay(*order, "--variant", "uniform_prior", "--variant", "mine.toml", "--out", "f.jsonl")

    assert (ran.code, ran.json["status"], "no timetable" in ran.json["note"]) == (1, "incomplete", True)
    assert "mine.toml: incomplete, since 12 of 12" in foresay("score", "r:mine.toml", as_json=False).out
    for side in ("r:mine.toml", "f.jsonl:mine.toml"):
        result = foresay("compare", "r:uniform_prior", side).ok
        assert (result["delta"] < 0, result["verdict"]) == (True, "inconclusive")
        assert "no timetable" in result["reasons"][0]


def test_the_mark_of_contamination_travels_with_a_forecast(foresay, keys):
    keys("anthropic")
    save("old.csv", Path(questions(count=2)).read_text().replace("2026", "2024"))
    order = ("replay", "old.csv", "--variant", "opus_47", "--allow-contaminated", "--run-id", "r")
    assert foresay(*order, "--out", "f.jsonl").ok

    assert foresay("score", "f.jsonl", "--against", "old.csv").ok["n_contaminated"] == 2
    assert "B has the doubt contaminated" in " ".join(foresay("compare", "r", "f.jsonl").ok["reasons"])
    assert "contaminated" in foresay("export", "r", "--format", "prophet").err
    event = save("e.json", {"title": "Rain?", "outcomes": ["No", "Yes"]})
    reply = foresay("predict", event, "--variant", "opus_47", "--as-of", "2024-01-01").ok
    assert (reply["contaminated"], reply["p_yes"]) == (True, reply["prediction"]["Yes"])


def test_published_entries_are_compared_on_the_rows_that_both_have(foresay, shared):
    entries = shared / "published-runs" / "forecastbench"
    for file in (shared / "forecastbench").rglob("2026-03-15*"):
        save(f"round/{file.name}", file.read_text())
    a, b = (entries / f"2026-03-15.deepmind-{n}.json" for n in (1, 2))
    result = foresay("compare", a, b, "--against", "round").ok
    alone = foresay("score", a, "--against", "round").ok

    assert 0 < result["n_forecasts"] <= alone["n_forecasts"] - alone["n_missing"]
    assert 50 < result["brier_index_a"]["overall"] < 100


def test_a_log_is_scored_alone_once_its_columns_are_named(foresay):
    log = save("log.csv", "Frage;Tipp;Ausgang;Notiz\nWill it rain?;90%;yes;wet\nWill it snow?;0,3;no;\n")
    named = (
        "--column",
        "title=Frage",
        "--column",
        "probability=Tipp",
        "--column",
        "resolved_outcome=Ausgang",
    )
    ran = foresay("score", log, *named)

    assert (ran.ok["brier"]["single_binary"], ran.err.lower().count("notiz")) == (pytest.approx(0.05), 1)
    plain = save("plain.csv", "question,probability\n0,0.9\n")
    assert "--against" in foresay("score", plain).json["error"]["message"]
