from dataclasses import dataclass, field
from typing import Any

from foresay.runtime.deadline import Deadline
from foresay.services.http import Http, checking_reply_form
from foresay.services.search.provider import Hit, SearchRequest, hits, refuse_key


@dataclass
class Exa:
    http: Http
    key: str = field(repr=False)
    storable: bool = True
    name: str = "exa"

    def cost(self, search: SearchRequest) -> int:
        """$7 a thousand searches of up to ten results, and $1 a thousand for each page or further result."""
        return 7_000 + 1_000 * (search.count + max(0, search.count - 10))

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
            raise refuse_key(reply, "EXA_API_KEY")
        with checking_reply_form(self.name):
            return hits((r["url"], r.get("title"), r.get("text"), _date(r)) for r in reply.json()["results"])


def _date(result: dict[str, Any]) -> str:
    """Midnight means that the hour is unknown."""
    return str(result.get("publishedDate") or "").removesuffix("T00:00:00.000Z").removesuffix("T00:00:00Z")
