"""Computes base rates: how often similar questions had resolved yes by a given time.

Questions are grouped three times, each more narrowly: by outcome and shape, then also by source and category,
then also by wording. Each group's rate is shrunk toward the wider group's rate, and the widest toward the
shape's prior.
"""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from foresay.domain.question import BaseRate, Case, Question, Result
from foresay.domain.shape import Shape, ShapeKind
from foresay.domain.text import normalize

# How many results a group needs before it counts as much as the wider one.
PRIOR_STRENGTH = 5
# ForecastBench publishes a result one to two weeks after its date.
_PUBLICATION_LAG = timedelta(days=14)
_ROUND_PREFIX = re.compile(r"\d{4}-\d\d-\d\d:")
_TEMPLATE_WORDS = 8
_COMMON_WORD = re.compile(r"(?<![\w'’])[a-z]+\b")


class _Kind(NamedTuple):
    """All that a question's base rate depends on."""

    labels: tuple[str, ...]
    shape: Shape
    source: str
    category: str
    wording: tuple[str, ...]


@dataclass
class _Group:
    """The results of one group in time order. `yes_so_far[n]` counts the yeses among the first n."""

    times: list[datetime] = field(default_factory=list)
    yes_so_far: list[int] = field(default_factory=lambda: [0])


class History:
    """An index of resolved questions, from which base rates are computed."""

    def __init__(self, cases: Iterable[Case]) -> None:
        # Snapshots of one question share one result, which must count once.
        known = {}
        for case in cases:
            question, resolution = case.question, case.resolution
            if resolution and resolution.known_at:
                known[question.id] = (resolution.known_at + _lag(question), question, resolution.results)
        self._groups: dict[Hashable, _Group] = defaultdict(_Group)
        for known_at, question, results in sorted(known.values(), key=lambda entry: entry[0]):
            kind = _kind_of(question)
            for label, result in results.items():
                for key in _group_keys(kind, label) if result is not Result.VOID else ():
                    group = self._groups[key]
                    group.times.append(known_at)
                    group.yes_so_far.append(group.yes_so_far[-1] + (result is Result.YES))
        # A round asks many questions of one kind at one cutoff.
        self._rate_of_kind = lru_cache(maxsize=1024)(self._rate)

    def base_rate(self, question: Question, by: datetime) -> BaseRate | None:
        """Return each outcome's base rate from the results known at `by`, or None if there are none."""
        return self._rate_of_kind(_kind_of(question), by)

    def _rate(self, kind: _Kind, by: datetime) -> BaseRate | None:
        rates, similar, newest = {}, 0, None
        for label, rate in zip(kind.labels, kind.shape.prior(len(kind.labels)), strict=True):
            for key in _group_keys(kind, label):
                group = self._groups.get(key)
                if not group or group.times[0] > by:
                    break
                count = bisect_right(group.times, by)
                rate = (group.yes_so_far[count] + PRIOR_STRENGTH * rate) / (count + PRIOR_STRENGTH)
                similar, newest = max(similar, count), max(newest or group.times[0], group.times[count - 1])
            rates[label] = rate
        return BaseRate(rates, similar, newest) if newest else None


def _lag(question: Question) -> timedelta:
    """Return how long a result takes to be published. Older datasets show ForecastBench only in the id."""
    due = _ROUND_PREFIX.match(question.id)
    in_round = due and question.id.startswith(f"{question.source}:", due.end())
    return _PUBLICATION_LAG if in_round else timedelta()


def _kind_of(question: Question) -> _Kind:
    # The first lower-case words leave out a title's names, numbers and dates.
    words = islice(_COMMON_WORD.finditer(question.title), _TEMPLATE_WORDS)
    return _Kind(
        question.labels, question.shape, question.source, question.category, tuple([w[0] for w in words])
    )


def _group_keys(kind: _Kind, label: str) -> tuple[Hashable, ...]:
    """Return the keys of the groups that an outcome belongs to, from the widest to the narrowest."""
    shape, count = kind.shape.kind, len(kind.labels)
    if shape is ShapeKind.LADDER:
        # A threshold's rate moves with the level of the series, so old ladders say little.
        return ()
    # Independent outcomes rarely repeat by name, but the share that come true does.
    key = (shape, count == 1) if shape is ShapeKind.INDEPENDENT else (shape, count, normalize(label))
    return key, (key, kind.source, kind.category), (key, kind.source, kind.category, kind.wording)
