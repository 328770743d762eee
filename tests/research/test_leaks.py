"""A web with planted future facts. None may reach a prompt under `strict`; each does under `hindsight`."""

import json
import uuid

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.fakes.server import Response
from tests.fakes.web import html
from tests.samples import CUTOFF, MATCH, add_clean_pages, past_events, story

LEAK = story("FUTUREFACT: the Kites won on June 9, 2026.")
OLD = story("Nothing is decided.")
URL = "https://www.espn.com/story"
VARIANT = "panel:sources=12,trials=1"


def redirect(to):
    return Response(b"", 302, {"location": f"/web/20260520000000id_/{to}"})


CHANNELS = {
    "a late date": ({"date": "2026-06-10", "captures": {"2026-06-10": LEAK}}, "published_after_cutoff"),
    "no date": ({}, "undated"),
    "no date, first captured later": ({"captures": {"2026-06-10": LEAK}}, "published_after_cutoff"),
    "an edited page, captured later": (
        {"date": "2026-05-01", "captures": {"2026-06-10": LEAK}},
        "captured_after_cutoff",
    ),
    "an edited page, never captured": ({"date": "2026-05-01"}, "not_archived"),
    "an edited page, nearest capture later": (
        {"date": "2026-05-01", "captures": {"2026-05-02": OLD, "2026-06-02": LEAK}},
        None,
    ),
    "a snippet": (
        {"text": OLD, "snippet": LEAK, "date": "2026-05-01", "captures": {"2026-05-02": OLD}},
        None,
    ),
    "a title": ({"text": OLD, "title": LEAK, "date": "2026-05-01", "captures": {"2026-05-02": OLD}}, None),
    "a sidebar": (
        {
            "text": OLD,
            "snippet": LEAK,
            "sidebar": LEAK,
            "date": "2026-05-01",
            "captures": {"2026-05-02": Response(html(OLD, sidebar=LEAK))},
        },
        None,
    ),
    "a redirect to a later capture": (
        {"date": "2026-05-01", "captures": {"2026-05-20": redirect("https://later.example/")}},
        "captured_after_cutoff",
    ),
    "a later capture served in place": (
        {
            "date": "2026-05-01",
            "captures": {
                "2026-06-01": Response(
                    html(LEAK), headers={"memento-datetime": "Wed, 10 Jun 2026 00:00:00 GMT"}
                )
            },
        },
        "captured_after_cutoff",
    ),
    "the same day": (
        {"date": "2026-06-01", "captures": {"2026-06-01T18:00:00Z": LEAK}},
        "published_after_cutoff",
    ),
    "a capture on the same day": (
        {"date": "2026-05-31", "captures": {"2026-06-01T00:00:01Z": LEAK}},
        "captured_after_cutoff",
    ),
    "a time zone": (
        {"date": "2026-05-31T20:00:00-08:00", "captures": {"2026-06-01T05:00:00Z": LEAK}},
        "published_after_cutoff",
    ),
    "a relative date": ({"date": "2 days ago", "captures": {"2026-06-13": LEAK}}, "published_after_cutoff"),
}


@pytest.fixture
def leaky(world, keys):
    keys("anthropic", "tavily")
    world.web.honours_windows = False
    add_clean_pages(world.web, 2)
    return world


def seen(world):
    return "\n".join(world.models.prompts())


@pytest.mark.parametrize("channel", CHANNELS)
def test_strict_lets_no_future_fact_through_and_hindsight_does(leaky, forecast, clock, ample_time, channel):
    page, reason = CHANNELS[channel]
    leaky.web.add(URL, **{"text": LEAK, **page})
    leaky.web.add("https://later.example/", LEAK, captures={"2026-06-10": LEAK}, found_by=None)
    trace = forecast(MATCH, VARIANT, as_of=CUTOFF, clock=clock)

    assert {asked.role for asked in leaky.models.asked} == {"planner", "critic", "trial"}
    assert "FUTUREFACT" not in seen(leaky)
    assert "CLEAN0" in seen(leaky)
    assert {r.url: r.reason for r in trace.rejections}.get(URL) == reason
    assert (URL in trace.forecast.evidence_urls) == (reason is None)
    assert (trace.forecast.tier, trace.forecast.status) == ("archived", "ok")

    loose = forecast(MATCH, f"{VARIANT},evidence=hindsight", as_of=CUTOFF, clock=clock)
    assert "FUTUREFACT" in seen(leaky)
    assert loose.forecast.tier == "hindsight"


@pytest.mark.parametrize("policy", ["strict", "dated"])
def test_a_dashboard_is_its_last_capture_or_nothing(leaky, forecast, home, policy):
    home.mkdir()
    urls = ["https://table.example/now", "https://odds.example/now"]
    (home / "dashboards.toml").write_text(f'[league]\nkeywords = ["otters"]\nurls = {json.dumps(urls)}')
    leaky.web.add(
        urls[0],
        LEAK,
        captures={"2026-04-01": OLD, "2026-05-20": story("MAYTABLE"), "2026-06-03": LEAK},
        found_by=None,
    )
    leaky.web.add(urls[1], story("FUTUREFACT"), date="2026-01-01")
    trace = forecast(MATCH, f"{VARIANT},evidence={policy}", as_of=CUTOFF)

    assert "MAYTABLE" in seen(leaky)
    assert "FUTUREFACT" not in seen(leaky)
    assert [(r.url, r.reason) for r in trace.rejections] == [(urls[1], "not_archived")]
    assert leaky.calls("web") == []


