"""No sequence of forecasts, fills, rejections and lost replies breaks a cap."""

from contextlib import suppress
from datetime import timedelta

from hypothesis import given, settings
from hypothesis import strategies as st

from foresay.domain.errors import ServiceError
from foresay.domain.forecast import Forecast, Status
from foresay.domain.order_book import OrderBook
from foresay.trading.decision import Strategy
from foresay.trading.paper.forecasts import Forecasts
from foresay.trading.paper.records import Fill, MarketForecast, OfferedMarket, RejectedOrder, TickLog
from foresay.trading.paper.risk import Caps, Portfolio
from foresay.trading.paper.track import TickLease
from foresay.trading.paper.trader import Trader
from tests.fakes.clock import FakeClock

CAPS = st.builds(
    Caps,
    max_per_market=st.sampled_from([30, 400, 1000]),
    max_gross=st.sampled_from([500, 2500, 10_000]),
    max_positions=st.sampled_from([2, 6, 30]),
    max_trades_per_tick=st.sampled_from([1, 4, 20]),
    max_trades_per_day=st.sampled_from([3, 10, 100]),
    max_loss=st.sampled_from([100, 2000, 10_000]),
)
STRATEGIES = st.sampled_from([Strategy(fee_rate=0, **size) for size in ({}, {"stake": 5000}, {"kelly": 1})])


class Blobs(dict):
    put = dict.__setitem__


class CheckingTrack:
    """A track that enforces nothing and ignores keys, and asserts every cap after each fill."""

    def __init__(self, caps, random, clock):
        self.caps, self.random, self.clock = caps, random, clock
        self.cash, self.held, self.filled_at, self.has_halted = 10_000, {}, [], False

    def open_tick(self):
        self.clock.sleep(self.random.choice([900, 900, 40_000]))
        for name in [name for name in self.held if self.random.random() < 0.3]:
            self.cash += self.held.pop(name) * self.random.choice([0, 0, 2])
        self.has_halted |= 10_000 - self.portfolio().equity >= self.caps.max_loss
        self.markets, self.made, now = [], {}, self.clock.now()
        for name in map(str, self.random.sample(range(40), 25)):
            bid, p = self.random.randrange(97) / 100, self.random.random()
            self.markets.append(OfferedMarket(name, name, OrderBook(bid, bid + 0.02), now, now))
            status = self.random.choice([Status.OK, *Status])
            self.made[name] = Forecast(name, {"Yes": p, "No": 1 - p}, status=status)

    def forecast(self, markets, deadline):
        return Forecasts([MarketForecast(each.market_id, self.made[each.market_id]) for each in markets])

    def claim(self):
        now = self.clock.now()
        return TickLease(now.isoformat(), now, now + timedelta(minutes=9))

    def candidates(self, lease):
        return lease, self.markets

    def portfolio(self):
        return Portfolio(self.cash, self.cash + sum(self.held.values()), dict(self.held))

    def submit(self, lease, orders):
        fills, rejections, caps = [], [], self.caps
        for name, order in orders.items():
            if self.random.random() < 0.05:
                raise ServiceError("the reply was lost", transient=True)
            if self.random.random() < 0.2:
                rejections.append(RejectedOrder(name, "no"))
                continue
            assert name not in self.held and self.made[name].status is Status.OK and not self.has_halted
            shares = order.contracts * self.random.choice([1, 1, 0.5])
            self.held[name] = shares * order.price
            self.cash -= self.held[name]
            self.filled_at.append(lease.at)
            fills.append(Fill(name, order.side, shares, order.price))
            assert self.held[name] <= caps.max_per_market + 1e-6 and self.cash >= -1e-6
            assert sum(self.held.values()) <= caps.max_gross + 1e-6 and len(self.held) <= caps.max_positions
            assert self.filled_at.count(lease.at) <= caps.max_trades_per_tick
            assert sum(lease.at - at < timedelta(days=1) for at in self.filled_at) <= caps.max_trades_per_day
        return fills, rejections

    def finish(self, lease, failure):
        assert failure is None


def test_no_sequence_breaks_a_cap():
    n_fills = []

    @settings(max_examples=80)
    @given(CAPS, STRATEGIES, st.randoms(use_true_random=True))
    def run_ticks(caps, strategy, random):
        clock, blobs = FakeClock(), Blobs()
        track = CheckingTrack(caps, random, clock)
        for _ in range(8):
            track.open_tick()
            # Each try is a new process. A second one finds the tick cut short, or already traded.
            for _ in range(random.choice([1, 2])):
                with suppress(ServiceError):
                    Trader(track, track.forecast, TickLog(blobs, "s", "e"), strategy, caps, clock).run_tick()
        n_fills.append(len(track.filled_at))

    run_ticks()
    assert sum(n_fills) > 300
