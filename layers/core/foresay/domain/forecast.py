"""The forecast record, with its status and its doubts. It holds ours, and those from other people's files."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum

from foresay.domain.distribution import Quantiles
from foresay.domain.errors import FieldError, Notice, notice
from foresay.domain.evidence import Audit, Tier
from foresay.domain.order_book import OrderBook
from foresay.domain.shape import Shape

MICROS_PER_USD = 1_000_000
LOOSE_TIERS = (Tier.DATED, Tier.HINDSIGHT)
"""The tiers of evidence that may hold what was written after the cutoff."""


class Status(StrEnum):
    """How a forecast went: as planned, with a step missing (degraded), or with no answer (fallback)."""

    OK = "ok"
    DEGRADED = "degraded"
    FALLBACK = "fallback"


class Reason(StrEnum):
    """Why a forecast's status is not `ok`."""

    NO_SEARCH_PROVIDER = "no_search_provider"
    SEARCH_FAILED = "search_failed"
    ARCHIVE_OUTAGE = "archive_outage"
    PRICE_LOOKUP_FAILED = "price_lookup_failed"
    SERIES_FAILED = "series_failed"
    MARKET_CLOSED = "market_closed"
    PLANNER_FAILED = "planner_failed"
    CRITIC_FAILED = "critic_failed"
    PARTIAL_REPLY = "partial_reply"
    FEWER_TRIALS = "fewer_trials"
    SECOND_MODEL = "second_model"
    MODEL_FAILED = "model_failed"
    CALL_FAILED = "call_failed"
    OUT_OF_TIME = "out_of_time"
    FORECASTER_FAILED = "forecaster_failed"
    CAP_SPENT = "cap_spent"
    KEY_REJECTED = "key_rejected"
    LEDGER_UNREACHABLE = "ledger_unreachable"
    SERVICE_DOWN = "service_down"
    LONG_WAIT = "long_wait"
    OVERLOADED = "overloaded"
    INTERNAL_ERROR = "internal_error"


# No call failed in these, so trying again would give the same forecast.
_LASTING = frozenset({Reason.NO_SEARCH_PROVIDER, Reason.MARKET_CLOSED, Reason.PARTIAL_REPLY})
_RESEARCH_FAILURES = frozenset(
    {
        Reason.SEARCH_FAILED,
        Reason.ARCHIVE_OUTAGE,
        Reason.SERIES_FAILED,
        Reason.SERVICE_DOWN,
        Reason.KEY_REJECTED,
    }
)


class ResearchOutcome(StrEnum):
    """What came of a forecast's research. It is `lost` if a service failed and no source was kept."""

    NOT_ASKED = "not_asked"
    KEPT = "kept"
    NONE_KEPT = "none_kept"
    LOST = "lost"


def research_outcome(reasons: Iterable[Reason], *, asked: bool, kept: bool) -> ResearchOutcome:
    """Say what came of a forecast's research, from whether it kept a source and what went wrong."""
    if kept:
        return ResearchOutcome.KEPT
    if not asked:
        return ResearchOutcome.NOT_ASKED
    return ResearchOutcome.NONE_KEPT if _RESEARCH_FAILURES.isdisjoint(reasons) else ResearchOutcome.LOST


class Doubt(StrEnum):
    """A reason why a forecast's score may not be believed.

    It is stored on the forecast and goes wherever the forecast goes. A side that has one is still scored, but
    its verdict is `inconclusive`. Each is worded here alone, for the commands and the pages alike.
    """

    CUTOFF_FROM_RESULT = "cutoff_from_result"
    LOOSE_EVIDENCE = "loose_evidence"
    CONTAMINATED = "contaminated"
    OUTSIDE_CALLS = "outside_calls"
    LATE = "late"
    NO_EVIDENCE = "no_evidence"

    @property
    def meaning(self) -> str:
        """A sentence that says what is doubtful."""
        return _WORDING[self][0]

    @property
    def remedy(self) -> str:
        """A sentence that says what would remove the doubt."""
        return _WORDING[self][1]

    def explain(self, where: str = "") -> str:
        """Return the code, its meaning and its remedy in one line. `where` says which forecasts have it."""
        return f"{self}{f' ({where})' if where else ''}: {self.meaning} {self.remedy}"


