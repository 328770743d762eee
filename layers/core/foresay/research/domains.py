"""Which site a page belongs to, and how far that site is trusted."""

import re
from collections.abc import Sequence
from functools import cache
from urllib.parse import urlsplit

from foresay.storage.toml_files import packaged_text, read_toml

_UNDER_COUNTRY = re.compile(r"(?:co|com|org|net|gov|gob|gouv|go|ac|edu|or|ne|gc)\.[a-z]{2}")


def host_of(url: str) -> str:
    try:
        return (urlsplit(url).hostname or "").removeprefix("www.")
    except ValueError:
        return ""


def site_of(url: str) -> str:
    """news.bbc.co.uk and www.bbc.co.uk are one site."""
    labels = host_of(url).split(".")
    return ".".join(labels[-3:] if _UNDER_COUNTRY.fullmatch(".".join(labels[-2:])) else labels[-2:])


def tier_of(url: str) -> str:
    return next((_tiers()[suffix] for suffix in _suffixes(url) if suffix in _tiers()), "unknown")


def standing(url: str, priority: Sequence[str]) -> int:
    """Lower is better: the first entry of `priority` that names the page's tier or domain."""
    names = {tier_of(url), *_suffixes(url)}
    unlisted = len(priority) + ("aggregator" in names)
    return next((place for place, name in enumerate(priority) if name.lower() in names), unlisted)


def _suffixes(url: str) -> list[str]:
    labels = host_of(url).split(".")
    return [".".join(labels[start:]) for start in range(len(labels))]


@cache
def _tiers() -> dict[str, str]:
    table = read_toml(packaged_text("foresay.research", "domains.toml"), "domains.toml")
    return {domain: tier for tier, domains in table.items() for domain in domains}
