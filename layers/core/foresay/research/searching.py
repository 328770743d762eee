"""One search: given a date window, paid for and recorded in the journal."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from foresay.domain.errors import FatalError, ServiceError
from foresay.domain.forecast import Reason
from foresay.domain.records import digest
from foresay.domain.trace import Query, StepKind
from foresay.research.attempt import Attempt, OpenStep
from foresay.research.dates import date_in_url, parse_claimed_date
from foresay.research.dry_run import filler
from foresay.research.gate import Candidate, takes_snippets
from foresay.runtime.deadline import Deadline
from foresay.runtime.meter import Meter
from foresay.services.search.provider import DateWindow, Hit, SearchRequest
from foresay.services.search.table import PROVIDERS, SearchProvider, provider_advice

LIVE_TTL_S = 15 * 60
WIDEST_COUNT = 20
PROVIDER_ADVICE = provider_advice()
PROVIDER_KEYS = " or ".join(row.key_variable for row in PROVIDERS.values() if not row.storage_variable)
NO_PROVIDER_ADVICE = f"{PROVIDER_ADVICE}; or add search=none to the variant"


@dataclass(frozen=True, slots=True)
class Results:
    """What a provider sent for one search."""

    fetched_at: datetime
    hits: tuple[Hit, ...]
    cost_micros: int = 0
    bought_for: str = ""
    """The forecast that paid for it."""


def named_providers(providers: Mapping[str, SearchProvider], setting: str) -> list[SearchProvider]:
    """Return the provider of this name if it can be used, or for `auto` all of ours that have a key."""
    if setting.startswith("corpus:"):
        return []
    return list(providers.values() if setting == "auto" else filter(None, [providers.get(setting)]))


def choose_provider(
    providers: Mapping[str, SearchProvider], setting: str, *, replay: bool
) -> SearchProvider | None:
    """Return the provider for a variant's `search` setting, or None if there is none.

    One whose results may be stored comes first, and a replay can use no other.
    """
    allowed = [
        provider for provider in named_providers(providers, setting) if provider.storable or not replay
    ]
    return min(allowed, key=lambda provider: not provider.storable, default=None)


def first_count(sources: int) -> int:
    """Return how many hits to ask for when `sources` pages are wanted."""
    return min(WIDEST_COUNT, max(10, sources + 2))


def paid_search(
    provider: SearchProvider, search: SearchRequest, meter: Meter, deadline: Deadline
) -> list[Hit]:
    """Send a search, with retries, and pay for it."""
    cost = provider.cost(search)
    return meter.pay(cost, lambda: (provider.search(search, deadline), cost), deadline)


def find_candidates(provider: SearchProvider, query: str, count: int, attempt: Attempt) -> list[Candidate]:
    """Search, and return the hits as candidates for the gate. A failure is recorded and gives none."""
    search, log, meter = (
        SearchRequest(query, count, _window(attempt)),
        attempt.log,
        attempt.meter.part(provider.name),
    )
    try:
        with attempt.service_call(), log.stage("search"), log.step(StepKind.SEARCH, query, meter) as step:
            results, cached = _results(provider, search, attempt, meter, step)
            step.outcome = f"{len(results.hits)} hits"
    except ServiceError as error:
        log.queries.append(Query(query, provider.name, error=str(error)))
        log.degrade(Reason.SEARCH_FAILED, f"a search failed: {error}")
        return []
    except FatalError as error:
        log.queries.append(Query(query, provider.name, error=str(error)))
        return []
    log.queries.append(Query(query, provider.name, len(results.hits), cached))
    return [_candidate(hit, provider, results.fetched_at) for hit in results.hits]


def _results(
    provider: SearchProvider, search: SearchRequest, attempt: Attempt, meter: Meter, step: OpenStep
) -> tuple[Results, bool]:
    """Return a search's results, and whether another forecast bought them."""

    def fetch() -> Results:
        hits = paid_search(provider, search, meter, attempt.deadline)
        return Results(attempt.now, tuple(hits), provider.cost(search), attempt.journal.buyer)

    identity = f"{provider.name}{provider.row.version}#{digest(search)}"

    def stand_in() -> Results:
        assert attempt.control.dry_run
        # Results that may not be stored are shared with no other forecast, and today's only in one event.
        sharers = (
            attempt.cutoff.at or attempt.question.event_id if provider.storable else attempt.journal.buyer
        )
        attempt.control.dry_run.buy_search(f"{identity}#{sharers}", provider.cost(search))
        return Results(attempt.now, _stand_in_hits(search, attempt), provider.cost(search))

    if not provider.storable:
        return attempt.fetch("search", identity, fetch, stand_in=stand_in), False
    found = attempt.read_as_of_cutoff(
        Results,
        "search",
        identity,
        fetch,
        live_ttl_s=LIVE_TTL_S,
        cost=lambda results: results.cost_micros,
        stand_in=stand_in,
    )
    # A forecast of a run is begun again after a resume or a batch, and then reads what it bought itself.
    is_own = attempt.journal.scope is not None and found.value.bought_for == attempt.journal.buyer
    step.stored_micros, step.reused = found.micros, found.stored and not is_own
    return found.value, step.reused


def _stand_in_hits(search: SearchRequest, attempt: Attempt) -> tuple[Hit, ...]:
    day = f"{attempt.today - timedelta(days=2):%Y-%m-%d}"
    sites = (f"https://s{digest(search.query)[:8]}n{number}.example/story" for number in range(search.count))
    return tuple(Hit(url, "A source", filler(url)[:300], day) for url in sites)


def _candidate(hit: Hit, provider: SearchProvider, fetched_at: datetime) -> Candidate:
    claim = parse_claimed_date(hit.date, "provider", fetched_at) or date_in_url(hit.url)
    return Candidate(hit, provider.name, fetched_at, claim, provider.storable)


def _window(attempt: Attempt) -> DateWindow | None:
    cutoff, today = attempt.cutoff, attempt.today
    if takes_snippets(cutoff):
        return DateWindow(cutoff.since.date(), attempt.now.date()) if cutoff.since else None
    start = cutoff.since or today - timedelta(days=attempt.variant.window_days)
    return DateWindow(min(start, today).date(), today.date())
