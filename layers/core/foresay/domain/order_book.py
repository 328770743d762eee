"""The top of one outcome's order book, and the prices that can be read from it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

WIDE_SPREAD = 0.5


@dataclass(frozen=True, slots=True)
class OrderBook:
    """The best bid and ask for Yes, and the last trade, each from 0 to 1. Any of them may be unknown."""

    bid: float | None = None
    ask: float | None = None
    last: float | None = None
    no_ask: float | None = None
    """What it costs to buy No, where the venue states it apart from the bid."""

    @property
    def better_price(self) -> float | None:
        """The last trade, if there was one and the book is too wide for its midpoint to mean much.

        A trade outside the book is stale, so the nearer of the bid and the ask stands for it.
        """
        # A side on which nobody offers anything rules nothing out.
        bid = self.bid if self.bid is not None else 1 - (self.no_ask or 1)
        ask = self.ask or 1
        if not self.last or round(ask - bid, 9) < WIDE_SPREAD:
            return None
        return min(ask, max(bid, self.last))


def best_prices(prices: Mapping[str, float], books: Mapping[str, OrderBook]) -> dict[str, float]:
    """Return prices by label, with a better one in place of the midpoint of any wide order book.

    Where two outcomes are the sides of one book, the side that only mirrors the other moves with it.
    """
    better = {label: book.better_price for label, book in books.items() if label in prices}
    best = {label: better.get(label) or price for label, price in prices.items()}
    if len(prices) == 2 and len(better) == 1 and best != prices and math.isclose(sum(prices.values()), 1):
        (quoted,) = better
        return {label: best[label] if label == quoted else round(1 - best[quoted], 15) for label in best}
    return best
