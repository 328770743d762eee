"""The types for a question, the data supplied with it, and its resolution.

The resolution is a separate type so that forecasting code never receives it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum
from functools import lru_cache

from foresay.domain.errors import FieldError, Notice, WarningCodes, keep_codes
from foresay.domain.order_book import OrderBook
from foresay.domain.scale import Scale
from foresay.domain.series import PastValues
from foresay.domain.shape import Shape

MAX_OUTCOMES = 500
MAX_LABEL_CHARS = 500
YES_NO = ("Yes", "No")


@dataclass(frozen=True, slots=True)
class MarketIds:
    """The prediction markets on which a question's price or result can be looked up."""

    kalshi: str | None = None
    """An event ticker, or a market's."""
    polymarket: str | None = None
    """A link to an event or a market."""


@dataclass(frozen=True, slots=True)
class Level:
    """The value of a data series that a question states, and when it was recorded."""

    value: float
    at: datetime


@dataclass(frozen=True, slots=True)
class HubTask:
    """What a forecast hub calls a question, and what it wants in an answer."""

    ids: tuple[tuple[str, str], ...]
    """Each column that names it in the hub's files, with its value. The round's comes first."""
    levels: tuple[float, ...] = ()
    """The levels to submit. Empty means the usual 23."""
    required: bool = False


@dataclass(frozen=True, slots=True)
class Question:
    """A question to forecast, with its outcome labels. The gate makes it safe to show to a forecaster."""

    id: str
    """Identifies one question at one horizon. Its snapshots share the id and differ in their cutoff."""
    event_id: str
    """Groups related questions, whose scores are averaged and resampled together."""
    title: str
    labels: tuple[str, ...]
    shape: Shape
    rules: str = ""
    background: str = ""
    category: str = ""
    source: str = ""
    """Who set the question: a venue or a data series."""
    horizon: datetime | None = None
    """When the question is scheduled to be decided. It is never the time a market actually closed."""
    market: MarketIds = MarketIds()
    horizons: tuple[datetime, ...] = ()
    """Every horizon that its set asks this question about, resolved or not. Empty if it has no set."""
    due: datetime | None = None
    """The start of the day on which its round's forecasts are due. None if it is in no round."""
    series: tuple[str, ...] = ()
    """The data series that it is about, as `ctx.series` names them: `("fred:DGS10",)`."""
    level: Level | None = None
    """The series' last value, if the question states one that was recorded by the due date."""
    group: str = ""
    """Names the questions whose results move together. Empty means those of its own event."""
    opened_at: datetime | None = None
    """When it was first asked."""
    scheduled_close: datetime | None = None
    """When it was meant to close. It never comes from a field that moves when a market settles early."""
    editable: bool = False
    """Whether its author may have rewritten its rules and background, as on Manifold and Polymarket."""
    text_at: datetime | None = None
    """When editable text was recorded or last updated, whichever is earlier."""
    scale: Scale | None = None
    """What it asks for, if that is a number or a date. It then has no labels."""
    hub_task: HubTask | None = None

    @property
    def closes_at(self) -> datetime | None:
        """When it was due to be decided, if that is known. A resolved question may have no `horizon`."""
        return self.horizon or self.scheduled_close

    def across_horizons(self) -> "Question":
        """Return this question in words that all of its horizons share, so that they can share research.

        "Will it be higher on 2026-03-22?" becomes "Will it be higher on the resolution date?".
        """
        if not self.horizon or len(self.horizons) < 2:
            return self
        title, rules, background = map(self.shared_wording, (self.title, self.rules, self.background))
        return replace(self, title=title, rules=rules, background=background)

    def shared_wording(self, text: str) -> str:
        """Return one of this question's texts as `across_horizons` words it."""
        if not self.horizon or len(self.horizons) < 2:
            return text
        return text.replace(self.horizon.date().isoformat(), "the resolution date")


@dataclass(frozen=True, slots=True)
class Quote:
    """Market prices from 0 to 1, by outcome label. An outcome with an empty order book is left out."""

    prices: dict[str, float]
    at: datetime | None
    """When the prices were observed. A replay does not use a quote whose time is unknown."""
    venue: str = "supplied"
    books: dict[str, OrderBook] = field(default_factory=dict)
    """The order books behind the prices, by outcome label, where they were recorded."""


@dataclass(frozen=True, slots=True)
class Source:
    """A text that was supplied with a question and has not yet passed the gate."""

    url: str
    title: str
    text: str
    at: datetime | None
    """When this text was recorded."""
    published_at: datetime | None = None
    """The earliest that it can have been published, by the date that it states."""


@dataclass(frozen=True, slots=True)
class BaseRate:
    """How often each outcome came true in similar past questions."""

    rates: dict[str, float]
    similar: int
    """How many resolved questions it rests on."""
    at: datetime
    """When the last of those questions' results became known."""


