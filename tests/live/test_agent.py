import json
import logging
from pathlib import Path

import arena
import pytest
from arena_cli.main import app as prophet_app
from typer.testing import CliRunner

from foresay import ForesayAgent


def record(number, closes_at="2026-06-03T00:00:00Z"):
    slug, won = f"KXDEMO-26-E{number}", number % 2
    context = [
        {"url": f"https://news.example/{number}", "title": "Then", "summary": f"Frozen fact {number}."}
    ]
    windows = [
        {"round": 1, "taken_at": "2026-06-01T00:00:00Z", "closes_at": "2026-06-02T00:00:00Z", "crowd": {}},
        {"round": 2, "taken_at": "2026-06-02T06:00:00Z", "closes_at": closes_at, "context": context}
        | {"crowd": {"Yes": 0.2 + number / 10, "No": 0.8 - number / 10}},
    ]
    outcomes = [
        {"name": "Yes", "resolution": ["no", "yes"][won]},
        {"name": "No", "resolution": ["yes", "no"][won]},
    ]
    head = {"slug": slug, "title": f"Will thing {number} happen?", "criteria": "As written.", "category": "T"}
    return (
        head
        | {"mutually_exclusive": True, "close_at": "2026-06-09T17:45:00Z"}
        | {
            "outcomes": outcomes,
            "windows": windows,
        }
    )


def prophet(*arguments):
    ran = CliRunner().invoke(prophet_app, list(arguments))
    assert ran.exit_code == 0, ran.output
    return ran.stdout


@pytest.fixture(autouse=True)
def agent_file(keys, configure, injected_clock, tmp_path, monkeypatch):
    # `prophet` adds a log handler, which must not outlive this test's stderr.
    monkeypatch.setattr(logging.getLogger("arena"), "handlers", [])
    keys("arena", "anthropic", "tavily")
    configure(ARENA_CACHE_DIR=tmp_path / "sdk")
    Path("agent.py").write_text("from foresay import ForesayAgent\n")


@pytest.mark.parametrize("variant", ["market", "panel"])
def test_prophet_eval_and_foresay_replay_give_the_same_brier(world, foresay, configure, variant):
    configure(FORESAY_VARIANT=variant)
    world.arena.datasets["past"] = arena.datasets.build_tarball([record(number) for number in range(4)])
    Path("past.tar.gz").write_bytes(world.arena.datasets["past"][0])

    theirs = json.loads(prophet("eval", "agent.py", "--dataset", "past", "--json"))
    ours = foresay("replay", "past.tar.gz", "--variant", variant).ok["variants"][variant]

    assert (theirs["failures"], theirs["n_events"], ours["n_failed"]) == ([], 4, 0)
    assert (theirs["brier"], theirs["skill"]) == pytest.approx((ours["brier"]["arena"], ours["skill"]))


@pytest.mark.parametrize("closes_at", ["2026-06-03T00:00:00Z", "2026-06-09T17:45:00Z", None])
def test_an_evaluation_sees_only_what_was_frozen(world, make_app, closes_at):
    world.web.add("https://news.example/today", "It happened.")
    dataset = arena.datasets.Dataset.from_records("past", "v1", [record(1, closes_at)])

    report = arena.evaluate(
        ForesayAgent("panel:search=tavily,evidence=hindsight,trials=1"), dataset, workers=1
    )

    assert report.failures == [] and {request.service for request in world.requests} == {"anthropic"}
    _, priced = prompts = world.models.prompts()
    assert "Frozen fact 1." in priced and "market price 0.3" in priced
    assert not any(day in prompt for prompt in prompts for day in ("2026-06-09", "2026-06-15"))
    assert make_app().live_history.entries() == []


def test_given_the_dataset_the_agent_sends_the_same_prompts_as_a_replay(world, foresay):
    dataset = arena.datasets.Dataset.from_records("past", "v1", [record(1)])
    Path("past.jsonl").write_text(json.dumps(record(1)))
    arena.evaluate(ForesayAgent("multi_outcome_retrieval", dataset=dataset), dataset)
    foresay("replay", "past.jsonl", "--variant", "multi_outcome_retrieval")
    prompts = world.models.prompts()
    assert len(prompts) == 4 and sorted(prompts[:2]) == sorted(prompts[2:])


def test_an_evaluation_refuses_contamination_unless_allowed_and_warns_of_fallbacks(caplog):
    old = json.loads(json.dumps(record(1)).replace("2026-06", "2024-06"))
    dataset = arena.datasets.Dataset.from_records("past", "v1", [old])
    refused = arena.evaluate(ForesayAgent("opus_47", max_usd=0), dataset)
    report = arena.evaluate(ForesayAgent("opus_47", max_usd=0, allow_contaminated=True), dataset)
    assert (report.failures, report.n_events) == ([], 1)
    assert "is contaminated" in refused.failures[0].error
    for warning in ("the doubt contaminated", "cap_spent (2 forecasts)"):
        assert warning in caplog.text


def test_under_prophet_run_it_is_live_and_a_preview_is_not_paid_for_twice(world, configure, make_app):
    configure(FORESAY_VARIANT="multi_outcome_retrieval", FORESAY_ARENA_AGENT="our-agent")
    world.arena.add("a")
    world.web.add("https://news.example/today", "Fresh news.")

    prophet("run", "agent.py", "--once", "--dry-run")
    prophet("run", "agent.py", "--once")

    [prompt] = world.models.prompts()
    assert "Fresh news." in prompt and "The rules of a." in prompt
    assert (world.arena.answered, world.arena.agents["our-agent"]["track"]) == (["a"], "agentic")
    assert [event.origin for event in make_app().live_history.open_events().events] == ["arena"]
