"""Groups the live forecasts that can be scored into occasions.

Variants that are asked together finish at different moments. Their forecasts of one question within 15
minutes form an occasion, which is dated by the last of them. Comparisons and replays use that date.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import groupby

from foresay.domain.question import Question, Resolution
from foresay.domain.trace import Origin
from foresay.live.history.entries import LiveForecast
from foresay.live.history.store import LiveHistory

OCCASION = timedelta(minutes=15)
OPEN = "the question is still open"
VOID = "the question is void"
LATE = "made after the question closed or its result was known"


@dataclass(frozen=True, slots=True)
class Occasion:
    """The forecasts that the variants made of one question at about the same time, and its result."""

    at: datetime
    entries: list[LiveForecast]
    """One forecast for each variant, latest first."""
    resolution: Resolution

    def with_unique_ids(self, question: Question) -> Question:
        """Return the question with ids that no other question posted under the same id can share."""
        unique = f"{question.id}~{self.entries[0].key}"
        if question.source:
            return replace(question, id=unique)
        alone = question.event_id == question.id
        return replace(question, id=unique, event_id=unique if alone else f"{question.event_id}~posted")


@dataclass(frozen=True, slots=True)
class ResolvedOccasions:
    """The occasions that can be scored, and counts of the forecasts that cannot."""

    occasions: list[Occasion]
    left_out: Counter[tuple[str, str]]
    """The number of forecasts that cannot be scored, by variant and reason."""

    @property
    def variants(self) -> list[str]:
        counted = {entry.forecast.variant for each in self.occasions for entry in each.entries}
        return sorted(counted | {variant for variant, _ in self.left_out})

    def reasons(self, variant: str | None = None) -> Counter[str]:
        """Count the unscored forecasts by reason, for one variant or for all."""
        counts: Counter[str] = Counter()
        for (name, reason), count in self.left_out.items():
            if variant in (None, name):
                counts[reason] += count
        return counts


def resolved_occasions(history: LiveHistory, origin: Origin | None = None) -> ResolvedOccasions:
    """Read the live history as occasions, oldest first. With `origin`, read only forecasts from there."""
    results, left_out = history.results(), Counter[tuple[str, str]]()
    occasions: list[Occasion] = []
    selected = (entry for entry in history.entries() if origin in (None, entry.origin))
    for key, entries in groupby(selected, lambda entry: entry.key):
        resolution, counted = results.get(key), []
        for entry in entries:
            reason = why_unscored(entry, resolution)
            if reason:
                left_out[entry.forecast.variant, reason] += 1
            else:
                counted.append(entry)
        if resolution:
            occasions += _occasions(counted, resolution)
    return ResolvedOccasions(sorted(occasions, key=lambda each: each.at), left_out)


def why_unscored(entry: LiveForecast, resolution: Resolution | None) -> str | None:
    """Say why a forecast cannot be scored, or return None if it can."""
    if resolution is None:
        return OPEN
    if resolution.is_void:
        return VOID
    return None if entry.precedes(resolution) else LATE


def _occasions(oldest_first: list[LiveForecast], resolution: Resolution) -> Iterator[Occasion]:
    """Split one question's forecasts into occasions, where a variant repeats or 15 minutes have passed."""
    once = {(entry.as_of, entry.forecast.variant): entry for entry in oldest_first}
    members: list[LiveForecast] = []
    for entry in reversed(once.values()):
        repeats = any(member.forecast.variant == entry.forecast.variant for member in members)
        if members and (repeats or members[0].as_of - entry.as_of > OCCASION):
            yield Occasion(members[0].as_of, members, resolution)
            members = []
        members.append(entry)
    if members:
        yield Occasion(members[0].as_of, members, resolution)
