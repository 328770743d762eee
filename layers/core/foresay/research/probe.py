"""Measures whether a search provider keeps to the date window that it is given."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from foresay.domain.errors import ServiceError
from foresay.research.dates import date_in_url, parse_claimed_date
from foresay.research.searching import paid_search
from foresay.runtime.deadline import Deadline
from foresay.runtime.meter import Meter
from foresay.services.search.provider import DateWindow, Hit, SearchRequest
from foresay.services.search.table import SearchProvider

TOPICS = {
    "economics": "consumer price inflation report",
    "politics": "election polling average",
    "sports": "football league standings",
    "health": "measles outbreak case count",
}
_WINDOW = timedelta(days=365)
_SEARCH_S = 30
# Each provider's settings, as changes to what a replay sends.
_SETTINGS: dict[str, dict[str, dict[str, Any]]] = {
    "tavily": {
        "news topic": {"topic": "news"},
        "dated only": {"filter_by_published_date": True},
        "end date alone": {"start_date": None},
    },
    "exa": {"end date alone": {"startPublishedDate": None}},
}


@dataclass(frozen=True, slots=True)
class ProbeSample:
    """The hits that one provider returned for one topic under one search setting."""

    provider: str
    topic: str
    setting: str
    hits: tuple[Hit, ...]
    error: str | None = None


@dataclass(frozen=True, slots=True)
class Replies:
    """All the samples of one probe, which can be saved and counted again without searching."""

    cutoff: datetime
    fetched_at: datetime
    samples: tuple[ProbeSample, ...]


@dataclass(frozen=True, slots=True)
class Finding:
    """How many of a sample's hits were dated before the cutoff, after it, or not at all."""

    provider: str
    topic: str
    setting: str
    before: int
    after: int
    undated: int
    honoured: float | None
    """The share of dated hits that are no later than the window's last day."""
    error: str | None


def collect(
    provider: SearchProvider, topic: str, query: str, cutoff: datetime, meter: Meter
) -> list[ProbeSample]:
    """Run one query under each of the provider's settings. Every search is paid for."""
    window = DateWindow((cutoff - _WINDOW).date(), cutoff.date())
    searches = {"as in a replay": SearchRequest(query, 20, window), "no window": SearchRequest(query, 20)}
    for setting, changes in _SETTINGS.get(provider.name, {}).items():
        searches[setting] = SearchRequest(query, 20, window, changes)
    samples = []
    for setting, search in searches.items():
        try:
            hits = paid_search(provider, search, meter, Deadline(_SEARCH_S))
            samples.append(ProbeSample(provider.name, topic, setting, tuple(hits)))
        except ServiceError as error:
            samples.append(ProbeSample(provider.name, topic, setting, (), str(error)))
    return samples


def findings(replies: Replies) -> list[Finding]:
    """Count each sample's hits by how their dates compare with the cutoff."""
    table, now = [], replies.fetched_at
    for sample in replies.samples:
        claims = (
            parse_claimed_date(hit.date, "provider", now) or date_in_url(hit.url) for hit in sample.hits
        )
        late = Counter(claim.at.date() > replies.cutoff.date() if claim else None for claim in claims)
        dated = late[False] + late[True]
        counts = (late[False], late[True], late[None], late[False] / dated if dated else None)
        table.append(Finding(sample.provider, sample.topic, sample.setting, *counts, sample.error))
    return table
