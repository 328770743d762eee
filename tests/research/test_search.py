"""Searching and dating, in a replay."""

import gzip
import io
import json

import brotli
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

from foresay.domain.times import iso
from foresay.research.dates import date_in_url, parse_claimed_date
from foresay.research.extract import MAX_PASSAGE_CHARS, main_text, passages_on
from foresay.research.later_events import reports_the_future
from tests.fakes.clock import at
from tests.fakes.server import Response
from tests.fakes.web import html
from tests.fakes.world import SEARCH_SERVICES
from tests.samples import CUTOFF, MATCH, add_clean_pages, past_events, story

VARIANT = "multi_outcome_retrieval"
NOW = at("2026-06-15T12:00:00Z")
WINDOWS = {
    "tavily": {"start_date": "2025-06-01", "end_date": "2026-06-01", "include_published_date": True},
    "brave": {"freshness": "2025-06-01to2026-06-01"},
    "exa": {"startPublishedDate": "2025-06-01T00:00:00.000Z", "endPublishedDate": "2026-06-01T23:59:59.999Z"},
    "serper": {"tbs": "cdr:1,cd_min:06/01/2025,cd_max:06/01/2026"},
}


def pdf(text):
    def named(**entries):
        return DictionaryObject(
            {NameObject(f"/{k}"): NameObject(v) if isinstance(v, str) else v for k, v in entries.items()}
        )

    writer, content, out = PdfWriter(), DecodedStreamObject(), io.BytesIO()
    page = writer.add_blank_page(600, 800)
    page[NameObject("/Resources")] = named(
        Font=named(F=named(Type="/Font", Subtype="/Type1", BaseFont="/Helvetica"))
    )
    content.set_data(f"BT /F 12 Tf 20 700 Td ({text}) Tj ET".encode())
    page.replace_contents(content)
    writer.write(out)
    return out.getvalue()


@pytest.mark.parametrize("provider", SEARCH_SERVICES)
def test_each_provider_gets_both_ends_of_the_window_but_none_live(forecast, keys, world, configure, provider):
    keys("anthropic", provider)
    configure(FORESAY_BRAVE_STORAGE=True)
    add_clean_pages(world.web, 3)
    past, live = forecast(MATCH, VARIANT, as_of=CUTOFF), forecast(MATCH, VARIANT)

    then, now = (call.query or call.json for call in world.searches())
    assert WINDOWS[provider].items() <= then.items()
    assert not any("2026" in str(value) for value in now.values())
    assert (past.forecast.tier, live.forecast.tier) == ("archived", "live")
    source = past.evidence[0]
    assert (source.published_date_source, source.fetch_strategy) == ("provider", "wayback")
    assert (source.cutoff_applied, source.snapshot_timestamp) == (at(CUTOFF), at("2026-05-21"))


def test_an_undated_hit_is_dated_by_url_then_header_then_first_capture(forecast, keys, world):
    keys("anthropic", "tavily")
    captured = {"captures": {"2026-05-21": story("Fine.")}}
    world.web.add("https://a.example/2026/05/20/news", last_modified="2026-06-20", **captured)
    world.web.add("https://b.example/news", last_modified="2026-05-20", **captured)
    for host in ("reuters.com", "unknown.example", "msn.com"):
        world.web.add(f"https://{host}/news", **captured)
    trace = forecast(MATCH, VARIANT, as_of=CUTOFF)

    assert [e.published_date_source for e in trace.evidence] == ["first_capture", "url", "last_modified"]
    assert trace.forecast.audit.dropped == {"undated": 2}
    assert [call.query["url"] for call in world.calls("wayback") if "cdx" in call.path] == [
        "https://reuters.com/news"
    ]


def test_when_too_few_survive_it_searches_once_more_wider(forecast, keys, world):
    keys("anthropic", "tavily")
    world.web.honours_windows = False
    for number in range(10):
        world.web.add(f"https://late{number}.example/", date="2026-07-01")
    add_clean_pages(world.web, 2)
    made = forecast(MATCH, VARIANT, as_of=CUTOFF).forecast

    assert [call.json["max_results"] for call in world.searches()] == [10, 20]
    assert (made.audit.kept, made.audit.checked, made.audit.caught) == (2, 12, 10)


@pytest.mark.parametrize(
    "capture",
    [
        Response(pdf("Otters are STORED favourites"), headers={"content-type": "application/pdf"}),
        Response(brotli.compress(html(story("STORED")).encode()), headers={"content-encoding": "br"}),
        Response(
            gzip.compress(html(story("STORED")).encode()), headers={"content-encoding": "identity, gzip"}
        ),
        Response(b"", 301, {"location": "//web.archive.org/web/20260521000000/https://moved.example/"}),
    ],
    ids=["pdf", "brotli", "gzip", "moved"],
)
def test_pdf_compressed_and_redirected_captures_are_read(forecast, keys, world, capture):
    keys("anthropic", "tavily")
    world.web.add("https://a.example/x", date="2026-05-20", captures={"2026-05-21": capture})
    world.web.add("https://moved.example/", captures={"2026-05-22": story("STORED")}, found_by=None)
    assert "STORED" in forecast(MATCH, VARIANT, as_of=CUTOFF).evidence[0].text


