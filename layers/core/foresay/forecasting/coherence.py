"""Adjusts probabilities to fit an event's shape, for example so that they sum to 1 when one outcome wins.

The adjustment is a projection onto a convex set that holds the true result, so it cannot worsen the Brier
score if the shape is right. A guessed shape may be wrong, so nothing is projected onto it.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

from foresay.domain.shape import Shape, ShapeKind

MAX_TRIM = 0.05
"""The most that a guessed shape may take off any one price."""
RULES_OUT_EVERYTHING = "gave 0 to every outcome, though one of them must happen"
_TOLERANCE = 1e-12


def project(values: Sequence[float], shape: Shape) -> list[float]:
    """Return the nearest probabilities, by least squares, that fit the shape.

    If exactly one outcome wins, [0.7, 0.5] becomes [0.6, 0.4]. A guessed shape changes nothing.
    """
    if shape.guessed:
        return list(values)
    if shape.kind is ShapeKind.LADDER:
        by_position = dict(zip(shape.order, _non_increasing([values[at] for at in shape.order]), strict=True))
        return [by_position[at] for at in range(len(values))]
    excess = sum(values) - shape.winners
    if shape.kind is ShapeKind.INDEPENDENT or abs(excess) < _TOLERANCE:
        return list(values)
    must_shift = excess > 0 or shape.kind is ShapeKind.ONE_WINS
    return _shifted_to(shape.winners, values) if must_shift else list(values)


def rules_out_everything(values: Sequence[float], shape: Shape) -> bool:
    """Return whether the numbers deny every result. Projecting them would invent an even spread."""
    return shape.kind is ShapeKind.ONE_WINS and not shape.guessed and not any(values)


def fit_prices(prices: Mapping[int, float], count: int, shape: Shape) -> dict[int, float]:
    """Fit prices, keyed by position, to the shape of `count` outcomes, leaving room for any that have none.

    A guessed shape only trims overround: [0.56, 0.48] becomes [0.54, 0.46], but [0.9, 0.8] stays.
    """
    if not prices:
        return {}
    positions = [at for at in shape.order if at in prices] or list(prices)
    values = [prices[at] for at in positions]
    if shape.guessed:
        fitted = _without_overround(values, shape)
    else:
        leave_room = shape.kind is ShapeKind.ONE_WINS and len(prices) < count
        kind = ShapeKind.AT_MOST if leave_room else shape.kind
        fitted = project(values, replace(shape, kind=kind, order=tuple(range(len(values)))))
    return dict(zip(positions, fitted, strict=True))


def fill_missing(known: Mapping[int, float], expected: Sequence[float], shape: Shape) -> list[float]:
    """Complete a partial forecast by sharing what probability remains in proportion to `expected`.

    Where the winner may be unlisted, no outcome gets more than `expected`. In a ladder, the missing rungs are
    interpolated between the known ones instead.
    """
    rest = {at: value for at, value in enumerate(expected) if at not in known}
    room = shape.winners - sum(known.values())
    guess_is_wrong = shape.guessed and room < -MAX_TRIM * len(known)
    if known and shape.kind is ShapeKind.LADDER:
        rest = _between_rungs(known, shape.order)
    elif shape.limits_sum and any(rest.values()) and not guess_is_wrong:
        scale = max(0.0, room) / sum(rest.values())
        if shape.kind is ShapeKind.AT_MOST or (shape.guessed and known):
            scale = min(1.0, scale)
        rest = {at: min(1.0, value * scale) for at, value in rest.items()}
    return [known[at] if at in known else rest[at] for at in range(len(expected))]


def apply_floor(values: Sequence[float], floor: float | str, shape: Shape) -> list[float]:
    """Raise every probability to at least `floor`. Where the shape limits the sum, the others give way.

    The `longshot` floor is 0.5 divided by the number of outcomes, kept between 0.05 and 0.10. It is a
    published method that does not renormalise, so under it only the other side of a two-way event gives way.
    """
    count, longshot = len(values), isinstance(floor, str)
    least = min(0.10, max(0.05, 0.5 / count)) if isinstance(floor, str) else floor
    raised = [max(least, value) for value in values]
    two_way = count == 2 and math.isclose(sum(values), 1)
    keeps_sum = shape.limits_sum and (two_way or not shape.guessed) and (count == 2 or not longshot)
    spare = shape.winners - count * least
    if not keeps_sum or spare < 0 or raised == list(values) or sum(raised) <= shape.winners:
        return raised
    return [least + value for value in _shifted_to(spare, [value - least for value in raised])]


def _without_overround(prices: Sequence[float], shape: Shape) -> list[float]:
    """Lower prices to the sum that the shape allows, unless that takes more than `MAX_TRIM` off any."""
    if not shape.limits_sum or sum(prices) <= shape.winners + _TOLERANCE:
        return list(prices)
    trimmed = _shifted_to(shape.winners, prices)
    return trimmed if max(prices) - max(trimmed) <= MAX_TRIM + _TOLERANCE else list(prices)


def _shifted_to(total: float, values: Sequence[float]) -> list[float]:
    """Move every value by the same amount, stopping at 0, until they sum to `total`."""
    shift, running = max(values), 0.0
    for count, value in enumerate(sorted(values, reverse=True), 1):
        running += value
        if value > (running - total) / count:
            shift = (running - total) / count
    return [min(1.0, max(0.0, value - shift)) for value in values]


def _non_increasing(values: Sequence[float]) -> list[float]:
    """Return the nearest sequence that never rises, by the pool-adjacent-violators algorithm."""
    blocks: list[tuple[float, int]] = []
    for value in values:
        mean, size = value, 1
        while blocks and blocks[-1][0] < mean:
            earlier, earlier_size = blocks.pop()
            mean, size = (earlier * earlier_size + mean * size) / (earlier_size + size), earlier_size + size
        blocks.append((mean, size))
    return [mean for mean, size in blocks for _ in range(size)]


def _between_rungs(known: Mapping[int, float], order: Sequence[int]) -> dict[int, float]:
    """Interpolate a ladder's missing rungs, from 1 before the easiest to 0 after the hardest."""
    known_rungs = [(step, known[at]) for step, at in enumerate(order) if at in known]
    anchors = [(-1, 1.0), *known_rungs, (len(order), 0.0)]
    return {
        order[step]: above + (below - above) * (step - start) / (end - start)
        for (start, above), (end, below) in pairwise(anchors)
        for step in range(start + 1, end)
    }
