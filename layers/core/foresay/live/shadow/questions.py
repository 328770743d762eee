"""A shadow question: its wording, when forecasting must stop, and what settles it."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from foresay.domain.question import Question
from foresay.domain.records import decode, encode
from foresay.domain.shape import infer_shape
from foresay.services.feeds import coinbase, espn, yahoo
from foresay.storage.protocols import Put, Table

EASTERN = "America/New_York"
# Indexes, since a stock's old closes are rewritten when it splits.
INDEXES = {
    "^GSPC": "the S&P 500",
    "^IXIC": "the Nasdaq Composite",
    "^DJI": "the Dow Jones Industrial Average",
}
COINS = {"BTC-USD": "Bitcoin", "ETH-USD": "Ether"}
# Of the last price: about a typical day's move, so that no rung is a certainty.
_INDEX_STEP, _COIN_STEP = 0.007, 0.025
_BELL, _CLOSE = time(9, 30), time(16)
_ROWS = "shadow"


@dataclass(frozen=True, slots=True)
class ShadowQuestion:
    question: Question
    starts_at: datetime
    """A forecast must be finished before this."""
    subject: str
    """A league, a symbol or a product."""
    day: date
    game_id: str = ""
    thresholds: tuple[float, ...] = ()
    """One for each label."""


@dataclass
class ShadowQuestions:
    table: Table

    def add(self, fixture: ShadowQuestion) -> bool:
        """Whether it is new. A game's start follows the board, but thresholds never move."""
        row = (_ROWS, fixture.question.id, {"record": encode(fixture).decode()})
        new = self.table.write(Put(*row, if_absent=True))
        if not new and fixture.game_id:
            self.table.write(Put(*row))
        return new

    def get(self, question_id: str) -> ShadowQuestion | None:
        row = self.table.get(_ROWS, question_id)
        return decode(ShadowQuestion, row.text("record")) if row else None

    def recent(self, now: datetime) -> list[ShadowQuestion]:
        """From yesterday on, soonest first. An id starts with its day."""
        rows = self.table.rows(_ROWS, after=f"{now - timedelta(days=1):%Y%m%d}")
        return sorted(
            (decode(ShadowQuestion, row.text("record")) for row in rows), key=lambda each: each.starts_at
        )


def eastern_day(moment: datetime) -> date:
    return moment.astimezone(ZoneInfo(EASTERN)).date()


def game_fixture(league: str, day: date, game: espn.Game) -> ShadowQuestion:
    title = f"Who will win {game.away} at {game.home} in the {league.upper()} on {_spelled(day)}?"
    rules = (
        f"The game is scheduled to start at {game.starts_at:%Y-%m-%d %H:%M} UTC, with {game.home} at home."
        " The final score on ESPN decides it, including any extra innings, overtime or shootout. It is void"
        " if the game is postponed, cancelled, tied or made part of a doubleheader."
    )
    labels, name = (game.home, game.away), f"{day:%Y%m%d}-{league}-{game.id}"
    question = Question(
        name, name, title, labels, infer_shape(title, labels, exclusive=True), rules,
        category="Sports", source=espn.SERVICE, horizon=game.starts_at,
    )  # fmt: skip
    return ShadowQuestion(question, game.starts_at, league, day, game.id)


def index_fixture(symbol: str, last_day: date, last: float, now: datetime) -> ShadowQuestion:
    """On the next weekday whose session has not opened."""
    day = eastern_day(now)
    while day.weekday() > 4 or _eastern(day, _BELL) <= now:
        day += timedelta(days=1)
    wording = (
        f"Where will {INDEXES[symbol]} close on {_spelled(day)}?",
        f"An outcome resolves yes if that day's close of {symbol} on Yahoo Finance is strictly above its"
        " level. It is void if the market does not open that day.",
        f"It closed at {last:,.2f} on {last_day}.",
    )
    times = _eastern(day, _BELL), _eastern(day, _CLOSE)
    return _ladder(yahoo.SERVICE, symbol, day, times, wording, last, _INDEX_STEP)


def coin_fixture(product: str, last_at: datetime, last: float, now: datetime) -> ShadowQuestion:
    """At the end of the next UTC day."""
    day = now.astimezone(UTC).date() + timedelta(days=1)
    starts_at = datetime.combine(day, time(), UTC)
    wording = (
        f"What will the price of {COINS[product]} be in US dollars at the end of {_spelled(day)} (UTC)?",
        f"An outcome resolves yes if the close of that day's last hourly {product} candle on Coinbase"
        " Exchange is strictly above its level.",
        f"It traded at {last:,.2f} at {last_at:%Y-%m-%d %H:%M} UTC.",
    )
    times = starts_at, starts_at + timedelta(days=1)
    return _ladder(coinbase.SERVICE, product, day, times, wording, last, _COIN_STEP)


def _ladder(
    source: str,
    subject: str,
    day: date,
    times: tuple[datetime, datetime],
    wording: tuple[str, str, str],
    last: float,
    step: float,
) -> ShadowQuestion:
    (title, rules, background), (starts_at, horizon) = wording, times
    levels = tuple(float(f"{last * (1 + rung * step):.4g}") for rung in (-1, 0, 1))
    labels = tuple(f"Above {level:,.10g}" for level in levels)
    name = f"{day:%Y%m%d}-{subject.lstrip('^').lower()}"
    question = Question(
        name, name, title, labels, infer_shape(title, labels), rules, background, "Markets", source, horizon
    )
    return ShadowQuestion(question, starts_at, subject, day, thresholds=levels)


def _eastern(day: date, at: time) -> datetime:
    return datetime.combine(day, at, ZoneInfo(EASTERN)).astimezone(UTC)


def _spelled(day: date) -> str:
    return f"{day:%B} {day.day}, {day.year}"
