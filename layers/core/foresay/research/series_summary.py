"""The short account of a series that a model reads in place of all its observations."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from datetime import date, timedelta
from itertools import pairwise
from statistics import fmean, median

from foresay.domain.series import Point

_LAST_VALUES = 8
_EARLIER_YEARS = 5
_SEASON_DAYS = 7
_MAX_HORIZONS = 12
_YEAR = timedelta(days=365.25)


def summarize(points: Sequence[Point], start: date, horizons: Sequence[date]) -> str:
    """Describe a series' last values and, for each horizon, its season and how often it rose over that long.

    `start` is the day from which the horizons are counted.
    """
    projected = [point for point in points if point.day > point.known_from.date()]
    if not projected:
        return _history(points, start, horizons)
    observed = points[: -len(projected)]
    first = _listed(projected[:_LAST_VALUES])
    ahead = f"Its source projects {len(projected):,} later values. The first are: {first}."
    return f"{_history(observed, start, horizons)}\n{ahead}" if observed else ahead


def _listed(points: Sequence[Point]) -> str:
    return "; ".join(f"{point.day}: {_figure(point.value)}" for point in points)


def _history(points: Sequence[Point], start: date, horizons: Sequence[date]) -> str:
    last = _listed(points[-_LAST_VALUES:])
    lines = [
        f"There are {len(points):,} values from {points[0].day} on. The last are: {last}.",
        f"Today's season ({start}): {_season(points, start)}",
    ]
    for day in [day for day in horizons if day > start][:_MAX_HORIZONS]:
        span = day - start
        # A horizon of whole years falls in today's season, which is already given.
        years = span / _YEAR
        is_this_season = years > 0.5 and abs(years - round(years)) * _YEAR.days <= _SEASON_DAYS
        season = "" if is_this_season else f" Its season: {_season(points, day)}"
        lines.append(f"For {day}, {span.days:,} days ahead: {_rises(points, span)}{season}")
    return "\n".join(lines)


def _rises(points: Sequence[Point], span: timedelta) -> str:
    """Say how often the series was higher, or the same, one `span` after an observation."""
    days = [point.day for point in points]
    changes = [
        points[bisect_right(days, point.day + span) - 1].value - point.value
        for point in points
        if span <= days[-1] - point.day
    ]
    # With less, every span overlaps every other, and the share would rest on one stretch of history.
    if days[-1] - days[0] < 2 * span:
        return "the history is too short to say how often it rises over that long."
    rose, same = fmean(change > 0 for change in changes), fmean(change == 0 for change in changes)
    return (
        f"over that long it rose {rose:.0%} of the time and was unchanged {same:.0%}"
        f" ({len(changes):,} spans, which may overlap)."
    )


def _season(points: Sequence[Point], day: date) -> str:
    """Give the mean value around the same day of the year, in each of the last years that have one."""
    days = [point.day for point in points]
    spacing = median([(later - earlier).days for earlier, later in pairwise(days)] or [0])
    reach = timedelta(days=max(_SEASON_DAYS, spacing // 2 + 1))
    means = []
    for years in range(1, day.year - days[0].year + 1):
        then = day - years * _YEAR
        near = points[bisect_left(days, then - reach) : bisect_right(days, then + reach)]
        if near:
            means.append(f"{then.year}: {_figure(fmean(point.value for point in near))}")
    if not means:
        return "no earlier year is on record."
    return f"the mean within {reach.days} days of that date was {'; '.join(means[:_EARLIER_YEARS])}."


def _figure(value: float) -> str:
    return f"{value:.0f}" if 1e6 <= abs(value) < 1e15 else f"{value:.6g}"
