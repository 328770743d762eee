"""The one loop that answers a venue: take a window's lease, make or repair its forecast, and submit it.

A venue is somewhere that asks for live forecasts, such as the arena. A window is one thing that it wants
forecast, with the time by which it wants it. The lease makes sure that each is paid for once.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Generic, TypeVar

from foresay.backtest.work import FORECAST_TIMEOUT_S
from foresay.domain.errors import FatalError, ForesayError, StoreError, notice
from foresay.domain.forecast import Forecast, Reason, Status
from foresay.domain.times import iso
from foresay.domain.trace import Trace
from foresay.domain.variant import Variant
from foresay.forecasting.harness import ForecastRequest
from foresay.live.job_report import ItemState, JobItem, Named
from foresay.live.leases import Busy, Checkpoint, Inputs, Lease, Leases
from foresay.live.repairs import Tries
from foresay.live.service import ForecastService
from foresay.live.stops import Stops
from foresay.runtime.deadline import Deadline
from foresay.storage.ledger import Budget

SUBMITTING_S = 60
_LOST_WARNING = notice(
    "forecast_lost",
    "an earlier forecast of this window was cut short after it may have been paid for; the baseline answers",
)

W = TypeVar("W", bound=Named)


class WindowClosed(ForesayError):
    """A window closed before its forecast was made."""

    code = "late"


class Venue(ABC, Generic[W]):
    """What the loop needs to know of a venue whose windows are of type `W`."""

    takes_a_guess = False
    """True where the baseline's answer beats silence. Otherwise a spent cap or a refused key raises."""

    @abstractmethod
    def lease_name(self, window: W) -> str:
        """Return the name under which a window's progress is stored."""

    @abstractmethod
    def closes_at(self, window: W) -> datetime | None:
        """Return the time after which a forecast is of no use, if there is one."""

    @abstractmethod
    def inputs(self, window: W) -> Inputs:
        """Return what to ask, as of now."""

    def is_outdated(self, window: W, checkpoint: Checkpoint, variant: Variant) -> bool:
        """Return whether a window's stored forecast must be made anew."""
        return False


@dataclass
class VenueLoop(Generic[W]):
    """Answers the windows of one venue."""

    venue: Venue[W]
    service: ForecastService
    leases: Leases
    budget: Callable[[], Budget]
    alone: bool = False
    """True if no other worker is alive, so that a lease which is held belongs to one that was killed."""

    def answer(self, window: W, work: Callable[[Lease], JobItem]) -> JobItem:
        """Do a window's work under its lease, unless the window has closed or another pass has it."""
        try:
            self._require_open(window)
            with self.leases.hold(self.venue.lease_name(window), take_over=self.alone) as lease:
                return work(lease)
        except Busy as busy:
            return JobItem(window.name, ItemState.SKIPPED, str(busy))
        except WindowClosed as closed:
            return JobItem(window.name, ItemState.LATE, str(closed))

    def kept(self, window: W, lease: Lease, variant: Variant) -> Forecast | None:
        """Return a window's stored forecast, having forgotten it if it is outdated."""
        if lease.checkpoint.forecast and self.venue.is_outdated(window, lease.checkpoint, variant):
            lease.checkpoint = Checkpoint()
        return lease.checkpoint.forecast

    def forecast(self, window: W, lease: Lease, variant: Variant, limit: Deadline | None = None) -> Forecast:
        """Return the best forecast of a window, first making or repairing it if need be."""
        kept, guesses = self.kept(window, lease, variant), self.venue.takes_a_guess
        was_lost = guesses and lease.checkpoint.asking and not kept
        tries = Tries(self.service, lease, self.service.names.variant("baseline") if was_lost else variant)
        if kept and not tries.wanted():
            return kept

        def in_time(request: ForecastRequest) -> Trace:
            left = self._seconds_left(window)
            seconds = min(FORECAST_TIMEOUT_S, max(left - SUBMITTING_S, left * 0.7) if guesses else left)
            deadline = limit.within(seconds) if limit else Deadline(seconds)
            stops = Stops(self.service.store.table)
            try:
                made = self.service.run(request, self.budget(), deadline, always_answer=guesses)
            except FatalError as error:
                stops.add(request.origin, variant.name, self.leases.clock.now(), error)
                raise
            if not guesses:
                stops.clear(request.origin, variant.name)
            return made

        trace = tries.run(lambda: self.venue.inputs(window), in_time)
        if not guesses:
            self._require_open(window)
        forecast = tries.keep_better(_marked_as_lost(trace) if was_lost else trace)
        # Stored before it is submitted, in case of a crash. If that fails, the window is still answered.
        with suppress(StoreError):
            lease.save(lease.checkpoint)
        return forecast

    def _seconds_left(self, window: W) -> float:
        closes_at = self.venue.closes_at(window)
        return (closes_at - self.leases.clock.now()).total_seconds() if closes_at else float("inf")

    def _require_open(self, window: W) -> None:
        closes_at = self.venue.closes_at(window)
        if closes_at and closes_at <= self.leases.clock.now():
            raise WindowClosed(f"refused: the window closed at {iso(closes_at)}")


def _marked_as_lost(trace: Trace) -> Trace:
    """Mark the baseline's answer as a fallback, so that a later pass replaces it."""
    reasons = (Reason.INTERNAL_ERROR,)
    forecast = replace(trace.forecast, status=Status.FALLBACK, reasons=reasons, cause=_LOST_WARNING)
    return replace(trace, forecast=forecast, warnings=(*trace.warnings, _LOST_WARNING))
