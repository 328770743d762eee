"""The one gate: the only place where `Evidence` is made.

What cannot be shown to precede the cutoff is dropped, with the reason. Text is admitted on the time
it was observed, never on the date it claims.
"""

from dataclasses import dataclass, replace
from datetime import datetime

from foresay.domain.cutoff import Cutoff, Policy
from foresay.domain.evidence import DropReason, Evidence, EvidenceKind, Rejection, Tier
from foresay.domain.question import BaseRate, Quote, Source
from foresay.domain.text import clip
from foresay.research.dates import Claim, claimed_by_url, reports_the_future
from foresay.research.extract import MAX_PASSAGE_CHARS, Page, passages_on
from foresay.services.search.provider import Hit


@dataclass(frozen=True, slots=True)
class Candidate:
    """A page that may become evidence. The hit's title and snippet are today's."""

    hit: Hit
    provider: str
    fetched_at: datetime
    claim: Claim | None = None
    storable: bool = True
    dashboard: bool = False

    @property
    def url(self) -> str:
        return self.hit.url


def admit_quote(quote: Quote, cutoff: Cutoff, now: datetime) -> Evidence | Rejection:
    """Prices are gated under every policy, so that all variants face the same market."""
    return _admit_values(EvidenceKind.PRICE, quote.prices, quote.at, quote.venue, "", cutoff, now)


def admit_base_rate(rate: BaseRate, cutoff: Cutoff, now: datetime) -> Evidence | Rejection:
    basis = f"{rate.similar} similar questions"
    return _admit_values(EvidenceKind.BASE_RATE, rate.rates, rate.at, "history", basis, cutoff, now)


def admit_source(source: Source, cutoff: Cutoff, now: datetime) -> Evidence | Rejection:
    tier = Tier.LIVE if cutoff.live else Tier.FROZEN
    if not cutoff.covers(source.at):
        if cutoff.policy is not Policy.HINDSIGHT:
            return _late(source.url, source.at, cutoff)
        tier = Tier.HINDSIGHT
    if _too_old(claimed_by_url(source.url), cutoff):
        return Rejection(
            source.url, DropReason.BEFORE_SINCE, published_date_source="url", cutoff_applied=cutoff.at
        )
    if not (source.text or source.title).strip():
        return Rejection(source.url, DropReason.NO_TEXT, cutoff_applied=cutoff.at)
    title, text = clip(source.title, 300), clip(source.text, 2 * MAX_PASSAGE_CHARS)
    return Evidence(
        EvidenceKind.TEXT,
        tier,
        source.at or now,
        "supplied",
        source.url,
        title,
        text,
        cutoff_applied=cutoff.at,
    )


def screen(lead: Candidate, cutoff: Cutoff) -> Rejection | None:
    """Reject on the claimed date alone. Passing proves nothing."""
    if _too_old(lead.claim, cutoff):
        return reject(lead, DropReason.BEFORE_SINCE, cutoff)
    if lead.claim and not takes_snippets(cutoff) and not cutoff.covers(lead.claim.at):
        return reject(lead, DropReason.PUBLISHED_AFTER_CUTOFF, cutoff)
    return None


def takes_snippets(cutoff: Cutoff) -> bool:
    return cutoff.live or cutoff.policy is Policy.HINDSIGHT


def admit_snippet(lead: Candidate, cutoff: Cutoff) -> Evidence | Rejection:
    if not takes_snippets(cutoff):
        return reject(lead, DropReason.RECORDED_AFTER_CUTOFF, cutoff)
    tier = Tier.LIVE if cutoff.live else Tier.HINDSIGHT
    page = Page(lead.hit.title, lead.hit.snippet or lead.hit.title)
    return _admit_text(lead, page, tier, lead.fetched_at, "snippet", cutoff)


