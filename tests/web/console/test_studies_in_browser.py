"""Comparing sides, downloading files and reading an agent's steps in Chromium."""

import csv
import json

import pytest
from playwright.sync_api import expect

from foresay.scoring.filters import half_of
from tests.datasets.samples import question_set
from tests.samples import MATCH, add_clean_pages, past_events
from tests.web.console.driving import FREE, forecast, past_counts, replayed, sign_in, store, upload

pytestmark = pytest.mark.browser


@pytest.fixture
def url(console, api, serve, tab, monkeypatch):
    """A signed-in server, on the store that `api` fills."""
    monkeypatch.delenv("FORESAY_CONSOLE_TOKEN")
    return sign_in(tab, serve)


def well_priced(count):
    """Events whose market gave the winner 0.9, which scores 0.01."""
    prices = {"Otters": {"Otters": 0.9, "Kites": 0.1}, "Kites": {"Otters": 0.1, "Kites": 0.9}}
    return [event | {"crowd": prices[event["resolved_outcome"]["value"][0]]} for event in past_events(count)]


def download(tab, name, role="link"):
    with tab.expect_download() as started:
        tab.get_by_role(role, name=name, exact=True).click()
    return started.value.suggested_filename, started.value.path().read_text(encoding="utf-8-sig")


def test_any_two_sides_are_compared_on_the_questions_that_they_share(url, tab, console, api):
    store(console.app, [*well_priced(12), *past_events(20)[12:]])
    replayed(api, FREE | {"variants": ["market"], "run_id": "all"})
    replayed(api, FREE | {"variants": ["uniform_prior"], "run_id": "part", "limit": 12})
    tab.goto(f"{url}/compare?run=all")
    # Eight events have no price, so the market's score is not drawn beside the score on all twenty.
    expect(tab.get_by_text("The dashed line is the market")).to_have_count(0)
    expect(tab.locator(".card-quiet")).to_contain_text("do not compare them with this one")
    expect(tab.get_by_label("Scores on priced outcomes").locator("td")).to_contain_text(
        ["12", "0.0100", "0.0100"]
    )

    tab.get_by_text("Choose the reference").click()
    tab.get_by_label("Reference (A)").select_option("part:uniform_prior")
    tab.get_by_role("button", name="Compare them").click()
    verdict, scores = tab.locator(".card-head .badge"), tab.locator("tbody td")
    expect(verdict).to_contain_text("promote")
    expect(scores).to_have_text(["0.2500", "0.0100"])
    expect(tab.get_by_role("main")).to_contain_text("Left out: 8 forecasts that only B made")
    tab.get_by_role("link", name="Swap the sides").click()
    expect(verdict).to_contain_text("worse")
    expect(scores).to_have_text(["0.0100", "0.2500"])

    tab.get_by_role("link", name="Swap the sides").click()
    tab.get_by_text("Filters and scoring").click()
    tab.get_by_label("Filters").fill("id=match-0,match-1,match-2")
    tab.get_by_role("button", name="Compare them").click()
    expect(verdict).to_contain_text("inconclusive")
    expect(tab.get_by_role("main")).to_contain_text("A promotion needs 10 events, and there are 3")


def test_the_report_and_the_rows_are_downloaded(url, tab, console, api):
    store(console.app, past_events(2, title="=SUM(1+1) Łódź"))
    replayed(api, FREE | {"run_id": "one"})
    tab.goto(f"{url}/runs/one")
    name, text = download(tab, "the rows as CSV")
    rows = list(csv.DictReader(text.splitlines()))
    assert (name, len(rows), {row["title"] for row in rows}) == ("one-forecasts.csv", 8, {"'=SUM(1+1) Łódź"})
    name, text = download(tab, "the report")
    assert name == "one-report.html" and "Is it better?" in text
    assert list(json.loads(download(tab, "the report as JSON")[1])["variants"]) == FREE["variants"]
    expect(tab.get_by_role("link", name="ForecastBench")).to_have_count(0)


