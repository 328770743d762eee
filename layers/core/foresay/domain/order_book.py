"""The top of one outcome's order book, and the prices that can be read from it."""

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
        """A better estimate than the midpoint, if the book is too wide for that to mean much."""
        if self.bid is None or self.ask is None or self.ask - self.bid < WIDE_SPREAD:
            return None
        return self.last or None
