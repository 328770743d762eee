"""Polls Prophet Arena for open windows, forecasts them and submits the forecasts.

A window is the period in which the arena accepts one forecast for an event.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

from foresay.domain.diagnosis import diagnose
from foresay.domain.errors import FatalError, InputError, KeyRejected, ServiceError, StoreError, notice
from foresay.domain.forecast import Forecast, Reason, Status
from foresay.domain.variant import Variant
from foresay.live.job_report import WORKERS, Alarm, ItemState, JobItem, JobReport, status_detail
from foresay.live.leases import MAX_PAID_TRIES, Checkpoint, Lease
from foresay.live.venue import SUBMITTING_S, VenueLoop
from foresay.runtime.deadline import Deadline
from foresay.services.arena import AlreadySettled, Arena, Window
from foresay.storage.traces import TraceStore

CALL_S = 90


@dataclass
class Poller:
    """Finds the arena's open windows and submits one forecast for each."""

    arena: Arena
    loop: VenueLoop[Window]
    traces: TraceStore
    configured_agent: str
    redo_fallbacks: bool = False
    """Whether to try again at fallbacks that have used up their paid tries."""

    def run(
        self, variant: Variant, *, dry_run: bool = False, limit: int | None = None, workers: int = WORKERS
    ) -> JobReport:
        """Register the agent, then answer open windows until none is left or `limit` is reached."""
        report, seen = JobReport(), set[str]()
        agent = None if dry_run else self.register(report)
        while not report.ended and len(seen) != limit:
            room = None if limit is None else limit - len(seen)
            windows = self.due(agent, seen, report)[:room]
            if not windows:
                break
            seen.update(window.name for window in windows)
            self.answer(windows, agent, variant, report, workers)
        return report

    def register(self, report: JobReport) -> str:
        """Register the agent with the arena, and return the name to submit under.

        An outage is only a warning, since an earlier pass has usually registered the agent already.
        """
        try:
            return self.arena.register(self.configured_agent, Deadline(CALL_S))
        except FatalError as error:
            report.set_alarm(Alarm(error.code, str(error)))
        except ServiceError as error:
            if error.status == 403:
                report.set_alarm(Alarm(KeyRejected.code, f"ARENA_API_KEY may not enter an agent: {error}"))
            else:
                report.warn(notice("not_registered", f"the agent could not be registered: {error}"))
        return self.configured_agent

    def due(self, agent: str | None, seen: Collection[str], report: JobReport) -> list[Window]:
        """List the windows that need a forecast or a repair and are not in `seen`, soonest deadline first.

        The arena's list has no next page. Answered windows drop off it, so call again to get more.
        """
        arena, found = self.arena, dict[str, Window]()
        listings: dict[str, Callable[[], list[Window]]] = {
            "the open windows": lambda: self._rolling_windows(agent),
            "the weekly release": lambda: arena.weekly_windows(Deadline(CALL_S)),
        }
        for what, listing in listings.items():
            try:
                for window in listing():
                    found[window.name] = _merge_listings(found.get(window.name), window)
            except FatalError as error:
                report.set_alarm(Alarm(error.code, str(error)))
                return []
            except ServiceError as error:
                # A weekly key may not see the rolling windows.
                if error.status == 403:
                    report.warn(notice("key_lacks_access", f"this key may not read {what}"))
                elif all(item.name != what for item in report.items):
                    report.items.append(JobItem(what, ItemState.FAILED, str(error)))
        checkpoints = {name: self._checkpoint(window) for name, window in found.items() if name not in seen}
        waiting = [
            found[name] for name, each in checkpoints.items() if not agent or self._is_due(each, agent)
        ]
        # Repairs come last, since those windows have an answer already.
        return sorted(waiting, key=lambda w: (bool(checkpoints[w.name].finished_for), w.closes_at))

    def answer(
        self,
        windows: Sequence[Window],
        agent: str | None,
        variant: Variant,
        report: JobReport,
        workers: int = WORKERS,
    ) -> None:
        """Forecast each window and submit it as `agent`. If that is None, nothing is submitted."""

        def step(window: Window) -> JobItem:
            return self.loop.answer(window, lambda lease: self._answer(window, lease, agent, variant, report))

        report.run_each(windows, step, workers)

    def _answer(
        self, window: Window, lease: Lease, agent: str | None, variant: Variant, report: JobReport
    ) -> JobItem:
        lease.checkpoint = self._allowing_redo(lease.checkpoint)
        if not self._is_due(lease.checkpoint, agent):
            return JobItem(window.name, ItemState.SKIPPED, "it is already submitted")
        forecast = self.loop.forecast(window, lease, variant)
        _report_problems(forecast, report)
        detail = status_detail(forecast)
        if _is_submitted(lease.checkpoint, agent):
            return JobItem(window.name, ItemState.SKIPPED, f"another try did no better than the {detail}")
        item = JobItem(window.name, ItemState.FORECAST, detail, forecast.trace_id, forecast.probabilities)
        if not agent:
            return item
        if report.ended:
            return replace(item, state=ItemState.NOT_RUN, detail="the forecast is kept for the next pass")
        try:
            receipt = self.arena.submit(
                agent, window, forecast.probabilities, forecast.rationale, Deadline(SUBMITTING_S)
            )
        except AlreadySettled:
            item = replace(item, state=ItemState.SKIPPED, detail="the question has already settled")
        else:
            item = replace(item, state=ItemState.SUBMITTED)
            self._save_receipt(forecast, receipt, report)
        lease.checkpoint = replace(lease.checkpoint, finished_for=agent)
        return item

    def _save_receipt(self, forecast: Forecast, receipt: dict[str, Any], report: JobReport) -> None:
        try:
            self.traces.save(replace(self.traces.get(forecast.trace_id), receipt=receipt))
        except (InputError, StoreError) as error:
            report.warn(
                notice(
                    "receipt_not_stored",
                    f"a receipt was not stored, though the arena still lists it: {error}",
                )
            )

    def _checkpoint(self, window: Window) -> Checkpoint:
        return self._allowing_redo(self.loop.leases.peek(self.loop.venue.lease_name(window)))

    def _allowing_redo(self, checkpoint: Checkpoint) -> Checkpoint:
        return (
            replace(checkpoint, paid_tries=0) if self.redo_fallbacks and checkpoint.fell_back else checkpoint
        )

    def _is_due(self, checkpoint: Checkpoint, agent: str | None) -> bool:
        return not _is_submitted(checkpoint, agent) or checkpoint.needs_repair(self.arena.clock.now())

    def _rolling_windows(self, agent: str | None) -> list[Window]:
        """List the windows that the agent has not answered, and the answered ones that we may improve."""
        arena = self.arena
        unanswered = arena.open_windows(agent, Deadline(CALL_S))
        if not agent:
            return unanswered
        names = {window.name for window in unanswered}
        others = (each for each in arena.open_windows(None, Deadline(CALL_S)) if each.name not in names)
        return [*unanswered, *(each for each in others if self._checkpoint(each).forecast)]


