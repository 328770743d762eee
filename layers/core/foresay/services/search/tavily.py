"""The client for Tavily's search API."""

from dataclasses import dataclass, field
from typing import Any

from foresay.runtime.deadline import Deadline
from foresay.services.http import Http, checking_reply_form
from foresay.services.search.provider import Hit, SearchRequest, key_error, to_hits


@dataclass
class Tavily:
    """Searches the web through Tavily. It implements `SearchClient`."""

    http: Http
    key: str = field(repr=False)
    name: str = "tavily"

    def search(self, search: SearchRequest, deadline: Deadline) -> list[Hit]:
        body: dict[str, Any] = {
            "query": search.query,
            "max_results": search.count,
            "search_depth": "basic",
            "include_published_date": True,
        }
        if search.window:
            body |= {"start_date": str(search.window.start), "end_date": str(search.window.end)}
        url = self.http.url(self.name, "https://api.tavily.com", "/search")
        headers = {"Authorization": f"Bearer {self.key}"}
        reply = self.http.send(self.name, "POST", url, deadline, json=search.sent(body), headers=headers)
        if reply.status in (401, 403, 432, 433):
            raise key_error(reply, "TAVILY_API_KEY")
        with checking_reply_form(self.name):
            results = reply.json()["results"]
            return to_hits(
                (r["url"], r.get("title"), r.get("content"), r.get("published_date")) for r in results
            )
