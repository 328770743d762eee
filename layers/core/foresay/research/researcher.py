"""The text evidence for one question: what was supplied, and what a search finds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from foresay.domain.cutoff import Cutoff
from foresay.domain.errors import OutOfTime
from foresay.domain.evidence import DropReason, Evidence, Rejection
from foresay.domain.forecast import Reason
from foresay.domain.question import Supplied
from foresay.domain.records import digest
from foresay.domain.times import iso
from foresay.domain.trace import Query
from foresay.domain.variant import Variant
from foresay.research import gate
from foresay.research.archive import PageReader
from foresay.research.context import Context
from foresay.research.dashboards import Dashboards, page_key
from foresay.research.gate import Candidate
from foresay.research.planner import QUERY_LIMITS, instructions, propose_queries
from foresay.research.queries import dated_query, title_query
from foresay.research.searching import (
    NO_PROVIDER_ADVICE,
    WIDEST_COUNT,
    choose_provider,
    find_leads,
    first_count,
)
from foresay.research.selection import Selection, best_supplied
from foresay.runtime.deadline import Deadline
from foresay.runtime.threads import gather, spawn
from foresay.services.search.provider import Hit, SearchProvider

# A critic's round is a model call and a search.
CRITIC_NEEDS_S = 6
_PLANNER_SHARE = 0.65
_SETTINGS = {"sources", "source_priority", "window_days", "planner", "critic", "role_play"}
_RESEARCH_FAILURES = {
    Reason.SEARCH_FAILED,
    Reason.ARCHIVE_OUTAGE,
    Reason.PLANNER_FAILED,
    Reason.CRITIC_FAILED,
}


@dataclass(frozen=True, slots=True)
class Findings:
    evidence: tuple[Evidence, ...] = ()
    rejections: tuple[Rejection, ...] = ()
    queries: tuple[Query, ...] = ()


def needs_search(variant: Variant, supplied: Supplied, cutoff: Cutoff) -> bool:
    """In a replay, frozen sources stand in for the search unless the variant names a provider."""
    if variant.search == "auto" and not gate.takes_snippets(cutoff):
        return supplied.sources is None
    return variant.searches


def from_supplied(work: Context, supplied: Supplied) -> Findings:
    if work.variant.search == "none":
        return Findings()
    verdicts = [gate.admit_source(source, work.cutoff, work.now) for source in supplied.sources or ()]
    admitted = [verdict for verdict in verdicts if isinstance(verdict, Evidence)]
    kept, spare = best_supplied(admitted, work.variant.sources, work.variant.source_priority)
    return Findings(tuple(kept), (*(v for v in verdicts if isinstance(v, Rejection)), *spare))


@dataclass
class Researcher:
    providers: Mapping[str, SearchProvider]
    vetter: PageReader
    dashboards: Dashboards

    def search(self, work: Context, deadline: Deadline) -> Findings:
        """In a replay, variants with the same research settings share one stored result."""
        provider = choose_provider(self.providers, work.variant.search, replay=not work.cutoff.live)
        if not provider:
            work.degrade(Reason.NO_SEARCH_PROVIDER, f"nothing was searched: {NO_PROVIDER_ADVICE}")
            return Findings()
        if work.cutoff.live:
            return self._research(provider, work, deadline)
        key = self._sharing_key(provider, work)
        if shared := work.cache.get(Findings, key):
            work.queries += [replace(query, cached=True) for query in shared.queries]
            return shared
        findings = self._research(provider, work, deadline)
        if _RESEARCH_FAILURES.isdisjoint(work.reasons):
            work.cache.put(key, findings)
        return findings

    def _research(self, provider: SearchProvider, work: Context, deadline: Deadline) -> Findings:
        variant, replay = work.variant, not work.cutoff.live
        selection = Selection(work.cutoff, variant.source_priority)
        count = first_count(variant.sources)

        def search(queries: Sequence[str], count: int) -> list[list[Candidate]]:
            return gather([spawn(find_leads, provider, query, count, work, deadline) for query in queries])

        def select(results: Sequence[Sequence[Candidate]], wanted: int) -> None:
            marked = results if gate.takes_snippets(work.cutoff) else self._with_dashboards(results, work)
            selection.add(marked, wanted, lambda wave: self._vet(wave, work, deadline))

        # The title is searched while the planner thinks, so a failed planner costs no time.
        title = dated_query(title_query(work.question), work.today, replay=replay)
        by_title = spawn(search, [title], count)
        planning = deadline.within(deadline.remaining * _PLANNER_SHARE)
        planned = propose_queries("planner", work, (), planning) if variant.planner else []
        planned = [query for query in planned if query != title]
        results = search(planned, count)
        select(results := [*by_title.result(), *results], variant.sources)

        too_few = len(selection.kept) < (variant.sources + 1) // 2 and count < WIDEST_COUNT
        if too_few and not gate.takes_snippets(work.cutoff) and any(results) and not _has_outage(selection):
            select([*search([title], WIDEST_COUNT), *results], variant.sources - len(selection.kept))

        if variant.critic and deadline.remaining >= CRITIC_NEEDS_S:
            reviewing = deadline.within(deadline.remaining * _PLANNER_SHARE)
            gaps = propose_queries("critic", work, selection.kept, reviewing)
            before = len(selection.kept)
            room = max(variant.sources - before, min(QUERY_LIMITS["critic"], variant.sources // 2))
            select(search([query for query in gaps if query not in (title, *planned)], count), room)
            selection.make_room(variant.sources, len(selection.kept) - before)

        if _has_outage(selection):
            work.degrade(
                Reason.ARCHIVE_OUTAGE, "the archive did not answer for some pages; resume to try again"
            )
        return Findings(tuple(selection.kept), tuple(selection.dropped.values()), tuple(work.queries))

    def _vet(
        self, wave: Sequence[Candidate], work: Context, deadline: Deadline
    ) -> list[Evidence | Rejection]:
        if gate.takes_snippets(work.cutoff):
            return [gate.admit_snippet(lead, work.cutoff) for lead in wave]
        with work.stage("pages"):
            futures = [spawn(self.vetter.vet, lead, work, deadline) for lead in wave]
            verdicts = []
            for lead, future in zip(wave, futures, strict=True):
                try:
                    verdicts.append(deadline.result(future, "reading the page"))
                except OutOfTime as error:
                    verdicts.append(gate.reject(lead, DropReason.OUTAGE, work.cutoff, str(error)))
        return verdicts

    def _with_dashboards(
        self, results: Sequence[Sequence[Candidate]], work: Context
    ) -> list[list[Candidate]]:
        """The topic's standing pages come first. Their dates say nothing, so only a capture counts."""
        listed = {page_key(url): url for url in self.dashboards.urls_for(work.question.title)}
        standing = [
            Candidate(Hit(url, "", "", None), "dashboard", work.now, dashboard=True)
            for url in listed.values()
        ]
        return [
            standing,
            *(
                [
                    replace(lead, dashboard=True, claim=None) if self.dashboards.contains(lead.url) else lead
                    for lead in leads
                    if page_key(lead.url) not in listed
                ]
                for leads in results
            ),
        ]

    def _sharing_key(self, provider: SearchProvider, work: Context) -> str:
        variant, cutoff = work.variant, work.cutoff
        settings = (
            variant.model_dump(include=_SETTINGS),
            variant.research_model,
            [instructions(role) for role in QUERY_LIMITS if variant.research_model],
            self.dashboards.urls_for(work.question.title),
        )
        asked = digest(work.question, provider.name, cutoff.policy, cutoff.since, settings)
        return f"evidence#{iso(work.today)}#{asked}"


def _has_outage(selection: Selection) -> bool:
    return any(rejection.reason is DropReason.OUTAGE for rejection in selection.dropped.values())
