"""Time code and processes for the benchmarks, and format the results."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, replace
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


@dataclass(frozen=True)
class Usage:
    """What one process took."""

    seconds: float
    cpu_s: float
    peak_mb: float


def python_usage(*arguments, environment=None):
    """Run a whole Python process, start-up included. Its store is empty unless `environment` names one."""
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryFile() as output:
        settings = ISOLATED | {"FORESAY_HOME": home} | (environment or {})
        command, started = [sys.executable, *map(str, arguments)], time.perf_counter()
        process = subprocess.Popen(command, env=settings, cwd=home, stdout=output, stderr=output)
        _, status, used = os.wait4(process.pid, 0)
        elapsed, process.returncode = time.perf_counter() - started, os.waitstatus_to_exitcode(status)
        output.seek(0)
        assert process.returncode == 0, output.read().decode()[-2000:]
    peak_mb = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return Usage(elapsed, used.ru_utime + used.ru_stime, peak_mb)


# A child's peak memory starts at its parent's, so a small parent stands between.
_SMALL_PARENT = (
    "import resource, subprocess, sys; subprocess.run([sys.executable, *sys.argv[2:]], check=True);"
    " open(sys.argv[1], 'w').write(str(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss))"
)


def own_usage(*arguments, environment=None):
    """Do as `python_usage` does, where this process may be the larger one."""
    with tempfile.NamedTemporaryFile() as peak:
        usage = python_usage("-c", _SMALL_PARENT, peak.name, *arguments, environment=environment)
        return replace(usage, peak_mb=int(peak.read()) * (1 if sys.platform == "darwin" else 1024) / 1e6)


def python_seconds(*arguments, environment=None):
    """Time a whole Python process, start-up included."""
    return python_usage(*arguments, environment=environment).seconds


def with_target(value, target, unit="x"):
    """Format a value with its target, and say whether the target is met."""
    outcome = "met" if value <= target else f"MISSED by {value - target:.2g}{unit}"
    return f"{value:.2f}{unit} (target {target:g}{unit}: {outcome})"
