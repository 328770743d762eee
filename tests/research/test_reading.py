"""Reading pages: live, behind walls, updated since, oversized, and from the cache."""

import json
import time
from datetime import timedelta

import pytest

from foresay.domain.evidence import DropReason
from foresay.domain.records import digest
from foresay.research import archive, gate
from foresay.research.dashboards import page_key
from foresay.research.dates import date_in_url
from foresay.research.domains import tier_of
from foresay.research.extract import Page, main_text
from foresay.research.later_events import lines_written_by
from foresay.research.queries import dated_query
from foresay.research.walls import is_wall
from foresay.services.search.provider import to_hits
from foresay.storage.cache import Cache
from tests.fakes.clock import at
from tests.fakes.server import Response
from tests.fakes.web import html
from tests.samples import CUTOFF, MATCH, add_clean_pages, story

VARIANT = "multi_outcome_retrieval"
URL = "https://a.example/story"
WALL = Response(html("Enable JavaScript and cookies to continue", "Just a moment..."))
MARCH = at("2026-03-01")


@pytest.fixture(autouse=True)
def searching(keys):
    keys("anthropic", "tavily")


def test_a_live_forecast_reads_its_top_pages(forecast, world):
    for host in "abc":
        world.web.add(f"https://{host}.example/", story(f"BODY-{host}"), snippet=f"SNIPPET-{host}")
    trace = forecast(MATCH, f"{VARIANT}:sources=2")

    assert [item.text for item in trace.evidence] == [f"SNIPPET-{h}\n{story(f'BODY-{h}')}" for h in "ab"]
    assert "BODY-b" in world.models.prompts()[0]
    assert len(world.calls("web")) == 2


@pytest.mark.parametrize(
    ("fault", "settings"),
    [
        (Response("No", 403), ""),
        (WALL, ""),
        (Response(b"", 302, {"location": "http://127.0.0.1/"}), ""),
        (None, ":timeout_s=3.9"),
    ],
    ids=["refused", "wall", "private", "no time"],
)
def test_a_page_that_cannot_be_read_live_keeps_its_snippet(forecast, world, fault, settings):
    world.web.add(URL, story("BODY"), snippet="SNIPPET")
    world.fail("web", fault)
    trace = forecast(MATCH, VARIANT + settings)

    assert ([item.text for item in trace.evidence], trace.forecast.status) == (["SNIPPET"], "ok")
    assert len(world.calls("web")) == bool(fault)


@pytest.mark.parametrize(
    "url", ["http://127.0.0.1/", "http://localhost/", "file:///a", "http://[::127.0.0.1]/"]
)
def test_a_forecaster_cannot_read_a_private_address(ask, world, url):
    page, trace = ask(lambda ctx: ctx.read(url))
    assert (page, world.requests) == (None, [])
    assert "not a public web address" in trace.rejections[0].detail


@pytest.mark.parametrize(
    ("later", "kept"),
    [
        ({"2026-05-27": WALL}, True),
        ({"2026-05-26": WALL, "2026-05-27": Response(html(""))}, True),
        ({"2026-05-21": WALL}, False),
    ],
)
def test_an_archived_wall_gives_way_to_an_earlier_capture(forecast, world, later, kept):
    world.web.add(URL, date="2026-05-20", captures={"2026-05-21": story("ARTICLE"), **later})
    trace = forecast(MATCH, VARIANT, as_of=CUTOFF)

    assert [item.text for item in trace.evidence] == [story("ARTICLE")] * kept
    assert trace.forecast.audit.dropped == ({} if kept else {"bot_wall": 1})


@pytest.mark.parametrize(
    ("title", "text", "wall"),
    [
        ("Attention Required! | Cloudflare", "This website is using a security service.", True),
        ("", "Access Denied\nReference #18.2f", True),
        ("news.example", "Verifying you are human. This may take a few seconds.", True),
        ("", "Please enable JS and disable any ad blocker", True),
        ("Before you continue to Search", "Choose what we may store.", True),
        ("Just a moment of magic wins it", story("It came late."), False),
        (
            "Cup preview",
            f"{story('One.')} {story('Two.')} {story('Three.')} Subscribe to continue reading.",
            False,
        ),
        ("Access denied", story("The fans were kept out.") * 20, False),
    ],
)
def test_a_wall_is_told_from_an_article(title, text, wall):
    assert is_wall(Page(title, text)) is wall