@dataclass(frozen=True, slots=True)
class SeriesPrior:
    """What a fixed rule for a kind of data series expects. It has not yet passed the gate."""

    values: dict[str, float]
    """The probabilities at this question's horizon, by outcome label."""
    rule: str
    """The rule's name in priors.toml."""
    text: str
    """Whole sentences that describe the rule and give its answer at every horizon of the question."""
    at: datetime
    """When the last thing that it rests on was known."""


@dataclass(frozen=True, slots=True)
class Supplied:
    """The prices, sources and base rate that came with a question. None of them has passed the gate."""

    quote: Quote | None = None
    """The supplied prices. None allows a lookup; a quote with no prices means the books were empty."""
    sources: tuple[Source, ...] | None = None
    """The recorded sources. A replay may search only if this is None, not if it is empty."""
    base_rate: BaseRate | None = None
    history: PastValues | None = None


class Result(StrEnum):
    """How one outcome resolved."""

    YES = "yes"
    NO = "no"
    VOID = "void"

    @property
    def opposite(self) -> "Result":
        """The result of the other side of a Yes or No market. Where one side is void, so is the other."""
        return {Result.YES: Result.NO, Result.NO: Result.YES}.get(self, self)


@dataclass(frozen=True, slots=True)
class Resolution:
    """How a question resolved, and when that became known."""

    results: dict[str, Result]
    """The result of every outcome, by label."""
    known_at: datetime | None
    """When the result was certainly known; None keeps it out of base rates."""
    closed_at: datetime | None = None
    origin: str = "dataset"
    """Where the result came from: `dataset`, `hand`, or the name of a service."""
    value: float | None = None
    """The number or date that came true, for a question with a scale. It then has no `results`."""
    beyond: bool = False
    """True if the result is only known to be past the open bound that `value` holds."""
    site_scores: dict[str, float] = field(default_factory=dict)
    """The scores that a venue gave our forecast, under its own names."""

    @property
    def is_void(self) -> bool:
        """Whether every outcome is void, so that there is nothing to score."""
        return self.value is None and set(self.results.values()) <= {Result.VOID}

    @property
    def winners(self) -> tuple[str, ...]:
        """The labels of the outcomes that came true."""
        return tuple(label for label, result in self.results.items() if result is Result.YES)

    def describe(self, scale: Scale | None) -> str:
        """Say what came true, given the question's scale."""
        if self.value is None or scale is None:
            return "void" if self.is_void else ", ".join(self.winners) or "no outcome came true"
        side = ("above " if self.value == scale.ends[1] else "below ") if self.beyond else ""
        return side + scale.shown(self.value)


@dataclass(frozen=True, slots=True)
class Case:
    """One row of a dataset: a question, the data supplied with it, and its resolution if it has one."""

    question: Question
    supplied: Supplied = Supplied()
    snapshot_at: datetime | None = None
    resolution: Resolution | None = None
    """None while the question is open."""


@dataclass(frozen=True, slots=True)
class Dataset:
    """The cases read from one file, with notes on the rows that could not be used."""

    name: str
    kind: str
    """The file format that it was read from."""
    cases: tuple[Case, ...]
    warnings: tuple[Notice, ...] = ()
    left_out: dict[str, int] = field(default_factory=dict)
    """Rows that gave no case, counted by reason."""
    source_hash: str = ""
    """A hash of the files' bytes and of the options that they were read with. No release changes it."""
    knows_schedules: bool = False
    """False if it was stored before readers told a scheduled close from an actual one."""
    answers_only: tuple[Case, ...] = ()
    """Cases that cannot be replayed, but by which someone else's forecasts can be scored."""
    warning_codes: WarningCodes = ()

    def __post_init__(self) -> None:
        keep_codes(self)

    @property
    def answers(self) -> tuple[Case, ...]:
        """Every case by which a forecast can be scored."""
        return self.cases + self.answers_only


def checked_labels(labels: Sequence[str], field: str = "outcomes") -> tuple[str, ...]:
    """Return the labels as a tuple, or raise if they are blank, repeated, too long or too many."""
    if not 1 <= len(labels) <= MAX_OUTCOMES:
        raise FieldError(field, f"needs 1 to {MAX_OUTCOMES} outcomes, not {len(labels)}")
    seen = set()
    for label in labels:
        if not label.strip() or len(label) > MAX_LABEL_CHARS:
            raise FieldError(field, f"a label needs 1 to {MAX_LABEL_CHARS} characters")
        if label in seen:
            raise FieldError(field, f"{label!r} appears twice")
        seen.add(label)
    return _one_copy(tuple(labels))


@lru_cache(maxsize=16)
def _one_copy(labels: tuple[str, ...]) -> tuple[str, ...]:
    """Return an equal tuple that is in use already, since a large file repeats the same few labels."""
    return labels


def book_price(bid: float | None, ask: float | None) -> float | None:
    """Return the midpoint of a bid and an ask, each from 0 to 1. An empty book gives None, not 0.5."""
    if bid is None or not ask or (bid <= 0 and ask >= 1):
        return None
    return round((bid + ask) / 2, 9)
