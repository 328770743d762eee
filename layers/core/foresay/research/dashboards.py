"""Lists dashboards, which are pages that always show the newest figures on a topic.

Today's copy of a dashboard holds today's figures, so a replay may read only an archived copy.
"""

import re
from collections.abc import Callable
from functools import cached_property
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from foresay.domain.errors import InputError
from foresay.domain.event import as_input_error
from foresay.domain.text import normalize
from foresay.storage.text_files import packaged_text, read_toml


class Topic(BaseModel):
    """The dashboards on one topic, and the words in a title that call for them."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    keywords: tuple[str, ...] = ()
    urls: tuple[str, ...]


class Dashboards:
    """The built-in dashboards together with those in the user's dashboards.toml."""

    def __init__(self, user_rows: Callable[[], dict[str, Any]]) -> None:
        self._user_rows = user_rows

    def urls_for(self, title: str) -> list[str]:
        """Return the URLs of the dashboards whose keywords appear in a question's title."""
        title = normalize(title)

        def in_title(keyword: str) -> bool:
            return bool(re.search(rf"(?<!\w){re.escape(normalize(keyword))}(?!\w)", title))

        return [url for topic in self.topics if any(map(in_title, topic.keywords)) for url in topic.urls]

    def contains(self, url: str) -> bool:
        """Return whether a URL is one of the dashboards."""
        return any(page_key(url) == page_key(known) for topic in self.topics for known in topic.urls)

    @cached_property
    def topics(self) -> list[Topic]:
        rows = read_toml(packaged_text("foresay.research", "dashboards.toml"), "dashboards.toml")
        topics = []
        for name, row in [*rows.items(), *self._user_rows().items()]:
            try:
                topics.append(Topic.model_validate(row))
            except ValidationError as error:
                raise InputError(f"dashboards.toml: [{name}] {as_input_error(error)}") from None
        return topics


def page_key(url: str) -> str:
    """Reduce a URL to its host and path, so that different spellings of one page compare equal."""
    return re.sub(r"^https?://(?:www\.)?|/?[?#].*|/$", "", url.lower())
