"""Run the commands as a user would."""

import io
import json
import subprocess
import sys
from pathlib import Path

import pytest

import foresay as package
from tests.samples import DEMO, MATCH, past_events


def test_the_demo_needs_no_key_or_network_and_shows_the_gate(foresay, world):
    ran = foresay("demo", as_json=False)

    assert ran.code == 0
    assert all(
        words in ran.out
        for words in ("invented", "kept: frozen", "dropped: recorded_after_cutoff", "arena Brier")
    )
    assert world.requests == []


def test_every_command_prints_text_and_json(foresay, keys):
    keys("anthropic", "tavily")
    trace = foresay("predict", "--title", "Who will win?", "--outcome", "A", "--outcome", "B").ok["trace_id"]
    assert (
        foresay(
            "replay",
            DEMO,
            "--variant",
            "market",
            "--variant",
            "baseline",
            "--run-id",
            "r",
            "--out",
            "f.jsonl",
        ).code
        == 0
    )
    commands = {
        ("predict", "--title", "Rain?"): "foresay traces show",
        ("replay", DEMO, "--estimate"): "Nothing was spent",
        ("score", "r:market", "--report", "report.html"): "arena Brier",
        ("score", "f.jsonl:market", "--against", DEMO): "arena Brier",
        ("compare", "r:market", "r:baseline"): "inconclusive",
        ("export", "r:market", "--format", "prophet", "--out", "p.json"): "16 forecasts",
        ("runs",): "complete",
        ("runs", "show", "r"): "32 of 32",
        ("runs", "stop", "r"): "already complete",
        ("traces",): "baseline",
        ("traces", "show", trace): "Question: Who will win?",
        ("traces", "export", "--run", "r", "--out", "t.jsonl"): "32 traces",
        ("variants",): "hybrid_routed",
        ("variants", "show", "panel:trials=5"): "trials = 5",
        ("variants", "models"): "2026-10-31 (assumed)",
        ("doctor",): "OPENAI_API_KEY",
    }
    for command, expected in commands.items():
        assert expected in foresay(*command, as_json=False).out, command
        assert isinstance(foresay(*command).ok, dict)
    assert {json.loads(line)["format"] for line in Path("t.jsonl").read_text().splitlines()} == {1}


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (["predict"], "--title"),
        (["predict", "missing.json"], "missing.json"),
        (["predict", DEMO], "holds 17 events"),
        (["replay"], "DATASET"),
        (["replay", DEMO, "--workers", "many"], "--workers"),
        (["replay", "subset-100"], "datasets pull"),
        (["score", "nothing"], "neither a file nor a run"),
        (["score", DEMO], "--against"),
        (["traces", "show", "../x"], "no trace"),
        (["runs", "show", "x"], "no run"),
        (["frobnicate"], "frobnicate"),
    ],
)
def test_bad_input_exits_2_and_names_the_cause(foresay, command, cause):
    ran = foresay(*command)
    assert (ran.code, ran.json["error"]["code"]) == (2, "bad_input")
    assert cause in ran.json["error"]["message"]


def test_predict_reads_stdin_and_says_when_it_has_no_key(foresay, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(json.dumps(MATCH).encode("utf-16"))))
    ran = foresay("predict", "-")
    assert ran.ok["prediction"] == {"Otters": 0.5, "Kites": 0.5}
    assert "baseline" in ran.err


def test_settings_come_from_dot_env_and_a_bad_one_is_named(foresay):
    Path(".env").write_bytes(b"\xef\xbb\xbfFORESAY_VARIANT=market\r\nANTHROPIC_API_KEY=\r\nUNRELATED=1\r\n")
    assert foresay("variants").ok["default"] == "market"
    Path(".env").write_text("FORESAY_DAILY_USD=lots")
    assert foresay("variants").json["error"]["message"].startswith("FORESAY_DAILY_USD")


def test_the_example_env_file_names_every_setting_and_changes_nothing(foresay):
    from foresay.settings import Settings, read_settings

    example = Path(__file__).parents[2] / ".env.example"
    set_by_the_stack = {"bucket", "table", "state_machine", "predict_function", "commit"}
    names = [name for name in Settings.model_fields if name.removeprefix("foresay_") not in set_by_the_stack]
    assert [name for name in names if f"{name.upper()}=" not in example.read_text()] == []
    assert read_settings(example) == read_settings()


