"""Asking, health, traces and results, through the real `foresay serve` in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.web.console.driving import forecast, priced, resolve, sign_in, stepwise_trace

pytestmark = pytest.mark.browser

CITIES = "Doha\nIstanbul\nSantiago\nAhmedabad"


def ask(tab, url, title, outcomes="", prices="", shape=""):
    tab.goto(f"{url}/dashboard")
    for name, value in {"title": title, "outcomes": outcomes, "prices": prices}.items():
        tab.locator(f"[name={name}]").fill(value)
    tab.get_by_label("How many can win").select_option(shape)
    tab.get_by_role("button", name="Forecast").click()


def test_asking_with_no_key_then_searching_and_signing_out(serve, tab):
    url = sign_in(tab, serve)
    main = tab.get_by_role("main")
    expect(main).to_contain_text("Set ANTHROPIC_API_KEY")
    ask(tab, url, "Which city will host the Games?", CITIES)
    expect(tab.get_by_role("heading", name="knows nothing")).to_be_visible()
    expect(tab.get_by_text("50.0%").first).to_be_hidden()
    ask(tab, url, "Which city will host the Games?", CITIES, shape="one_wins")
    expect(tab.get_by_text("25.0%").first).to_be_visible()
    expect(main).to_contain_text("one wins, given by the caller")
    ask(tab, url, "Will Trump’s Élan win?", prices="62%")
    expect(main).to_contain_text("38.0%")
    ask(tab, url, "Will " + "the long title " * 20 + "end in a zebra?", "Ash\nElm\nOak", "40¢\n$0.40\n0,2")

    tab.goto(f"{url}/predictions")
    rows = tab.locator(".rows > li")
    expect(rows.first).to_contain_text("2 outcomes tie")
    expect(rows.last).to_contain_text("Knows nothing")
    tab.get_by_label("Variant").fill("Baseline")
    for typed, found in (("Trump's", "Élan"), ("elan trump", "Élan"), ("zebra", "long title")):
        tab.get_by_label("Title contains").fill(typed)
        tab.get_by_role("button", name="Filter").click()
        expect(rows).to_contain_text([found])
        expect(rows).to_have_count(1)

    cookies = tab.context.cookies()
    tab.get_by_role("button", name="Sign out").click()
    expect(tab.get_by_role("heading", name="Sign in")).to_be_visible()
    tab.context.add_cookies(cookies)
    tab.goto(f"{url}/dashboard")
    expect(tab.get_by_role("heading", name="Sign in")).to_be_visible()


def test_each_failure_is_explained_until_it_is_mended(serve, tab, keys, configure, world, ample_time):
    keys("anthropic")
    configure(ANTHROPIC_API_KEY="wrong-key-0123456789")
    url, advice = sign_in(tab, serve), tab.locator(".advice")
    ask(tab, url, "Rain?")
    tab.get_by_role("link", name="Dashboard").click()
    expect(advice.first).to_contain_text("Forecasts are falling back: a key is missing or was refused")
    expect(advice.first).to_contain_text("Set ANTHROPIC_API_KEY")
    expect(tab.locator(".rows > li")).to_contain_text("fallback a key is missing or was refused")

    keys("anthropic", "tavily")
    configure(FORESAY_DAILY_USD=0.33)
    url = sign_in(tab, serve)
    world.models.latency = 0.3
    tab.get_by_label("Question").fill("Rain?")
    tab.get_by_role("button", name="Forecast").dblclick()
    expect(tab.locator(".masthead .badge")).to_contain_text("ok", timeout=30_000)
    ask(tab, url, "Rain?")
    expect(tab.get_by_role("status")).to_contain_text("nothing more was paid")
    assert [asked.role for asked in world.models.asked].count("planner") == 1
    tab.get_by_role("link", name="Dashboard").click()
    expect(advice).to_contain_text(["the cap has too little room"])
    expect(advice).to_contain_text(["Raise FORESAY_DAILY_USD"])
    expect(advice).to_have_count(1)


def test_steps_results_and_open_events(serve, tab, keys, world, make_app, clock, tmp_path):
    keys("anthropic", "tavily")
    app = make_app(clock)
    stepwise = stepwise_trace(app, world, tmp_path)
    for number, price in enumerate((0.75, 0.25, 0.875)):
        last = forecast(app, priced(f"Game {number}", price), "uniform_prior")
        clock.sleep(3600)
    resolve(app, {f"Game {number}": "Otters" for number in range(3)})
    prices = dict(zip("ABCDEF", (0.4, 0.25, 0.15, 0.1, 0.07, 0.03), strict=True))
    cup = {"title": "Cup", "outcomes": list(prices), "shape": "one_wins", "close_time": "2099-01-02"}
    forecast(app, cup | {"crowd": dict(zip("FEDCBA", prices.values(), strict=True))}, "baseline")
    clock.sleep(3600)
    forecast(app, cup | {"crowd": prices}, "market")
    forecast(app, priced("Sooner", 0.55, close_time="2099-01-01"), "uniform_prior")

    url, main = sign_in(tab, serve), tab.get_by_role("main")
    chart = tab.get_by_role("img", name="Skill against the market over time")
    expect(chart.locator("circle")).to_have_count(3)
    expect(chart.locator("polygon")).to_be_visible()
    expect(main).to_contain_text("Result: Otters")
    tab.goto(f"{url}/observatory/{last.trace_id}")
    expect(tab.locator("#result")).to_contain_text("Brier 0.2500; the market's 0.0156; skill −0.2344")

    tab.goto(f"{url}/observatory/{stepwise.trace_id}")
    steps = tab.locator(".steps > li")
    expect(steps).to_have_count(len(stepwise.steps))
    expect(steps).to_contain_text(["Before any research", "$0.0080", "kept", "answered 529", "70.0%"])
    expect(tab.locator("#call-2")).to_contain_text("What was added to the prompt of call 1")

    tab.goto(f"{url}/events")
    expect(tab.get_by_role("rowheader", name="F", exact=True)).to_be_visible()
    tab.goto(f"{url}/compare-open?limit=1")
    expect(tab.locator(".row-title")).to_have_text("Cup")
    expect(main).to_contain_text("UTC, when the market was at 3%")
    tab.get_by_role("link", name="Next").click()
    expect(tab.locator(".row-title")).to_have_text("Sooner")
