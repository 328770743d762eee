"""Builds search queries and adjusts the dates in them."""

import re
from datetime import datetime

from foresay.domain.question import Question
from foresay.domain.shape import Basis
from foresay.domain.text import content_words

_MAX_CHARS, _MAX_WORDS = 380, 46
_MAX_NAMED_OUTCOMES = 3
_YEAR = re.compile(r"\b(?:19|20)\d\d\b")
_NEAR_YEARS = 10
_RELATIVE = re.compile(
    r"\b(?:(?:the )?(?:latest|most recent|recent(?:ly)?|newest|currently)|right now"
    r"|(?:^|the )current(?! account)|today(?:'s)?(?! show)|this year(?:'s)?"
    r"|(?:this|next|last) (?:week|month)(?:'s)?)(?!\w)",
    re.IGNORECASE,
)
_UNINFORMATIVE = content_words("yes no tie draw other none true false")


def title_query(question: Question) -> str:
    """Build a query from a question's title, adding the outcomes if they are a few names that it lacks."""
    title = question.title.strip().split("\n")[0]
    names = []
    if len(question.labels) <= _MAX_NAMED_OUTCOMES:
        known = content_words(title) | _UNINFORMATIVE
        lone_label = question.shape.basis is Basis.LABELS and len(question.labels) == 1
        thresholds = question.shape.order or lone_label
        names = [label for label in question.labels if not thresholds and content_words(label) - known]
    return _clipped(" ".join([title, *names]))


def dated_query(query: str, today: datetime, *, replay: bool) -> str:
    """Tie a query about current events to `today`, since a search engine reads "latest" as its own today.

    "latest polls" becomes "polls June 2026". In a replay, any other query that names no nearby year gains the
    year.
    """
    query, was_relative = _RELATIVE.subn("", query)
    query = _clipped(query)
    # Only a nearby year counts as a date, so that "Russell 2000" does not.
    dated = any(abs(int(year) - today.year) <= _NEAR_YEARS for year in _YEAR.findall(query))
    if dated or not (was_relative or replay):
        return query
    return f"{query} {today:%B %Y}" if was_relative else f"{query} {today.year}"


def undated_query(query: str, question: Question) -> str:
    """Remove years and words such as "latest" from a background query, since they attract news.

    Years in the question's title are kept.
    """
    asked_about = _YEAR.findall(question.title)
    query = _RELATIVE.sub("", query)
    return _clipped(_YEAR.sub(lambda year: year[0] if year[0] in asked_about else "", query))


def fitted(query: str) -> str:
    """Shorten a query, which may already end in a date, to fit every provider's limit."""
    return " ".join(query.split()[: _MAX_WORDS + 2])[: _MAX_CHARS + 15]


def _clipped(query: str) -> str:
    """Shorten a query to fit every provider's limit, leaving room for a date."""
    return " ".join(query.split()[:_MAX_WORDS])[:_MAX_CHARS]
