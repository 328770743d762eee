"""A page shows what was asked for, says what its figures cover, and gives remedies that work."""

import io
import re
import zipfile
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from foresay.scoring.figures import percent
from foresay.storage.traces import TraceFilter
from tests.datasets.samples import question_set
from tests.samples import MATCH, add_clean_pages, past_events
from tests.web.console.driving import (
    FREE,
    HTML,
    TOKEN,
    forecast,
    page,
    past_counts,
    priced,
    replayed,
    resolve,
    stepwise_trace,
    store,
    submit,
    upload,
    words,
)


def ask(browser, **typed):
    typed = {"title": "Will the Otters win?"} | typed
    return submit(browser, page(browser.get("/dashboard")), "/try", **typed)


def test_a_replaced_dataset_never_leads_to_the_old_run_of_that_name(console, api):
    store(console.app, past_events(6))
    order = FREE | {"run_id": "mine"}
    replayed(api, order)
    assert api.post("/runs", json=order).status_code == 202
    store(console.app, past_events(8))
    assert api.post("/runs", json=order).status_code == 422


def test_the_notice_of_a_variant_goes_once_another_is_served(console, browser, world, keys, configure):
    configure(FORESAY_VARIANT="opus_47")
    console.reload()
    ask(browser)
    assert "Forecasts are falling back" in words(browser.get("/dashboard"))
    console.app.served.set(console.app.variant("baseline"))
    assert "Forecasts are falling back" not in words(browser.get("/dashboard"))


def test_asking_again_after_a_search_outage_gives_a_new_answer(console, browser, world, keys, configure):
    keys("anthropic", "tavily")
    configure(FORESAY_VARIANT="opus_47:search=tavily")
    console.reload()
    add_clean_pages(world.web, 2)
    world.fail("tavily", "garbage", 20)
    assert "It is degraded" in words(ask(browser))
    world.heal()
    assert "It is degraded" not in words(ask(browser))


def test_corrected_code_answers_the_next_question(console, browser, configure, tmp_path):
    (tmp_path / "mine.toml").write_text('forecaster = "mine.py:forecast"')
    (tmp_path / "mine.py").write_text("def forecast(question, ctx):\n    return 1 / 0\n")
    configure(FORESAY_VARIANT=str(tmp_path / "mine.toml"))
    console.reload()
    assert "Correct its code" in words(ask(browser))
    (tmp_path / "mine.py").write_text("def forecast(question, ctx):\n    return {'Yes': 0.73, 'No': 0.27}\n")
    assert "73.0%" in words(ask(browser))


def test_a_pass_that_a_refused_key_stopped_is_on_the_dashboard_until_one_works(
    browser, foresay, world, keys, configure
):
    world.espn.add("1", f"{datetime.now(UTC) + timedelta(hours=5):%Y-%m-%dT%H:%MZ}")
    assert foresay("shadow", "generate").json["counts"]["generated"]
    configure(ANTHROPIC_API_KEY="wrong-key-0123456789")
    foresay("shadow", "forecast", "--variant", "opus_47")
    assert "Shadow forecasts have stopped: a key is missing or was refused" in words(
        browser.get("/dashboard")
    )
    keys("anthropic")
    assert foresay("shadow", "forecast", "--variant", "opus_47").ok
    assert "have stopped" not in words(browser.get("/dashboard"))


def test_live_results_count_their_fallbacks(console, browser, world, keys):
    forecast(console.app, priced("Final", 0.6), "opus_47")
    resolve(console.app, {"Final": "Otters"})
    assert "1 of its 1 forecast fell back" in words(browser.get("/dashboard"))


def test_the_timeline_has_every_step_and_a_worst_case_charge_is_labelled(
    console, browser, world, keys, tmp_path
):
    keys("anthropic", "tavily")
    console.reload()
    trace = stepwise_trace(console.app, world, tmp_path)
    labels = page(browser.get(f"/observatory/{trace.trace_id}")).find_class("plot-label")
    assert sum(each.text_content().startswith("Model call") for each in labels) == 2
    world.fail("anthropic", "garbage")
    trace = forecast(console.app, MATCH, "opus_47")
    assert "booked at its worst case" in words(browser.get(f"/observatory/{trace.trace_id}"))


