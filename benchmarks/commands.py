"""Time whole commands: a replay, scoring, the baseline and `--help`."""

import compileall
import json
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import median

from benchmarks import scoring as scoring_case
from benchmarks.measure import alternating_medians, python_seconds, python_usage, with_target
from tests.fakes.world import World

EVENTS, WORKERS, LATENCY_S = 1200, 64, 1
PEER = Path(__file__).with_name("arena_peer.py")
ROOT, RELEASE = Path(__file__).parents[1], "8cecae8"
FORECASTBENCH = ROOT.parent / "shared/data/forecastbench"


def write_events(path, count):
    """Write a dataset of invented Yes or No questions, each with a price, in the arena's format."""
    window = {"round": 0, "taken_at": "2026-06-01T00:00:00Z", "crowd": {"Yes": 0.4, "No": 0.6}, "context": []}
    outcomes = [{"name": "Yes", "resolution": "yes"}, {"name": "No", "resolution": "no"}]
    event = {"close_at": "2026-06-09T00:00:00Z", "outcomes": outcomes, "windows": [window]}
    lines = [json.dumps(event | {"slug": f"q{n}", "title": f"Will ferry {n} sail?"}) for n in range(count)]
    path.write_text("\n".join(lines))
    return path


@contextmanager
def _slow_model():
    """Give a fake model that takes a second to answer, and a dataset to ask it about."""
    with closing(World()) as world, tempfile.TemporaryDirectory() as folder:
        world.models.latency = LATENCY_S
        yield world, write_events(Path(folder, "events.jsonl"), EVENTS)


def _paid_replay_seconds(dataset, variant, environment):
    options = ("--variant", variant, "--workers", WORKERS, "--max-usd", 100)
    return python_seconds("-m", "foresay", "replay", dataset, *options, environment=environment)


def replay():
    with _slow_model() as (world, dataset):
        environment = world.environment("anthropic")
        ours, peer = alternating_medians(
            3,
            lambda: _paid_replay_seconds(dataset, "opus_47", environment),
            lambda: python_seconds(PEER, dataset, WORKERS, environment=environment),
        )
        assert len(world.models.asked) == 6 * EVENTS
    yield f"{ours:.1f} s; arena.evaluate {peer:.1f} s; {with_target(ours / peer, 1)}"


def repeat():
    with _slow_model() as (world, dataset):
        environment = world.environment("anthropic") | {"FORESAY_HOME": str(dataset.with_name("home"))}
        first = _paid_replay_seconds(dataset, "opus_47", environment)
        again = median(_paid_replay_seconds(dataset, f"opus_47:floor=0.0{n}", environment) for n in (2, 3, 4))
        assert len(world.models.asked) == EVENTS
    yield f"{again:.1f} s; the first time {first:.1f} s; {with_target(again / first, 0.33)}"


def large():
    with tempfile.TemporaryDirectory() as folder:
        datasets = [write_events(Path(folder, f"{count}.jsonl"), count) for count in (100_000, 10_000)]
        whole, tenth = (
            python_usage("-m", "foresay", "replay", each, "--variant", "baseline") for each in datasets
        )
    growth, peak = with_target(whole.seconds / tenth.seconds, 11), with_target(whole.peak_mb, 600, " MB")
    yield f"100,000 forecasts {whole.seconds:.1f} s; a tenth {tenth.seconds:.1f} s; {growth}; peak {peak}"


def scoring():
    result = scoring_case.run()
    times = f"{result['foresay_s']} s; evaluate_cells {result['evaluate_cells_s']} s"
    yield f"{times}; {with_target(result['ratio'], 0.5)}; peak {with_target(result['peak_mb'], 1000, ' MB')}"


def baseline():
    if not FORECASTBENCH.is_dir():
        yield f"skipped: ForecastBench is not at {FORECASTBENCH}"
        return
    command = ("-m", "foresay", "replay", FORECASTBENCH, "--variant", "baseline")
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.run(["git", "archive", RELEASE, "layers/core"], cwd=ROOT, capture_output=True)
        if archive.returncode:
            yield f"skipped: this checkout lacks the commit {RELEASE}"
            return
        subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
        compileall.compile_dir(folder, quiet=1)
        released = {"PYTHONPATH": f"{folder}/layers/core"}
        ours, first = alternating_medians(
            5,
            lambda: python_usage(*command).cpu_s,
            lambda: python_usage(*command, environment=released).cpu_s,
        )
    times = f"{ours:.1f} s of CPU; the release {first:.1f} s"
    yield f"12,865 forecasts {times}; {with_target(ours / first, 0.8)}"


def help_text():
    ours, peer = alternating_medians(
        15, lambda: python_seconds("-m", "foresay", "--help"), lambda: python_seconds("-c", "import typer")
    )
    yield f"{ours * 1000:.0f} ms; import typer {peer * 1000:.0f} ms; {with_target(ours / peer, 3)}"
