"""Checks that the forecasts which a run has stored are those that today's code and tables would make.

No hash can see all that a forecaster depends on. So each finished forecast of a user's forecaster is made
again in a dry run, which reads only the journal, and must come out the same.
"""

import math
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import takewhile

from foresay.backtest.config import DEFAULT_WORKERS
from foresay.backtest.records import RunManifest, Task
from foresay.backtest.resuming import changed_setting, table_settings
from foresay.backtest.store import RunStore, Slot
from foresay.backtest.work import request_for, time_limit_s
from foresay.domain.errors import FieldError, InputError, StoreError
from foresay.domain.forecast import Doubt, Forecast, Status
from foresay.domain.text import clip
from foresay.domain.times import iso
from foresay.domain.trace import StepKind, Trace
from foresay.forecasting.harness import Harness
from foresay.research.dry_run import DryRun
from foresay.runtime.threads import ThreadPool
from foresay.storage.traces import TraceStore

# Adding the same numbers in another order is no change.
_TOLERANCE = 1e-9
_READS = (StepKind.SEARCH, StepKind.PAGE, StepKind.SERIES)

_Stored = tuple[Slot, Forecast, int]
"""A forecast with its slot and the attempt that made it."""


@dataclass(frozen=True)
class Recheck:
    """Compares a run's stored forecasts with its next attempt. It spends nothing and changes nothing."""

    earlier: RunManifest
    run: RunManifest
    """The manifest of the next attempt."""
    harness: Harness
    runs: RunStore

    def passed(self) -> RunManifest:
        """Return the manifest with today's tables, or raise `InputError` if a forecast is out of date."""
        stored = list(self.runs.stored_forecasts(self.run.run_id))
        for position, entry in enumerate(self.run.entries):
            # A fallback is not the variant's own answer, and is made again in any case.
            made = [
                each for each in stored if each[0].entry == position and each[1].status != Status.FALLBACK
            ]
            problem = self._problem(position, made) if made else None
            if problem:
                raise FieldError(
                    "run_id",
                    f"run {self.run.run_id} cannot be resumed or repeated, since its forecasts by"
                    f" {entry.variant.name} may be out of date: {problem}. The run is unchanged. Choose a new"
                    " run id, which reuses the replies to the same requests",
                )
        entries = (
            replace(entry, tables=table_settings(entry.variant, self.harness, self.runs, entry.last_day))
            for entry in self.run.entries
        )
        return replace(self.run, entries=tuple(entries))

    def _problem(self, position: int, made: Sequence[_Stored]) -> str | None:
        """Say why one variant's forecasts cannot stay, or return None if they can."""
        entry = self.run.entries[position]
        setting = changed_setting(entry, self.harness, self.runs)
        if setting:
            return f"{setting} has changed"
        if self.run.order.live or any(Doubt.OUTSIDE_CALLS in forecast.doubts for _, forecast, _ in made):
            # These would read today's world and might pay for it, so only the hash can speak for them.
            return "its forecaster's code has changed, by source_hash" if self._is_edited(position) else None
        # A run that did not record its tables can show an edit to one only by the replies that it lacks.
        tables_unknown = entry.tables is None and self.runs.store.blobs.get("models.toml") is not None
        # A program is slow to start, so it is run again only if its files have changed.
        has_changed = self._is_edited(position) or entry.data_hash != self.earlier.entries[position].data_hash
        may_differ = has_changed if entry.variant.command else entry.variant.is_users_own
        if may_differ or (tables_unknown and entry.variant.all_models):
            # One with a failed step cannot be repeated. It is tried again, and then replaced if it differs.
            return self._first_difference([each for each in made if not each[1].worth_retrying])
        return None

    def _is_edited(self, position: int) -> bool:
        before, now = (run.entries[position].variant.source_hash for run in (self.earlier, self.run))
        return before != now

    def _first_difference(self, finished: Sequence[_Stored]) -> str | None:
        found = threading.Event()

        def check(item: tuple[Task, _Stored]) -> str | None:
            task, (slot, forecast, attempt) = item
            difference = self._difference(task, slot.entry, forecast, attempt)
            if difference is None:
                return None
            found.set()
            return f"run again from the journal, {task.question.id} as of {iso(task.as_of)} {difference}"

        queue = takewhile(lambda _: not found.is_set(), self._with_tasks(finished))
        return next(
            filter(None, ThreadPool(check, queue, self.run.order.workers or DEFAULT_WORKERS).results()), None
        )

    def _with_tasks(self, finished: Sequence[_Stored]) -> Iterator[tuple[Task, _Stored]]:
        chunk = lru_cache(maxsize=1)(partial(self.runs.chunk, self.run.run_id))
        return ((chunk(each[0].chunk).tasks[each[0].task], each) for each in finished)

    def _difference(self, task: Task, entry: int, stored: Forecast, attempt: int) -> str | None:
        """Make one forecast again in a dry run, and say how it differs from the stored one, if it does."""
        dry = DryRun()
        request = request_for(replace(self.run, attempt=attempt), task, entry)
        trace = self.harness.dry_run(request, dry, time_limit_s(request.variant))
        if not trace:
            return "asks a model for a reply that the journal lacks"
        again = trace.forecast
        if not request.variant.is_users_own:
            return None
        if Doubt.OUTSIDE_CALLS in again.doubts:
            # The release that recorded no `research` did not watch for outside calls either.
            always_did = stored.research is None and not self._is_edited(entry)
            return None if always_did else "now uses the network by itself"
        unread = self._new_read(trace, stored) if dry.reads else None
        if unread:
            return f"asks for {unread}, which the journal lacks"
        if again.worth_retrying:
            return f"now fails ({again.cause})"
        numbers = again.numbers
        for label, before in stored.numbers.items():
            now = numbers.get(label, math.nan)
            if not math.isclose(now, before, abs_tol=_TOLERANCE):
                return (
                    f"gives {now:.10g} for {label!r}, not {before:.10g} (its forecaster's code has changed,"
                    " or it uses the real time or random numbers other than ctx.random)"
                )
        return None

    def _new_read(self, again: Trace, stored: Forecast) -> str | None:
        """Name a search, page or series that the stored forecast did not ask for, or return None.

        One that both asked for and the journal lacks was not found the first time either.
        """
        try:
            steps = TraceStore(self.runs.store).get(stored.trace_id).steps
        except (InputError, StoreError):
            steps = ()
        asked = {(step.kind, step.subject) for step in steps}
        new = (step for step in again.steps if step.kind in _READS and (step.kind, step.subject) not in asked)
        return next((f"the {step.kind} {clip(step.subject, 200)!r}" for step in new), None)
