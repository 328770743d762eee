"""Decides what a run does next: make forecasts, wait for its batches, or be scored.

A laptop calls `Dispatcher.next_step` in a loop, and the stack calls it between Wait states.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum
from itertools import islice

from foresay.backtest.batches.store import BatchStore, QueuedRequest
from foresay.backtest.batches.vendor import VendorBatches
from foresay.backtest.records import RunManifest, RunStatus, StopRequest, Wait
from foresay.backtest.store import RunStore
from foresay.domain.errors import FatalError, InputError, ServiceDown, ServiceError
from foresay.domain.records import digest
from foresay.domain.text import clip
from foresay.forecasting.harness import Harness
from foresay.llm.batches import split

FIRST_POLL_S, LONGEST_POLL_S = 2.0, 120.0
MOST_ROUNDS_OF_A_RUN = 500
# A batch is looked at again after this share of its age.
_POLL_SHARE = 0.25
_MOST_FAILURES = 6
LARGE_BATCH = 50
"""From this many requests, one of each kind is first sent directly."""
_MOST_KINDS = 3


class Action(StrEnum):
    """What a run does next."""

    FORECAST = "forecast"
    WAIT = "wait"
    SCORE = "score"


@dataclass(frozen=True, slots=True)
class NextStep:
    """A run's next action, and for a wait its length."""

    action: Action
    wait_s: float = 0
    stopping: bool = False
    """True if the wait is for batches that have been cancelled."""


class Dispatcher:
    """Sends a run's queued requests, follows its open batches, and starts its rounds."""

    def __init__(self, run: RunManifest, harness: Harness, runs: RunStore) -> None:
        self._run, self._harness, self._runs = run, harness, runs
        self._store = BatchStore(runs.store, run)
        self._vendor = VendorBatches(run, harness, runs, self._store)

    def next_step(self, *, after_forecasts: bool) -> NextStep:
        """Do whatever needs no waiting, and return the next step. A failure asks the run to stop.

        Batches that an earlier attempt left open are collected first, even without `--batch`, so that
        their replies are not bought again.
        """
        try:
            return self._step(after_forecasts)
        except ServiceError as error:
            return self._after_failure(error)
        except (FatalError, InputError) as error:
            return self._stop(StopRequest.because_of(error))

    def _step(self, after_forecasts: bool) -> NextStep:
        stop = self._runs.stop_request(self._run.run_id)
        if stop and not stop.cancel_batches:
            return NextStep(Action.SCORE)
        for batch in self._runs.open_batches(self._run.run_id):
            if self._vendor.follow(batch, cancel=stop is not None):
                self._store.clear_failed_steps()
        if self._runs.open_batches(self._run.run_id):
            return self._wait(stopping=stop is not None)
        if stop:
            return NextStep(Action.SCORE)
        if not self._run.order.batch:
            return NextStep(Action.SCORE if after_forecasts else Action.FORECAST)
        if after_forecasts:
            latest = self._store.round()
            if not (latest.waiting or latest.held_back):
                return NextStep(Action.SCORE)
            if latest.waiting:
                self._send_queue()
                return self._wait()
        return self._begin_round()

    def _begin_round(self) -> NextStep:
        latest = self._store.round()
        if latest.number >= MOST_ROUNDS_OF_A_RUN:
            return self._stop(StopRequest(RunStatus.INCOMPLETE, f"it took {latest.number} rounds of batches"))
        self._store.clear_queue()
        room = max(0, self._harness.ledger.unreserved(self._run.budget))
        self._store.begin_round(latest.number + 1, room - latest.kept_micros)
        return NextStep(Action.FORECAST)

    def _send_queue(self) -> None:
        """Send as much of the queue as the cap can cover at its worst. The next round asks for the rest."""
        self._prove_if_large()
        for requests in split(self._affordable(), lambda request: request.chat):
            if not self._vendor.send(requests):
                break
            self._store.clear_failed_steps()

    def _prove_if_large(self) -> None:
        first = list(islice(self._affordable(), LARGE_BATCH))
        by_kind = defaultdict(list)
        for request in first if len(first) == LARGE_BATCH else ():
            chat = request.chat
            by_kind[digest(chat.model, chat.schema, chat.tools, chat.effort)].append(request)
        # A user's forecaster may have a schema for each question, and then few are alike.
        for alike in sorted(by_kind.values(), key=len)[-_MOST_KINDS:]:
            self._vendor.prove(alike)

    def _affordable(self) -> Iterator[QueuedRequest]:
        room = self._harness.ledger.unreserved(self._run.budget)
        for position, request in enumerate(islice(self._store.queued(), self._store.most_requests())):
            room -= request.item.wanted.worst_micros
            # The first always goes to the ledger, which says so if the cap is spent.
            if room < 0 and position:
                return
            yield request

    def _wait(self, *, stopping: bool = False) -> NextStep:
        """Wait for longer as the newest batch ages. With none open, other calls are filling the cap."""
        sent = [batch.submitted_at for batch in self._runs.open_batches(self._run.run_id)]
        age_s = (self._harness.clock.now() - max(sent)).total_seconds() if sent else LONGEST_POLL_S
        longest_s = 5 * FIRST_POLL_S if stopping else LONGEST_POLL_S
        return NextStep(Action.WAIT, min(longest_s, max(FIRST_POLL_S, age_s * _POLL_SHARE)), stopping)

    def _after_failure(self, error: ServiceError) -> NextStep:
        """Try again later, unless the error is lasting. Open batches stay open for a resume."""
        failures = self._store.count_failed_step()
        if failures >= _MOST_FAILURES or (error.status and not error.transient):
            return self._stop(StopRequest.because_of(ServiceDown(f"the batch API failed: {error}")))
        wait_s = error.retry_after or FIRST_POLL_S * 2 ** (failures - 1)
        until = self._harness.clock.now() + timedelta(seconds=wait_s)
        self._runs.set_wait(self._run.run_id, Wait(clip(str(error), 300), until))
        return NextStep(Action.WAIT, wait_s, self._runs.stop_request(self._run.run_id) is not None)

    def _stop(self, stop: StopRequest) -> NextStep:
        self._runs.ask_to_stop(self._run.run_id, stop)
        return NextStep(Action.SCORE)
