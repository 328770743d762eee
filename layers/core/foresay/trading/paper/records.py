"""What happened in a tick, and the log that keeps it across restarts."""

import json
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from foresay.domain.forecast import Forecast
from foresay.domain.order_book import OrderBook
from foresay.domain.records import decode, encode, to_jsonable
from foresay.storage.protocols import Blobs
from foresay.trading.decision import TradeOrder
from foresay.trading.paper.risk import Portfolio

_DAY = timedelta(days=1)


@dataclass(frozen=True, slots=True)
class OfferedMarket:
    """A Yes or No market that the track offers in a tick."""

    market_id: str
    title: str
    book: OrderBook
    quoted_at: datetime
    resolves_at: datetime
    rules: str = ""
    category: str = ""
    volume_24h: float = 0


@dataclass(frozen=True, slots=True)
class MarketForecast:
    """The forecast that a tick had for one market."""

    market_id: str
    forecast: Forecast
    reused: bool = False
    """True if it was made in an earlier tick, and the market has not changed since."""


@dataclass(frozen=True, slots=True)
class Decision:
    """What was decided about one market, and why."""

    market_id: str
    reason: str
    """`edge` for an order. Otherwise a `Skip`, the name of a cap, `held` or `over_limit`."""
    probability: float | None = None
    order: TradeOrder | None = None


@dataclass(frozen=True, slots=True)
class Fill:
    """An order that the track carried out."""

    market_id: str
    side: str
    shares: float
    price: float
    fill_id: str | None = None
    """None if the track's reply was lost, and the fill was found in the portfolio."""


@dataclass(frozen=True, slots=True)
class RejectedOrder:
    """An order that the track refused, in its own words."""

    intent_id: str
    reason: str


@dataclass(frozen=True, slots=True)
class Tick:
    """Everything that one tick saw, decided and did."""

    tick_id: str
    at: datetime
    portfolio: Portfolio
    """The portfolio before the tick's trades."""
    candidates: tuple[OfferedMarket, ...] = ()
    forecasts: tuple[MarketForecast, ...] = ()
    decisions: tuple[Decision, ...] = ()
    fills: tuple[Fill, ...] = ()
    rejections: tuple[RejectedOrder, ...] = ()
    problems: tuple[str, ...] = ()
    halted: bool = False
    submitted: bool = False
    """False until the track has answered. Until then, any of the orders may have been filled."""

    @property
    def orders(self) -> dict[str, TradeOrder]:
        """The orders that were decided on, by market."""
        return {each.market_id: each.order for each in self.decisions if each.order}


@dataclass(frozen=True, slots=True)
class _State:
    experiment_id: str
    last: Tick | None = None
    trades: dict[datetime, int] = field(default_factory=dict)
    """How many trades each tick of the last day made, or may have made."""
    worst_loss: float = 0


class TickLog:
    """Stores one experiment's traces, and what the next tick must know about the earlier ones."""

    def __init__(self, blobs: Blobs, slug: str, experiment_id: str) -> None:
        self._blobs, self._folder = blobs, f"trading/{slug}"
        stored = blobs.get(f"{self._folder}/state.json")
        state = decode(_State, stored) if stored else None
        self._state = state if state and state.experiment_id == experiment_id else _State(experiment_id)

    @property
    def worst_loss(self) -> float:
        """The largest loss that any tick has seen, so that a halt outlasts a rebound and a restart."""
        return self._state.worst_loss

    def find(self, tick_id: str) -> Tick | None:
        """Return the last tick if it has this id, which means that it was cut short."""
        last = self._state.last
        return last if last and last.tick_id == tick_id else None

    def trades_in_day(self, until: datetime) -> int:
        """Count the trades of the last 24 hours, which is never fewer than those of the calendar day."""
        return sum(self._recent_trades(until).values())

    def save(self, tick: Tick) -> None:
        """Store the tick, and write its trace."""
        made = len(tick.orders) - len(tick.rejections)
        trades = self._recent_trades(tick.at) | {tick.at: made}
        state = _State(self._state.experiment_id, tick, trades, max(self.worst_loss, tick.portfolio.loss))
        self._blobs.put(f"{self._folder}/state.json", encode(state))
        self._state = state
        self._blobs.put(self._trace_key(tick), _as_jsonl(tick))

    def location(self, tick: Tick) -> str:
        """Return where a tick's trace is stored."""
        return self._blobs.location(self._trace_key(tick))

    def _recent_trades(self, until: datetime) -> dict[datetime, int]:
        return {at: count for at, count in self._state.trades.items() if until - at <= _DAY}

    def _trace_key(self, tick: Tick) -> str:
        return f"{self._folder}/{tick.at:%Y%m%dT%H%M%S}Z.jsonl"


def _as_jsonl(tick: Tick) -> bytes:
    """Return a line for the tick, then one for each candidate, forecast, decision, fill and rejection."""
    whole, lines = to_jsonable(tick), []
    for kind in ("candidate", "forecast", "decision", "fill", "rejection"):
        lines += [{"kind": kind, **item} for item in whole.pop(f"{kind}s")]
    return "".join(json.dumps(line) + "\n" for line in [{"kind": "tick", **whole}, *lines]).encode()
