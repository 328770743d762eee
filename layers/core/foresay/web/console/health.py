"""Works out what the dashboard says about health: what is failing now, and how much room each cap has."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

from foresay.domain.diagnosis import Diagnosis
from foresay.domain.errors import InputError
from foresay.domain.event import read_event
from foresay.domain.forecast import MICROS_PER_USD, Reason, Status
from foresay.domain.question import Supplied
from foresay.domain.trace import Origin
from foresay.domain.variant import Variant
from foresay.forecasting.harness import ForecastRequest
from foresay.runtime.deadline import Deadline
from foresay.storage.ledger import Budget
from foresay.storage.traces import TraceSummary
from foresay.wiring import App

# A variant that has made no forecast for this long, while others have, is no longer in use.
_IN_USE_FOR = timedelta(days=1)


@dataclass(frozen=True, slots=True)
class Problem:
    """Something that went wrong with the latest forecasts, and has not been seen to mend."""

    diagnosis: Diagnosis
    """That of the newest forecast, whose trace is `trace_id`."""
    trace_id: str
    status: Status
    since: datetime
    last_at: datetime
    n_forecasts: int = 1


def current_problems(newest_first: Sequence[TraceSummary], served: str | None) -> list[Problem]:
    """Return each problem that every later forecast of the same variant also had, fallbacks first.

    Of `/predict`'s forecasts, only the `served` variant's count. If that is unknown, it is the latest one's.
    """
    served = served or next((each.variant for each in newest_first if each.origin is Origin.PREDICT), None)
    newest_first = [
        each for each in newest_first if each.origin is not Origin.PREDICT or each.variant == served
    ]
    problems: dict[tuple[Status, Reason, str], Problem] = {}
    for position, trace in enumerate(newest_first):
        found = trace.diagnosis
        if not found or not found.remedy or not _persists(trace, found.reason, newest_first[:position]):
            continue
        key = (trace.status, found.reason, found.remedy)
        if key in problems:
            problems[key] = replace(
                problems[key], since=trace.created_at, n_forecasts=problems[key].n_forecasts + 1
            )
        elif newest_first[0].created_at - trace.created_at < _IN_USE_FOR:
            problems[key] = Problem(found, trace.trace_id, trace.status, trace.created_at, trace.created_at)
    return sorted(problems.values(), key=lambda problem: problem.status is not Status.FALLBACK)


def _persists(trace: TraceSummary, reason: Reason, later: Sequence[TraceSummary]) -> bool:
    """Return whether every later forecast of the same variant had this problem too."""
    alike = [each for each in later if each.variant == trace.variant]
    if reason is Reason.CAP_SPENT:
        # Room under one daily cap says nothing about another.
        alike = [each for each in alike if each.origin is trace.origin]
    return all(reason in each.reasons for each in alike)


def statuses_and_latency(newest_first: Sequence[TraceSummary]) -> dict[str, Any]:
    """Summarize the statuses and latency of recent forecasts."""
    seconds = sorted(trace.seconds for trace in newest_first)
    statuses = [trace.status for trace in newest_first]

    def quantile(share: float) -> float | None:
        return seconds[math.ceil(share * len(seconds)) - 1] if seconds else None

    return {
        "n_forecasts": len(statuses),
        "n_fallback": statuses.count(Status.FALLBACK),
        "n_degraded": statuses.count(Status.DEGRADED),
        "fallback_rate": statuses.count(Status.FALLBACK) / len(statuses) if statuses else None,
        "median_s": quantile(0.5),
        "p95_s": quantile(0.95),
        "since": newest_first[-1].created_at if newest_first else None,
        "history": [{"seconds": trace.seconds, "status": trace.status} for trace in reversed(newest_first)],
    }


def spending(app: App, served: Variant | None, newest_first: Sequence[TraceSummary]) -> list[dict[str, Any]]:
    """Return each cap's balance, and whether it has room for one more forecast of the variant it pays for."""
    asked = [trace for trace in newest_first if trace.origin is Origin.PREDICT]
    scheduled = [
        trace for trace in newest_first if trace.origin in (Origin.ARENA, Origin.SHADOW, Origin.METACULUS)
    ]
    public_need = room_for_one(app, served or _latest_variant(app, asked))
    scheduled_need = room_for_one(app, _latest_variant(app, scheduled))
    return [
        _balance(app, "Public calls, today", app.public_budget(), public_need),
        _balance(app, "Scheduled, today", app.scheduled_budget(), scheduled_need),
        _balance(app, "All, this month", app.ledger.month(), max(public_need, scheduled_need)),
    ]


def _latest_variant(app: App, newest_first: Sequence[TraceSummary]) -> Variant | None:
    try:
        return app.stored_names.variant(newest_first[0].variant) if newest_first else None
    except InputError:
        return None


_SIZING_S = 30


def room_for_one(app: App, variant: Variant | None) -> int:
    """Return the room that the variant needs for a short Yes or No question, or 0 if that is not known."""
    if not variant or not variant.all_models:
        return 0
    # On AWS the console cannot see the search keys, and takes it that there is one.
    has_search = app.harness.researcher.providers or app.settings.foresay_predict_function
    priced = variant if has_search else variant.model_copy(update={"search": "none"})
    question = read_event({"title": "Will it snow?"}).question
    request = ForecastRequest(question, Supplied(), priced, Origin.REPLAY)
    try:
        return app.harness.assuming_keys(priced, replay=False).need(request, Deadline(_SIZING_S)).usual
    except InputError:
        return 0


def _balance(app: App, name: str, budget: Budget, needed: int) -> dict[str, Any]:
    balance = app.ledger.balance(budget)
    micros = {"spent": balance.spent, "held": balance.held, "cap": budget.cap, "needed": needed}
    return {
        "name": name,
        "setting": budget.setting,
        "has_room": balance.spent + needed <= budget.cap,
        **{f"{what}_usd": amount / MICROS_PER_USD for what, amount in micros.items()},
    }
