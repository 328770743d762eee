"""One search: windowed, cached and paid for."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from foresay.domain.errors import ServiceError
from foresay.domain.forecast import Reason
from foresay.domain.records import digest
from foresay.domain.times import iso
from foresay.domain.trace import Query
from foresay.research.context import Context
from foresay.research.dates import date_in_url, parse_claimed_date
from foresay.research.gate import Candidate, takes_snippets
from foresay.runtime.deadline import Deadline
from foresay.runtime.meter import Meter
from foresay.services.search.provider import DateWindow, Hit, SearchProvider, SearchRequest

LIVE_TTL_S = 15 * 60
WIDEST_COUNT = 20
KEYS = {"brave": "BRAVE_SEARCH_API_KEY", "tavily": "TAVILY_API_KEY", "exa": "EXA_API_KEY"}
KEYS |= {"serper": "SERPER_API_KEY"}
PROVIDER_ADVICE = (
    "set TAVILY_API_KEY, EXA_API_KEY or SERPER_API_KEY; or, if your Brave plan allows storing results, set"
    " BRAVE_SEARCH_API_KEY and FORESAY_BRAVE_STORAGE=true"
)
NO_PROVIDER_ADVICE = f"{PROVIDER_ADVICE}; or add search=none to the variant"


@dataclass(frozen=True, slots=True)
class Results:
    fetched_at: datetime
    hits: tuple[Hit, ...]


def choose_provider(
    providers: Mapping[str, SearchProvider], setting: str, *, replay: bool
) -> SearchProvider | None:
    """One whose results may be stored comes first; a replay can use no other."""
    allowed = [p for p in providers.values() if setting in ("auto", p.name) and (p.storable or not replay)]
    return min(allowed, key=lambda provider: not provider.storable, default=None)


def first_count(sources: int) -> int:
    return min(WIDEST_COUNT, max(10, sources + 2))


def paid_search(
    provider: SearchProvider, search: SearchRequest, meter: Meter, deadline: Deadline
) -> list[Hit]:
    cost = provider.cost(search)
    return meter.pay(cost, lambda: (provider.search(search, deadline), cost), deadline)


def find_leads(
    provider: SearchProvider, query: str, count: int, work: Context, deadline: Deadline
) -> list[Candidate]:
    """A failure gives no leads, and is recorded."""
    search = SearchRequest(query, count, _window(work))
    as_of = iso(work.cutoff.at) if work.cutoff.at else "live"
    key = f"search#{as_of}#{provider.name}#{digest(search)}"
    with work.stage("search"):
        cached = work.cache.get(Results, key) if provider.storable else None
        try:
            results = cached or Results(work.now, tuple(paid_search(provider, search, work.meter, deadline)))
        except ServiceError as error:
            work.queries.append(Query(query, provider.name, error=str(error)))
            work.degrade(Reason.SEARCH_FAILED, f"a search failed: {error}")
            return []
        if provider.storable and not cached:
            work.cache.put(key, results, LIVE_TTL_S if work.cutoff.live else None)
    work.queries.append(Query(query, provider.name, len(results.hits), cached is not None))
    return [_lead(hit, provider, results.fetched_at) for hit in results.hits]


def _lead(hit: Hit, provider: SearchProvider, fetched_at: datetime) -> Candidate:
    claim = parse_claimed_date(hit.date, "provider", fetched_at) or date_in_url(hit.url)
    return Candidate(hit, provider.name, fetched_at, claim, provider.storable)


def _window(work: Context) -> DateWindow | None:
    cutoff = work.cutoff
    if takes_snippets(cutoff):
        return DateWindow(cutoff.since.date(), work.now.date()) if cutoff.since else None
    start = cutoff.since or work.today - timedelta(days=work.variant.window_days)
    return DateWindow(min(start, work.today).date(), work.today.date())
