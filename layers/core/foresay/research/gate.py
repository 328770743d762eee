"""The gate decides what a forecast may see. It is the only module that creates `Evidence`.

Anything that cannot be shown to predate the cutoff becomes a `Rejection` that gives the reason. Text is
admitted by the time it was observed, not by the date it claims, except under the `dated` policy.
"""

from bisect import bisect_right
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import lru_cache

from foresay.domain.cutoff import Cutoff, Policy
from foresay.domain.document import Document
from foresay.domain.evidence import DropReason, Evidence, EvidenceKind, Rejection, Tier
from foresay.domain.question import BaseRate, Question, Quote, SeriesPrior, Source
from foresay.domain.series import SHOWN_VALUES, PastValues, Series
from foresay.domain.text import clip
from foresay.research.dates import ClaimedDate, date_in_url
from foresay.research.extract import MAX_PASSAGE_CHARS, Page, passages_on
from foresay.research.later_events import lines_written_by
from foresay.research.series_summary import summarize
from foresay.research.walls import is_wall
from foresay.services.search.provider import Hit

_LEADING_SNIPPET_CHARS = 600
_VALUES_IN_A_PROMPT = 60
SUPPLIED = "supplied"


@dataclass(frozen=True, slots=True)
class Candidate:
    """A search result that may become evidence. Its title and snippet are today's, even in a replay."""

    hit: Hit
    provider: str
    fetched_at: datetime
    claim: ClaimedDate | None = None
    storable: bool = True
    dashboard: bool = False

    @property
    def url(self) -> str:
        return self.hit.url


def admit_question(question: Question, cutoff: Cutoff) -> tuple[Question, Rejection | None]:
    """Return a question as a forecaster may see it, and the record of any text that was withheld.

    Rules and background that their author can edit must have been recorded by the cutoff. This holds
    under every policy, so that all variants face the same question.
    """
    if not question.editable:
        return question, None
    # The time of the last edit is often that of the result.
    shown = replace(question, editable=False, text_at=None)
    text = question.rules + question.background
    if cutoff.covers(question.text_at) or not text:
        return shown, None
    market = question.market
    if market.polymarket and market.polymarket in text and question.source != "polymarket":
        market = replace(market, polymarket=None)
    rejection = _reject_late_or_undated("question:description", question.text_at, cutoff)
    return replace(shown, rules="", background="", market=market), rejection


def admit_quote(quote: Quote, cutoff: Cutoff, now: datetime) -> Evidence | Rejection:
    """Admit market prices if they were observed by the cutoff.

    This holds under every policy, even `hindsight`, so that all variants face the same market.
    """
    verdict = _admit_values(EvidenceKind.PRICE, quote.prices, quote.at, quote.venue, "", cutoff, now)
    return replace(verdict, books=quote.books) if isinstance(verdict, Evidence) else verdict


def screen_market(closed_at: datetime | None, cutoff: Cutoff) -> Rejection | None:
    """Reject a replay's price if its market had closed by the cutoff, since that price knows the result."""
    if cutoff.live or not cutoff.covers(closed_at):
        return None
    return Rejection(
        "price", DropReason.MARKET_CLOSED, cutoff_applied=cutoff.at, snapshot_timestamp=closed_at
    )


def admit_base_rate(rate: BaseRate, cutoff: Cutoff, now: datetime) -> Evidence | Rejection:
    """Admit a base rate if all the results behind it were known by the cutoff."""
    basis = f"{rate.similar} similar questions"
    return _admit_values(EvidenceKind.BASE_RATE, rate.rates, rate.at, "history", basis, cutoff, now)


def admit_series_prior(prior: SeriesPrior, cutoff: Cutoff, now: datetime) -> Evidence | Rejection:
    """Admit a series prior if what it rests on was known by the cutoff."""
    kind = EvidenceKind.SERIES_PRIOR
    return _admit_values(kind, prior.values, prior.at, prior.rule, prior.text, cutoff, now)


def takes_revised(cutoff: Cutoff) -> bool:
    """Return whether a source that rewrites its past may be used, as it may in all but a `strict` replay."""
    return cutoff.live or cutoff.policy is not Policy.STRICT


