"""One attempt at one forecast: its question and cutoff, its limits, and the log that becomes its trace.

Research fetches through it, so that each read goes by way of the journal and the breakers.
"""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from random import Random
from typing import Any, TypeVar

from foresay.domain.cutoff import Cutoff
from foresay.domain.diagnosis import gravity
from foresay.domain.errors import FatalError, Notice, Stopped, notice
from foresay.domain.evidence import Evidence, EvidenceKind, Rejection, Tier
from foresay.domain.forecast import Reason, ResearchOutcome, research_outcome
from foresay.domain.question import Question
from foresay.domain.text import clip
from foresay.domain.times import iso
from foresay.domain.trace import ModelCall, Query, Stage, Step, StepKind
from foresay.domain.variant import Variant
from foresay.research.dry_run import DryRun
from foresay.runtime.deadline import Deadline
from foresay.runtime.journal import SCOPED_TTL_S, Found, Journal
from foresay.runtime.meter import Meter

_POLL_S = 0.01

T = TypeVar("T")

UNFINISHED = "did not finish"
MAX_WARNINGS = 200
_MAX_CAUSE_CHARS = 600
# The reasons that can cost a forecast its answer, which a cause names first.
_GRAVE = (
    Reason.CAP_SPENT,
    Reason.KEY_REJECTED,
    Reason.LEDGER_UNREACHABLE,
    Reason.LONG_WAIT,
    Reason.FORECASTER_FAILED,
    Reason.INTERNAL_ERROR,
    Reason.MODEL_FAILED,
)


class Abandoned(BaseException):
    """Raised in a forecaster that is still running after its forecast has ended.

    It is no `Exception`, so that a retry loop in the forecaster does not swallow it.
    """


@dataclass
class OpenStep:
    """A step of the forecast. It is logged as it starts, so that one abandoned at the deadline shows."""

    kind: StepKind
    subject: str
    start_s: float
    meter: Meter | None = None
    """It pays for this step alone."""
    end_s: float | None = None
    outcome: str = UNFINISHED
    stored_micros: int = 0
    """What its result cost when it was first bought, if it came from the journal."""
    reused: bool = False
    probabilities: dict[str, float] = field(default_factory=dict)
    call: ModelCall | None = None

    def closed(self, now_s: float, call: int | None) -> Step:
        """Return the step as it stands. A request still in flight counts at its worst case."""
        charges = tuple(self.meter.charges) if self.meter else ()
        outcome = self.outcome
        if outcome == UNFINISHED and self.meter:
            outcome = charges[-1].outcome if charges else "was never sent"
        return Step(
            self.kind,
            self.subject,
            outcome,
            self.start_s,
            (self.end_s or now_s) - self.start_s,
            self.stored_micros + sum(charge.cost_micros for charge in charges),
            self.reused,
            self.probabilities,
            call,
            charges,
        )

    def update_call(self, **changes: Any) -> None:
        """Change fields of the model call that this step records."""
        assert self.call
        self.call = replace(self.call, **changes)


