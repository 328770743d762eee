"""Send `foresay serve` 2,000 requests at once, and watch its threads and memory."""

import asyncio
import json
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from urllib.parse import urlsplit

import psutil

from benchmarks.measure import ISOLATED, with_target
from tests.fakes.world import World

REQUESTS, DEADLINE_S = 2000, 23


def flood():
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with closing(World()) as world, tempfile.TemporaryDirectory() as home:
        world.models.latency = 3
        settings = {"FORESAY_HOME": home, "FORESAY_VARIANT": "panel:search=none", "FORESAY_DAILY_USD": "150"}
        environment = ISOLATED | world.environment("anthropic") | settings
        command = [sys.executable, "-m", "foresay", "serve", "--port", "0", "--json"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, env=environment, cwd=home, **pipes) as server:
            try:
                port = urlsplit(json.loads(server.stdout.readline())["url"]).port
                answers, threads, peak_mb = asyncio.run(_all_at_once(port, psutil.Process(server.pid)))
            finally:
                server.terminate()
    kinds = Counter(" ".join([reply["status"], *reply["reasons"]]) for _, reply in answers)
    assert all(abs(sum(reply["prediction"].values()) - 1) < 1e-6 for _, reply in answers)
    slowest = with_target(max(took for took, _ in answers), DEADLINE_S, " s")
    yield f"{dict(kinds)}; the slowest {slowest}; at most {threads} threads and {peak_mb:.0f} MB"


async def _all_at_once(port, server):
    asked = asyncio.gather(*(_ask(port, number) for number in range(REQUESTS)))
    threads = peak = 0
    while not asked.done():
        threads, peak = max(threads, server.num_threads()), max(peak, server.memory_info().rss)
        await asyncio.sleep(0.1)
    return await asked, threads, peak / 1e6


async def _ask(port, number):
    """Post with bare sockets, since an HTTP client would take more of the processor than the server."""
    started, body = time.perf_counter(), json.dumps({"title": f"Will ferry {number} sail?"})
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    head = "POST /predict HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nContent-Type: application/json"
    writer.write(f"{head}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())
    reply = await reader.read()
    writer.close()
    return time.perf_counter() - started, json.loads(reply.partition(b"\r\n\r\n")[2])
