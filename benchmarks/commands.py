"""Time whole commands: a replay, scoring, the baseline and `--help`."""

import json
import tempfile
from contextlib import closing
from pathlib import Path

from benchmarks import scoring as scoring_case
from benchmarks.measure import alternating_medians, python_seconds, with_target
from tests.fakes.world import World

EVENTS, WORKERS, LATENCY_S = 1200, 64, 1
PEER = Path(__file__).with_name("arena_peer.py")
FORECASTBENCH = Path(__file__).parents[2] / "shared/data/forecastbench"


def replay():
    window = {"round": 0, "taken_at": "2026-06-01T00:00:00Z", "crowd": {"Yes": 0.4, "No": 0.6}, "context": []}
    outcomes = [{"name": "Yes", "resolution": "yes"}, {"name": "No", "resolution": "no"}]
    event = {"close_at": "2026-06-09T00:00:00Z", "outcomes": outcomes, "windows": [window]}
    lines = [json.dumps(event | {"slug": f"q{n}", "title": f"Will ferry {n} sail?"}) for n in range(EVENTS)]
    with closing(World()) as world, tempfile.TemporaryDirectory() as folder:
        world.models.latency, environment = LATENCY_S, world.environment("anthropic")
        dataset = Path(folder, "events.jsonl")
        dataset.write_text("\n".join(lines))
        options = ("--variant", "opus_47", "--workers", WORKERS, "--max-usd", 100)
        ours, peer = alternating_medians(
            3,
            lambda: python_seconds("-m", "foresay", "replay", dataset, *options, environment=environment),
            lambda: python_seconds(PEER, dataset, WORKERS, environment=environment),
        )
        assert len(world.models.asked) == 6 * EVENTS
    yield f"{ours:.1f} s; arena.evaluate {peer:.1f} s; {with_target(ours / peer, 1.05)}"


def scoring():
    result = scoring_case.run()
    times = f"{result['foresay_s']} s; evaluate_cells {result['evaluate_cells_s']} s"
    yield f"{times}; {with_target(result['ratio'], 3)}; peak {with_target(result['peak_mb'], 1000, ' MB')}"


def baseline():
    if not FORECASTBENCH.is_dir():
        yield f"skipped: ForecastBench is not at {FORECASTBENCH}"
        return
    command = ("-m", "foresay", "replay", FORECASTBENCH, "--variant", "baseline")
    whole, tenth = alternating_medians(
        3, lambda: python_seconds(*command), lambda: python_seconds(*command, "--limit", 1286)
    )
    growth = with_target(whole / tenth, 12)
    yield f"12,865 forecasts {with_target(whole, 30, ' s')}; a tenth {tenth:.1f} s; {growth}"


def help_text():
    ours, peer = alternating_medians(
        15, lambda: python_seconds("-m", "foresay", "--help"), lambda: python_seconds("-c", "import typer")
    )
    yield f"{ours * 1000:.0f} ms; import typer {peer * 1000:.0f} ms; {with_target(ours / peer, 3)}"
