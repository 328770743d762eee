"""A corpus is searched as it stood at the cutoff, and later documents change nothing."""

import gzip
import io
import json
import random
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pandas
import pytest
from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

from foresay.domain.document import Document
from foresay.domain.times import read_time
from foresay.research.corpus import library, wikipedia
from tests.fakes.server import Response
from tests.samples import past_events, story, write_news

START = datetime(2026, 3, 1, tzinfo=UTC)
ROW = {
    "url": "https://a.example/1",
    "title": "Otters win",
    "text": "Peña scored twice.",
    "observed_at": "2026-03-01T10:00:00Z",
}


def built(corpora, name, *batches):
    for batch in batches:
        with corpora.adding(name) as adding:
            adding.add(batch)
    return corpora.open(corpora.get(name))


def test_later_documents_and_the_order_of_adding_change_no_result(make_app):
    corpora, words = make_app().corpora, [f"w{n}" for n in range(25)]
    for seed in range(12):
        draw, cutoff = random.Random(seed), START + timedelta(days=10)
        texts = [" ".join(draw.choices(words, k=draw.randint(1, 12))) for _ in range(300)]
        urls = ["", *(f"https://a.example/{n}" for n in range(200))]
        documents = [
            Document(
                draw.choice(urls),
                "",
                draw.choice(texts),
                START + timedelta(days=draw.randrange(20)),
                draw.random() < 0.1,
            )
            for _ in range(700)
        ]
        past = built(corpora, f"past{seed}", [each for each in documents if each.observed_at < cutoff])
        draw.shuffle(documents)
        whole = built(corpora, f"whole{seed}", *(documents[at : at + 40] for at in range(0, 700, 30)))
        for dated in (True, False):
            for query in (" ".join(draw.sample(words, draw.randint(1, 4))) for _ in range(8)):
                found = past.search(query, 10, cutoff, with_dated=dated)
                assert whole.search(query, 10, cutoff, with_dated=dated) == found != []
            assert all(
                past.read(url, cutoff, with_dated=dated) == whole.read(url, cutoff, with_dated=dated)
                for url in urls[1:30]
            )


def test_real_articles_are_found_by_their_titles_and_never_in_a_later_wording(shared, foresay, make_app):
    path = shared / "news/bbc.jsonl.gz"
    assert foresay("corpus", "add", "bbc", path).ok["added"] == 2549
    assert foresay("corpus", "add", "bbc", path).ok["added"] == 0
    corpora, by_url = make_app().corpora, defaultdict(list)
    for row in map(json.loads, gzip.decompress(path.read_bytes()).splitlines()):
        by_url[row["url"]].append(
            Document(row["url"], row["title"], row["text"].strip(), read_time(row["observed_at"]).last)
        )
    whole, captures = (
        corpora.open(corpora.get("bbc")),
        [sorted(each, key=lambda d: d.observed_at) for each in by_url.values()],
    )

    changed = [each for each in captures if len({capture.text for capture in each}) > 1]
    assert len(changed) == 429
    for first, second, *_ in changed:
        assert whole.read(first.url, second.observed_at, with_dated=False).text == first.text
        hits = whole.search(second.title, 3, second.observed_at, with_dated=False)
        assert all(
            line in first.text for hit in hits if hit.url == first.url for line in hit.text.splitlines()
        )

    newest = [each[-1] for each in captures[::8]]
    found = sum(
        d.url in {hit.url for hit in whole.search(d.title, 5, START.replace(month=5), with_dated=False)}
        for d in newest
    )
    assert found >= 0.9 * len(newest)
    past = built(corpora, "past", [d for each in captures for d in each if d.observed_at < START])
    assert all(
        past.search(d.title, 10, START, with_dated=False)
        == whole.search(d.title, 10, START, with_dated=False)
        for d in newest[:60]
    )


