"""A user's code that uses the network by itself is marked, and nothing else is."""

import json
import socket
import ssl
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest

import foresay as library
from foresay.runtime.outside_calls import OutsideCallRefused, Owner, Sightings, owned_by, start_watching
from tests.fakes.server import Response
from tests.samples import add_clean_pages, yes_no_events

N = 4
MARKED = {"outside_calls": N}
HEAD = """
import asyncio, multiprocessing.pool, queue, socket, threading, urllib.request
from concurrent.futures import ThreadPoolExecutor
import httpx
"""


@pytest.fixture(autouse=True)
def past(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("past.json").write_text(json.dumps(yes_no_events(N)))


@pytest.fixture
def url(server):
    server.services["vendor"] = lambda request: Response("0.7")
    return f"{server.url}/vendor/ask"


@pytest.fixture
def write(url):
    """Write a module with `top` at its top and `body` in its forecaster, and give the forecaster's name."""

    def module(name, top="", body=""):
        lines = textwrap.indent(f"{body}\nreturn {{'Yes': 0.7}}", "    ")
        Path(f"{name}.py").write_text(
            f"{HEAD}\nURL = {url!r}\n{top}\ndef forecast(question, ctx):\n{lines}\n"
        )
        return f"{name}.py:forecast"

    return module


@pytest.fixture
def replay(foresay):
    def run(*variants):
        return foresay("replay", "past.json", *(part for each in variants for part in ("--variant", each)))

    return run


def doubts(summary):
    assert all(scores["n_failed"] == 0 for scores in summary["variants"].values())
    return [scores["doubts"] for scores in summary["variants"].values()]


WORKER = """
JOBS = queue.Queue()
def work():
    while True:
        done = JOBS.get()
        done.put(httpx.get(URL))
threading.Thread(target=work, daemon=True).start()
"""
LOOP = "LOOP = asyncio.new_event_loop()\nthreading.Thread(target=LOOP.run_forever, daemon=True).start()"
WAYS = {
    "at import": ("httpx.get(URL)", ""),
    "urllib": ("", "urllib.request.urlopen(URL).read()"),
    "one client": ("CLIENT = httpx.Client()", "CLIENT.get(URL)"),
    "one question only": ("", f"if 'game {N - 1}' in question.title: httpx.get(URL)"),
    "a thread": ("", "t = threading.Thread(target=httpx.get, args=[URL]); t.start(); t.join()"),
    "an executor": ("POOL = ThreadPoolExecutor(2)", "POOL.submit(httpx.get, URL).result()"),
    "a pool": ("POOL = multiprocessing.pool.ThreadPool(2)", "POOL.map(httpx.get, [URL])"),
    "a worker": (WORKER, "done = queue.Queue(); JOBS.put(done); done.get()"),
    "a task": ("", "asyncio.run(httpx.AsyncClient().get(URL))"),
    "a loop": (LOOP, "asyncio.run_coroutine_threadsafe(httpx.AsyncClient().get(URL), LOOP).result()"),
    "gather": ("", "ctx.gather(lambda: httpx.get(URL))"),
    "after a ctx call": ("", "ctx.gather(lambda: ctx.price); httpx.get(URL)"),
}


@pytest.mark.parametrize("way", WAYS)
def test_all_its_forecasts_are_marked_and_no_one_elses(replay, write, server, way):
    ran = replay(write("innocent"), write("calls", *WAYS[way]), "baseline")

    assert server.calls("vendor")
    assert doubts(ran.ok) == [{}, MARKED, {}]
    assert f"127.0.0.1:{server.server_port}" in ran.err


def test_its_cost_and_evidence_are_unknown(foresay, replay, write):
    name = write("calls", body="httpx.get(URL)")
    calls, baseline = replay(name, "baseline").ok["variants"].values()
    printed = foresay("replay", "past.json", "--variant", name, as_json=False).out

    assert (calls["cost_usd"], calls["evidence"], baseline["cost_usd"]) == (None, "unknown", 0)
    assert "unknown unknown" in " ".join(printed.split())


def test_an_estimate_does_not_call_a_users_code_free(foresay, write):
    estimate = ("replay", "past.json", "--variant", write("calls", body="httpx.get(URL)"), "--estimate")
    figures = foresay(*estimate).ok

    assert (figures["estimate_known"], figures["estimate_usd"]) == (False, None)
    assert "$0" not in foresay(*estimate, as_json=False).out


def test_a_variant_from_the_same_module_is_marked_too(replay, write):
    name = write("both", "def quiet(question, ctx): return {'Yes': 0.6}", "httpx.get(URL)")

    assert doubts(replay("both.py:quiet", name).ok) == [MARKED, MARKED]


def test_a_helper_that_calls_at_import_marks_each_module_that_imports_it(replay, write):
    write("downloads_once", "DATA = httpx.get(URL).text")
    names = [write(name, "from downloads_once import DATA") for name in ("first", "second")]

    assert doubts(replay(*names, write("innocent")).ok) == [MARKED, MARKED, {}]


def test_a_file_that_was_mended_is_clean(replay, write):
    assert doubts(replay(write("mine", body="httpx.get(URL)")).ok) == [MARKED]
    assert doubts(replay(write("mine")).ok) == [{}]


def test_a_pool_that_two_modules_share_marks_only_the_caller(replay, write):
    write("shared_pool", "POOL = ThreadPoolExecutor(1)")
    innocent = write("innocent", "from shared_pool import POOL", "POOL.submit(len, URL).result()")
    calls = write("calls", "from shared_pool import POOL", "POOL.submit(httpx.get, URL).result()")

    assert doubts(replay(innocent, calls).ok) == [{}, MARKED]


def test_a_connection_and_a_pool_from_before_the_run_are_seen(world, url):
    with httpx.Client() as client, ThreadPoolExecutor(1) as pool:
        pool.submit(client.get, url).result()

        def calls(question, ctx):
            return {"Yes": float(pool.submit(client.get, url).result().text)}

        assert doubts(library.replay("past.json", [calls, "baseline"], workers=1).summary) == [MARKED, {}]


def test_functions_of_one_module_share_the_mark_in_a_run_and_not_beyond_it(world, url):
    def quiet(question, ctx):
        return {"Yes": 0.6}

    def calls(question, ctx):
        return {"Yes": float(httpx.get(url).text)}

    assert doubts(library.replay("past.json", [quiet, calls]).summary) == [MARKED, MARKED]
    assert doubts(library.replay("past.json", [quiet]).summary) == [{}]


def test_the_host_programs_own_threads_mark_nobody(world, url):
    asked, answered = threading.Semaphore(0), threading.Semaphore(0)

    def kernel():
        for _ in range(N):
            asked.acquire()
            httpx.get(url)
            answered.release()

    def waits(question, ctx):
        asked.release()
        answered.acquire()
        return {"Yes": 0.6}

    threading.Thread(target=kernel, daemon=True).start()

    assert doubts(library.replay("past.json", [waits]).summary) == [{}]


@pytest.mark.parametrize(
    "calling",
    ["call()", "POOL.submit(call).result()", "ctx.gather(call)", "asyncio.run(asyncio.to_thread(call))"],
)
def test_what_is_done_for_the_context_marks_nobody(replay, write, keys, world, calling):
    keys("anthropic", "tavily")
    add_clean_pages(world.web, 2)
    body = f"call = lambda: ctx.generate(ctx.read(ctx.search('cup')[0].url).text + question.title)\n{calling}"
    name = write("mine", "POOL = ThreadPoolExecutor(2)", body)

    assert doubts(replay(f"{name}:model=claude-sonnet-5,search=auto").ok) == [{}]
    assert len(world.models.asked) == N


def test_a_search_provider_in_the_forecasters_own_module_marks_nobody(replay, write, server, tmp_path):
    top = """
POOL, CLIENT = ThreadPoolExecutor(1), httpx.Client()
def search(query, *arguments, **keywords):
    POOL.submit(CLIENT.get, URL).result()
    return []
"""
    write("own_search", top, "POOL.submit(len, URL).result(); ctx.search(question.title)")
    (tmp_path / "own-1.0.dist-info").mkdir()
    (tmp_path / "own-1.0.dist-info/METADATA").write_text("Name: own\nVersion: 1.0\n")
    (tmp_path / "own-1.0.dist-info/entry_points.txt").write_text(
        "[foresay.search]\nown = own_search:search\n"
    )
    sys.path.append(str(tmp_path))

    assert doubts(replay("own_search:forecast:search=own").ok) == [{"no_evidence": N}]
    assert len(server.calls("vendor")) == N


def test_a_refused_call_sends_nothing_on_a_new_connection_or_a_kept_one(server, url):
    start_watching()
    seen = Sightings()
    with httpx.Client() as kept, httpx.Client() as new:
        kept.get(url)
        for client in (kept, new):
            with owned_by(Owner(seen, refuse=True)), pytest.raises(httpx.TransportError):
                client.get(url)

    assert (len(server.requests), seen.hosts) == (1, (f"127.0.0.1:{server.server_port}",))


def test_a_kept_tls_connection_is_named_by_its_host(server):
    start_watching()
    plain = socket.create_connection(server.server_address)
    wrap = ssl.create_default_context().wrap_socket
    with (
        wrap(plain, server_hostname="vendor.example", do_handshake_on_connect=False) as kept,
        owned_by(Owner(Sightings(), refuse=True)),
        pytest.raises(OutsideCallRefused, match=r"vendor\.example"),
    ):
        kept.sendall(b"GET /")
