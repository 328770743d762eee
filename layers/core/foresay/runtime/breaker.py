"""Circuit breakers: once a service keeps failing, no more calls are sent to it."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import TypeVar

from foresay.domain.errors import ForesayError, KeyRejected, OutOfTime, ServiceDown, ServiceError
from foresay.domain.times import Clock

FAILURES_TO_OPEN = 5
QUESTIONS_TO_OPEN = 2
"""The failures must come from this many questions, since one question's may be its own fault."""
MIN_PROBE_S, MAX_PROBE_S = 2, 15

T = TypeVar("T")


class Breaker:
    """Counts one service's failures in a row, and opens when there are too many.

    With `probes`, an open breaker now and then lets one question through. Any success closes it.
    """

    def __init__(self, service: str, clock: Clock, *, probes: bool) -> None:
        self._service = service
        self._clock = clock
        self._probes = probes
        self._lock = threading.Lock()
        self._reset()

    def _reset(self) -> None:
        self._failures = 0
        self._failed_questions: set[Hashable] = set()
        self._last_error: ForesayError | None = None
        self._opened_at: float | None = None
        self._probing: set[Hashable] = set()
        # Questions that have failed take turns apart from new ones, so they cannot use up every probe.
        self._probed_at: dict[str, float] = {}

    def refusal(self, question: Hashable) -> ServiceDown | KeyRejected | None:
        """Return the error that refuses this question's calls, or None if they may be sent."""
        with self._lock:
            if self._opened_at is None or question in self._probing:
                return None
            now, queue = self._now(), "failed" if question in self._failed_questions else "new"
            probed_at = self._probed_at.get(queue, self._opened_at)
            pause = min(MAX_PROBE_S, max(MIN_PROBE_S, probed_at - self._opened_at))
            if self._probes and now >= probed_at + pause:
                self._probed_at[queue] = now
                self._probing.add(question)
                return None
            if isinstance(self._last_error, KeyRejected):
                return KeyRejected(str(self._last_error), setting=self._last_error.setting)
            return ServiceDown(
                f"{self._failures} calls in a row to {self._service} failed, so no more are sent for now."
                f" The last error: {self._last_error}"
            )

    def succeeded(self) -> None:
        """Record that the service answered, which closes the breaker."""
        with self._lock:
            self._reset()

    def failed(self, question: Hashable, error: ForesayError) -> None:
        """Record a call that failed after its retries."""
        if isinstance(error, OutOfTime) and not error.may_be_billed:
            return  # It was never sent, so it says nothing about the service.
        with self._lock:
            self._failures += 1
            self._failed_questions.add(question)
            self._last_error = error
            self._probing.discard(question)
            widespread = len(self._failed_questions) >= QUESTIONS_TO_OPEN
            if self._opened_at is None and widespread and self._failures >= FAILURES_TO_OPEN:
                self._opened_at = self._now()

    def _now(self) -> float:
        return self._clock.now().timestamp()


@dataclass
class Breakers:
    """The breakers that one attempt at a run shares, or that all live forecasts share."""

    clock: Clock
    live: bool
    _paid: dict[str, Breaker] = field(default_factory=dict)
    _free: dict[str, Breaker] = field(default_factory=dict)

    def paid(self, service: str) -> Breaker:
        """Return the breaker of a model or a search provider. In a run, it stays open until a resume."""
        return self._paid.setdefault(service, Breaker(service, self.clock, probes=self.live))

    def free(self, service: str) -> Breaker:
        """Return the breaker of a service that a forecast can do without, such as the archive."""
        return self._free.setdefault(service, Breaker(service, self.clock, probes=True))

    def paid_services(self) -> list[str]:
        """List the models and search providers that have been called."""
        return list(self._paid)


@dataclass(frozen=True)
class Circuit:
    """One forecast's way through the breakers."""

    breakers: Breakers
    question: Hashable
    models: tuple[str, ...] = ()
    """The models that can answer it."""

    def check(self, service: str) -> None:
        """Raise if a paid call to this service would be wasted.

        A run spends nothing once any paid service is down. A live forecast buys no research while all of
        its models are down.
        """
        breakers = self.breakers
        needed = [service] if breakers.live else [service, *breakers.paid_services()]
        for name in needed:
            self._require_any((name,))
        self._require_any(self.models)

    def _require_any(self, services: tuple[str, ...]) -> None:
        refusal = None
        for name in services:
            refusal = self.breakers.paid(name).refusal(self.question)
            if not refusal:
                return
        if refusal:
            raise refusal

    def call_free(self, service: str, call: Callable[[], T]) -> T:
        """Make a call to a service that the forecast can do without. While it is down, raise `ServiceError`.

        Only outages count against it, since "not found" is one of its ordinary answers.
        """
        breaker = self.breakers.free(service)
        refusal = breaker.refusal(self.question)
        if refusal:
            raise ServiceError(str(refusal), transient=True)
        try:
            value = call()
        except ServiceError as error:
            if error.transient or isinstance(error, OutOfTime):
                breaker.failed(self.question, error)
            else:
                breaker.succeeded()
            raise
        breaker.succeeded()
        return value
