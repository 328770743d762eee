"""Writes the sample store of a new format: `python -m tests.stored.write`. It never replaces one.

The events are invented, and the model and the web are the tests' fakes.
"""

import json
import os
import shutil
import sqlite3
import tempfile
from contextlib import chdir, closing
from pathlib import Path
from unittest import mock

from foresay.api.predicting import answer_event
from foresay.cli.main import run
from foresay.domain.records import FORMAT
from foresay.settings import read_settings
from foresay.wiring import App
from tests.fakes.clock import FakeClock
from tests.fakes.world import World
from tests.samples import MATCH, add_clean_pages, past_events

# Its own prompt, so that rewording the built-in one does not change what was run.
VARIANT = "multi_outcome_retrieval:prompt=mine.txt"


def replays():
    Path("past.json").write_text(json.dumps(past_events(3, crowd={"Otters": 0.4, "Kites": 0.6})))
    Path("home/variants").mkdir(parents=True)
    Path("home/variants/mine.txt").write_text("Think like an actuary. $today")
    assert run(["datasets", "add", "past.json", "--name", "past"]) == 0
    assert run(["replay", "past", "--variant", "baseline", "--variant", VARIANT, "--run-id", "whole"]) == 0
    capped = ["--workers", "1", "--max-usd", "0.09", "--run-id", "capped"]
    assert run(["replay", "past", "--variant", VARIANT, *capped]) == 1


def live_forecasts():
    app = App(read_settings(), FakeClock())
    for name in ("settled", "open"):
        event = MATCH | {"event_id": name, "close_time": "2026-06-20", "crowd": {"Otters": 0.3, "Kites": 0.7}}
        answer_event(app, event, "panel", None, None)
    assert run(["shadow", "resolve", "settled", "--winner", "Kites", "--known-at", "2026-06-21"]) == 0
    assert run(["variants", "serve", VARIANT]) == 0


def main():
    target = Path(__file__).with_name(f"format-{FORMAT}")
    with closing(World()) as world, tempfile.TemporaryDirectory() as folder, chdir(folder):
        add_clean_pages(world.web, 3)
        settings = world.environment("anthropic", "tavily") | {"FORESAY_HOME": "home"}
        with mock.patch.dict(os.environ, settings, clear=True):
            replays()
            live_forecasts()
        shutil.copytree("home", target, ignore=shutil.ignore_patterns("foresay.db*", "locks"))
        with closing(sqlite3.connect("home/foresay.db")) as database:
            database.execute("VACUUM INTO ?", (str(target / "foresay.db"),))


if __name__ == "__main__":
    main()
