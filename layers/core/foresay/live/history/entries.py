"""The records that the history of live forecasts stores and returns."""

from dataclasses import dataclass, field, replace
from datetime import datetime

from foresay.domain.diagnosis import Diagnosis, diagnose
from foresay.domain.distribution import Quantiles
from foresay.domain.forecast import Doubt, Forecast, Status, knows_nothing
from foresay.domain.question import MarketIds, Question, Resolution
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

    @property
    def can_recur(self) -> bool:
        """Whether only its words tell the question apart, so that asked after its result it is a new one."""
        question = self.question
        return not (question.horizon or question.source or question.market != MarketIds())

    def asked_anew(self) -> "LiveForecast":
        """Return this forecast under the key of the next question that has the same words."""
        return replace(self, key=digest(self.key)[:16])

    def precedes(self, resolution: Resolution) -> bool:
        """Return whether the forecast was made before the question closed or its result was known."""
        ends = (resolution.known_at, resolution.closed_at, self.question.horizon)
        return all(self.as_of < end for end in ends if end)


@dataclass(frozen=True, slots=True)
class Latest:
    """One variant's most recent forecast of an open question."""

    probabilities: dict[str, float]
    trace_id: str
    as_of: datetime
    status: Status
    price: dict[str, float] = field(default_factory=dict)
    """The market's prices as this forecast saw them."""
    diagnosis: Diagnosis | None = None
    knows_nothing: bool = False
    quantiles: Quantiles | None = None


@dataclass(frozen=True, slots=True)
class OpenQuestion:
    """A question that has live forecasts and no result yet."""

    key: str
    """Identifies the question in the history. Its own id cannot, since anyone can post any id."""
    origin: Origin
    question: Question
    price: dict[str, float]
    """The latest market price of each label. It is empty when there was none."""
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
    """One page of open questions."""

    events: list[OpenQuestion]
    after: str | None
    """Where the next page starts. A page can be short and not be the last."""


@dataclass(frozen=True, slots=True)
class LiveResult:
    """How the question of one live forecast resolved, and what the forecast scored."""

    trace_id: str
    title: str
    variant: str
    origin: Origin
    winners: tuple[str, ...]
    known_at: datetime | None
    unscored: str = ""
    """Why it has no score, if it has none."""
    brier: float | None = None
    crowd_brier: float | None = None
    skill: float | None = None
    """The market's Brier score minus ours, on the outcomes that had a price."""
    wis: float | None = None
    """For a number or a date, whose value is then the one entry of `winners`."""
    site_scores: dict[str, float] = field(default_factory=dict)
    status: Status = Status.OK


@dataclass(frozen=True, slots=True)
class SkillPoint:
    """A variant's skill against the market, over the resolved forecasts that it had made by `at`."""

    at: datetime
    n_events: int
    skill: float
    skill_ci: tuple[float, float] | None


@dataclass(frozen=True, slots=True)
class VariantSkill:
    """One variant's scores on its resolved live forecasts."""

    variant: str
    n_forecasts: int
    n_events: int
    brier: float | None
    n_priced_events: int
    priced_brier: float | None
    """Our Brier score on only the outcomes that had a price. Compare this one with `crowd_brier`."""
    crowd_brier: float | None
    skill: float | None
    skill_ci: tuple[float, float] | None
    over_time: tuple[SkillPoint, ...] = ()
    n_failed: int = 0
    doubts: dict[Doubt, int] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Skill:
    """Every variant's live scores, as they stood at `updated_at`."""

    updated_at: datetime
    variants: tuple[VariantSkill, ...]
    results: tuple[LiveResult, ...] = ()
    """The scored forecasts that resolved last, newest first."""


def question_key(question: Question) -> str:
    """Return a hash that is the same whenever the same question is asked.

    Anyone can post any id, so the wording is hashed too. Arena and shadow questions have a `source`, which
    only we set: their ids are trusted, and their wording may change.
    """
    wording = (question.title, question.rules, question.background)
    told_apart_by = question.source or [question.event_id, *map(normalize, wording)]
    return digest(question.id, question.scale or sorted(question.labels), question.horizon, told_apart_by)[
        :16
    ]


def live_forecast_of(trace: Trace) -> LiveForecast:
    """Reduce a trace to the short record that the history stores."""
    question, forecast = trace.question, trace.forecast
    title, category = clip(question.title, 500), clip(question.category, 100)
    brief = replace(question, title=title, category=category, rules="", background="")
    as_of = forecast.as_of or trace.created_at
    return LiveForecast(question_key(question), trace.origin, brief, forecast, as_of)


def open_event(entries: list[LiveForecast]) -> OpenQuestion:
    """Summarise the live forecasts of one question: its latest price and each variant's latest forecast."""
    entries = sorted(entries, key=lambda entry: entry.as_of)
    last = entries[-1]
    priced = next((entry for entry in reversed(entries) if entry.forecast.price), last).forecast
    variants = {entry.forecast.variant: _latest(entry) for entry in entries}
    return OpenQuestion(last.key, last.origin, last.question, priced.price, priced.price_at, variants)


def _latest(entry: LiveForecast) -> Latest:
    forecast = entry.forecast
    return Latest(
        probabilities=forecast.probabilities,
        trace_id=forecast.trace_id,
        as_of=entry.as_of,
        status=forecast.status,
        price=forecast.price,
        diagnosis=diagnose(forecast.reasons, forecast.cause, forecast.setting),
        knows_nothing=knows_nothing(forecast),
        quantiles=forecast.quantiles,
    )
