"""Scores a pack's forecasts again, a chunk at a time, and says which of its scores come out otherwise."""

import math
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import lru_cache
from itertools import product
from typing import Any, TypeVar

from foresay.backtest.records import Chunk, RunManifest, Task
from foresay.backtest.score import entrant
from foresay.backtest.store import migrated, with_variant_doubts
from foresay.domain.errors import Notice, notice
from foresay.domain.forecast import Doubt, Forecast, Reason, ResearchOutcome, Status
from foresay.domain.question import Case, Question
from foresay.domain.records import to_jsonable
from foresay.domain.text import clip
from foresay.scoring.graded import Graded, GradedRow
from foresay.scoring.report import Entrant, Report, build_report, render_report
from foresay.studies.archive import Pack, PackedForecast, unfinished_warnings

# The figures that a paper reports. The rest is prose, or needs the text that is not kept.
_SCORES = (
    *("n_forecasts", "brier", "skill", "log_score", "rps", "wis", "crps", "coverage", "metaculus_baseline"),
    *("by_unit", "brier_ci", "skill_ci", "log_score_ci", "rps_ci", "crowd_brier", "ece", "murphy", "bias"),
    *("brier_index", "n_events", "n_failed", "n_degraded", "n_not_run", "n_contaminated", "doubts"),
)
_COMPARISONS = ("verdict", "delta", "ci", "score_a", "score_b", "n_forecasts", "doubts_a", "doubts_b")

T = TypeVar("T")


class Rescoring:
    """Grades each chunk's forecasts, and keeps only what their scores and verdicts rest on."""

    def __init__(self, pack: Pack, run: RunManifest) -> None:
        self._pack, self._run = pack, run
        self._report = pack.record(Report, "scores.json")
        self._cases = pack.cases()
        self._read_ahead: dict[Hashable, Case] = {}
        self._rows: list[list[GradedRow]] = [[] for _ in run.entries]
        self._unscored: list[list[Forecast]] = [[] for _ in run.entries]
        self._n_made = Counter[int]()

    def add(self, chunk: Chunk, forecasts: Sequence[PackedForecast]) -> None:
        """Grade the forecasts of the next chunk."""
        cases = list(filter(None, map(self._case_of, chunk.tasks)))
        made: list[list[Forecast]] = [[] for _ in self._run.entries]
        for each in forecasts:
            _, task, at = each.slot
            made[at].append(migrated(each.forecast, self._run.entries[at], chunk.tasks[task]))
        for at, own in enumerate(made):
            graded = entrant(self._run, made, at, cases).graded
            self._rows[at] += map(_bare_row, graded.all_rows)
            self._unscored[at] += map(_bare_forecast, graded.unscored)
            self._n_made[at] += len(own)

    def differences(self) -> Iterator[tuple[str, str]]:
        """Yield the name of a variant, and how one of its figures differs from the pack's."""
        packed = self._report
        again = build_report("", self._entrants(), status=packed.status, created_at=packed.created_at)
        parts = {"variants": _SCORES, "comparisons": _COMPARISONS, "number_comparisons": _COMPARISONS}
        for part, keys in parts.items():
            now, before = (to_jsonable(getattr(report, part)) for report in (again, packed))
            for name, key in product(now | before, keys):
                ours, theirs = (figures.get(name, {}).get(key) for figures in (now, before))
                if not _is_same(ours, theirs):
                    yield name, clip(f"its {key} is {ours}, not {theirs}", 400)

    def warnings(self) -> Iterator[Notice]:
        """Yield what a reader should know of the pack's report, even if its figures are the same."""
        yield from unfinished_warnings(self._report.status)
        if render_report(self._report).encode() != self._pack.read("report.html"):
            yield notice(
                "report_differs",
                "its report.html is not what this version draws from its scores; --import draws one",
            )

    def _entrants(self) -> list[Entrant]:
        sides = zip(self._rows, self._unscored, strict=True)
        made = [[*(row.forecast for row in rows if row.forecast), *unscored] for rows, unscored in sides]
        entrants = []
        for at, forecasts in enumerate(with_variant_doubts(self._run, made)):
            entry, rows = self._run.entries[at], self._rows[at]
            for number, forecast in enumerate(forecasts[: len(rows)]):
                rows[number] = replace(rows[number], forecast=forecast)
            graded = Graded(unscored=tuple(forecasts[len(rows) :])).with_rows(rows)
            entrants.append(Entrant(entry.variant.name, graded, n_not_run=entry.planned - self._n_made[at]))
        return entrants

    def _case_of(self, task: Task) -> Case | None:
        """Read on to a task's case. The cases are in nearly the order of the tasks, so few are kept."""
        wanted = self._key(task.question, task.as_of)
        while wanted not in self._read_ahead and (case := next(self._cases, None)):
            self._read_ahead[self._key(case.question, case.snapshot_at)] = case
        return self._read_ahead.pop(wanted, None)

    def _key(self, question: Question, cutoff: datetime | None) -> Hashable:
        return question.id, None if self._run.order.live else cutoff


def _bare_row(row: GradedRow) -> GradedRow:
    """Return a row without what no figure depends on. Rows of one kind then share their other parts."""
    asked = row.question
    assert asked
    assert row.forecast
    kind = Question("", "", "", asked.labels, asked.shape, category=asked.category, group=asked.group)
    kind = _shared(replace(kind, scale=asked.scale, hub_task=asked.hub_task))
    bare = replace(row, question=kind, forecast=_bare_forecast(row.forecast), quote=None, history=None)
    return replace(bare, snapshot_at=_shared(row.snapshot_at), happened=_shared(row.happened))


def _bare_forecast(forecast: Forecast) -> Forecast:
    return _forecast_that(forecast.status, forecast.reasons, forecast.doubts, forecast.research)


@lru_cache(maxsize=256)
def _forecast_that(
    status: Status, reasons: tuple[Reason, ...], doubts: tuple[Doubt, ...], research: ResearchOutcome | None
) -> Forecast:
    return Forecast("", {}, status=status, reasons=reasons, doubts=doubts, research=research)


def _shared(value: T) -> T:
    """Return the first of the recent values that equal this one."""
    first: T = _remembered(value)
    return first


_remembered: Any = lru_cache(maxsize=1024)(lambda value: value)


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
