"""Writes a new sample store: `python -m tests.stored.write format-N[-NAME]`. It never replaces one.

The NAME `kinds` holds what is not a choice among labels by a function: see `other_kinds`. `deleted`
holds what outlasts a deleted run.
The events are invented, and the model and the web are the tests' fakes.
"""

import json
import os
import shutil
import sqlite3
import sys
import tempfile
from contextlib import chdir, closing, contextmanager
from pathlib import Path
from unittest import mock

from foresay.api.predicting import answer_event
from foresay.backtest.config import read_config
from foresay.backtest.runners.protocol import INTERRUPTED
from foresay.cli.main import run
from foresay.domain.records import FORMAT
from foresay.services.http import Http
from foresay.settings import read_settings
from foresay.wiring import App
from tests.backtest.processes import until
from tests.fakes.clock import FakeClock
from tests.fakes.metaculus import KINDS
from tests.fakes.world import World
from tests.samples import MATCH, add_clean_pages, mixed_events, past_events, write_news, yes_no_events

# Its own prompt, so that rewording the built-in one does not change what was run.
VARIANT = "multi_outcome_retrieval:prompt=mine.txt"
# The sample keeps its own forecaster, so that no later change to ours alters what it asks.
FORECASTER = """\
def forecast(question, ctx):
    p = float(ctx.generate(f"Give the chance that the Otters win: {question.title}").text)
    return {"Otters": p, "Kites": 1 - p}
"""
_ENDPOINT = "http://anthropic.invalid"


def replays():
    Path("past.json").write_text(json.dumps(past_events(3, crowd={"Otters": 0.4, "Kites": 0.6})))
    Path("home/variants").mkdir(parents=True)
    Path("home/variants/mine.txt").write_text("Think like an actuary. $today")
    assert run(["datasets", "add", "past.json", "--name", "past"]) == 0
    assert run(["replay", "past", "--variant", "baseline", "--variant", VARIANT, "--run-id", "whole"]) == 0
    capped = ["--workers", "1", "--max-usd", "0.09", "--run-id", "capped", "--fresh"]
    assert run(["replay", "past", "--variant", VARIANT, *capped]) == 1


def live_forecasts():
    app = App(read_settings(), FakeClock())
    for name in ("settled", "open"):
        event = MATCH | {"event_id": name, "close_time": "2026-06-20", "crowd": {"Otters": 0.3, "Kites": 0.7}}
        answer_event(app, event, "panel", None, None)
    assert run(["shadow", "resolve", "settled", "--winner", "Kites", "--known-at", "2026-06-21"]) == 0
    assert run(["variants", "serve", VARIANT]) == 0


@contextmanager
def app_for_studies(world):
    """Give an app whose clock and model's address are always the same, as the journal's keys need."""
    send = Http.send

    def to_the_fake(http, service, method, url, *arguments, **options):
        return send(
            http, service, method, url.replace(_ENDPOINT, f"{world.url}/anthropic"), *arguments, **options
        )

    with (
        mock.patch.object(Http, "send", to_the_fake),
        mock.patch.dict(os.environ, ANTHROPIC_BASE_URL=_ENDPOINT),
        mock.patch.object(sys, "path", [*sys.path, str(Path(os.environ["FORESAY_HOME"], "code").absolute())]),
    ):
        # A month after the live forecasts, so that the two do not share a monthly budget.
        clock = FakeClock()
        clock.sleep(31 * 24 * 3600)
        yield App(read_settings(), clock)


def start_study(app, run_id, **options):
    """Start a replay of the sample's own forecaster, and give the future of its report."""
    variant = {"name": "own", "forecaster": "sample_forecaster:forecast", "model": "claude-sonnet-5"}
    config = read_config({"dataset": "past", "variants": [variant], "run_id": run_id, **options})
    return app.local_runner.launch(app.planner.plan(config, app.names))


def studies(world):
    """Buy one question's reply directly, then leave the other two in an open batch."""
    Path("home/code").mkdir()
    Path("home/code/sample_forecaster.py").write_text(FORECASTER)
    world.models.batches.polls_to_end = None
    with app_for_studies(world) as app:
        assert start_study(app, "direct", limit=1).result().status == "complete"
        batched = start_study(app, "batched", batch=True)
        until(lambda: any(batch.batch_id for batch in app.runs.open_batches("batched")))
        app.runs.ask_to_stop("batched", INTERRUPTED)
        assert batched.result().status == "incomplete"
    (batch,) = world.models.batches.submitted
    Path("home/at-the-vendor.json").write_text(json.dumps(batch.requests))


def other_kinds(world):
    """Store numbers and dates, a corpus, a command's run, a tournament's forecasts and results, and a
    pack."""
    Path("mixed.json").write_text(json.dumps(mixed_events(4)))
    Path("yes_no.json").write_text(json.dumps(yes_no_events(1)))
    Path("bot.sh").write_text("""echo '{"probabilities": {"Yes": 0.75}}'""")
    Path("bot.toml").write_text('command = "sh bot.sh"')
    assert run(["corpus", "add", "news", write_news(2)]) == 0
    assert run(["datasets", "add", "mixed.json"]) == 0
    assert run(["replay", "mixed", "--variant", "opus_47:search=corpus:news", "--run-id", "numbers"]) == 0
    assert run(["replay", "yes_no.json", "--variant", "bot.toml", "--run-id", "command"]) == 0
    assert run(["runs", "pack", "numbers", "--out", "home/numbers.zip"]) == 0
    enter = ["metaculus", "run", "--tournament", "cup", "--variant", "opus_47", "--once"]
    world.metaculus.add(question=world.metaculus.question(**KINDS[3]))
    [post] = world.metaculus.posts
    assert run(enter) == 0
    post["status"] = "resolved"
    post["question"] |= {"status": "resolved", "resolution": "250.0"}
    assert run(enter) == 0


def deleted_run():
    """Try a variant on the test half, delete its run, and give that run's id to another variant."""
    Path("past.json").write_text(json.dumps(past_events(4)))
    assert run(["datasets", "add", "past.json"]) == 0
    order = ["replay", "past", "--split", "test", "--run-id", "again"]
    assert run([*order, "--variant", "opus_47"]) == 0
    assert run(["runs", "delete", "again", "--yes"]) == 0
    assert run([*order, "--variant", "market", "--variant", "baseline"]) == 0


def main(name):
    assert name.split("-")[:2] == ["format", str(FORMAT)], f"its name must begin with format-{FORMAT}"
    target = Path(__file__).with_name(name)
    with closing(World()) as world, tempfile.TemporaryDirectory() as folder, chdir(folder):
        add_clean_pages(world.web, 3)
        settings = world.environment("anthropic", "tavily", "metaculus") | {
            "FORESAY_HOME": "home",
            "PATH": os.defpath,
        }
        with mock.patch.dict(os.environ, settings, clear=True):
            if name.endswith("-kinds"):
                other_kinds(world)
            elif name.endswith("-deleted"):
                deleted_run()
            else:
                replays()
                live_forecasts()
                studies(world)
        for manifest in Path("home/runs").glob("*/run.json"):
            manifest.write_text(manifest.read_text().replace(str(Path.cwd()), "/bot"))
        shutil.copytree(
            "home",
            target,
            ignore=shutil.ignore_patterns("foresay.db*", "locks", "fetched", "*-shm", "__pycache__"),
        )
        with closing(sqlite3.connect("home/foresay.db")) as database:
            database.execute("VACUUM INTO ?", (str(target / "foresay.db"),))


if __name__ == "__main__":
    main(sys.argv[1])
