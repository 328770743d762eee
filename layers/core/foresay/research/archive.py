"""Following one lead: date it, fetch what the policy allows, and put that to the gate."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime

from foresay.domain.errors import ServiceError
from foresay.domain.evidence import DropReason, Evidence, Rejection
from foresay.domain.records import digest
from foresay.domain.times import iso
from foresay.research import gate
from foresay.research.context import Context
from foresay.research.dates import ClaimedDate, parse_claimed_date
from foresay.research.domains import tier_of
from foresay.research.extract import Page, main_text
from foresay.research.gate import Candidate
from foresay.runtime.deadline import Deadline
from foresay.services.web.pages import Pages
from foresay.services.web.wayback import Archive


@dataclass(frozen=True, slots=True)
class Archived:
    """The archive's answer for one page and cutoff. An outage is no answer and is never stored."""

    page: Page | None = None
    served_at: datetime | None = None
    missing: DropReason = DropReason.NOT_ARCHIVED


@dataclass
class PageReader:
    archive: Archive
    pages: Pages

    def vet(self, lead: Candidate, work: Context, deadline: Deadline) -> Evidence | Rejection:
        cutoff = work.cutoff
        topic = " ".join([work.question.title, *work.question.labels])
        try:
            if not lead.claim and not lead.dashboard:
                lead = replace(lead, claim=self._date(lead.url, work, deadline))
                if not lead.claim:
                    return gate.reject(lead, DropReason.UNDATED, cutoff)
            if rejection := gate.screen(lead, cutoff):
                return rejection
            archived = self._archived(lead.url, work, deadline)
        except ServiceError as error:
            return gate.reject(lead, DropReason.OUTAGE, cutoff, str(error), "wayback")
        if archived.page and archived.served_at:
            return gate.admit_capture(lead, archived.page, archived.served_at, cutoff, topic)
        if not gate.may_read_today(lead, cutoff):
            return gate.reject(lead, archived.missing, cutoff, strategy="wayback")
        try:
            reply = self.pages.fetch(lead.url, deadline)
        except ServiceError as error:
            return gate.reject(lead, DropReason.UNREACHABLE, cutoff, str(error), "live_page")
        page = main_text(reply.body, reply.headers.get("content-type", ""))
        return gate.admit_todays_page(lead, page, cutoff, topic, work.now)

    def _date(self, url: str, work: Context, deadline: Deadline) -> ClaimedDate | None:
        key = f"date#{iso(work.today)}#{digest(url)}"
        if not (claim := work.cache.get(ClaimedDate, key)):
            claim = self._last_modified(url, work.now, deadline) or self._first_capture(url, deadline)
            if claim:
                work.cache.put(key, claim)
        return claim

    def _last_modified(self, url: str, now: datetime, deadline: Deadline) -> ClaimedDate | None:
        with suppress(ServiceError):
            return parse_claimed_date(
                self.pages.fetch(url, deadline, "HEAD").headers.get("last-modified"), "last_modified", now
            )
        return None

    def _first_capture(self, url: str, deadline: Deadline) -> ClaimedDate | None:
        # Index calls are scarce, so they go only to sites worth them.
        if tier_of(url) in ("aggregator", "unknown"):
            return None
        first = self.archive.first_seen(url, deadline)
        return ClaimedDate(first, "first_capture") if first else None

    def _archived(self, url: str, work: Context, deadline: Deadline) -> Archived:
        key = f"capture#{iso(work.today)}#{digest(url)}"
        if not (archived := work.cache.get(Archived, key)):
            capture = self.archive.capture(url, work.today, deadline)
            if isinstance(capture, DropReason):
                archived = Archived(missing=capture)
            else:
                archived = Archived(main_text(capture.body, capture.content_type), capture.served_at)
            work.cache.put(key, archived)
        return archived
