"""Questions can be held out by half or by time, and a comparison says where its difference comes from."""

import json
from pathlib import Path

import pytest

import foresay as package
from tests.samples import past_events


def questions(count):
    return [
        {"id": f"q{n}", "title": f"Will it snow in town {n}?", "source": ("acled", "fred")[n % 2]}
        | {
            "as_of_date": f"2026-03-{1 + n % 4:02}T12:00:00Z",
            "close_time": "2026-03-09",
            "resolved_outcome": "Yes",
        }
        for n in range(count)
    ]


def even(question, ctx):
    return {"Yes": 0.5, "No": 0.5}


def uneven(question, ctx):
    p = {"q3": 0.0, "q5": 0.9}.get(question.id, 0.5)
    return {"Yes": p, "No": 1 - p}


def asked(count, **options):
    return {row["id"] for row in package.replay(questions(count), even, **options).rows()}


def test_the_halves_are_disjoint_cover_everything_and_stay_put_as_a_dataset_grows():
    dev, test = asked(60, split="dev"), asked(60, split="test")

    assert (len(dev | test), dev & test) == (60, set()) and 20 <= len(dev) <= 40
    assert asked(20, split="dev") == {name for name in dev if int(name[1:]) < 20}


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ("as_of<2026-03-02", {0}),
        ("as_of<=2026-03-02", {0, 1}),
        ("as_of>2026-03-03", {3}),
        ("as_of>=2026-03-03", {2, 3}),
        ("as_of=2026-03-02", {1}),
        ("as_of!=2026-03-02", {0, 2, 3}),
        ("source!=ACLED", {1, 3}),
    ],
)
def test_dates_and_negation_choose_the_same_questions_in_replay_score_and_export(foresay, where, kept):
    whole = package.replay(questions(4), even, run_id="whole")
    foresay("export", "whole", "--where", where, "--out", "part.jsonl").ok
    exported = {json.loads(line)["id"] for line in Path("part.jsonl").read_text().splitlines()}

    assert asked(4, where=where) == exported == {f"q{n}" for n in kept}
    assert package.score(whole, where=where)["n_forecasts"] == len(kept)


@pytest.mark.parametrize(
    ("option", "cause"), [({"split": "train"}, "dev or test"), ({"where": "source<b"}, "only as_of")]
)
def test_a_bad_condition_is_refused(option, cause):
    with pytest.raises(package.InputError, match=cause):
        asked(4, **option)


def test_a_comparison_on_the_test_half_counts_the_variants_tried_there():
    package.replay(questions(20), "baseline", split="dev")
    package.replay(questions(20), "uniform_prior")
    package.replay(questions(20), [even, uneven], split="test", run_id="final")

    assert package.compare("final:even", "final:uneven")["n_tried_on_test"] == 3


def test_a_try_counts_after_the_dataset_has_grown_and_its_run_is_deleted(foresay):
    package.replay(questions(20), "baseline", split="test", run_id="peek")
    package.replay(questions(25), "uniform_prior", split="test")
    package.replay([each | {"title": "Will it rain?"} for each in questions(25)], "market", split="test")
    package.replay(questions(30), [even, uneven], split="test", run_id="final")
    foresay("runs", "delete", "peek", "--yes").ok

    assert package.compare("final:even", "final:uneven")["n_tried_on_test"] == 4


def test_changes_lead_with_the_question_that_moved_most_and_add_up(foresay):
    package.replay(questions(8), [even, uneven], run_id="r")
    compared = foresay("compare", "r:even", "r:uneven", "--changes", 2).ok
    worst, best = compared["changes"]

    assert (worst["id"], worst["delta"], worst["b"]["Yes"], worst["result"]) == ("q3", 0.75, 0, ["Yes"])
    assert worst["contribution"] + best["contribution"] == pytest.approx(compared["delta"])
    assert foresay("traces", "show", best["trace_id_b"]).ok["forecast"]["probabilities"]["Yes"] == 0.9
    by_source = {part["name"]: part["delta"] for part in compared["splits"]["source"]}
    assert by_source == pytest.approx({"acled": 0, "fred": (0.75 - 0.24) / 4})
    assert "town 3" in foresay("compare", "r:even", "r:uneven", "--changes", 1, as_json=False).out


def test_a_calibration_is_fitted_only_on_what_was_known_by_its_date():
    daily = [
        {"id": f"{month}-{day}", "title": "Will it snow?", "resolved_outcome": "Yes"}
        | {"as_of_date": f"2026-{month:02}-{day:02}", "close_time": f"2026-{month:02}-{day + 1:02}"}
        for month in range(1, 7)
        for day in range(1, 28)
    ]
    run = package.replay(daily, even)
    whole, part = package.calibrate(run), package.calibrate(run, through="2026-04-30")

    assert part["fitted_through"] <= "2026-04-30" < whole["fitted_through"]


def test_a_resolved_question_is_chosen_and_split_by_its_scheduled_close():
    rows = [row | {"close_time": "2026-06-30"} if row["id"] == "q1" else row for row in questions(4)]
    package.replay(rows, [even, uneven], run_id="r")
    horizons = package.compare("r:even", "r:uneven")["splits"]["horizon"]

    assert package.score("r:even", where="close>2026-04-01")["n_forecasts"] == 1
    assert {part["name"]: part["n_events"] for part in horizons} == {
        "up to a week": 2,
        "up to a month": 1,
        "up to a year": 1,
    }


def test_a_replay_on_the_test_half_says_how_many_were_tried(foresay):
    Path("events.json").write_text(json.dumps(past_events(12)))
    order = ("replay", "events.json", "--split", "test", "--variant", "market")
    assert foresay(*order, "--variant", "uniform_prior").ok

    assert foresay(*order, "--variant", "baseline").ok["comparisons"]["baseline"]["n_tried_on_test"] == 3


def test_a_stack_counts_its_tries_too(foresay, stack):
    Path("events.json").write_text(json.dumps(past_events(12)))
    order = ("replay", "events.json", "--split", "test", "--variant", "market", "--variant", "baseline")

    assert foresay(*order, "--stack", stack.name).ok["comparisons"]["baseline"]["n_tried_on_test"] == 2