@pytest.mark.parametrize(
    "added",
    [
        "Update March 9: Ash won",
        "UPDATE 9 March: Ash won",
        "Update 3/9: Ash won",
        "Update (Mar. 9th): Ash will be sworn in next week",
        "Updated: 9.3. Ash is in",
        "Ash leads. [Edit 3/9/26: Ash will take office]",
        "Editor's note, 2026/03/09: Ash is in",
        "Correction, 9-Mar-2026: Ash",
        "Update: Ash won",
        "Update Monday: Ash won",
        "march 9: Ash won",
        "Ash won on 3/9.",
        "3/9 - Ash won",
        "Update, March 9, 10:30 a.m. ET\nAsh won.\nElm conceded.",
    ],
)
def test_what_was_added_to_a_page_after_the_cutoff_is_dropped(added):
    earlier = [
        "Update Feb 25: Ash leads by 3.9 points.",
        "Update 2/25: the vote is on March 9 and will be close.",
        "About 2/3 of voters are undecided, and 9 may switch.",
        "Updated polls put Ash ahead.",
    ]
    assert list(lines_written_by(MARCH, [*earlier, *added.split("\n")])) == earlier


def test_a_huge_page_is_cut_before_it_is_parsed():
    main_text(b"<p>Load the parser.</p>", "text/html")
    table = "<table>" + "<tr><td>1</td><td>Łódź</td></tr>" * 230_000
    attributes = "<p " + " ".join(f"a{number}='>'" for number in range(60_000)) + ">Text.</p>"
    start = time.process_time()
    page = main_text(f"<html><body>{attributes}{table}".encode(), "text/html")

    assert time.process_time() - start < 4
    assert "Łódź" in page.text


@pytest.mark.parametrize("piece", [" ", "1", "a", ".", "3/9 ", "May 9 ", "(update ", '<a b="', "/20", "&#1"])
def test_repetitive_text_takes_linear_time(piece):
    text, start = piece * (60_000 // len(piece)) + "!", time.process_time()
    list(lines_written_by(MARCH, [text]))
    is_wall(Page(text[:300], text[:1500]))
    to_hits([(URL, text, text, text)])
    dated_query(text, MARCH, replay=True)
    for read in (page_key, tier_of, date_in_url):
        read(f"https://{text}/{text}")
    assert time.process_time() - start < 2


def test_what_a_faulty_gate_let_through_is_kept_out_once_it_is_mended(forecast, world, monkeypatch):
    add_clean_pages(world.web, 3)
    world.web.add(URL, snippet=story("FUTUREFACT"), date="2026-05-20")
    with monkeypatch.context() as fault:
        fault.setattr(
            archive.PageReader, "read", lambda _, hit, attempt: gate.admit_snippet(hit, gate.Cutoff())
        )
        forecast(MATCH, VARIANT, as_of=CUTOFF)
    trace = forecast(MATCH, f"{VARIANT}:floor=0.02", as_of=CUTOFF)

    assert ["FUTUREFACT" in prompt for prompt in world.models.prompts()] == [True, False]
    assert trace.queries[0].cached


@pytest.mark.parametrize(
    ("days_late", "version", "reason"),
    [(-1, 1, None), (1, 1, "captured_after_cutoff"), (-1, 2, "not_archived")],
)
def test_a_stored_capture_is_gated_again_and_serves_only_its_own_rules(
    forecast, make_app, world, monkeypatch, days_late, version, reason
):
    world.web.add(URL)
    served_at, cache = at(CUTOFF) + timedelta(days=days_late), Cache(make_app().store)
    key = f"{CUTOFF}T00:00:00Z#{digest(URL)}"
    cache.put(f"date#{key}", archive.ClaimedDate(at("2026-05-01"), "last_modified"))
    cache.put(
        f"capture#{key}", archive.Archived(Page("", story("STORED")), served_at, DropReason.NOT_ARCHIVED)
    )
    monkeypatch.setattr(archive, "EXTRACTION_VERSION", version)
    trace = forecast(MATCH, VARIANT, as_of=CUTOFF)

    assert [rejection.reason for rejection in trace.rejections] == [reason] * bool(reason)
    assert ("STORED" in world.models.prompts()[0]) is (reason is None)


def test_a_forecast_that_had_no_time_for_the_critic_does_not_thin_a_later_one(forecast, world, ample_time):
    add_clean_pages(world.web, 3)
    hurried = forecast(MATCH, "panel:trials=1,timeout_s=8", as_of=CUTOFF)
    later = forecast(MATCH, "panel:trials=1", as_of=CUTOFF)

    assert any("critic was skipped" in warning for warning in hurried.warnings)
    assert [call.role for call in later.calls] == ["planner", "critic", "trial"]


def test_a_live_run_that_is_repaired_reads_what_it_read_before(foresay, world, tmp_path):
    world.web.add(URL, story("BODY"), snippet="SNIPPET")
    (tmp_path / "open.json").write_text(json.dumps([MATCH | {"close_time": "2099-01-01"}]))
    command = ("forecast", "open.json", "--variant", f"{VARIANT}:trials=2", "--run-id", "r")
    world.fail("web", Response("Busy", 503))
    world.fail("anthropic", Response({"error": {"message": "no"}}, 400))
    foresay(*command)
    assert foresay(*command).code == 0

    first, repair = world.models.prompts()
    assert (repair, len(world.calls("web"))) == (first, 1)