def test_a_variant_file_extends_another_and_brings_its_prompt(foresay, keys, world, tmp_path):
    keys("anthropic")
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/v.toml").write_text(
        'extends = "opus_47"\nprompt = "p.txt"\ntrials = 2', encoding="utf-16"
    )
    (tmp_path / "mine/p.txt").write_text("Costs $5. $today")
    assert foresay("predict", "--title", "Rain?", "--variant", "mine/v.toml:trials=3").ok["status"] == "ok"
    assert [asked.system.startswith("Costs $5. Today's date") for asked in world.models.asked] == [True] * 3


def test_a_run_is_ranked_among_people(foresay):
    Path("past.json").write_text(json.dumps(past_events(3, resolved_outcome="Kites")))
    rows = [
        f"{name},match-{n},Kites,{p}" for name, p in (("a", 0.9), ("b", 0.7), ("c", 0.2)) for n in range(3)
    ]
    Path("people.csv").write_text("\n".join(["forecaster,question,outcome,probability", *rows]))
    assert foresay("replay", "past.json", "--run-id", "r").code == 0
    humans = foresay("score", "r", "--humans", "people.csv").ok["humans"]
    assert (humans["rank"], humans["rank_of"], humans["median_brier"]) == (3, 4, pytest.approx(0.09))


def test_doctor_tells_a_refused_key_from_a_missing_one(foresay, configure, world):
    configure(ANTHROPIC_API_KEY="sk-wrong-0123456789")
    ran = foresay("doctor")
    states = {check["name"]: check["state"] for check in ran.json["checks"]}

    assert (ran.code, states["ANTHROPIC_API_KEY"], states["OPENAI_API_KEY"], states["store"]) == (
        1,
        "broken",
        "missing",
        "ok",
    )
    assert "sk-wrong" not in ran.out
    assert world.calls("openai", "openrouter", "tavily") == []


def test_terminal_control_codes_are_removed_from_titles(foresay):
    foresay("predict", "--title", "[bold]Rain\x1b[2J?")
    assert "[bold]Rain[2J?" in foresay("traces", as_json=False).out


def test_the_public_python_names_work(world):
    assert set(package.__all__) >= {"ForesayAgent", "ForesayError", "InputError", "__version__", "predict"}
    assert all(getattr(package, name) for name in package.__all__)
    assert package.predict(MATCH | {"crowd": {"Otters": 0.6}}, variant="baseline")["prediction"] == {
        "Otters": 0.6,
        "Kites": 0.4,
    }
    with pytest.raises(package.InputError, match="as_of_date"):
        package.predict(MATCH, as_of="yesterday-ish")


def test_help_imports_no_slow_library():
    code = "import sys, foresay.cli.main; print({'pydantic', 'httpx', 'numpy', 'rich'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (["runs", "--stack", "prod", "stop", "r"], "after `stop`"),
        (["datasets", "--stack", "prod", "list"], "after `list`"),
        (["traces", "list", "--run", "nope"], "no run 'nope'"),
        (["traces", "export", "--run", "nope"], "no run 'nope'"),
    ],
)
def test_an_option_that_cannot_apply_is_refused(foresay, command, cause):
    ran = foresay(*command)
    assert (ran.code, cause in ran.json["error"]["message"]) == (2, True)


def test_doctor_notices_an_outage_and_a_missing_search_key(foresay, world, keys, configure):
    keys("anthropic")
    configure(FORESAY_VARIANT="panel:search=exa")
    world.fail("wayback", "529")
    states = {check["name"]: check["state"] for check in foresay("doctor").json["checks"]}
    assert (states["variant"], states["wayback"], states["kalshi"]) == ("broken", "missing", "ok")


def test_a_trace_says_why_a_call_has_no_reply(foresay, keys, world):
    keys("anthropic")
    world.fail("anthropic", "529", times=10)
    trace_id = foresay("predict", "--title", "Rain?", "--variant", "opus_47").json["trace_id"]

    assert "No reply: anthropic answered 529" in foresay("traces", "show", trace_id, as_json=False).out
