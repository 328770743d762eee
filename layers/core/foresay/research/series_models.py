"""The statistical models behind series priors. Each is a small function of the level and the two dates.

A model's fields are the constants that a rule in priors.toml sets.
"""

import math
from abc import abstractmethod
from dataclasses import dataclass
from datetime import date
from statistics import NormalDist
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

_YEAR_DAYS = 365.25
# Beyond this average a count's chance hardly moves, and summing its terms would only take time.
_LARGE_COUNT = 200

_Probability = Annotated[float, Field(ge=0, le=1)]
_Positive = Annotated[float, Field(ge=0.001, le=100_000)]
_normal_cdf = NormalDist().cdf


@dataclass(frozen=True, slots=True)
class Period:
    """The day that a question compares with, and the day that it asks about."""

    start: date
    end: date

    @property
    def days(self) -> int:
        return (self.end - self.start).days


class SeriesModel(BaseModel):
    """Gives the chance that a question about a data series resolves Yes."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @abstractmethod
    def chance(self, level: float | None, period: Period | None) -> float | None:
        """Return the probability of Yes, or None if the model needs dates and has none."""


class Constant(SeriesModel):
    """The same chance at every horizon, or another where the level is zero and so ties are common."""

    p: _Probability
    at_zero: _Probability | None = None

    def chance(self, level: float | None, period: Period | None) -> float:
        return self.at_zero if level == 0 and self.at_zero is not None else self.p


class Decay(SeriesModel):
    """A chance that begins at `start`, and closes half of its gap to `limit` in each half-life."""

    start: _Probability
    limit: _Probability
    half_life_days: _Positive

    def chance(self, level: float | None, period: Period | None) -> float | None:
        if not period:
            return None
        return self.limit + (self.start - self.limit) * math.pow(0.5, period.days / self.half_life_days)


class RandomWalk(SeriesModel):
    """The chance that a random walk ends higher. `drift` is a year's mean change over its deviation."""

    drift: float

    def chance(self, level: float | None, period: Period | None) -> float | None:
        return _normal_cdf(self.drift * math.sqrt(period.days / _YEAR_DAYS)) if period else None


class Seasonal(SeriesModel):
    """The chance that one day is higher than another, on an annual cosine curve with daily noise."""

    amplitude: _Positive
    peak_day: int = Field(ge=1, le=366)
    noise: _Positive

    def chance(self, level: float | None, period: Period | None) -> float | None:
        if not period:
            return None
        rise = self._usual(period.end) - self._usual(period.start)
        return _normal_cdf(rise / (self.noise * math.sqrt(2)))

    def _usual(self, day: date) -> float:
        return self.amplitude * math.cos(math.tau * (day.timetuple().tm_yday - self.peak_day) / _YEAR_DAYS)


class Count(SeriesModel):
    """The chance that a negative binomial count exceeds the level, which is its stated average.

    `background` is added to the mean, since something can happen where nothing has. A smaller `dispersion`
    means burstier counts. `no_level` is the answer when no average is known.
    """

    dispersion: _Positive
    background: _Positive
    no_level: _Probability

    def chance(self, level: float | None, period: Period | None) -> float:
        if level is None or level < 0:
            return self.no_level
        level = min(level, _LARGE_COUNT)
        mean = level + self.background
        ratio = mean / (mean + self.dispersion)
        term, at_most = math.pow(1 - ratio, self.dispersion), 0.0
        for count in range(int(level) + 1):
            at_most += term
            term *= ratio * (count + self.dispersion) / (count + 1)
        return 1 - at_most


MODELS: dict[str, type[SeriesModel]] = {
    "constant": Constant,
    "decay": Decay,
    "random_walk": RandomWalk,
    "seasonal": Seasonal,
    "count": Count,
}