_WORDING = {
    Doubt.CUTOFF_FROM_RESULT: (
        "The cutoff was counted back from the actual close, so the date itself may give the result away.",
        "Give --as-of, or use questions that have a snapshot, a scheduled close or an opening time.",
    ),
    Doubt.LOOSE_EVIDENCE: (
        "The forecaster read evidence of the tier dated or hindsight, which may date from after the cutoff.",
        "Replay with evidence=strict.",
    ),
    Doubt.CONTAMINATED: (
        "The model or the calibration may have seen the result.",
        "Use cutoffs after its training, which `foresay variants models` lists, or an older model.",
    ),
    Doubt.OUTSIDE_CALLS: (
        "The forecaster's code used the network by itself, so its evidence and its cost were not observed.",
        "Make every call through ctx, and start a new run.",
    ),
    Doubt.LATE: (
        "The forecast was made when its result could already be known.",
        "Forecast while the question is open, or backtest it with `foresay replay`.",
    ),
    Doubt.NO_EVIDENCE: (
        "The variant asked for research, but kept no source in the whole run.",
        "A trace says why each source was dropped: mend that, or set search=none to do without research.",
    ),
}


def count_doubts(each_forecast: Iterable[Iterable[Doubt]]) -> dict[Doubt, int]:
    """Count the forecasts that have each doubt, given the doubts of each."""
    counts = Counter(doubt for doubts in each_forecast for doubt in doubts)
    return {doubt: counts[doubt] for doubt in Doubt if counts[doubt]}


def explain_doubts(sides: Mapping[str, Mapping[Doubt, int]]) -> list[Notice]:
    """Explain each doubt once, given each side's counts by its name."""
    lines = []
    for doubt in Doubt:
        counts = {name: side[doubt] for name, side in sides.items() if doubt in side}
        where = [f"{n:,} forecast{'' if n == 1 else 's'} of {name}" for name, n in counts.items()]
        if where:
            lines.append(notice(doubt.value, doubt.explain("; ".join(where)), count=sum(counts.values())))
    return lines


def read_doubts(written: str) -> tuple[Doubt, ...]:
    """Read the codes in a file's text. An unknown one is refused, since to skip it would be to clear it."""
    codes = re.findall(r"\w+", written.lower())
    for code in codes:
        if code not in _WORDING:
            known = ", ".join(Doubt)
            raise FieldError("doubts", f"{code[:40]!r} is not one of {known}; correct it, or upgrade Foresay")
    return tuple(map(Doubt, codes))


