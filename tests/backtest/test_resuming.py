"""Tests what a resume refuses, warns about, keeps and repairs."""

import json
import shlex
from dataclasses import replace
from pathlib import Path

import pytest

from foresay.datasets import catalog
from foresay.forecasting import variants
from tests.samples import add_clean_pages, past_events

FREE = ("replay", "past.json", "--variant", "market", "--run-id", "r")
MINE = 'def forecast(question, ctx):\n    return {"Otters": 0.4, "Kites": 0.6}\n'


def write_events(events):
    Path("past.json").write_text(json.dumps(events))


def edit_manifest(home, **changes):
    path = home / "runs/r/run.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def as_first_release(home):
    """Leave the run as the first release stored it: no hash of its files, and another hash of its cases."""
    fingerprint = json.loads((home / "runs/r/run.json").read_text())["fingerprint"]
    kept = {key: fingerprint[key] for key in ("cutoff or --limit", "--allow-contaminated")}
    edit_manifest(home, fingerprint=kept, dataset_hashes={"past.json": "0"})


def refusal(ran):
    assert ran.code == 2
    return ran.json["error"]["message"]


@pytest.mark.parametrize(
    ("file", "text", "named"),
    [
        ("v.toml", 'forecaster = "mine.py:forecast"\nprompt = "p.txt"\nfloor = 0.1', "floor"),
        ("p.txt", "Think harder.", "its prompt"),
        ("mine.py", MINE.replace("0.4", "0.3"), "match-0 as of"),
    ],
)
@pytest.mark.parametrize("across_releases", [False, True])
def test_a_users_change_to_a_variant_is_refused_by_name(foresay, home, file, text, named, across_releases):
    write_events(past_events(1))
    Path("v.toml").write_text('forecaster = "mine.py:forecast"\nprompt = "p.txt"')
    Path("p.txt").write_text("Think.")
    Path("mine.py").write_text(MINE)
    order = ("replay", "past.json", "--variant", "v.toml", "--run-id", "r")
    assert foresay(*order).code == 0
    if across_releases:
        as_first_release(home)
    Path(file).write_text(text)

    assert named in refusal(foresay(*order))


@pytest.mark.parametrize(
    "edit",
    [
        lambda events: events[0].update(title="Another game"),
        lambda events: events[0].update(resolved_outcome="Kites"),
        lambda events: events[0].update(crowd={"Otters": 0.5, "Kites": 0.5}),
        lambda events: events.append(past_events(3)[2]),
        lambda events: events.pop(),
    ],
)
def test_a_run_of_the_first_release_resumes_unless_its_rows_were_edited(foresay, home, edit):
    events = past_events(2, crowd={"Otters": 0.4, "Kites": 0.6})
    write_events(events)
    foresay(*FREE)
    as_first_release(home)
    assert "Foresay has changed" in foresay(*FREE).err

    edit(events)
    write_events(events)
    assert "another dataset" in refusal(foresay(*FREE))


def test_a_new_reader_is_a_warning(foresay, monkeypatch):
    write_events(past_events(2))
    first, read = foresay(*FREE).ok, catalog.read_dataset

    def reworded(*arguments):
        dataset = read(*arguments)
        cases = (replace(case, question=replace(case.question, title="Reworded")) for case in dataset.cases)
        return replace(dataset, cases=tuple(cases))

    monkeypatch.setattr(catalog, "read_dataset", reworded)
    again = foresay(*FREE)

    assert "Foresay has changed how it reads the dataset" in again.err
    assert again.ok["variants"]["market"]["brier"] == first["variants"]["market"]["brier"]


@pytest.mark.parametrize("variant", ["opus_47", "v.toml"])
def test_a_new_built_in_setting_is_a_warning(foresay, home, keys, world, monkeypatch, variant):
    keys("anthropic")
    write_events(past_events(2))
    Path("v.toml").write_text('extends = "opus_47"\nshrink = 0.1')
    order = ("replay", "past.json", "--variant", variant, "--run-id", "r")
    foresay(*order, "--max-usd", 0)
    edit_manifest(home, code_version="0.0.1")
    monkeypatch.setitem(variants.built_in()["opus_47"], "trials", 3)
    again = foresay(*order)

    assert "Foresay has changed a built-in variant" in again.err
    assert (again.code, len(world.models.asked)) == (0, 2)


