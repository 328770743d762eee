"""Reading one page: date it, fetch the copy that the evidence policy allows, and put that to the gate."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime

from foresay.domain.errors import ServiceError
from foresay.domain.evidence import DropReason, Evidence, Rejection
from foresay.domain.records import digest
from foresay.research import gate
from foresay.research.attempt import Attempt
from foresay.research.dates import ClaimedDate, parse_claimed_date
from foresay.research.domains import tier_of
from foresay.research.extract import EXTRACTION_VERSION, Page, main_text
from foresay.research.gate import Candidate
from foresay.services.web.pages import Pages
from foresay.services.web.wayback import Archive


@dataclass(frozen=True, slots=True)
class Archived:
    """The archive's answer for one page and cutoff. An outage is no answer and is never stored."""

    page: Page | None = None
    served_at: datetime | None = None
    missing: DropReason = DropReason.NOT_ARCHIVED


@dataclass(frozen=True, slots=True)
class TodaysCopy:
    """A page as its own site served it."""

    page: Page
    fetched_at: datetime


class _Undated(Exception):
    """No date was found. It is raised so that nothing is stored, and the next forecast looks again."""


@dataclass
class PageReader:
    """Fetches pages from the archive or from their own sites."""

    archive: Archive
    pages: Pages

    def read(self, candidate: Candidate, attempt: Attempt) -> Evidence | Rejection:
        """Return the gate's verdict on the copy of a page that this forecast may see."""
        cutoff = attempt.cutoff
        if gate.takes_snippets(cutoff):
            return gate.screen(candidate, cutoff) or self._read_today(candidate, attempt)
        try:
            if not candidate.claim and not candidate.dashboard:
                candidate = replace(candidate, claim=self._date(candidate.url, attempt))
            too_late = gate.screen(candidate, cutoff)
            if too_late:
                return too_late
            archived = self._archived(candidate.url, attempt)
        except _Undated:
            return gate.reject(candidate, DropReason.UNDATED, cutoff)
        except ServiceError as error:
            return gate.reject(candidate, DropReason.OUTAGE, cutoff, str(error), "wayback")
        if archived.page and archived.served_at:
            return gate.admit_capture(candidate, archived.page, archived.served_at, cutoff, _topic(attempt))
        if not gate.may_read_today(candidate, cutoff):
            return gate.reject(candidate, archived.missing, cutoff, strategy="wayback")
        return self._read_today(candidate, attempt)

    def _read_today(self, candidate: Candidate, attempt: Attempt) -> Evidence | Rejection:
        def fetch() -> TodaysCopy:
            reply = self.pages.fetch(candidate.url, attempt.deadline)
            return TodaysCopy(main_text(reply.body, reply.headers.get("content-type", "")), attempt.now)

        try:
            copy = attempt.read_today(TodaysCopy, "page", _text_identity(candidate.url), fetch).value
        except ServiceError as error:
            return gate.reject(candidate, DropReason.UNREACHABLE, attempt.cutoff, str(error), "live_page")
        return gate.admit_todays_page(candidate, copy.page, attempt.cutoff, _topic(attempt), copy.fetched_at)

    def _date(self, url: str, attempt: Attempt) -> ClaimedDate:
        def fetch() -> ClaimedDate:
            claim = self._last_modified(url, attempt) or self._first_capture(url, attempt)
            if not claim:
                raise _Undated
            return claim

        return attempt.read_as_of_cutoff(ClaimedDate, "date", digest(url), fetch).value

    def _last_modified(self, url: str, attempt: Attempt) -> ClaimedDate | None:
        with suppress(ServiceError):
            headers = self.pages.fetch(url, attempt.deadline, "HEAD").headers
            return parse_claimed_date(headers.get("last-modified"), "last_modified", attempt.now)
        return None

    def _first_capture(self, url: str, attempt: Attempt) -> ClaimedDate | None:
        # Index calls are scarce, so they go only to sites worth them.
        if tier_of(url) in ("aggregator", "unknown"):
            return None
        first = self.archive.first_seen(url, attempt.deadline)
        return ClaimedDate(first, "first_capture") if first else None

    def _archived(self, url: str, attempt: Attempt) -> Archived:
        def fetch() -> Archived:
            capture = self.archive.capture(url, attempt.today, attempt.deadline)
            if isinstance(capture, DropReason):
                return Archived(missing=capture)
            return Archived(main_text(capture.body, capture.content_type), capture.served_at)

        return attempt.read_as_of_cutoff(Archived, "capture", _text_identity(url), fetch).value


def _text_identity(url: str) -> str:
    """Name a page's extracted text, so that text extracted under other rules is never served."""
    # The first rules' text was stored with no version in its key.
    return digest(url) if EXTRACTION_VERSION == 1 else digest(url, EXTRACTION_VERSION)


def _topic(attempt: Attempt) -> str:
    return " ".join([attempt.question.across_horizons().title, *attempt.question.labels])
