import subprocess
import sys
from collections import Counter
from dataclasses import replace

import pytest

from foresay.domain.errors import StoreError
from foresay.domain.evidence import DropReason, Rejection
from foresay.domain.forecast import Reason, Status
from foresay.domain.question import Resolution, Result
from foresay.domain.trace import Charge, LabelDecision, ModelCall, Query, Step, StepKind
from foresay.live.history.scores import refresh_skill
from foresay.storage.protocols import Put
from tests.samples import MATCH, past_events
from tests.web.console.driving import (
    HTML,
    JSON,
    PAGES,
    copies,
    forecast,
    jsonl,
    page,
    priced,
    replayed,
    researched_trace,
    resolve,
    submit,
    upload,
    words,
)

HOSTILE = '"></textarea></title><script>alert(1)</script><img src=x onerror=alert(1)>'


def test_each_empty_page_says_what_to_do_next_and_answers_json(browser, api):
    for path in PAGES:
        shown = browser.get(path)
        assert page(shown).find_class("empty"), path
        assert shown.headers["content-security-policy"].startswith("default-src 'none'; style-src 'self';")
        assert isinstance(api.get(path).json(), dict)


def test_the_landing_page_is_public(console):
    assert "curl http://testserver/predict" in words(console.client(HTML).get("/"))
    assert console.client().get("/").json()["variant"] == "baseline"
    assert "--accent" in console.client().get("/console.css").text


def test_the_landing_page_loads_no_template_engine_until_it_is_asked_for():
    code = "import sys, foresay.web.landing; sys.exit(any(m in sys.modules for m in ('jinja2', 'numpy')))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_errors_are_pages_for_people_and_json_for_programs(browser, api):
    for path, status in (("/observatory/abc", 404), ("/runs/none", 404), ("/predictions?status=odd", 422)):
        assert api.get(path).json()["error"]["message"] in words(browser.get(path), status)
    assert browser.post("/predict", json={}).json()["error"]["field"] == "title"


def test_a_trace_shows_why_the_forecast_was_made(console, browser, api, keys, world):
    keys("anthropic", "tavily")
    console.reload()
    trace = researched_trace(console.app, world)
    shown = words(browser.get(f"/observatory/{trace.trace_id}"))
    for expected in (
        "Fetch and gate",
        "CLEAN0 is the word from training",
        "https://late.example/report ✕ published after cutoff",
        "https://unarchived.example/blog not archived",
        "Question: Otters vs Kites",
        '```json {"probabilities"',
        "removed a code fence",
        "“otters” was read as “Otters”",
        "The prompt is the same as in call",
    ):
        assert expected in shown
    assert "The Kites won" not in shown
    assert api.get("/observatory").json()["trace"]["trace_id"] == trace.trace_id


def test_hostile_text_stays_text(console, browser, api):
    sources = [{"url": url, "title": HOSTILE, "summary": HOSTILE} for url in ("javascript:alert(1)", HOSTILE)]
    event = {
        "title": HOSTILE,
        "outcomes": [HOSTILE, "B"],
        "rules": HOSTILE,
        "crowd": {HOSTILE: 0.9, "B": 0.1},
    }
    trace = forecast(console.app, event | {"sources": sources})
    text = replace(
        trace.evidence[0], kind="text", url="javascript:alert(1)//https://a.example", title=HOSTILE
    )
    call = ModelCall("trial", HOSTILE, HOSTILE, HOSTILE, reply=HOSTILE, error=HOSTILE, repairs=(HOSTILE,))
    failed = {"status": Status.FALLBACK, "reasons": (Reason.KEY_REJECTED,), "cause": HOSTILE}
    console.app.traces.save(
        replace(
            trace,
            forecast=replace(trace.forecast, rationale=HOSTILE, variant=HOSTILE, **failed),
            evidence=(replace(text, text=HOSTILE), replace(text, url=f"https://a.example/{HOSTILE[:14]}")),
            rejections=(Rejection("data:text/html,x", DropReason.UNDATED, HOSTILE),),
            calls=(replace(call, labels=(LabelDecision(HOSTILE, HOSTILE, HOSTILE),)),),
            queries=(Query(HOSTILE, HOSTILE, error=HOSTILE),),
            warnings=(f"`{HOSTILE}`",),
            receipt={HOSTILE: HOSTILE},
            steps=tuple(
                Step(kind, HOSTILE, HOSTILE, 0, 0, 1, True, {HOSTILE: 1}, None, (Charge(HOSTILE, 1),) * 2)
                for kind in StepKind
            ),
        )
    )
    shown = [browser.get(path) for path in PAGES]
    upload(api, jsonl(past_events(2, **event, category=HOSTILE, resolved_outcome={"value": ["B"]})))
    run_id = replayed(api, {"dataset": "demo", "variants": ["market"]})["run_id"]
    shown += [browser.get(f"/compare?run={run_id}"), browser.get("/predictions", params={"q": HOSTILE})]
    shown.append(submit(browser, page(browser.get("/runs")), "/estimate", custom=HOSTILE))

    documents = [page(response, response.status_code) for response in shown]
    assert sum(HOSTILE in document.text_content() for document in documents) >= 8
    for document in documents:
        assert not document.xpath(
            "//script | //img | //style | //*[@style] | //@*[starts-with(name(), 'on')]"
        )
        assert all(link.startswith(("/", "#", "https://a.example/")) for link in document.xpath("//a/@href"))


