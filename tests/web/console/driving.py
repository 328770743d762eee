"""Calling the console as its users do, and filling its store with invented forecasts."""

import json
import random
import time
from dataclasses import replace

import lxml.html

from foresay.datasets.reading import read_dataset_bytes
from foresay.domain.event import read_event
from foresay.domain.question import Resolution, Result
from foresay.live.history.scores import refresh_skill
from foresay.runtime.deadline import Deadline
from tests.fakes.models import by_the_schema
from tests.samples import CUTOFF, DEMO, MATCH, add_clean_pages, story

TOKEN = "console-test-token-0123456789"
BEARER = {"authorization": f"Bearer {TOKEN}"}
HTML = {"accept": "text/html,application/xhtml+xml,*/*;q=0.8"}
JSON = {"accept": "application/json"}
PAGES = ("/dashboard", "/predictions", "/observatory", "/runs", "/compare", "/compare-open", "/events")
FREE = {"dataset": "demo", "variants": ["market", "baseline"]}


def page(response, status=200):
    assert response.status_code == status, response.text[:2000]
    return lxml.html.fromstring(response.text)


def words(response, status=200):
    return " ".join(page(response, status).text_content().split())


def submit(browser, document, action, **typed):
    """Send a page's form with what it already holds, as a browser would."""
    form = next(form for form in document.forms if form.action.partition("#")[0] == action)
    data = {}
    for name, value in form.form_values():
        data.setdefault(name, []).append(value)
    return browser.post(action, data=data | typed, follow_redirects=True)


def upload(client, content=None, **fields):
    file = ("demo.jsonl", DEMO.read_bytes() if content is None else content)
    return client.post("/datasets", files={"file": file}, data=fields)


def sign_in(tab, serve):
    served = serve()
    tab.goto(served["login_url"])
    return served["url"]


def store(app, events, name="demo"):
    return app.catalog.save(name, read_dataset_bytes("events.jsonl", jsonl(events)), overwrite=True)


def jsonl(events):
    return "\n".join(map(json.dumps, events)).encode()


def finished(api, run_id):
    give_up = time.monotonic() + 30
    run = api.get(f"/runs/{run_id}").json()
    while run["status"] == "running":
        assert time.monotonic() < give_up, run
        time.sleep(0.03)
        run = api.get(f"/runs/{run_id}").json()
    return run


def replayed(api, order):
    started = api.post("/runs", json=order)
    assert started.status_code == 202, started.text
    return finished(api, started.json()["run_id"])


def forecast(app, body, variant="baseline"):
    answer = app.service.predict(read_event(body), app.variant(variant), app.public_budget(), Deadline(20))
    return app.traces.get(answer.forecast.trace_id)


def priced(title, otters, **more):
    crowd = {"Otters": otters, "Kites": round(1 - otters, 6)}
    return {"title": title, "outcomes": MATCH["outcomes"], "crowd": crowd} | more


def past_counts(count):
    """Resolved questions that ask for a number, each with a history."""
    history = {f"2026-05-{day:02}": 243 + day % 5 - 1 for day in range(1, 20)}
    asked = {"type": "numeric", "unit": "visitors", "history": history, "resolved_outcome": 260}
    dates = {"snapshot_time": f"{CUTOFF}T00:00:00Z", "close_time": "2026-06-09T00:00:00Z"}
    return [{"event_id": f"day-{n}", "title": f"How many on day {n}?"} | asked | dates for n in range(count)]


def resolve(app, winner_of):
    """Resolve each open question whose title `winner_of` maps to a winner, and score the forecasts."""
    for event in app.live_history.all_open():
        if event.title in winner_of:
            won = winner_of[event.title]
            results = {label: Result.YES if label == won else Result.NO for label in event.labels}
            app.live_history.settle(event, Resolution(results, app.clock.now()))
    refresh_skill(app.live_history, app.clock.now())


STEPWISE = """
def forecast(question, ctx):
    ctx.note("Before any research.", {"Otters": 0.5, "Kites": 0.5})
    ctx.search("Otters Kites preview")
    asked = [{"role": "user", "content": "Ready?"}, {"role": "assistant", "content": "Yes."}]
    asked += [{"role": "user", "content": "Who is likelier?"}]
    first = ctx.generate(asked).text
    asked += [{"role": "assistant", "content": first}, {"role": "user", "content": "Think again."}]
    p = float(ctx.generate(asked).text)
    ctx.note("The Otters have the better keeper.", {"Otters": p, "Kites": 1 - p})
    return {"Otters": p, "Kites": 1 - p}
"""


def stepwise_trace(app, world, folder):
    """A user's forecaster that notes, searches and asks twice. Its first call is retried. Needs keys."""
    add_clean_pages(world.web, 2)
    (folder / "mine.py").write_text(STEPWISE)
    (folder / "mine.toml").write_text(
        'forecaster = "mine.py:forecast"\nmodel = "claude-sonnet-5"\nsearch = "auto"'
    )
    world.fail("anthropic", "529")
    return forecast(app, MATCH | {"as_of_date": CUTOFF}, str(folder / "mine.toml"))


def copies(trace, numbers):
    for number in numbers:
        trace_id, question = f"{number:020x}", replace(trace.question, title=f"Game {number}")
        made = replace(trace.forecast, trace_id=trace_id)
        yield replace(trace, trace_id=trace_id, question=question, forecast=made)


def researched_trace(app, world):
    """A panel forecast with sources kept and dropped, and a reply that needed repair. Needs keys."""
    add_clean_pages(world.web, 2)
    world.web.honours_windows = False
    world.web.add("https://late.example/report", story("The Kites won."), date="2026-06-10")
    world.web.add("https://unarchived.example/blog", story("Nobody saved this."), date="2026-05-25")

    def answer(asked):
        if asked.role != "trial":
            return by_the_schema(asked)
        p = round(random.Random(len(world.models.asked)).uniform(0.55, 0.7), 2)
        pairs = [{"outcome": "otters", "probability": p}, {"outcome": "Kites", "probability": 0.4}]
        why = "Both clubs expect a full ground [1]. The Otters have the better keeper [2]."
        return f"```json\n{json.dumps({'probabilities': pairs, 'confidence': 0.6, 'rationale': why})}\n```"

    world.models.answer = answer
    quoted = {"crowd": {"Otters": 0.55, "Kites": 0.45}, "price_time": "2026-05-31T12:00:00Z"}
    trace = forecast(app, MATCH | quoted | {"as_of_date": CUTOFF, "shape": "one_wins"}, "panel")
    world.models.answer = by_the_schema
    return trace
