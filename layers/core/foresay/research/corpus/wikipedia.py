"""Builds a corpus from Wikipedia's Current events, which has a page for each day.

A day's page is edited for weeks, so each text is dated by the time of its own revision.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta

import mwparserfromhell

from foresay.domain.document import Document
from foresay.domain.text import well_formed
from foresay.domain.times import iso, midnight, read_time
from foresay.research.corpus.library import Adding
from foresay.runtime.deadline import Deadline
from foresay.runtime.retry import retrying
from foresay.services.http import USER_AGENT, Http, checking_reply_form
from foresay.storage.rate_limit import RateLimit

NAME, SERVICE = "wikipedia-events", "wikipedia"
CREDIT = "Wikipedia's contributors, CC BY-SA 4.0"
PER_MINUTE, PER_MINUTE_WITH_CONTACT = 10, 150
# Each page is read as it stood this many days after its own day began, the latest first.
_DAYS_AFTER = (14, 3, 2, 1)
_MONTHS = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
]


@dataclass
class CurrentEvents:
    """Reads the revisions of days' pages, at the pace that the site asks for."""

    http: Http
    limit: RateLimit
    contact: str

    def pull(
        self, first: date, last: date, now: datetime, adding: Adding, on_day: Callable[[date], None]
    ) -> None:
        """Add each day's page as it stood at a few times, noting each so that a pull can resume."""
        adding.manifest = replace(adding.manifest, credit=CREDIT)
        for day in (first + timedelta(days=number) for number in range((last - first).days + 1)):
            if str(day) not in adding.manifest.fetched:
                adding.add(list(self._revisions(day, now)))
                if midnight(day) + timedelta(days=_DAYS_AFTER[0]) <= now:
                    adding.manifest = replace(adding.manifest, fetched=(*adding.manifest.fetched, str(day)))
                adding.flush()
            on_day(day)

    def _revisions(self, day: date, now: datetime) -> Iterator[Document]:
        earliest = None
        for days in _DAYS_AFTER:
            by = min(midnight(day) + timedelta(days=days, seconds=-1), now)
            if earliest is None or earliest > by:
                revision = self._revision(day, by)
                if not revision:
                    return
                earliest = revision.observed_at
                yield from [revision] if revision.text else ()

    def _revision(self, day: date, by: datetime) -> Document | None:
        """Return the last revision of a day's page that was made by a time, if it had one."""
        title = f"Portal:Current_events/{day.year}_{_MONTHS[day.month - 1]}_{day.day}"
        query = {"action": "query", "prop": "revisions", "titles": title, "rvprop": "content|timestamp"}
        query |= {
            "rvslots": "main",
            "rvstart": iso(by.replace(microsecond=0)),
            "rvdir": "older",
            "rvlimit": "1",
        }
        query |= {"format": "json", "formatversion": "2"}
        url = self.http.url(SERVICE, "https://en.wikipedia.org", "/w/api.php")
        headers = {"User-Agent": f"{USER_AGENT} ({self.contact})" if self.contact else USER_AGENT}

        def attempt() -> Document | None:
            self.limit.take_turn(lambda seconds: None)
            reply = self.http.send(SERVICE, "GET", url, Deadline(60), params=query, headers=headers).json()
            with checking_reply_form(SERVICE):
                for revision in reply["query"]["pages"][0].get("revisions", ()):
                    text = _plain(well_formed(revision["slots"]["main"].get("content", "")))
                    at = read_time(revision["timestamp"]).last
                    return Document(
                        f"https://en.wikipedia.org/wiki/{title}", f"Events of {day} ({CREDIT})", text, at
                    )
            return None

        return retrying(attempt, Deadline(600))


def _plain(wikitext: str) -> str:
    """Return a page's items as lines of plain text. They sit inside a template, which is left behind."""
    items = (line.lstrip("* ") for line in wikitext.splitlines() if line.startswith("*"))
    return "\n".join(filter(None, (mwparserfromhell.parse(item).strip_code().strip() for item in items)))
