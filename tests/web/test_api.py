import json
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from click.testing import CliRunner
from fastapi.testclient import TestClient

from foresay.domain.errors import StoreError
from foresay.web.api import create_api
from tests.fakes.server import FAULTS
from tests.fakes.world import SEARCH_SERVICES
from tests.samples import CUTOFF, MATCH, add_clean_pages

ONBOARDING = [
    {
        "role": "system",
        "content": 'Predict the outcome of the event: "Otters vs Kites"\n\nUse ONLY the following possible'
        " outcomes:\n                - Otters\n- St. Kites\n\nIMPORTANT CONSTRAINTS:\n- Reply in JSON",
    },
    {
        "role": "user",
        "content": """[SourceItem(summary="It's ONBOARDED\\nnews", source_id=UUID('1'), url='https://a.example/')]""",
    },
]


@pytest.fixture
def api(make_app):
    def start(clock=None):
        app = make_app(clock)
        client = TestClient(create_api(lambda: app))
        client.foresay = app
        return client

    return start


def test_one_reply_serves_every_client(api):
    labels = [" Zoë ", "=B", "<c>"]
    books = {labels[0]: {"last_price": 0, "yes_ask": 1, "no_ask": 0.002}, "=B": {"yes_ask": 1, "no_ask": 1}}
    body = {"event_id": "E1", "title": "Who will win?", "markets": labels, "market_stats": books}
    reply = api().post("/predict", json=body).json()

    assert reply["prediction"] == dict(zip(labels, [0.999, 0.0005, 0.0005], strict=True))
    assert reply["probabilities"] == [{"market": k, "probability": p} for k, p in reply["prediction"].items()]
    assert (reply["p_yes"], reply["event_id"], reply["status"]) == (0.99, "E1", "ok")
    assert set(reply) == {
        "probabilities",
        "prediction",
        "p_yes",
        "event_id",
        "rationale",
        "status",
        "reasons",
        "trace_id",
        "contaminated",
        "doubts",
    }


def test_null_outcomes_are_yes_and_no_and_the_result_is_ignored(api):
    body = {"market_ticker": "M", "title": "Rain?", "outcomes": None, "resolved_outcome": {"value": ["Yes"]}}
    assert api().post("/predict", json=body).json()["prediction"] == {"Yes": 0.5, "No": 0.5}


