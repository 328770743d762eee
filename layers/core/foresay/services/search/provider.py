"""What every search provider offers."""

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

_TAG = re.compile(r"</?(?:strong|b|em|mark)>")


@dataclass(frozen=True, slots=True)
class DateWindow:
    """Both ends, always: Tavily silently ignores a lone end date."""

    start: date
    end: date


@dataclass(frozen=True, slots=True)
class SearchRequest:
    query: str
    count: int
    window: DateWindow | None = None
    options: dict[str, Any] = field(default_factory=dict)
    """Overrides of the provider's own parameters, for the probe. None removes one."""

    def sent(self, parameters: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in (parameters | self.options).items() if value is not None}


@dataclass(frozen=True, slots=True)
class Hit:
    url: str
    title: str
    snippet: str
    date: str | None
    """As the provider spelled it."""


class SearchProvider(Protocol):
    name: str
    storable: bool

    def cost(self, search: SearchRequest) -> int:
        """In micro-dollars, at most."""

    def search(self, search: SearchRequest, deadline: Deadline) -> list[Hit]:
        """One attempt."""


def hits(found: Iterable[tuple[Any, Any, Any, Any]]) -> list[Hit]:
    """From (url, title, snippet, date) in whatever state the provider sent them.

    A fragment is dropped: it can quote today's page, and no capture vouches for it.
    """
    return [
        Hit(
            well_formed(url).partition("#")[0],
            _plain(title, 300),
            _plain(snippet, 3000),
            _plain(dated, 80) or None,
        )
        for url, title, snippet, dated in found
        if isinstance(url, str) and len(url) <= 2000 and re.fullmatch(r"https?://[^\s\x00-\x1f]+", url)
    ]


def refuse_key(reply: HttpResponse, setting: str) -> KeyRejected:
    return KeyRejected(
        f"{reply.service} refused {setting} or has no credit ({reply.status}): {reply.excerpt()}"
    )


def _plain(text: Any, limit: int) -> str:
    if not isinstance(text, str):
        return ""
    return clip(" ".join(well_formed(html.unescape(_TAG.sub("", text))).split()), limit)
