"""Compute what a set of forecasts would have earned, had each been traded at its cutoff."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import accumulate

import numpy as np

from foresay.domain.errors import Notice, WarningCodes, counted_warnings, keep_codes, notice
from foresay.domain.forecast import Forecast, Status
from foresay.domain.names import is_yes_no
from foresay.domain.order_book import OrderBook
from foresay.domain.question import Question, Quote
from foresay.scoring.graded import Graded, GradedRow
from foresay.scoring.grading import is_two_way, stated_probabilities
from foresay.scoring.intervals import Interval, Sample
from foresay.scoring.rules import events_and_groups
from foresay.trading.decision import Side, Skip, Strategy, asks_of
from foresay.trading.returns import PastMarket, Trade, trade

MAX_POINTS = 200
_NOTE = "It ignores depth: every order is filled whole at the best ask, which a real book may not allow."
_WARNINGS = {
    Skip.NO_ASK: "Outcomes with no ask dated by their cutoff, not traded: {:,}.",
    Skip.MIDPOINT_ONLY: "Outcomes with a midpoint but no order book, not traded without --spread: {:,}.",
    Skip.FAILED_FORECAST: "Outcomes whose forecast fell back or was degraded, not traded: {:,}.",
    "assumed_ask": "Trades at an ask that was made from the midpoint and the stated spread: {:,}.",
    "stale": "Trades at a price over a day older than the forecast, which may no longer have stood: {:,}.",
    "contaminated": "Trades on contaminated forecasts, whose profit means nothing: {:,}.",
}
_STALE_S = 24 * 3600


@dataclass(frozen=True, slots=True)
class Returns:
    """The result of trading a set of forecasts. A refunded trade counts only in `refunded`."""

    trades: int
    staked_usd: float
    fees_usd: float
    profit_usd: float
    """Payouts, less stakes and fees."""
    roi: float | None
    """The profit for each dollar staked. None if nothing was."""
    roi_ci: Interval | None
    n_events: int
    """How many events had a trade."""
    won: int
    refunded: int
    not_traded: dict[Skip, int]
    """The other outcomes, counted by reason."""
    running_profit: tuple[tuple[int, float], ...]
    """Up to `MAX_POINTS` pairs of trades made and profit so far, in the order of the cutoffs."""
    strategy: Strategy
    warnings: tuple[Notice, ...]
    note: str = _NOTE
    warning_codes: WarningCodes = ()

    def __post_init__(self) -> None:
        keep_codes(self)


def compute_returns(graded: Graded, strategy: Strategy) -> Returns:
    """Trade every outcome of every forecast, and add up the results."""
    counts: Counter[str] = Counter()
    rows: list[GradedRow] = []
    settled: list[Trade] = []
    for row in sorted((*graded.rows, *graded.void), key=_in_time_order):
        for result in _trades(row, strategy, counts):
            if isinstance(result, Skip):
                counts[result] += 1
            elif result.won is None:
                counts["refunded"] += 1
            else:
                settled.append(result)
                rows.append(row)
    stakes = np.array([each.order.stake_usd for each in settled])
    profits = np.array([each.profit_usd for each in settled])
    sample = Sample(profits / stakes, stakes, *events_and_groups(rows))
    warnings = counted_warnings(_WARNINGS, counts)
    if settled and sample.why_no_interval:
        warnings.append(notice("no_interval", f"The return has no interval. {sample.why_no_interval}"))
    return Returns(
        trades=len(settled),
        staked_usd=round(math.fsum(stakes), 6),
        fees_usd=round(math.fsum(each.order.fee_usd for each in settled), 6),
        profit_usd=round(math.fsum(profits), 6),
        roi=sample.mean,
        roi_ci=_roi_interval(sample, settled),
        n_events=sample.n_events,
        won=sum(bool(each.won) for each in settled),
        refunded=counts["refunded"],
        not_traded={reason: counts[reason] for reason in Skip if counts[reason]},
        running_profit=_running_profit(settled),
        strategy=strategy,
        warnings=tuple(warnings),
    )


def _roi_interval(returns: Sample, trades: Sequence[Trade]) -> Interval | None:
    """Return the interval of the return, from that of the payout for each dollar staked.

    Payouts are skewed as losses are: a longshot seldom pays, and then pays much.
    """
    if not trades:
        return None
    staked = float(returns.weights.sum())
    cost = 1 + math.fsum(each.order.fee_usd for each in trades) / staked
    if_won = np.array([each.order.contracts for each in trades]) / returns.weights
    if_all_won = float(if_won @ returns.weights) / staked
    payouts = replace(returns, values=if_won * [bool(each.won) for each in trades])
    ends = payouts.skewed_interval(large=if_all_won, most=if_all_won)
    return (ends[0] - cost, ends[1] - cost) if ends else None


def _trades(row: GradedRow, strategy: Strategy, counts: Counter[str]) -> Iterator[Trade | Skip]:
    """Yield the trade, or the reason for none, in each of a row's markets. Doubtful trades are counted."""
    question, forecast, cutoff = row.question, row.forecast, _cutoff(row)
    if question is None:
        yield Skip.NO_ASK
        return
    labels = row.labels[: 1 if _is_one_market(question) else len(row.probabilities)]
    if forecast is None or forecast.status is not Status.OK:
        yield from [Skip.FAILED_FORECAST if forecast else Skip.NO_FORECAST] * len(labels)
        return
    stated, quote = stated_probabilities(forecast, question), _quote_by(cutoff, forecast, row.quote)
    books = _as_one_market(quote.books, row.labels) if _is_one_market(question) else quote.books
    is_stale = bool(cutoff and quote.at and (cutoff - quote.at).total_seconds() > _STALE_S)
    for label, happened in zip(labels, row.happened, strict=False):
        # An outcome that the forecast left out is scored as 1/n, but nobody believes that number.
        if label not in stated:
            yield Skip.NO_FORECAST
            continue
        result = trade(
            PastMarket(stated[label], books.get(label), quote.prices.get(label), happened), strategy
        )
        if isinstance(result, Trade):
            counts.update(assumed=label not in books, stale=is_stale, contaminated=forecast.contaminated)
        yield result


