"""The risk caps, which are checked before every order and are never looser than the arena's rules."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields

from ai_prophet_core import ruleset

from foresay.domain.errors import InputError


@dataclass(frozen=True, slots=True)
class Caps:
    """The limits on one experiment's trading. One that is looser than the arena's raises `InputError`."""

    max_per_market: float = ruleset.MAX_NOTIONAL_PER_MARKET
    max_gross: float = ruleset.MAX_GROSS_EXPOSURE
    max_positions: float = ruleset.MAX_OPEN_POSITIONS
    max_trades_per_tick: float = ruleset.MAX_TRADES_PER_TICK
    max_trades_per_day: float = ruleset.MAX_TRADES_PER_DAY
    max_loss: float = 2_000
    """The fall in equity, from the starting cash, at which trading halts."""

    def __post_init__(self) -> None:
        for cap in fields(self):
            # The arena has no rule on losses, except that the cash runs out.
            loosest = ruleset.INITIAL_CASH if cap.name == "max_loss" else cap.default
            value, flag = getattr(self, cap.name), cap.name.replace("_", "-")
            if not 0 < value <= loosest:
                problem = f"must be above 0 and at most {loosest:,g}, which the arena's rules allow"
                raise InputError(f"--{flag}: {problem}, not {value:,}", field=cap.name)


@dataclass(frozen=True, slots=True)
class Portfolio:
    """What the participant owns, in dollars."""

    cash: float
    equity: float
    positions: Mapping[str, float]
    """The dollars in each market, at cost or at today's price, whichever is more."""

    @property
    def loss(self) -> float:
        return ruleset.INITIAL_CASH - self.equity


@dataclass(frozen=True, slots=True)
class Room:
    """The most that the next order may stake, and the cap that says so."""

    usd: float
    cap: str


class Risk:
    """Measures the room under the caps during one tick. Each order counts as filled once it is added."""

    def __init__(self, caps: Caps, portfolio: Portfolio, trades_in_day: int, worst_loss: float) -> None:
        self._caps = caps
        self._cash = portfolio.cash
        self._positions = dict(portfolio.positions)
        self._trades_in_tick = 0
        self._trades_in_day = trades_in_day
        self.halted = max(worst_loss, portfolio.loss) >= caps.max_loss

    def room(self, market_id: str) -> Room:
        """Return the room for one more order in a market. It is $0 if a cap forbids any."""
        caps, positions = self._caps, self._positions
        reached = {
            "max_loss": self.halted,
            "max_trades_per_day": self._trades_in_day >= caps.max_trades_per_day,
            "max_trades_per_tick": self._trades_in_tick >= caps.max_trades_per_tick,
            "max_positions": len({*positions, market_id}) > caps.max_positions,
        }
        left = {cap: 0.0 for cap, is_reached in reached.items() if is_reached} | {
            "max_per_market": caps.max_per_market - positions.get(market_id, 0),
            "max_gross": caps.max_gross - math.fsum(positions.values()),
            "cash": self._cash,
        }
        tightest = min(left, key=lambda cap: left[cap])
        return Room(max(0, left[tightest]), tightest)

    def add(self, market_id: str, usd: float) -> None:
        """Count an order against the caps."""
        self._positions[market_id] = self._positions.get(market_id, 0) + usd
        self._cash -= usd
        self._trades_in_tick += 1
        self._trades_in_day += 1
