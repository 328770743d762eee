"""Evidence that a prompt may show, and records of what was rejected. Only `research.gate` creates them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from foresay.domain.order_book import OrderBook, best_prices


class Tier(StrEnum):
    """How sure we are that evidence predates the cutoff, listed from the most believable to the least."""

    LIVE = "live"
    FROZEN = "frozen"
    ARCHIVED = "archived"
    DATED = "dated"
    HINDSIGHT = "hindsight"


_TIER_ORDER = tuple(Tier)


def weakest(tiers: Iterable[Tier | None]) -> Tier | None:
    """Return the least believable of the tiers, or None if there are none."""
    return max(filter(None, tiers), key=_TIER_ORDER.index, default=None)


class EvidenceKind(StrEnum):
    """What a piece of evidence holds: a text, market prices, a prior, or the observations of a series."""

    TEXT = "text"
    PRICE = "price"
    BASE_RATE = "base_rate"
    SERIES_PRIOR = "series_prior"
    SERIES = "series"


@dataclass(frozen=True, slots=True)
class Evidence:
    """A text, price, prior or series that passed the gate, with the record of where it came from."""

    kind: EvidenceKind
    tier: Tier
    observed_at: datetime
    """When this exact content is known to have existed."""
    provider: str
    url: str = ""
    title: str = ""
    text: str = ""
    values: dict[str, float] = field(default_factory=dict)
    """The prices or priors by outcome label, or a series' observations by ISO date, oldest first."""
    published_at: datetime | None = None
    """The publication date that the source claims. It may have been edited since."""
    published_date_source: str | None = None
    cutoff_applied: datetime | None = None
    fetch_strategy: str = "supplied"
    snapshot_timestamp: datetime | None = None
    storable: bool = True
    """False where the provider's terms let us keep only the URL."""
    books: dict[str, OrderBook] = field(default_factory=dict)
    """The order books behind a price, by outcome label."""

    @property
    def best_values(self) -> dict[str, float]:
        """The values, with a better price in place of the midpoint of any wide order book."""
        return best_prices(self.values, self.books)


class DropReason(StrEnum):
    """Why a source was kept out of the prompt."""

    PUBLISHED_AFTER_CUTOFF = "published_after_cutoff"
    RECORDED_AFTER_CUTOFF = "recorded_after_cutoff"
    CAPTURED_AFTER_CUTOFF = "captured_after_cutoff"
    BEFORE_SINCE = "before_since"
    UNDATED = "undated"
    NOT_ARCHIVED = "not_archived"
    UNREACHABLE = "unreachable"
    OUTAGE = "outage"
    NO_TEXT = "no_text"
    BOT_WALL = "bot_wall"
    REVISED = "revised"
    MARKET_CLOSED = "market_closed"
    SAME_DOMAIN = "same_domain"
    NOT_NEEDED = "not_needed"


@dataclass(frozen=True, slots=True)
class Rejection:
    """A record that a source was dropped, and why. It holds none of the text, so it is safe to show."""

    url: str
    reason: DropReason
    detail: str = ""
    published_at: datetime | None = None
    published_date_source: str | None = None
    cutoff_applied: datetime | None = None
    fetch_strategy: str | None = None
    snapshot_timestamp: datetime | None = None


@dataclass(frozen=True, slots=True)
class Audit:
    """The counts of sources that the gate kept and dropped for one forecast."""

    kept: int = 0
    dropped: dict[str, int] = field(default_factory=dict)
    checked: int = 0
    """How many search hits had their date compared with the cutoff."""
    caught: int = 0
    """How many of those were dated after the cutoff."""


_NOTHING_READ = Audit(kept=0, dropped={}, checked=0, caught=0)


def audit(evidence: Sequence[Evidence], rejections: Sequence[Rejection]) -> Audit:
    """Count the texts that were kept and the sources that were dropped, by reason."""
    if not (evidence or rejections):
        return _NOTHING_READ
    texts = [item for item in evidence if item.kind is EvidenceKind.TEXT]
    everything: list[Evidence | Rejection] = [*texts, *rejections]
    return Audit(
        kept=len(texts),
        dropped=dict(Counter(rejection.reason.value for rejection in rejections)),
        checked=sum(bool(item.published_at and item.cutoff_applied) for item in everything),
        caught=sum(rejection.reason is DropReason.PUBLISHED_AFTER_CUTOFF for rejection in rejections),
    )
