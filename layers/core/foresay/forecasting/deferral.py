"""Runs a forecast from the journal, as far as the first model calls that the journal lacks.

A round of batches then sends those calls, and runs the forecast again. A dry run only notes them.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from foresay.domain.errors import ServiceError
from foresay.domain.forecast import Reason
from foresay.domain.reply import Reply, StandIn
from foresay.llm.calls import Call
from foresay.llm.chat import ChatRequest
from foresay.research.attempt import Attempt
from foresay.research.dry_run import DryRun
from foresay.runtime.journal import Reader, Request


class AwaitingBatch(BaseException):
    """Ends a forecast that needs a reply which the journal lacks.

    It is no `Exception`, so that a forecaster does not take it for a failed call and try something else.
    """


@dataclass(frozen=True, slots=True)
class WantedReply:
    """A reply that a forecast is waiting for, and how to store it when it comes."""

    digest: str
    model: str
    worst_micros: int
    reader: Reader
    ttl_s: float | None
    limit: int = 0
    """The limit on its tokens, or 0 where that was not recorded."""

    @property
    def request(self) -> Request:
        return Request(self.digest, self.limit, self.ttl_s)


@dataclass(frozen=True, slots=True)
class DeferredCall:
    """A request that is to go in a batch."""

    wanted: WantedReply
    chat: ChatRequest


@dataclass
class Deferrals:
    """Collects the calls that one forecast would have sent."""

    failure_of: Callable[[Request], str] = lambda request: ""
    """Given a request, says why batches have failed it for good, or returns ""."""
    refusal: str = ""
    """Why this forecast may wait for no more batches, if it may not."""
    dry: DryRun | None = None
    calls: dict[str, DeferredCall] = field(default_factory=dict)
    asked: set[str] = field(default_factory=set)
    """The digest of every request that it made, whether the journal had the reply or not."""
    spent_micros: int = 0
    """What it paid directly, for searches, before it had to wait."""

    def defer(self, call: Call, request: Request, attempt: Attempt, stand_in: StandIn | None) -> Reply:
        """Keep a call for the next batch and raise `AwaitingBatch`, or `ServiceError` if it cannot go.

        Only a dry run returns, with the call's stand-in reply.
        """
        reply = self.dry and self.dry.buy_reply(f"{request.digest}#{request.limit}", call, stand_in)
        if reply:
            return reply
        if self.refusal:
            attempt.log.degrade(Reason.FORECASTER_FAILED, self.refusal)
        failure = self.refusal or self.failure_of(request)
        if failure:
            raise ServiceError(failure)
        # A cache write costs extra, and a batch does not promise that it will be read.
        call = replace(call, chat=replace(call.chat, cache=False))
        worst = call.worst_micros(batch=True)
        reader = attempt.journal.reader
        wanted = WantedReply(request.digest, call.model.id, worst, reader, request.ttl_s, request.limit)
        self.calls[request.digest] = DeferredCall(wanted, call.outgoing)
        raise AwaitingBatch