def test_predictions_are_paged_and_filtered(console, browser, api):
    for trace in copies(forecast(console.app, MATCH), range(5)):
        fell_back = replace(trace.forecast, status=Status.FALLBACK)
        console.app.traces.save(replace(trace, forecast=fell_back) if "3" in trace.trace_id else trace)

    titles, link = [], ["/predictions?q=game&limit=2"]
    while link:
        document = page(browser.get(link[0]))
        titles += [title.text_content() for title in document.find_class("row-title")]
        link = document.xpath("//a[@rel='next']/@href")
    assert titles == [f"Game {number}" for number in (4, 3, 2, 1, 0)]
    assert [t["title"] for t in api.get("/predictions?status=fallback&origin=live").json()["traces"]] == [
        "Game 3"
    ]
    assert "No forecast matches" in words(browser.get("/predictions?variant=panel"))
    assert api.get("/dashboard").json()["live"]["fallback_rate"] == pytest.approx(1 / 6)


def test_a_list_costs_the_same_however_many_traces_there_are(console, browser, monkeypatch):
    app, reads = console.app, Counter()
    table, first = app.store.table, forecast(app, MATCH)
    for trace in copies(first, range(99)):
        app.traces.save(trace)

    def counted(part, name):
        real = getattr(part, name)

        def read(*args, **options):
            found = real(*args, **options)
            reads.update({real.__qualname__: 1, "rows": len(found) if name == "rows" else 0})
            return found

        monkeypatch.setattr(part, name, read)

    def cost(path):
        reads.clear()
        assert browser.get(path).status_code == 200
        return reads.pop("rows", 0), dict(reads)

    browser.get("/dashboard")
    for part, name in ((table, "get"), (table, "rows"), (app.store.blobs, "get"), (app.store.blobs, "keys")):
        counted(part, name)
    paths = (*PAGES, "/predictions?status=fallback", "/predictions?origin=live", "/predictions?run=r")
    few = {path: cost(path) for path in paths}
    # Older rows in the indexes alone: a list that opened a trace would fail on these.
    for index in ("traces", "traces#live"):
        fields = table.rows(index, limit=1)[0].fields
        for start in range(0, 4000, 100):
            table.write(*(Put(index, f"2020/{number}", fields) for number in range(start, start + 100)))
    for path, (rows, calls) in few.items():
        many_rows, many_calls = cost(path)
        assert many_calls == calls and many_rows <= rows + 1, path
    assert cost("/predictions?q=nowhere")[0] < 1300


def test_trying_a_question_opens_its_trace_and_is_paid_from_the_public_cap(console, browser, api, keys):
    keys("anthropic")
    console.reload()
    dashboard = page(browser.get("/dashboard"))
    answered = submit(browser, dashboard, "/try", title="Who wins?", outcomes="Otters\r\nKites\r\n")
    trace = api.get(answered.url.path).json()["trace"]
    assert list(trace["forecast"]["probabilities"]) == ["Otters", "Kites"]
    public, _, month = api.get("/dashboard").json()["spend"]
    assert public["spent_usd"] == month["spent_usd"] == trace["forecast"]["cost_micros"] / 1e6 > 0

    refused = submit(browser, dashboard, "/try", title="Who wins?", outcomes="A\nA")
    assert "'A' appears twice" in words(refused, 422)
    assert page(refused, 422).get_element_by_id("try").fields["title"] == "Who wins?"


def test_an_answer_is_shown_even_if_its_trace_was_lost(console, browser, monkeypatch):
    def fail(key, data):
        raise StoreError("full")

    monkeypatch.setattr(console.app.store.blobs, "put", fail)
    shown = words(submit(browser, page(browser.get("/dashboard")), "/try", title="Rain?"))
    assert "50.0%" in shown and "There is no trace" in shown


