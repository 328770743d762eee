"""Adjusts probabilities to fit an event's shape, for example so that they sum to 1 when one outcome wins.

The adjustment is a projection onto a convex set that holds the true result, so it cannot worsen the Brier
score if the shape is right.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

from foresay.domain.question import Question
from foresay.domain.shape import Basis, Shape, ShapeKind

# Prices for a whole field that sum to less than this say that the winner may be unlisted.
_OPEN_FIELD_TOTAL = 0.75
_FAVOURITE, _MAX_EXCESS = 0.6, 0.45
_TOLERANCE = 1e-12


def shape_given(question: Question, prices: Mapping[str, float]) -> Shape:
    """Return the question's shape, loosened if it was guessed from the wording and the prices contradict it.

    Two outcomes priced at 0.9 and 0.8 cannot be rivals for one win, so they become independent. Three or more
    prices that sum to under 0.75 suggest an unlisted winner, so "one wins" becomes "at most one wins".
    """
    shape = question.shape
    if shape.basis is not Basis.WORDING:
        return shape
    # Thin books put many longshots at a few cents, so only the favourites are summed.
    ranked = enumerate(sorted(prices.values(), reverse=True))
    favourites_total = sum(p for place, p in ranked if place <= shape.winners or p > _FAVOURITE)
    if favourites_total > shape.winners + _MAX_EXCESS:
        return Shape(ShapeKind.INDEPENDENT, Basis.NOTHING)
    if len(prices) == len(question.labels) > 2 and sum(prices.values()) < _OPEN_FIELD_TOTAL:
        return replace(shape, kind=ShapeKind.AT_MOST)
    return shape


def project(values: Sequence[float], shape: Shape) -> list[float]:
    """Return the nearest probabilities, by least squares, that fit the shape.

    If exactly one outcome wins, [0.7, 0.5] becomes [0.6, 0.4].
    """
    if shape.kind is ShapeKind.LADDER:
        by_position = dict(zip(shape.order, _non_increasing([values[at] for at in shape.order]), strict=True))
        return [by_position[at] for at in range(len(values))]
    excess = sum(values) - shape.winners
    if shape.kind is ShapeKind.INDEPENDENT or abs(excess) < _TOLERANCE:
        return list(values)
    must_shift = excess > 0 or shape.kind is ShapeKind.ONE_WINS
    return _shifted_to(shape.winners, values) if must_shift else list(values)


def project_known(known: Mapping[int, float], shape: Shape) -> dict[int, float]:
    """Fit the probabilities of only some outcomes, keyed by position, leaving room for the others."""
    positions = [at for at in shape.order if at in known] or list(known)
    kind = ShapeKind.AT_MOST if shape.kind is ShapeKind.ONE_WINS else shape.kind
    part = replace(shape, kind=kind, order=tuple(range(len(positions))))
    return dict(zip(positions, project([known[at] for at in positions], part), strict=True))


def fill_missing(known: Mapping[int, float], expected: Sequence[float], shape: Shape) -> list[float]:
    """Complete a partial forecast by sharing what probability remains in proportion to `expected`.

    In a ladder, the missing rungs are interpolated between the known ones instead.
    """
    if not known:
        return list(expected)
    rest = {at: value for at, value in enumerate(expected) if at not in known}
    if shape.kind is ShapeKind.LADDER:
        rest = _between_rungs(known, shape.order)
    elif shape.kind is not ShapeKind.INDEPENDENT and any(rest.values()):
        scale = max(0.0, shape.winners - sum(known.values())) / sum(rest.values())
        scale = scale if shape.kind is ShapeKind.ONE_WINS else min(1.0, scale)
        rest = {at: min(1.0, value * scale) for at, value in rest.items()}
    return [known[at] if at in known else rest[at] for at in range(len(expected))]


def apply_floor(values: Sequence[float], floor: float | str, shape: Shape) -> list[float]:
    """Raise every probability to at least `floor`, without renormalising.

    The `longshot` floor is 0.5 divided by the number of outcomes, kept between 0.05 and 0.10. The two sides
    of a two-way event still sum to 1.
    """
    least = min(0.10, max(0.05, 0.5 / len(values))) if isinstance(floor, str) else floor
    most = 1 - least if len(values) == 2 and shape.kind is ShapeKind.ONE_WINS else 1.0
    return [min(most, max(least, value)) for value in values]


def _shifted_to(total: float, values: Sequence[float]) -> list[float]:
    """Move every value by the same amount, stopping at 0, until they sum to `total`."""
    shift = running = 0.0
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
