"""A data series as its source sent it. It has not yet passed the gate."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import NamedTuple

SHOWN_VALUES = 16
"""How much of a question's history is kept to draw beside its forecast."""


class Point(NamedTuple):
    """One observation of a series."""

    day: date
    value: float
    known_from: datetime
    """The end of its vintage, candle or period. A replay with an earlier cutoff does not see it."""


@dataclass(frozen=True, slots=True)
class Series:
    """The observations of one series, oldest first."""

    name: str
    provider: str
    url: str
    """A page about the series."""
    points: tuple[Point, ...]
    fetched_at: datetime
    revised: bool
    """True if the source rewrites its past, so that an old value may hold later knowledge."""


@dataclass(frozen=True, slots=True)
class PastValues:
    """The history that came with a question, as it was published at one time."""

    name: str
    """Its name for `ctx.series`."""
    days: tuple[date, ...]
    values: tuple[float, ...]
    at: datetime | None
    """When it was published in this form. A replay does not use one whose time is unknown."""

    def last(self, count: int) -> "PastValues":
        """Return only its latest values."""
        return PastValues(self.name, self.days[-count:], self.values[-count:], self.at)