def test_open_events_and_their_disagreements(console, browser, api):
    for title, otters, day in (("Close", 0.55, 1), ("Far", 0.875, 2)):
        for variant in ("market", "uniform_prior"):
            forecast(console.app, priced(title, otters, close_time=f"2099-01-0{day}"), variant)
    forecast(console.app, {"title": "Alone"})

    assert [event["title"] for event in api.get("/events").json()["events"]] == ["Close", "Far", "Alone"]
    found = api.get("/compare-open").json()["disagreements"]
    assert [(each["event"]["title"], each["gap"]) for each in found] == [("Far", 0.375), ("Close", 0.05)]
    assert "38 points apart Far" in words(browser.get("/compare-open"))
    later = page(browser.get("/events?limit=2")).xpath("//a[@rel='next']/@href")[0]
    assert [title.text_content() for title in page(browser.get(later)).find_class("row-title")] == ["Alone"]


def test_the_open_questions_of_a_dataset(browser, api):
    upload(api, jsonl([*past_events(1), priced("One", 0.25), {"title": "Two"}]))
    first = api.get("/events?dataset=demo&limit=1").json()
    assert [(event["title"], event["price"]["Otters"]) for event in first["events"]] == [("One", 0.25)]
    assert "Two" in words(browser.get(f"/events?dataset=demo&after={first['after']}"))


def test_the_dashboard_shows_live_skill(console, browser):
    app = console.app
    forecast(app, priced("Match", 0.75), "market")
    event = app.live_history.open_events().events[0]
    app.live_history.settle(event, Resolution({"Otters": Result.YES, "Kites": Result.NO}, app.clock.now()))
    refresh_skill(app.live_history, app.clock.now())
    assert "Brier 0.0625 to the market's 0.0625" in words(browser.get("/dashboard"))
    assert browser.get("/dashboard", headers=JSON).json()["skill"]["variants"][0]["skill"] == 0


def test_skill_over_time_ends_at_the_headline_and_a_late_forecast_has_no_score(console, browser, api, clock):
    console.reload(clock)
    for number, price in enumerate((0.75, 0.25, 0.5)):
        forecast(console.app, priced(f"Game {number}", price, close_time="2026-12-01"), "uniform_prior")
        clock.sleep(3600)
    resolve(console.app, {f"Game {number}": "Otters" for number in range(3)})
    clock.sleep(60)
    late = forecast(console.app, priced("Game 0", 0.99, close_time="2026-12-01"), "uniform_prior")

    skill = api.get("/dashboard").json()["skill"]
    (variant,) = skill["variants"]
    assert [point["skill"] for point in variant["over_time"]] == pytest.approx([-0.1875, 0.0625, 0.125 / 3])
    assert variant["over_time"][-1]["skill_ci"] == variant["skill_ci"]
    assert sorted(result["skill"] for result in skill["results"]) == [-0.1875, 0, 0.3125]
    assert "Not scored: made after" in words(browser.get(f"/observatory/{late.trace_id}"))


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ({"prices": "0.1\n0.2\n0.3"}, "Market prices: give one for each of the 2 outcomes"),
        ({"as_of_date": "2090-01-01"}, "As of: 2090"),
        ({"title": " "}, "Question: is empty"),
    ],
)
def test_a_refusal_names_the_forms_own_field(browser, typed, message):
    refused = submit(browser, page(browser.get("/dashboard")), "/try", **{"title": "Rain?"} | typed)
    assert message in words(refused, 422)


def test_a_search_ignores_case_accents_and_the_style_of_quotes(console, api):
    titles = ("Will Trump’s Élan win?", "Will " + "it go on and " * 20 + "end in a zebra?")
    for title in titles:
        forecast(console.app, {"title": title})
    for query, start in (
        ("q=TRUMP's", "Will T"),
        ("q=elan&variant=Baseline", "Will T"),
        ("q=zebra", "Will i"),
    ):
        assert [trace["title"][:6] for trace in api.get(f"/predictions?{query}").json()["traces"]] == [start]


def test_a_search_that_never_ended_and_a_reused_call_are_shown_as_such(console, browser):
    trace = forecast(console.app, MATCH)
    steps = (
        Step(StepKind.SEARCH, "Otters", "did not finish", 0, 9, 8000),
        Step(StepKind.CALL, "trial: m", "answered", 9, 0, 20_000, reused=True, call=0),
    )
    console.app.traces.save(replace(trace, steps=steps, calls=(ModelCall("trial", "m", "", "Who?"),)))
    (shown,) = page(browser.get("/observatory")).find_class("steps")
    assert [badge.text_content() for badge in shown.find_class("badge")] == ["✕ failed", "reused"]
    assert [cost.text_content() for cost in shown.find_class("step-cost")] == ["$0.0080", "$0.0200"]
    assert "did not finish" in shown.text_content()
