"""A document of a corpus. It has not yet passed the gate."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True, slots=True)
class Document:
    """One capture of a page, or the passages of it that match a query."""

    url: str
    title: str
    text: str
    observed_at: datetime
    """When this very text was captured or, if `is_dated`, only when it claims to have been published."""
    is_dated: bool = False
    score: float = 0.0
