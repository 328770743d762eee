"""Choosing sources: the best first, one a site, and no more fetched than are needed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

from foresay.domain.cutoff import Cutoff
from foresay.domain.evidence import DropReason, Evidence, Rejection
from foresay.research import gate
from foresay.research.domains import site_of, standing
from foresay.research.gate import Candidate

Vet = Callable[[Sequence[Candidate]], Sequence[Evidence | Rejection]]


@dataclass
class Selection:
    """Grows over the rounds of one forecast's research."""

    cutoff: Cutoff
    priority: Sequence[str]
    kept: list[Evidence] = field(default_factory=list)
    dropped: dict[str, Rejection] = field(default_factory=dict)

    def add(self, results: Sequence[Sequence[Candidate]], wanted: int, vet: Vet) -> None:
        """Keep up to `wanted` more. A site's place goes to its first page that passes the gate."""
        waiting = self._ranked(results)
        order = {lead.url: place for place, lead in enumerate(waiting)}
        found: list[Evidence] = []
        while wave := self._next_wave(waiting, found, wanted - len(found)):
            for verdict in vet(wave):
                if isinstance(verdict, Evidence):
                    found.append(verdict)
                    self.dropped.pop(verdict.url, None)
                else:
                    self.dropped[verdict.url] = verdict
            waiting = [lead for lead in waiting if lead not in wave]
        self.kept += sorted(found, key=lambda evidence: order[evidence.url])
        taken = {site_of(evidence.url) for evidence in self.kept}
        for lead in waiting:
            reason = DropReason.SAME_DOMAIN if site_of(lead.url) in taken else DropReason.NOT_NEEDED
            self.dropped[lead.url] = gate.reject(lead, reason, self.cutoff)

    def make_room(self, limit: int, newest: int) -> None:
        """Over the limit, the weakest of the earlier sources give way to the `newest`."""
        while len(self.kept) > limit:
            weakest = self.kept.pop(-newest - 1)
            self.dropped[weakest.url] = gate.set_aside(weakest, DropReason.NOT_NEEDED)

    def _ranked(self, results: Sequence[Sequence[Candidate]]) -> list[Candidate]:
        for lead in (lead for leads in results for lead in leads):
            if lead.url not in self.dropped and (rejection := gate.screen(lead, self.cutoff)):
                self.dropped[lead.url] = rejection
        for evidence in self.kept:
            self.dropped.pop(evidence.url, None)
        settled = {
            url for url, rejection in self.dropped.items() if rejection.reason is not DropReason.NOT_NEEDED
        }
        settled |= {evidence.url for evidence in self.kept}
        # Screened before merging, so that a late page cannot shift the others' places.
        fresh = [[lead for lead in leads if lead.url not in settled] for leads in results]
        merged: dict[str, Candidate] = {}
        for lead in filter(None, (lead for row in zip_longest(*fresh) for lead in row)):
            merged.setdefault(lead.url, lead)
        return sorted(merged.values(), key=lambda lead: standing(lead.url, self.priority))

    def _next_wave(
        self, waiting: Sequence[Candidate], found: Sequence[Evidence], size: int
    ) -> list[Candidate]:
        taken = {site_of(evidence.url) for evidence in (*self.kept, *found)}
        wave: dict[str, Candidate] = {}
        for lead in waiting:
            if len(wave) < size and (site := site_of(lead.url)) not in taken:
                wave.setdefault(site, lead)
        return list(wave.values())


def best_supplied(
    admitted: Sequence[Evidence], wanted: int, priority: Sequence[str]
) -> tuple[list[Evidence], list[Rejection]]:
    """The same choice among sources that came with the question and have passed the gate."""
    kept: dict[str, Evidence] = {}
    dropped = []
    for place, evidence in enumerate(sorted(admitted, key=lambda item: standing(item.url, priority))):
        site = site_of(evidence.url) or f"unnamed {place}"
        if site in kept or len(kept) == wanted:
            dropped.append(
                gate.set_aside(evidence, DropReason.SAME_DOMAIN if site in kept else DropReason.NOT_NEEDED)
            )
        else:
            kept[site] = evidence
    return list(kept.values()), dropped
