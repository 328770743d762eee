"""Holds the core to its size: a replay that needs little runs little of our code."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

# It lists each of our files, templates too, in which a function runs. What runs only at import is left out.
WATCHED = """
import inspect, json, sys, threading

ran = set()

def note(frame, event, _):
    code = frame.f_code
    if event == "call" and "/foresay/" in code.co_filename and code.co_flags & inspect.CO_OPTIMIZED:
        while frame and frame.f_code.co_name != "_find_and_load":
            frame = frame.f_back
        if not frame:
            ran.add(code.co_filename.rpartition("/foresay/")[2])

threading.setprofile(note)
sys.setprofile(note)
{replay}
sys.setprofile(None)
print(json.dumps(sorted(ran)))
"""
REPLAYS = {
    "python": "import foresay, mine; assert foresay.replay({file!r}, mine.forecast).status == 'complete'",
    "command": "from foresay.cli.main import run\n"
    "assert run(['replay', {file!r}, '--variant', 'mine.py:forecast']) == 0",
    "built in": "from foresay.cli.main import run\n"
    "assert run(['replay', {file!r}, '--variant', 'uniform_prior', '--json']) == 0",
}
QUESTION = {"id": "a", "title": "Will it snow?", "as_of_date": "2026-03-01", "resolved_outcome": "Yes"}


@pytest.mark.parametrize("file", ["one.csv", "one.json"])
@pytest.mark.parametrize("front", REPLAYS)
def test_a_constant_forecaster_on_one_question_runs_in_under_80_files(front, file):
    Path("one.json").write_text(json.dumps([QUESTION]))
    Path("one.csv").write_text(f"{','.join(QUESTION)}\n{','.join(QUESTION.values())}\n")
    Path("mine.py").write_text("def forecast(question, ctx):\n    return {'Yes': 0.6, 'No': 0.4}\n")
    script = WATCHED.format(replay=REPLAYS[front].format(file=file))
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)

    ran = json.loads(done.stdout.splitlines()[-1])
    assert {"forecasting/harness.py", "scoring/templates/report.html"} <= set(ran)
    assert [name for name in ran if name.startswith(("llm/", "services/", "backtest/batches/"))] == []
    assert len(ran) < 80, ran