def _is_submitted(checkpoint: Checkpoint, agent: str | None) -> bool:
    return checkpoint.finished_for is not None and agent in (None, checkpoint.finished_for)


def _merge_listings(rolling: Window | None, weekly: Window) -> Window:
    """Combine a window's two listings: the rolling one's prices, and the weekly one's rules and ticker."""
    if not rolling:
        return weekly
    event = replace(rolling.event, rules=weekly.event.rules, ticker=weekly.event.ticker)
    return replace(rolling, event=event)


def _report_problems(forecast: Forecast, report: JobReport) -> None:
    """Tell the operator of a rejected key, a spent cap or a fallback."""
    if Reason.KEY_REJECTED in forecast.reasons:
        # The pass goes on: a fallback beats a missed window.
        found = diagnose([Reason.KEY_REJECTED], forecast.cause, forecast.setting)
        message = f"{found} See trace {forecast.trace_id}."
        report.set_alarm(Alarm(KeyRejected.code, message, ends_pass=False))
    else:
        report.warn_of(forecast)
    if forecast.status is Status.FALLBACK:
        report.warn(
            notice(
                "fallbacks_retried",
                f"later passes replace the fallbacks. After {MAX_PAID_TRIES} paid tries at a window they"
                " try once a day, and `foresay arena run --redo-fallbacks` tries at once",
            )
        )
