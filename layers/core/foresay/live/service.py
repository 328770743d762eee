"""Runs the harness for callers who need an answer by a deadline, and saves the trace."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TypeVar

from foresay.domain.cutoff import read_as_of
from foresay.domain.errors import ForesayError, InputError, notice
from foresay.domain.event import Event
from foresay.domain.forecast import Forecast, Reason, Status
from foresay.domain.records import digest
from foresay.domain.trace import Origin, Trace
from foresay.domain.variant import Variant
from foresay.forecasting.harness import ForecastRequest, Harness
from foresay.forecasting.registry import with_own_settings
from foresay.forecasting.space import NOTHING_TO_GO_ON, can_answer
from foresay.forecasting.variants import NameResolver
from foresay.live.history.store import LiveHistory
from foresay.research.base_rates import PastResults
from foresay.runtime.deadline import Deadline
from foresay.runtime.threads import spawn
from foresay.storage.ledger import Budget
from foresay.storage.protocols import Delete, Put, Store, from_row, to_fields
from foresay.storage.traces import TraceStore

REPEAT_TTL_S = 600
# Long enough for the repeats that are waiting to see it.
_FALLBACK_TTL_S = 10
# The shares of a deadline that are reserved for saving the trace, and allowed for one read of the store.
_STORING_SHARE, _LOOKUP_SHARE = 0.06, 0.1
_POLL_S = 0.1
_DOUBLE_CLICK_S = 3

T = TypeVar("T")
log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Answer:
    """A forecast and the warnings to show with it."""

    forecast: Forecast
    warnings: tuple[str, ...]


@dataclass
class ForecastService:
    """Makes forecasts within a deadline, and stores their traces."""

    harness: Harness
    store: Store
    names: NameResolver
    on_trace: Callable[[Trace], None] = lambda trace: None
    scored: bool = True
    """Whether live forecasts are added to the live history, where they are later scored."""
    keys_digest: str = ""
    """A hash of the keys and the deadline. An answer made with others is not given to a repeat."""
    _histories: dict[tuple[str, ...], PastResults] = field(default_factory=dict)

    def run_and_save(self, request: ForecastRequest, budget: Budget, deadline: Deadline) -> Trace:
        """Forecast one question, save its trace and return the trace."""
        return self.save(self.run(request, budget, deadline), deadline)

    def run(
        self, request: ForecastRequest, budget: Budget, deadline: Deadline, *, always_answer: bool = True
    ) -> Trace:
        """Forecast one question and return its trace, leaving some of the deadline for `save`.

        A spent cap or a rejected key raises, unless `always_answer` is set.
        """
        working = deadline.within(deadline.remaining * (1 - _STORING_SHARE))
        request = self._with_base_rate(request, working)
        return self.harness.forecast(request, budget, working, always_answer=always_answer)

    def save(
        self, trace: Trace, deadline: Deadline, *, scored: bool = True, in_place_of: Forecast | None = None
    ) -> Trace:
        """Store the trace and, if `scored`, add it to the live history. A failure is logged, not raised."""

        def write() -> None:
            TraceStore(self.store).save(trace)
            if self.scored and scored:
                LiveHistory(self.store).add(trace, in_place_of)

        # A store that hangs must not hold back an answer that is ready.
        storing = deadline.within(max(3.0, deadline.remaining * _LOOKUP_SHARE))
        best_effort(write, storing, f"storing trace {trace.trace_id}")
        self.on_trace(trace)
        return trace

    def predict(
        self, event: Event, variant: Variant, budget: Budget, deadline: Deadline, *, by_hand: bool = False
    ) -> Answer:
        """Answer a `/predict` request.

        If it needs a model, a repeat within ten minutes gets the first answer and costs nothing. A repeat
        that arrives while the first is still running waits for it, and only such a repeat gets a fallback.
        A person who asks `by_hand` may have mended something since, so they get no degraded answer twice.
        """
        request = self._request_for(event, variant)
        if event.question.scale and not can_answer(
            with_own_settings(variant), event.question, request.supplied
        ):
            raise InputError(f"{variant.name} cannot answer this: {NOTHING_TO_GO_ON}", field="min")
        if not (variant.paid or by_hand):
            return _answer_of(self.run_and_save(request, budget, deadline))
        can_search = bool(self.harness.researcher.providers)
        key = f"answer#{digest(event, variant.hash(), self.keys_digest, can_search, by_hand)}"
        claimed_elsewhere = False
        while True:
            look = partial(self._claim, key, deadline, has_waited=claimed_elsewhere)
            claim = best_effort(look, _short(deadline), "looking for a repeat")
            if isinstance(claim, Answer):
                return claim
            # None means that the store failed, and then the forecast is made without a claim.
            claimed_elsewhere = claim is False
            if not claimed_elsewhere or deadline.remaining < 2 * _POLL_S:
                break
            time.sleep(_POLL_S)
        allowed = deadline.within(0) if claimed_elsewhere else deadline
        answer = _answer_of(self.run_and_save(request, budget, allowed))
        if claim:
            is_final = (
                answer.forecast.status is Status.OK
                if by_hand
                else answer.forecast.status is not Status.FALLBACK
            )
            kept_s = REPEAT_TTL_S if variant.paid else _DOUBLE_CLICK_S
            best_effort(
                lambda: self._release(key, answer, kept_s if is_final else 0),
                _short(deadline),
                "keeping the answer",
            )
        return answer

    def answer_at_once(self, event: Event, budget: Budget, why: Reason) -> Answer:
        """Answer with the baseline, marked as a fallback. It calls no service, and stores nothing."""
        trace = self.harness.forecast(
            self._request_for(event, self._offline), budget, Deadline(1), always_answer=True
        )
        marked = replace(trace.forecast, status=Status.FALLBACK, reasons=(why,), trace_id="")
        return _answer_of(replace(trace, forecast=marked))

    @cached_property
    def _offline(self) -> Variant:
        return self.names.variant({"name": "baseline", "forecaster": "baseline", "price_lookup": False})

    def _claim(self, key: str, deadline: Deadline, *, has_waited: bool) -> Answer | bool:
        """Return the cached answer, or else whether this caller won the right to make it."""
        table = self.store.table
        row = table.get(key, "value") or (table.get(key, "fallback") if has_waited else None)
        if row:
            return False if row.number("pending") else from_row(self.store, Answer, row)
        return table.write(Put(key, "value", {"pending": 1}, deadline.remaining + 1, if_absent=True))

    def _release(self, key: str, answer: Answer, kept_s: float) -> None:
        """Cache the answer for repeats. With 0 seconds, only those that are already waiting get it."""
        fields = to_fields(self.store, answer, "cache/expiring")
        if not kept_s:
            self.store.table.write(Delete(key, "value"), Put(key, "fallback", fields, _FALLBACK_TTL_S))
        else:
            self.store.table.write(Put(key, "value", fields, kept_s))

    def _request_for(self, event: Event, variant: Variant) -> ForecastRequest:
        now = self.harness.clock.now()
        # With no snapshot time, the request's prices and sources are dated now, so a cutoff drops them.
        recorded = min(event.snapshot.last, now) if event.snapshot else now
        supplied = event.supplied(recorded)
        if event.as_of_date is None:
            question = replace(event.question, horizon=event.close_time)
            return ForecastRequest(question, supplied, variant, Origin.PREDICT)
        as_of = read_as_of(event.as_of_date, now)
        return ForecastRequest(event.question, supplied, variant, Origin.PREDICT, as_of)

    def _with_base_rate(self, request: ForecastRequest, deadline: Deadline) -> ForecastRequest:
        names = request.variant.history
        if not names or request.question.scale:
            return request
        history = self._histories.get(names)
        if not history:
            history = best_effort(lambda: self.history(names), _short(deadline), "loading the history")
        if not history:
            warning = notice("history_unread", "the history was not loaded, so there is no base rate")
            return replace(request, warnings=(*request.warnings, warning))
        rate = history.base_rate(request.question, request.as_of or self.harness.clock.now())
        return replace(request, supplied=replace(request.supplied, base_rate=rate))

    def history(self, names: tuple[str, ...]) -> PastResults:
        """Load the named datasets as a source of base rates, once for each set of names."""
        if names not in self._histories:
            cases = (case for name in names for case in self.names.dataset(name).cases)
            self._histories[names] = PastResults(cases)
        return self._histories[names]


def best_effort(call: Callable[[], T], deadline: Deadline, what: str) -> T | None:
    """Return the result of `call`. If it raises a `ForesayError` or is late, log that and return None."""
    try:
        return deadline.result(spawn(call), what)
    except ForesayError as error:
        log.warning("%s failed: %s", what, error)
        return None


def _short(deadline: Deadline) -> Deadline:
    """Return the part of the deadline that one call to the store may use."""
    return deadline.within(max(0.3, deadline.remaining * _LOOKUP_SHARE))


def _answer_of(trace: Trace) -> Answer:
    return Answer(trace.forecast, trace.warnings)