def admit_series(series: Series, cutoff: Cutoff, question: Question) -> Evidence | Rejection:
    """Admit the observations of a series that were known by the cutoff, with a summary of those alone."""
    if series.revised and not takes_revised(cutoff):
        return reject_address(series.url, DropReason.REVISED, cutoff)
    points = [point for point in series.points if cutoff.covers(point.known_from)]
    if not points:
        return reject_address(series.url, DropReason.RECORDED_AFTER_CUTOFF, cutoff)
    if cutoff.live:
        tier, observed_at = Tier.LIVE, series.fetched_at
    else:
        tier = Tier(cutoff.policy.value) if series.revised else Tier.ARCHIVED
        # The summary is shown with this time, and the day of the fetch would give the replay away.
        observed_at = points[-1].known_from
    horizons = [horizon.date() for horizon in question.horizons or filter(None, [question.horizon])]
    start = question.due or cutoff.at or series.fetched_at
    return Evidence(
        kind=EvidenceKind.SERIES,
        tier=tier,
        observed_at=observed_at,
        provider=series.provider,
        url=series.url,
        title=f"The series {series.name}",
        text=summarize(points, start.date(), horizons),
        values={point.day.isoformat(): point.value for point in points},
        cutoff_applied=cutoff.at,
        fetch_strategy="series",
    )


def admit_history(past: PastValues, cutoff: Cutoff, now: datetime) -> Evidence | Rejection:
    """Admit the history that came with a question if it was published in this form by the cutoff.

    This holds under every policy, since figures that were revised later know what came next.
    """
    known = bisect_right(past.days, (cutoff.at or now).date())
    if not (known and cutoff.covers(past.at)):
        return _reject_late_or_undated(past.name, past.at, cutoff)
    values, text = _described(past, known)
    return Evidence(
        kind=EvidenceKind.SERIES,
        tier=Tier.LIVE if cutoff.live else Tier.FROZEN,
        observed_at=past.at or now,
        provider=SUPPLIED,
        url=past.name,
        title="The past values of what is asked for",
        text=text,
        values=dict(values),
        cutoff_applied=cutoff.at,
    )


# A question's horizons share one history.
@lru_cache(maxsize=64)
def _described(past: PastValues, count: int) -> tuple[dict[str, float], str]:
    values = dict(zip(map(date.isoformat, past.days[:count]), past.values, strict=False))
    latest = "; ".join(f"{day}: {value:.6g}" for day, value in list(values.items())[-_VALUES_IN_A_PROMPT:])
    return values, f"There are {count:,} values from {past.days[0]} on. The last are: {latest}."


def copy_of(item: Evidence) -> Evidence:
    """Return evidence that a forecaster may write to, without changing what anyone else sees."""
    return replace(item, values=dict(item.values), books=dict(item.books))


def without_observations(series: Evidence) -> Evidence:
    """Return evidence as a trace keeps it. A series keeps its summary, and a question's own a few values."""
    if series.kind is not EvidenceKind.SERIES:
        return series
    kept = list(series.values.items())[-SHOWN_VALUES:] if series.provider == SUPPLIED else ()
    return replace(series, values=dict(kept))


def reject_address(
    url: str, reason: DropReason, cutoff: Cutoff, detail: str = "", source: str = "series"
) -> Rejection:
    """Record that a series, or a page of a corpus, was not given, and why."""
    return Rejection(url, reason, detail, cutoff_applied=cutoff.at, fetch_strategy=source)


def admit_source(source: Source, cutoff: Cutoff, now: datetime) -> Evidence | Rejection:
    """Admit a source that came with the question if it is dated by the cutoff and is not too old."""
    tier = Tier.LIVE if cutoff.live else Tier.FROZEN
    if not cutoff.covers(source.at):
        if cutoff.policy is not Policy.HINDSIGHT:
            return _reject_late_or_undated(source.url, source.at, cutoff)
        tier = Tier.HINDSIGHT
    elif source.published_at and not cutoff.covers(source.published_at):
        if cutoff.policy is not Policy.HINDSIGHT:
            reason = DropReason.PUBLISHED_AFTER_CUTOFF
            return Rejection(source.url, reason, "", source.published_at, "supplied", cutoff.at, "supplied")
        tier = Tier.HINDSIGHT
    if _too_old(date_in_url(source.url), cutoff):
        reason = DropReason.BEFORE_SINCE
        return Rejection(source.url, reason, published_date_source="url", cutoff_applied=cutoff.at)
    if not (source.text or source.title).strip():
        return Rejection(source.url, DropReason.NO_TEXT, cutoff_applied=cutoff.at)
    title, text = clip(source.title, 300), clip(source.text, 2 * MAX_PASSAGE_CHARS)
    observed_at = source.at or now
    return Evidence(
        EvidenceKind.TEXT, tier, observed_at, "supplied", source.url, title, text, cutoff_applied=cutoff.at
    )


