"""Follows each tutorial as its reader would, against the fakes.

Every `sh` block is run, unless a `<!-- not run: why -->` line stands above it. A `python` or `toml` block
starts with a comment that names its file in examples/, and must be that file. A `text` block is output,
which is checked where the real data is at hand.
"""

import json
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from foresay import load_run, wiring
from tests.datasets.samples import question_set, resolution_set, subset, subset_row
from tests.fakes.hubs import Hubs

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^(<!-- not run: .+ -->\n)?```(\w*)\n((?:.*\n)*?)```$", re.MULTILINE)
LOCAL_SERVER = re.compile(r"http://(?:127\.0\.0\.1|localhost):\d+(?=/v1)")
SUBSET = "prophetarena/Prophet-Arena-Subset-100/subset_data_100.csv"
BENCH = "forecastingresearch/forecastbench-datasets/datasets"
DUE = "2026-03-15"
MARKETS = 8


def blocks(tutorial, *languages):
    page = "README.md" if tutorial == "README" else f"docs/tutorial-{tutorial}.md"
    found = BLOCK.findall((ROOT / page).read_text())
    return [text for not_run, language, text in found if language in languages and not not_run]


def commands(tutorial):
    lines = "".join(blocks(tutorial, "sh")).replace("\\\n", " ").splitlines()
    return [line for line in lines if shlex.split(line, comments=True)]


def invented_subset():
    """Return 60 matches in two categories. Elm is priced at 0.7, and wins three in four."""
    books = {"Elm": {"yes_bid": 68, "yes_ask": 72}, "Ash": {"yes_bid": 32, "yes_ask": 36}}
    rows = [
        subset_row(
            event_ticker=f"KXCUP-{number}",
            title=f"Ash vs Elm in round {number}",
            category="Sports" if number % 3 else "Games",
            market_info=repr(books),
            market_outcome=repr({"Elm": int(number % 4 > 0), "Ash": int(number % 4 == 0)}),
            snapshot_time="2025-07-01 12:00:00+00:00",
            close_time="2025-07-02 12:00:00+00:00",
        )
        for number in range(60)
    ]
    return subset(*rows)


def invented_round():
    """Return a round's questions and results: markets at 0.3 that resolve No, and a series with two dates."""
    questions, results = question_set(DUE), resolution_set(DUE)
    market, _, series = questions["questions"]
    settled, _, series_result, _ = results["resolutions"]
    names = [f"bridge-{number}" for number in range(MARKETS)]
    questions["questions"] = [series, *(market | {"id": id, "question": f"Will {id} open?"} for id in names)]
    results["resolutions"] = [series_result, *(settled | {"id": id, "resolved_to": 0.0} for id in names)]
    return questions, results


@pytest.fixture
def hubs(world):
    hubs = Hubs(world)
    hubs.hugging_face[SUBSET] = invented_subset()
    questions, results = invented_round()
    hubs.github[f"{BENCH}/question_sets/{DUE}-llm.json"] = questions
    hubs.github[f"{BENCH}/resolution_sets/{DUE}_resolution_set.json"] = results
    return hubs


