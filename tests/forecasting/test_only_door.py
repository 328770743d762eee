"""A forecaster cannot have a vendor fetch for it, search unawares, or change what it was handed."""

import json
from pathlib import Path

import pytest

import foresay as library
from tests.samples import MATCH, add_clean_pages, yes_no_events

SCHEMA = {"type": "object", "properties": {}}
PAGE = "https://news.example/result"
BY_URL = {"type": "document", "source": {"type": "url", "url": PAGE}}


@pytest.fixture
def past():
    Path("past.json").write_text(json.dumps(yes_no_events(3)))
    return "past.json"


@pytest.fixture
def ask(keys, forecast):
    """Give the forecast of a function that calls `ctx.generate` with these arguments."""
    keys("anthropic")

    def asking(**arguments):
        body = f"ctx.generate(**{ {'prompt': 'Rain?'} | arguments!r})\n    return {{'Yes': 0.7}}"
        Path("mine.py").write_text(f"def forecast(question, ctx):\n    {body}\n")
        return forecast({"title": "Will it rain?"}, "mine.py:forecast:model=claude-sonnet-5").forecast

    return asking


def saying(*blocks, **fields):
    return {"prompt": [{"role": "user", "content": [*blocks, {"type": "text", "text": "Rain?"}], **fields}]}


@pytest.mark.parametrize(
    "arguments",
    [
        {"tools": [{"type": "web_search_20250305", "name": "web_search"}]},
        {"tools": [{"type": "not_invented_yet", "name": "look", "input_schema": SCHEMA}]},
        {"tools": [{"name": "look", "input_schema": SCHEMA, "server_url": PAGE}]},
        {"tools": [{"google_search": {}}]},
        saying(BY_URL),
        saying({"type": "image", "source": {"type": "file", "file_id": "file_1"}}),
        saying({"type": "image_url", "image_url": {"url": PAGE}}),
        saying({"type": "file", "file": {"file_data": PAGE}}),
        saying({"type": "video_url", "video_url": {"url": PAGE}}),
        saying({"type": "tool_result", "tool_use_id": "1", "content": [BY_URL]}),
        saying({"type": "document", "source": {"type": "content", "content": [BY_URL]}}),
        saying(attachments=[{"url": PAGE}]),
    ],
)
def test_what_a_vendor_would_fetch_is_refused_before_anything_is_sent(ask, world, arguments):
    made = ask(**arguments)

    assert (made.status, made.cost_micros, world.requests) == ("fallback", 0, [])
    assert "generate refuses" in made.cause


@pytest.mark.parametrize(
    "arguments",
    [
        {"tools": [{"name": "web_search", "description": "Ours.", "input_schema": SCHEMA}]},
        {"tools": [{"name": "look", "description": "Ours.", "parameters": SCHEMA}]},
        {"prompt": f"What does {PAGE} say?"},
        saying({"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": "Wet."}}),
    ],
)
def test_its_own_tools_and_documents_are_sent(ask, world, arguments):
    made = ask(**arguments)

    assert (made.status, len(world.models.asked)) == ("ok", 1), made.cause


@pytest.mark.parametrize(
    ("model", "extra", "cause"),
    [
        ("openai/gpt-5.2:online", "", "may search the web"),
        ("perplexity/sonar-pro", "", "may search the web"),
        ("openai/gpt-4o-search-preview", "", "may search the web"),
        ("openai/o3-deep-research", "", "may search the web"),
        ("some/model", 'plugins = [{ id = "web" }]', "cannot set plugins"),
        ("some/model", "web_search_options = {}", "cannot set web_search_options"),
        ("some/model", 'models = ["other:online"]', "cannot set models"),
    ],
)
def test_a_model_that_may_search_is_refused_before_a_run(
    foresay, keys, world, home, past, model, extra, cause
):
    keys("openrouter")
    home.mkdir(exist_ok=True)
    row = f'provider = "openrouter"\nprice = [1, 1]\ntrained_through = 2024-01-01\nextra = {{ {extra} }}'
    (home / "models.toml").write_text(f'["{model}"]\n{row}')
    Path("mine.toml").write_text(f'model = "{model}"')
    ran = foresay("replay", past, "--variant", "mine.toml")

    assert (ran.code, len(world.models.asked)) == (2, 0)
    assert cause in ran.err


def test_a_search_in_a_variant_that_sets_none_fails_and_names_the_setting(foresay, past):
    Path("mine.py").write_text("def forecast(question, ctx):\n    ctx.search('rain')\n    return ctx.prior")
    ran = foresay("replay", past, "--variant", "mine.py:forecast")

    assert (ran.code, ran.json["status"]) == (1, "incomplete")
    assert 'search = "auto"' in ran.err


def test_writing_to_the_figures_changes_no_price(world):
    Path("priced.json").write_text(
        json.dumps([each | {"crowd": {"Yes": 0.4, "No": 0.6}} for each in yes_no_events(3)])
    )

    def scribbles(question, ctx):
        ctx.figures[0].values["Yes"] = ctx.price["Yes"] = ctx.prior["Yes"] = 0.99
        object.__setattr__(question, "labels", ("No", "Yes"))
        return ctx.price

    library.replay("priced.json", [scribbles, "market"], out="made.jsonl")
    made = [json.loads(line) for line in Path("made.jsonl").read_text().splitlines()]

    assert [each["probabilities"] for each in made] == [{"Yes": 0.4, "No": 0.6}] * 6


def test_writing_to_the_options_changes_no_later_question(world, past):
    seen = []

    def pops(question, ctx):
        seen.append((ctx.variant.options["steps"].pop(), ctx.variant.options.pop("p")))
        return {"Yes": 0.7}

    library.replay(past, [{"forecaster": pops, "options": {"p": 0.7, "steps": [1, 2, 3]}}], workers=1)

    assert seen == [(3, 0.7)] * 3


@pytest.mark.parametrize("handed", ["ctx.search('cup')", "ctx.best(ctx.search('cup'))", "[ctx.read(url)]"])
def test_writing_to_evidence_does_not_change_the_trace(forecast, keys, world, handed):
    keys("tavily")
    add_clean_pages(world.web, 2)
    Path("mine.py").write_text(
        "def forecast(question, ctx):\n"
        "    url = ctx.search('cup')[0].url\n"
        f"    for item in {handed}:\n"
        "        item.values['forged'] = 1\n"
        "    return ctx.prior\n"
    )
    trace = forecast(MATCH, "mine.py:forecast:search=auto", as_of="2026-06-01")

    assert trace.forecast.status == "ok"
    assert {len(item.values) for item in trace.evidence} == {0}
