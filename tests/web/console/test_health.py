"""What the console says of failing forecasts, and what it does with a repeated question."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from foresay.domain.forecast import Status
from foresay.domain.trace import Origin
from tests.samples import MATCH
from tests.web.console.driving import copies, forecast, page, words


def problems(api):
    found = api.get("/dashboard").json()["problems"]
    return [(each["status"], each["diagnosis"]["reason"], each["n_forecasts"]) for each in found]


def test_a_problem_is_dated_from_its_first_forecast_and_lasts_until_one_works(
    console, api, keys, configure, clock
):
    configure(FORESAY_VARIANT="opus_47")
    console.reload(clock)
    began = forecast(console.app, MATCH, "opus_47").created_at
    clock.sleep(60)
    forecast(console.app, MATCH | {"as_of_date": "2026-06-01"}, "opus_47")
    clock.sleep(60)
    forecast(console.app, MATCH, "baseline")
    assert problems(api) == [("fallback", "key_rejected", 2)]
    assert api.get("/dashboard").json()["problems"][0]["since"] == f"{began:%Y-%m-%dT%H:%M:%SZ}"

    keys("anthropic")
    console.reload(clock)
    forecast(console.app, MATCH, "opus_47")
    assert problems(api) == []


def test_room_under_one_cap_does_not_hide_that_another_is_spent(console, api, keys, configure, clock):
    keys("anthropic")
    configure(FORESAY_DAILY_USD=0, FORESAY_VARIANT="opus_47")
    console.reload(clock)
    capped = forecast(console.app, MATCH, "opus_47")
    clock.sleep(60)
    worked = replace(capped.forecast, status=Status.OK, reasons=())
    console.app.traces.save(
        replace(capped, trace_id="a1", origin=Origin.ARENA, created_at=clock.now(), forecast=worked)
    )
    assert problems(api) == [("fallback", "cap_spent", 1)]


@pytest.mark.parametrize(("variant", "cap"), [("panel", 0.4), ("opus_47", 0.1)])
def test_a_cap_shows_no_room_before_it_refuses_a_forecast(console, api, keys, configure, variant, cap):
    keys("anthropic", "tavily")
    configure(FORESAY_VARIANT=variant, FORESAY_DAILY_USD=cap)
    console.reload()
    for number in range(12):
        public, scheduled, _ = api.get("/dashboard").json()["spend"]
        if forecast(console.app, {"title": f"Rain on day {number}?"}, variant).forecast.status == "fallback":
            break
    assert 0 < public["spent_usd"] < 0.9 * cap
    assert (public["has_room"], scheduled["has_room"]) == (False, True)


def test_the_count_of_fallbacks_links_to_just_those(console, browser, clock):
    console.reload(clock)
    first = forecast(console.app, MATCH, "opus_47")
    for number, trace in enumerate(copies(first, range(110))):
        clock.sleep(1)
        status = Status.FALLBACK if number % 10 == 0 else Status.OK
        made = replace(trace.forecast, status=status)
        console.app.traces.save(replace(trace, created_at=clock.now(), forecast=made))
    (link,) = page(browser.get("/dashboard")).xpath("//a[. = '10 fell back']/@href")
    assert len(page(browser.get(link)).find_class("row-title")) == 10


def test_a_repeat_is_forecast_again_once_a_refused_key_is_replaced(console, api, keys, configure):
    keys("anthropic")
    configure(TAVILY_API_KEY="wrong-key-0123456789")
    console.reload()
    first = api.post("/try", json=MATCH).json()
    assert first["status"] == "degraded"
    keys("tavily")
    console.reload()
    assert api.post("/try", json=MATCH).json()["status"] == "ok"


def test_repeats_in_flight_share_a_paid_fallback_and_a_later_one_tries_again(console, api, keys, world):
    keys("anthropic")
    world.models.answer, world.models.latency = lambda asked: "No idea.", 0.5
    console.reload()
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: forecast(console.app, MATCH, "opus_47"), range(2))
    assert first.forecast.status == "fallback" and first.trace_id == second.trace_id
    world.models.latency = 0
    assert forecast(console.app, MATCH, "opus_47").trace_id != first.trace_id


def test_a_contaminated_forecast_is_marked(console, browser, keys):
    keys("anthropic")
    console.reload()
    forecast(console.app, MATCH | {"as_of_date": "2020-01-01"}, "opus_47")
    for path in ("/observatory", "/predictions"):
        assert "✕ contaminated" in words(browser.get(path))
