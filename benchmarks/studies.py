"""Time the parts of a study: a replay with a corpus, the gateway of a command, a hub and a pack."""

import json
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from benchmarks.commands import ROOT, write_events
from benchmarks.measure import alternating_medians, own_usage, python_usage, with_target
from tests.fakes.world import World

HUB = ROOT.parent / "shared/data/covid-hub"
_SEARCHING = """
def forecast(question, ctx):
    for words in ("", " timetable", " storm") if ctx.variant.search != "none" else ():
        ctx.search(question.title + words)
    ctx.generate(question.title)
    return {"Yes": 0.5, "No": 0.5}
"""
_TIMING_BOT = """
import http.client, json, os, statistics, sys, time, urllib.parse
url, times = urllib.parse.urlsplit(os.environ["ANTHROPIC_BASE_URL"]), []
link = http.client.HTTPConnection(url.netloc)
headers = {"x-api-key": os.environ["ANTHROPIC_API_KEY"], "anthropic-version": "2023-06-01"}
for n in range(40):
    body = {"model": "claude-sonnet-5", "max_tokens": 99, "messages": [{"role": "user", "content": str(n)}]}
    started = time.perf_counter()
    link.request("POST", url.path + "/v1/messages", json.dumps(body).encode(), headers)
    assert "content" in json.load(link.getresponse())
    times.append(time.perf_counter() - started)
open(sys.argv[1], "w").write(str(1000 * statistics.median(times)))
print(json.dumps({"probabilities": {"Yes": 0.5}}))
"""


def _foresay(*arguments, environment):
    return own_usage("-m", "foresay", *arguments, environment=environment)


def with_a_corpus():
    with closing(World()) as world, tempfile.TemporaryDirectory() as home:
        world.models.latency, folder = 1, Path(home)
        environment = world.environment("anthropic") | {"FORESAY_HOME": home}
        rows = (
            {"url": f"https://n.example/{n}", "title": f"Ferry {n % 500}", "observed_at": "2026-05-01"}
            | {"text": " ".join(f"Ferry {n % 500} may sail, says w{n * k % 9973}." for k in range(100))}
            for n in range(20_000)
        )
        (folder / "news.jsonl").write_text("\n".join(map(json.dumps, rows)))
        (folder / "mine.py").write_text(_SEARCHING)
        _foresay("corpus", "add", "news", folder / "news.jsonl", environment=environment)
        events = write_events(folder / "events.jsonl", 96)

        def timed(search):
            variant = f"{folder}/mine.py:forecast:model=claude-sonnet-5,search={search}"
            order = ("replay", events, "--variant", variant, "--workers", 8, "--fresh", "--max-usd", 50)
            return lambda: _foresay(*order, environment=environment).seconds

        ours, plain = alternating_medians(1, timed("corpus:news"), timed("none"))
    yield (
        f"three searches of 20,000 documents {ours:.1f} s; none {plain:.1f} s;"
        f" {with_target(ours / plain, 1.25)}"
    )


def gateway():
    with closing(World()) as world, tempfile.TemporaryDirectory() as home:
        environment, folder = world.environment("anthropic"), Path(home, "bot")
        folder.mkdir()
        (folder / "main.py").write_text(_TIMING_BOT)
        command = f"{sys.executable} main.py {home}/through"
        (folder / "bot.toml").write_text(f'command = "{command}"\nmodel = "claude-sonnet-5"')
        events = write_events(Path(home, "events.jsonl"), 1)
        _foresay("replay", events, "--variant", folder / "bot.toml", environment=environment)
        python_usage(folder / "main.py", f"{home}/plain", environment=environment)
        through, plain = (float(Path(home, name).read_text()) for name in ("through", "plain"))
    yield (
        f"a call {through:.1f} ms; directly {plain:.1f} ms; it adds {with_target(through - plain, 10, ' ms')}"
    )


def hub():
    if not HUB.is_dir():
        yield f"skipped: the hub is not at {HUB}"
        return
    whole, tenth = (
        _foresay("replay", HUB, "--variant", "baseline", *part, environment={})
        for part in ((), ("--limit", 1800))
    )
    yield (
        f"CPU {with_target(whole.cpu_s, 30, ' s')}, {whole.peak_mb:.0f} MB; a tenth {tenth.cpu_s:.1f} s,"
        f" {tenth.peak_mb:.0f} MB"
    )


def pack():
    for count in (1200, 12_000):
        with closing(World()) as world, tempfile.TemporaryDirectory() as home:
            settings = {"FORESAY_HOME": home, "FORESAY_MONTHLY_USD": "9999"}
            environment, packed = world.environment("anthropic") | settings, Path(home, "r.zip")
            events = write_events(Path(home, "events.jsonl"), count)
            order = ("replay", events, "--variant", "opus_47", "--run-id", "r", "--max-usd", 9999)
            _foresay(*order, environment=environment)
            packing = _foresay("runs", "pack", "r", "--out", packed, environment=environment)
            checking = _foresay("reproduce", packed, environment={})
            times = [with_target(each.seconds, count / 20, " s") for each in (packing, checking)]
            yield (
                f"{count:,} events, {packed.stat().st_size / 1e6:.1f} MB: pack {times[0]},"
                f" {packing.peak_mb:.0f} MB;"
                f" reproduce {times[1]}, {checking.peak_mb:.0f} MB"
            )
