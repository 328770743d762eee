"""The trace is the stored record of everything that went into one forecast."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum
from typing import Any

from foresay.domain.cutoff import Cutoff
from foresay.domain.errors import Notice, WarningCodes, keep_codes
from foresay.domain.evidence import Evidence, Rejection
from foresay.domain.forecast import Forecast
from foresay.domain.question import Question

WITHHELD = "[not stored: the search provider's terms]"


class Origin(StrEnum):
    """What asked for a forecast: `predict`, a venue, the shadow set, a replay or a live run."""

    PREDICT = "predict"
    ARENA = "arena"
    METACULUS = "metaculus"
    SHADOW = "shadow"
    TRADE = "trade"
    REPLAY = "replay"
    FORECAST = "forecast"


@dataclass(frozen=True, slots=True)
class Stage:
    """The timing of one part of a forecast, in seconds from the forecast's start."""

    name: str
    start_s: float
    seconds: float


@dataclass(frozen=True, slots=True)
class Query:
    """One search that was made, and how it went."""

    text: str
    provider: str
    hits: int = 0
    cached: bool = False
    error: str | None = None


@dataclass(frozen=True, slots=True)
class LabelDecision:
    """Which outcome a written name was matched to, if any, and by what rule or why not."""

    written: str
    matched: str | None
    how: str


@dataclass(frozen=True, slots=True)
class ModelCall:
    """One call to a model: its prompt, its reply, its cost, and how the reply was parsed."""

    role: str
    """What the forecaster called it, such as `planner`, `critic` or `trial`."""
    model: str
    system: str
    prompt: str
    max_tokens: int = 0
    reply: str | None = None
    stop_reason: str | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    cost_micros: int = 0
    seconds: float = 0.0
    error: str | None = None
    parse_path: str | None = None
    repairs: tuple[str, ...] = ()
    labels: tuple[LabelDecision, ...] = ()
    """Every label that did not match exactly."""
    reused: bool = False
    """True if the reply came from the journal, where another forecast had put it."""


class StepKind(StrEnum):
    """What a forecaster did in one step."""

    SEARCH = "search"
    PAGE = "page"
    SERIES = "series"
    CALL = "call"
    BELIEF = "belief"


@dataclass(frozen=True, slots=True)
class Charge:
    """One attempt at a paid call: how it ended, and what the ledger booked for it."""

    outcome: str
    cost_micros: int

    @property
    def is_worst_case(self) -> bool:
        """Whether no reply said what it cost, so that the most that it could have cost was booked."""
        return self.cost_micros > 0 and self.outcome != "answered"


@dataclass(frozen=True, slots=True)
class Step:
    """One thing that a forecaster did through its context, with its cost and how it ended."""

    kind: StepKind
    subject: str
    """The query, the URL, the model, or the forecaster's own note."""
    outcome: str
    start_s: float
    seconds: float
    cost_micros: int = 0
    reused: bool = False
    probabilities: dict[str, float] = field(default_factory=dict)
    """For a belief: what the forecaster then believed, by label."""
    call: int | None = None
    """For a model call: its position in the trace's `calls`."""
    charges: tuple[Charge, ...] = ()
    """Each attempt that was sent for it. A result from the journal has none."""


@dataclass(frozen=True, slots=True)
class Citation:
    """A sentence of the rationale that cites a source, and whether the source supports it."""

    sentence: str
    source: int
    """The cited source's number among the text evidence, counted from 1."""
    url: str | None
    supported: bool


@dataclass(frozen=True, slots=True)
class Trace:
    """The full record of one forecast: its question, searches, evidence, model calls and result."""

    trace_id: str
    created_at: datetime
    origin: Origin
    question: Question
    cutoff: Cutoff
    forecast: Forecast
    seconds: float
    run_id: str | None = None
    code_version: str = ""
    queries: tuple[Query, ...] = ()
    evidence: tuple[Evidence, ...] = ()
    rejections: tuple[Rejection, ...] = ()
    calls: tuple[ModelCall, ...] = ()
    citations: tuple[Citation, ...] = ()
    repairs: tuple[str, ...] = ()
    """What was changed after the trials: projection, calibration, the floor."""
    stages: tuple[Stage, ...] = ()
    warnings: tuple[Notice, ...] = ()
    receipt: dict[str, Any] | None = None
    """The arena's answer to a submission."""
    steps: tuple[Step, ...] = ()
    """Each search, page, call and belief, in the order that they began. Their costs add up to the total."""
    journal_keys: tuple[str, ...] | None = None
    """The records of the journal that a run's forecast used. None where that was not recorded."""
    routes: dict[str, tuple[str, str]] = field(default_factory=dict)
    """The provider and the address that each model was asked at, which its replies are stored under."""
    warning_codes: WarningCodes = ()

    def __post_init__(self) -> None:
        keep_codes(self)


def for_storage(evidence: Evidence) -> Evidence:
    """Return evidence as it may be stored: without its text, if the provider forbids keeping that."""
    return evidence if evidence.storable else replace(evidence, title="", text=WITHHELD)
