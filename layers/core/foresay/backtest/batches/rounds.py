"""Takes a batched run's forecasts through one round: each finishes, or queues the requests that it lacks."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from foresay.backtest.batches.store import BatchStore, Waiting
from foresay.backtest.store import Slot
from foresay.domain.trace import Step, StepKind, Trace
from foresay.forecasting.deferral import AwaitingBatch, Deferrals

MOST_ROUNDS = 40
MOST_WASTED_ROUNDS = 3


@dataclass
class RoundKeeper:
    """Remembers how far each forecast of a batched run has got, from one round to the next."""

    store: BatchStore
    attempt: int
    _waiting: dict[Slot, Waiting] = field(default_factory=dict)

    def load(self, chunk: int) -> None:
        """Read which of a chunk's forecasts are waiting."""
        self._waiting |= self.store.waiting(chunk)

    def advance(self, slot: Slot, room_micros: int, forecast: Callable[[Deferrals], Trace]) -> Trace | None:
        """Run a forecast, and return its trace if it needs no further reply.

        A new one begins only if the cap has `room_micros` for it. Otherwise the first round could spend
        the whole cap on searches, and leave nothing for the answers.
        """
        earlier = self._waiting.get(slot)
        if earlier is None and room_micros and not self.store.take_room(room_micros):
            return None
        earlier = earlier or Waiting(self.attempt, (), 0, 0, room_micros)
        deferrals = Deferrals(self.store.failure_of, _refusal(earlier))
        try:
            trace = forecast(deferrals)
        except AwaitingBatch:
            self._wait(slot, earlier, deferrals)
            return None
        if earlier.room_micros:
            self.store.return_room(earlier.room_micros - trace.forecast.spent_micros)
        return trace

    def with_earlier_spending(self, slot: Slot, trace: Trace) -> Trace:
        """Add what earlier rounds paid to a forecast.

        Its last round read that from the journal. What it did not read, such as a reply that was cut off and
        drawn again, becomes one more step.
        """
        forecast, steps = trace.forecast, trace.steps
        spent = forecast.spent_micros + self.store.paid(slot)
        unused = spent - forecast.cost_micros
        if unused > 0:
            steps = (
                Step(StepKind.CALL, "in earlier batch rounds", "paid for, and not used", 0, 0, unused),
                *steps,
            )
        forecast = replace(forecast, spent_micros=spent, cost_micros=max(forecast.cost_micros, spent))
        return replace(trace, forecast=forecast, steps=steps)

    def _wait(self, slot: Slot, earlier: Waiting, deferrals: Deferrals) -> None:
        self.store.add_paid({slot: deferrals.spent_micros})
        calls = dict(deferrals.calls)
        for call in calls.values():
            self.store.enqueue(call, slot)
        waiting = replace(
            earlier,
            digests=tuple(calls),
            rounds=earlier.rounds + bool(calls.keys() - earlier.digests),
            wasted_rounds=earlier.wasted_rounds + (not deferrals.asked.issuperset(earlier.digests)),
        )
        self.store.set_waiting(slot, waiting)


def _refusal(waiting: Waiting) -> str:
    """Say why a forecast may wait for no further batch, or return "" if it may."""
    # The latest round's replies may yet be used, so one more wasted round is allowed for.
    if waiting.wasted_rounds + 1 >= MOST_WASTED_ROUNDS:
        return (
            f"the forecaster asked for something else in each of {MOST_WASTED_ROUNDS} batch rounds. Its"
            " prompts must be the same each time that it runs: use ctx.today, and seed any randomness"
        )
    if waiting.rounds >= MOST_ROUNDS:
        return f"the forecaster needs more than {MOST_ROUNDS} batch rounds; ask at once, with ctx.gather"
    return ""
