"""Chooses each case's cutoff, and drops the cases that had already resolved by then."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from foresay.backtest.config import DEFAULT_LEAD, ReplayConfig
from foresay.backtest.selection import ScheduledCase, select
from foresay.domain.cutoff import CutoffOrigin, read_as_of
from foresay.domain.errors import InputError
from foresay.domain.question import Case
from foresay.domain.times import iso, read_span

_PAST_TENSE = re.compile(
    r"^(?:did|was|were)\b|^(?:who|which|what|how|where|when)\b(?:(?!\bwill\b).){0,60}?"
    r"\b(?:won|was|were|did|became|voted|lost|finished|got)\b",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Schedule:
    """The cases that a replay will forecast, with a count of those that resolved before their cutoff."""

    cases: list[ScheduledCase]
    already_resolved: int
    warnings: list[str]


def schedule(
    cases: Sequence[Case], config: ReplayConfig, now: datetime, is_clean: Callable[[datetime], bool]
) -> Schedule:
    """Give each case a cutoff, and keep those that were still open at it.

    `is_clean` says whether a cutoff is later than the training data of every variant. A sample or a limit
    counts only clean cases, unless there are none.
    """
    if config.as_of is not None and config.lead is not None:
        raise InputError("as_of: give either a date or a lead, not both", field="as_of")
    as_of = None if config.as_of is None else read_as_of(config.as_of, now, "as_of")
    lead = read_span(DEFAULT_LEAD if config.lead is None else config.lead, "lead")
    wanted = [case for case in cases if case.resolution or config.include_open]
    if not wanted:
        raise InputError(
            f"dataset: none of its {len(cases)} questions has resolved, so there is nothing to score;"
            " --include-open forecasts them all the same",
            field="dataset",
        )
    scheduled, warnings = select(
        wanted,
        config,
        lambda case: _with_cutoff(case, as_of, lead, now),
        lambda each: is_clean(each.at) and not _ended_before_cutoff(each),
    )
    kept = [each for each in scheduled if not _ended_before_cutoff(each)]
    if not kept:
        raise InputError(
            f"as_of: all {len(scheduled)} events had resolved by their cutoff; choose an earlier one"
        )

    origins = Counter(each.origin for each in kept)
    counts = {
        "open questions were left out, since they cannot be scored": len(cases) - len(wanted),
        "forecasts were excluded: the event had closed or resolved by the cutoff": len(scheduled) - len(kept),
        "questions have their own snapshot time, which overrides the date or lead given": (
            origins[CutoffOrigin.SNAPSHOT] if as_of or config.lead else 0
        ),
        f"cutoffs are the close time minus {config.lead or DEFAULT_LEAD}. Close times often follow the"
        " result, so such a cutoff can still be too late": origins[CutoffOrigin.LEAD],
        "titles are in the past tense: they were written after the event, and may hint at its result": sum(
            bool(_PAST_TENSE.search(each.case.question.title)) for each in kept
        ),
    }
    warnings += [f"{what} ({count:,} of {len(cases):,})" for what, count in counts.items() if count]
    return Schedule(kept, len(scheduled) - len(kept), warnings)


def _with_cutoff(case: Case, as_of: datetime | None, lead: timedelta, now: datetime) -> ScheduledCase:
    """Choose a case's cutoff: its own snapshot time, else `as_of`, else its close minus `lead`."""
    result = case.resolution
    ended_at = [moment for moment in (result.closed_at, result.known_at) if moment] if result else []
    if case.snapshot_at:
        cutoff, origin = case.snapshot_at, CutoffOrigin.SNAPSHOT
    elif as_of:
        cutoff, origin = as_of, CutoffOrigin.AS_OF
    elif ended_at:
        cutoff, origin = min(ended_at) - lead, CutoffOrigin.LEAD
    else:
        raise InputError(
            f"{case.question.id}: has no snapshot time and no actual close, so give --as-of", field="as_of"
        )
    if cutoff > now:
        raise InputError(f"{case.question.id}: its cutoff, {iso(cutoff)}, is in the future", field="as_of")
    return ScheduledCase(case, cutoff, origin)


def _ended_before_cutoff(scheduled: ScheduledCase) -> bool:
    result, cutoff = scheduled.case.resolution, scheduled.at
    was_known = result and result.known_at and result.known_at <= cutoff
    return bool(was_known or (result and result.closed_at and result.closed_at < cutoff))
