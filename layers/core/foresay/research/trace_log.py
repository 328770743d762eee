"""The running record of one forecast, from which its trace is made. Any thread may write to it."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from foresay.domain.diagnosis import gravity
from foresay.domain.evidence import Evidence, EvidenceKind, Rejection, Tier
from foresay.domain.forecast import Reason, ResearchOutcome, research_outcome
from foresay.domain.text import clip
from foresay.domain.trace import ModelCall, Query, Stage, Step, StepKind
from foresay.runtime.meter import Meter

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
    """Everything that one forecast has asked, read and been warned of so far."""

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
    warnings: list[str] = field(default_factory=list)
    reasons: list[Reason] = field(default_factory=list)
    _settings: dict[Reason, str] = field(default_factory=dict)
    _causes: dict[Reason, str] = field(default_factory=dict)

    @property
    def elapsed(self) -> float:
        """Return the seconds since the forecast began."""
        return time.monotonic() - self.started

    def warn(self, text: str) -> None:
        """Add a warning, unless it is there already or the trace has its fill of them."""
        if len(self.warnings) < MAX_WARNINGS and text not in self.warnings:
            self.warnings.append(text)

    def degrade(self, reason: Reason, why: str, setting: str = "") -> None:
        """Record a failure that keeps the status from being `ok`, and any setting that mends it."""
        self._settings.setdefault(reason, setting)
        self._causes.setdefault(reason, why)
        if reason not in self.reasons:
            self.reasons.append(reason)
            self.warnings.append(why)
        else:
            self.warn(why)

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