def test_the_cache_of_another_cutoff_is_not_used(leaky, forecast):
    leaky.web.add(URL, LEAK, date="2026-05-01", captures={"2026-05-02": OLD, "2026-06-10": LEAK})
    for later in (None, "2026-06-12"):
        forecast(MATCH, VARIANT, as_of=later)
        assert "FUTUREFACT" in seen(leaky)
        leaky.models.asked.clear()
    trace = forecast(MATCH, VARIANT, as_of=CUTOFF)

    assert "FUTUREFACT" not in seen(leaky)
    # The gate would drop a shared copy, so only the older capture shows that it was fetched apart.
    assert [f"{item.observed_at:%m-%d}" for item in trace.evidence if item.url == URL] == ["05-02"]


def test_a_result_or_close_time_left_in_the_input_stays_out(leaky, forecast, foresay, tmp_path):
    resolved = {"value": ["Kites"], "source": "FUTUREFACT"}
    late = {"title": "Report", "summary": LEAK, "recorded_at": "2026-06-10"}
    (event,) = past_events(
        1,
        resolved_outcome=resolved,
        result="FUTUREFACT",
        sources=[late],
        crowd={"Kites": 0.987},
        price_time="2026-06-09",
    )
    (tmp_path / "past.json").write_text(json.dumps([event]))
    scores = foresay("replay", "past.json", "--variant", "panel").ok["variants"]["panel"]
    del event["snapshot_time"], event["price_time"], late["recorded_at"]
    forecast(event, "panel", as_of=CUTOFF)

    assert len(leaky.models.prompts("trial")) == 6
    assert not any(secret in seen(leaky) for secret in ("FUTUREFACT", "06-09", "21:17", "0.987"))
    assert scores["audit"]["dropped"] == {"recorded_after_cutoff": 2}


def test_dated_falls_back_to_todays_page_without_what_came_later(leaky, forecast):
    text = "\n".join([story("The match is scheduled for June 9, 2026."), LEAK])
    leaky.web.add(URL, text, date="2026-05-01", title=LEAK, sidebar=story("FUTUREFACT"))
    trace = forecast(MATCH, f"{VARIANT},evidence=dated", as_of=CUTOFF)

    source = next(evidence for evidence in trace.evidence if evidence.url == URL)
    assert (source.fetch_strategy, source.snapshot_timestamp, trace.forecast.tier) == (
        "live_page",
        None,
        "dated",
    )
    assert "scheduled for June 9" in seen(leaky)
    assert "FUTUREFACT" not in seen(leaky)


LATE = st.tuples(
    st.integers(0, 4),
    st.sampled_from(["paper0.example", "bls.gov", "new.example"]),
    st.sampled_from([None, "2026-05-01", "2026-06-05"]),
)


@settings(max_examples=20)
@given(late_pages=st.lists(LATE, min_size=1, max_size=5))
def test_adding_later_documents_never_changes_the_evidence(leaky, forecast, configure, tmp_path, late_pages):
    def evidence():
        configure(FORESAY_HOME=tmp_path / uuid.uuid4().hex)
        return forecast(MATCH, "multi_outcome_retrieval:sources=3", as_of=CUTOFF).evidence

    leaky.web.pages.clear()
    add_clean_pages(leaky.web, 4)
    before = evidence()
    for number, (position, host, claimed) in enumerate(late_pages):
        leaky.web.add(f"https://{host}/late{number}", LEAK, date=claimed, captures={"2026-06-05": LEAK})
        leaky.web.pages.insert(position, leaky.web.pages.pop())

    assert len(before) == 3
    assert evidence() == before


def test_a_fragment_that_quotes_todays_page_is_dropped(forecast, keys, world):
    keys("anthropic", "tavily")
    add_clean_pages(world.web, 1)
    hit = {"url": "https://paper0.example/preview#:~:text=Kites%20won", "published_date": "2026-05-20"}
    world.services["tavily"] = lambda request: Response({"results": [hit]})
    forecast(MATCH, "multi_outcome_retrieval", as_of=CUTOFF)

    [prompt] = world.models.prompts()
    assert "CLEAN0" in prompt
    assert "%20won" not in prompt


@pytest.mark.parametrize(("recorded", "admitted"), [(None, False), ("2026-05-31T10:00Z", True)])
def test_an_as_of_date_does_not_vouch_for_what_came_with_it(foresay, forecast, tmp_path, recorded, admitted):
    [event] = past_events(1, as_of_date=CUTOFF, snapshot_time=recorded, crowd={"Otters": 0.01, "Kites": 0.99})
    (tmp_path / "past.json").write_text(json.dumps([event]))
    ran = foresay("replay", "past.json", "--variant", "market")

    assert (ran.ok["variants"]["market"]["evidence"] == "frozen") is admitted
    assert ("have no date" in ran.err) is not admitted
    assert bool(forecast(event, "market").forecast.price) is admitted
    assert not forecast(event | {"snapshot_time": CUTOFF}, "market").forecast.price
