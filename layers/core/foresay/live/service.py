"""The desk answers every caller who cannot be told to come back later, and keeps the trace."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TypeVar

from foresay.domain.cutoff import read_as_of
from foresay.domain.errors import ForesayError
from foresay.domain.event import Event
from foresay.domain.forecast import Forecast, Status
from foresay.domain.question import Supplied
from foresay.domain.records import digest
from foresay.domain.trace import Origin, Trace
from foresay.domain.variant import Variant
from foresay.forecasting.contamination import contamination_warnings
from foresay.forecasting.names import NameResolver
from foresay.forecasting.pipeline import Pipeline
from foresay.forecasting.request import ForecastRequest
from foresay.live.history.store import LiveHistory
from foresay.research.base_rates import History
from foresay.runtime.deadline import Deadline
from foresay.runtime.threads import spawn
from foresay.storage.cache import from_row, to_fields
from foresay.storage.ledger import Budget
from foresay.storage.protocols import Delete, Put, Store
from foresay.storage.traces import TraceStore

REPEAT_TTL_S = 600
# Of the deadline: what is kept back for storing the trace, and what one look at the store may take.
_STORING_SHARE, _LOOKUP_SHARE = 0.06, 0.1
_POLL_S = 0.1

T = TypeVar("T")
log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Answer:
    forecast: Forecast
    warnings: tuple[str, ...]


@dataclass
class ForecastService:
    pipeline: Pipeline
    store: Store
    names: NameResolver
    on_trace: Callable[[Trace], None] = lambda trace: None
    scored: bool = True
    """Whether its live forecasts join the record that is scored."""
    _histories: dict[tuple[str, ...], History] = field(default_factory=dict)

    def run_and_save(self, job: ForecastRequest, scope: Budget, deadline: Deadline) -> Trace:
        """Always a trace, inside the deadline. One that cannot be stored is logged."""
        return self.save(self.run(job, scope, deadline), deadline)

    def run(
        self, job: ForecastRequest, scope: Budget, deadline: Deadline, *, always_answer: bool = True
    ) -> Trace:
        """Leaves enough of the deadline for `keep`."""
        working = deadline.within(deadline.remaining * (1 - _STORING_SHARE))
        job = self._with_history(job, working)
        return self.pipeline.forecast(job, scope, working, always_answer=always_answer)

    def save(self, trace: Trace, deadline: Deadline) -> Trace:
        def save() -> None:
            TraceStore(self.store).save(trace)
            if self.scored:
                LiveHistory(self.store).add(trace)

        # The sooner of the two: a store that hangs must not hold back an answer that is ready.
        storing = deadline.within(max(3.0, deadline.remaining * _LOOKUP_SHARE))
        best_effort(save, storing, f"storing trace {trace.trace_id}")
        self.on_trace(trace)
        return trace

    def predict(self, event: Event, variant: Variant, scope: Budget, deadline: Deadline) -> Answer:
        """A request repeated within minutes gets the first one's answer, also while that is being made."""
        job = self._job(event, variant, deadline)
        if variant.method != "model":
            return _answer_of(self.run_and_save(job, scope, deadline))
        key = f"answer#{digest(event, variant.hash())}"
        while True:
            found = best_effort(lambda: self._claim(key, deadline), _brief(deadline), "looking for a repeat")
            if isinstance(found, Answer):
                return found
            if found is not False or deadline.remaining < 2 * _POLL_S:
                break
            time.sleep(_POLL_S)
        answer = _answer_of(
            self.run_and_save(job, scope, deadline if found is not False else deadline.within(0))
        )
        if found:
            best_effort(lambda: self._release(key, answer), _brief(deadline), "keeping the answer")
        return answer

    def _claim(self, key: str, deadline: Deadline) -> Answer | bool:
        """The earlier answer; else whether this caller is the one to make it."""
        if self.store.table.write(Put(key, "value", {"pending": 1}, deadline.remaining + 1, if_absent=True)):
            return True
        row = self.store.table.get(key, "value")
        return from_row(self.store, Answer, row) if row and not row.number("pending") else False

    def _release(self, key: str, answer: Answer) -> None:
        if answer.forecast.status is Status.FALLBACK:
            self.store.table.write(Delete(key, "value"))
        else:
            fields = to_fields(self.store, answer, "cache/expiring")
            self.store.table.write(Put(key, "value", fields, REPEAT_TTL_S))

    def _job(self, event: Event, variant: Variant, deadline: Deadline) -> ForecastRequest:
        now = self.pipeline.clock.now()
        # With no snapshot time, what a request carries is today's, so a cutoff drops it.
        recorded = min(event.snapshot.last, now) if event.snapshot else now
        supplied = Supplied(event.quote(recorded), event.recorded_sources(recorded))
        if event.as_of_date is None:
            return ForecastRequest(
                replace(event.question, horizon=event.close_time), supplied, variant, Origin.PREDICT
            )
        as_of = read_as_of(event.as_of_date, now)
        table = self.pipeline.models.table
        warnings = best_effort(
            lambda: contamination_warnings(variant, table, as_of), _brief(deadline), "reading the models"
        )
        return ForecastRequest(
            event.question, supplied, variant, Origin.PREDICT, as_of, warnings=warnings or ()
        )

    def _with_history(self, job: ForecastRequest, deadline: Deadline) -> ForecastRequest:
        if not (names := job.variant.history):
            return job
        if not (history := self._histories.get(names)):
            history = best_effort(lambda: self.history(names), _brief(deadline), "loading the history")
        if not history:
            return replace(
                job, warnings=(*job.warnings, "the history was not loaded, so there is no base rate")
            )
        rate = history.base_rate(job.question, job.as_of or self.pipeline.clock.now())
        return replace(job, supplied=replace(job.supplied, base_rate=rate))

    def history(self, names: tuple[str, ...]) -> History:
        if names not in self._histories:
            self._histories[names] = History(
                case for name in names for case in self.names.dataset(name).cases
            )
        return self._histories[names]


def best_effort(job: Callable[[], T], deadline: Deadline, what: str) -> T | None:
    try:
        return deadline.result(spawn(job), what)
    except ForesayError as error:
        log.warning("%s failed: %s", what, error)
        return None


def _brief(deadline: Deadline) -> Deadline:
    return deadline.within(max(0.3, deadline.remaining * _LOOKUP_SHARE))


def _answer_of(trace: Trace) -> Answer:
    return Answer(trace.forecast, trace.warnings)