def test_a_cell_of_several_forecasts_says_what_it_covers(console, api, browser):
    [event] = past_events(1)
    store(console.app, [event | {"snapshot_time": f"2026-05-0{day}"} for day in (1, 9)])
    replayed(api, FREE | {"run_id": "r"})
    assert "mean of 2 forecasts, made from 2026-05-01 to 2026-05-09" in words(browser.get("/compare?run=r"))


def test_an_open_round_says_that_it_is_open_and_leads_to_its_entry(console, api, browser):
    store(console.app, [question_set()])
    assert (
        "Forecast open questions now"
        in words(browser.get("/estimate?dataset=demo&variant=baseline"), 422).partition("Change it")[0]
    )
    replayed(api, FREE | {"run_id": "r", "live": True})
    text = words(browser.get("/runs/r"))
    assert ("Still open" in text, "Make the entry" in text) == (True, True)
    assert not any(phrase in text for phrase in ("0 in 0 events", "no market prices"))


def test_a_reference_that_is_unticked_is_not_in_the_run(console, browser):
    store(console.app, past_events(3))
    shown = page(browser.get("/estimate?dataset=demo&variant=baseline&reference=market"))
    shown = page(submit(browser, shown, "/runs", variant=["baseline"]))
    assert "market" not in shown.find_class("table")[0].text_content()


def test_a_comparison_of_two_runs_says_why(console, api, browser):
    store(console.app, [each | {"category": "AB"[n % 2]} for n, each in enumerate(past_events(12))])
    for name in ("market", "uniform_prior"):
        replayed(api, FREE | {"variants": [name], "run_id": name})
    shown = page(browser.get("/compare?a=market&b=uniform_prior&split=test"))
    links = [link for link in shown.iter("a") if link.text_content().endswith("'s trace")]
    assert {browser.get(link.get("href")).status_code for link in links} == {200}
    assert {link.text_content() for link in links} == {"A's trace", "B's trace"}
    assert len(shown.find_class("diagram")) == 2
    assert all(phrase in shown.text_content() for phrase in ("exploratory", "test half: 2"))


def test_a_forecast_that_knows_nothing_disagrees_with_nobody(console, api):
    forecast(console.app, {"title": "Final", "outcomes": MATCH["outcomes"]})
    forecast(console.app, priced("Final", 0.9), "market")
    assert [each["gap"] for each in api.get("/compare-open").json()["disagreements"]] == [0]


def test_a_partly_priced_result_says_which_outcomes_its_skill_covers(console, browser):
    trace = forecast(console.app, {"title": "Cup", "outcomes": ["A", "B", "C"], "crowd": {"A": 0.7}})
    resolve(console.app, {"Cup": "A"})
    assert "On the priced ones it is 0.0900; the market's 0.0900" in words(
        browser.get(f"/observatory/{trace.trace_id}")
    )


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ({"title": "Who will win?"}, "not a Yes or No question"),
        (
            {"title": "Who will win?", "outcomes": "Spain, Brazil, France"},
            "put each one on a line of its own",
        ),
        ({"prices": "62"}, "'62' is not a probability such as 0.45 or 45%"),
    ],
)
def test_the_form_refuses_with_the_cause(browser, typed, cause):
    assert cause in words(ask(browser, **typed), 422)


def test_a_request_with_a_list_in_one_label_is_refused(api):
    assert (
        api.post("/predict", json={"title": "Who will win?", "outcomes": ["Ash, Elm, Oak"]}).status_code
        == 422
    )


def test_the_form_asks_for_a_number(browser):
    assert "a guess" in words(ask(browser, title="How deep will the snow be?", min="0", max="80", unit="cm"))
    assert "a number or a date" in words(browser.get("/events"))