def warc():
    packed = io.BytesIO()
    writer, page = (
        WARCWriter(packed),
        f"<html><title>Otters win</title><article><p>{story(ROW['text'])}</p></article></html>",
    )
    http = StatusAndHeaders("200 OK", [("Content-Type", "text/html; charset=utf-8")], protocol="HTTP/1.1")
    dated = {"WARC-Date": ROW["observed_at"]}
    writer.write_record(
        writer.create_warc_record(
            ROW["url"], "response", io.BytesIO(page.encode()), http_headers=http, warc_headers_dict=dated
        )
    )
    return packed.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl.gz", lambda: gzip.compress(json.dumps(ROW).encode())),
        ("a.json", lambda: json.dumps([ROW], indent=1).encode()),
        (
            "a.csv",
            lambda: f"My crawl\n\nLink;Headline;Body;Captured At\n{';'.join(ROW.values())}\n".encode(
                "utf-16"
            ),
        ),
        (
            "a.parquet",
            lambda: pandas.DataFrame(
                [ROW | {"observed_at": pandas.Timestamp(ROW["observed_at"])}]
            ).to_parquet(),
        ),
        ("a.warc.gz", warc),
    ],
)
def test_each_format_gives_the_same_document(name, content, foresay):
    Path("in").mkdir()
    Path("in", name).write_bytes(content())
    foresay("corpus", "add", "c", "in").ok
    [hit] = foresay("corpus", "search", "c", "pena scores", "--as-of", "2026-03-02").ok["results"]
    assert ROW["text"] in hit["text"]
    assert [hit[key] for key in ("url", "title", "observed_at")] == [
        ROW["url"],
        ROW["title"],
        ROW["observed_at"],
    ]
    assert foresay("corpus", "search", "c", "pena", "--as-of", ROW["observed_at"]).ok["results"] == []


def test_bad_rows_are_listed_a_day_counts_from_its_end_and_copies_are_dropped(foresay, monkeypatch):
    rows = [
        ROW | {"observed_at": "2026-03-01"},
        ROW | {"observed_at": "soon"},
        {"text": "x"},
        ROW | {"url": "https://b.example/"},
    ]
    Path("a.jsonl").write_text("\n".join([*map(json.dumps, rows), "{oops"]))
    added = foresay("corpus", "add", "c", "a.jsonl")
    assert (added.code, added.json["added"]) == (1, 2)
    assert [row.split(": ")[1] for row in added.json["bad_rows"]] == ["line 2", "line 3", "line 5"]
    assert foresay("corpus", "add", "c", "a.jsonl", "--skip-bad-rows").ok["n_bad_rows"] == 3
    urls = [
        [hit["url"] for hit in foresay("corpus", "search", "c", "otters", "--as-of", at).ok["results"]]
        for at in ("2026-03-01T23:00Z", "2026-03-02")
    ]
    assert urls == [["https://b.example/"], [ROW["url"]]]
    monkeypatch.setattr(library, "MAX_DOCUMENTS", 2)
    assert "at most 2 documents" in foresay("corpus", "add", "c", write_news(3)).err
    foresay("corpus", "remove", "c").ok
    assert foresay("corpus", "list").ok["corpora"] == []


@pytest.fixture
def events(keys):
    keys("anthropic")
    Path("events.json").write_text(json.dumps(past_events(4)))
    return "events.json"


@pytest.mark.parametrize("forecaster", ["panel", "agent"])
def test_a_replay_on_a_corpus_is_frozen_and_calls_no_search_or_archive(forecaster, events, foresay, world):
    foresay("corpus", "add", "news", write_news(8)).ok
    order = ("replay", events, "--variant", f"{forecaster}:search=corpus:news", "--run-id", "r")
    assert foresay(*order, "--estimate").ok["estimate_usd"] > 0
    [scores] = foresay(*order).ok["variants"].values()
    prompts = "\n".join(world.models.prompts())
    assert (scores["evidence"], scores["doubts"], scores["n_degraded"]) == ("frozen", {}, 0)
    assert prompts.count("CLEAN") > 4 and "LEAK" not in prompts
    assert {call.service for call in world.requests} == {"anthropic"}
    assert any("outside the dates" in warning for warning in scores["warnings"]) is False

    for day, resumes in (("2026-12-01", True), ("2020-01-01", False)):
        Path("more.jsonl").write_text(json.dumps(ROW | {"observed_at": day}))
        foresay("corpus", "add", "news", "more.jsonl").ok
        assert ("the corpus news up to" not in foresay(*order).err) == resumes


def test_a_publication_date_needs_the_users_word_and_gives_a_doubt(events, foresay):
    Path("a.csv").write_text("published,text\n2026-01-01,Otters and Kites meet in a match soon\n")
    assert "--trust-published" in foresay("corpus", "add", "c", "a.csv").err
    foresay("corpus", "add", "c", "a.csv", "--trust-published").ok
    assert "evidence=dated" in foresay("replay", events, "--variant", "opus_47:search=corpus:c").err
    [scores] = (
        foresay("replay", events, "--variant", "opus_47:search=corpus:c,evidence=dated")
        .ok["variants"]
        .values()
    )
    assert scores["doubts"] == {"loose_evidence": 4}
    assert any("outside the dates" in warning for warning in scores["warnings"])


