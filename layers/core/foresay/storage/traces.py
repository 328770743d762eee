"""Stores traces as blobs, and indexes them so that listing a page stays fast however many there are."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import lru_cache

from foresay.domain.diagnosis import Diagnosis, diagnose
from foresay.domain.errors import FieldError, InputError, StoreError
from foresay.domain.forecast import Doubt, Reason, Status, favourites, knows_nothing
from foresay.domain.records import decode, encode
from foresay.domain.text import clip, normalize, without_accents
from foresay.domain.trace import Origin, Trace
from foresay.storage.protocols import Change, Put, Row, Store

_MAX_SCANNED = 1000
_PLAIN_PUNCTUATION = str.maketrans("‘’ʼ´`“”„‐‑–—−", "'''''" + '"""' + "-----")


class DamagedTrace(StoreError):
    """A trace's file was read and is not a whole trace. The message names the file."""


@dataclass(frozen=True, slots=True)
class TraceSummary:
    """The few fields of a trace that a list of traces shows and filters on."""

    trace_id: str
    created_at: datetime
    origin: Origin
    run_id: str | None
    live: bool
    variant: str
    status: Status
    question_id: str
    title: str
    favourite: str
    """The likeliest outcome or, for a number or a date, its median and its 90% interval."""
    probability: float | None
    """The probability of that outcome, or None for a number or a date."""
    seconds: float
    cost_micros: int
    reasons: tuple[Reason, ...] = ()
    cause: str = ""
    setting: str = field(default="", kw_only=True)
    n_favourites: int = 1
    """How many outcomes share the highest probability."""
    knows_nothing: bool = False
    contaminated: bool = False
    doubts: tuple[Doubt, ...] = ()

    @property
    def diagnosis(self) -> Diagnosis | None:
        """What went wrong and what to do, or None if nothing did."""
        return diagnose(self.reasons, self.cause, self.setting)


@dataclass(frozen=True, slots=True)
class TraceFilter:
    """Selects traces for a list. A field left at its default matches every trace."""

    run_id: str | None = None
    live: bool = False
    """If true, match only forecasts made with no cutoff."""
    origin: Origin | None = None
    status: Status | None = None
    variant: str | None = None
    text: str = ""
    """Words that the title must all contain, in any order, letter case, accents or style of quotes."""
    since: datetime | None = None

    def accepts(self, summary: TraceSummary, whole_title: str = "") -> bool:
        """Return whether a trace matches. `whole_title` is searched if the summary's own was cut short."""
        title = _searchable(whole_title or summary.title) if self.text else ""
        return (
            self.run_id in (None, summary.run_id)
            and (summary.live or not self.live)
            and self.origin in (None, summary.origin)
            and self.status in (None, summary.status)
            and (self.variant is None or normalize(self.variant) == normalize(summary.variant))
            and all(word in title for word in _searchable(self.text).split())
        )


@dataclass(frozen=True, slots=True)
class TracePage:
    """One page of a list of traces."""

    traces: list[TraceSummary]
    after: str | None
    """Where the next page starts, or None at the end. If few traces match, an earlier page can be short."""


