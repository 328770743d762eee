"""Chooses the questions of a live run, and marks a round that is forecast too late."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from foresay.backtest.config import ReplayConfig
from foresay.backtest.schedule import Schedule, ScheduledCase, select
from foresay.domain.cutoff import CutoffOrigin
from foresay.domain.errors import FieldError, notice
from foresay.domain.evidence import Tier
from foresay.domain.forecast import Doubt
from foresay.domain.question import Case, Question
from foresay.domain.trace import Trace
from foresay.scoring.filters import Where, read_where


def schedule_live(cases: Sequence[Case], config: ReplayConfig, now: datetime) -> Schedule:
    """Choose the questions to forecast now: every open one once, and every row of a round.

    An entry to a round needs all of its rows, so those are kept even if they have resolved.
    """
    for name in ("as_of", "lead", "include_open", "allow_contaminated"):
        if getattr(config, name):
            raise FieldError(name, "a live run has no cutoff, so this does not apply")
    resolved = {case.question.id for case in cases if case.resolution and not case.question.due}
    open_cases = [case for case in cases if not case.question.due and case.question.id not in resolved]
    # Of a question's snapshots, the latest has the newest price and sources.
    by_time = sorted(open_cases, key=lambda case: case.snapshot_at or now)
    latest = {case.question.id: case for case in by_time}
    wanted = [case for case in cases if case.question.due or latest.get(case.question.id) is case]
    wanted = _without_past_hub_rounds(wanted, read_where(config.where))
    if not wanted:
        raise FieldError(
            "dataset",
            f"all {len(resolved):,} of its questions have resolved; `foresay replay` backtests them",
        )
    chosen, warnings = select(wanted, config, lambda case: _as_live(case, now), lambda _: True)
    if resolved:
        warnings.append(
            notice(
                "resolved_left_out",
                f"{len(resolved):,} questions were left out, since they have resolved",
                count=len(resolved),
            )
        )
    questions = [each.case.question for each in chosen]
    overdue = sum(1 for each in questions if not each.due and each.horizon and each.horizon < now)
    late = {each.group for each in questions if each.hub_task and _is_late(each, now)}
    if late:
        warnings.append(
            notice(
                "round_closed",
                f"no round is open, so this is the latest, whose deadline has passed: {min(late)}",
                round=min(late),
            )
        )
    if overdue:
        warnings.append(
            notice(
                "past_close",
                f"{overdue:,} questions are past their close time, so their results may be public",
                count=overdue,
            )
        )
    return Schedule(chosen, 0, warnings)


def as_round_entry(trace: Trace, round_cutoff: datetime) -> Trace:
    """File a live forecast under its round's cutoff, with a doubt if it was made after the due day."""
    forecast = replace(trace.forecast, as_of=round_cutoff)
    if _is_late(trace.question, trace.created_at):
        forecast = replace(forecast.with_doubts(Doubt.LATE), tier=Tier.HINDSIGHT)
    return replace(trace, forecast=forecast)


def _without_past_hub_rounds(cases: Sequence[Case], where: Where) -> list[Case]:
    """Keep only a hub's latest round, of those that a filter allows."""
    allowed = (case for case in cases if where.keeps(case.question, False, case.snapshot_at))
    latest = max(
        (case.question.due for case in allowed if case.question.hub_task and case.question.due), default=None
    )
    return [
        case
        for case in cases
        if not case.question.hub_task or case.question.due == (latest or case.question.due)
    ]


def _as_live(case: Case, now: datetime) -> ScheduledCase:
    snapshot_at = case.snapshot_at if case.question.due else None
    return ScheduledCase(replace(case, snapshot_at=snapshot_at), snapshot_at or now, CutoffOrigin.LIVE)


def _is_late(question: Question, now: datetime) -> bool:
    return question.due is not None and now >= question.due + timedelta(days=1)
