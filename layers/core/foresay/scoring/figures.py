"""Format numbers, counts and times for pages and messages, and lay out the axes of charts."""

import math
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from urllib.parse import quote

from foresay.domain.text import well_formed
from foresay.domain.times import as_utc

UNKNOWN = "–"
HEAT_EDGES = (0.02, 0.08, 0.18, 0.25, 0.5)
"""The Brier scores at which the grid's colour changes. The hue turns at 0.25, the score of saying 50%."""


def number(value: float | None, places: int = 4) -> str:
    """Format a number with a true minus sign, or a dash for None."""
    return UNKNOWN if value is None else f"{value:z.{places}f}".replace("-", "−")


def signed(value: float | None, places: int = 4) -> str:
    """Format a number with its sign, such as +0.0123. Zero has no sign."""
    return ("+" if value and round(value, places) > 0 else "") + number(value, places)


def span(interval: tuple[float, float] | None, sign: bool = False) -> str:
    """Format an interval as "low to high", or a dash for None."""
    return UNKNOWN if interval is None else " to ".join(map(signed if sign else number, interval))


def percent(share: float | None, places: int = 0) -> str:
    """Format a share from 0 to 1 as a percentage, or a dash for None."""
    if share is None:
        return UNKNOWN
    # 99.7% must not read as certainty.
    while 0 < share < 1 and round(share * 100, places) in (0, 100):
        if places >= 2:
            return "<0.01%" if share < 0.5 else ">99.99%"
        places += 1
    return f"{number(share * 100, places)}%"


def thousands(count: int) -> str:
    """Format a count with thousands separators."""
    return f"{count:,}"


def counted(count: int, noun: str) -> str:
    """Format a count with its noun, such as "1 event" or "1,200 events"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def usd(amount: float | None) -> str:
    """Format dollars, with four decimal places for amounts under ten cents."""
    if amount is None:
        return "unknown"
    if amount < 0:
        return f"−{usd(-amount)}"
    return f"${amount:.4f}" if 0 < amount < 0.1 else f"${amount:,.2f}"


def age(hours: float) -> str:
    """Format a number of hours as minutes, hours or days, whichever reads best."""
    if hours < 1:
        return f"{hours * 60:.0f} min"
    return f"{hours:.0f} h" if hours < 48 else f"{hours / 24:.0f} days"


def moment(at: datetime) -> str:
    """Format a time in UTC, to the minute."""
    return f"{as_utc(at):%Y-%m-%d %H:%M} UTC"


def words(code: str) -> str:
    """Turn a code such as `single_binary` into words."""
    return code.replace("_", " ")


def segment(text: str) -> str:
    """Escape text as one segment of a URL, so that it cannot change the path or start a query."""
    return quote(well_formed(text), safe="")


def heat(brier: float) -> int:
    """Return the grid's colour for a Brier score, from 0 (best) to 5 (worst)."""
    return bisect_left(HEAT_EDGES, round(brier, 9))


FILTERS = (age, counted, heat, moment, number, percent, segment, signed, span, thousands, usd, words)
"""The functions that templates may use as filters, under the same names."""


@dataclass(frozen=True, slots=True)
class Axis:
    """A chart's axis: its ticks, and the number of decimal places in their labels."""

    ticks: tuple[float, ...]
    places: int

    def at(self, value: float) -> str:
        """Return a value's position as a percentage, so that a chart stretches while its text does not."""
        return f"{(value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]) * 100:.2f}%"


def axis(values: Iterable[float | tuple[float, float] | None]) -> Axis:
    """Return an axis with round ticks that covers zero and every value or interval given."""
    ends = [0.0]
    for value in filter(None, values):
        ends.extend(value if isinstance(value, tuple) else [value])
    low, high = min(ends), max(ends)
    high = max(high, low + 0.001)
    exponent = math.floor(math.log10((high - low) / 4))
    round_steps = [factor * 10.0**exponent for factor in (1, 2, 5, 10)]
    step = next(size for size in round_steps if size * 4.001 >= high - low)
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    places = max(0, -math.floor(math.log10(step) + 1e-9))
    return Axis(tuple(tick * step for tick in range(first, last + 1)), places)
