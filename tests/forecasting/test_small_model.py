"""`panel` and `agent` on a real small model behind llama.cpp's server: `make test-small-model`.

It proves the plumbing only. The model is far too small to forecast, and the search engine is a fake.
"""

import json
import os
import re
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx
import pytest

import foresay as package
from tests.samples import MATCH, add_clean_pages, past_events

pytestmark = pytest.mark.small_model
RAIN = {"title": "Will it rain in Bergen tomorrow?"}
# Left to itself, the model may believe that both sides of a match can win.
ONE_WINS = {"shape": "one_wins"}
WITH_TOOLS = ("--chat-template-file", str(Path(__file__).with_name("chatml_with_tools.jinja")))
MODEL = """
[smollm2]
provider = "local"
base_url = "{url}/v1"
price = [0, 0]
trained_through = 2024-11-01
effort = false
context_tokens = 8192
max_tokens = 150
temperature = 0
"""


@pytest.fixture
def llama(request, home, tmp_path, keys, world, configure):
    """Start llama.cpp's server on loopback with one thread, list its model, and give its address."""
    weights = os.environ.get("SMALL_MODEL_GGUF")
    if not weights:
        pytest.skip("it needs a model's weights; see docs/agent.md")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = f"--host 127.0.0.1 --port {port} --threads 1 --parallel 1 --ctx-size 8192 --metrics --offline"
    command = ["llama-server", "-m", weights, *options.split(), *getattr(request, "param", ())]
    log, url = tmp_path / "server.log", f"http://127.0.0.1:{port}"
    home.mkdir()
    (home / "models.toml").write_text(MODEL.format(url=url))
    keys("tavily")
    add_clean_pages(world.web, 2)
    configure(FORESAY_DEADLINE_S=600)

    with log.open("w") as output:
        server = subprocess.Popen(command, stdout=output, stderr=output)
    try:
        give_up = time.monotonic() + 60
        while not is_ready(url):
            assert server.poll() is None and time.monotonic() < give_up, log.read_text()
            time.sleep(0.2)
        yield url
    finally:
        server.kill()
        server.wait()


def is_ready(url):
    try:
        return httpx.get(f"{url}/health", trust_env=False).is_success
    except httpx.TransportError:
        return False


def tokens_written(url):
    """Return the server's own count of the tokens that it has written."""
    metrics = httpx.get(f"{url}/metrics", trust_env=False).text
    return int(re.search(r"^llamacpp:tokens_predicted_total (\d+)", metrics, re.MULTILINE)[1])


def check(trace):
    """Check that the model gave a valid answer, and that its status agrees with what the calls did."""
    made, calls = trace.forecast, trace.calls
    sys.stdout.write(f"\n{made.variant}: {made.status} {' '.join(made.reasons)} in {trace.seconds:.0f} s\n")
    for call in calls:
        sys.stdout.write(f"  {call.role}, {call.error or 'answered'}: {call.reply!r:.200}\n")
    failed = any(call.error for call in calls)
    filled_in = any(repair.startswith("filled in") for call in calls for repair in call.repairs)

    assert made.status == ("degraded" if failed or filled_in else "ok")
    assert bool(made.cause) == (made.status == "degraded")
    assert list(made.probabilities) == list(trace.question.labels)
    assert all(0 < p < 1 for p in made.probabilities.values())
    assert sum(made.probabilities.values()) == pytest.approx(1)
    # The server answered every request, so any failure is the model's and not the client's.
    assert all(call.reply is not None and call.input_tokens for call in calls)


def test_panel_plans_searches_and_answers(forecast, llama):
    trace = forecast(MATCH | ONE_WINS, "panel:model=smollm2")

    check(trace)
    assert sum(call.output_tokens for call in trace.calls) == tokens_written(llama)
    assert [call.role for call in trace.calls] == ["planner", "critic", "trial", "trial", "trial"]


def test_agent_is_replayed_though_the_server_drops_its_tools(foresay, make_app, llama):
    Path("past.json").write_text(json.dumps(past_events(1, **ONE_WINS)))
    ran = foresay("replay", "past.json", "--variant", "agent:model=smollm2")
    row = next(iter(package.load_run(ran.json["run_id"]).rows()))

    check(make_app().traces.get(row["trace_id"]))


@pytest.mark.parametrize("llama", [WITH_TOOLS], indirect=True, ids=["with tools"])
def test_agent_calls_a_tool_and_the_server_takes_its_result(forecast, llama, home):
    with (home / "models.toml").open("a") as table:
        # Unless it is stopped, the model repeats its call until it is cut off.
        table.write('extra = { tool_choice = "required", stop = ["</tool_call>"] }')
    trace = forecast(RAIN, "agent:model=smollm2,reply=p_yes,options.steps=2")
    first, second, *_ = trace.calls

    check(trace)
    assert sum(call.output_tokens for call in trace.calls) == tokens_written(llama)
    assert first.reply.startswith("search(") and "[tool]" in second.prompt
    assert [step.kind for step in trace.steps if step.kind != "page"][:5] == [
        *("search", "call", "belief", "search", "call")
    ]
