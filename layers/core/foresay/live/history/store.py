"""Stores live forecasts and their results.

Adding a forecast of a dated question is one write with no read, so a question that has already resolved can
be listed as open again. `open_events` skips such rows, and `sweep` deletes them.
"""

import re
from collections.abc import Iterator
from itertools import groupby

from foresay.domain.errors import FieldError
from foresay.domain.forecast import Forecast
from foresay.domain.question import Resolution
from foresay.domain.records import digest
from foresay.domain.trace import Trace
from foresay.live.history.entries import (
    BY_HAND,
    LiveForecast,
    OpenPage,
    OpenQuestion,
    Skill,
    live_forecast_of,
    open_event,
)
from foresay.storage.protocols import Delete, Put, Row, Store, from_row, to_fields

_FORECASTS, _OPEN, _RESULTS = "live#forecasts", "live#open", "live#results"
_SKILL = ("live#skill", "value")
# Records too large for a row go beside the traces, which their readers and writers can already access.
_LARGE = "traces/large"
_NO_HORIZON = "99999999T999999"
_POSITION = re.compile(r"\d{8}T\d{6}-[0-9a-f]{16}")


class LiveHistory:
    """The stored live forecasts, the list of open questions, their results and the latest scores."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._table = store.table

    def add(self, trace: Trace, in_place_of: Forecast | None = None) -> None:
        """Record a live forecast and list its question as open. One made with a cutoff is ignored."""
        if not trace.cutoff.live:
            return
        entry = live_forecast_of(trace)
        while entry.can_recur and self.result(entry.key):
            entry = entry.asked_anew()
        fields = to_fields(self._store, entry, _LARGE)
        replaced = [Delete(_FORECASTS, _forecast_key(entry.key, in_place_of))] if in_place_of else []
        self._table.write(
            Put(_FORECASTS, _forecast_key(entry.key, entry.forecast), fields),
            Put(_OPEN, f"{_position(entry)}/{digest(entry.forecast.variant)[:12]}", fields),
            *replaced,
        )

    def open_events(self, limit: int = 50, after: str | None = None) -> OpenPage:
        """Return a page of the unresolved questions, soonest horizon first."""
        if limit < 1:
            raise FieldError("limit", "must be at least 1")
        if after and not _POSITION.fullmatch(after):
            raise FieldError("after", "is not where a page of open events ended")
        events: list[OpenQuestion] = []
        groups = groupby(self._open_rows(after, min(1000, 2 * limit + 2)), _position_of)
        for seen, (position, rows) in enumerate(groups):
            if len(events) == limit or seen == 4 * limit:
                return OpenPage(events, after)
            after = position
            if not self._table.get(_RESULTS, _key_in(position)):
                events.append(open_event([from_row(self._store, LiveForecast, row) for row in rows]))
        return OpenPage(events, None)

    def all_open(self) -> list[OpenQuestion]:
        """Return every unresolved question, soonest horizon first."""
        return self._read_open()[0]

    def sweep(self) -> list[OpenQuestion]:
        """Return every unresolved question, and delete the resolved ones from the open list."""
        events, stale = self._read_open()
        for position in stale:
            self._close(position)
        return events

    def entries(self) -> list[LiveForecast]:
        """Return every live forecast, ordered by question and then by time."""
        return [from_row(self._store, LiveForecast, row) for row in self._table.rows(_FORECASTS)]

    def results(self) -> dict[str, Resolution]:
        """Return every result, by its question's key."""
        return {row.key: from_row(self._store, Resolution, row) for row in self._table.rows(_RESULTS)}

    def result(self, key: str) -> Resolution | None:
        """Return one question's result, or None if it is still open."""
        row = self._table.get(_RESULTS, key)
        return from_row(self._store, Resolution, row) if row else None

    def result_for(self, entry: LiveForecast) -> Resolution | None:
        """Return the result of the question that a forecast was stored under."""
        result = self.result(entry.key)
        while (
            result
            and entry.can_recur
            and not self._table.get(_FORECASTS, _forecast_key(entry.key, entry.forecast))
        ):
            entry = entry.asked_anew()
            result = self.result(entry.key)
        return result

    def settle(self, question: LiveForecast | OpenQuestion, resolution: Resolution) -> bool:
        """Store a result and close the question. Returns whether the result was stored.

        Only a result entered by hand replaces an earlier one.
        """
        fields = to_fields(self._store, resolution, _LARGE)
        first_only = resolution.origin != BY_HAND
        written = self._table.write(Put(_RESULTS, question.key, fields, if_absent=first_only))
        self._close(_position(question))
        return written

    def skill(self) -> Skill | None:
        """Return the scores last stored, or None if no forecast could be scored yet."""
        row = self._table.get(*_SKILL)
        return from_row(self._store, Skill, row) if row else None

    def set_skill(self, skill: Skill | None) -> None:
        """Store the scores, or delete them if given None."""
        self._table.write(Put(*_SKILL, to_fields(self._store, skill, _LARGE)) if skill else Delete(*_SKILL))

    def _read_open(self) -> tuple[list[OpenQuestion], list[str]]:
        """Return the open list's unresolved questions, and the positions of its resolved ones."""
        resolved, events, stale = {row.key for row in self._table.rows(_RESULTS)}, [], []
        for position, rows in groupby(self._table.rows(_OPEN), _position_of):
            if _key_in(position) in resolved:
                stale.append(position)
            else:
                events.append(open_event([from_row(self._store, LiveForecast, row) for row in rows]))
        return events, stale

    def _open_rows(self, after: str | None, page_size: int) -> Iterator[Row]:
        # A tilde sorts after every variant's row.
        after = f"{after}/~" if after else None
        while True:
            rows = self._table.rows(_OPEN, after=after, limit=page_size)
            yield from rows
            if len(rows) < page_size:
                return
            after = rows[-1].key

    def _close(self, position: str) -> None:
        for row in self._table.rows(_OPEN, prefix=f"{position}/"):
            self._table.write(Delete(_OPEN, row.key))


def _forecast_key(question_key: str, forecast: Forecast) -> str:
    return f"{question_key}/{forecast.as_of:%Y%m%dT%H%M%S%f}/{forecast.trace_id}"


def _position(each: LiveForecast | OpenQuestion) -> str:
    """Return the key that sorts a question in the open list: its horizon, then its own key."""
    horizon = each.question.horizon
    return f"{horizon.strftime('%Y%m%dT%H%M%S') if horizon else _NO_HORIZON}-{each.key}"


def _position_of(row: Row) -> str:
    return row.key.partition("/")[0]


def _key_in(position: str) -> str:
    return position.partition("-")[2]