@pytest.mark.parametrize(
    ("body", "status", "named"),
    [
        (b"{", 400, "body"),
        (b"[" * 100_000, 400, "body"),
        (b" " * 1_000_001, 413, "body"),
        ([], 422, "body"),
        ({}, 422, "title"),
        ({"title": " "}, 422, "title"),
        (MATCH | {"outcomes": ["A", "A"]}, 422, "outcomes"),
        (MATCH | {"outcomes": [str(n) for n in range(501)]}, 422, "outcomes"),
        (MATCH | {"outcomes": "AB"}, 422, "outcomes"),
        (MATCH | {"market_stats": {"Otters": {"yes_ask": 55}}}, 422, "market_stats.Otters.yes_ask"),
        (MATCH | {"close_time": "soon"}, 422, "close_time"),
        (MATCH | {"as_of_date": "2026-02-30"}, 422, "as_of_date"),
        (MATCH | {"as_of_date": "2099-01-01"}, 422, "as_of_date"),
        (MATCH | {"as_of_date": ""}, 422, "as_of_date"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_is_a_4xx_naming_the_field(api, body, status, named):
    reply = api().post("/predict", content=body if isinstance(body, bytes) else json.dumps(body))
    assert reply.status_code == status
    assert reply.json()["error"]["message"].startswith(named)


@pytest.mark.parametrize("stream", [False, True])
def test_onboarding_is_answered_in_openais_own_types(api, keys, world, stream):
    from openai.types.chat import ChatCompletion, ChatCompletionChunk

    keys("anthropic")
    path = "/v1/chat/completions" if stream else "/chat/completions"
    reply = api().post(path, json={"model": "m", "messages": ONBOARDING, "stream": stream})

    if stream:
        *chunks, last = (line.removeprefix("data: ") for line in reply.text.split("\n\n") if line)
        assert last == "[DONE]"
        content = "".join(
            ChatCompletionChunk.model_validate_json(c).choices[0].delta.content or "" for c in chunks
        )
    else:
        content = ChatCompletion.model_validate(reply.json()).choices[0].message.content
    assert list(json.loads(content)["probabilities"]) == ["Otters", "St. Kites"]
    assert "It's ONBOARDED" in world.models.prompts("trial")[0]
    assert world.models.asked[0].title == "Otters vs Kites"


def test_the_token_works_as_a_header_or_in_the_url(api, configure):
    configure(FORESAY_PREDICT_TOKEN="open-sesame")
    client = api()
    tries = [
        {},
        {"params": {"token": "é"}},
        {"params": {"token": "open-sesame"}},
        {"headers": {"authorization": "Bearer open-sesame"}},
    ]

    assert [client.post("/predict", json=MATCH, **how).status_code for how in tries] == [401, 401, 200, 200]
    assert client.post("/chat/completions", json={"messages": ONBOARDING}).status_code == 401
    assert client.get("/healthz").json()["variant"] == "baseline"


def test_a_repeat_is_paid_for_once_even_while_in_flight(api, keys, world, configure, clock):
    keys("anthropic")
    configure(FORESAY_VARIANT="opus_47")
    world.models.latency, client = 0.3, api(clock)
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda _: client.post("/predict", json=MATCH).json(), range(4)))
    assert (len(world.models.asked), len({reply["trace_id"] for reply in replies})) == (1, 1)

    client.post("/predict", json=MATCH | {"crowd": {"Otters": 0.4}})
    clock.sleep(601)
    client.post("/predict", json=MATCH)
    assert len(world.models.asked) == 3


def test_past_the_daily_cap_it_still_answers_and_tomorrow_it_spends_again(api, keys, world, configure, clock):
    keys("anthropic")
    configure(FORESAY_VARIANT="opus_47", FORESAY_DAILY_USD=0.1)
    client = api(clock)
    replies = [client.post("/predict", json=MATCH | {"rules": str(n)}).json() for n in range(6)]

    assert (replies[0]["status"], replies[-1]["status"], replies[-1]["reasons"]) == (
        "ok",
        "fallback",
        ["cap_spent"],
    )
    assert world.models.bill <= 100_000
    clock.sleep(24 * 3600)
    assert client.post("/predict", json=MATCH | {"rules": "5"}).json()["status"] == "ok"


@pytest.mark.parametrize("trouble", ["fails", "hangs"])
def test_a_failing_store_does_not_prevent_an_answer(
    api, keys, world, configure, monkeypatch, caplog, trouble
):
    keys("anthropic", "tavily")
    configure(FORESAY_DEADLINE_S=1.5)
    client = api()

    def broken(*args, **options):
        world.closing.wait(4 if trouble == "hangs" else 0)
        raise StoreError("the store is down")

    for name in ("get", "rows", "write"):
        monkeypatch.setattr(client.foresay.store.table, name, broken)
    for name in ("get", "put"):
        monkeypatch.setattr(client.foresay.store.blobs, name, broken)
    started = time.monotonic()
    reply = client.post("/predict", json=MATCH).json()

    assert time.monotonic() - started < 2
    assert (reply["status"], world.requests) == ("fallback", [])
    assert f"storing trace {reply['trace_id']} failed" in caplog.text


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_in_any_one_service_gives_a_true_status_in_time(api, keys, world, configure, fault):
    """Each request meets the fault in one service, on every attempt."""
    keys("anthropic", "openai", *SEARCH_SERVICES)
    configure(FORESAY_DEADLINE_S=2, FORESAY_BRAVE_STORAGE=True)
    add_clean_pages(world.web, 3)
    cases = {
        service: (f"multi_outcome_retrieval:search={service}", {}, "search_failed")
        for service in SEARCH_SERVICES
    }
    cases["anthropic"] = ("opus_47", {}, "model_failed")
    cases["openai"] = ("gpt55", {}, "model_failed")
    cases["kalshi"] = ("baseline", {"event_id": "KXGAME-26"}, "price_lookup_failed")
    cases["polymarket"] = ("baseline", {"url": "https://polymarket.com/event/game"}, "price_lookup_failed")
    # Not Brave: its own 429, above, slows it to one search a second, and a turn is already booked.
    cases["wayback"] = ("multi_outcome_retrieval:search=tavily", {"as_of_date": CUTOFF}, "archive_outage")
    for service, (variant, fields, reason) in cases.items():
        configure(FORESAY_VARIANT=variant)
        client = api()
        client.foresay.models.warm_up(("claude-opus-4-7",))
        world.chaos = lambda request, service=service: fault if request.service == service else None
        started = time.monotonic()
        reply = client.post("/predict", json=MATCH | fields).json()

        assert time.monotonic() - started < 2.5, service
        assert sum(reply["prediction"].values()) == pytest.approx(1)
        if (service, fault) != ("wayback", "oversize"):
            assert reason in reply["reasons"], service
            assert reply["status"] == ("fallback" if reason == "model_failed" else "degraded"), service


def test_random_faults_in_every_service_still_give_an_answer(api, keys, world, configure):
    keys("anthropic", "tavily")
    configure(FORESAY_DEADLINE_S=3, FORESAY_DAILY_USD=100)
    add_clean_pages(world.web, 3)
    draw, client = random.Random(9), api()
    client.foresay.models.warm_up(("claude-opus-4-7",))
    faults = [fault for fault in FAULTS if fault != "oversize"]
    world.chaos = lambda request: draw.choice(faults) if draw.random() < 0.4 else None

    def ask(number):
        started = time.monotonic()
        reply = client.post("/predict", json=MATCH | {"title": f"Otters vs Kites, game {number}"}).json()
        return reply, time.monotonic() - started

    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(ask, range(16)))
    for reply, seconds in answers:
        trials = [call for call in client.foresay.traces.get(reply["trace_id"]).calls if call.role == "trial"]
        answered = sum(call.error is None for call in trials)
        assert seconds < 3.6
        assert (reply["status"] == "fallback") == (answered == 0)
        assert reply["status"] != "ok" or answered == 3
    assert len({reply["status"] for reply, _ in answers}) > 1
    app = client.foresay
    in_traces = sum(app.traces.get(reply["trace_id"]).forecast.spent_micros for reply, _ in answers)
    balance = app.ledger.balance(app.public_budget())
    # A call that was in flight at the deadline is in its trace at its worst case, and may then cost less.
    assert balance.spent <= in_traces
    assert world.models.bill <= balance.spent + balance.held


