"""The live forecasts that count, gathered into rounds.

Variants asked together finish their research at different instants. A round is those forecasts, one a
variant, dated by the last of them: the snapshot on which variants are paired and later replayed.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import groupby

from foresay.domain.question import Question, Resolution, Result
from foresay.domain.trace import Origin
from foresay.live.history.entries import LiveForecast
from foresay.live.history.store import LiveHistory

ROUND = timedelta(minutes=15)
OPEN = "the question is still open"
VOID = "the question is void"
LATE = "made after the question closed or its result was known"


@dataclass(frozen=True, slots=True)
class Round:
    at: datetime
    entries: list[LiveForecast]
    """Latest first."""
    resolution: Resolution

    def renamed(self, question: Question) -> Question:
        """With ids that a different question posted under the same ones cannot share."""
        unique = f"{question.id}~{self.entries[0].key}"
        if question.source:
            return replace(question, id=unique)
        alone = question.event_id == question.id
        return replace(question, id=unique, event_id=unique if alone else f"{question.event_id}~posted")


@dataclass(frozen=True, slots=True)
class Settled:
    rounds: list[Round]
    left_out: Counter[tuple[str, str]]
    """Forecasts by variant and reason."""

    @property
    def variants(self) -> list[str]:
        counted = {entry.forecast.variant for each in self.rounds for entry in each.entries}
        return sorted(counted | {variant for variant, _ in self.left_out})

    def reasons(self, variant: str | None = None) -> Counter[str]:
        counts: Counter[str] = Counter()
        for (name, why), count in self.left_out.items():
            if variant in (None, name):
                counts[why] += count
        return counts


def settled(record: LiveHistory, origin: Origin | None = None) -> Settled:
    results, left_out = record.results(), Counter[tuple[str, str]]()
    rounds: list[Round] = []
    for key, entries in groupby(
        (e for e in record.entries() if origin in (None, e.origin)), lambda entry: entry.key
    ):
        resolution, counted = results.get(key), []
        for entry in entries:
            if why := _why_not(entry, resolution):
                left_out[entry.forecast.variant, why] += 1
            else:
                counted.append(entry)
        if resolution:
            rounds += _rounds(counted, resolution)
    return Settled(sorted(rounds, key=lambda each: each.at), left_out)


def _why_not(entry: LiveForecast, resolution: Resolution | None) -> str | None:
    if resolution is None:
        return OPEN
    if set(resolution.results.values()) == {Result.VOID}:
        return VOID
    return None if entry.precedes(resolution) else LATE


def _rounds(oldest_first: list[LiveForecast], resolution: Resolution) -> Iterator[Round]:
    once = {(entry.as_of, entry.forecast.variant): entry for entry in oldest_first}
    members: list[LiveForecast] = []
    for entry in reversed(once.values()):
        repeats = any(member.forecast.variant == entry.forecast.variant for member in members)
        if members and (repeats or members[0].as_of - entry.as_of > ROUND):
            yield Round(members[0].as_of, members, resolution)
            members = []
        members.append(entry)
    if members:
        yield Round(members[0].as_of, members, resolution)
