"""The client for the Wayback Machine.

It returns a capture, or the reason why there is none. If the archive says neither, it raises.
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urldefrag

from foresay.domain.errors import ServiceError, StoreError
from foresay.domain.evidence import DropReason
from foresay.domain.times import read_time
from foresay.runtime.deadline import Deadline
from foresay.runtime.retry import failure, retrying
from foresay.services.http import Http, HttpResponse, ResponseTooLarge, checking_reply_form
from foresay.storage.rate_limit import RateLimit

INDEX_PER_MINUTE = 24
PAGES_PER_MINUTE = 480
_ORIGIN = "https://web.archive.org"
_SERVICE = "wayback"
_STAMP = "%Y%m%d%H%M%S"
_PLAYBACK = re.compile(r"/web/(\d{14})(?:[a-z]{2}_)?/(.+)")
_MAX_HOPS = 6
_ATTEMPT_S = 40
_DEFAULT_PAUSE_S = 60


@dataclass(frozen=True, slots=True)
class Capture:
    """A page as the Wayback Machine archived it."""

    body: bytes
    content_type: str
    served_at: datetime
    """The latest `Memento-Datetime` of any reply on the way, redirects included."""


@dataclass
class Archive:
    """Reads archived pages from the Wayback Machine, within its rate limits."""

    http: Http
    index_limit: RateLimit
    page_limit: RateLimit

    def capture(self, url: str, cutoff: datetime, deadline: Deadline) -> Capture | DropReason:
        """Return a copy of the page archived by the cutoff, or the reason why there is none.

        Playback is tried before the index, because its rate limit is twenty times higher.
        """
        url = urldefrag(url).url
        nearest = self._playback(url, cutoff, cutoff, deadline)
        if nearest not in (DropReason.CAPTURED_AFTER_CUTOFF, DropReason.UNREACHABLE):
            return nearest
        query = {"to": f"{cutoff:{_STAMP}}", "filter": "statuscode:200", "limit": -1}
        earlier = [stamp for stamp in self._index(url, query, deadline) if stamp <= cutoff]
        return self._playback(url, max(earlier), cutoff, deadline) if earlier else nearest

    def first_seen(self, url: str, deadline: Deadline) -> datetime | None:
        """Return when the page was first archived, or None if it never was."""
        return min(self._index(url, {"limit": 1}, deadline), default=None)

    def _playback(
        self, url: str, moment: datetime, cutoff: datetime, deadline: Deadline
    ) -> Capture | DropReason:
        """Fetch the capture nearest to `moment`, and refuse it if any step is dated after the cutoff."""
        stamp, served = f"{moment:{_STAMP}}", []
        for _ in range(_MAX_HOPS):
            try:
                reply = self._get(self.page_limit, f"/web/{stamp}id_/{url}", deadline)
            except ResponseTooLarge:
                return DropReason.NO_TEXT
            if reply.headers.get("memento-datetime"):
                with checking_reply_form(_SERVICE):
                    served.append(read_time(reply.headers["memento-datetime"]).last)
                if served[-1] > cutoff:
                    return DropReason.CAPTURED_AFTER_CUTOFF
            if reply.status == 200:
                return Capture(reply.body, reply.headers.get("content-type", ""), max(served))
            if not 300 <= reply.status < 400:
                return DropReason.UNREACHABLE if served else DropReason.NOT_ARCHIVED
            # Only the path is taken from a redirect, so it can never lead off the archive.
            target = _PLAYBACK.search(reply.headers.get("location", ""))
            if not target:
                return DropReason.UNREACHABLE
            stamp, url = target.groups()
            if stamp > f"{cutoff:{_STAMP}}":
                return DropReason.CAPTURED_AFTER_CUTOFF
        return DropReason.UNREACHABLE

    def _index(self, url: str, query: dict[str, Any], deadline: Deadline) -> list[datetime]:
        """List the times of a page's captures, from the archive's index."""
        params = {"url": url, "output": "json", **query}
        reply = self._get(self.index_limit, "/cdx/search/cdx", deadline, params=params)
        if _is_excluded(reply):
            return []
        stamps = []
        with checking_reply_form(_SERVICE):
            rows = reply.json()
            if not isinstance(rows, list):
                raise TypeError
            for row in rows[1:]:
                stamp = row[rows[0].index("timestamp")]
                # A few old timestamps are not dates.
                with suppress(ValueError):
                    stamps.append(datetime.strptime(stamp, _STAMP).replace(tzinfo=UTC))
        return stamps

    def _get(self, limit: RateLimit, path: str, deadline: Deadline, **options: Any) -> HttpResponse:
        def attempt() -> HttpResponse:
            limit.wait_for_turn(deadline, "the archive")
            url = self.http.url(_SERVICE, _ORIGIN, path)
            reply = self.http.send(_SERVICE, "GET", url, deadline.within(_ATTEMPT_S), **options)
            if "memento-datetime" in reply.headers or reply.status in (301, 302, 307, 308, 404):
                return reply
            if _is_excluded(reply) or (reply.status == 200 and limit is self.index_limit):
                return reply
            detail = "no capture and no word that there is none"
            error = failure(_SERVICE, reply.status, reply.headers, detail)
            if reply.status == 429:
                # Ignoring a 429 brings an hour's ban, so every worker stops.
                limit.pause(_DEFAULT_PAUSE_S if error.retry_after is None else error.retry_after)
                error.retry_after = 0
            raise error

        try:
            return retrying(attempt, deadline)
        except StoreError as error:
            raise ServiceError(f"the archive's rate limit could not be read: {error}") from error


def _is_excluded(reply: HttpResponse) -> bool:
    """Tell whether the archive withholds the page, as it does at a site owner's request."""
    runtime_error = reply.headers.get("x-archive-wayback-runtime-error", "").encode()
    return reply.status == 403 and b"AccessControlException" in reply.body + runtime_error
