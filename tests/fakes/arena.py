"""Prophet Arena's v1 API: it caps a poll, keeps a quota, and enforces the forecast contract."""

import math
import threading
from dataclasses import dataclass, field
from urllib.parse import unquote

from tests.fakes.server import Response

KEY = "pa_live_test_0123456789"
WEEKLY_KEY = "pa_weekly_test_0123456789"
FAR = "2199-01-01T00:00:00Z"


def refusal(status, code, message="refused", **headers):
    return Response({"error": {"code": code, "message": message, "request_id": "r1"}}, status, headers)


@dataclass
class Event:
    slug: str
    outcomes: tuple = ("Yes", "No")
    crowd: dict = field(default_factory=dict)
    closes_at: str = FAR
    """When the window closes."""
    close_at: str = FAR
    round: int = 1
    weekly: bool = False
    rolling: bool = False
    """A weekly window that the poll serves too."""
    ticker: str | None = None
    results: dict = field(default_factory=dict)
    resolved_at: str | None = None

    @property
    def head(self):
        return {"title": f"What of {self.slug}?", "category": "Tests", "close_at": self.close_at}

    @property
    def verdicts(self):
        return [{"name": name, "resolution": self.results.get(name, "pending")} for name in self.outcomes]


class Arena:
    def __init__(self):
        self.events = {}
        self.agents = {}
        self.forecasts = []
        self.broke_contract = []
        self.page_cap = 500
        self.quota = math.inf
        self.week_closes_at = FAR
        self.datasets = {}
        self._lock = threading.Lock()

    def add(self, slug, *args, **details):
        self.events[slug] = Event(slug, *args, **details)
        return self.events[slug]

    @property
    def answered(self):
        return [forecast["event"] for forecast in self.forecasts]

    def __call__(self, request):
        key = request.headers.get("authorization", "").removeprefix("Bearer ")
        if key not in (KEY, WEEKLY_KEY):
            return refusal(401, "unauthorized", f"unknown key {key}")
        weekly = key == WEEKLY_KEY
        with self._lock:
            match request.method, [unquote(part) for part in request.path.strip("/").split("/")]:
                case "POST", ["agents", *_] if weekly:
                    return refusal(403, "forbidden", "this key lacks the scope agents:manage")
                case "POST", ["agents"]:
                    if request.json["slug"] in self.agents:
                        return refusal(409, "agent_exists")
                    self.agents[request.json["slug"]] = request.json
                    return Response(request.json, 201)
                case "POST", ["agents", slug, "submit"]:
                    return Response({"agent": slug, "status": "live"})
                case "GET", ["weekly", "entrants", "me"]:
                    return Response({"status": "approved", "org": "org", "agent": "our-entry"})
                case "GET", ["windows", "open"]:
                    return refusal(403, "forbidden") if weekly else self._open(request.query)
                case "GET", ["releases", "current"]:
                    return self._release()
                case "GET", ["events", slug] if slug in self.events:
                    return self._event(self.events[slug])
                case "POST", ["forecasts"]:
                    return self._accept(request.json, weekly)
                case "GET", ["datasets", slug, *rest] if slug in self.datasets:
                    content, digest = self.datasets[slug]
                    listing = Response({"versions": [{"version": "v1"}]})
                    return Response(content, headers={"x-content-hash": digest}) if rest else listing
        return refusal(404, "not_found")

    def _open(self, query):
        agent = query.get("agent")
        if agent and agent not in self.agents:
            return refusal(404, "not_found", "no such agent")
        done = {(f["event"], f["window"]) for f in self.forecasts if f["agent"] == agent}
        windows = [
            {"event": e.slug, **e.head, "round": e.round, "closes_at": e.closes_at, "crowd": e.crowd}
            | {"event_close_at": e.close_at, "outcomes": e.outcomes}
            for e in self.events.values()
            if (e.rolling or not e.weekly) and not (e.results or (e.slug, e.round) in done)
        ]
        return Response(windows[: min(int(query.get("limit", 100)), self.page_cap)])

    def _release(self):
        events = [
            {"event": e.slug, **e.head, "ticker": e.ticker, "window": e.round}
            | {"outcomes": [each | {"criteria": f"Weekly rule for {each['name']}."} for each in e.verdicts]}
            for e in self.events.values()
            if e.weekly
        ]
        times = {"opens_at": "2026-06-14T04:00:00Z", "closes_at": self.week_closes_at, "results_at": FAR}
        release = {"week": "2026-06-14", "status": "published", "event_count": len(events), "events": events}
        return Response(release | times) if events else refusal(404, "not_found")

    def _event(self, event):
        rules = None if event.weekly else f"The rules of {event.slug}."
        body = {"slug": event.slug, **event.head, "criteria": rules, "outcomes": event.verdicts}
        return Response(body | {"resolved_at": event.resolved_at})

    def _accept(self, body, weekly):
        event, given = self.events.get(body["event"]), body["probabilities"]
        if len(self.forecasts) >= self.quota:
            return refusal(429, "quota_exceeded", "the daily quota is spent", **{"retry-after": 3600})
        if event and event.results:
            return refusal(409, "question_settled")
        if not (
            event
            and body["agent"] in (["our-entry"] if weekly else self.agents)
            and body["window"] == event.round
            and sorted(map(str.casefold, given)) == sorted(map(str.casefold, event.outcomes))
            and all(type(p) in (int, float) and 0 <= p <= 1 for p in given.values())
        ):
            self.broke_contract.append(body)
            return refusal(422, "validation_error")
        self.forecasts.append(body)
        now = "2026-06-15T12:00:00Z"
        receipt = None if event.weekly else {"seal": f"seal-{event.slug}", "key": "opens", "recorded_at": now}
        stamps = {"id": str(len(self.forecasts)), "received_at": now, "window_closes_at": event.closes_at}
        return Response(body | stamps | {"receipt": receipt})
