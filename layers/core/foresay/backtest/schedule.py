"""Chooses the cases that a run forecasts, and the cutoff of each.

A case that was not open at its cutoff is excluded. `--where`, a sample and a limit narrow the rest.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from foresay.backtest.config import DEFAULT_LEAD, ReplayConfig
from foresay.domain.cutoff import Cutoff, CutoffOrigin, choose_cutoff, read_as_of
from foresay.domain.errors import FieldError, InputError, Notice, flag, notice
from foresay.domain.question import YES_NO, Case
from foresay.domain.records import digest
from foresay.domain.text import normalize
from foresay.domain.times import iso, read_span
from foresay.research.gate import admit_question
from foresay.scoring.filters import read_where

_PAST_TENSE = re.compile(
    r"^(?:did|was|were)\b|^(?:who|which|what|how|where|when)\b(?:(?!\bwill\b).){0,60}?"
    r"\b(?:won|was|were|did|became|voted|lost|finished|got)\b",
    re.IGNORECASE,
)
_MANY_EXCLUDED = 0.1
_WARNINGS = {
    "open_left_out": "open questions were left out, since they cannot be scored",
    "no_cutoff": "questions were left out, since they have no date to take a cutoff from; "
    + flag("as_of")
    + " gives one",
    "not_yet_open": "forecasts were excluded: the question had not opened by the cutoff",
    "own_snapshot": "questions have their own snapshot time, which overrides the date or lead given",
    "cutoff_from_opening": "questions have no scheduled close, so their cutoff is a day after they opened",
    "description_withheld": "descriptions are withheld, since they may have been edited after the cutoff",
    "past_tense": "titles are in the past tense: they were written after the event, and may hint at its"
    " result",
}


@dataclass(frozen=True, slots=True)
class ScheduledCase:
    """A case, the cutoff at which it will be forecast, and where that cutoff came from."""

    case: Case
    at: datetime
    origin: CutoffOrigin

    @property
    def priced(self) -> bool:
        """Whether the dataset gives a price that may be used at the cutoff."""
        quote = self.case.supplied.quote
        if not (quote and quote.prices):
            return False
        return self.origin is CutoffOrigin.LIVE or (quote.at is not None and quote.at <= self.at)


def select(
    cases: Sequence[Case],
    config: ReplayConfig,
    with_cutoff: Callable[[Case], ScheduledCase],
    is_usable: Callable[[ScheduledCase], bool],
) -> tuple[list[ScheduledCase], list[Notice]]:
    """Return the cases that a run asks for, each with its cutoff, and any warnings about the choice.

    A sample and a limit count only usable cases, unless there are none.
    """
    chosen = _matching(cases, config.where, with_cutoff) if config.where else list(map(with_cutoff, cases))
    warnings = []
    if config.sample:
        usable = list(filter(is_usable, chosen)) or chosen
        events = _draw({each.case.question.event_id for each in usable}, config.sample, config.seed or 0)
        chosen = [each for each in chosen if each.case.question.event_id in events]
        if len(events) < config.sample:
            warnings.append(
                notice(
                    "sample_is_all",
                    f"the sample asks for {config.sample:,} events, and takes all {len(events):,}",
                    asked=config.sample,
                    count=len(events),
                )
            )
    if config.limit:
        chosen = (list(filter(is_usable, chosen)) or chosen)[: config.limit]
    return chosen, warnings


def _matching(
    cases: Sequence[Case], conditions: Sequence[str], with_cutoff: Callable[[Case], ScheduledCase]
) -> list[ScheduledCase]:
    """Return the cases that meet `--where`, each with its cutoff, or raise if none does."""
    where = read_where(conditions)
    # A case that the filter drops whatever its cutoff needs none.
    possible = [case for case in cases if where.may_keep(case.question)]
    chosen = [
        each for each in map(with_cutoff, possible) if where.keeps(each.case.question, each.priced, each.at)
    ]
    if not chosen:
        raise where.nothing_matches(case.question for case in cases)
    return chosen


def _draw(event_ids: set[str], size: int, seed: int) -> set[str]:
    """Draw events at random, by ordering them on a hash of the seed and the id.

    The draw does not depend on the file's order or on Python's version, and a larger one holds a smaller.
    """
    return set(sorted(event_ids, key=lambda event_id: digest(seed, event_id))[:size])


@dataclass(frozen=True, slots=True)
class Schedule:
    """The cases that a replay will forecast, with a count of those that were not open at their cutoff."""

    cases: list[ScheduledCase]
    already_resolved: int
    warnings: list[Notice]


def schedule(
    cases: Sequence[Case], config: ReplayConfig, now: datetime, is_clean: Callable[[datetime], bool]
) -> Schedule:
    """Give each case a cutoff, and keep those that were still open at it.

    `is_clean` says whether a cutoff is later than the training data of every variant. A sample or a limit
    counts only clean cases, unless there are none.
    """
    if config.as_of is not None and config.lead is not None:
        raise FieldError("as_of", "give either a date or a lead, not both")
    as_of = None if config.as_of is None else read_as_of(config.as_of, now, "as_of")
    lead = read_span(DEFAULT_LEAD if config.lead is None else config.lead, "lead")
    wanted = [case for case in cases if case.resolution or config.include_open]
    if not wanted:
        raise FieldError(
            "dataset",
            f"none of its {len(cases)} questions has resolved, so there is nothing to score;"
            " "
            + flag("live", "`foresay forecast`")
            + " forecasts them as of today, as for a round's entry, and "
            + flag("include_open")
            + " replays them unscored",
        )

    n_open = len(cases) - len(wanted)
    # If none has a date, `_with_cutoff` says what to give.
    wanted = [case for case in wanted if _cutoff_of(case, as_of, lead)] or wanted

    def with_cutoff(case: Case) -> ScheduledCase:
        return _with_cutoff(case, as_of, lead, now)

    def was_open(each: ScheduledCase) -> bool:
        return not (_opened_later(each) or _had_ended(each, now))

    scheduled, warnings = select(
        wanted, config, with_cutoff, lambda each: is_clean(each.at) and was_open(each)
    )
    kept = list(filter(was_open, scheduled))
    if not kept:
        raise _nothing_was_open(scheduled)
    # A sample or a limit is drawn from what the exclusions leave, so they bias it just the same.
    whole = config.model_copy(update={"sample": None, "limit": None})
    drawn_from = scheduled if whole == config else select(wanted, whole, with_cutoff, was_open)[0]
    unopened = sum(map(_opened_later, drawn_from))
    ended = [each for each in drawn_from if not _opened_later(each) and _had_ended(each, now)]

    origins = Counter(each.origin for each in kept)
    counts = {
        "open_left_out": n_open,
        "no_cutoff": len(cases) - n_open - len(wanted),
        "not_yet_open": unopened,
        "own_snapshot": origins[CutoffOrigin.SNAPSHOT] if as_of or config.lead else 0,
        "cutoff_from_opening": origins[CutoffOrigin.OPENING],
        "description_withheld": sum(
            admit_question(each.case.question, Cutoff(each.at))[1] is not None
            for each in kept
            if each.case.question.editable
        ),
        "past_tense": sum(bool(_PAST_TENSE.search(each.case.question.title)) for each in kept),
    }
    warnings += [
        notice(code, _WARNINGS[code] + f" ({count:,} of {len(cases):,})", count=count, of=len(cases))
        for code, count in counts.items()
        if count
    ]
    if ended:
        warnings.append(_ended_warning(ended, len(drawn_from)))
    return Schedule(kept, len(scheduled) - len(kept), warnings)


def _cutoff_of(case: Case, as_of: datetime | None, lead: timedelta) -> tuple[datetime, CutoffOrigin] | None:
    question, result = case.question, case.resolution
    return choose_cutoff(
        lead,
        snapshot=case.snapshot_at,
        as_of=as_of,
        scheduled_close=question.scheduled_close,
        opened_at=question.opened_at,
        ended_at=min(filter(None, (result.closed_at, result.known_at)), default=None) if result else None,
    )


def _with_cutoff(case: Case, as_of: datetime | None, lead: timedelta, now: datetime) -> ScheduledCase:
    """Give a case its cutoff, or raise if it has none that can be replayed."""
    question, result, chosen = case.question, case.resolution, _cutoff_of(case, as_of, lead)
    if not chosen:
        raise InputError(
            f"{question.id}: has no snapshot time, no close and no opening, so give " + flag("as_of"),
            field="as_of",
        )
    cutoff, origin = chosen
    # A question that settled long before its scheduled close is no mistake, and is only excluded.
    if cutoff > now and (case.snapshot_at or not result):
        advice = "" if case.snapshot_at else ", so give " + flag("as_of")
        raise InputError(
            f"{question.id}: its cutoff, {iso(cutoff)}, is in the future" + advice, field="as_of"
        )
    return ScheduledCase(case, cutoff, origin)


def _opened_later(scheduled: ScheduledCase) -> bool:
    opened_at = scheduled.case.question.opened_at
    return opened_at is not None and opened_at > scheduled.at


def _had_ended(scheduled: ScheduledCase, now: datetime) -> bool:
    result, cutoff = scheduled.case.resolution, scheduled.at
    if not result:
        return False
    was_known = cutoff > now or (result.known_at and result.known_at <= cutoff)
    return bool(was_known or (result.closed_at and result.closed_at < cutoff))


def _nothing_was_open(scheduled: Sequence[ScheduledCase]) -> InputError:
    total, unopened = len(scheduled), sum(map(_opened_later, scheduled))
    if not unopened:
        problem = f"all {total} events had resolved by their cutoff; choose an earlier one"
    elif unopened == total:
        problem = f"all {total} events opened after their cutoff; choose a later one"
    else:
        problem = f"{unopened} events opened after their cutoff, and the others had resolved by it"
    return FieldError("as_of", problem)


def _ended_warning(ended: Sequence[ScheduledCase], total: int) -> Notice:
    """Count the cases that had ended by their result, since those that end early are mostly Yes."""
    results = Counter(_result_word(each.case) for each in ended)
    by_result = ", ".join(f"{count:,} {word}" for word, count in results.most_common())
    warning = (
        "forecasts were excluded: the event had closed or resolved by the cutoff"
        f" ({len(ended):,} of {total:,}). By result: {by_result}"
    )
    # No option moves a snapshot.
    movable = {each.origin for each in ended} - {CutoffOrigin.SNAPSHOT}
    if len(ended) >= _MANY_EXCLUDED * total and movable:
        lead = " or a longer " + flag("lead") if CutoffOrigin.SCHEDULED_CLOSE in movable else ""
        warning += ". The rest may not be typical; an earlier cutoff, by " + flag("as_of") + lead
        warning += ", would keep them"
    return notice("ended_by_cutoff", warning, count=len(ended), of=total, by_result=dict(results))


def _result_word(case: Case) -> str:
    assert case.resolution
    if case.resolution.is_void:
        return "void"
    winners = [normalize(label) for label in case.resolution.winners]
    return next((word for word in YES_NO if winners == [word.lower()]), "other")
