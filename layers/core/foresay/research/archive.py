"""Reading one page: date it, fetch the copy that the evidence policy allows, and put that to the gate."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial

from foresay.domain.errors import NotFound, ServiceError
from foresay.domain.evidence import DropReason, Evidence, Rejection
from foresay.domain.records import digest
from foresay.domain.times import iso
from foresay.research import gate
from foresay.research.attempt import Attempt
from foresay.research.dates import ClaimedDate, parse_claimed_date
from foresay.research.domains import tier_of
from foresay.research.dry_run import filler
from foresay.research.extract import EXTRACTION_VERSION, Page, main_text
from foresay.research.gate import Candidate
from foresay.research.walls import is_wall
from foresay.runtime.deadline import Deadline
from foresay.services.web.pages import Pages
from foresay.services.web.wayback import Archive

# Raise this when `_date` changes how it dates a page. It is in the key of every stored date.
DATING_VERSION = 1
# Each step back costs a call to the archive's index, and those are scarce.
_MOST_STEPS_BACK = 5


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
            archived = self._readable_capture(candidate.url, attempt)
        except NotFound:
            return gate.reject(candidate, DropReason.UNDATED, cutoff)
        except ServiceError as error:
            return gate.reject(candidate, DropReason.OUTAGE, cutoff, str(error), "wayback")
        verdict: Evidence | Rejection = gate.reject(candidate, archived.missing, cutoff, strategy="wayback")
        if archived.page and archived.served_at:
            verdict = gate.admit_capture(
                candidate, archived.page, archived.served_at, cutoff, _topic(attempt)
            )
        has_no_capture = not archived.page or is_wall(archived.page)
        if has_no_capture and gate.may_read_today(candidate, cutoff):
            return self._read_today(candidate, attempt)
        return verdict

    def read_top_page(
        self, candidate: Candidate, deadline: Deadline, attempt: Attempt
    ) -> Evidence | Rejection:
        """Return a live search result with its page's text, or only its snippet if `deadline` passes."""

        def fetch() -> TodaysCopy:
            try:
                deadline.check()
                page = deadline.run(lambda: self._fetch_text(candidate.url, deadline), "reading the page")
            except ServiceError:
                # This is recorded too, so that a second attempt builds the same prompt and pays nothing.
                page = Page("", "")
            return TodaysCopy(page, attempt.now)

        identity = _identity(candidate.url, EXTRACTION_VERSION)
        stand_in = partial(_stand_in_copy, candidate.url, attempt)
        if candidate.storable:
            copy = attempt.read_today(TodaysCopy, "top_page", identity, fetch, stand_in=stand_in).value
        else:
            copy = attempt.fetch("top_page", identity, fetch, stand_in=stand_in)
        return gate.admit_top_page(candidate, copy.page, attempt.cutoff, _topic(attempt), copy.fetched_at)

    def _fetch_text(self, url: str, deadline: Deadline) -> Page:
        reply = self.pages.fetch(url, deadline)
        return main_text(reply.body, reply.headers.get("content-type", ""))

    def _read_today(self, candidate: Candidate, attempt: Attempt) -> Evidence | Rejection:
        def fetch() -> TodaysCopy:
            return TodaysCopy(self._fetch_text(candidate.url, attempt.deadline), attempt.now)

        identity = _identity(candidate.url, EXTRACTION_VERSION)
        try:
            stand_in = partial(_stand_in_copy, candidate.url, attempt)
            copy = attempt.read_today(TodaysCopy, "page", identity, fetch, stand_in=stand_in).value
        except ServiceError as error:
            return gate.reject(candidate, DropReason.UNREACHABLE, attempt.cutoff, str(error), "live_page")
        return gate.admit_todays_page(candidate, copy.page, attempt.cutoff, _topic(attempt), copy.fetched_at)

    def _date(self, url: str, attempt: Attempt) -> ClaimedDate:
        def fetch() -> ClaimedDate:
            claim = self._last_modified(url, attempt) or self._first_capture(url, attempt)
            if not claim:
                # Raised, so that nothing is stored and the next forecast looks again.
                raise NotFound("the page has no date")
            return claim

        return attempt.read_as_of_cutoff(ClaimedDate, "date", _identity(url, DATING_VERSION), fetch).value

    def _last_modified(self, url: str, attempt: Attempt) -> ClaimedDate | None:
        with suppress(ServiceError):
            headers = self.pages.fetch(url, attempt.deadline, "HEAD").headers
            return parse_claimed_date(headers.get("last-modified"), "last_modified", attempt.now)
        return None

    def _first_capture(self, url: str, attempt: Attempt) -> ClaimedDate | None:
        # Index calls are scarce, so they go only to sites worth them.
        if tier_of(url) in ("aggregator", "unknown"):
            return None
        first = attempt.call_free("the archive", lambda: self.archive.first_seen(url, attempt.deadline))
        return ClaimedDate(first, "first_capture") if first else None

    def _readable_capture(self, url: str, attempt: Attempt) -> Archived:
        """Return the last capture that is neither a wall nor blank, or the last of all if there is none."""
        latest = archived = self._archived(url, None, attempt)
        for step in range(_MOST_STEPS_BACK):
            if not (archived.page and archived.served_at):
                break
            # A page that is blank twice is probably drawn by a script, and was never any better.
            is_blank = not archived.page.text.strip()
            if not (is_wall(archived.page) or (is_blank and step == 0)):
                break
            archived = self._archived(url, archived.served_at - timedelta(seconds=1), attempt)
        return archived if archived.page else latest

    def _archived(self, url: str, before: datetime | None, attempt: Attempt) -> Archived:
        """Return the last capture by the cutoff, or by the earlier moment `before`."""

        def fetch() -> Archived:
            capture = self.archive.capture(url, before or attempt.today, attempt.deadline)
            if isinstance(capture, DropReason):
                return Archived(missing=capture)
            return Archived(main_text(capture.body, capture.content_type), capture.served_at)

        def stand_in() -> Archived:
            return Archived(_stand_in_copy(url, attempt).page, attempt.today - timedelta(hours=1))

        identity = _identity(url, EXTRACTION_VERSION) + (f"#{iso(before)}" if before else "")
        return attempt.read_as_of_cutoff(
            Archived, "capture", identity, fetch, service="the archive", stand_in=stand_in
        ).value


def _identity(url: str, version: int) -> str:
    """Name something derived from a page, so that what other rules derived is never served."""
    # What the first rules derived was stored with no version in its key.
    return digest(url) if version == 1 else digest(url, version)


def _topic(attempt: Attempt) -> str:
    return " ".join([attempt.question.across_horizons().title, *attempt.question.labels])


def _stand_in_copy(url: str, attempt: Attempt) -> TodaysCopy:
    return TodaysCopy(Page("A source", filler(url)), attempt.now)
