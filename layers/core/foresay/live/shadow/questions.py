"""The wording and storage of shadow questions."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from foresay.domain.question import Question
from foresay.domain.records import decode, encode
from foresay.domain.shape import ShapeKind, infer_shape
from foresay.domain.times import midnight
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
# The gap between thresholds, as a share of the last price. It is about a day's move, so none is certain.
_INDEX_STEP, _COIN_STEP = 0.007, 0.025
_MARKET_OPEN, _MARKET_CLOSE = time(9, 30), time(16)
_ROWS = "shadow"

_Times = tuple[datetime, datetime]
"""When a session starts and ends."""
_Wording = tuple[str, str, str]
"""A question's title, rules and background."""


@dataclass(frozen=True, slots=True)
class ShadowQuestion:
    """A question that we generated, with its start time and what is needed to find its result."""

    question: Question
    starts_at: datetime
    """A forecast must be finished before this."""
    subject: str
    """The league, index or coin, such as "mlb", "^GSPC" or "BTC-USD"."""
    day: date
    game_id: str = ""
    thresholds: tuple[float, ...] = ()
    """For a price question, the level that each label's price must exceed."""


@dataclass
class ShadowQuestions:
    """Stores shadow questions by id."""

    table: Table

    def add(self, shadow: ShadowQuestion) -> bool:
        """Store a question, and return whether it is new.

        A known game is updated, since its start can move. A known price question is left as it is.
        """
        row = (_ROWS, shadow.question.id, {"record": encode(shadow).decode()})
        new = self.table.write(Put(*row, if_absent=True))
        if not new and shadow.game_id:
            self.table.write(Put(*row))
        return new

    def get(self, question_id: str) -> ShadowQuestion | None:
        row = self.table.get(_ROWS, question_id)
        return decode(ShadowQuestion, row.text("record")) if row else None

    def recent(self, now: datetime) -> list[ShadowQuestion]:
        """List the questions dated yesterday or later, soonest first. An id starts with its date."""
        rows = self.table.rows(_ROWS, after=f"{now - timedelta(days=1):%Y%m%d}")
        questions = [decode(ShadowQuestion, row.text("record")) for row in rows]
        return sorted(questions, key=lambda each: each.starts_at)


def eastern_day(moment: datetime) -> date:
    """Return the date in New York at that moment."""
    return moment.astimezone(ZoneInfo(EASTERN)).date()


def game_question(league: str, day: date, game: espn.Game) -> ShadowQuestion:
    """Build the question of who wins a game."""
    title = f"Who will win {game.away} at {game.home} in the {league.upper()} on {_long_date(day)}?"
    rules = (
        f"The game is scheduled to start at {game.starts_at:%Y-%m-%d %H:%M} UTC, with {game.home} at home."
        " The final score on ESPN decides it, including any extra innings, overtime or shootout. It is void"
        " if the game is postponed, cancelled, tied or made part of a doubleheader."
    )
    labels, name = (game.home, game.away), f"{day:%Y%m%d}-{league}-{game.id}"
    question = Question(
        name, name, title, labels, infer_shape(title, labels, declared=ShapeKind.ONE_WINS), rules,
        category="Sports", source=espn.SERVICE, horizon=game.starts_at,
    )  # fmt: skip
    return ShadowQuestion(question, game.starts_at, league, day, game.id)


def index_question(symbol: str, last_day: date, last: float, now: datetime) -> ShadowQuestion:
    """Build the question of where a stock index closes, on the next weekday that has not opened."""
    day = eastern_day(now)
    while day.weekday() > 4 or _eastern(day, _MARKET_OPEN) <= now:
        day += timedelta(days=1)
    wording = (
        f"Where will {INDEXES[symbol]} close on {_long_date(day)}?",
        f"An outcome resolves yes if that day's close of {symbol} on Yahoo Finance is strictly above its"
        " level. It is void if the market does not open that day.",
        f"It closed at {last:,.2f} on {last_day}.",
    )
    times = _eastern(day, _MARKET_OPEN), _eastern(day, _MARKET_CLOSE)
    return _threshold_question(yahoo.SERVICE, symbol, day, times, wording, last, _INDEX_STEP)


def coin_question(product: str, last_at: datetime, last: float, now: datetime) -> ShadowQuestion:
    """Build the question of a coin's price at the end of the next UTC day."""
    day = now.astimezone(UTC).date() + timedelta(days=1)
    starts_at = midnight(day)
    wording = (
        f"What will the price of {COINS[product]} be in US dollars at the end of {_long_date(day)} (UTC)?",
        f"An outcome resolves yes if the close of that day's last hourly {product} candle on Coinbase"
        " Exchange is strictly above its level.",
        f"It traded at {last:,.2f} at {last_at:%Y-%m-%d %H:%M} UTC.",
    )
    times = starts_at, starts_at + timedelta(days=1)
    return _threshold_question(coinbase.SERVICE, product, day, times, wording, last, _COIN_STEP)


def _threshold_question(
    source: str, subject: str, day: date, times: _Times, wording: _Wording, last: float, step: float
) -> ShadowQuestion:
    """Build a question with three "Above" outcomes: the last price, and one step to either side."""
    (title, rules, background), (starts_at, horizon) = wording, times
    levels = tuple(float(f"{last * (1 + offset * step):.4g}") for offset in (-1, 0, 1))
    labels = tuple(f"Above {level:,.10g}" for level in levels)
    name = f"{day:%Y%m%d}-{subject.lstrip('^').lower()}"
    question = Question(
        name, name, title, labels, infer_shape(title, labels), rules, background, "Markets", source, horizon
    )
    return ShadowQuestion(question, starts_at, subject, day, thresholds=levels)


def _eastern(day: date, at: time) -> datetime:
    return datetime.combine(day, at, ZoneInfo(EASTERN)).astimezone(UTC)


def _long_date(day: date) -> str:
    return f"{day:%B} {day.day}, {day.year}"
