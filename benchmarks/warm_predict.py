"""Time a warm `/predict` through `foresay serve`. The time includes the fakes and the loopback."""

import json
import subprocess
import sys
import tempfile
from contextlib import closing
from statistics import median

import httpx

from benchmarks.measure import ISOLATED, seconds, with_target
from tests.fakes.world import World
from tests.samples import MATCH, add_clean_pages

REQUESTS, WARM_UP = 200, 20


def own_time():
    for variant in ("baseline", "panel:search=none", "multi_outcome_retrieval", "panel"):
        yield f"{variant}: median {with_target(_median_ms(variant), 25, ' ms')}"


def _median_ms(variant):
    with closing(World()) as world, tempfile.TemporaryDirectory() as home:
        add_clean_pages(world.web, 10)
        settings = {"FORESAY_HOME": home, "FORESAY_VARIANT": variant, "FORESAY_DAILY_USD": "100"}
        environment = ISOLATED | world.environment("anthropic", "tavily") | settings
        command = [sys.executable, "-m", "foresay", "serve", "--port", "0", "--json"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, env=environment, cwd=home, **pipes) as server:
            try:
                with httpx.Client(base_url=json.loads(server.stdout.readline())["url"], timeout=30) as client:
                    times = [seconds(lambda n=n: _predict(client, n)) for n in range(WARM_UP + REQUESTS)]
            finally:
                server.terminate()
    return 1000 * median(times[WARM_UP:])


def _predict(client, number):
    reply = client.post("/predict", json=MATCH | {"title": f"Otters vs Kites, game {number}"})
    assert reply.json()["status"] == "ok"
