"""The client for Exa's search API."""

from dataclasses import dataclass, field
from typing import Any

from foresay.runtime.deadline import Deadline
from foresay.services.http import Http, checking_reply_form
from foresay.services.search.provider import Hit, SearchRequest, key_error, to_hits


@dataclass
class Exa:
    """Searches the web through Exa. It implements `SearchClient`."""

    http: Http
    key: str = field(repr=False)
    name: str = "exa"

    def search(self, search: SearchRequest, deadline: Deadline) -> list[Hit]:
        body: dict[str, Any] = {
            "query": search.query,
            "numResults": search.count,
            "contents": {"text": {"maxCharacters": 1500}},
        }
        if search.window:
            body["startPublishedDate"] = f"{search.window.start}T00:00:00.000Z"
            body["endPublishedDate"] = f"{search.window.end}T23:59:59.999Z"
        url = self.http.url(self.name, "https://api.exa.ai", "/search")
        headers = {"x-api-key": self.key}
        reply = self.http.send(self.name, "POST", url, deadline, json=search.sent(body), headers=headers)
        if reply.status in (401, 402, 403):
            raise key_error(reply, "EXA_API_KEY")
        with checking_reply_form(self.name):
            results = reply.json()["results"]
            return to_hits((r["url"], r.get("title"), r.get("text"), _date(r)) for r in results)


def _date(result: dict[str, Any]) -> str:
    """Return a result's publication time. Exa writes midnight for an unknown hour, so that is removed."""
    return str(result.get("publishedDate") or "").removesuffix("T00:00:00.000Z").removesuffix("T00:00:00Z")
