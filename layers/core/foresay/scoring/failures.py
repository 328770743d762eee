"""Counts what went wrong with forecasts: fallbacks, degraded ones, outside calls and signs of a leak.

Both signs of a leak, the gate's audit and the words in addresses, miss some leaks.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from foresay.domain.diagnosis import diagnose, gravity
from foresay.domain.errors import Notice, notice
from foresay.domain.forecast import Forecast, Reason, ResearchOutcome, Status
from foresay.domain.text import clip
from foresay.scoring.figures import counted, percent

MAX_FALLBACK_SHARE = 0.05
"""If a larger share fell back or lost their research, a score says little about the forecaster."""

_SPOILED_BY = {Status.FALLBACK: "fell back", Status.DEGRADED: "lost all their research"}
_CAUSE_CHARS = 300
_KINDS_NAMED = 3

# A pattern, because urlsplit raises on malformed URLs, which a user's file may hold.
_PATH = re.compile(r"(?:[^:/?#]+://)?[^/?#]*([^?#]*)")
_RESULT_WORD = re.compile(
    r"(?<![a-z])(?:won|wins|winners?|champions?|finals?|finale|results|defeat(?:ed)?|beats?"
    r"|crowned|recap|standings|outcome)(?![a-z])"
)


@dataclass(frozen=True, slots=True)
class Failure:
    """The forecasts that had one status for one reason. A forecast with two reasons counts under both."""

    status: Status
    reason: Reason | None
    """None for forecasts from a file that gives no reason."""
    count: int
    cause: str
    """The commonest message among them, in the failing service's own words where there are any."""

    def __str__(self) -> str:
        quoted = f" ({self.cause})" if self.cause else ""
        return f"{self.count:,} {self.reason or 'with no reason given'}{quoted}"


def failures(forecasts: Sequence[Forecast]) -> tuple[Failure, ...]:
    """Group the forecasts that are not `ok` by status and reason, largest group first and then gravest."""
    causes: dict[tuple[Status, Reason | None], Counter[str]] = {}
    for forecast in forecasts:
        if forecast.status is not Status.OK:
            for reason in dict.fromkeys(forecast.reasons) or [None]:
                causes.setdefault((forecast.status, reason), Counter())[forecast.cause] += 1
    found = []
    for (status, reason), messages in causes.items():
        commonest = next((message for message, _ in messages.most_common() if message), "")
        found.append(Failure(status, reason, messages.total(), clip(commonest, _CAUSE_CHARS)))
    return tuple(sorted(found, key=lambda failure: (-failure.count, gravity(failure.reason))))


def too_many_fallbacks(forecasts: Sequence[Forecast]) -> str:
    """Say why these forecasts are no result, or return "" if at most 5% fell back or lost their research."""
    spoiled = _spoiled(forecasts)
    if len(spoiled) <= MAX_FALLBACK_SHARE * len(forecasts):
        return ""
    statuses = {forecast.status for forecast in spoiled}
    what = " or ".join(text for status, text in _SPOILED_BY.items() if status in statuses)
    share = percent(len(spoiled) / len(forecasts), 1)
    return (
        f"{len(spoiled):,} of {counted(len(forecasts), 'forecast')} {what} ({share}, over the"
        f" {percent(MAX_FALLBACK_SHARE)} allowed): {_why(spoiled)}"
    )


def forecast_warnings(forecasts: Sequence[Forecast]) -> list[Notice]:
    """Warn of fallbacks and of degraded forecasts, with the reasons for each."""
    warnings = []
    incomplete = too_many_fallbacks(forecasts)
    fallbacks, degraded = _with_status(forecasts, Status.FALLBACK), _with_status(forecasts, Status.DEGRADED)
    total = counted(len(forecasts), "forecast")
    if incomplete:
        spoiled = _spoiled(forecasts)
        text = f"Incomplete: {incomplete}. {_remedy(spoiled)}".rstrip()
        warnings.append(notice("incomplete", text, count=len(spoiled), of=len(forecasts)))
    elif fallbacks:
        warnings.append(
            notice(
                "fallbacks",
                f"Fallbacks: {len(fallbacks):,} of {total}: {_why(fallbacks)}",
                count=len(fallbacks),
                of=len(forecasts),
            )
        )
    hosts = dict.fromkeys(host for forecast in forecasts for host in forecast.outside_hosts)
    if hosts:
        warnings.append(
            notice(
                "outside_calls",
                f"The forecaster's code called {', '.join(hosts)} by itself.",
                hosts=list(hosts),
            )
        )
    replaced = sorted({each for forecast in forecasts for each in forecast.replaced_models})
    if replaced:
        warnings.append(
            notice(
                "models_replaced",
                f"It is not quite the same bot, since models were replaced: {'; '.join(replaced[:10])}.",
                count=len(replaced),
            )
        )
    if degraded:
        warnings.append(
            notice(
                "degraded",
                f"Degraded: {len(degraded):,} of {total}: {_why(degraded)}",
                count=len(degraded),
                of=len(forecasts),
            )
        )
    return warnings


def no_call_share(forecasts: Sequence[Forecast]) -> float | None:
    """Return the share of forecasts that asked no model, or None if none recorded its calls."""
    calls = [forecast.model_calls for forecast in forecasts if forecast.model_calls is not None]
    return calls.count(0) / len(calls) if calls else None


def _spoiled(forecasts: Sequence[Forecast]) -> list[Forecast]:
    """Return the fallbacks, and the forecasts that a failed service left with none of their research."""
    degraded = _with_status(forecasts, Status.DEGRADED)
    lost = [forecast for forecast in degraded if forecast.research is ResearchOutcome.LOST]
    return _with_status(forecasts, Status.FALLBACK) + lost


def _with_status(forecasts: Sequence[Forecast], status: Status) -> list[Forecast]:
    return [forecast for forecast in forecasts if forecast.status is status]


def _remedy(forecasts: Sequence[Forecast]) -> str:
    """Say what to do about the commonest reason, or return "" if none was recorded."""
    commonest = failures(forecasts)[0]
    settings = (
        each.setting for each in forecasts if min(each.reasons, key=gravity, default=None) == commonest.reason
    )
    diagnosis = diagnose([commonest.reason] if commonest.reason else [], commonest.cause, next(settings, ""))
    return diagnosis.remedy if diagnosis else ""


def _why(forecasts: Sequence[Forecast]) -> str:
    """List the commonest reasons, quoting each cause once."""
    quoted: set[str] = set()
    parts = []
    for failure in failures(forecasts)[:_KINDS_NAMED]:
        parts.append(f"{failure.count:,} {failure.reason}" if failure.cause in quoted else str(failure))
        quoted.update(filter(None, [failure.cause]))
    return "; ".join(parts)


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
