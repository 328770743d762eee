"""Polls Prophet Arena for open windows, forecasts them and submits the forecasts.

A window is the period in which the arena accepts one round of forecasts for an event.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

from foresay.domain.errors import FatalError, InputError, KeyRejected, ServiceError, StoreError
from foresay.domain.forecast import Forecast, Reason, Status
from foresay.domain.times import iso
from foresay.domain.variant import Variant
from foresay.live.arena.windows import SUBMITTING_S, WindowForecaster
from foresay.live.job_report import WORKERS, Alarm, ItemState, JobItem, JobReport, status_detail
from foresay.live.leases import Busy, Checkpoint, Lease, Leases
from foresay.runtime.deadline import Deadline
from foresay.services.arena import AlreadySettled, Window
from foresay.storage.ledger import Budget
from foresay.storage.traces import TraceStore

CALL_S = 90


def lease_name(window: Window) -> str:
    """Return the name of the lease that stops a window from being forecast twice."""
    return f"arena/{window.name}"


@dataclass
class Poller:
    """Finds the arena's open windows and submits one forecast for each."""

    forecaster: WindowForecaster
    leases: Leases
    traces: TraceStore
    budget: Callable[[], Budget]
    configured_agent: str
    redo_fallbacks: bool = False
    """Whether to forecast again the open windows that were answered with a fallback."""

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
            return self.forecaster.arena.register(self.configured_agent, Deadline(CALL_S))
        except FatalError as error:
            report.set_alarm(Alarm(error.code, str(error)))
        except ServiceError as error:
            if error.status == 403:
                report.set_alarm(Alarm(KeyRejected.code, f"ARENA_API_KEY may not enter an agent: {error}"))
            else:
                report.warnings.append(f"the agent could not be registered: {error}")
        return self.configured_agent

    def due(self, agent: str | None, seen: Collection[str], report: JobReport) -> list[Window]:
        """List the windows that still need a forecast and are not in `seen`, soonest deadline first.

        The arena's list has no next page. Answered windows drop off it, so call again to get more.
        """
        arena, found = self.forecaster.arena, dict[str, Window]()
        listings: dict[str, Callable[[], list[Window]]] = {
            "the open windows": lambda: arena.open_windows(agent, Deadline(CALL_S)),
            "the weekly release": lambda: arena.weekly_windows(Deadline(CALL_S)),
        }
        if self.redo_fallbacks:
            listings["the answered windows"] = lambda: self._fallback_windows(skip=found)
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
                    report.warnings.append(f"this key may not read {what}")
                elif all(item.name != what for item in report.items):
                    report.items.append(JobItem(what, ItemState.FAILED, str(error)))
        fresh = (window for window in found.values() if window.name not in seen)
        waiting = (w for w in fresh if not agent or self._finished_for(w) != agent)
        return sorted(waiting, key=lambda window: window.closes_at)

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
            if self.forecaster.seconds_left(window) <= 0:
                return JobItem(window.name, ItemState.LATE, f"the window closed at {iso(window.closes_at)}")
            try:
                with self.leases.hold(lease_name(window)) as lease:
                    return self._answer(window, lease, agent, variant, report)
            except Busy as busy:
                return JobItem(window.name, ItemState.SKIPPED, str(busy))

        report.run_each(windows, step, workers)

    def _answer(
        self, window: Window, lease: Lease, agent: str | None, variant: Variant, report: JobReport
    ) -> JobItem:
        lease.checkpoint = self._reset_if_redoing(lease.checkpoint)
        if lease.checkpoint.finished_for and agent in (None, lease.checkpoint.finished_for):
            return JobItem(window.name, ItemState.SKIPPED, "it is already submitted")
        forecast = self.forecaster.forecast(window, lease, variant, self.budget())
        _report_problems(forecast, report)
        detail = status_detail(forecast)
        item = JobItem(window.name, ItemState.FORECAST, detail, forecast.trace_id, forecast.probabilities)
        if not agent:
            return item
        if report.ended:
            return replace(item, state=ItemState.NOT_RUN, detail="the forecast is kept for the next pass")
        try:
            receipt = self.forecaster.arena.submit(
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
            report.warnings.append(f"a receipt was not stored, though the arena still lists it: {error}")

    def _checkpoint(self, window: Window) -> Checkpoint:
        return self.leases.peek(lease_name(window))

    def _fallback_windows(self, skip: Collection[str]) -> list[Window]:
        windows = self.forecaster.arena.open_windows(None, Deadline(CALL_S))
        return [each for each in windows if each.name not in skip and self._checkpoint(each).fell_back]

    def _finished_for(self, window: Window) -> str | None:
        return self._reset_if_redoing(self._checkpoint(window)).finished_for

    def _reset_if_redoing(self, checkpoint: Checkpoint) -> Checkpoint:
        """Return an empty checkpoint in place of a fallback that is to be made again."""
        return Checkpoint() if self.redo_fallbacks and checkpoint.fell_back else checkpoint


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
        message = f"a model's or a search provider's key was rejected; see trace {forecast.trace_id}"
        report.set_alarm(Alarm(KeyRejected.code, message, ends_pass=False))
    if Reason.CAP_SPENT in forecast.reasons:
        report.warnings.append(
            "a spending cap is used up, so windows get the fallback; see FORESAY_SCHEDULED_USD and"
            " FORESAY_MONTHLY_USD"
        )
    if forecast.status is Status.FALLBACK:
        report.warnings.append(
            "once the cause is mended, `foresay arena run --redo-fallbacks` replaces the fallbacks"
        )
