"""The console's Lambda handler on moto, driven by gateway events as a browser would send them."""

import csv
import json
import random
import threading
import time

import httpx
import pytest

from foresay.web.console import stored_runs
from foresay.web.console.forms import MAX_UPLOAD_BYTES
from foresay.web.console.routes import downloads
from tests.fakes import models
from tests.samples import past_events
from tests.web.console.driving import HTML, JSON, TOKEN, jsonl, page, submit, upload, words

LAMBDA_PAYLOAD_BYTES, GATEWAY_TIMEOUT_S = 6 * 2**20, 30


@pytest.fixture
def browser(stack, world):
    """A signed-in browser. Every call to the console is held to Lambda's size and the gateway's time."""
    stack.put_secrets("console", FORESAY_CONSOLE_TOKEN=TOKEN)
    invoke, payloads = stack.invoke, []

    def measured(function, event):
        reply = invoke(function, event)
        payloads.extend(len(json.dumps(each)) for each in (event, reply))
        return reply

    def under_the_gateway(request):
        # The fake gateway is served under a path, which the console's redirects do not know.
        if not request.url.path.startswith("/gateway/"):
            request.url = request.url.copy_with(raw_path=b"/gateway" + request.url.raw_path)
        # The cookie is Secure, so httpx itself would not send it to the loopback's plain HTTP.
        request.headers["cookie"] = "; ".join(f"{name}={value}" for name, value in client.cookies.items())

    stack.invoke = measured
    hooks = {"request": [under_the_gateway]}
    with httpx.Client(
        base_url=world.url, headers=HTML, timeout=GATEWAY_TIMEOUT_S, event_hooks=hooks
    ) as client:
        signed_in = submit(client, page(client.get("/runs", follow_redirects=True)), "/login", token=TOKEN)
        assert "No runs yet" in words(signed_in)
        yield client
    assert max(payloads) <= LAMBDA_PAYLOAD_BYTES


def store_through_the_preview(browser, content):
    csrf = page(browser.get("/runs")).forms[0].fields["csrf"]
    preview = upload(browser, content, csrf=csrf).headers["location"]
    return page(submit(browser, page(browser.get(preview)), preview))


def price(browser, runs_page, **typed):
    return page(submit(browser, runs_page, "/estimate", run_id="study", **typed))


def shown(browser):
    return browser.get("/runs/study", headers=JSON).json()


def ended(browser, stack):
    stack.wait_for(shown(browser)["execution"])
    return shown(browser)


def hold(stack, is_held):
    """Keep the state machine's matching invocations waiting until the returned event is set."""
    invoke, release = stack.lambda_invoke, threading.Event()

    def held(**call):
        if is_held(call["FunctionName"], json.loads(call["Payload"])):
            release.wait(60)
        return invoke(**call)

    stack.lambda_invoke = held
    return release


def test_from_signing_in_to_downloading(browser, stack, world, monkeypatch):
    stack.put_secrets("keys", ANTHROPIC_API_KEY=models.KEY)
    monkeypatch.setattr("foresay.backtest.plan._SLOW_CHUNK", 2)
    # The largest file that is allowed.
    stored = store_through_the_preview(browser, jsonl(past_events(4)).ljust(MAX_UPLOAD_BYTES))
    estimate = price(browser, stored, variant="opus_47")
    assert "For 4 forecasts" in estimate.text_content() and not world.models.asked

    release = hold(stack, lambda function, event: event.get("chunk") == 1)
    submit(browser, estimate, "/runs")
    give_up = time.monotonic() + 60
    while shown(browser)["progress"]["done"] < 2:
        assert time.monotonic() < give_up
        time.sleep(0.2)
    assert "stopping" in words(submit(browser, page(browser.get("/runs/study")), "/runs/study/stop"))
    release.set()
    stopped = ended(browser, stack)
    assert (stopped["status"], stopped["progress"]["done"]) == ("incomplete", 2)

    submit(browser, page(browser.get("/runs/study")), "/runs/study/resume")
    assert (ended(browser, stack)["status"], len(world.models.asked)) == ("complete", 4)
    report, as_json, rows = map(
        browser.get, page(browser.get("/runs/study")).xpath("//*[@id='downloads']/a/@href")[:3]
    )
    assert "4 in 4 events" in words(report) and as_json.json()["status"] == "complete"
    assert len(list(csv.DictReader(rows.text.splitlines()))) == 8


def test_a_dataset_replaced_before_the_machine_plans_is_not_run(browser, stack):
    estimate = price(browser, store_through_the_preview(browser, jsonl(past_events(2))))
    release = hold(stack, lambda function, event: function.endswith("PlanFunction"))
    submit(browser, estimate, "/runs")
    program = JSON | {"x-csrf-token": estimate.forms[0].fields["csrf"]}
    files = {"file": ("demo.jsonl", jsonl(past_events(9)))}
    assert browser.post("/datasets", files=files, data={"replace": "1"}, headers=program).status_code == 201
    release.set()
    run = ended(browser, stack)
    assert run["run"] is None and "changed after the estimate" in run["note"]


def test_a_large_download_is_compressed_or_left_to_the_command_line(browser, stack, monkeypatch):
    noise = random.Random(0)
    outcomes = ["Otters", "Kites", *(f"Club {number}" for number in range(58))]
    events = [event | {"title": noise.randbytes(4500).hex()} for event in past_events(7, outcomes=outcomes)]
    submit(browser, price(browser, store_through_the_preview(browser, jsonl(events))), "/runs")
    ended(browser, stack)

    assert len(browser.get("/runs/study/rows").content) > LAMBDA_PAYLOAD_BYTES
    command = "foresay export study --format csv --stack NAME"
    assert command in words(browser.get("/runs/study/rows", headers={"accept-encoding": "identity"}), 413)
    monkeypatch.setattr(stored_runs, "MAX_FORECASTS_ON_AWS", 13)
    for path in ("/runs/study/rows", "/compare?a=study:market&b=study:baseline"):
        assert "runs of up to 13 forecasts" in words(browser.get(path), 413)
    assert "Is it better?" in words(browser.get("/runs/study/report"))
    monkeypatch.setattr(downloads, "MAX_REPLY_BYTES", 1000)
    assert "more than Lambda can send" in words(browser.get("/runs/study/report"), 413)
