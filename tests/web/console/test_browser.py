"""The real `foresay serve`, driven by headless Chromium."""

import pytest
from playwright.sync_api import expect

from tests.samples import DEMO
from tests.web.console.driving import PAGES, TOKEN

pytestmark = pytest.mark.browser

_RUN_MS = 120_000


def replay(tab, dataset):
    """From the dashboard to a finished run of uniform_prior, market and baseline."""
    tab.get_by_role("link", name="Runs", exact=True).click()
    tab.locator("input[type=file]").set_input_files(dataset)
    tab.get_by_role("button", name="Upload", exact=True).click()
    tab.get_by_role("button", name="Store the dataset").click()
    expect(tab.get_by_role("status")).to_contain_text(f"{dataset.stem} is stored")
    tab.get_by_label("uniform_prior").check()
    tab.get_by_role("button", name="See the estimate").click()
    tab.get_by_role("button", name="Start the run").click()
    # Nothing here reloads the page: it has to update itself.
    expect(tab.locator("#status")).to_contain_text("complete", timeout=_RUN_MS)


def open_comparison_and_a_trace(tab):
    tab.get_by_role("link", name="Open the comparison").click()
    expect(tab.get_by_role("heading", name="Is it better?")).to_be_visible()
    expect(tab.get_by_role("img", name="Reliability diagram")).to_have_count(3)
    tab.locator(".heatmap a").first.click()
    expect(tab.get_by_role("heading", name="Timeline")).to_be_visible()


def test_a_replay_of_subset_100(shared, serve, tab, configure):
    configure(FORESAY_CONSOLE_TOKEN=TOKEN)
    tab.goto(serve()["url"])
    tab.get_by_role("link", name="Open the console").click()
    tab.get_by_label("Console token").fill(TOKEN)
    tab.keyboard.press("Enter")
    replay(tab, shared / "arena" / "subset-100.csv")
    expect(tab.locator(".cards .figure").nth(0)).to_have_text("0.2556")
    expect(tab.locator(".cards .figure").nth(1)).to_have_text("0.1568")
    open_comparison_and_a_trace(tab)


def test_a_replay_of_the_demo_sample_from_the_login_link(serve, tab):
    served = serve()
    tab.goto(served["login_url"])
    tab.get_by_label("Question").fill("Will the Otters win?")
    tab.get_by_role("button", name="Forecast").click()
    expect(tab.get_by_role("heading", level=1)).to_have_text("Will the Otters win?")
    replay(tab, DEMO)
    run = tab.url
    open_comparison_and_a_trace(tab)

    tab.set_viewport_size({"width": 360, "height": 740})
    for url in (run, f"{run}/report", *(served["url"] + path for path in ("/", *PAGES))):
        tab.goto(url)
        expect(tab.locator("body")).to_have_css("background-color", "rgb(247, 246, 242)")
        assert tab.locator("html").evaluate("page => page.scrollWidth") <= 360, f"{url} scrolls sideways"


def test_serve_does_not_trust_a_forwarded_address(serve, tab, configure):
    configure(FORESAY_CONSOLE_TOKEN=TOKEN)
    url = serve()["url"]
    guesses = ({"authorization": "Bearer wrong", "x-forwarded-for": f"192.0.2.{n}"} for n in range(22))
    assert 429 in {tab.request.get(f"{url}/runs", headers=headers).status for headers in guesses}
