"""Runs one tick: read the markets, forecast them, decide, submit and finish.

No trade is repeated after a kill, because the orders are stored before they are sent. A restart in the same
tick decides nothing anew, and sends only the stored orders that the portfolio lacks, under the same keys.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from foresay.domain.errors import KeyRejected, ServiceError
from foresay.domain.forecast import Forecast, Status
from foresay.domain.times import Clock, iso
from foresay.runtime.deadline import Deadline
from foresay.trading.decision import Skip, Strategy, TradeOrder, asks_of, decide
from foresay.trading.paper.forecasts import Forecasts
from foresay.trading.paper.records import Decision, Fill, OfferedMarket, Tick, TickLog
from foresay.trading.paper.risk import Caps, Portfolio, Risk
from foresay.trading.paper.track import NoTick, TickLease, Track

# The rest of a tick's time is kept for submitting, with its retries.
_FORECASTING_SHARE = 0.8


@dataclass
class Trader:
    """Trades one experiment on paper. It buys each market at most once, and holds it until it resolves."""

    track: Track
    forecast: Callable[[Sequence[OfferedMarket], Deadline], Forecasts]
    log: TickLog
    strategy: Strategy
    caps: Caps
    clock: Clock
    limit: int | None = None
    """How many markets to consider in a tick, the busiest first. None means all."""

    def run_tick(self) -> Tick | NoTick:
        """Claim the next tick and trade it. A rejected model key raises, once the tick is finished."""
        lease = self.track.claim()
        if isinstance(lease, NoTick):
            return lease
        lease, candidates = self.track.candidates(lease)
        portfolio = self.track.portfolio()
        tick, forecasts, failure = self.log.find(lease.tick_id), Forecasts(), None
        if tick is None:
            tick, forecasts = self._plan(lease, candidates, portfolio)
            self.log.save(tick)
        if not tick.submitted:
            tick, failure = self._submit(lease, tick, portfolio)
        self.log.save(tick)
        self.track.finish(lease, failure)
        if isinstance(forecasts.error, KeyRejected):
            raise forecasts.error
        return tick

    def _plan(
        self, lease: TickLease, candidates: Sequence[OfferedMarket], portfolio: Portfolio
    ) -> tuple[Tick, Forecasts]:
        """Forecast the markets that could be bought, and decide on each."""
        risk = Risk(self.caps, portfolio, self.log.trades_in_day(lease.at), self.log.worst_loss)
        decisions, wanted = [], []
        for rank, market in enumerate(sorted(candidates, key=lambda market: -market.volume_24h)):
            reason = self._reason_to_pass(market, rank, portfolio, risk)
            if reason:
                decisions.append(Decision(market.market_id, reason))
            else:
                wanted.append(market)
        forecasts = self.forecast(wanted, Deadline(self._seconds_left(lease) * _FORECASTING_SHARE))
        by_market = {each.market_id: each.forecast for each in forecasts.made}

        def edge(market: OfferedMarket) -> float:
            forecast = by_market.get(market.market_id)
            order = forecast and decide(forecast.probabilities["Yes"], market.book, self.strategy)
            return order.edge if isinstance(order, TradeOrder) else 0

        # The largest edges come first, in case the caps leave no room for all.
        for market in sorted(wanted, key=edge, reverse=True):
            decisions.append(self._decide(market, by_market.get(market.market_id), risk))
        tick = Tick(
            tick_id=lease.tick_id,
            at=lease.at,
            portfolio=portfolio,
            candidates=tuple(candidates),
            forecasts=tuple(forecasts.made),
            decisions=tuple(decisions),
            problems=tuple(_problems(forecasts, len(wanted))),
            halted=risk.halted,
        )
        return tick, forecasts

    def _reason_to_pass(
        self, market: OfferedMarket, rank: int, portfolio: Portfolio, risk: Risk
    ) -> str | None:
        """Return why a market is not worth the price of a forecast, or None if it is."""
        room = risk.room(market.market_id)
        if market.market_id in portfolio.positions:
            return "held"
        if self.limit is not None and rank >= self.limit:
            return "over_limit"
        if not asks_of(market.book):
            return Skip.NO_ASK
        return room.cap if room.usd < min(asks_of(market.book).values()) else None

    def _decide(self, market: OfferedMarket, forecast: Forecast | None, risk: Risk) -> Decision:
        if forecast is None:
            return Decision(market.market_id, Skip.NO_FORECAST)
        if forecast.status is not Status.OK:
            return Decision(market.market_id, Skip.FAILED_FORECAST)
        probability, room = forecast.probabilities["Yes"], risk.room(market.market_id)
        order = decide(probability, market.book, self.strategy, room.usd)
        if isinstance(order, Skip):
            is_capped = isinstance(decide(probability, market.book, self.strategy), TradeOrder)
            return Decision(market.market_id, room.cap if is_capped else order, probability)
        risk.add(market.market_id, order.stake_usd)
        return Decision(market.market_id, "edge", probability, order)

    def _submit(self, lease: TickLease, tick: Tick, portfolio: Portfolio) -> tuple[Tick, str | None]:
        """Send the orders that are not yet filled. Return the tick, and why they were not taken if so."""
        fills, unsent, failure = [], {}, None
        for market_id, order in tick.orders.items():
            if market_id in portfolio.positions:
                fills.append(Fill(market_id, order.side, order.contracts, order.price))
            else:
                unsent[market_id] = order
        if unsent and self._seconds_left(lease) <= 0:
            failure = f"no order was sent, since the tick closed at {iso(lease.submit_by)}"
        elif unsent:
            try:
                filled, rejected = self.track.submit(lease, unsent)
                fills, tick = fills + filled, replace(tick, rejections=tuple(rejected))
            except ServiceError as error:
                # The orders may have been filled, so the tick stays open for the next claim to find out.
                if error.transient:
                    raise
                failure = str(error)
        problems = (*tick.problems, failure) if failure else tick.problems
        return replace(tick, fills=tuple(fills), problems=problems, submitted=True), failure

    def _seconds_left(self, lease: TickLease) -> float:
        return (lease.submit_by - self.clock.now()).total_seconds()


def _problems(forecasts: Forecasts, n_wanted: int) -> list[str]:
    """Describe the forecasts that were not made, or that went too badly to trade on."""
    failed = Counter(
        (each.forecast.status, each.forecast.cause or ", ".join(each.forecast.reasons))
        for each in forecasts.made
        if each.forecast.status is not Status.OK
    )
    problems = [f"{count:,} {status}, so not traded: {why}" for (status, why), count in failed.items()]
    if forecasts.error:
        missing = n_wanted - len(forecasts.made)
        problems.append(f"{missing:,} of {n_wanted:,} markets have no forecast: {forecasts.error}")
    return problems
