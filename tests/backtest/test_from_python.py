"""Tests `foresay.replay`, and through it the choice of questions and the sharing of replies."""

import json
from pathlib import Path

import pytest

import foresay as api
from tests.samples import past_events, yes_no_events


@pytest.fixture
def past(tmp_path):
    def write(events):
        (tmp_path / "past.json").write_text(json.dumps(events))
        return tmp_path / "past.json"

    return write


def sceptic(question, ctx):
    return {"Yes": 0.25, "No": 0.75}


def ids(run):
    return {row["id"] for row in run.rows()}


def test_a_variant_is_a_function_a_dict_a_path_or_a_name(past):
    Path("v.toml").write_text('extends = "baseline"')
    lambdas = [lambda question, ctx, p=p: {"Yes": p, "No": 1 - p} for p in (0.9, 0.8)]
    settings = {"forecaster": lambda question, ctx: ctx.variant.options, "options": {"Yes": 0.7, "No": 0.3}}
    run = api.replay(past(yes_no_events(2)), [sceptic, *lambdas, settings, Path("v.toml"), "market"])

    assert run.variants == ["sceptic", "lambda", "lambda_2", "lambda_3", "v.toml", "market"]
    briers = [scores["brier"]["arena"] for scores in run.scores.values()]
    assert briers[:4] == pytest.approx([0.5625, 0.01, 0.04, 0.09])
    assert api.load_run(run.run_id).rows() == run.rows()


def test_a_function_resumes_until_its_code_changes(past):
    dataset = past(yes_no_events(2))
    first = api.replay(dataset, lambda question, ctx: {"Yes": 0.5, "No": 0.5}, run_id="r", out="out.jsonl")
    again = api.replay(dataset, lambda question, ctx: {"Yes": 0.5, "No": 0.5}, run_id="r")

    assert again.rows() == first.rows()
    assert len(Path("out.jsonl").read_text().splitlines()) == 2
    with pytest.raises(api.InputError, match="forecaster's code"):
        api.replay(dataset, lambda question, ctx: {"Yes": 0.6, "No": 0.4}, run_id="r")


def test_a_function_that_raises_gives_an_incomplete_run_with_the_cause(past, capsys):
    run = api.replay(past(yes_no_events(2)), lambda question, ctx: 1 / 0)

    assert run.status == "incomplete"
    assert "ZeroDivisionError" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"variants": 7}, "not int"),
        ({"variants": lambda question: {}}, "question, ctx"),
        ({"max_usd": -1}, "max_usd"),
        ({"seed": 1}, "--sample"),
        ({"where": "category=Chess"}, "no question has"),
        ({"out": "past.json"}, "out"),
    ],
)
def test_bad_input_raises(past, arguments, cause):
    with pytest.raises(api.InputError, match=cause):
        api.replay(past(yes_no_events(1)), **{"variants": "market"} | arguments)


def test_a_sample_is_of_whole_events_and_does_not_depend_on_the_files_order(past):
    events = past_events(12) + past_events(12, snapshot_time="2026-06-02")
    run = api.replay(past(events), "market", sample=3, seed=1)

    assert (len(ids(run)), run.scores["market"]["n_forecasts"]) == (3, 6)
    assert ids(api.replay(past(events[::-1]), "market", sample=3, seed=1)) == ids(run)
    assert ids(api.replay(past(events), "market", sample=3, seed=2)) != ids(run)


def test_a_filter_comes_before_the_sample(past):
    events = past_events(6, category="Sports")
    for event in events[2:5]:
        event["crowd"] = {"Otters": 0.4, "Kites": 0.6}
    events[2]["category"] = "Politics"
    run = api.replay(past(events), "market", where=["category=sports", "priced=true"], sample=2)

    assert ids(run) == {"match-3", "match-4"}


def test_a_second_run_reuses_replies_unless_it_is_fresh(past, keys, world):
    keys("anthropic")
    dataset = past(past_events(2))
    first, second, fresh = (api.replay(dataset, "opus_47", fresh=n == 2).summary for n in range(3))

    assert [each["reused_replies"] for each in (first, second, fresh)] == [0, 2, 0]
    assert second["spent_usd"] == 0 < second["variants"]["opus_47"]["cost_usd"]
    assert first["spent_usd"] + fresh["spent_usd"] == pytest.approx(world.models.bill / 1e6)


NOTEBOOK = """
BELIEF, calls = 0.25, 0
def side(p): return {"Yes": p}
def mine(question, ctx):
    global calls
    calls += 1
    return side(min(BELIEF for _ in question.labels))
"""


@pytest.mark.parametrize("edit", ["BELIEF = 0.3", "def side(p): return {'No': p}"])
def test_a_resume_notices_a_change_to_what_a_function_reads_from_its_notebook(tmp_path, edit):
    (tmp_path / "yes_no.json").write_text(json.dumps(yes_no_events(1)))
    cells = {}
    exec(NOTEBOOK, cells)
    for _ in range(2):
        assert api.replay("yes_no.json", cells["mine"], run_id="r").status == "complete"
    exec(edit, cells)

    with pytest.raises(api.InputError, match="its forecaster's code"):
        api.replay("yes_no.json", cells["mine"], run_id="r")
