"""Sizes the room that a forecast needs under a cap, from its variant's recent forecasts."""

import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from foresay.llm.calls import thinking_tokens
from foresay.llm.models import Model
from foresay.research.dry_run import DryRun
from foresay.runtime.admission import Need
from foresay.runtime.meter import Meter

_RECENT = 20
# A user's forecaster that has not yet finished is taken to reserve this many tokens.
_GUESSED_READ, _GUESSED_ANSWER = 12_000, 1500


@dataclass
class Rooms:
    """Remembers how much room each variant's latest forecasts took in this process."""

    _recent: dict[str, deque[Need]] = field(default_factory=dict)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def need(self, variant_hash: str, first: Callable[[], Need | None]) -> Need:
        """Return the room for a variant's next forecast. `first` sizes one where none is remembered."""
        if variant_hash not in self._recent:
            sized = first()
            if sized:
                self._remember(variant_hash, sized)
        with self._lock:
            recent = list(self._recent.get(variant_hash) or [Need()])
        return Need(
            max(each.usual for each in recent),
            min(each.least for each in recent),
            all(each.lone for each in recent),
        )

    def add(self, variant_hash: str, meter: Meter) -> None:
        """Remember the room that a finished forecast took, if it paid for more than one thing."""
        paid = [part for part in meter.parts if part.charges]
        if len(paid) > 1:
            room = meter.micros + max(part.spare for part in paid)
            self._remember(variant_hash, Need(room, room))

    def _remember(self, variant_hash: str, need: Need) -> None:
        with self._lock:
            self._recent.setdefault(variant_hash, deque(maxlen=_RECENT)).append(need)


def need_of(dry: DryRun) -> Need | None:
    """Return the room for a forecast like a dry run's, or None if that one bought nothing."""
    if len(dry.purchases) < 2:
        return Need(dry.room, lone=True) if dry.purchases else None
    # It may start with room for the calls that it is sure to make, if their prompts turn out short.
    *earlier, last = [each for each in dry.purchases if each.chance == 1] or dry.purchases
    return Need(dry.room, sum(each.typical for each in earlier) + (last.typical + last.worst) // 2)


def guessed_need(model: Model, effort: str) -> Need:
    """Return the room for a forecaster of which nothing is known. It is never refused for lack of room."""
    return Need(model.cost(_GUESSED_READ, _GUESSED_ANSWER + thinking_tokens(model, effort)))