def admit_document(document: Document, corpus: str, cutoff: Cutoff) -> Evidence | Rejection:
    """Admit a corpus's document if it was captured by the cutoff. A `strict` replay takes no mere claim."""
    url, at = document.url, document.observed_at
    tier = Tier.LIVE if cutoff.live else Tier.DATED if document.is_dated else Tier.FROZEN
    if not cutoff.live and cutoff.policy is Policy.HINDSIGHT:
        tier = Tier.HINDSIGHT
    elif not cutoff.covers(at) or (tier is Tier.DATED and cutoff.policy is Policy.STRICT):
        return _reject_late_or_undated(url, None if cutoff.covers(at) else at, cutoff)
    if cutoff.since and at < cutoff.since:
        return Rejection(url, DropReason.BEFORE_SINCE, cutoff_applied=cutoff.at, snapshot_timestamp=at)
    text = clip(document.text or document.title, MAX_PASSAGE_CHARS)
    return Evidence(
        EvidenceKind.TEXT,
        tier,
        at,
        corpus,
        url,
        document.title,
        text,
        cutoff_applied=cutoff.at,
        fetch_strategy="corpus",
    )


def screen(candidate: Candidate, cutoff: Cutoff) -> Rejection | None:
    """Reject a candidate whose claimed date is too late or too old. Passing does not admit it."""
    if _too_old(candidate.claim, cutoff):
        return reject(candidate, DropReason.BEFORE_SINCE, cutoff)
    if candidate.claim and not takes_snippets(cutoff) and not cutoff.covers(candidate.claim.at):
        return reject(candidate, DropReason.PUBLISHED_AFTER_CUTOFF, cutoff)
    return None


def takes_snippets(cutoff: Cutoff) -> bool:
    """Return whether today's search snippets may be evidence, as they may live and under `hindsight`."""
    return cutoff.live or cutoff.policy is Policy.HINDSIGHT


def admit_snippet(candidate: Candidate, cutoff: Cutoff) -> Evidence | Rejection:
    """Admit a search result's own snippet, if the cutoff allows snippets."""
    if not takes_snippets(cutoff):
        return reject(candidate, DropReason.RECORDED_AFTER_CUTOFF, cutoff)
    tier = Tier.LIVE if cutoff.live else Tier.HINDSIGHT
    page = Page(candidate.hit.title, candidate.hit.snippet or candidate.hit.title)
    return _admit_text(candidate, page, tier, candidate.fetched_at, "snippet", cutoff)


def admit_top_page(
    candidate: Candidate, page: Page, cutoff: Cutoff, topic: str, now: datetime
) -> Evidence | Rejection:
    """Admit a live search result with passages of its page, or with its snippet alone if there are none.

    The snippet comes first, since the provider may have seen more of the page than we are shown.
    """
    if not cutoff.live or not page.text.strip() or is_wall(page):
        return admit_snippet(candidate, cutoff)
    snippet = clip(candidate.hit.snippet, _LEADING_SNIPPET_CHARS)
    passages = passages_on(topic, page.text.splitlines(), MAX_PASSAGE_CHARS - len(snippet))
    text = passages if snippet in passages.replace("\n", " ") else f"{snippet}\n{passages}"
    page = Page(candidate.hit.title or page.title, text)
    return _admit_text(candidate, page, Tier.LIVE, now, "live_page", cutoff)


