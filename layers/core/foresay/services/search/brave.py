"""The client for Brave's search API."""

from dataclasses import dataclass, field

from foresay.runtime.deadline import Deadline
from foresay.services.http import Http, HttpResponse, checking_reply_form
from foresay.services.search.provider import Hit, SearchRequest, key_error, to_hits

_PERMANENT = (b"SUBSCRIPTION_TOKEN_INVALID", b"QUOTA_LIMITED")


@dataclass
class Brave:
    """Searches the web through Brave. It implements `SearchClient`."""

    http: Http
    key: str = field(repr=False)
    name: str = "brave"
    plan_per_second: float | None = None
    """The rate that this key's plan allows, once a reply has shown it."""

    def search(self, search: SearchRequest, deadline: Deadline) -> list[Hit]:
        window = search.window
        parameters = {
            "q": search.query,
            "count": search.count,
            "freshness": window and f"{window.start}to{window.end}",
            "result_filter": "web",
            "text_decorations": "false",
            "spellcheck": "false",
        }
        url = self.http.url(self.name, "https://api.search.brave.com", "/res/v1/web/search")
        headers = {"X-Subscription-Token": self.key, "Accept": "application/json"}
        reply = self.http.send(
            self.name, "GET", url, deadline, params=search.sent(parameters), headers=headers
        )
        self.plan_per_second = _plan_rate(reply) or self.plan_per_second
        key_is_unusable = reply.status > 400 and any(code in reply.body for code in _PERMANENT)
        if reply.status in (401, 402, 403) or key_is_unusable:
            raise key_error(reply, "BRAVE_SEARCH_API_KEY")
        with checking_reply_form(self.name):
            results = reply.json().get("web", {}).get("results", [])
            return to_hits(
                (r["url"], r.get("title"), r.get("description"), r.get("page_age") or r.get("age"))
                for r in results
            )


def _plan_rate(reply: HttpResponse) -> float | None:
    """Return the searches a second that a reply says are allowed.

    A 429 that does not say is taken to mean one, which is the limit on Brave's old free keys.
    """
    per_second = reply.headers.get("x-ratelimit-limit", "").partition(",")[0].strip()
    if per_second.isdecimal() and len(per_second) < 7:
        return int(per_second)
    return 1 if reply.status == 429 else None