def test_a_question_that_is_asked_after_its_result_is_a_new_one(console, browser):
    first = forecast(console.app, {"title": "Will it rain tomorrow?"})
    resolve(console.app, {"Will it rain tomorrow?": "Yes"})
    second = forecast(console.app, {"title": "Will it rain tomorrow?"})
    has_result = [
        "Result: Yes" in words(browser.get(f"/observatory/{each.trace_id}")) for each in (first, second)
    ]
    assert (has_result, len(console.app.live_history.all_open())) == ([True, False], 1)


def test_a_keyless_double_click_stores_one_forecast(console, api):
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda _: api.post("/try", json={"title": "Will it snow?"}), range(2)))
    assert len(console.app.traces.page(TraceFilter(), 5).traces) == 1


def test_ask_again_fills_in_the_form(browser):
    link = next(a for a in page(ask(browser, outcomes="Home\nAway")).iter("a") if a.text == "Ask again")
    form = next(form for form in page(browser.get(link.get("href"))).forms if form.action.startswith("/try"))
    assert (form.fields["title"], form.fields["outcomes"]) == ("Will the Otters win?", "Home\nAway")


def test_a_filter_keeps_since_and_an_impossible_one_is_refused(browser):
    form = page(browser.get("/predictions?since=2026-01-01T00:00:00Z")).forms[-1]
    assert form.fields["since"].startswith("2026-01-01")
    assert browser.get("/predictions?since=0001-01-01T00:00:00%2B05:00").status_code == 422


def test_consoles_on_two_ports_keep_their_own_cookies(console):
    names = set()
    for port in (8001, 8002):
        client = console.client(HTML, base_url=f"http://localhost:{port}")
        names |= set(client.post("/login", data={"token": TOKEN}).cookies)
    assert len(names) == 2


def test_nearly_certain_never_reads_as_certain():
    assert [percent(0.9996, 1), percent(0.9996), percent(1e-6), percent(1, 1)] == [
        "99.96%",
        "99.96%",
        "<0.01%",
        "100.0%",
    ]


def test_a_cap_that_nothing_uses_is_not_short_of_room(console, browser, keys, configure):
    keys("anthropic")
    configure(FORESAY_VARIANT="opus_47", FORESAY_SCHEDULED_USD="0")
    console.reload()
    assert "too little room" not in words(browser.get("/dashboard"))


def test_the_estimate_knows_that_the_month_is_spent(console, api, keys, configure):
    configure(FORESAY_MONTHLY_USD="0.01")
    console.reload()
    store(console.app, past_events(6))
    warnings = api.post("/estimate", json=FREE | {"variants": ["opus_47"]}).json()["warnings"]
    assert any("FORESAY_MONTHLY_USD" in line for line in warnings)


def test_a_run_is_packed_and_deleted(console, api, browser):
    store(console.app, past_events(3))
    replayed(api, FREE | {"run_id": "r"})
    assert "run.json" in zipfile.ZipFile(io.BytesIO(browser.get("/runs/r/pack").content)).namelist()
    asked = page(browser.get("/runs/r/delete"))
    assert "6 forecasts" in asked.text_content()
    submit(browser, asked, "/runs/r/delete")
    assert api.get("/runs/r").status_code == 404


def test_an_upload_may_skip_its_bad_rows(browser):
    content = b"title,close_time,result\nWill A?,2026-02-01,Yes\nWill B?,2026-02-01,Perhaps\n"
    address = upload(browser, content, csrf=page(browser.get("/runs")).forms[0].fields["csrf"]).headers[
        "location"
    ]
    assert "give “Skip bad rows”" in browser.get(address).text
    assert "1 row left out: bad rows, skipped" in words(
        browser.get(f"{address.partition('?')[0]}?skip_bad_rows=true")
    )


