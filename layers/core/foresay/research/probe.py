"""Measuring whether a search provider honours a date window."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from foresay.domain.errors import ServiceError
from foresay.research.dates import claimed_by, claimed_by_url
from foresay.research.searching import paid_search
from foresay.runtime.deadline import Deadline
from foresay.runtime.meter import Meter
from foresay.services.search.provider import DateWindow, Hit, SearchProvider, SearchRequest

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
class Sample:
    provider: str
    topic: str
    setting: str
    hits: tuple[Hit, ...]
    error: str | None = None


@dataclass(frozen=True, slots=True)
class Replies:
    cutoff: datetime
    fetched_at: datetime
    samples: tuple[Sample, ...]


@dataclass(frozen=True, slots=True)
class Finding:
    provider: str
    topic: str
    setting: str
    before: int
    after: int
    undated: int
    honoured: float | None
    """The share of dated hits that claim no day after the window's last."""
    error: str | None


def collect(provider: SearchProvider, topic: str, query: str, cutoff: datetime, meter: Meter) -> list[Sample]:
    window = DateWindow((cutoff - _WINDOW).date(), cutoff.date())
    searches = {"as in a replay": SearchRequest(query, 20, window), "no window": SearchRequest(query, 20)}
    searches |= {
        name: SearchRequest(query, 20, window, how) for name, how in _SETTINGS.get(provider.name, {}).items()
    }
    samples = []
    for setting, search in searches.items():
        try:
            hits = paid_search(provider, search, meter, Deadline(_SEARCH_S))
            samples.append(Sample(provider.name, topic, setting, tuple(hits)))
        except ServiceError as error:
            samples.append(Sample(provider.name, topic, setting, (), str(error)))
    return samples


def findings(replies: Replies) -> list[Finding]:
    table = []
    for sample in replies.samples:
        claims = (
            claimed_by(h.date, "provider", replies.fetched_at) or claimed_by_url(h.url) for h in sample.hits
        )
        late = Counter(claim.at.date() > replies.cutoff.date() if claim else None for claim in claims)
        dated = late[False] + late[True]
        counts = (late[False], late[True], late[None], late[False] / dated if dated else None)
        table.append(Finding(sample.provider, sample.topic, sample.setting, *counts, sample.error))
    return table
