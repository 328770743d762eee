"""Scores a pack's forecasts again, a chunk at a time, and says which of its scores come out otherwise."""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import lru_cache
from typing import Any

from foresay.backtest.records import Chunk, RunManifest, Task
from foresay.backtest.score import entrant
from foresay.domain.question import Case, Question
from foresay.domain.records import to_jsonable
from foresay.domain.text import clip
from foresay.scoring.graded import Graded, GradedRow
from foresay.scoring.report import Report
from foresay.scoring.scores import score
from foresay.studies.archive import Pack, PackedForecast

_SCORES = (
    *("n_forecasts", "brier", "skill", "log_score", "rps"),
    *("wis", "crps", "coverage", "metaculus_baseline", "by_unit"),
)


class Rescoring:
    """Grades each chunk's forecasts, and keeps only the numbers that their scores rest on."""

    def __init__(self, pack: Pack, run: RunManifest) -> None:
        self._pack, self._run = pack, run
        self._cases = pack.cases()
        self._read_ahead: dict[Hashable, Case] = {}
        self._rows: list[list[GradedRow]] = [[] for _ in run.entries]

    def add(self, chunk: Chunk, forecasts: Sequence[PackedForecast]) -> None:
        """Grade the forecasts of the next chunk."""
        cases = list(filter(None, map(self._case_of, chunk.tasks)))
        positions = range(len(self._run.entries))
        made = [[each.forecast for each in forecasts if each.place.entry == at] for at in positions]
        for at in positions:
            self._rows[at] += map(_without_text, entrant(self._run, made, at, cases).graded.all_rows)

    def differences(self) -> Iterator[tuple[str, str]]:
        """Yield the name of a variant, and how one of its scores differs from the pack's."""
        report = self._pack.record(Report, "scores.json")
        for entry, rows in zip(self._run.entries, self._rows, strict=True):
            name = entry.variant.name
            now = to_jsonable(score(Graded().with_rows(rows)))
            before = to_jsonable(report.variants.get(name)) or {}
            for key in (key for key in _SCORES if not _is_same(now[key], before.get(key))):
                yield name, clip(f"its {key} is {now[key]}, not {before.get(key)}", 400)

    def _case_of(self, task: Task) -> Case | None:
        """Read on to a task's case. The cases are in nearly the order of the tasks, so few are kept."""
        wanted = self._key(task.question, task.as_of)
        while wanted not in self._read_ahead and (case := next(self._cases, None)):
            self._read_ahead[self._key(case.question, case.snapshot_at)] = case
        return self._read_ahead.pop(wanted, None)

    def _key(self, question: Question, cutoff: datetime | None) -> Hashable:
        return question.id, None if self._run.order.live else cutoff


def _without_text(row: GradedRow) -> GradedRow:
    """Return a row without what no loss depends on. Questions of one kind then share one object."""
    asked = row.question
    assert asked
    kind = Question("", "", "", asked.labels, asked.shape, category=asked.category, group=asked.group)
    kind = _shared(replace(kind, scale=asked.scale, hub_task=asked.hub_task))
    return replace(row, id="", snapshot_at=None, question=kind, forecast=None, quote=None, history=None)


@lru_cache(maxsize=1024)
def _shared(question: Question) -> Question:
    return question


def _is_same(one: Any, other: Any) -> bool:
    """Compare scores, allowing for another processor's order of adding."""
    if isinstance(one, dict) and isinstance(other, dict):
        return all(_is_same(value, other.get(key)) for key, value in one.items())
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_is_same, one, other))
    return (
        math.isclose(one, other, abs_tol=1e-14)
        if isinstance(one, float) and isinstance(other, float)
        else bool(one == other)
    )