def _cutoff(row: GradedRow) -> datetime | None:
    return (row.forecast and row.forecast.as_of) or row.snapshot_at


def _in_time_order(row: GradedRow) -> tuple[float, str]:
    cutoff = _cutoff(row)
    return cutoff.timestamp() if cutoff else 0, row.id


def _quote_by(cutoff: datetime | None, forecast: Forecast, supplied: Quote | None) -> Quote:
    """Return the prices to trade at: the forecast's own or the dataset's, if dated by the cutoff.

    Order books come before bare midpoints.
    """
    own = Quote(forecast.price, forecast.price_at, books=forecast.books)
    known = [quote for quote in (own, supplied) if quote and quote.at and cutoff and quote.at <= cutoff]
    return max(known, key=lambda quote: (bool(quote.books), bool(quote.prices)), default=Quote({}, None))


def _is_one_market(question: Question) -> bool:
    """Return whether two outcomes are the sides of one market, so that trading both would bet twice.

    That holds for Yes and No, and for any pair on Polymarket. Kalshi has a market for each of two teams.
    """
    if not is_two_way(question):
        return False
    on_polymarket = bool(question.market.polymarket) and not question.market.kalshi
    return on_polymarket or is_yes_no(question.labels)


def _as_one_market(books: Mapping[str, OrderBook], labels: Sequence[str]) -> Mapping[str, OrderBook]:
    """Return the first outcome's book, with any side that it lacks taken from the second outcome's."""
    first, second = labels
    if second not in books:
        return books
    own, other = asks_of(books.get(first, OrderBook())), asks_of(books[second])
    yes, no = own.get(Side.YES, other.get(Side.NO)), own.get(Side.NO, other.get(Side.YES))
    return {first: OrderBook(ask=yes, no_ask=no)}


def _running_profit(trades: Sequence[Trade]) -> tuple[tuple[int, float], ...]:
    totals = list(accumulate((each.profit_usd for each in trades), initial=0.0))
    kept = np.linspace(0, len(trades), min(len(totals), MAX_POINTS)).round().astype(int).tolist()
    return tuple((made, round(totals[made], 2)) for made in kept)