def test_an_archived_error_or_loop_gives_way_to_an_earlier_capture(forecast, keys, world):
    keys("anthropic", "tavily")
    loop = Response(b"", 302, {"location": "/web/20260530000000id_/https://b.example/x"})
    for host, broken in (("a", Response("Gone", 503)), ("b", loop)):
        world.web.add(
            f"https://{host}.example/x",
            date="2026-05-01",
            captures={"2026-05-02": story("GOOD"), "2026-05-30": broken},
        )
    trace = forecast(MATCH, VARIANT, as_of=CUTOFF)

    assert ["GOOD" in evidence.text for evidence in trace.evidence] == [True, True]


def test_a_429_from_the_archive_pauses_everyone_for_a_minute(foresay, keys, world, tmp_path, make_app, clock):
    from foresay.backtest.config import read_config

    keys("anthropic", "tavily")
    add_clean_pages(world.web, 1)
    (tmp_path / "past.json").write_text(json.dumps(past_events(1)))
    world.fail("wayback", Response("slow down", 429))
    app, start = make_app(clock), clock.now()
    plan = app.planner.plan(read_config({"dataset": "past.json", "variants": VARIANT}), app.names)

    assert app.local_runner.launch(plan).result().variants[VARIANT].evidence == "archived"
    assert 60 <= (clock.now() - start).total_seconds() < 61


def test_evidence_is_shared_but_an_outage_is_not_and_resuming_tries_again(foresay, keys, world, tmp_path):
    keys("anthropic", "tavily")
    add_clean_pages(world.web, 3)
    (tmp_path / "past.json").write_text(json.dumps(past_events(1)))
    variants = ("--variant", "panel:trials=1", "--variant", "panel:trials=2,floor=0")
    world.chaos = lambda request: Response("down", 503) if request.service == "wayback" else None
    first = foresay("replay", "past.json", *variants, "--run-id", "r").json["variants"].values()
    assert [(s["n_degraded"], s["audit"]["dropped"], s["evidence"]) for s in first] == [
        (1, {"outage": 3}, None)
    ] * 2

    world.heal()
    resumed = foresay("replay", "past.json", *variants, "--run-id", "r").ok["variants"].values()
    assert [(s["n_degraded"], s["evidence"]) for s in resumed] == [(0, "archived")] * 2

    world.requests.clear()
    world.models.asked.clear()
    assert foresay("replay", "past.json", *variants).ok["status"] == "complete"
    assert world.requests == []
    assert foresay("replay", "past.json", *variants, "--fresh").ok["status"] == "complete"
    assert {request.service for request in world.requests} == {"anthropic"}
    assert {asked.role for asked in world.models.asked} == {"planner", "critic", "trial"}


@pytest.mark.parametrize("as_of", [None, CUTOFF])
def test_a_search_cached_under_one_since_is_not_used_for_another(forecast, keys, world, clock, as_of):
    keys("anthropic", "tavily")
    for host, day in (("old", "2026-04-10"), ("new", "2026-05-20")):
        world.web.add(f"https://{host}.example/", story("Fine."), date=day, captures={day: story("Fine.")})

    def urls_since(since):
        trace = forecast(MATCH, VARIANT, as_of=as_of, since=since, clock=clock)
        return {item.url for item in trace.evidence}

    assert urls_since("2026-05-01") == {"https://new.example/"}
    assert urls_since("2026-04-01") == {"https://new.example/", "https://old.example/"}


def test_live_searches_expire_and_failures_are_not_cached(forecast, keys, world, clock):
    keys("anthropic", "tavily")
    world.fail("tavily", "garbage", 3)
    made = [forecast(MATCH, f"{VARIANT}:floor={floor}", clock=clock) for floor in (0, 0.01, 0.02)]
    clock.sleep(3600)
    made.append(forecast(MATCH, VARIANT, clock=clock))

    assert [(t.queries[0].error is None, t.queries[0].cached) for t in made] == [
        (False, False),
        (True, False),
        (True, True),
        (True, False),
    ]
    assert made[0].forecast.reasons == ("search_failed",)


def test_the_probe_shows_which_settings_leak_and_recomputes_for_free(foresay, keys, world):
    keys("tavily", "brave")
    for number, date in enumerate(["2026-05-01", "2026-07-01", None]):
        world.web.add(f"https://{number}.example/", date=date)
    measured = foresay("probe", "--as-of", CUTOFF, "--query", "cup", "--save", "replies.json").ok
    world.requests.clear()

    assert {f["setting"]: (f["after"], f["undated"], f["honoured"]) for f in measured["findings"]} == {
        "as in a replay": (0, 1, 1),
        "no window": (1, 1, 0.5),
        "news topic": (0, 1, 1),
        "dated only": (0, 0, 1),
        "end date alone": (1, 1, 0.5),
    }
    assert foresay("probe", "--from", "replies.json").ok == measured
    assert world.requests == []
    assert foresay("probe", "--provider", "brave").code == 2


