"""What the console shows when it refuses a form or cannot do its work."""

import threading
from unittest.mock import Mock

import pytest

from foresay.backtest.plan import ReplayPlanner
from foresay.domain.errors import StoreError
from foresay.web.console import stored_runs
from tests.fakes.server import Response
from tests.samples import past_events
from tests.web.console.driving import (
    FREE,
    TOKEN,
    finished,
    jsonl,
    page,
    replayed,
    sign_in,
    store,
    submit,
    upload,
    words,
)


def leave_and_go_back(tab, url):
    """Go to another page and return, and give the methods of the requests that returning made."""
    tab.goto(f"{url}/")
    methods = []
    tab.on("request", lambda request: methods.append(request.method))
    tab.go_back()
    tab.reload()
    return set(methods)


@pytest.mark.browser
def test_going_back_to_a_refused_question_shows_it_as_typed(tab, serve):
    url = sign_in(tab, serve)
    tab.get_by_label("Question", exact=True).fill("Otters vs Kites")
    tab.get_by_label("Market prices").fill("most likely")
    tab.get_by_role("button", name="Forecast").click()
    tab.get_by_role("alert").wait_for()

    assert leave_and_go_back(tab, url) == {"GET"}
    assert tab.get_by_label("Market prices").input_value() == "most likely"


@pytest.mark.browser
def test_going_back_to_a_refused_start_shows_its_estimate(tab, serve, make_app):
    store(make_app(), past_events(2))
    url = sign_in(tab, serve)
    tab.goto(f"{url}/estimate?dataset=demo&variant=opus_47")
    tab.get_by_role("button", name="Start the run").click()
    assert "ANTHROPIC_API_KEY" in tab.get_by_role("alert").inner_text()

    assert leave_and_go_back(tab, url) == {"GET"}
    assert tab.get_by_role("button", name="Start the run").is_visible()


@pytest.mark.browser
def test_going_back_to_a_refused_upload_shows_the_form(tab, serve):
    url = sign_in(tab, serve)
    tab.goto(f"{url}/runs")
    tab.evaluate("document.querySelector('[type=file]').required = false")
    tab.get_by_role("button", name="Upload").click()
    assert "choose a file" in tab.get_by_role("alert").inner_text()

    assert leave_and_go_back(tab, url) == {"GET"}
    assert tab.url == f"{url}/runs"


@pytest.mark.parametrize(
    ("path", "form_page"), [("/login", "/login?next=%2Fruns"), ("/runs/gone/resume", "/runs/gone")]
)
def test_a_refused_form_stands_in_the_history_as_its_own_page(browser, path, form_page):
    refused = browser.post(path, data={"token": TOKEN[::-1], "next": "/runs"})

    assert f'data-address="{form_page}"' in refused.text and TOKEN[::-1] not in refused.text


def test_the_operator_is_told_which_file_is_damaged(console, api, browser, home):
    store(console.app, past_events(2))
    replayed(api, FREE | {"run_id": "r"})
    damaged = home / "runs/r/run.json"
    damaged.write_bytes(damaged.read_bytes()[:40])

    assert f"{damaged} is damaged" in words(browser.get("/runs/r"), 503)


def test_a_run_that_takes_too_long_to_plan_on_aws_is_left_to_the_command_line(
    console, api, configure, monkeypatch
):
    store(console.app, past_events(2))
    replayed(api, FREE | {"run_id": "r"})
    configure(FORESAY_PREDICT_FUNCTION="predict")
    console.reload()
    released = threading.Event()
    monkeypatch.setattr(stored_runs, "PLANNING_S_ON_AWS", 0.05)
    monkeypatch.setattr(ReplayPlanner, "plan", lambda *args, **options: released.wait(2))
    replies = [api.post(path, json=FREE) for path in ("/estimate", "/runs", "/runs/r/resume")]
    released.set()

    for reply in replies:
        assert reply.status_code == 413
        assert "`foresay replay demo --variant market --variant baseline" in reply.json()["error"]["message"]
    assert [state.run_id for state in console.app.runs.page()[0]] == ["r"]


def test_an_answer_whose_trace_was_lost_still_gives_its_cause(console, browser, keys, world, monkeypatch):
    keys("anthropic")
    console.reload()
    world.chaos = lambda request: Response("revoked", 401) if request.service == "anthropic" else None
    monkeypatch.setattr(console.app.store.blobs, "put", Mock(side_effect=StoreError("full")))
    shown = words(submit(browser, page(browser.get("/dashboard")), "/try", title="Rain?"))

    assert "Set ANTHROPIC_API_KEY" in shown and "revoked" in shown and "knows nothing" in shown


def test_a_second_click_on_resume_leads_to_the_run(console, api, browser, keys, held_calls):
    keys("anthropic")
    console.reload()
    store(console.app, past_events(1))
    replayed(api, {"dataset": "demo", "variants": ["opus_47"], "run_id": "r", "max_usd": 0})
    stopped = page(browser.get("/runs/r"))
    clicks = [submit(browser, stopped, "/runs/r/resume") for _ in range(2)]
    held_calls.release.set()

    assert [(click.status_code, click.url.path) for click in clicks] == [(200, "/runs/r")] * 2
    assert finished(api, "r")["run"]["attempt"] == 2


def test_an_upload_replaces_other_content_only_when_asked_to(api):
    assert upload(api, jsonl(past_events(2)), name="mine").status_code == 201
    assert upload(api, jsonl(past_events(3)), name="mine").status_code == 422
    assert upload(api, jsonl(past_events(3)), name="mine", replace="true").json()["dataset"]["cases"] == 3
