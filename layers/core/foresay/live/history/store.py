"""The index of live forecasts and of their results.

Adding a forecast is one write and no read, so it cannot tell that its question has resolved. Readers of
the open questions check, and `sweep` clears what a late repeat left behind.
"""

import re
from collections.abc import Iterator
from itertools import groupby

from foresay.domain.errors import InputError
from foresay.domain.question import Resolution
from foresay.domain.records import digest
from foresay.domain.trace import Trace
from foresay.live.history.entries import (
    BY_HAND,
    LiveForecast,
    OpenEvent,
    OpenPage,
    Skill,
    entry_of,
    open_event,
)
from foresay.storage.cache import from_row, to_fields
from foresay.storage.protocols import Delete, Put, Row, Store

_FORECASTS, _OPEN, _RESULTS = "live#forecasts", "live#open", "live#results"
_SKILL = ("live#skill", "value")
# Beside the traces, where every writer and reader of a forecast already has access.
_LARGE = "traces/large"
_NO_HORIZON = "99999999T999999"
_PLACE = re.compile(r"\d{8}T\d{6}-[0-9a-f]{16}")


class LiveHistory:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._table = store.table

    def add(self, trace: Trace) -> None:
        """A forecast with a cutoff is not live, and is ignored."""
        if not trace.cutoff.live:
            return
        entry = entry_of(trace)
        fields = to_fields(self._store, entry, _LARGE)
        self._table.write(
            Put(_FORECASTS, f"{entry.key}/{entry.as_of:%Y%m%dT%H%M%S%f}/{trace.trace_id}", fields),
            Put(_OPEN, f"{_place(entry)}/{digest(entry.forecast.variant)[:12]}", fields),
        )

    def open_events(self, limit: int = 50, after: str | None = None) -> OpenPage:
        """The unresolved questions, soonest horizon first."""
        if limit < 1:
            raise InputError("limit: must be at least 1", field="limit")
        if after and not _PLACE.fullmatch(after):
            raise InputError("after: is not where a page of open events ended", field="after")
        events: list[OpenEvent] = []
        groups = groupby(self._open_rows(after, min(1000, 2 * limit + 2)), _place_of)
        for seen, (place, rows) in enumerate(groups):
            if len(events) == limit or seen == 4 * limit:
                return OpenPage(events, after)
            after = place
            if not self._table.get(_RESULTS, _key_in(place)):
                events.append(open_event([from_row(self._store, LiveForecast, row) for row in rows]))
        return OpenPage(events, None)

    def sweep(self) -> list[OpenEvent]:
        """Every unresolved question. Those that have resolved are taken off the list."""
        resolved, events = {row.key for row in self._table.rows(_RESULTS)}, []
        for place, rows in groupby(self._table.rows(_OPEN), _place_of):
            if _key_in(place) in resolved:
                self._close(place)
            else:
                events.append(open_event([from_row(self._store, LiveForecast, row) for row in rows]))
        return events

    def entries(self) -> list[LiveForecast]:
        """Every live forecast, by question and then by time."""
        return [from_row(self._store, LiveForecast, row) for row in self._table.rows(_FORECASTS)]

    def results(self) -> dict[str, Resolution]:
        return {row.key: from_row(self._store, Resolution, row) for row in self._table.rows(_RESULTS)}

    def result(self, key: str) -> Resolution | None:
        row = self._table.get(_RESULTS, key)
        return from_row(self._store, Resolution, row) if row else None

    def settle(self, question: LiveForecast | OpenEvent, resolution: Resolution) -> bool:
        """Only a result entered by hand replaces another."""
        fields = to_fields(self._store, resolution, _LARGE)
        first_only = resolution.origin != BY_HAND
        written = self._table.write(Put(_RESULTS, question.key, fields, if_absent=first_only))
        self._close(_place(question))
        return written

    def skill(self) -> Skill | None:
        """As of the last time that results were resolved. None before any forecast could be scored."""
        row = self._table.get(*_SKILL)
        return from_row(self._store, Skill, row) if row else None

    def set_skill(self, skill: Skill | None) -> None:
        self._table.write(Put(*_SKILL, to_fields(self._store, skill, _LARGE)) if skill else Delete(*_SKILL))

    def _open_rows(self, after: str | None, step: int) -> Iterator[Row]:
        # A tilde sorts after every variant's row.
        after = f"{after}/~" if after else None
        while True:
            yield from (rows := self._table.rows(_OPEN, after=after, limit=step))
            if len(rows) < step:
                return
            after = rows[-1].key

    def _close(self, place: str) -> None:
        for row in self._table.rows(_OPEN, prefix=f"{place}/"):
            self._table.write(Delete(_OPEN, row.key))


def _place(each: LiveForecast | OpenEvent) -> str:
    horizon = each.question.horizon
    return f"{horizon.strftime('%Y%m%dT%H%M%S') if horizon else _NO_HORIZON}-{each.key}"


def _place_of(row: Row) -> str:
    return row.key.partition("/")[0]


def _key_in(place: str) -> str:
    return place.partition("-")[2]
