"""Tries at one scheduled forecast. A later try repairs a failed one, and replaces it only if it is better."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime

from foresay.domain.errors import FatalError
from foresay.domain.forecast import Forecast
from foresay.domain.trace import Trace
from foresay.domain.variant import Variant
from foresay.forecasting.harness import ForecastRequest
from foresay.live.leases import Inputs, Lease
from foresay.live.service import ForecastService
from foresay.runtime.deadline import Deadline
from foresay.runtime.journal import JournalScope

_STORING_S = 30


@dataclass
class Tries:
    """Makes or repairs one scheduled forecast, and counts the tries in its lease's checkpoint."""

    service: ForecastService
    lease: Lease
    variant: Variant

    def wanted(self) -> bool:
        """Return whether there is no forecast yet, or one that another try may improve."""
        checkpoint, kept = self.lease.checkpoint, self.lease.checkpoint.forecast
        if not kept:
            return True
        # Another variant's answer is no repair of a model's answer, however well it goes.
        comparable = checkpoint.fell_back or kept.variant_hash == self.variant.hash()
        return comparable and checkpoint.needs_repair(self._now())

    def run(self, fresh: Callable[[], Inputs], forecast: Callable[[ForecastRequest], Trace]) -> Trace:
        """Make one try, and return its trace, which is not yet stored.

        It asks what the last paid try asked, so that the journal supplies the replies already bought.
        Once that is stale, it calls `fresh` for today's prices and sources.
        """
        before = self.lease.checkpoint
        inputs = before.recent_inputs(self._now()) or fresh()
        started = replace(before, asking=True, inputs=inputs, tries=before.tries + 1)
        as_paid = replace(started, paid_tries=before.paid_tries + 1, paid_at=self._now())
        if self.variant.paid:
            # Counted before the call, in case this process dies.
            self.lease.save(as_paid)
        scope = JournalScope(inputs.scope, started.tries, fresh=True) if self.variant.paid else None
        request = ForecastRequest(inputs.question, inputs.supplied, self.variant, inputs.origin)
        try:
            trace = forecast(replace(request, warnings=inputs.warnings, journal_scope=scope))
        except FatalError:
            self.lease.checkpoint = replace(started, asking=False)
            raise
        self.lease.checkpoint = replace(
            as_paid if trace.forecast.spent_micros else started,
            asking=False,
            inputs=inputs if trace.forecast.cost_micros or inputs is before.inputs else None,
        )
        return trace

    def keep_better(self, trace: Trace) -> Forecast:
        """Store a try's trace, and return the better of its forecast and the one already kept."""
        checkpoint, made = self.lease.checkpoint, trace.forecast
        kept, deadline = checkpoint.forecast, Deadline(_STORING_S)
        if kept and not made.improves_on(kept):
            if made.spent_micros:
                self.service.save(trace, deadline, scored=False)
            return kept
        self.service.save(trace, deadline, in_place_of=kept)
        inputs = checkpoint.inputs if made.worth_retrying else None
        self.lease.checkpoint = replace(checkpoint, forecast=made, finished_for=None, inputs=inputs)
        return made

    def _now(self) -> datetime:
        return self.lease.leases.clock.now()