def admit_capture(
    candidate: Candidate, page: Page, served_at: datetime, cutoff: Cutoff, topic: str
) -> Evidence | Rejection:
    """Admit the relevant passages of an archived page if it was captured by the cutoff.

    `served_at` must be the time of the capture that was served, since the archive may redirect to a later
    one.
    """
    if not cutoff.covers(served_at):
        return replace(
            reject(candidate, DropReason.CAPTURED_AFTER_CUTOFF, cutoff), snapshot_timestamp=served_at
        )
    if cutoff.since and served_at < cutoff.since:
        return replace(reject(candidate, DropReason.BEFORE_SINCE, cutoff), snapshot_timestamp=served_at)
    if is_wall(page):
        return replace(reject(candidate, DropReason.BOT_WALL, cutoff), snapshot_timestamp=served_at)
    page = Page(page.title, passages_on(topic, page.text.splitlines()))
    result = _admit_text(candidate, page, Tier.ARCHIVED, served_at, "wayback", cutoff)
    return replace(result, snapshot_timestamp=served_at)


def may_read_today(candidate: Candidate, cutoff: Cutoff) -> bool:
    """Return whether today's copy of a page may be used in place of an archived one.

    Only the `dated` policy allows it, for a page that is dated by the cutoff and is not a dashboard.
    """
    claims_earlier = candidate.claim is not None and cutoff.covers(candidate.claim.at)
    return cutoff.policy is Policy.DATED and claims_earlier and not candidate.dashboard


def admit_todays_page(
    candidate: Candidate, page: Page, cutoff: Cutoff, topic: str, now: datetime
) -> Evidence | Rejection:
    """Admit today's copy of a page, in a live forecast or under `hindsight` or `dated`.

    Under `dated` it loses its title, and any line that reports later events.
    """
    if is_wall(page):
        return reject(candidate, DropReason.BOT_WALL, cutoff, strategy="live_page")
    if takes_snippets(cutoff):
        tier = Tier.LIVE if cutoff.live else Tier.HINDSIGHT
        page = Page(page.title, passages_on(topic, page.text.splitlines()))
        return _admit_text(candidate, page, tier, now, "live_page", cutoff)
    if cutoff.at is None or not may_read_today(candidate, cutoff):
        return reject(candidate, DropReason.RECORDED_AFTER_CUTOFF, cutoff)
    lines = list(lines_written_by(cutoff.at, page.text.splitlines()))
    # Headlines are the first thing rewritten when the result comes in.
    return _admit_text(candidate, Page("", passages_on(topic, lines)), Tier.DATED, now, "live_page", cutoff)


def reject(
    candidate: Candidate, reason: DropReason, cutoff: Cutoff, detail: str = "", strategy: str | None = None
) -> Rejection:
    """Record that a candidate was dropped, and why."""
    claim = candidate.claim
    applied = None if takes_snippets(cutoff) else cutoff.at
    at, source = (claim.at, claim.source) if claim else (None, None)
    return Rejection(candidate.url, reason, detail, at, source, applied, strategy)


def set_aside(evidence: Evidence, reason: DropReason) -> Rejection:
    """Record that evidence which passed the gate was left out after all, and why."""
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
    candidate: Candidate, page: Page, tier: Tier, observed_at: datetime, strategy: str, cutoff: Cutoff
) -> Evidence | Rejection:
    rejection = screen(candidate, cutoff)
    if rejection:
        return rejection
    if not page.text.strip():
        return reject(candidate, DropReason.NO_TEXT, cutoff, strategy=strategy)
    return Evidence(
        kind=EvidenceKind.TEXT,
        tier=tier,
        observed_at=observed_at,
        provider=candidate.provider,
        url=candidate.url,
        title=page.title,
        text=clip(page.text, MAX_PASSAGE_CHARS),
        published_at=candidate.claim.at if candidate.claim else None,
        published_date_source=candidate.claim.source if candidate.claim else None,
        cutoff_applied=None if takes_snippets(cutoff) else cutoff.at,
        fetch_strategy=strategy,
        storable=candidate.storable,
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
        return _reject_late_or_undated(f"{kind}:{origin}", at, cutoff)
    tier = Tier.LIVE if cutoff.live else Tier.FROZEN
    return Evidence(kind, tier, at or now, origin, text=text, values=values, cutoff_applied=cutoff.at)


def _reject_late_or_undated(name: str, at: datetime | None, cutoff: Cutoff) -> Rejection:
    reason = DropReason.RECORDED_AFTER_CUTOFF if at else DropReason.UNDATED
    return Rejection(name, reason, cutoff_applied=cutoff.at, fetch_strategy="supplied", snapshot_timestamp=at)


def _too_old(claim: ClaimedDate | None, cutoff: Cutoff) -> bool:
    return bool(claim and cutoff.since and claim.at < cutoff.since)
