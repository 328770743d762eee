"""Chooses the sources to use: the most trusted first, one from each site, fetching no more than needed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import chain, zip_longest

from foresay.domain.cutoff import Cutoff
from foresay.domain.evidence import DropReason, Evidence, Rejection
from foresay.research import gate
from foresay.research.domains import priority_rank, site_of
from foresay.research.gate import Candidate

Vet = Callable[[Sequence[Candidate]], Sequence[Evidence | Rejection]]


@dataclass
class Selection:
    """The sources kept and dropped so far, over all the rounds of one forecast's research."""

    cutoff: Cutoff
    priority: Sequence[str]
    kept: list[Evidence] = field(default_factory=list)
    dropped: dict[str, Rejection] = field(default_factory=dict)

    def add(self, results: Sequence[Sequence[Candidate]], wanted: int, vet: Vet) -> None:
        """Keep up to `wanted` more sources from the search results, each site's first to pass the gate.

        `vet` fetches a wave of candidates and puts them through the gate.
        """
        waiting = self._ranked(results)
        order = {candidate.url: place for place, candidate in enumerate(waiting)}
        found: list[Evidence] = []
        wave = self._next_wave(waiting, found, wanted)
        while wave:
            for result in vet(wave):
                if isinstance(result, Evidence):
                    found.append(result)
                    self.dropped.pop(result.url, None)
                else:
                    self.dropped[result.url] = result
            waiting = [candidate for candidate in waiting if candidate not in wave]
            wave = self._next_wave(waiting, found, wanted - len(found))
        self.kept += sorted(found, key=lambda evidence: order[evidence.url])
        taken = {site_of(evidence.url) for evidence in self.kept}
        for candidate in waiting:
            reason = DropReason.SAME_DOMAIN if site_of(candidate.url) in taken else DropReason.NOT_NEEDED
            self.dropped[candidate.url] = gate.reject(candidate, reason, self.cutoff)

    def make_room(self, limit: int, newest: int) -> None:
        """Drop the weakest sources until `limit` remain, sparing the `newest` most recently added."""
        while len(self.kept) > limit:
            weakest = self.kept.pop(-newest - 1)
            self.dropped[weakest.url] = gate.set_aside(weakest, DropReason.NOT_NEEDED)

    def _ranked(self, results: Sequence[Sequence[Candidate]]) -> list[Candidate]:
        """Merge the searches' undecided candidates into one list, the most trusted first."""
        for candidate in chain.from_iterable(results):
            rejection = gate.screen(candidate, self.cutoff)
            if rejection:
                self.dropped.setdefault(candidate.url, rejection)
        for evidence in self.kept:
            self.dropped.pop(evidence.url, None)
        settled = {url for url, drop in self.dropped.items() if drop.reason is not DropReason.NOT_NEEDED}
        settled |= {evidence.url for evidence in self.kept}
        # Screened before merging, so that a late page cannot shift the others' places.
        fresh = [[each for each in search if each.url not in settled] for search in results]
        merged: dict[str, Candidate] = {}
        for candidate in filter(None, chain.from_iterable(zip_longest(*fresh))):
            merged.setdefault(candidate.url, candidate)
        return sorted(merged.values(), key=lambda candidate: priority_rank(candidate.url, self.priority))

    def _next_wave(self, waiting: list[Candidate], found: list[Evidence], size: int) -> list[Candidate]:
        """Return the next `size` candidates to fetch, each from a site that is not yet used."""
        taken = {site_of(evidence.url) for evidence in (*self.kept, *found)}
        wave: dict[str, Candidate] = {}
        for candidate in waiting:
            site = site_of(candidate.url)
            if len(wave) < size and site not in taken:
                wave.setdefault(site, candidate)
        return list(wave.values())


def best_supplied(
    admitted: Sequence[Evidence], wanted: int, priority: Sequence[str]
) -> tuple[list[Evidence], list[Rejection]]:
    """Choose the best `wanted` of a question's own admitted sources, one from each site.

    Returns those that were kept and a rejection for each of the others.
    """
    kept: dict[str, Evidence] = {}
    dropped = []
    for place, evidence in enumerate(sorted(admitted, key=lambda item: priority_rank(item.url, priority))):
        site = site_of(evidence.url) or f"unnamed {place}"
        if site in kept or len(kept) == wanted:
            reason = DropReason.SAME_DOMAIN if site in kept else DropReason.NOT_NEEDED
            dropped.append(gate.set_aside(evidence, reason))
        else:
            kept[site] = evidence
    return list(kept.values()), dropped
