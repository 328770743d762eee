"""How the outcomes of one event constrain each other. Only what is certain is inferred."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from foresay.domain import titles
from foresay.domain.labels import Buckets, buckets_of, ladder_order
from foresay.domain.text import normalize


class ShapeKind(StrEnum):
    ONE_WINS = "one_wins"
    AT_MOST = "at_most"
    LADDER = "ladder"
    INDEPENDENT = "independent"


class Basis(StrEnum):
    FLAG = "flag"
    LABELS = "labels"
    WORDING = "wording"
    NOTHING = "nothing"


@dataclass(frozen=True, slots=True)
class Shape:
    kind: ShapeKind
    basis: Basis
    winners: int = 1
    """The k of "at most k win"."""
    order: tuple[int, ...] = ()
    """A ladder's outcome positions, from the easiest rung to the hardest."""

    def prior(self, count: int) -> list[float]:
        """What to expect of `count` outcomes when only their shape is known."""
        if self.kind is ShapeKind.LADDER:
            rung = {position: step for step, position in enumerate(self.order)}
            return [(count - rung[position]) / (count + 1) for position in range(count)]
        if self.kind is ShapeKind.INDEPENDENT:
            return [0.5] * count
        return [min(1.0, self.winners / count)] * count


_DRAW = re.compile(r"(?:tie|draw)(?: \(.*\))?")
_COMPLEMENTS = ({"yes", "no"}, {"true", "false"}, {"up", "down"}, {"over", "under"}, {"higher", "lower"})
_MIN_FULL_COUNT = 4


def infer_shape(title: str, labels: Sequence[str], exclusive: bool | None = None) -> Shape:
    """`exclusive` is the request's `mutually_exclusive` flag, where it has one."""
    title, names = normalize(title), [normalize(label) for label in labels]
    if len(names) == 1:
        return Shape(ShapeKind.INDEPENDENT, Basis.LABELS)
    # These two follow from the labels by logic, so no flag can overrule them.
    if set(names) in _COMPLEMENTS:
        return Shape(ShapeKind.ONE_WINS, Basis.LABELS)
    if order := ladder_order(names):
        return Shape(ShapeKind.LADDER, Basis.LABELS, order=order)

    if not exclusive and (rungs := titles.filled_in(title, names)) and (order := ladder_order(rungs)):
        return Shape(ShapeKind.LADDER, Basis.LABELS, order=order)
    buckets = buckets_of(names)
    if exclusive:
        return Shape(ShapeKind.AT_MOST if buckets is Buckets.PARTIAL else ShapeKind.ONE_WINS, Basis.FLAG)
    if (places := titles.places(title)) and places > 1:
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
