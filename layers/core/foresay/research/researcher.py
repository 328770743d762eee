"""Searching and reading for one forecast: from queries to the pages that pass the gate."""

import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace

from foresay.domain.cutoff import Cutoff
from foresay.domain.errors import FatalError, OutOfTime
from foresay.domain.evidence import DropReason, Evidence, Rejection
from foresay.domain.forecast import Reason
from foresay.domain.question import Supplied
from foresay.domain.trace import StepKind
from foresay.domain.variant import Variant
from foresay.research import gate
from foresay.research.archive import PageReader
from foresay.research.attempt import Attempt
from foresay.research.clients import GetClients
from foresay.research.corpus.library import Corpora
from foresay.research.corpus.searching import CorpusSearch
from foresay.research.dashboards import Dashboards, page_key
from foresay.research.dates import date_in_url
from foresay.research.gate import Candidate
from foresay.research.searching import (
    NO_PROVIDER_ADVICE,
    PROVIDER_KEYS,
    WIDEST_COUNT,
    choose_provider,
    find_candidates,
    first_count,
)
from foresay.research.selection import Selection
from foresay.runtime.threads import spawn
from foresay.services.search.provider import Hit
from foresay.services.search.table import SearchProvider
from foresay.services.series.sources import SeriesSources

# How many earlier sources may give way to those of a follow-up search.
_MOST_REPLACED = 2
# A search that meets the deadline needs a moment to record that.
_WRAP_UP_S = 0.1
# A live search reads its top pages if it has this long left, and gives them a share of that time.
_READING_NEEDS_S, _READING_SHARE, _MOST_READING_S = 4, 1 / 3, 8


def needs_search(variant: Variant, supplied: Supplied, cutoff: Cutoff) -> bool:
    """Return whether a forecast searches the web.

    In a replay, frozen sources stand in for the search unless the variant names a provider.
    """
    if variant.search == "auto" and not gate.takes_snippets(cutoff):
        return supplied.sources is None
    return variant.searches


@dataclass
class Researcher:
    """The services that research uses. One serves every forecast."""

    providers: Mapping[str, SearchProvider]
    reader: PageReader
    dashboards: Dashboards
    series: SeriesSources
    corpora: Corpora


@dataclass
class Research:
    """One forecast's searches and page reads. Each distinct search is sent once."""

    clients: GetClients
    _searches: dict[tuple[str, int], Future[list[Candidate]]] = field(default_factory=dict)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def services(self) -> Researcher:
        return self.clients().researcher

    def provider(self, attempt: Attempt) -> SearchProvider | None:
        """Return the provider to search with. If there is none, the forecast is marked as degraded."""
        must_store = not attempt.cutoff.live
        provider = choose_provider(self.services.providers, attempt.variant.search, replay=must_store)
        if not provider:
            attempt.log.degrade(
                Reason.NO_SEARCH_PROVIDER, f"nothing was searched: {NO_PROVIDER_ADVICE}", PROVIDER_KEYS
            )
        return provider

    def start(self, query: str, attempt: Attempt, count: int | None = None) -> Future[list[Candidate]]:
        """Start a search in the background, unless it has been started already."""
        provider, count = self.provider(attempt), count or first_count(attempt.variant.sources)
        assert provider
        with self._lock:
            if (query, count) not in self._searches:
                self._searches[query, count] = spawn(find_candidates, provider, query, count, attempt)
            return self._searches[query, count]

    def search(
        self, queries: Sequence[str], earlier: Sequence[Evidence] | None, attempt: Attempt
    ) -> list[Evidence]:
        """Return the best pages that the queries find, one for each site.

        With `earlier` sources, the new ones are added to them and the weakest of those give way.
        """
        variant, log = attempt.variant, attempt.log
        selection = Selection(attempt.cutoff, variant.source_priority)
        if variant.corpus:
            return self._search_corpus(queries, earlier or (), selection, attempt)
        results = self._results(queries, attempt)
        if earlier is None:
            self._select(selection, results, variant.sources, attempt)
            if any(results) and _needs_more_hits(selection, attempt):
                wider = self._results(queries[:1], attempt, WIDEST_COUNT)
                self._select(selection, [*wider, *results], variant.sources - len(selection.kept), attempt)
        else:
            selection.kept, selection.dropped = list(earlier), dict(log.dropped_pages)
            self._select(selection, results, _room(variant, earlier), attempt)
            _give_way(selection, earlier, attempt)
        _record([*selection.dropped.values(), *selection.kept], attempt)
        return selection.kept

    def _search_corpus(
        self, queries: Sequence[str], earlier: Sequence[Evidence], selection: Selection, attempt: Attempt
    ) -> list[Evidence]:
        """Search a corpus. It may all be from one site, so its ranking alone chooses."""
        verdicts = CorpusSearch(self.services.corpora, attempt).search(
            queries, _room(attempt.variant, earlier), earlier
        )
        selection.kept = [*earlier, *(each for each in verdicts if isinstance(each, Evidence))]
        selection.dropped = {each.url: each for each in verdicts if isinstance(each, Rejection)}
        _give_way(selection, earlier, attempt)
        _record([*selection.dropped.values(), *selection.kept], attempt)
        return selection.kept

    def read(self, url: str, attempt: Attempt) -> Evidence | None:
        """Return one page as it stood at the cutoff, or None if no copy passes the gate."""
        claim = date_in_url(url)
        # A page that claims no date is treated as a standing page: only a capture vouches for it.
        candidate = Candidate(Hit(url, "", "", None), "read", attempt.now, claim, dashboard=claim is None)
        if attempt.variant.corpus:
            verdict = CorpusSearch(self.services.corpora, attempt).read(url)
        else:
            (verdict,) = _read_all([candidate], self.services.reader.read, attempt)
        _record([verdict], attempt)
        return verdict if isinstance(verdict, Evidence) else None

    def _results(
        self, queries: Sequence[str], attempt: Attempt, count: int | None = None
    ) -> list[list[Candidate]]:
        searches = [self.start(query, attempt, count) for query in dict.fromkeys(queries)]
        attempt.deadline.wait(*searches, grace_s=_WRAP_UP_S)
        if not all(search.done() for search in searches):
            attempt.log.degrade(Reason.SEARCH_FAILED, "a search did not finish in time")
        return [search.result() for search in searches if search.done()]

    def _select(
        self, selection: Selection, results: Sequence[Sequence[Candidate]], wanted: int, attempt: Attempt
    ) -> None:
        cutoff, reader = attempt.cutoff, self.services.reader
        if cutoff.live:
            left = attempt.deadline.remaining
            seconds = min(left * _READING_SHARE, _MOST_READING_S) if left >= _READING_NEEDS_S else 0
            reading = attempt.deadline.within(seconds)

            def read_top_page(candidate: Candidate, attempt: Attempt) -> Evidence | Rejection:
                return reader.read_top_page(candidate, reading, attempt)

            selection.add(results, wanted, lambda wave: _read_all(wave, read_top_page, attempt))
        elif gate.takes_snippets(cutoff):
            selection.add(results, wanted, lambda wave: [gate.admit_snippet(each, cutoff) for each in wave])
        else:
            results = self._with_dashboards(results, attempt)
            selection.add(results, wanted, lambda wave: _read_all(wave, reader.read, attempt))

    def _with_dashboards(
        self, results: Sequence[Sequence[Candidate]], attempt: Attempt
    ) -> list[list[Candidate]]:
        """Put the topic's standing pages first. Their dates say nothing, so only a capture counts."""
        dashboards = self.services.dashboards
        listed = {page_key(url): url for url in dashboards.urls_for(attempt.question.across_horizons().title)}
        standing = [
            Candidate(Hit(url, "", "", None), "dashboard", attempt.now, dashboard=True)
            for url in listed.values()
        ]

        def marked(candidate: Candidate) -> Candidate:
            is_listed = dashboards.contains(candidate.url)
            return replace(candidate, dashboard=True, claim=None) if is_listed else candidate

        others = [[marked(each) for each in found if page_key(each.url) not in listed] for found in results]
        return [standing, *others]