@pytest.mark.parametrize(
    ("text", "latest"),
    [
        ("2026-03-02", "2026-03-02T23:59:59.999999Z"),
        ("Mon, 02 Mar 2026 09:15:00 GMT", "2026-03-02T09:15:00Z"),
        ("3 hours ago", "2026-06-15T09:00:00Z"),
        ("2 days ago", "2026-06-13T23:59:59.999999Z"),
        ("1 month ago", "2026-05-18T23:59:59.999999Z"),
        ("https://a.example/2026/03/02/x", "2026-03-02T23:59:59.999999Z"),
        ("https://a.example/news/2026/mar/02/x", "2026-03-02T23:59:59.999999Z"),
        ("https://a.example/2026/12/x", "2026-12-31T23:59:59.999999Z"),
        ("https://a.example/story/202603021234", None),
        ("il y a 2 jours", None),
        ("03/04/2026", None),
    ],
)
def test_a_claimed_date_is_read_as_the_latest_moment_it_could_mean(text, latest):
    claim = date_in_url(text) if text.startswith("https") else parse_claimed_date(text, "provider", NOW)
    assert (claim and iso(claim.at)) == latest


@pytest.mark.parametrize(
    ("passage", "leaks"),
    [
        ("They won on June 9, 2026.", True),
        ("On 9 June the Kites took the cup.", True),
        ("Updated 2026-06-10.", True),
        ("Prices in July 2026 hit a record.", True),
        ("They won on Sept. 3 and will defend it.", True),
        ("On June 20, 2026 the Senate confirmed her, and she will take office soon.", True),
        ("On June 20 the Senate confirmed her, as expected.", True),
        ("Update 6/20/2026: the Senate has confirmed her.", True),
        ("UPDATED JUNE 20, 2026: confirmed", True),
        ("The vote was scheduled for June 12, and the yes side won it.", True),
        ("It will take place between June 3 and June 5.", False),
        ("The vote is scheduled for 6/20/2026.", False),
        ("They won on May 9, 2026.", False),
        ("The final will be played on June 9.", False),
        ("They won on December 20.", False),
    ],
)
def test_a_later_date_described_as_past_is_detected(passage, leaks):
    assert reports_the_future(passage, at(CUTOFF)) is leaks


@given(st.one_of(st.text(max_size=40), st.from_regex(r"(\d{1,5}|May|ago|days|Z|[-/:+, T])+", fullmatch=True)))
def test_no_text_breaks_the_date_reader(text):
    for claim in (parse_claimed_date(text, "provider", NOW), date_in_url(f"https://a.example/{text}")):
        assert claim is None or claim.at.utcoffset().total_seconds() == 0
    assert reports_the_future(text, NOW) in (True, False)


@pytest.mark.parametrize("encoding", ["windows-1252", "utf-8"])
def test_a_page_is_read_in_its_own_encoding(encoding):
    page = '<?xml version="1.0" encoding="iso-8859-1"?><html><body><p>Tickets cost £5.</p></body></html>'
    assert "£5" in main_text(page.encode(encoding), "text/html; charset=windows-1252").text


def test_the_servers_charset_decides_when_a_long_page_has_few_accents():
    filler = "".join(f"<p>Committee {number} met and published its minutes.</p>" for number in range(200))
    page = f"<html><body>{filler}<p>Paweł Śliwiński won in Łódź.</p>{filler}</body></html>"
    assert "Łódź" in main_text(page.encode("cp1250"), "text/html; charset=windows-1250").text


def test_a_long_page_is_cut_to_what_bears_on_the_question():
    filler = [f"Recipe {number}: " + "stir the soup well. " * 10 for number in range(60)]
    kept = passages_on("Otters vs Kites", [*filler[:40], "The Otters lost their goalkeeper.", *filler[40:]])
    assert "goalkeeper" in kept
    assert "Recipe 0:" not in kept
    assert len(kept) <= MAX_PASSAGE_CHARS


@pytest.mark.parametrize(("reply", "reasons"), [({"searchParameters": {}}, ()), ({}, ("search_failed",))])
def test_serper_finding_nothing_is_no_failure(forecast, keys, world, reply, reasons):
    keys("anthropic", "serper")
    world.services["serper"] = lambda request: Response(reply)
    assert forecast(MATCH, "multi_outcome_retrieval").forecast.reasons == reasons


@pytest.mark.parametrize(("since", "warned"), [("2026-07-01", True), ("2026-05-01", False)])
def test_a_since_in_the_future_is_warned_of(forecast, clock, since, warned):
    warnings = forecast(MATCH, "baseline", since=since, clock=clock).warnings
    assert any("drops every dated source" in warning for warning in warnings) is warned