@dataclass(frozen=True, slots=True)
class Forecast:
    """The probabilities given for one question at one time, with their cost and provenance.

    A forecast is identified by its `id`, `as_of` and `variant_hash` together.
    """

    id: str
    probabilities: dict[str, float]
    """Each outcome's probability, in the question's order. Empty when a file gave only `p_yes`."""
    event_id: str = ""
    as_of: datetime | None = None
    variant: str = ""
    variant_hash: str = ""
    status: Status = Status.OK
    reasons: tuple[Reason, ...] = ()
    p_yes: float | None = None
    """The first outcome's probability, where a file states it apart from `probabilities`."""
    uncalibrated: dict[str, float] | None = None
    """The probabilities before calibration, or None if calibration changed nothing."""
    confidence: float | None = None
    """The confidence that the model stated, from 0 to 1."""
    price: dict[str, float] = field(default_factory=dict)
    price_at: datetime | None = None
    rationale: str = ""
    tier: Tier | None = None
    """The weakest tier of evidence that it used."""
    evidence_urls: tuple[str, ...] = ()
    audit: Audit | None = None
    cost_micros: int = 0
    """What it cost to make, whether its replies were bought for it or came from the journal."""
    trace_id: str = ""
    spent_micros: int = 0
    """What it added to the bill."""
    reused_replies: int = 0
    """How many of its model replies another forecast had already bought."""
    contaminated: bool = False
    """True if its model or its calibration may have seen what happened after its cutoff."""
    cause: str = ""
    """Why its status is not `ok`, in the failing service's own words where there are any."""
    setting: str = field(default="", kw_only=True)
    """The variable or flag that mends the gravest of its reasons, if one is known."""
    books: dict[str, OrderBook] = field(default_factory=dict)
    """The order books behind `price`, where they were recorded."""
    model_calls: int | None = None
    """How many replies it asked models for, bought or reused. None where that was not recorded."""
    shape: Shape | None = None
    """The shape that it was made under. Its `basis` says who decided. None where that was not recorded."""
    doubts: tuple[Doubt, ...] = ()
    """Why its score may not be believed. Those that `tier` and `contaminated` imply are added."""
    research: ResearchOutcome | None = None
    """None where that was not recorded."""
    outside_hosts: tuple[str, ...] = ()
    """The first few hosts that its forecaster's code was seen to call by itself."""
    quantiles: Quantiles | None = None
    """The belief about a number or a date. A fallback that had nothing to go on lacks it."""
    replaced_models: tuple[str, ...] = ()
    """The models that a command asked for and did not get, each as "gpt-4o by claude-sonnet-5"."""
    is_guess: bool = False
    """True if it rests on no price, history or model, and so knows nothing about the event."""

    def __post_init__(self) -> None:
        # Done here, so that it holds for a forecast from any file or any earlier release.
        # A late forecast has the tier `hindsight` whatever it read, so `late` is its only doubt.
        is_late = Doubt.LATE in self.doubts and self.tier is Tier.HINDSIGHT
        is_loose = self.tier in LOOSE_TIERS and not is_late
        if self.doubts or self.contaminated or is_loose:
            implied = {Doubt.CONTAMINATED: self.contaminated, Doubt.LOOSE_EVIDENCE: is_loose}
            doubts = tuple(doubt for doubt in Doubt if doubt in self.doubts or implied.get(doubt))
            object.__setattr__(self, "doubts", doubts)
            object.__setattr__(self, "contaminated", Doubt.CONTAMINATED in doubts)

    @property
    def belief(self) -> dict[str, float] | Quantiles:
        """Its quantiles or its probabilities, whichever it has."""
        return self.quantiles or self.probabilities

    @property
    def numbers(self) -> dict[str, float]:
        """Its probabilities by label or, for a number, its values by level."""
        belief = self.quantiles
        return (
            dict(zip(map(repr, belief.levels), belief.values, strict=True)) if belief else self.probabilities
        )

    def with_doubts(self, *doubts: Doubt) -> "Forecast":
        """Return this forecast with these doubts as well as its own."""
        return replace(self, doubts=(*self.doubts, *doubts)) if doubts else self

    def marked_if_late(self, known_at: datetime | None) -> "Forecast":
        """Return this forecast, with the doubt `late` if its result was known before it was made."""
        is_late = self.as_of and known_at and self.as_of > known_at
        return self.with_doubts(Doubt.LATE) if is_late else self

    def improves_on(self, earlier: "Forecast") -> bool:
        """Return whether less went wrong with this forecast than with an earlier try at it."""
        return _shortfall(self) < _shortfall(earlier)

    @property
    def worth_retrying(self) -> bool:
        """Whether a second attempt might do better, because this one fell back or a call of it failed."""
        return self.status is Status.FALLBACK or not _LASTING.issuperset(self.reasons)


def _shortfall(forecast: Forecast) -> tuple[int, bool, int]:
    lost = forecast.research is ResearchOutcome.LOST
    return list(Status).index(forecast.status), lost, len(forecast.reasons)


def bounded_p_yes(probability: float) -> float:
    """Clamp a probability to [0.01, 0.99], the range that the arena's CLI accepts."""
    return min(0.99, max(0.01, probability))


def knows_nothing(forecast: Forecast) -> bool:
    """Return whether a forecast is a placeholder: an even spread with no price, history or model in it."""
    if forecast.is_guess or forecast.price or forecast.tier:
        return forecast.is_guess
    asked_a_model = forecast.status is not Status.FALLBACK and (forecast.model_calls or forecast.cost_micros)
    values = list(forecast.probabilities.values())
    if asked_a_model or not values:
        return False
    count = len(values)
    spreads = [[0.5] * count, [1 / count] * count, *([forecast.shape.prior(count)] if forecast.shape else [])]
    return any(math.dist(values, spread) < 1e-6 for spread in spreads)


def favourites(probabilities: Mapping[str, float]) -> list[str]:
    """Return the likeliest outcome, or all the outcomes that tie for that place."""
    highest = max(probabilities.values(), default=0)
    return [label for label, p in probabilities.items() if math.isclose(p, highest, abs_tol=1e-9)]
