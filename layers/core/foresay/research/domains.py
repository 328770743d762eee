"""Works out which site a page belongs to, and how much that site is trusted."""

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from foresay.storage.text_files import packaged_text, read_toml

if TYPE_CHECKING:
    from tldextract import TLDExtract

_MAX_HOST_CHARS = 253


def host_of(url: str) -> str:
    """Return a URL's host without "www.", or an empty string if it has none."""
    try:
        return (urlsplit(url).hostname or "").removeprefix("www.")
    except ValueError:
        return ""


def site_of(url: str) -> str:
    """Return the domain that a URL's owner registered, such as bbc.co.uk for news.bbc.co.uk."""
    host = host_of(url).rstrip(".")
    parts = _public_suffix_list()(host)
    # A suffix that the list lacks is taken to be one label long, as the list's own rules say.
    return parts.top_domain_under_public_suffix or parts.ipv4 or ".".join(host.split(".")[-2:])


def tier_of(url: str) -> str:
    """Return the site's tier in domains.toml: `official`, `news`, `aggregator` or `unknown`."""
    return next((_tiers()[suffix] for suffix in _suffixes(url) if suffix in _tiers()), "unknown")


def priority_rank(url: str, priority: Sequence[str]) -> int:
    """Return the position of the first entry in `priority` that names the page's tier or domain.

    Pages that no entry names come after all those that one does, with aggregators last.
    """
    names = {tier_of(url), *_suffixes(url)}
    unlisted = len(priority) + ("aggregator" in names)
    return next((place for place, name in enumerate(priority) if name.lower() in names), unlisted)


def _suffixes(url: str) -> list[str]:
    labels = host_of(url)[-_MAX_HOST_CHARS:].split(".")
    return [".".join(labels[start:]) for start in range(len(labels))]


@cache
def _public_suffix_list() -> "TLDExtract":
    """Load the list that ships with tldextract, on first use, with no network and no cache on disk."""
    from tldextract import TLDExtract

    return TLDExtract(suffix_list_urls=(), cache_dir=None)


@cache
def _tiers() -> dict[str, str]:
    table = read_toml(packaged_text("foresay.research", "domains.toml"), "domains.toml")
    return {domain: tier for tier, domains in table.items() for domain in domains}
