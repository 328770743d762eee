"""ESPN, Yahoo and Coinbase, with their quirks, and a Kalshi market that has a result."""

from dataclasses import dataclass
from urllib.parse import unquote
from zoneinfo import ZoneInfo

from tests.fakes.clock import at
from tests.fakes.markets import KalshiMarket
from tests.fakes.server import Response

EASTERN = ZoneInfo("America/New_York")


@dataclass
class Game:
    id: str
    starts: str
    home: str = "A Town"
    away: str = "B City"
    league: str = "mlb"
    status: str = "STATUS_SCHEDULED"
    score: tuple = (0, 0)
    """The home team comes first."""
    flagged: bool = True
    note: str = ""

    def end(self, home, away):
        self.status, self.score = "STATUS_FINAL", (home, away)

    def record(self):
        final = self.status == "STATUS_FINAL"
        sides = [
            {"homeAway": side, "score": str(points), "team": {"displayName": name}}
            | ({"winner": points > min(self.score)} if final and self.flagged else {})
            for side, name, points in zip(("home", "away"), (self.home, self.away), self.score, strict=True)
        ]
        state = "pre" if self.status == "STATUS_SCHEDULED" else "post"
        return {
            "id": self.id,
            "date": f"{at(self.starts):%Y-%m-%dT%H:%MZ}",
            "status": {"type": {"name": self.status, "state": state, "completed": final}},
            "competitions": [{"competitors": sides, "notes": [{"headline": self.note}] * bool(self.note)}],
        }


class Espn:
    def __init__(self):
        self.games = []

    def add(self, *args, **details):
        self.games.append(Game(*args, **details))
        return self.games[-1]

    def __call__(self, request):
        agent, day = request.headers.get("user-agent", ""), request.query.get("dates", "")
        if not (agent.startswith("python-httpx/") or "(+https://" in agent):
            return Response("Access Denied", 403)
        if not day.isdigit():
            return Response({"code": 400, "message": "ranges are not supported"}, 400)
        league = request.path.split("/")[-2]
        todays = [g for g in self.games if f"{at(g.starts).astimezone(EASTERN):%Y%m%d}" == day]
        return Response({"events": [game.record() for game in todays if game.league == league]})


class Yahoo:
    def __init__(self):
        self.bars = []
        """(day, close), for every symbol. A day may come twice."""

    def __call__(self, request):
        if not request.headers.get("user-agent", "").startswith("Mozilla/"):
            return Response("Too Many Requests", 429)
        start, end = int(request.query["period1"]), int(request.query["period2"])
        stamped = [(int(at(f"{day}T13:30Z").timestamp()), close) for day, close in self.bars]
        bars = [bar for bar in stamped if start <= bar[0] <= end]
        meta = {"symbol": unquote(request.path.split("/")[-1]), "exchangeTimezoneName": EASTERN.key}
        chart = {"meta": meta | {"regularMarketPrice": 1e9}, "indicators": {"quote": [{}]}}
        if bars:
            chart["timestamp"], closes = zip(*bars, strict=True)
            chart["indicators"] = {"quote": [{"close": closes}]}
        return Response({"chart": {"error": None, "result": [chart]}})


class Coinbase:
    def __init__(self):
        self.closes = {}
        """Closes by the start of their hour. Every product has the same."""

    def __call__(self, request):
        # The hour that starts at `end` comes too, and so do rows from before `start`.
        end = at(request.query["end"])
        rows = [[int(at(hour).timestamp()), 1, 1e9, 2, close, 5] for hour, close in self.closes.items()]
        return Response(sorted((row for row in rows if row[0] <= end.timestamp()), reverse=True))


@dataclass
class SettledMarket(KalshiMarket):
    result: str = "yes"
    status: str = "finalized"
    closed: str = "2026-06-18T00:00:00Z"
    title: str | None = None

    def record(self):
        ending = {"result": self.result, "status": self.status, "close_time": self.closed}
        return super().record() | ending | {"title": self.title}
