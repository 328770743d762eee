"""Forecasts each shadow question once with each variant, before its game or trading session starts."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from foresay.domain.diagnosis import explain
from foresay.domain.errors import CapSpent, FatalError, FieldError, notice
from foresay.domain.forecast import Status
from foresay.domain.question import Supplied
from foresay.domain.trace import Origin
from foresay.domain.variant import Variant
from foresay.live.job_report import WORKERS, Alarm, ItemState, JobItem, JobReport, status_detail
from foresay.live.leases import Checkpoint, Inputs, Lease, Leases
from foresay.live.service import ForecastService
from foresay.live.shadow.questions import ShadowQuestion, ShadowQuestions
from foresay.live.venue import Venue, VenueLoop
from foresay.storage.ledger import Budget

# A comma followed by `setting=` separates one variant's settings, not two variants.
_BETWEEN_VARIANTS = re.compile(r";|,(?!\s*\w+\s*=)")


@dataclass(frozen=True, slots=True)
class ShadowTask:
    """One shadow question for one variant to forecast."""

    fixture: ShadowQuestion
    """The question, which may be about a game or a price."""
    variant: Variant

    @property
    def name(self) -> str:
        return f"{self.fixture.question.id} by {self.variant.name}"


def split_variants(listed: str | None) -> list[str]:
    """Split a list of variants at its commas and semicolons.

    For example, "market,panel:trials=1,search=none" gives "market" and "panel:trials=1,search=none".
    """
    return [part.strip() for part in _BETWEEN_VARIANTS.split(listed or "") if part.strip()]


@dataclass
class ShadowForecaster(Venue[ShadowTask]):
    """Makes and stores the forecasts of shadow questions."""

    service: ForecastService
    questions: ShadowQuestions
    leases: Leases
    budget: Callable[[], Budget]

    def lease_name(self, window: ShadowTask) -> str:
        return f"shadow/{window.name}"

    def closes_at(self, window: ShadowTask) -> datetime:
        return window.fixture.starts_at

    def inputs(self, window: ShadowTask) -> Inputs:
        return Inputs(window.fixture.question, Supplied(), Origin.SHADOW, self.leases.clock.now())

    def due(self, variants: Sequence[Variant], ids: Sequence[str] = ()) -> list[ShadowTask]:
        """List the forecasts that are still to be made or repaired, soonest question first.

        With `ids`, list those questions, whether or not they have started or been forecast.
        """
        now = self.leases.clock.now()
        upcoming = (shadow for shadow in self.questions.recent(now) if shadow.starts_at > now)
        chosen = [self._question(question_id) for question_id in dict.fromkeys(ids)] or list(upcoming)
        named = {variant.name: variant for variant in variants}
        tasks = [ShadowTask(shadow, variant) for shadow in chosen for variant in named.values()]
        return [task for task in tasks if ids or self._is_due(self.leases.peek(self.lease_name(task)))]

    def forecast(self, tasks: Sequence[ShadowTask], report: JobReport, workers: int = WORKERS) -> None:
        """Make each forecast and add the outcome to the report.

        A spent cap, a rejected key or an outage stops that variant. Any other fallback counts as a failure,
        and later passes try to replace it until the question starts.
        """
        stopped: dict[str, FatalError] = {}
        loop = VenueLoop(self, self.service, self.leases, self.budget)

        def step(task: ShadowTask) -> JobItem:
            name = task.variant.name
            if name not in stopped:
                try:
                    return loop.answer(task, lambda lease: self._forecast(task, lease, loop, report))
                except FatalError as error:
                    stopped[name] = error
            return JobItem(task.name, ItemState.NOT_RUN, stopped[name].code)

        report.run_each(tasks, step, workers)
        for name, error in stopped.items():
            message = f"{name} stopped: {explain(error)}"
            if isinstance(error, CapSpent):
                report.warn(notice(error.code, message, variant=name))
            else:
                report.set_alarm(Alarm(error.code, message, ends_pass=False))

    def _forecast(
        self, task: ShadowTask, lease: Lease, loop: VenueLoop[ShadowTask], report: JobReport
    ) -> JobItem:
        if not self._is_due(lease.checkpoint):
            return JobItem(task.name, ItemState.SKIPPED, "it is already forecast")
        forecast = loop.forecast(task, lease, task.variant)
        lease.checkpoint = replace(lease.checkpoint, finished_for=task.variant.name)
        report.warn_of(forecast)
        state = ItemState.FAILED if forecast.status is Status.FALLBACK else ItemState.FORECAST
        return JobItem(task.name, state, status_detail(forecast), forecast.trace_id, forecast.probabilities)

    def _is_due(self, checkpoint: Checkpoint) -> bool:
        return not checkpoint.finished_for or checkpoint.needs_repair(self.leases.clock.now())

    def _question(self, question_id: str) -> ShadowQuestion:
        could_be_id = question_id.isascii() and 0 < len(question_id) < 200
        found = self.questions.get(question_id) if could_be_id else None
        if not found:
            raise FieldError("id", f"there is no shadow question {question_id[:80]!r}")
        return found