def test_the_arenas_own_client_gets_29_predictions_from_serve(shared, keys, tmp_path):
    from ai_prophet.main import cli

    keys("anthropic", "tavily")
    tasks = [
        json.loads(line)
        for name in ("economics", "sports")
        for line in (shared / f"arena/sample-{name}.jsonl").read_text().splitlines()
    ]
    events = [
        task["metadata"]["source"]
        | {
            "market_ticker": task["task_id"],
            "title": task["title"],
            "outcomes": task["outcomes"],
            "close_time": "2099-01-01T00:00:00Z",
        }
        for task in tasks
    ]
    (tmp_path / "events.json").write_text(json.dumps(events))
    command = [sys.executable, "-m", "foresay", "serve", "--port", "0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            url = json.loads(server.stdout.readline())["url"]
            assert httpx.get(f"{url}/healthz", timeout=30).json()["variant"] == "panel"
            arguments = [
                "forecast",
                "predict",
                "--events",
                "events.json",
                "--agent-url",
                f"{url}/predict",
                "-o",
                "out.json",
            ]
            result = CliRunner().invoke(cli, arguments)
        finally:
            server.terminate()

    assert result.exit_code == 0, result.output
    predictions = json.loads((tmp_path / "out.json").read_text())["predictions"]
    assert [p["rationale"] for p in predictions] == ["A fake model's guess."] * 29
