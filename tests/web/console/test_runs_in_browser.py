"""Pricing, watching, stopping and resuming a run, through the real `foresay serve` in Chromium."""

import signal

import pytest
from playwright.sync_api import expect

from tests.fakes.models import by_the_schema
from tests.fakes.server import Response
from tests.samples import past_events
from tests.web.console.driving import sign_in, store

pytestmark = pytest.mark.browser

PAID = "dataset=demo&variant=opus_47&workers=1&run_id=paid"
_RUN_MS = 60_000


@pytest.fixture
def app(make_app, keys):
    keys("anthropic")
    made = make_app()
    store(made, past_events(12))
    return made


def start(tab, url, query):
    tab.goto(f"{url}/estimate?{query}")
    tab.get_by_role("button", name="Start the run").click()


def wait_for(tab, status):
    expect(tab.locator("#status")).to_have_text(
        f"{'✓' if status == 'complete' else '!'} {status}", timeout=_RUN_MS
    )


def test_what_was_priced_is_what_starts(serve, tab, app, home, world):
    (home / "variants").mkdir()
    (home / "variants/mine.toml").write_text('forecaster = "market"')
    url, main = sign_in(tab, serve), tab.get_by_role("main")
    tab.goto(f"{url}/estimate?dataset=demo&variant=mine.toml")
    changes = (
        (lambda: tab.get_by_label("uniform_prior").check(), "For 24 forecasts"),
        (lambda: store(app, past_events(3)), "For 6 forecasts"),
        (lambda: (home / "variants/mine.toml").write_text('model = "claude-sonnet-5"'), "at worst."),
    )
    for change, priced_again in changes:
        change()
        tab.get_by_role("button", name="Start the run").click()
        expect(main).to_contain_text(priced_again)
        expect(tab.get_by_role("alert")).to_contain_text("Nothing was started")
    tab.get_by_label("Cap in dollars").press("Enter")
    expect(tab.get_by_role("alert")).to_have_count(0)
    assert (app.runs.page()[0], world.models.asked) == ([], [])

    tab.get_by_role("button", name="Start the run").dblclick()
    wait_for(tab, "complete")
    run = tab.url
    tab.go_back()
    tab.get_by_role("button", name="Start the run").click()
    expect(tab).to_have_url(run)
    [state] = app.runs.page()[0]
    assert (state.planned, app.runs.get(state.run_id).attempt) == (6, 1)


def test_a_study_with_a_sample_a_filter_a_reference_and_fresh_draws(serve, tab, app, world):
    events = past_events(12)
    store(app, [event | {"category": "AB"[number % 2]} for number, event in enumerate(events)])
    url = sign_in(tab, serve)
    for name, reused in (("first", False), ("again", True), ("fresh", False)):
        tab.goto(f"{url}/runs")
        for summary in tab.locator("summary").all():
            summary.click()
        tab.get_by_label("Compare each with").select_option("opus_47")
        tab.get_by_label("Seed").first.fill("7")
        if name == "first":
            tab.get_by_role("button", name="See the estimate").click()
            expect(tab.get_by_role("alert")).to_have_text(
                "Seed: it chooses a sample, so give “Sample of events” too"
            )
            tab.get_by_text("Batches, fresh draws").click()
        tab.get_by_label("Sample of events").fill("4")
        tab.get_by_label("Filters").fill("category=B")
        tab.get_by_label("Draw fresh replies").set_checked(name == "fresh")
        tab.locator("[name=run_id]").fill(name)
        tab.get_by_role("button", name="See the estimate").click()
        tab.get_by_role("button", name="Start the run").click()
        wait_for(tab, "complete")
        assert ("4 replies were reused" in tab.locator("#progress").inner_text()) == reused
        assert ("$0.00 of" in tab.locator("#progress").inner_text()) == reused
    run = app.runs.get("fresh")
    assert (run.order.variants, run.order.seed) == (("opus_47", "market", "baseline"), 7)
    assert {case.question.category for case in app.runs.answers("fresh").cases} == {"B"}
    assert len(world.models.asked) == 8