@pytest.mark.parametrize("cap", [0.03, 0.08, 0.12, 0.2, 0.3, 0.5])
@pytest.mark.parametrize("variant", ["opus_47", "panel"])
def test_too_little_room_is_said_only_if_a_short_question_then_fails(
    console, api, keys, configure, variant, cap
):
    keys("anthropic", "tavily")
    configure(FORESAY_VARIANT=variant, FORESAY_DAILY_USD=cap)
    console.reload()
    has_room = api.get("/dashboard").json()["spend"][0]["has_room"]
    assert has_room == (
        "cap_spent" not in api.post("/try", json={"title": "Will it snow?"}).json()["reasons"]
    )


def test_a_users_text_that_looks_like_a_flag_is_not_reworded(browser):
    query = "dataset=--seed&variant=market&seed=1"
    assert (
        "--seed" in browser.get(f"/estimate?{query}").text.partition('role="alert">')[2].partition("</p>")[0]
    )


def test_a_comparison_of_numbers_says_why_in_figures_that_can_be_read(console, api, browser):
    store(console.app, [*past_events(3), *past_counts(3)])
    replayed(api, FREE | {"variants": ["baseline", "baseline:floor=0.01"], "run_id": "mixed"})
    _of_labels, of_numbers = page(browser.get("/runs/mixed")).xpath("//a[starts-with(., 'Why')]/@href")
    text = words(browser.get(of_numbers))
    assert "How many on day 0?" in text and "(90%: " in text and not re.search(r"\.\d{10}", text)
    assert text.count("calibration of the quantiles") == 2


def test_no_part_of_a_report_calls_a_biased_forecaster_calibrated(console, api, browser):
    store(console.app, past_events(12, outcomes=["Yes", "No"], resolved_outcome={"value": ["No"]}))
    replayed(api, FREE | {"variants": ["uniform_prior"]})
    report = page(browser.get("/compare"))
    [splits] = report.xpath("//*[@aria-label='Scores by split']")
    assert {row[-1].text for row in splits.xpath(".//tr[not(@class)]")} == {"0.5000"}
    assert "a bias does not show in it" in report.text_content()


def test_a_doubts_remedy_names_the_field_that_removes_it(console, api, browser):
    closed = {"snapshot_time": None, "close_time": None, "actual_close_time": "2026-06-09T00:00:00Z"}
    store(console.app, past_events(3, **closed))
    replayed(api, FREE | {"run_id": "first"})
    assert "Give “Cutoff date”, or" in words(browser.get("/runs/first"))
    assert "Give --as-of, or" in words(browser.get("/runs/first/report"))
    replayed(api, FREE | {"run_id": "second", "as_of": "2026-06-01"})
    assert "cutoff_from_result" not in words(browser.get("/runs/second"))


def test_an_open_run_says_how_it_is_scored_later(console, api, browser, foresay):
    store(console.app, past_events(3, resolved_outcome=None))
    replayed(api, FREE | {"run_id": "early", "include_open": True})
    [command] = page(browser.get("/runs/early")).xpath("//*[@id='score-later']/code")
    store(console.app, past_events(3), "results")
    assert foresay(*command.text_content().replace("DATASET", "results").split()[1:]).ok["n_forecasts"] == 3
    compared = browser.get("/compare?a=early:market&b=early:baseline&against=results")
    assert "On 3 shared forecasts" in words(compared)


def test_a_cost_that_was_unknown_is_not_an_estimate_of_nothing(console, browser, foresay, keys, tmp_path):
    keys("anthropic")
    store(console.app, past_events(1))
    (tmp_path / "bot.toml").write_text('command = "true"\nmodel = "claude-sonnet-5"')
    foresay("replay", "demo", "--variant", "bot.toml", "--run-id", "bot")
    text = words(browser.get("/runs/bot"))
    assert "Its cost could not be estimated" in text and "The estimate was" not in text


@pytest.mark.parametrize("path", ["/events", "/compare-open"])
def test_an_empty_page_does_not_skip_the_command_that_adds_questions(browser, path):
    assert "foresay shadow generate and then foresay shadow forecast" in words(browser.get(path))
