"""The table of search providers: prices, rates, and the providers that packages register."""

import json
import sys
from pathlib import Path

import pytest

from foresay.domain.errors import InputError
from foresay.runtime.deadline import Deadline
from foresay.services.search.provider import SearchRequest
from tests.fakes.server import Response
from tests.samples import CUTOFF, MATCH, add_clean_pages, story

VARIANT = "multi_outcome_retrieval:search=mine"
SOURCE = """
import datetime
asked = []

def search(query, end):
    asked.append(end)
    return [
        {"url": "https://paper0.example/preview", "text": "FUTUREFACT", "date": datetime.date(2026, 5, 20)},
        {"link": "https://late.example/", "snippet": "FUTUREFACT", "published": "June 9, 2026"},
    ]

search.usd = 0.25
"""


@pytest.fixture
def install(tmp_path, monkeypatch, keys):
    """Put a package on the path, with the metadata that pip would write, and a provider named `mine`."""

    def write(source):
        info = tmp_path / "site/my_search-1.0.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text("Metadata-Version: 2.1\nName: my-search\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text("[foresay.search]\nmine = my_search:search\n")
        (info.parent / "my_search.py").write_text(source)
        monkeypatch.syspath_prepend(info.parent)

    keys("anthropic")
    yield write
    sys.modules.pop("my_search", None)


def search_costs(trace):
    return [step.cost_micros for step in trace.steps if step.kind == "search"]


def test_an_installed_provider_is_gated_paid_for_and_recorded(install, forecast, world):
    install(SOURCE)
    add_clean_pages(world.web, 1)
    world.web.add("https://late.example/", story("FUTUREFACT"))
    first, again = (forecast(MATCH, f"{VARIANT},sources=2,floor={n}", as_of=CUTOFF) for n in (0, 0.01))

    assert all("CLEAN0" in prompt and "FUTUREFACT" not in prompt for prompt in world.models.prompts())
    assert first.forecast.audit.dropped == {"published_after_cutoff": 1}
    assert search_costs(first) == [250_000]
    assert first.forecast.spent_micros > 250_000 > again.forecast.spent_micros
    assert [str(end) for end in sys.modules["my_search"].asked] == [CUTOFF]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (
            "raise OSError('at https://a.example/?key=SECRET')",
            "OSError: at https://a.example/?… (my_search.py, line 2)",
        ),
        ("raise SystemExit(3)", "SystemExit: 3"),
        ("yield 1 / 0", "ZeroDivisionError"),
        ("return None", "returned None"),
        ("return {'results': []}", "returned {'results': []}"),
        ("return [{'href': 'https://a.example/'}]", "each have a web `url`"),
    ],
)
def test_an_installed_provider_that_fails_is_a_failed_search_with_its_cause(install, forecast, body, cause):
    install(f"def search(query):\n    {body}\n")
    trace = forecast(MATCH, VARIANT)
    assert trace.forecast.reasons == ("search_failed",)
    assert cause in trace.queries[0].error


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import absent_module", "cannot be imported: ModuleNotFoundError"),
        ("def search(query, key): ...", "must be a function of the query"),
        ("async def search(query): ...", "is async"),
        ("def search(query): ...\nsearch.usd = 'cheap'", "usd = 'cheap'"),
    ],
)
def test_a_provider_that_cannot_be_used_is_refused_before_spending(install, forecast, world, source, cause):
    install(source)
    with pytest.raises(InputError, match=cause):
        forecast(MATCH, VARIANT)
    assert world.requests == []


def test_an_unknown_provider_is_exit_2_and_auto_never_picks_an_installed_one(install, foresay, forecast):
    install(SOURCE)
    Path("event.json").write_text(json.dumps(MATCH))
    ran = foresay("predict", "event.json", "--variant", "panel:search=tavly")
    assert ran.code == 2
    assert "tavily, exa, serper, mine" in ran.err
    assert forecast(MATCH, "multi_outcome_retrieval").forecast.reasons == ("no_search_provider",)


@pytest.mark.parametrize(("sources", "micros"), [(5, 7_000), (12, 11_000)])
def test_exa_charges_only_for_results_past_ten(forecast, keys, sources, micros):
    keys("anthropic", "exa")
    assert search_costs(forecast(MATCH, f"multi_outcome_retrieval:sources={sources}")) == [micros]


@pytest.mark.parametrize(("name", "per_second"), [("exa", 10), ("brave", 1)])
def test_searches_are_paced_to_the_providers_rate(make_app, keys, world, clock, name, per_second):
    keys(name)
    world.web.clock, world.web.per_second[name] = clock, per_second
    provider, start = make_app(clock).harness.researcher.providers[name], clock.now()
    if name == "brave":
        # The first reply shows the plan's rate.
        provider.search(SearchRequest("cup", 10), Deadline(60))
        clock.sleep(1)
    for _ in range(12):
        assert provider.search(SearchRequest("cup", 10), Deadline(60)) == []
    assert (clock.now() - start).total_seconds() < 15 / per_second


def test_sources_already_found_are_used_when_a_later_search_is_refused(ask, keys, world):
    def search_twice(ctx):
        found = ctx.search("cup")
        world.fail("tavily", Response({"detail": {"error": "plan limit"}}, 432))
        return ctx.search("goalkeeper", add_to=found)

    keys("tavily")
    add_clean_pages(world.web, 3)
    sources, trace = ask(search_twice, 'search = "auto"')

    assert "432" in trace.queries[-1].error
    assert (len(sources), len(trace.evidence), trace.forecast.status) == (3, 3, "degraded")
