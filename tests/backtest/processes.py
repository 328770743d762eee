"""Helps tests to watch a run that another thread or process is making."""

import json
import time
from pathlib import Path


def until(condition):
    for _ in range(6000):
        if condition():
            return
        time.sleep(0.005)
    raise AssertionError("it never happened")


def probabilities(path):
    return [
        (line["id"], line["probabilities"]) for line in map(json.loads, Path(path).read_text().splitlines())
    ]
