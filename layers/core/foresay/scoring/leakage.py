"""Measure two signs that the evidence revealed the result. Both miss some leaks."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from foresay.domain.forecast import Forecast

# A pattern, because urlsplit raises on malformed URLs, which a user's file may hold.
_PATH = re.compile(r"(?:[^:/?#]+://)?[^/?#]*([^?#]*)")
_RESULT_WORD = re.compile(
    r"(?<![a-z])(?:won|wins|winners?|champions?|finals?|finale|results|defeat(?:ed)?|beats?"
    r"|crowned|recap|standings|outcome)(?![a-z])"
)


@dataclass(frozen=True, slots=True)
class ResultWords:
    """A count of evidence URLs whose path has a word such as "wins".

    It is a crude sign of leakage, since previews use those words too.
    """

    n_urls: int
    n_flagged: int
    share: float


@dataclass(frozen=True, slots=True)
class GateAudit:
    """The evidence that the gate kept and dropped, summed over a set of forecasts."""

    kept: int
    dropped: dict[str, int]
    checked: int
    caught: int
    contamination_lower_bound: float | None
    """caught / checked, or None if nothing was checked. It misses pages edited after their stated date."""


def has_result_word(url: str) -> bool:
    """Return whether a URL's path has a whole word that suggests a result, such as "wins"."""
    path = _PATH.match(url.lower().replace("%20", " "))
    return bool(path and _RESULT_WORD.search(path[1]))


def result_words(forecasts: Iterable[Forecast]) -> ResultWords | None:
    """Count the evidence URLs that have a result word. Return None if there are no URLs."""
    urls = Counter(url for forecast in forecasts for url in forecast.evidence_urls)
    flagged = sum(count for url, count in urls.items() if has_result_word(url))
    return ResultWords(urls.total(), flagged, flagged / urls.total()) if urls else None


def gate_audit(forecasts: Iterable[Forecast]) -> GateAudit | None:
    """Sum the forecasts' audits of their evidence. Return None if no forecast has one."""
    audits = [forecast.audit for forecast in forecasts if forecast.audit]
    if not audits:
        return None
    dropped: Counter[str] = Counter()
    for audit in audits:
        dropped.update(audit.dropped)
    checked, caught = sum(audit.checked for audit in audits), sum(audit.caught for audit in audits)
    return GateAudit(
        kept=sum(audit.kept for audit in audits),
        dropped=dict(dropped.most_common()),
        checked=checked,
        caught=caught,
        contamination_lower_bound=caught / checked if checked else None,
    )