@pytest.mark.parametrize("name", ["batches/0.json", "answers.json", "run.json", "report.json"])
def test_a_truncated_file_is_named_and_rebuilt(foresay, home, name):
    write_events(past_events(3))
    first, path = foresay(*FREE, "--out", "first.jsonl").ok, home / "runs/r" / name
    path.write_bytes(path.read_bytes()[:200])
    shown, again = foresay("runs", "show", "r"), foresay(*FREE, "--out", "again.jsonl")

    assert shown.code == 0
    assert str(path) in shown.err + again.err
    assert again.ok["variants"]["market"]["brier"] == first["variants"]["market"]["brier"]
    assert Path("again.jsonl").read_text() == Path("first.jsonl").read_text()


def test_a_truncated_manifest_is_not_rebuilt_for_another_variant(foresay, home):
    write_events(past_events(2))
    foresay(*FREE)
    (home / "runs/r/run.json").write_text("{")
    other = foresay("replay", "past.json", "--variant", "baseline", "--run-id", "r")

    assert other.code == 1
    assert "run.json is damaged" in other.json["error"]["message"]


def test_a_retry_never_makes_a_forecast_worse_or_dearer(foresay, keys, world):
    keys("anthropic", "tavily")
    write_events(past_events(2))
    add_clean_pages(world.web, 3)
    variant = "multi_outcome_retrieval"
    order = (
        "replay",
        "past.json",
        "--variant",
        variant,
        "--run-id",
        "r",
        "--workers",
        1,
        "--out",
        "out.jsonl",
    )

    def attempt(*down):
        world.chaos = lambda request: "529" if request.service in down else None
        result = foresay(*order).json
        lines = [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]
        assert result["variants"][variant]["cost_usd"] == pytest.approx(result["spent_usd"])
        return [(line["status"], line["trace_id"]) for line in lines]

    degraded = attempt("tavily")
    assert [status for status, _ in degraded] == ["degraded"] * 2
    assert attempt("tavily") == degraded
    assert attempt("anthropic") == degraded
    assert len(world.models.asked) == 2
    assert [status for status, _ in attempt()] == ["ok"] * 2


def test_missing_trials_are_shown_and_are_all_that_a_resume_pays_for(foresay, keys, world):
    keys("anthropic")
    write_events(past_events(1))
    order = ("replay", "past.json", "--variant", "opus_47:trials=3", "--run-id", "r")
    world.chaos = lambda request: "529" if len(world.requests) > 2 else None
    assert "resuming the run retries them" in foresay(*order).err
    world.heal()
    mended = foresay(*order).ok

    assert len(world.models.asked) == 3
    assert mended["variants"]["opus_47:trials=3"]["n_degraded"] == 0
    assert mended["spent_usd"] == pytest.approx(world.models.bill / 1e6)


def test_the_printed_command_resumes_with_the_same_sample_filter_and_columns(foresay, keys, world):
    keys("anthropic")
    rows = [f"q{n},Will ferry {n} sail?,{'AB'[n % 2]},13/06/2026,Yes" for n in range(8)]
    Path("past.csv").write_text("\n".join(["id,Frage,category,snapshot_time,result", *rows]))
    order = [
        "replay",
        "past.csv",
        "--variant",
        "opus_47",
        "--run-id",
        "r",
        "--column",
        "title=Frage",
        "--day-first",
    ]
    capped = foresay(*order, "--sample", 2, "--seed", 5, "--where", "category=A", "--max-usd", 0)
    assert capped.code == 1, capped.err
    command = shlex.split(capped.err.partition("To resume: ")[2])[1:]

    assert foresay(*command).ok["variants"]["opus_47"]["n_forecasts"] == 2
    assert "--sample or --seed" in refusal(foresay(*order, "--sample", 3, "--where", "category=A"))
    assert "--where" in refusal(foresay(*order, "--sample", 2, "--seed", 5, "--where", "category=B"))
    assert len(world.models.asked) == 2