def test_a_stack_fetches_the_corpus_and_refuses_one_that_will_not_fit(
    events, stack, foresay, world, monkeypatch
):
    stack.put_secrets("keys", ANTHROPIC_API_KEY=world.environment("anthropic")["ANTHROPIC_API_KEY"])
    foresay("corpus", "add", "news", write_news(8)).ok
    order = ("replay", events, "--variant", "opus_47:search=corpus:news", "--stack", stack.name)
    with monkeypatch.context() as patched:
        patched.setattr(library, "MAX_STACK_BYTES", 100)
        assert "a stack's limit" in foresay(*order).err
    [scores] = foresay(*order).ok["variants"].values()
    assert (scores["evidence"], scores["doubts"], scores["n_degraded"]) == ("frozen", {}, 0)
    assert "CLEAN" in world.models.prompts()[0]


def test_wikipedias_events_are_dated_by_their_revisions(foresay, world, monkeypatch):
    monkeypatch.setattr(wikipedia, "PER_MINUTE_WITH_CONTACT", 60_000)
    page = (
        "{{Current events|year=2026|content=\n*[[Otters]]\n**The [[Otter FC|Otters]] %s. [https://a.example"
        " (BBC)]\n}}"
    )
    revisions = {"2026-03-01T09:00:00Z": page % "play today", "2026-03-09T09:00:00Z": page % "won"}

    def api(request):
        known = [
            at
            for at in revisions
            if at <= request.query["rvstart"] and request.query["titles"].endswith("2026_March_1")
        ]
        found = [{"timestamp": at, "slots": {"main": {"content": revisions[at]}}} for at in known[-1:]]
        return Response({"query": {"pages": [{"revisions": found} if found else {"missing": True}]}})

    world.services["wikipedia"] = api
    world.fail("wikipedia", "429")
    pull = (
        "corpus",
        "pull",
        "wikipedia-events",
        "--from",
        "2026-03-01",
        "--to",
        "2026-03-02",
        "--contact",
        "me@a.example",
    )
    assert "CC BY-SA" in foresay(*pull).ok["credit"]
    calls = world.calls("wikipedia")
    assert (foresay(*pull).ok["documents"], world.calls("wikipedia")) == (2, calls)
    assert "me@a.example" in calls[0].headers["user-agent"]
    texts = [
        foresay("corpus", "search", "wikipedia-events", "otters", "--as-of", at).ok["results"][0]["text"]
        for at in ("2026-03-05", "2026-03-10")
    ]
    assert texts == ["Otters\nThe Otters play today.\n(BBC)", "Otters\nThe Otters won.\n(BBC)"]


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (
            "url,title,body_text,observed_at\nNA,One,ferry ran,20260101120000\nNA,Two,ferry sank,2026-01-02",
            (),
        ),
        (
            '{"title": NaN, "text": ["ferry ran", "late"], "meta": {"at": "2026-01-01"}}\n'
            '{"text": "ferry sank", "meta": {"at": "2026-01-02"}}',
            ("--column", "observed_at=meta.at"),
        ),
        (
            json.dumps(
                {
                    "articles": [
                        {"text": f"ferry {what}", "observed_at": "2026-01-01"} for what in ("ran", "sank")
                    ]
                },
                indent=1,
            ),
            (),
        ),
    ],
)
def test_documents_as_other_tools_save_them(content, options, foresay):
    Path("news.json").write_text(content)
    foresay("corpus", "add", "news", "news.json", *options).ok
    found = foresay("corpus", "search", "news", "ferry", "--as-of", "2026-03-01").ok["results"]

    assert sorted(each["text"].split()[:2] for each in found) == [["ferry", "ran"], ["ferry", "sank"]]
    assert "nan" not in {each["title"] for each in found}


def test_a_stray_quotation_mark_does_not_join_documents(foresay):
    rows = ('One,"The ferry ran,2026-01-01', "Two,The mill shut,2026-02-01", 'Three,"The inn won",2026-03-01')
    Path("news.csv").write_text("\n".join(["title,text,observed_at", *rows]))

    assert "row 2: a quotation mark" in foresay("corpus", "add", "news", "news.csv").json["error"]["message"]
