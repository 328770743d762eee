"""Traces as blobs, with an index so that a page costs the same however many there are."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from foresay.domain.errors import InputError
from foresay.domain.forecast import Status
from foresay.domain.records import decode, encode
from foresay.domain.text import clip
from foresay.domain.trace import Origin, Trace
from foresay.storage.protocols import Put, Store

_MAX_SCANNED = 1000


@dataclass(frozen=True, slots=True)
class TraceSummary:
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
    probability: float
    """The favourite's."""
    seconds: float
    cost_micros: int


@dataclass(frozen=True, slots=True)
class TraceFilter:
    run_id: str | None = None
    live: bool = False
    """Only forecasts made with no cutoff."""
    origin: Origin | None = None
    status: Status | None = None
    variant: str | None = None
    text: str = ""

    def accepts(self, summary: TraceSummary) -> bool:
        return (
            self.run_id in (None, summary.run_id)
            and (summary.live or not self.live)
            and self.origin in (None, summary.origin)
            and self.status in (None, summary.status)
            and self.variant in (None, summary.variant)
            and self.text.casefold() in summary.title.casefold()
        )


@dataclass(frozen=True, slots=True)
class TracePage:
    traces: list[TraceSummary]
    after: str | None
    """Where the next page starts. A rare filter can give a short page that is not the last."""


class TraceStore:
    def __init__(self, store: Store) -> None:
        self._store = store

    def save(self, trace: Trace) -> None:
        self._store.blobs.put(f"traces/{trace.trace_id}.json", encode(trace))
        summary = _summary(trace)
        key, fields = (
            f"{trace.created_at:%Y%m%dT%H%M%S%f}/{trace.trace_id}",
            {"record": encode(summary).decode()},
        )
        filters = (TraceFilter(), TraceFilter(trace.run_id, summary.live), TraceFilter(status=summary.status))
        self._store.table.write(*(Put(index, key, fields) for index in set(map(_index_for, filters))))

    def get(self, trace_id: str) -> Trace:
        plausible = re.fullmatch(r"[0-9a-f]{1,64}", trace_id)
        if not plausible or (stored := self._store.blobs.get(f"traces/{trace_id}.json")) is None:
            raise InputError(f"trace: there is no trace {trace_id[:80]!r}", field="trace")
        return decode(Trace, stored)

    def page(self, wanted: TraceFilter, limit: int = 50, after: str | None = None) -> TracePage:
        """Newest first."""
        found: list[TraceSummary] = []
        scanned, step = 0, limit + 1
        while scanned < max(_MAX_SCANNED, limit + 1):
            rows = self._store.table.rows(_index_for(wanted), after=after, descending=True, limit=step)
            for row in rows:
                if len(found) == limit:
                    return TracePage(found, after)
                after = row.key
                if wanted.accepts(summary := decode(TraceSummary, row.text("record"))):
                    found.append(summary)
            if len(rows) < step:
                return TracePage(found, None)
            scanned, step = scanned + step, 250
        return TracePage(found, after)

    def summaries(self, wanted: TraceFilter) -> Iterator[TraceSummary]:
        """Every match, newest first."""
        after = None
        while True:
            page = self.page(wanted, 500, after)
            yield from page.traces
            if (after := page.after) is None:
                return


def _index_for(wanted: TraceFilter) -> str:
    if wanted.run_id:
        return f"traces#run#{wanted.run_id}"
    if wanted.live or wanted.origin in (Origin.ARENA, Origin.SHADOW):
        return "traces#live"
    return "traces" if wanted.status in (None, Status.OK) else f"traces#{wanted.status}"


def _summary(trace: Trace) -> TraceSummary:
    forecast = trace.forecast
    favourite, probability = max(forecast.probabilities.items(), key=lambda pair: pair[1])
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
        favourite=clip(favourite, 80),
        probability=probability,
        seconds=trace.seconds,
        cost_micros=forecast.cost_micros,
    )
