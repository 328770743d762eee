"""One attempt at one forecast: its question and cutoff, and the limits on its time and money."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from random import Random
from typing import TypeVar

from foresay.domain.cutoff import Cutoff
from foresay.domain.errors import FatalError, Stopped
from foresay.domain.forecast import Reason
from foresay.domain.question import Question
from foresay.domain.times import iso
from foresay.domain.variant import Variant
from foresay.research.dry_run import DryRun
from foresay.research.trace_log import TraceLog
from foresay.runtime.deadline import Deadline
from foresay.runtime.journal import SCOPED_TTL_S, Found, Journal
from foresay.runtime.meter import Meter

_POLL_S = 0.01

T = TypeVar("T")


class Abandoned(BaseException):
    """Raised in a forecaster that is still running after its forecast has ended.

    It is no `Exception`, so that a retry loop in the forecaster does not swallow it.
    """


@dataclass
class Control:
    """Records that an attempt must end, so that a forecaster cannot go on by catching an exception."""

    always_answer: bool
    """True for a live caller, who gets a fallback where a run would stop."""
    dry_run: DryRun | None = None
    fatal: FatalError | None = None
    ended: bool = False
    calls_in_flight: int = 0
    lock: threading.Lock = field(default_factory=threading.Lock)


@dataclass(frozen=True)
class Attempt:
    """What every stage of one forecast works with. It carries the deadline from stage to stage."""

    question: Question
    cutoff: Cutoff
    variant: Variant
    now: datetime
    deadline: Deadline
    meter: Meter
    journal: Journal
    control: Control
    log: TraceLog
    random: Random = field(default_factory=Random)

    @property
    def today(self) -> datetime:
        """Return the cutoff, or the moment when a live forecast began."""
        return self.cutoff.at or self.now

    def within(self, seconds: float) -> "Attempt":
        """Return the same attempt with a shorter deadline."""
        return replace(self, deadline=self.deadline.within(seconds))

    def check(self, *, heed_stop: bool = True) -> None:
        """Raise if the attempt has ended, has met a fatal error, or has been asked to stop."""
        control = self.control
        if control.ended:
            raise Abandoned
        if heed_stop and not control.fatal and self.deadline.stop_requested:
            control.fatal = Stopped()
        if control.fatal:
            raise control.fatal

    @contextmanager
    def outside_call(self) -> Iterator[None]:
        """Wrap a call to the outside: refuse it once the attempt is over, and note a fatal error."""
        control = self.control
        with control.lock:
            control.calls_in_flight += 1
        try:
            self.check()
            yield
        except FatalError as error:
            if control.always_answer and not isinstance(error, Stopped):
                self.log.degrade(Reason(error.code), str(error), error.setting)
            else:
                control.fatal = control.fatal or error
            raise
        finally:
            with control.lock:
                control.calls_in_flight -= 1

    def wait_for_calls(self) -> None:
        """Wait until no outside call is in flight, or the deadline passes."""
        while self.control.calls_in_flight and self.deadline.remaining > 0:
            time.sleep(_POLL_S)

    def call_free(self, service: str, call: Callable[[], T]) -> T:
        """Call a free service through its breaker. While the service is down, this raises `ServiceError`."""
        circuit = self.meter.circuit
        return circuit.call_free(service, call) if circuit and service else call()

    def fetch(
        self,
        what: str,
        key: str,
        fetch: Callable[[], T],
        service: str = "",
        stand_in: Callable[[], T] | None = None,
    ) -> T:
        """Fetch something that the journal lacks. A dry run returns its stand-in, or raises `NotFound`."""
        if self.control.dry_run:
            return self.control.dry_run.read(what, key, stand_in)
        return self.call_free(service, fetch)

    def read_as_of_cutoff(
        self,
        kind: type[T],
        what: str,
        identity: str,
        fetch: Callable[[], T],
        *,
        live_ttl_s: float = 0,
        cost: Callable[[T], int] = lambda value: 0,
        service: str = "",
        stand_in: Callable[[], T] | None = None,
        is_local: bool = False,
    ) -> Found[T]:
        """Fetch something as it stood at the cutoff, through the journal.

        The past does not change, so its record serves every later forecast with that cutoff. A live
        forecast with no journal scope shares its record for `live_ttl_s`. `service` names the breaker
        of a free service. What `is_local` calls no service, so a dry run fetches it too.
        """
        if self.cutoff.at:
            key, ttl_s = f"{what}#{iso(self.cutoff.at)}", None
        else:
            key, ttl_s = self._key_for_today(what, live_ttl_s)
        guarded = partial(self.fetch, what, f"{key}#{identity}", fetch, service, stand_in)
        return self.journal.read(
            kind, f"{key}#{identity}", fetch if is_local else guarded, self.deadline, ttl_s=ttl_s, cost=cost
        )

    def read_today(
        self,
        kind: type[T],
        what: str,
        identity: str,
        fetch: Callable[[], T],
        *,
        service: str = "",
        stand_in: Callable[[], T] | None = None,
    ) -> Found[T]:
        """Fetch something as it stands today. A later attempt in the same run is given the same copy."""
        key, ttl_s = self._key_for_today(what, 0)
        guarded = partial(self.fetch, what, f"{key}#{identity}", fetch, service, stand_in)
        return self.journal.read(kind, f"{key}#{identity}", guarded, self.deadline, ttl_s=ttl_s)

    def _key_for_today(self, what: str, unscoped_ttl_s: float) -> tuple[str, float | None]:
        key = self.journal.event_key(what)
        return (key, SCOPED_TTL_S) if key else (f"{what}#live", unscoped_ttl_s)
