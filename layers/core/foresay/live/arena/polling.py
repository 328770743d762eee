"""A pass over the arena: register, list what is open, forecast and submit, until nothing new is listed."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

from foresay.domain.errors import FatalError, InputError, KeyRejected, ServiceError, StoreError
from foresay.domain.forecast import Forecast, Reason, Status
from foresay.domain.variant import Variant
from foresay.live.arena.windows import SUBMITTING_S, WindowForecaster
from foresay.live.job_report import WORKERS, Alarm, ItemState, JobItem, JobReport
from foresay.live.leases import Busy, Checkpoint, Lease, Leases
from foresay.runtime.deadline import Deadline
from foresay.services.arena import AlreadySettled, Window
from foresay.storage.ledger import Budget
from foresay.storage.traces import TraceStore

CALL_S = 90


def lease_name(window: Window) -> str:
    return f"arena/{window.name}"


@dataclass
class Poller:
    forecaster: WindowForecaster
    leases: Leases
    traces: TraceStore
    scope: Callable[[], Budget]
    configured_agent: str
    redo_fallbacks: bool = False
    """Forecast again the open windows that were answered with a fallback. Only an operator asks for this."""

    def run(
        self, variant: Variant, *, dry_run: bool = False, limit: int | None = None, workers: int = WORKERS
    ) -> JobReport:
        tally, seen = JobReport(), set[str]()
        agent = None if dry_run else self.register(tally)
        while not tally.ended and len(seen) != limit:
            if not (windows := self.due(agent, seen, tally)[: limit and limit - len(seen)]):
                break
            seen.update(window.name for window in windows)
            self.answer(windows, agent, variant, tally, workers)
        return tally

    def register(self, tally: JobReport) -> str:
        """An outage here ends nothing: on every pass but the first, the agent is already registered."""
        try:
            return self.forecaster.arena.register(self.configured_agent, Deadline(CALL_S))
        except FatalError as halt:
            tally.raise_alarm(Alarm(halt.code, str(halt)))
        except ServiceError as error:
            if error.status == 403:
                tally.raise_alarm(Alarm(KeyRejected.code, f"ARENA_API_KEY may not enter an agent: {error}"))
            else:
                tally.warnings.append(f"the agent could not be registered: {error}")
        return self.configured_agent

    def due(self, agent: str | None, seen: Collection[str], tally: JobReport) -> list[Window]:
        """Soonest deadline first. The arena has no next page: answered windows drop off the list."""
        arena, found = self.forecaster.arena, dict[str, Window]()
        listings: dict[str, Callable[[], list[Window]]] = {
            "the open windows": lambda: arena.open_windows(agent, Deadline(CALL_S)),
            "the weekly release": lambda: arena.weekly_windows(Deadline(CALL_S)),
        }
        if self.redo_fallbacks:
            listings["the answered windows"] = lambda: [
                w
                for w in arena.open_windows(None, Deadline(CALL_S))
                if w.name not in found and self._checkpoint(w).fell_back
            ]
        for what, listing in listings.items():
            try:
                for window in listing():
                    found[window.name] = _joined(found.get(window.name), window)
            except FatalError as halt:
                tally.raise_alarm(Alarm(halt.code, str(halt)))
                return []
            except ServiceError as error:
                # A weekly key may not see the rolling windows.
                if error.status == 403:
                    tally.warnings.append(f"this key may not read {what}")
                elif all(item.name != what for item in tally.items):
                    tally.items.append(JobItem(what, ItemState.FAILED, str(error)))
        fresh = (window for window in found.values() if window.name not in seen)
        waiting = (w for w in fresh if not agent or self._wanted(self._checkpoint(w)).finished_for != agent)
        return sorted(waiting, key=lambda window: window.closes_at)

    def answer(
        self,
        windows: Sequence[Window],
        agent: str | None,
        variant: Variant,
        tally: JobReport,
        workers: int = WORKERS,
    ) -> None:
        """With no agent, nothing is submitted."""

        def step(window: Window) -> JobItem:
            if late := self.forecaster.too_late(window):
                return JobItem(window.name, ItemState.LATE, late)
            try:
                with self.leases.hold(lease_name(window)) as lease:
                    return self._answer(window, lease, agent, variant, tally)
            except Busy as busy:
                return JobItem(window.name, ItemState.SKIPPED, str(busy))

        tally.work(windows, step, workers)

    def _answer(
        self, window: Window, lease: Lease, agent: str | None, variant: Variant, tally: JobReport
    ) -> JobItem:
        lease.checkpoint = self._wanted(lease.checkpoint)
        if lease.checkpoint.finished_for and agent in (None, lease.checkpoint.finished_for):
            return JobItem(window.name, ItemState.SKIPPED, "it is already submitted")
        forecast = self.forecaster.forecast(window, lease, variant, self.scope())
        detail = _report(forecast, tally)
        item = JobItem(window.name, ItemState.FORECAST, detail, forecast.trace_id, forecast.probabilities)
        if not agent:
            return item
        if tally.ended:
            return replace(item, state=ItemState.NOT_RUN, detail="the forecast is kept for the next pass")
        try:
            receipt = self.forecaster.arena.submit(
                agent, window, forecast.probabilities, forecast.rationale, Deadline(SUBMITTING_S)
            )
        except AlreadySettled:
            item = replace(item, state=ItemState.SKIPPED, detail="the question has already settled")
        else:
            item = replace(item, state=ItemState.SUBMITTED)
            self._keep_receipt(forecast, receipt, tally)
        lease.checkpoint = replace(lease.checkpoint, finished_for=agent)
        return item

    def _keep_receipt(self, forecast: Forecast, receipt: dict[str, Any], tally: JobReport) -> None:
        try:
            self.traces.save(replace(self.traces.get(forecast.trace_id), receipt=receipt))
        except (InputError, StoreError) as error:
            tally.warnings.append(f"a receipt was not stored, though the arena still lists it: {error}")

    def _checkpoint(self, window: Window) -> Checkpoint:
        return self.leases.peek(lease_name(window))

    def _wanted(self, checkpoint: Checkpoint) -> Checkpoint:
        return Checkpoint() if self.redo_fallbacks and checkpoint.fell_back else checkpoint


def _joined(rolling: Window | None, weekly: Window) -> Window:
    """A window can be on both lists: one has its crowd, and the other its rules and ticker."""
    if not rolling:
        return weekly
    return replace(
        rolling, event=replace(rolling.event, rules=weekly.event.rules, ticker=weekly.event.ticker)
    )


def _report(forecast: Forecast, tally: JobReport) -> str:
    if Reason.KEY_REJECTED in forecast.reasons:
        # The pass goes on: a fallback beats a missed window.
        message = f"a model's or a search provider's key was rejected; see trace {forecast.trace_id}"
        tally.raise_alarm(Alarm(KeyRejected.code, message, ends_pass=False))
    if Reason.CAP_SPENT in forecast.reasons:
        tally.warnings.append(
            "a spending cap is used up, so windows get the fallback; see FORESAY_SCHEDULED_USD and"
            " FORESAY_MONTHLY_USD"
        )
    if forecast.status is Status.FALLBACK:
        tally.warnings.append(
            "once the cause is mended, `foresay arena run --redo-fallbacks` replaces the fallbacks"
        )
    return "" if forecast.status is Status.OK else f"{forecast.status}: {', '.join(forecast.reasons)}"
