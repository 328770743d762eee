"""Time code and processes for the benchmarks, and format the results."""

import os
import subprocess
import sys
import tempfile
import time
from statistics import median

ISOLATED = {
    "PATH": os.environ["PATH"],
    "AWS_ACCESS_KEY_ID": "testing",
    "AWS_SECRET_ACCESS_KEY": "testing",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
}


def seconds(action):
    """Return how many seconds a call takes."""
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def alternating_medians(rounds, *measurements):
    """Return each measurement's median. They take turns, so that a change in load affects all alike."""
    taken = [[measure() for measure in measurements] for _ in range(rounds)]
    return [median(column) for column in zip(*taken, strict=True)]


def python_seconds(*arguments, environment=None):
    """Time a whole Python process, start-up included, with an empty store."""
    with tempfile.TemporaryDirectory() as home:
        settings = ISOLATED | {"FORESAY_HOME": home} | (environment or {})
        command = [sys.executable, *map(str, arguments)]
        return seconds(
            lambda: subprocess.run(command, env=settings, cwd=home, check=True, capture_output=True)
        )


def with_target(value, target, unit="x"):
    """Format a value with its target, and say whether the target is met."""
    outcome = "met" if value <= target else f"MISSED by {value - target:.2g}{unit}"
    return f"{value:.2f}{unit} (target {target:g}{unit}: {outcome})"
