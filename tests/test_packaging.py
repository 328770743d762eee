"""What pip installs does the main job from any folder."""

import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from tests.command.test_commands import HEAD
from tests.samples import mixed_events, write_news, yes_no_events

ROOT = Path(__file__).parents[1]
# Taken before the tests' guard clears it: pip needs the machine's own way to its packages.
PIP_ENVIRONMENT = dict(os.environ)

pytestmark = pytest.mark.packaging


def call(*command, environment=None):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stderr
    return done.stdout


def lowest_versions():
    """Pin each dependency to the oldest release that pyproject.toml allows."""
    needs = map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"])
    return [
        f"{need.name}=={bound.version}"
        for need in needs
        for bound in need.specifier
        if bound.operator == ">="
    ]


@pytest.mark.parametrize("source", ["wheel", "git", "lowest"])
def test_an_installed_foresay_forecasts_replays_and_reports(source, tmp_path, keys):
    keys("anthropic", "tavily")
    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        call(sys.executable, "-m", "build", "--wheel", "--outdir", "dist", ROOT, environment=PIP_ENVIRONMENT)
        (package,) = Path("dist").glob("*.whl")
    call(sys.executable, "-m", "venv", "env")
    call(
        "env/bin/pip",
        "install",
        "--no-compile",
        package,
        *lowest_versions() * (source == "lowest"),
        environment=PIP_ENVIRONMENT,
    )

    demo = json.loads(call("env/bin/foresay", "demo", "--json"))
    assert demo["variants"]["baseline"]["n_forecasts"] == 16
    assert "<svg" in Path(demo["report"]).read_text()
    assert json.loads(call("env/bin/foresay", "predict", "--title", "Rain?", "--json"))["status"] == "ok"

    call("env/bin/foresay", "corpus", "add", "news", write_news(3))
    Path("mixed.json").write_text(json.dumps(mixed_events(4)))
    Path("yes_no.json").write_text(json.dumps(yes_no_events(2)))
    Path("bot.py").write_text(HEAD + 'answer(float(ask(question["title"])))')
    Path("bot.toml").write_text('command = "python3 bot.py"\nmodel = "claude-sonnet-5"')
    for dataset, variant, count in (
        ("mixed.json", "lean:search=corpus:news", 4),
        ("yes_no.json", "bot.toml", 2),
    ):
        run = json.loads(call("env/bin/foresay", "replay", dataset, "--variant", variant, "--json"))
        assert (run["variants"][variant]["n_forecasts"], run["variants"][variant]["n_failed"]) == (count, 0)
    Path("log.csv").write_bytes(
        "question;probability;result\nBude sněžit v Plzni?;0,9;Yes\n".encode("cp1250")
    )
    assert json.loads(call("env/bin/foresay", "score", "log.csv", "--json"))["n_forecasts"] == 1
