"""Decides an event's shape, which is how its outcomes constrain each other.

Five sources are believed, in this order: the caller, the logic of the labels, the `mutually_exclusive` flag,
the model, and the title's wording, which is only a guess.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum

from foresay.domain import titles
from foresay.domain.errors import FieldError
from foresay.domain.labels import Buckets, buckets_of, ladder_order
from foresay.domain.text import normalize


class ShapeKind(StrEnum):
    """The rule that outcomes obey: exactly one wins, at most k win, each implies the easier ones, or none."""

    ONE_WINS = "one_wins"
    AT_MOST = "at_most"
    LADDER = "ladder"
    INDEPENDENT = "independent"


class Basis(StrEnum):
    """Who decided a shape, listed from the most believed to the least."""

    CALLER = "caller"
    LABELS = "labels"
    FLAG = "flag"
    MODEL = "model"
    """The model in its reply, or any forecaster in its prediction."""
    WORDING = "wording"
    NOTHING = "nothing"


STATABLE = (ShapeKind.ONE_WINS, ShapeKind.AT_MOST, ShapeKind.INDEPENDENT)
"""The shapes that a caller or a forecaster can state, from the strictest to the loosest."""
_DECIDED_BY = {
    Basis.CALLER: "given by the caller",
    Basis.LABELS: "from the logic of the labels",
    Basis.FLAG: "from the mutually_exclusive flag",
    Basis.MODEL: "stated by the model or forecaster",
    Basis.WORDING: "guessed from the wording",
    Basis.NOTHING: "since nothing says otherwise",
}
_OPPOSITES = ({"yes", "no"}, {"true", "false"}, {"up", "down"}, {"over", "under"}, {"higher", "lower"})


@dataclass(frozen=True, slots=True)
class Shape:
    """The rule that an event's probabilities obey, and who decided it."""

    kind: ShapeKind
    basis: Basis
    winners: int = 1
    """The most outcomes that can come true, when the kind is `at_most`."""
    order: tuple[int, ...] = ()
    """A ladder's outcome positions, from the easiest rung to the hardest."""

    @property
    def guessed(self) -> bool:
        """Whether nobody vouches for this shape, so that it must not move a forecaster's numbers."""
        return self.basis in (Basis.WORDING, Basis.NOTHING)

    @property
    def limits_sum(self) -> bool:
        """Whether the probabilities can sum to no more than `winners`."""
        return self.kind in (ShapeKind.ONE_WINS, ShapeKind.AT_MOST)

    @property
    def open_to_belief(self) -> bool:
        """Whether a forecaster's word can add to this shape. "At most one" leaves open whether none can."""
        return self.guessed or (self.kind is ShapeKind.AT_MOST and self.basis is not Basis.CALLER)

    def is_two_way(self, count: int) -> bool:
        """Return whether a forecast of one of `count` outcomes leaves the rest of 1 to the only other."""
        flagged = (self.kind, self.basis) == (ShapeKind.AT_MOST, Basis.FLAG)
        return count == 2 and (self.kind is ShapeKind.ONE_WINS or flagged)

    def with_belief(self, stated: str | None) -> "Shape":
        """Return the shape that holds once a forecaster has stated its own, or None for no belief."""
        if stated and self.open_to_belief and (self.guessed or stated == ShapeKind.ONE_WINS):
            return Shape(ShapeKind(stated), Basis.MODEL)
        return self

    def prior(self, count: int) -> list[float]:
        """Return the probabilities to give `count` outcomes when only their shape is known."""
        if self.kind is ShapeKind.LADDER:
            rung = {position: step for step, position in enumerate(self.order)}
            return [(count - rung[position]) / (count + 1) for position in range(count)]
        if self.kind is ShapeKind.INDEPENDENT:
            return [0.5] * count
        # A lone outcome that may or may not happen is an even chance, not a certainty.
        shares = max(count, 2) if self.kind is ShapeKind.AT_MOST else count
        return [min(1.0, self.winners / shares)] * count

    def describe(self) -> str:
        """Say what the shape is and who decided it, as in "at_most 1, from the mutually_exclusive flag"."""
        limit = f" {self.winners}" if self.kind is ShapeKind.AT_MOST else ""
        return f"{self.kind}{limit}, {_DECIDED_BY[self.basis]}"


