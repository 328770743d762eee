"""The interface of a search client, and the helpers that the clients share."""

import html
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from typing import Any, Protocol

from foresay.domain.errors import KeyRejected
from foresay.domain.text import clip, well_formed
from foresay.runtime.deadline import Deadline
from foresay.services.http import HttpResponse

MAX_URL_CHARS = 2000
_TAG = re.compile(r"</?(?:strong|b|em|mark)>")


@dataclass(frozen=True, slots=True)
class DateWindow:
    """The publication dates that a search is limited to.

    Both ends are required, because Tavily silently ignores an end date that comes alone.
    """

    start: date
    end: date


@dataclass(frozen=True, slots=True)
class SearchRequest:
    """One query, with the number of results wanted and an optional date window."""

    query: str
    count: int
    window: DateWindow | None = None
    options: dict[str, Any] = field(default_factory=dict)
    """Overrides of the provider's own parameters, for the probe. None removes one."""

    def sent(self, parameters: dict[str, Any]) -> dict[str, Any]:
        """Return a provider's parameters with `options` applied and the None values removed."""
        return {name: value for name, value in (parameters | self.options).items() if value is not None}


@dataclass(frozen=True, slots=True)
class Hit:
    """One search result."""

    url: str
    title: str
    snippet: str
    date: str | None
    """The publication date, as the provider spelled it."""


class SearchClient(Protocol):
    """The code that speaks to one search service."""

    def search(self, search: SearchRequest, deadline: Deadline) -> list[Hit]:
        """Make one attempt at the search."""


def to_hits(found: Iterable[tuple[Any, Any, Any, Any]]) -> list[Hit]:
    """Turn a provider's raw (url, title, snippet, date) rows into hits, skipping invalid addresses.

    A URL's fragment is dropped: it can quote today's page, and no archived copy vouches for it.
    """
    return [
        Hit(
            well_formed(url).partition("#")[0],
            _plain(title, 300),
            _plain(snippet, 3000),
            _plain(dated, 80) or None,
        )
        for url, title, snippet, dated in found
        if isinstance(url, str)
        and len(url) <= MAX_URL_CHARS
        and re.fullmatch(r"https?://[^\s\x00-\x1f]+", url)
    ]


def key_error(reply: HttpResponse, setting: str) -> KeyRejected:
    """Build the error for a provider that refused the key in `setting`."""
    return KeyRejected(
        f"{reply.service} refused {setting} or has no credit ({reply.status}): {reply.excerpt()}",
        setting=setting,
    )


def _plain(text: Any, limit: int) -> str:
    if not isinstance(text, str):
        return ""
    return clip(" ".join(well_formed(html.unescape(_TAG.sub("", text[: 10 * limit]))).split()), limit)