@dataclass
class TraceLog:
    """Everything that one forecast has asked, read and been warned of so far. Any thread may write to it."""

    started: float = field(default_factory=time.monotonic)
    stages: list[Stage] = field(default_factory=list)
    steps: list[OpenStep] = field(default_factory=list)
    queries: list[Query] = field(default_factory=list)
    replaced_models: dict[str, str] = field(default_factory=dict)
    routes: dict[str, tuple[str, str]] = field(default_factory=dict)
    evidence: list[Evidence] = field(default_factory=list)
    """What the forecaster was given to read, less what it then set aside."""
    tiers: set[Tier] = field(default_factory=set)
    """The tiers of all that it was given, since what it set aside may have swayed it too."""
    rejections: list[Rejection] = field(default_factory=list)
    dropped_pages: dict[str, Rejection] = field(default_factory=dict)
    """The latest verdict on each page that was found and not kept, by URL."""
    warnings: list[Notice] = field(default_factory=list)
    reasons: list[Reason] = field(default_factory=list)
    _settings: dict[Reason, str] = field(default_factory=dict)
    _causes: dict[Reason, str] = field(default_factory=dict)

    @property
    def elapsed(self) -> float:
        """Return the seconds since the forecast began."""
        return time.monotonic() - self.started

    def warn(self, warning: Notice) -> None:
        """Add a warning, unless it is there already or the trace has its fill of them."""
        if len(self.warnings) < MAX_WARNINGS and warning not in self.warnings:
            self.warnings.append(warning)

    def degrade(self, reason: Reason, why: str, setting: str = "") -> None:
        """Record a failure that keeps the status from being `ok`, and any setting that mends it."""
        self._settings.setdefault(reason, setting)
        self._causes.setdefault(reason, why)
        warning = notice(reason.value, why)
        if reason not in self.reasons:
            self.reasons.append(reason)
            self.warnings.append(warning)
        else:
            self.warn(warning)

    def setting(self) -> str:
        """Return the setting that mends the gravest failure, or "" if none is known."""
        return self._settings[min(self._settings, key=gravity)] if self._settings else ""

    def cause(self) -> str:
        """Say why the forecast is not `ok`, gravest reason first, and quote the calls that failed."""
        causes = dict(self._causes)
        if not causes:
            return ""
        grave = [causes.pop(reason) for reason in _GRAVE if reason in causes]
        errors = [step.call.error for step in self.steps if step.call and step.call.error]
        errors += [query.error for query in self.queries if query.error]
        said: list[str] = []
        for text in (*grave, *causes.values(), *errors):
            if text != UNFINISHED and not any(text in earlier for earlier in said):
                said.append(text)
        return clip("; ".join(said), _MAX_CAUSE_CHARS)

    def keep(self, evidence: Iterable[Evidence]) -> None:
        """Record evidence that the forecaster has been given."""
        for item in evidence:
            self.tiers.add(item.tier)
            if item not in self.evidence:
                self.evidence.append(item)

    def withdraw(self, evidence: Iterable[Evidence]) -> None:
        """Take evidence that the forecaster has set aside off the record."""
        for item in evidence:
            if item in self.evidence:
                self.evidence.remove(item)

    def research(self, *, asked: bool) -> ResearchOutcome:
        """Say what came of the research. To read a page or a series is to ask, whatever `asked` says."""
        asked = asked or any(step.kind in (StepKind.PAGE, StepKind.SERIES) for step in self.steps)
        kept = any(item.kind in (EvidenceKind.TEXT, EvidenceKind.SERIES) for item in self.evidence)
        return research_outcome(self.reasons, asked=asked, kept=kept)

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """Time a part of the forecast under this name."""
        start = self.elapsed
        try:
            yield
        finally:
            self.stages.append(Stage(name, start, self.elapsed - start))

    @contextmanager
    def step(self, kind: StepKind, subject: str, meter: Meter | None = None) -> Iterator[OpenStep]:
        """Log one step. The caller sets its outcome; an error that escapes is its outcome otherwise."""
        step = OpenStep(kind, subject, self.elapsed, meter)
        self.steps.append(step)
        try:
            yield step
        except Exception as error:
            step.outcome = str(error)
            raise
        finally:
            step.end_s = self.elapsed

    def closed_steps(self) -> tuple[list[Step], list[ModelCall]]:
        """Return the steps and the model calls as they stand, for the trace."""
        steps: list[Step] = []
        calls: list[ModelCall] = []
        for open_step in list(self.steps):
            call = open_step.call
            step = open_step.closed(self.elapsed, len(calls) if call else None)
            steps.append(step)
            if call:
                error = step.outcome if call.error == UNFINISHED else call.error
                ended = replace(call, error=error, seconds=step.seconds)
                calls.append(replace(ended, cost_micros=step.cost_micros, reused=step.reused))
        return steps, calls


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
    def service_call(self) -> Iterator[None]:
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