def test_a_round_is_forecast_checked_and_downloaded_as_an_entry(url, tab, api):
    upload(api, json.dumps(question_set()).encode())
    tab.goto(f"{url}/estimate?dataset=demo&variant=market&limit=2&live=true")
    expect(tab.get_by_label("Forecast open questions now")).to_be_checked()
    tab.get_by_role("button", name="Start the run").click()
    tab.get_by_role("link", name="a ForecastBench entry").click(timeout=60_000)
    tab.get_by_label("Organization").fill("Łąka & Co")
    tab.get_by_role("button", name="Check the entry").click()
    expect(tab.get_by_role("alert")).to_contain_text("or pass “Allow missing rows”")
    tab.get_by_label("Allow missing rows").check()
    tab.get_by_role("button", name="Check the entry").click()
    expect(tab.locator(".callout")).to_contain_text("2 of 4 rows are missing")
    # The download is of the form as it stands, not as it was checked.
    tab.get_by_label("Entry number").fill("2")
    name, text = download(tab, "Download 2026-03-15", "button")
    entry = json.loads(text)
    assert (name, entry["organization"], len(entry["forecasts"])) == (
        "2026-03-15.Łąka-Co.2.json",
        "Łąka & Co",
        2,
    )


def test_the_agent_is_shown_step_by_step(serve, tab, keys, ample_time, make_app, world):
    keys("anthropic", "tavily")
    add_clean_pages(world.web, 2)
    trace = forecast(make_app(), MATCH | {"as_of_date": "2026-06-01"}, "agent")
    tab.goto(f"{sign_in(tab, serve)}/observatory/{trace.trace_id}")
    expect(tab.locator(".step-kind")).to_have_count(len(trace.steps))
    expect(tab.locator(".step-kind")).to_contain_text(["Search", "Model call", "Belief"] * 2)
    costs = [text for text in tab.locator(".step-cost").all_inner_texts() if text.startswith("$")]
    assert sum(float(text[1:]) for text in costs) == pytest.approx(trace.forecast.cost_micros / 1e6, abs=0.01)
    expect(tab.locator("#call-1")).to_contain_text("search")


def test_a_run_on_one_half_starts_from_the_form_and_its_pages_say_so(url, tab, console):
    store(console.app, past_events(20))
    n_dev = sum(half_of(case.question) == "dev" for case in console.app.catalog.load("demo").cases)
    tab.goto(f"{url}/runs")
    tab.get_by_text("Sample and filter the questions").click()
    tab.get_by_label("Half").select_option("dev")
    tab.get_by_role("button", name="See the estimate").click()
    heading = tab.locator(".masthead")
    expect(heading).to_contain_text("Filters: split=dev")
    tab.get_by_role("button", name="Start the run").click()
    expect(tab.locator(".cards")).to_contain_text(f"{n_dev} in {n_dev} events", timeout=60_000)
    expect(heading).to_contain_text("Filters: split=dev")
    tab.get_by_role("link", name="Open the comparison").click()
    expect(heading).to_contain_text("Filters: split=dev")
    tab.get_by_text("Choose the reference").click()
    tab.get_by_text("Filters and scoring").click()
    tab.get_by_label("Half").select_option("dev")
    tab.get_by_role("button", name="Compare them").click()
    expect(heading).to_contain_text("Half: dev")


@pytest.mark.parametrize("width", [1366, 390])
def test_no_forecast_name_or_price_is_cut_off(url, tab, console, api, width):
    store(console.app, past_counts(2))
    replayed(api, FREE | {"variants": ["baseline"]})
    tab.set_viewport_size({"width": width, "height": 800})
    for path, parts in (
        ("/predictions", ".row-side p, .row-side bdi"),
        ("/estimate?dataset=demo&variant=baseline&custom=baseline:floor=0.01", ".option, .scroll"),
    ):
        tab.goto(url + path)
        cut = "all => all.filter(each => each.scrollWidth > each.clientWidth).map(each => each.innerText)"
        expect(tab.locator(parts).first).to_be_visible()
        assert tab.locator(parts).evaluate_all(cut) == []
