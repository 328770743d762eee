"""Each case's cutoff, and the cases that no honest cutoff can be found for."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from foresay.backtest.config import DEFAULT_LEAD, ReplayConfig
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
class ScheduledCase:
    case: Case
    at: datetime
    origin: CutoffOrigin


@dataclass(frozen=True, slots=True)
class Schedule:
    cases: list[ScheduledCase]
    already_resolved: int
    warnings: list[str]


def schedule(
    cases: Sequence[Case], order: ReplayConfig, now: datetime, clean: Callable[[datetime], bool]
) -> Schedule:
    """`clean` tells whether every variant may try a cutoff. A limit counts only those, if there are any."""
    if order.as_of is not None and order.lead is not None:
        raise InputError("as_of: give either a date or a lead, not both", field="as_of")
    as_of = None if order.as_of is None else read_as_of(order.as_of, now, "as_of")
    lead = read_span(DEFAULT_LEAD if order.lead is None else order.lead, "lead")
    wanted = [case for case in cases if case.resolution or order.include_open]
    if not wanted:
        raise InputError(
            f"dataset: none of its {len(cases)} questions has resolved, so there is nothing to score;"
            " --include-open forecasts them all the same",
            field="dataset",
        )
    timed = [_timed(case, as_of, lead, now) for case in wanted]
    if order.limit:
        timed = ([each for each in timed if clean(each.at) and not _too_late(each)] or timed)[: order.limit]
    kept = [each for each in timed if not _too_late(each)]
    if not kept:
        raise InputError(
            f"as_of: all {len(timed)} events had resolved by their cutoff; choose an earlier one"
        )

    origins = Counter(each.origin for each in kept)
    counts = {
        "open questions were left out, since they cannot be scored": len(cases) - len(wanted),
        "forecasts were excluded: the event had closed or resolved by the cutoff": len(timed) - len(kept),
        "questions have their own snapshot time, which overrides the date or lead given": (
            origins[CutoffOrigin.SNAPSHOT] if as_of or order.lead else 0
        ),
        f"cutoffs are the close time minus {order.lead or DEFAULT_LEAD}. Close times often follow the result,"
        " so such a cutoff can still be too late": origins[CutoffOrigin.LEAD],
        "titles are in the past tense: they were written after the event, and may hint at its result": sum(
            bool(_PAST_TENSE.search(each.case.question.title)) for each in kept
        ),
    }
    return Schedule(
        kept,
        len(timed) - len(kept),
        [f"{what} ({count:,} of {len(cases):,})" for what, count in counts.items() if count],
    )


def _timed(case: Case, as_of: datetime | None, lead: timedelta, now: datetime) -> ScheduledCase:
    result = case.resolution
    if case.snapshot_at:
        timed = ScheduledCase(case, case.snapshot_at, CutoffOrigin.SNAPSHOT)
    elif as_of:
        timed = ScheduledCase(case, as_of, CutoffOrigin.AS_OF)
    elif result and (close := min(filter(None, (result.closed_at, result.known_at)), default=None)):
        timed = ScheduledCase(case, close - lead, CutoffOrigin.LEAD)
    else:
        raise InputError(
            f"{case.question.id}: has no snapshot time and no actual close, so give --as-of", field="as_of"
        )
    if timed.at > now:
        raise InputError(f"{case.question.id}: its cutoff, {iso(timed.at)}, is in the future", field="as_of")
    return timed


def _too_late(timed: ScheduledCase) -> bool:
    result, cutoff = timed.case.resolution, timed.at
    return result is not None and bool(
        (result.known_at and result.known_at <= cutoff) or (result.closed_at and result.closed_at < cutoff)
    )