def admit_capture(
    lead: Candidate, page: Page, served_at: datetime, cutoff: Cutoff, topic: str
) -> Evidence | Rejection:
    """The archive redirects to the nearest capture, so only the served time counts."""
    if not cutoff.covers(served_at):
        return replace(reject(lead, DropReason.CAPTURED_AFTER_CUTOFF, cutoff), snapshot_timestamp=served_at)
    if cutoff.since and served_at < cutoff.since:
        return replace(reject(lead, DropReason.BEFORE_SINCE, cutoff), snapshot_timestamp=served_at)
    page = Page(page.title, passages_on(topic, page.text.splitlines()))
    verdict = _admit_text(lead, page, Tier.ARCHIVED, served_at, "wayback", cutoff)
    return replace(verdict, snapshot_timestamp=served_at)


def may_read_today(lead: Candidate, cutoff: Cutoff) -> bool:
    claims_earlier = lead.claim is not None and cutoff.covers(lead.claim.at)
    return cutoff.policy is Policy.DATED and claims_earlier and not lead.dashboard


def admit_todays_page(
    lead: Candidate, page: Page, cutoff: Cutoff, topic: str, now: datetime
) -> Evidence | Rejection:
    if cutoff.at is None or not may_read_today(lead, cutoff):
        return reject(lead, DropReason.RECORDED_AFTER_CUTOFF, cutoff)
    lines = [line for line in page.text.splitlines() if not reports_the_future(line, cutoff.at)]
    # Headlines are the first thing rewritten when the result comes in.
    return _admit_text(lead, Page("", passages_on(topic, lines)), Tier.DATED, now, "live_page", cutoff)


def reject(
    lead: Candidate, reason: DropReason, cutoff: Cutoff, detail: str = "", strategy: str | None = None
) -> Rejection:
    claim = lead.claim
    applied = None if takes_snippets(cutoff) else cutoff.at
    at, source = (claim.at, claim.source) if claim else (None, None)
    return Rejection(lead.url, reason, detail, at, source, applied, strategy)


def set_aside(evidence: Evidence, reason: DropReason) -> Rejection:
    return Rejection(
        evidence.url,
        reason,
        published_at=evidence.published_at,
        published_date_source=evidence.published_date_source,
        cutoff_applied=evidence.cutoff_applied,
        fetch_strategy=evidence.fetch_strategy,
        snapshot_timestamp=evidence.snapshot_timestamp,
    )


def _admit_text(
    lead: Candidate, page: Page, tier: Tier, observed_at: datetime, strategy: str, cutoff: Cutoff
) -> Evidence | Rejection:
    if rejection := screen(lead, cutoff):
        return rejection
    if not page.text.strip():
        return reject(lead, DropReason.NO_TEXT, cutoff, strategy=strategy)
    return Evidence(
        kind=EvidenceKind.TEXT,
        tier=tier,
        observed_at=observed_at,
        provider=lead.provider,
        url=lead.url,
        title=page.title,
        text=clip(page.text, MAX_PASSAGE_CHARS),
        published_at=lead.claim.at if lead.claim else None,
        published_date_source=lead.claim.source if lead.claim else None,
        cutoff_applied=None if takes_snippets(cutoff) else cutoff.at,
        fetch_strategy=strategy,
        storable=lead.storable,
    )


def _admit_values(
    kind: EvidenceKind,
    values: dict[str, float],
    at: datetime | None,
    origin: str,
    text: str,
    cutoff: Cutoff,
    now: datetime,
) -> Evidence | Rejection:
    if not cutoff.covers(at):
        return _late(f"{kind}:{origin}", at, cutoff)
    tier = Tier.LIVE if cutoff.live else Tier.FROZEN
    return Evidence(kind, tier, at or now, origin, text=text, values=values, cutoff_applied=cutoff.at)


def _late(name: str, at: datetime | None, cutoff: Cutoff) -> Rejection:
    reason = DropReason.RECORDED_AFTER_CUTOFF if at else DropReason.UNDATED
    return Rejection(name, reason, cutoff_applied=cutoff.at, fetch_strategy="supplied", snapshot_timestamp=at)


def _too_old(claim: Claim | None, cutoff: Cutoff) -> bool:
    return bool(claim and cutoff.since and claim.at < cutoff.since)
