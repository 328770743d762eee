"""What may reach a prompt, and the record of what may not. Only `research.gate` makes either."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum


class Tier(StrEnum):
    """From the most believable to the least."""

    LIVE = "live"
    FROZEN = "frozen"
    ARCHIVED = "archived"
    DATED = "dated"
    HINDSIGHT = "hindsight"


_TIERS = tuple(Tier)


def weakest(tiers: Iterable[Tier | None]) -> Tier | None:
    return max(filter(None, tiers), key=_TIERS.index, default=None)


class EvidenceKind(StrEnum):
    TEXT = "text"
    PRICE = "price"
    BASE_RATE = "base_rate"


@dataclass(frozen=True, slots=True)
class Evidence:
    kind: EvidenceKind
    tier: Tier
    observed_at: datetime
    """When this exact content is known to have existed."""
    provider: str
    url: str = ""
    title: str = ""
    text: str = ""
    values: dict[str, float] = field(default_factory=dict)
    """A price or a base rate, by label."""
    published_at: datetime | None = None
    """The date that it claims, which proves nothing."""
    published_date_source: str | None = None
    cutoff_applied: datetime | None = None
    fetch_strategy: str = "supplied"
    snapshot_timestamp: datetime | None = None
    storable: bool = True
    """False where the provider's terms let us keep only the URL."""


class DropReason(StrEnum):
    PUBLISHED_AFTER_CUTOFF = "published_after_cutoff"
    RECORDED_AFTER_CUTOFF = "recorded_after_cutoff"
    CAPTURED_AFTER_CUTOFF = "captured_after_cutoff"
    BEFORE_SINCE = "before_since"
    UNDATED = "undated"
    NOT_ARCHIVED = "not_archived"
    UNREACHABLE = "unreachable"
    OUTAGE = "outage"
    NO_TEXT = "no_text"
    SAME_DOMAIN = "same_domain"
    NOT_NEEDED = "not_needed"


@dataclass(frozen=True, slots=True)
class Rejection:
    """Holds none of the rejected text, so it is safe to store and to show."""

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
    """The gate's count for one forecast."""

    kept: int = 0
    dropped: dict[str, int] = field(default_factory=dict)
    checked: int = 0
    """Search hits whose date was compared with the cutoff."""
    caught: int = 0
    """Those of them that were dated after it."""


def audit(evidence: Sequence[Evidence], rejections: Sequence[Rejection]) -> Audit:
    texts = [item for item in evidence if item.kind is EvidenceKind.TEXT]
    everything: list[Evidence | Rejection] = [*texts, *rejections]
    return Audit(
        kept=len(texts),
        dropped=dict(Counter(rejection.reason.value for rejection in rejections)),
        checked=sum(bool(item.published_at and item.cutoff_applied) for item in everything),
        caught=sum(rejection.reason is DropReason.PUBLISHED_AFTER_CUTOFF for rejection in rejections),
    )
