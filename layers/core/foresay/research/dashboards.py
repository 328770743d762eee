"""Standing data pages by topic. Today's copy always holds today's figures, so only a capture will do."""

import re
from collections.abc import Callable
from functools import cached_property
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from foresay.domain.errors import InputError
from foresay.domain.event import as_input_error
from foresay.domain.text import normalize
from foresay.storage.toml_files import packaged_text, read_toml


class Topic(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    keywords: tuple[str, ...] = ()
    urls: tuple[str, ...]


class Dashboards:
    def __init__(self, user_rows: Callable[[], dict[str, Any]]) -> None:
        self._user_rows = user_rows

    def about(self, title: str) -> list[str]:
        title = normalize(title)
        return [
            url
            for topic in self.topics
            if any(re.search(rf"(?<!\w){re.escape(normalize(word))}(?!\w)", title) for word in topic.keywords)
            for url in topic.urls
        ]

    def lists(self, url: str) -> bool:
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
    return re.sub(r"^https?://(?:www\.)?|/?[?#].*|/$", "", url.lower())
