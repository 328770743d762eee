"""The client for ESPN's unofficial scoreboard."""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import date, datetime
from enum import StrEnum
from typing import Any

from foresay.domain.times import read_time
from foresay.runtime.deadline import Deadline
from foresay.services.http import Http, checking_reply_form, library_agent

SERVICE = "espn"
LEAGUES = {"mlb": "baseball/mlb", "nba": "basketball/nba", "nhl": "hockey/nhl", "wnba": "basketball/wnba"}
_CALLED_OFF = ("STATUS_POSTPONED", "STATUS_CANCELED", "STATUS_FORFEIT")


class GameStage(StrEnum):
    """How far a game has got."""

    SCHEDULED = "scheduled"
    WON = "won"
    TIED = "tied"
    CALLED_OFF = "called_off"
    UNDECIDED = "undecided"
    """Under way, suspended, not yet fixed, or reported in a way that contradicts itself."""


@dataclass(frozen=True, slots=True)
class Game:
    """One game on the scoreboard. `winner` is set only when its stage is `WON`."""

    id: str
    starts_at: datetime
    home: str
    away: str
    stage: GameStage
    winner: str | None
    doubleheader: bool


@dataclass
class Espn:
    """Reads schedules and final scores from ESPN."""

    http: Http

    def board(self, league: str, day: date, deadline: Deadline) -> list[Game]:
        """List a league's games on one US Eastern day."""

        path = f"/apis/site/v2/sports/{LEAGUES[league]}/scoreboard"
        reply = self.http.get_json(
            SERVICE,
            self.http.url(SERVICE, "https://site.api.espn.com", path),
            deadline,
            params={"dates": f"{day:%Y%m%d}"},
            # ESPN refuses a bare product name and a browser's alike, but takes the library's own.
            headers=library_agent(),
        )
        with checking_reply_form(SERVICE):
            games = list(filter(None, map(_read_game, reply["events"])))
        meetings = Counter(frozenset((game.home, game.away)) for game in games)
        return [
            replace(game, doubleheader=True) if meetings[frozenset((game.home, game.away))] > 1 else game
            for game in games
        ]


def _read_game(event: dict[str, Any]) -> Game | None:
    """Read one game, or return None if it lacks a home or an away team."""
    competition = (event.get("competitions") or [{}])[0]
    sides = {side["homeAway"]: side for side in competition.get("competitors", ())}
    if sides.keys() != {"home", "away"}:
        return None
    home, away = (str(sides[side]["team"]["displayName"]) for side in ("home", "away"))
    status, winner = event["status"]["type"], None
    if status["name"] in _CALLED_OFF:
        stage = GameStage.CALLED_OFF
    elif status["name"] == "STATUS_FINAL" and status["completed"] is True:
        stage, winner = _final_result([*sides.values()])
    else:
        fixed = competition.get("timeValid", True) and home != away and "TBD" not in (home, away)
        stage = GameStage.SCHEDULED if status["name"] == "STATUS_SCHEDULED" and fixed else GameStage.UNDECIDED
    notes = " ".join(note.get("headline") or "" for note in competition.get("notes") or ())
    starts_at = read_time(event["date"]).first
    return Game(str(event["id"]), starts_at, home, away, stage, winner, "doubleheader" in notes.lower())


def _final_result(sides: list[dict[str, Any]]) -> tuple[GameStage, str | None]:
    """Return a finished game's stage and winner. It has none unless the flag and the score agree."""
    flagged = [side for side in sides if side.get("winner") is True]
    low, high = sorted(sides, key=lambda side: int(side["score"]))
    if int(low["score"]) == int(high["score"]):
        return GameStage.UNDECIDED if flagged else GameStage.TIED, None
    return (GameStage.WON, high["team"]["displayName"]) if flagged == [high] else (GameStage.UNDECIDED, None)
