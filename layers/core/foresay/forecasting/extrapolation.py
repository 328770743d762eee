"""Forecasts a series from its own history, with no model and no key.

It is exponential smoothing with a damped trend, on a log scale where no value is negative. Once there is a
year of history, the change over the same weeks of earlier years counts too, as far as it has helped so far.
The spread is that of the method's own recent errors at the same distance.
"""

import math
from collections.abc import Mapping
from datetime import date

import numpy as np
from numpy.typing import NDArray

from foresay.domain.distribution import LEVELS, Distribution, log_odds

Floats = NDArray[np.float64]

_LEVEL_GAIN, _TREND_GAIN, _DAMPING = 0.7, 0.4, 0.7
_VALUES_FOR_HALF_A_TREND = 5
_SEASON_WEIGHT, _SEASON_WEIGHT_IS_WORTH = 0.7, 26
_MEMORY = 0.97
# The spread of one step, as a share of the level, that stands in while there are only a few values.
_FIRST_SPREAD, _FIRST_SPREAD_FADES = 0.25, 0.9
_ONE_STEP_IS_WORTH = 6
# Past errors are measured on revised figures, and so are too small.
_WIDENING = 1.1
_OFFSET_SHARE = 0.03
_MOST_STEPS = 2200
_LOGISTIC = np.array([log_odds(level) for level in LEVELS]) * math.sqrt(3) / math.pi


def extrapolate(history: Mapping[str, float], target: date | None) -> Distribution:
    """Return the belief about a series' value on a day, or at its next step. `history` is by ISO date."""
    days = np.array(list(history), dtype="datetime64[D]").astype(float)
    gaps = np.sort(np.diff(days))
    spacing = float(gaps[len(gaps) // 2]) if len(gaps) else 7.0
    count = min(round((days[-1] - days[0]) / spacing) + 1, _MOST_STEPS)
    values = np.interp(days[-1] - spacing * np.arange(count)[::-1], days, list(history.values()))
    ahead = max(1, round(((target - date(1970, 1, 1)).days - days[-1]) / spacing)) if target else 1
    year = round(365.25 / spacing)
    size = float(np.abs(values[-max(year, 1) :]).mean()) or 1.0
    on_log_scale = values.min() >= 0
    offset = _OFFSET_SHARE * size
    centre, spread = _forecast(np.log(values + offset) if on_log_scale else values / size, ahead, year)
    curve = centre + spread * _LOGISTIC
    quantiles = np.maximum(np.exp(np.minimum(curve, 200)) - offset, 0) if on_log_scale else curve * size
    return Distribution(dict(zip(LEVELS, quantiles.tolist(), strict=True)))


def _forecast(series: Floats, ahead: int, year: int) -> tuple[float, float]:
    """Return the centre and the standard deviation of the value `ahead` steps after the last."""
    levels, trends = _smoothed(series)
    reach = _DAMPING * (1 - _DAMPING**ahead) / (1 - _DAMPING)
    centres = _with_seasons(series, levels, trends * reach, ahead, year)
    first_weight = _ONE_STEP_IS_WORTH * _FIRST_SPREAD_FADES ** len(series)
    one_step = _recent_variance(
        series[1:] - (levels + trends * _DAMPING)[:-1], _FIRST_SPREAD**2, first_weight
    )
    variance = _recent_variance(series[ahead:] - centres[:-ahead], one_step * ahead**1.2, _ONE_STEP_IS_WORTH)
    return float(centres[-1]), _WIDENING * math.sqrt(variance)


def _smoothed(series: Floats) -> tuple[Floats, Floats]:
    """Return the level and the trend after each value. A trend that rests on few values is shrunk."""
    levels, trends = [float(series[0])], [0.0]
    for value in series[1:].tolist():
        level, trend = levels[-1], _DAMPING * trends[-1]
        levels.append(level + trend + _LEVEL_GAIN * (value - level - trend))
        trends.append(trend + _TREND_GAIN * (levels[-1] - level - trend))
    seen = np.arange(len(series))
    return np.array(levels), np.array(trends) * seen / (seen + _VALUES_FOR_HALF_A_TREND)


def _with_seasons(series: Floats, levels: Floats, changes: Floats, ahead: int, year: int) -> Floats:
    """Return the forecast from each step, with its change drawn toward that of earlier years."""
    count = len(series)
    if year < 4 or count <= year or ahead > year:
        return levels + changes
    padded = np.concatenate([series[:1], series, series[-1:]])
    smooth = (padded[:-2] + series + padded[2:]) / 3 if year > 12 else series
    totals, years = np.zeros(count), np.zeros(count)
    for back in range(year, count, year):
        totals[back:] += smooth[ahead : count - back + ahead] - smooth[: count - back]
        years[back:] += 1
    pull = np.where(years > 0, totals / np.maximum(years, 1) - changes, 0)
    tried, missed = pull[:-ahead], series[ahead:] - (levels + changes)[:-ahead]
    trust = _SEASON_WEIGHT_IS_WORTH * year / 52 * float(np.mean(pull[year:] ** 2)) + 1e-12
    weight = (tried @ missed + trust * _SEASON_WEIGHT) / (tried @ tried + trust)
    centres: Floats = levels + changes + min(1.0, max(0.0, weight)) * pull
    return centres


def _recent_variance(errors: Floats, expected: float, worth: float) -> float:
    """Return the mean square of errors, the latest counting most, with `expected` counted `worth` times."""
    weights = _MEMORY ** np.arange(len(errors))[::-1]
    return float((weights @ errors**2 + worth * expected) / (weights.sum() + worth))