def read_shape(typed: str, field: str = "shape") -> ShapeKind:
    """Read a shape as someone typed it, such as `one_wins`, `At most` or `ONE-WINS`."""
    name = normalize(str(typed)).replace(" ", "_").replace("-", "_")
    if name not in STATABLE:
        raise FieldError(field, f"{typed!r:.80} is not one of {', '.join(STATABLE)}")
    return ShapeKind(name)


def shared_belief(beliefs: Iterable[ShapeKind | None]) -> ShapeKind | None:
    """Return the loosest of several trials' shapes, which all of them fit, or None if one stated none."""
    stated = list(beliefs)
    return None if None in stated else max(filter(None, stated), key=STATABLE.index, default=None)


NO_SHAPE = Shape(ShapeKind.INDEPENDENT, Basis.NOTHING)
_OPPOSITE_SIDES = Shape(ShapeKind.ONE_WINS, Basis.LABELS)


def infer_shape(
    title: str,
    labels: Sequence[str],
    mutually_exclusive: bool | None = None,
    declared: ShapeKind | None = None,
) -> Shape:
    """Return what is known of an event's shape before any forecaster is asked.

    `declared` is the caller's word. `mutually_exclusive` is the request's flag, or None if it has none.
    """
    if declared:
        return Shape(declared, Basis.CALLER)
    title, names = normalize(title), [normalize(label) for label in labels]
    by_labels = _from_labels(title, names, mutually_exclusive)
    if by_labels and not by_labels.guessed:
        return by_labels
    if mutually_exclusive:
        return Shape(ShapeKind.AT_MOST, Basis.FLAG)
    guess = by_labels or _from_wording(title, names)
    # A false flag denies one winner, but not five places.
    if mutually_exclusive is False and guess.winners == 1:
        return Shape(ShapeKind.INDEPENDENT, Basis.FLAG)
    return guess


def inferred_again(stored: Shape, title: str, labels: Sequence[str]) -> Shape:
    """Apply today's rules to a shape that an earlier release may have stored.

    Only what the caller and the flag said is kept from it.
    """
    if stored.basis is Basis.CALLER or not labels:
        return stored
    if labels == ("Yes", "No"):
        return _OPPOSITE_SIDES  # Most questions are these, and their titles need not be read.
    return infer_shape(title, labels, stored.limits_sum if stored.basis is Basis.FLAG else None)


def _from_labels(title: str, names: list[str], mutually_exclusive: bool | None) -> Shape | None:
    if len(names) == 1:
        return Shape(ShapeKind.INDEPENDENT, Basis.LABELS)
    if len(names) == 2 and set(names) in _OPPOSITES:
        return _OPPOSITE_SIDES
    order = ladder_order(names)
    if not order and not mutually_exclusive:
        order = ladder_order(titles.filled_in(title, names))
    if order:
        return Shape(ShapeKind.LADDER, Basis.LABELS, order=order)
    buckets = buckets_of(names)
    # The ranges in "Which age groups will she win?" are not values of one number.
    if buckets in (Buckets.COMPLETE, Buckets.PARTIAL) and not titles.asks_in_the_plural(title):
        is_doubtful = not mutually_exclusive and titles.may_ask_for_several_ranges(title)
        kind = ShapeKind.ONE_WINS if buckets is Buckets.COMPLETE else ShapeKind.AT_MOST
        return Shape(kind, Basis.WORDING if is_doubtful else Basis.LABELS)
    return None


def _from_wording(title: str, names: list[str]) -> Shape:
    places = titles.places(title)
    if 1 < places < len(names):
        return Shape(ShapeKind.AT_MOST, Basis.WORDING, winners=places)
    if places <= 1 and not titles.allows_several(title):
        if titles.is_fixture(title, names) or titles.asks_for_the_winner(title):
            return Shape(ShapeKind.ONE_WINS, Basis.WORDING)
        asks_for_one = titles.asks_for_one_value if buckets_of(names) else titles.asks_for_one_place
        if asks_for_one(title):
            return Shape(ShapeKind.AT_MOST, Basis.WORDING)
    return NO_SHAPE
