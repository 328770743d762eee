"""Infers an event's shape, which is how its outcomes constrain each other.

Outcomes are taken as independent unless the flag, the labels or the title clearly say otherwise.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from foresay.domain import titles
from foresay.domain.errors import InputError
from foresay.domain.labels import Buckets, buckets_of, ladder_order
from foresay.domain.text import normalize


class ShapeKind(StrEnum):
    """The rule that outcomes obey: exactly one wins, at most k win, each implies the easier ones, or none."""

    ONE_WINS = "one_wins"
    AT_MOST = "at_most"
    LADDER = "ladder"
    INDEPENDENT = "independent"


class Basis(StrEnum):
    """What a shape was inferred from: the request's flag, the labels, the title's wording, or nothing."""

    CALLER = "caller"
    FLAG = "flag"
    LABELS = "labels"
    WORDING = "wording"
    NOTHING = "nothing"


@dataclass(frozen=True, slots=True)
class Shape:
    """The rule that an event's probabilities must obey, and what it was inferred from."""

    kind: ShapeKind
    basis: Basis
    winners: int = 1
    """The most outcomes that can come true, when the kind is `at_most`."""
    order: tuple[int, ...] = ()
    """A ladder's outcome positions, from the easiest rung to the hardest."""

    def prior(self, count: int) -> list[float]:
        """Return the probabilities to give `count` outcomes when only their shape is known."""
        if self.kind is ShapeKind.LADDER:
            rung = {position: step for step, position in enumerate(self.order)}
            return [(count - rung[position]) / (count + 1) for position in range(count)]
        if self.kind is ShapeKind.INDEPENDENT:
            return [0.5] * count
        return [min(1.0, self.winners / count)] * count


_DRAW = re.compile(r"(?:tie|draw)(?: \(.*\))?")
_COMPLEMENTS = ({"yes", "no"}, {"true", "false"}, {"up", "down"}, {"over", "under"}, {"higher", "lower"})
_MIN_FULL_COUNT = 4


STATABLE = (ShapeKind.ONE_WINS, ShapeKind.AT_MOST, ShapeKind.INDEPENDENT)
"""The shapes that a caller or a forecaster can state. A ladder is known from its labels alone."""


def read_shape(typed: str, field: str = "shape") -> ShapeKind:
    """Read a shape as someone typed it, such as `one_wins`, `At most` or `ONE-WINS`."""
    name = re.sub(r"[ -]", "_", normalize(str(typed)))
    if name not in STATABLE:
        raise InputError(f"{field}: {typed!r:.80} is not one of {', '.join(STATABLE)}", field=field)
    return ShapeKind(name)


def infer_shape(
    title: str,
    labels: Sequence[str],
    mutually_exclusive: bool | None = None,
    declared: ShapeKind | None = None,
    exclusive: bool | None = None,
) -> Shape:
    """Infer an event's shape from its title and outcome labels.

    `exclusive` is the request's `mutually_exclusive` flag, or None if it has none.
    """
    if declared:
        return Shape(declared, Basis.CALLER)
    exclusive = exclusive or mutually_exclusive
    title, names = normalize(title), [normalize(label) for label in labels]
    if len(names) == 1:
        return Shape(ShapeKind.INDEPENDENT, Basis.LABELS)
    # Opposite labels and ladders are certain from the labels alone, so the flag cannot overrule them.
    if set(names) in _COMPLEMENTS:
        return Shape(ShapeKind.ONE_WINS, Basis.LABELS)
    order = ladder_order(names)
    if not order and not exclusive:
        order = ladder_order(titles.filled_in(title, names))
    if order:
        return Shape(ShapeKind.LADDER, Basis.LABELS, order=order)

    buckets = buckets_of(names)
    if exclusive:
        return Shape(ShapeKind.AT_MOST if buckets is Buckets.PARTIAL else ShapeKind.ONE_WINS, Basis.FLAG)
    places = titles.places(title)
    if places and places > 1:
        if places < len(names) and titles.limits_places(title):
            return Shape(ShapeKind.AT_MOST, Basis.WORDING, winners=places)
    elif exclusive is None:
        return _from_wording(title, names, buckets)
    return Shape(ShapeKind.INDEPENDENT, Basis.NOTHING if exclusive is None else Basis.FLAG)


def _from_wording(title: str, names: list[str], buckets: Buckets | None) -> Shape:
    if buckets is Buckets.COMPLETE or (len(names) == 3 and any(map(_DRAW.fullmatch, names))):
        return Shape(ShapeKind.ONE_WINS, Basis.LABELS)
    if buckets is Buckets.PARTIAL and titles.asks_for_one_value(title):
        whole_count = len(names) >= _MIN_FULL_COUNT and set(names) == {str(n) for n in range(len(names))}
        return Shape(ShapeKind.ONE_WINS if whole_count else ShapeKind.AT_MOST, Basis.WORDING)
    if not titles.allows_several(title):
        if titles.asks_for_the_winner(title, names):
            return Shape(ShapeKind.ONE_WINS, Basis.WORDING)
        if not buckets and titles.asks_for_one_place(title):
            return Shape(ShapeKind.AT_MOST, Basis.WORDING)
    return Shape(ShapeKind.INDEPENDENT, Basis.NOTHING)