@pytest.fixture
def follow(foresay, world, hubs, tmp_path, monkeypatch, capsys):
    """Run a tutorial's commands beside a copy of examples/, and return what each printed."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("FORESAY_HOME")
    shutil.copytree(ROOT / "examples", "examples")
    for path in Path("examples").rglob("*.toml"):
        path.write_text(LOCAL_SERVER.sub(f"{world.url}/local", path.read_text()))

    def run(line):
        program, *arguments = shlex.split(line, comments=True)
        if program == "foresay":
            ran = foresay(*arguments, as_json=False)
            assert ran.code == 0, f"{line}\n{ran.err}"
            return ran.err + ran.out
        if program == "python":
            runpy.run_path(*arguments, run_name="__main__")
        elif program == "make":
            assert f"\n{arguments[0]}:" in (ROOT / "Makefile").read_text()  # CI runs it.
        elif program == "cd":
            monkeypatch.chdir(*arguments)
        elif program == "export":
            monkeypatch.setenv(*arguments[0].split("=", 1))
        else:
            subprocess.run(["bash", "-c", line], check=True)
        return capsys.readouterr().out

    return lambda tutorial: {line: run(line) for line in commands(tutorial)}


def printed_by(start, printed):
    """Return the output of the last command that starts with these words."""
    return [output for line, output in printed.items() if line.startswith(start)][-1]


def test_the_code_in_the_tutorials_is_the_code_in_examples():
    tutorials = [page.stem.removeprefix("tutorial-") for page in ROOT.glob("docs/tutorial-*.md")]
    code = [text for tutorial in tutorials for text in blocks(tutorial, "python", "toml")]
    shown = dict(text.removeprefix("# ").split("\n", 1) for text in code)
    files = [path for name in tutorials for path in ROOT.glob(f"examples/{name}/*") if path.is_file()]

    assert shown == {path.relative_to(ROOT).as_posix(): path.read_text() for path in files}
    assert [name for name in tutorials if f"test_{name.replace('-', '_')}" not in globals()] == []


def test_first_study(follow, world):
    printed = follow("first-study")
    run = load_run("first")

    assert (run.status, run.summary["spent_usd"], world.models.asked) == ("complete", 0, [])
    assert "inconclusive" in printed_by("foresay compare", printed)
    assert "<h2>Calibration</h2>" in Path("~/.foresay/runs/first/report.html").expanduser().read_text()

    header, _, *rows = map(str.split, printed_by("python", printed).splitlines())
    n_events = sum(int(row[-1]) for row in rows)
    assert n_events + load_run("final").scores["market"]["n_events"] == 60
    assert printed_by("foresay reproduce", printed).splitlines()[-1].startswith("same")
    for column, variant in enumerate(header[1:-1], 1):
        mean = sum(float(row[column]) * int(row[-1]) for row in rows) / n_events
        assert mean == pytest.approx(run.scores[variant]["brier"]["arena"], abs=1e-4)


def test_the_first_study_shows_what_the_real_data_gives(follow, hubs, shared):
    hubs.hugging_face[SUBSET] = (shared / "arena/subset-100.csv").read_bytes()
    printed = [line.split() for line in "".join(follow("first-study").values()).splitlines()]
    shown = [line.split() for line in "".join(blocks("first-study", "text")).splitlines()]

    assert shown
    assert [line for line in shown if line not in printed] == []
    report = Path(load_run("first").summary["report"]).read_text()
    page = (ROOT / "docs/tutorial-first-study.md").read_text()
    _, *sections = re.findall(r"^\| ([^|]+) \|", page, re.MULTILINE)
    assert [name for name in sections if f"<h2>{name}</h2>" not in report] == []


def test_own_forecaster(follow, keys, world):
    keys("anthropic", "tavily")
    world.models.answer = lambda asked: "The price of 0.95 seems high.\n0.7"
    captures = {"2026-03-01": "The bridge is nearly built."}
    world.web.add(
        "https://news.example/bridge", "The bridge stayed shut.", date="2026-03-01", captures=captures
    )
    printed = follow("own-forecaster")
    pilot, sweep = load_run("pilot"), load_run("sweep")

    assert "0.600" in printed_by("foresay predict", printed)
    _, *replayed = world.models.prompts()
    assert len(replayed) == MARKETS
    assert all("nearly built" in prompt and "stayed shut" not in prompt for prompt in replayed)
    assert pilot.summary["spent_usd"] > 0
    assert f"complete: $0.00 spent, {5 * MARKETS} replies reused" in printed_by("python", printed)
    assert sweep.summary["spent_usd"] == 0
    # From the price of 0.3 to the model's 0.7, on questions that all resolved No.
    briers = [scores["brier"]["arena"] for scores in sweep.scores.values()]
    assert briers == pytest.approx([p**2 for p in (0.3, 0.4, 0.5, 0.6, 0.7)])
    assert pilot.scores["blend.toml"]["brier"]["arena"] == briers[2]
    assert "+0.0700" in printed_by("foresay compare", printed)


def test_forecastbench(follow, keys, clock, monkeypatch):
    keys("anthropic", "tavily")
    clock.set(f"{DUE}T09:00:00Z")
    monkeypatch.setattr(wiring, "SystemClock", lambda: clock)
    printed = follow("forecastbench")
    free, model = (json.loads(Path(f"submission/{DUE}.Acme.{n}.json").read_text()) for n in (1, 2))

    assert "hindsight" not in "".join(printed.values()).lower()
    assert (free["model"], free["model_organization"]) == ("baseline", "Acme")
    assert (model["model"], model["model_organization"]) == ("Sonnet 5.6 with search", "Anthropic")
    assert len(free["forecasts"]) == len(model["forecasts"]) == MARKETS + 2
    assert {row["forecast"] for row in free["forecasts"] if row["source"] == "polymarket"} == {0.3}
    assert {row["reasoning"] for row in model["forecasts"]} == {"A fake model's guess."}
    assert "markets 70.0" in printed_by("foresay score", printed)
    assert f"on {MARKETS + 1} events" in printed_by("foresay compare", printed)


def test_bot(follow, keys, world, configure):
    keys("anthropic")
    configure(PATH=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    world.models.answer = lambda asked: "0.1" if "Most things" in asked.prompt else "0.6"
    printed = follow("bot")

    assert "arena Brier -0.3500" in printed_by("foresay compare", printed)
    assert all(f"Today is {DUE}" in prompt for prompt in world.models.prompts())
    assert "gpt-4o by claude-sonnet-5" in printed_by("foresay replay", printed)


def test_local_model(follow, world):
    printed = follow("local-model")
    run = load_run("local")
    rows = [row for row in run.rows() if row["variant"] != "market"]

    assert (run.status, run.summary["spent_usd"]) == ("complete", 0)
    assert [(row["status"], row["contaminated"]) for row in rows] == [("ok", False)] * 6
    assert len(world.calls("local")) == len(world.models.asked) == 3 + 1
    [warning] = blocks("local-model", "text")
    assert warning in printed_by("foresay predict", printed)


def test_the_readmes_forecaster_runs(foresay, hubs, keys, world, capsys):
    keys("anthropic", "tavily")
    assert foresay("datasets", "pull", "forecastbench").code == 0
    (code,) = [text for _, kind, text in BLOCK.findall((ROOT / "README.md").read_text()) if kind == "python"]
    exec(code, {})

    assert "single_binary" in capsys.readouterr().out
    assert len(world.models.asked) == MARKETS + 1


def test_the_readmes_commands_run(follow, keys, configure):
    keys("anthropic")
    configure(PATH=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    printed = follow("README")

    assert "Nothing was spent" in printed_by("foresay replay forecastbench --variant examples", printed)
    assert Path("study.zip").exists()
