"""Sends one batch and follows it to its end, so that it is reserved first and never sent twice."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from foresay.backtest.batches.store import BatchStore, Item, QueuedRequest, cost_by_slot
from foresay.backtest.records import OpenBatch, RunManifest
from foresay.backtest.store import RunStore
from foresay.domain.errors import CapSpent, KeyRejected, OutOfTime, ServiceDown, ServiceError
from foresay.domain.reply import IncompleteReply, Reply
from foresay.forecasting.harness import Harness
from foresay.llm.batches import BatchClient, BatchResult, BatchSubmission, Outcome
from foresay.llm.calls import priced
from foresay.runtime.breaker import FAILURES_TO_OPEN, QUESTIONS_TO_OPEN
from foresay.runtime.deadline import Deadline
from foresay.runtime.journal import Journal
from foresay.runtime.meter import Meter
from foresay.runtime.threads import ThreadPool
from foresay.storage.cache import Cache
from foresay.storage.ledger import Reservation

# Vendors keep a batch's results for this long, so its true cost can be learnt until then.
_RESERVATION_S = 29 * 24 * 3600
_TRANSFER_S, _CALL_S = 300, 60
_STORING_THREADS = 8
_PROOFS, _PROOF_S = 3, 120


@dataclass
class VendorBatches:
    """Moves one run's batches through their lives. Each step is stored before the next is taken."""

    run: RunManifest
    harness: Harness
    runs: RunStore
    store: BatchStore

    def send(self, requests: Sequence[QueuedRequest]) -> bool:
        """Reserve and submit a batch for one model. Return False if other calls have taken the room."""
        items = [request.item for request in requests]
        model, submission = items[0].wanted.model, BatchSubmission.new(len(items), self.harness.clock.now())
        client = self.harness.models.batch_client(model)
        self.store.save_contents(submission.label, items)
        self.store.dequeue([item.wanted.digest for item in items])

        def opened(reservation: Reservation) -> OpenBatch:
            return OpenBatch(model, submission.label, len(items), submission.at, reservation)

        # One write makes both, so that no reservation is left without the record that explains it.
        reservation = self.harness.ledger.reserve(
            self.run.budget,
            sum(item.wanted.worst_micros for item in items),
            _RESERVATION_S,
            along_with=lambda reservation: self.runs.open_batch_row(self.run.run_id, opened(reservation)),
        )
        if reservation is None:
            return False
        batch = opened(reservation)
        chats = {
            each.item.wanted.digest: self.harness.models.again(model, each.chat).outgoing for each in requests
        }
        try:
            batch_id = client.submit(submission, chats, Deadline(_TRANSFER_S))
        except (ServiceError, KeyRejected) as error:
            if _surely_refused(error):
                self._close(batch, 0)
            raise
        self._save(replace(batch, batch_id=batch_id))
        return True

    def prove(self, alike: Sequence[QueuedRequest]) -> None:
        """Send one of some like requests directly, so that a large batch does not wait hours to be refused.

        Its reply is kept. A refusal or a cut-off may be one request's own, so a few are tried.
        """
        meter, refusal = Meter(self.harness.ledger, self.run.budget), None
        for request in alike[:_PROOFS]:
            item, paid = request.item, meter.micros
            call = self.harness.models.again(item.wanted.model, request.chat)
            try:
                reply = call.send(meter, Deadline(_PROOF_S))
            except (CapSpent, OutOfTime):
                return  # The cap may still cover a batch, which costs less, and a slow reply is no refusal.
            except ServiceError as error:
                if error.transient:
                    raise
                refusal = error
                continue
            finally:
                self.store.add_paid({item.slot: meter.micros - paid})
            self._deliver({item.wanted.digest: reply}, f"direct-{secrets.token_hex(4)}", item)
            self.store.dequeue([item.wanted.digest])
            if reply.whole:
                return
            refusal = IncompleteReply(reply)
        if len(alike) >= _PROOFS:
            raise ServiceDown(
                f"no batch was sent, since {alike[0].item.wanted.model} failed its first calls: {refusal}"
            )

    def follow(self, batch: OpenBatch, *, cancel: bool) -> bool:
        """Look at an open batch once, collect it if it has ended, and return whether the vendor has it."""
        client = self.harness.models.batch_client(batch.model)
        if not batch.batch_id:
            return self._find(batch, client)
        try:
            if cancel and not batch.canceled:
                client.cancel(batch.batch_id, Deadline(_CALL_S))
                batch = self._save(replace(batch, canceled=True))
            status = client.poll(batch.batch_id, Deadline(_CALL_S))
        except ServiceError as error:
            if error.status != 404:
                raise
            if not cancel:
                raise ServiceDown(
                    f"the vendor has no batch {batch.batch_id}. If this key sent it, it is lost:"
                    f" give it up with `foresay runs stop {self.run.run_id}`, and then resume"
                ) from None
            # Its cost can no longer be learnt, so it counts at its worst case.
            self._close(batch, batch.held_micros)
            return False
        if not status.ended:
            self._save(replace(batch, finished=status.finished))
        elif status.error:
            sent = len(self.store.contents(batch.label))
            self._close(batch, 0)
            if status.too_large and sent > 1:
                self.store.limit_requests(sent // 2)
                return True  # The next round asks for them again.
            raise ServiceDown(f"a batch for {batch.model} was refused: {status.error}")
        else:
            self._collect(batch, client.results(batch.batch_id, Deadline(_TRANSFER_S)))
        return True

    def _find(self, batch: OpenBatch, client: BatchClient) -> bool:
        """Look for a batch whose id was lost, and release its reservation if it never arrived."""
        match = client.find(
            BatchSubmission(batch.label, batch.size, batch.submitted_at), Deadline(_TRANSFER_S)
        )
        if match and match.certain:
            self._save(replace(batch, batch_id=match.batch_id))
        elif not match and batch.missed_once:
            self._close(batch, 0)
        elif not match:
            # The vendor may still be taking it in, so it is looked for a second time.
            self._save(replace(batch, missed_once=True))
        return bool(match)

    def _collect(self, batch: OpenBatch, results: Sequence[BatchResult]) -> None:
        """Put a batch's replies in the journal, and settle it. Doing so twice is harmless."""
        items, by_digest = self.store.contents(batch.label), {result.key: result for result in results}
        model, replies, given_up = self.harness.models.table[batch.model], {}, []
        for item in items:
            digest = item.wanted.digest
            result = by_digest.get(digest, BatchResult(digest, Outcome.ERRORED, error="it had no result"))
            if result.completion:
                replies[digest] = priced(model, result.completion, item.wanted.worst_micros, batch=True)
            elif self.store.note_failure(
                item.wanted.request, _why(result), final=result.outcome is Outcome.INVALID
            ):
                given_up.append((item, result))
        answered = [item for item in items if item.wanted.digest in replies]
        ThreadPool(partial(self._deliver, replies, batch.label), answered, _STORING_THREADS).results()
        costs = {digest: reply.cost_micros for digest, reply in replies.items()}
        self.store.add_paid(cost_by_slot(answered, costs), batch.label)
        self._close(batch, sum(costs.values()))

        questions = {item.wanted.reader.event_id for item, _ in given_up}
        if len(given_up) == len(items) >= FAILURES_TO_OPEN and len(questions) >= QUESTIONS_TO_OPEN:
            raise ServiceDown(
                f"all {len(items):,} requests in a batch for {batch.model} failed, so no more are sent."
                f" The last error: {_why(given_up[-1][1])}"
            )

    def _deliver(self, replies: dict[str, Reply], label: str, item: Item) -> None:
        wanted = item.wanted
        journal = Journal(Cache(self.harness.store), self.run.journal_scope, wanted.reader)
        journal.deliver(wanted.request, replies[wanted.digest], label)

    def _save(self, batch: OpenBatch) -> OpenBatch:
        self.runs.save_open_batch(self.run.run_id, batch)
        return batch

    def _close(self, batch: OpenBatch, cost_micros: int) -> None:
        self.harness.ledger.settle(batch.reservation, cost_micros)
        self.runs.close_batch(self.run.run_id, batch)


def _surely_refused(error: ServiceError | KeyRejected) -> bool:
    """Return whether the vendor turned a submission down. After any other error it may have the batch."""
    return isinstance(error, KeyRejected) or (400 <= (error.status or 0) < 500 and not error.may_be_billed)


def _why(result: BatchResult) -> str:
    said = f": {result.error}" if result.error else ""
    return f"the request ended as {result.outcome} in its batch{said}"