def test_a_capped_run_is_offered_more_and_a_killed_resume_shows_all_its_work(
    serve, tab, app, world, held_calls
):
    hold, world.models.answer = world.models.answer, by_the_schema
    served = serve()
    tab.goto(served["login_url"])
    start(tab, served["url"], f"{PAID}&variant=market&reference=opus_47&max_usd=0.25")
    wait_for(tab, "incomplete")
    assert "--max-usd" not in tab.get_by_role("main").inner_text()
    expect(tab.get_by_role("alert")).to_contain_text("raise “Cap in dollars” and resume")
    assert float(tab.get_by_label("Cap in dollars").input_value()) >= 1

    made = len(world.models.asked) + 2
    world.models.answer = lambda asked: (by_the_schema if len(world.models.asked) <= made else hold)(asked)
    tab.get_by_role("button", name="Resume the run").click()
    assert held_calls.asked.wait(30)
    tab.goto("about:blank")
    served["process"].kill()
    url = sign_in(tab, serve)
    for path in ("/compare", "/runs/paid/report", "/runs/paid"):
        tab.goto(url + path)
        expect(tab.locator(".cards .card").first).to_contain_text(f"{made} in {made} events")
    held_calls.release.set()
    tab.get_by_role("button", name="Resume the run").click()
    wait_for(tab, "complete")


def test_stop_keeps_the_focus_and_with_ctrl_c_lets_the_call_finish(serve, tab, app, world, held_calls):
    served = serve()
    tab.goto(served["login_url"])
    start(tab, served["url"], PAID)
    assert held_calls.asked.wait(30)
    stop = tab.get_by_role("button", name="Stop")
    stop.focus()
    for _ in range(2):
        tab.wait_for_event("requestfinished")
    expect(stop).to_be_focused()
    tab.keyboard.press("Enter")
    expect(tab.locator("#waiting")).to_contain_text("once the calls in flight have finished")

    served["process"].send_signal(signal.SIGINT)
    # This is longer than an abandoned call is given.
    tab.wait_for_timeout(6500)
    tab.reload()
    expect(tab.locator("#status")).to_contain_text("stopping")
    tab.goto("about:blank")
    held_calls.release.set()
    served["process"].wait(30)

    tab.goto(f"{sign_in(tab, serve)}/runs/paid")
    tab.get_by_role("button", name="Resume the run").click()
    wait_for(tab, "complete")
    assert len(world.models.asked) == 12


def test_calls_are_abandoned_by_a_second_click_or_a_second_ctrl_c(serve, tab, app, held_calls):
    served = serve()
    tab.goto(served["login_url"])
    start(tab, served["url"], PAID)
    assert held_calls.asked.wait(30)
    tab.get_by_role("button", name="Stop").click()
    tab.get_by_role("button", name="Abandon the calls").click()
    wait_for(tab, "incomplete")

    held_calls.asked.clear()
    tab.get_by_role("button", name="Resume the run").click()
    assert held_calls.asked.wait(30)
    served["process"].send_signal(signal.SIGINT)
    expect(tab.locator("#waiting")).to_contain_text("stopping", timeout=_RUN_MS)
    tab.goto("about:blank")
    served["process"].send_signal(signal.SIGINT)
    served["process"].wait(10)


def test_the_page_says_what_the_run_waits_for(serve, tab, app, world):
    limited = {"type": "error", "error": {"type": "rate_limit_error", "message": "Slow down"}}
    world.fail("anthropic", Response(limited, 429, {"retry-after": "200"}))
    start(tab, sign_in(tab, serve), PAID)
    expect(tab.locator("#waiting")).to_contain_text(" s more: ", timeout=_RUN_MS)
    tab.get_by_role("button", name="Stop").click()
    wait_for(tab, "incomplete")


def test_an_open_batch_is_shown_outlives_the_server_and_can_be_stopped(serve, tab, app, world):
    batches = world.models.batches
    batches.polls_to_end = None
    served = serve()
    tab.goto(served["login_url"])
    start(tab, served["url"], f"{PAID}&batch=true")
    row = tab.locator("#progress li")
    expect(row).to_contain_text("0 of 12 requests", timeout=_RUN_MS)
    expect(row).to_contain_text(batches.submitted[0].id, timeout=_RUN_MS)
    tab.goto("about:blank")
    served["process"].send_signal(signal.SIGINT)
    served["process"].wait(30)
    assert not batches.submitted[0].canceled

    tab.goto(f"{sign_in(tab, serve)}/runs/paid")
    tab.get_by_role("button", name="Stop the open batches").click()
    expect(row).to_have_count(0, timeout=_RUN_MS)
    wait_for(tab, "incomplete")
    assert [batch.canceled for batch in batches.submitted] == [True]
