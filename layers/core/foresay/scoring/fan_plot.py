"""Lays out a fan chart in the coordinates of its SVG."""

from collections.abc import Iterable
from dataclasses import dataclass

from foresay.domain.scale import as_moment
from foresay.scoring.numbers import Fan

_LEFT, _RIGHT, _TOP, _BOTTOM = 90, 450, 10, 205
_LONE_HALF_WIDTH = 14


@dataclass(frozen=True, slots=True)
class FanPlot:
    """The shapes of a fan, as SVG's lists of points, and its labels with their positions."""

    outer: str
    inner: str
    median: str
    history: str
    results: list[tuple[float, float, str]]
    ticks: list[tuple[float, str]]
    days: list[tuple[float, str, str]]


def fan_plot(fan: Fan) -> FanPlot:
    """Lay out a fan. A single horizon is drawn as a box."""
    points = fan.points
    last_seen = fan.history[-1][0] if fan.history else 0
    # A question with no date is drawn a week after its history.
    times = [point.at or (last_seen and last_seen + 7 * 86_400) for point in points]
    first, last = min([*times, *(at for at, _ in fan.history)]), max([*times, last_seen])
    results = [
        (at, point.result) for at, point in zip(times, points, strict=True) if point.result is not None
    ]
    values = [value for point in points for value in point.values] + [v for _, v in (*fan.history, *results)]
    low, high = min(values), max(values)

    def x(at: float) -> float:
        share = (at - first) / (last - first) if last > first else 0.5
        return round(_LEFT + (_RIGHT - _LONE_HALF_WIDTH - _LEFT) * share, 1)

    def y(value: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * ((value - low) / (high - low) if high > low else 0.5), 1)

    def line(level: int) -> list[tuple[float, float]]:
        shifts = (-_LONE_HALF_WIDTH, _LONE_HALF_WIDTH) if len(points) == 1 else (0,)
        pairs = zip(times, points, strict=True)
        return [(x(at) + shift, y(point.values[level])) for at, point in pairs for shift in shifts]

    ends = ((first, "start"), (last, "end")) if last > first else ()
    return FanPlot(
        outer=_listed([*line(0), *reversed(line(4))]),
        inner=_listed([*line(1), *reversed(line(3))]),
        median=_listed(line(2)),
        history=_listed((x(at), y(value)) for at, value in fan.history),
        results=[(x(at), y(value), fan.scale.shown(value)) for at, value in results],
        ticks=[(y(value), fan.scale.shown(value, digits=3)) for value in (low, (low + high) / 2, high)],
        days=[(x(at), anchor, str(as_moment(at).date())) for at, anchor in ends],
    )


def _listed(points: Iterable[tuple[float, float]]) -> str:
    return " ".join(f"{x:g},{y:g}" for x, y in points)