def _room(variant: Variant, earlier: Sequence[Evidence]) -> int:
    """Return how many sources a search may add to the earlier ones."""
    return max(variant.sources - len(earlier), min(_MOST_REPLACED, variant.sources // 2))


def _give_way(selection: Selection, earlier: Sequence[Evidence], attempt: Attempt) -> None:
    """Drop the weakest of the earlier sources, to make room for those that a search has added."""
    selection.make_room(max(attempt.variant.sources, len(earlier)), len(selection.kept) - len(earlier))
    attempt.log.withdraw(item for item in earlier if item not in selection.kept)


def _read_all(
    candidates: Sequence[Candidate],
    read: Callable[[Candidate, Attempt], Evidence | Rejection],
    attempt: Attempt,
) -> list[Evidence | Rejection]:
    """Read pages at once, each as a step of the trace, and return the gate's verdicts by the deadline."""

    def read_one(candidate: Candidate) -> Evidence | Rejection:
        with attempt.service_call(), attempt.log.step(StepKind.PAGE, candidate.url) as step:
            verdict = read(candidate, attempt)
            step.outcome = _outcome(verdict)
        return verdict

    with attempt.log.stage("pages"):
        futures = [spawn(read_one, candidate) for candidate in candidates]
        verdicts = []
        for candidate, future in zip(candidates, futures, strict=True):
            try:
                verdicts.append(attempt.deadline.result(future, "reading the page"))
            except (OutOfTime, FatalError) as error:
                verdicts.append(_unread(candidate, attempt.cutoff, str(error)))
    return verdicts


def _outcome(verdict: Evidence | Rejection) -> str:
    if isinstance(verdict, Rejection):
        return f"dropped: {verdict.reason}"
    return "kept its snippet" if verdict.fetch_strategy == "snippet" else "kept"


def _unread(candidate: Candidate, cutoff: Cutoff, why: str) -> Evidence | Rejection:
    """Return the verdict on a page that there was no time to read. A live search result has its snippet."""
    if not gate.takes_snippets(cutoff):
        return gate.reject(candidate, DropReason.OUTAGE, cutoff, why)
    if candidate.hit.snippet or candidate.hit.title:
        return gate.admit_snippet(candidate, cutoff)
    return gate.reject(candidate, DropReason.UNREACHABLE, cutoff, why)


def _needs_more_hits(selection: Selection, attempt: Attempt) -> bool:
    """Return whether so few archived pages passed the gate that a wider search is worth its price."""
    wanted = attempt.variant.sources
    too_few = len(selection.kept) < (wanted + 1) // 2 and first_count(wanted) < WIDEST_COUNT
    outage = any(rejection.reason is DropReason.OUTAGE for rejection in selection.dropped.values())
    return too_few and not outage and not gate.takes_snippets(attempt.cutoff)


def _record(verdicts: Sequence[Evidence | Rejection], attempt: Attempt) -> None:
    log = attempt.log
    for verdict in verdicts:
        if isinstance(verdict, Evidence):
            log.keep([verdict])
            log.dropped_pages.pop(verdict.url, None)
            continue
        log.dropped_pages[verdict.url] = verdict
        if verdict.reason is DropReason.OUTAGE:
            log.degrade(
                Reason.ARCHIVE_OUTAGE, "the archive did not answer for some pages; resume to try again"
            )