class TraceStore:
    """Saves, loads and lists the traces of forecasts."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def save(self, trace: Trace) -> None:
        """Store a trace, and add its summary to each index that it belongs in."""
        self._store.table.write(*self.save_files([trace]))

    def save_files(self, traces: Sequence[Trace]) -> list[Change]:
        """Store the files of traces, and return the changes that list them, for the caller to write."""
        for key, content in [(f"traces/{trace.trace_id}.json", encode(trace)) for trace in traces]:
            self._store.blobs.put(key, content)
        return [row for trace in traces for row in _index_rows(trace)]

    def get(self, trace_id: str) -> Trace:
        """Load a trace by its id, or raise `InputError` if there is none.

        A damaged one raises `DamagedTrace`.
        """
        key = f"traces/{trace_id}.json"
        stored = self._store.blobs.get(key) if re.fullmatch(r"[0-9a-f]{1,64}", trace_id) else None
        if stored is None:
            raise FieldError("trace", f"there is no trace {trace_id[:80]!r}")
        try:
            return decode(Trace, stored)
        except StoreError as error:
            raise DamagedTrace(f"{self._store.blobs.location(key)}: {error}") from None

    def is_unused(self, trace_id: str) -> bool:
        """Say whether this is a valid id that no stored trace has."""
        return bool(re.fullmatch(r"[0-9a-f]{1,64}", trace_id)) and not self._store.blobs.get(
            f"traces/{trace_id}.json"
        )

    def listed_for(self, run_id: str) -> Iterator[tuple[str, list[tuple[str, Row]]]]:
        """Yield the id of each of a run's traces, with the rows that list it and their partitions."""
        for row in self._store.table.rows(_index_for(TraceFilter(run_id))):
            summary = decode(TraceSummary, row.text("record"))
            yield (
                summary.trace_id,
                [(index, row) for index in _indexes_of(run_id, summary.live, summary.status)],
            )

    def page(self, wanted: TraceFilter, limit: int = 50, after: str | None = None) -> TracePage:
        """Return up to `limit` matching traces, newest first, starting after the position `after`."""
        found: list[TraceSummary] = []
        scanned, step = 0, limit + 1
        while scanned < max(_MAX_SCANNED, limit + 1):
            rows = self._store.table.rows(_index_for(wanted), after=after, descending=True, limit=step)
            for row in rows:
                summary = decode(TraceSummary, row.text("record"))
                if wanted.since and summary.created_at < wanted.since:
                    return TracePage(found, None)
                if len(found) == limit:
                    return TracePage(found, after)
                after = row.key
                if wanted.accepts(summary, row.text("title")):
                    found.append(self._with_reasons(summary))
            if len(rows) < step:
                return TracePage(found, None)
            scanned, step = scanned + step, 250
        return TracePage(found, after)

    def summaries(self, wanted: TraceFilter) -> Iterator[TraceSummary]:
        """Yield the summary of every matching trace, newest first."""
        after = None
        while True:
            page = self.page(wanted, 500, after)
            yield from page.traces
            after = page.after
            if after is None:
                return

    def _with_reasons(self, summary: TraceSummary) -> TraceSummary:
        """Complete a summary from the first release, which stored a status but not its reasons."""
        if summary.status is Status.OK or summary.reasons:
            return summary
        try:
            forecast = self.get(summary.trace_id).forecast
        except (InputError, DamagedTrace):
            return summary
        return replace(summary, reasons=forecast.reasons, knows_nothing=knows_nothing(forecast))


def _searchable(text: str) -> str:
    return without_accents(normalize(text.translate(_PLAIN_PUNCTUATION)))


def _index_for(wanted: TraceFilter) -> str:
    """Name the narrowest index that holds every trace this filter can match."""
    if wanted.run_id:
        return f"traces#run#{wanted.run_id}"
    if wanted.live or wanted.origin in (Origin.ARENA, Origin.METACULUS, Origin.SHADOW, Origin.TRADE):
        return "traces#live"
    return "traces" if wanted.status in (None, Status.OK) else f"traces#{wanted.status}"


def _index_rows(trace: Trace) -> list[Put]:
    summary = _summary(trace)
    key = f"{trace.created_at:%Y%m%dT%H%M%S%f}/{trace.trace_id}"
    fields = {"record": encode(summary).decode()}
    if summary.title != trace.question.title:
        fields["title"] = trace.question.title
    return [Put(index, key, fields) for index in _indexes_of(trace.run_id, summary.live, summary.status)]


@lru_cache(maxsize=64)
def _indexes_of(run_id: str | None, live: bool, status: Status) -> frozenset[str]:
    """Name every index that lists a trace of this kind."""
    filters = (TraceFilter(), TraceFilter(run_id, live), TraceFilter(status=status))
    return frozenset(map(_index_for, filters))


def _summary(trace: Trace) -> TraceSummary:
    forecast = trace.forecast
    likeliest = (
        favourites(forecast.probabilities) if forecast.probabilities else [str(forecast.quantiles or "none")]
    )
    return TraceSummary(
        trace_id=trace.trace_id,
        created_at=trace.created_at,
        origin=trace.origin,
        run_id=trace.run_id,
        live=trace.cutoff.live,
        variant=forecast.variant,
        status=forecast.status,
        question_id=forecast.id,
        title=clip(trace.question.title, 200),
        favourite=clip(likeliest[0], 80),
        probability=forecast.probabilities.get(likeliest[0]),
        seconds=trace.seconds,
        cost_micros=forecast.cost_micros,
        reasons=forecast.reasons,
        cause=forecast.cause,
        setting=forecast.setting,
        n_favourites=len(likeliest),
        knows_nothing=knows_nothing(forecast),
        contaminated=forecast.contaminated,
        doubts=forecast.doubts,
    )
