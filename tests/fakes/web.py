"""A small web: its pages as they are today, the archive's captures of them, and four search engines."""

import re
import time
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import format_datetime

from foresay.domain.errors import InputError
from tests.fakes.clock import at
from tests.fakes.server import Response

KEY = "search-test-key-0123456789"
STAMP = "%Y%m%d%H%M%S"


def html(text, title="A page", sidebar=""):
    paragraphs = "".join(f"<p>{line}</p>" for line in text.split("\n"))
    return (
        f"<html><head><title>{title}</title></head><body><nav><a href='/'>Home</a></nav>"
        f"<main><article>{paragraphs}</article></main><aside><p>{sidebar}</p></aside></body></html>"
    )


@dataclass
class Page:
    url: str
    text: str = "Nothing much."
    """The page's text today."""
    date: str | None = None
    """What engines say of it."""
    captures: dict = field(default_factory=dict)
    """The archived text, or a whole Response, by the time of capture."""
    title: str = "A page"
    snippet: str | None = None
    sidebar: str = ""
    last_modified: str | None = None
    found_by: str = ""
    """Only queries that hold this find it. None hides it from the engines."""


class Web:
    def __init__(self):
        self.pages = []
        self.honours_windows = True
        self.latency = 0
        self.queries = []
        self.clock = None
        """With a clock, Brave and Exa refuse searches past their rates, and name no wait."""
        self.per_second = {"brave": 50, "exa": 10}
        self._searches_in_second = Counter()

    def add(self, url, text="Nothing much.", **details):
        self.pages.append(Page(url, text, **details))
        return self.pages[-1]

    def tavily(self, request):
        if request.headers.get("authorization") != f"Bearer {KEY}":
            return Response({"detail": {"error": "Unauthorized"}}, 401)
        body = request.json
        if len(body["query"]) > 400 or body["max_results"] > 20:
            return Response({"detail": {"error": "bad request"}}, 400)
        # A lone end date is silently ignored.
        window = (body["start_date"], body["end_date"]) if {"start_date", "end_date"} <= set(body) else None
        dated = body.get("include_published_date") or body.get("topic") == "news"
        found = self._search(body["query"], body["max_results"], window, body.get("filter_by_published_date"))
        results = [
            {
                "url": p.url,
                "title": p.title,
                "content": p.snippet or p.text,
                "published_date": p.date if dated else None,
            }
            for p in found
        ]
        return Response({"query": body["query"], "results": results})

    def brave(self, request):
        if request.headers.get("x-subscription-token") != KEY:
            return Response({"error": {"status": 422, "code": "SUBSCRIPTION_TOKEN_INVALID"}}, 422)
        limits = {"x-ratelimit-limit": f"{self.per_second['brave']}, 0"}
        if self._too_fast("brave"):
            return Response({"error": {"status": 429, "code": "RATE_LIMITED"}}, 429, limits)
        query = request.query
        window = re.fullmatch(r"(\d{4}-\d\d-\d\d)to(\d{4}-\d\d-\d\d)", query.get("freshness", ""))
        too_long = len(query["q"]) > 400 or len(query["q"].split()) > 50
        if request.path != "/res/v1/web/search" or too_long or int(query["count"]) > 20:
            return Response({"error": {"status": 422, "code": "VALIDATION"}}, 422)
        results = [
            {
                "url": p.url,
                "title": p.title,
                "description": f"<strong>{p.snippet or p.text}</strong>",
                "page_age": p.date,
            }
            for p in self._search(query["q"], int(query["count"]), window and window.groups())
        ]
        return Response({"type": "search", **({"web": {"results": results}} if results else {})}, 200, limits)

    def exa(self, request):
        if request.headers.get("x-api-key") != KEY:
            return Response({"error": "invalid key", "tag": "INVALID_API_KEY"}, 401)
        if self._too_fast("exa"):
            return Response({"error": "rate limit exceeded"}, 429)
        body = request.json
        end = body.get("endPublishedDate")
        window = end and (body.get("startPublishedDate", "1990-01-01")[:10], end[:10])
        found = self._search(body["query"], body["numResults"], window)
        results = [
            {"url": p.url, "title": p.title, "text": p.snippet or p.text, "publishedDate": p.date}
            for p in found
        ]
        cost = {"total": 0.007 + 0.001 * max(0, body["numResults"] - 10)}
        return Response({"results": results, "costDollars": cost})

    def serper(self, request):
        if request.headers.get("x-api-key") != KEY:
            return Response({"message": "Unauthorized.", "statusCode": 403}, 403)
        body = request.json
        window = [f"{y}-{m}-{d}" for m, d, y in re.findall(r"(\d\d)/(\d\d)/(\d{4})", body.get("tbs", ""))]
        found = self._search(body["q"], body["num"], window)
        results = [
            {"link": p.url, "title": p.title, "snippet": p.snippet or p.text, "date": p.date} for p in found
        ]
        return Response({"organic": results})

    def today(self, request):
        page = self._page(f"https:/{request.target}")
        if not page:
            return Response("Not found", 404)
        headers = (
            {"last-modified": format_datetime(at(page.last_modified), True)} if page.last_modified else {}
        )
        return Response(html(page.text, page.title, page.sidebar), headers=headers)

    def wayback(self, request):
        if request.path == "/cdx/search/cdx":
            return self._index(request.query)
        stamp, _, url = request.target.removeprefix("/web/").partition("id_/")
        captures = self._captures(url)
        if not captures:
            return Response("The Wayback Machine has not archived that URL.", 404)
        wanted = datetime.strptime(stamp, STAMP).replace(tzinfo=UTC)
        nearest = min(captures, key=lambda moment: abs(moment - wanted))
        if nearest != wanted:
            return Response(b"", 302, {"location": f"https://web.archive.org/web/{nearest:{STAMP}}id_/{url}"})
        stored = (
            captures[nearest]
            if isinstance(captures[nearest], Response)
            else Response(html(captures[nearest]))
        )
        headers = {"memento-datetime": format_datetime(nearest, True), **stored.headers}
        return Response(stored.body, stored.status, headers)

    def _too_fast(self, service):
        second = self.clock and (service, int(self.clock.now().timestamp()))
        self._searches_in_second[second] += 1
        return bool(second) and self._searches_in_second[second] > self.per_second[service]

    def _index(self, query):
        rows = [
            [
                "key",
                f"{moment:{STAMP}}",
                query["url"],
                "text/html",
                str(getattr(stored, "status", 200)),
                "D",
                "1",
            ]
            for moment, stored in sorted(self._captures(query["url"]).items())
        ]
        rows = [row for row in rows if row[1] <= query.get("to", "").ljust(14, "9")]
        rows = [row for row in rows if "filter" not in query or query["filter"] == f"statuscode:{row[4]}"]
        limit = int(query["limit"])
        header = ["urlkey", "timestamp", "original", "mimetype", "statuscode", "digest", "length"]
        return Response([header, *(rows[:limit] if limit > 0 else rows[limit:])] if rows else [])

    def _captures(self, url):
        page = self._page(url)
        return {at(moment): stored for moment, stored in page.captures.items()} if page else {}

    def _page(self, url):
        return next((page for page in self.pages if page.url == url), None)

    def _search(self, query, count, window, dated_only=False):
        self.queries.append(query)
        time.sleep(self.latency)

        def in_window(page):
            try:
                return window[0] <= f"{at(page.date or ''):%Y-%m-%d}" <= window[1]
            except InputError:
                return not dated_only

        found = [page for page in self.pages if page.found_by is not None and page.found_by in query]
        return [page for page in found if not (window and self.honours_windows) or in_window(page)][:count]
