"""One forecast's searches and reads of a corpus, through the journal and the gate."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import chain, zip_longest
from typing import TYPE_CHECKING

from foresay.domain.cutoff import Policy
from foresay.domain.document import Document
from foresay.domain.errors import InputError, ServiceError, StoreError
from foresay.domain.evidence import DropReason, Evidence, Rejection
from foresay.domain.forecast import Reason
from foresay.domain.records import digest
from foresay.domain.trace import Query, StepKind
from foresay.research import gate
from foresay.research.attempt import Attempt
from foresay.research.corpus.library import Corpora
from foresay.research.extract import MAX_PASSAGE_CHARS, passages_on

if TYPE_CHECKING:
    from foresay.research.corpus.index import CorpusView

# Raise this when the ranking or the passages change. It is in the key of every stored search.
VERSION = 1


@dataclass(frozen=True, slots=True)
class Documents:
    """What a corpus gave for one search or one URL."""

    found: tuple[Document, ...]


@dataclass(frozen=True)
class CorpusSearch:
    """Searches and reads the corpus that a forecast's variant names."""

    corpora: Corpora
    attempt: Attempt

    def search(
        self, queries: Sequence[str], wanted: int, known: Sequence[Evidence]
    ) -> list[Evidence | Rejection]:
        """Return the gate's verdicts on the best `wanted` new documents, taking the queries in turn."""
        results = [self._search(query, wanted + len(known)) for query in dict.fromkeys(queries)]
        taken, best = {item.url for item in known}, dict[str, Document]()
        for document in filter(None, chain.from_iterable(zip_longest(*results))):
            if document.url not in taken and len(best) < wanted:
                best.setdefault(document.url, document)
        return list(map(self._verdict, best.values()))

    def read(self, url: str) -> Evidence | Rejection:
        """Return the gate's verdict on a page's newest capture."""
        attempt, question = self.attempt, self.attempt.question.across_horizons()
        topic = " ".join([question.title, *question.labels])

        def read(snapshot: "CorpusView", cutoff: datetime, with_dated: bool) -> list[Document]:
            page = snapshot.read(url, cutoff, with_dated=with_dated)
            if page and len(page.text) > MAX_PASSAGE_CHARS:
                text = passages_on(topic, page.text.splitlines())
                page = Document(page.url, page.title, text, page.observed_at, page.is_dated)
            return [page] if page else []

        with attempt.service_call(), attempt.log.step(StepKind.PAGE, url) as step:
            found = self._from_corpus((url, topic), read)
            step.outcome = "kept" if found else f"dropped: {DropReason.NOT_ARCHIVED}"
        if not found:
            return gate.reject_address(
                url, DropReason.NOT_ARCHIVED, attempt.cutoff, "the corpus has no capture", "corpus"
            )
        return self._verdict(found[0])

    def _search(self, query: str, count: int) -> Sequence[Document]:
        attempt, since = self.attempt, self.attempt.cutoff.since

        def search(snapshot: "CorpusView", cutoff: datetime, with_dated: bool) -> list[Document]:
            return snapshot.search(query, count, cutoff, with_dated=with_dated, since=since)

        with (
            attempt.service_call(),
            attempt.log.stage("search"),
            attempt.log.step(StepKind.SEARCH, query) as step,
        ):
            found = self._from_corpus((query, count, since), search)
            step.outcome = f"{len(found)} hits"
        attempt.log.queries.append(Query(query, attempt.variant.search, len(found)))
        return found

    def _from_corpus(
        self, asked: object, ask: Callable[["CorpusView", datetime, bool], list[Document]]
    ) -> Sequence[Document]:
        """Ask the corpus. The answer is kept in the journal, so that a study can be rerun without it."""
        attempt, cutoff = self.attempt, self.attempt.cutoff
        at = attempt.now if gate.takes_snippets(cutoff) else attempt.today
        with_dated = cutoff.live or cutoff.policy is not Policy.STRICT
        try:
            manifest = self.corpora.pinned(
                attempt.variant.corpus,
                None if cutoff.live or attempt.control.dry_run else attempt.journal.scope,
            )
            identity = digest(VERSION, manifest.state(at.date()), asked, cutoff.policy)

            def fetch() -> Documents:
                return Documents(tuple(ask(self.corpora.open(manifest), at, with_dated)))

            return attempt.read_as_of_cutoff(Documents, "corpus", identity, fetch, is_local=True).value.found
        except (InputError, StoreError, ServiceError) as error:
            attempt.log.degrade(Reason.SEARCH_FAILED, f"the corpus could not be read: {error}")
            return ()

    def _verdict(self, document: Document) -> Evidence | Rejection:
        return gate.admit_document(document, self.attempt.variant.search, self.attempt.cutoff)
