"""The client for Serper's search API."""

from dataclasses import dataclass, field

from foresay.runtime.deadline import Deadline
from foresay.services.http import Http, checking_reply_form
from foresay.services.search.provider import Hit, SearchRequest, key_error, to_hits


@dataclass
class Serper:
    """Searches the web through Serper. It implements `SearchClient`."""

    http: Http
    key: str = field(repr=False)
    name: str = "serper"

    def search(self, search: SearchRequest, deadline: Deadline) -> list[Hit]:
        window = search.window
        body = {
            "q": search.query,
            "num": search.count,
            "tbs": window and f"cdr:1,cd_min:{window.start:%m/%d/%Y},cd_max:{window.end:%m/%d/%Y}",
        }
        url = self.http.url(self.name, "https://google.serper.dev", "/search")
        headers = {"X-API-KEY": self.key}
        reply = self.http.send(self.name, "POST", url, deadline, json=search.sent(body), headers=headers)
        if reply.status in (401, 403) or (reply.status == 400 and b"credit" in reply.body.lower()):
            raise key_error(reply, "SERPER_API_KEY")
        with checking_reply_form(self.name):
            found = reply.json()
            # A reply that echoes the search but has no such list found nothing.
            results = found.get("organic", []) if "searchParameters" in found else found["organic"]
            return to_hits((r["link"], r.get("title"), r.get("snippet"), r.get("date")) for r in results)
