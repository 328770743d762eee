"""Cuts a run's tasks into chunks, keeping the horizons of one question together."""

import math
from collections.abc import Hashable, Sequence
from datetime import datetime

from foresay.backtest.records import Chunk, Task
from foresay.domain.question import Question
from foresay.domain.variant import Variant

_SLOW_CHUNK, _QUICK_CHUNK = 25, 250
_MAX_CHUNKS = 900


def may_be_slow(variants: Sequence[Variant]) -> bool:
    """Return whether any variant may wait on a service, as a paid one or a user's own code may."""
    return any(variant.paid or variant.is_users_own for variant in variants)


def question_key(question: Question, cutoff: datetime) -> Hashable:
    """Return a key that the horizons of one question share, when they are asked at one cutoff."""
    if len(question.horizons) > 1:
        return question.event_id, question.horizons, cutoff
    return question.id, cutoff


def by_question(tasks: Sequence[Task]) -> list[list[int]]:
    """Group the tasks' positions, so that each group is the horizons of one question."""
    groups: dict[Hashable, list[int]] = {}
    for position, task in enumerate(tasks):
        groups.setdefault(question_key(task.question, task.as_of), []).append(position)
    return list(groups.values())


def make_chunks(tasks: Sequence[Task], variants: Sequence[Variant]) -> list[Chunk]:
    """Cut tasks into chunks. A question's horizons share paid replies, so one worker gets them all."""
    size = max(_SLOW_CHUNK if may_be_slow(variants) else _QUICK_CHUNK, math.ceil(len(tasks) / _MAX_CHUNKS))
    chunks: list[list[Task]] = [[]]
    for group in by_question(tasks):
        if len(chunks[-1]) >= size:
            chunks.append([])
        chunks[-1] += (tasks[position] for position in group)
    return [Chunk(tuple(chunk)) for chunk in chunks]
