"""What the record of live forecasts holds, and when two requests ask one question."""

from dataclasses import dataclass, replace
from datetime import datetime

from foresay.domain.forecast import Forecast, Status
from foresay.domain.question import Question, Resolution
from foresay.domain.records import digest
from foresay.domain.text import clip, normalize
from foresay.domain.trace import Origin, Trace

BY_HAND = "hand"


@dataclass(frozen=True, slots=True)
class LiveForecast:
    """One live forecast. The rules and the evidence stay in its trace."""

    key: str
    origin: Origin
    question: Question
    forecast: Forecast
    as_of: datetime

    def precedes(self, resolution: Resolution) -> bool:
        """Whether it was made while nobody could know the result."""
        ends = (resolution.known_at, resolution.closed_at, self.question.horizon)
        return all(self.as_of < end for end in ends if end)


@dataclass(frozen=True, slots=True)
class Latest:
    probabilities: dict[str, float]
    trace_id: str
    as_of: datetime
    status: Status


@dataclass(frozen=True, slots=True)
class OpenEvent:
    key: str
    """Names the question in the record. Its own id does not, since anyone can post any id."""
    origin: Origin
    question: Question
    price: dict[str, float]
    """Empty when there was none."""
    price_at: datetime | None
    variants: dict[str, Latest]

    @property
    def name(self) -> str:
        return f"{self.question.id}~{self.key}"

    @property
    def title(self) -> str:
        return self.question.title

    @property
    def labels(self) -> tuple[str, ...]:
        return self.question.labels

    @property
    def horizon(self) -> datetime | None:
        return self.question.horizon


@dataclass(frozen=True, slots=True)
class OpenPage:
    events: list[OpenEvent]
    after: str | None
    """Where the next page starts. A page can be short and not be the last."""


@dataclass(frozen=True, slots=True)
class VariantSkill:
    variant: str
    n_forecasts: int
    n_events: int
    brier: float | None
    n_priced_events: int
    priced_brier: float | None
    """Ours on the outcomes that had a price: the figure to set beside `crowd_brier`."""
    crowd_brier: float | None
    skill: float | None
    skill_ci: tuple[float, float] | None


@dataclass(frozen=True, slots=True)
class Skill:
    updated_at: datetime
    variants: tuple[VariantSkill, ...]


def key_of(question: Question) -> str:
    """Only we set `source`, so only there does an id stand for the wording."""
    wording = (question.title, question.rules, question.background)
    told_apart_by = question.source or [question.event_id, *map(normalize, wording)]
    return digest(question.id, sorted(question.labels), question.horizon, told_apart_by)[:16]


def entry_of(trace: Trace) -> LiveForecast:
    question, forecast = trace.question, trace.forecast
    brief = replace(
        question,
        title=clip(question.title, 500),
        category=clip(question.category, 100),
        rules="",
        background="",
    )
    return LiveForecast(key_of(question), trace.origin, brief, forecast, forecast.as_of or trace.created_at)


def open_event(entries: list[LiveForecast]) -> OpenEvent:
    """From each variant's latest entry for one question."""
    entries = sorted(entries, key=lambda entry: entry.as_of)
    last = entries[-1]
    priced = next((entry for entry in reversed(entries) if entry.forecast.price), last).forecast
    variants = {
        e.forecast.variant: Latest(e.forecast.probabilities, e.forecast.trace_id, e.as_of, e.forecast.status)
        for e in entries
    }
    return OpenEvent(last.key, last.origin, last.question, priced.price, priced.price_at, variants)
