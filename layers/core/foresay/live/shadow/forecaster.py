"""Forecasting the shadow set: each question once by each variant, and strictly before it starts."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from foresay.backtest.work import FORECAST_S
from foresay.domain.errors import CapSpent, FatalError, InputError
from foresay.domain.forecast import Status
from foresay.domain.question import Supplied
from foresay.domain.times import iso
from foresay.domain.trace import Origin
from foresay.domain.variant import Variant
from foresay.forecasting.request import ForecastRequest
from foresay.live.job_report import WORKERS, Alarm, ItemState, JobItem, JobReport
from foresay.live.leases import Busy, Checkpoint, Leases
from foresay.live.service import ForecastService
from foresay.live.shadow.questions import ShadowQuestion, ShadowQuestions
from foresay.runtime.deadline import Deadline
from foresay.storage.ledger import Budget

# A comma that a setting follows belongs to the variant before it.
_BETWEEN_VARIANTS = re.compile(r";|,(?!\s*\w+\s*=)")
_STORING_S = 30


@dataclass(frozen=True, slots=True)
class ShadowTask:
    fixture: ShadowQuestion
    variant: Variant

    @property
    def name(self) -> str:
        return f"{self.fixture.question.id} by {self.variant.name}"


def variants_in(listed: str | None) -> list[str]:
    return [name for part in _BETWEEN_VARIANTS.split(listed or "") if (name := part.strip())]


@dataclass
class ShadowForecaster:
    service: ForecastService
    fixtures: ShadowQuestions
    leases: Leases
    scope: Callable[[], Budget]

    def due(self, variants: Sequence[Variant], ids: Sequence[str] = ()) -> list[ShadowTask]:
        """Soonest first, with a question's variants side by side. With no ids, all that have not started."""
        now = self.leases.clock.now()
        upcoming = (fixture for fixture in self.fixtures.recent(now) if fixture.starts_at > now)
        fixtures = [self._named(question_id) for question_id in dict.fromkeys(ids)] or list(upcoming)
        named = {variant.name: variant for variant in variants}
        turns = [ShadowTask(fixture, variant) for fixture in fixtures for variant in named.values()]
        return [turn for turn in turns if ids or not self.leases.peek(f"shadow/{turn.name}").finished_for]

    def forecast(self, turns: Sequence[ShadowTask], tally: JobReport, workers: int = WORKERS) -> None:
        """Nobody is waiting, so a spent cap or a bad key stops its variant and records no fallback."""
        stopped: dict[str, FatalError] = {}

        def step(turn: ShadowTask) -> JobItem:
            if not (halt := stopped.get(turn.variant.name)):
                try:
                    return self._forecast(turn)
                except Busy as busy:
                    return JobItem(turn.name, ItemState.SKIPPED, str(busy))
                except FatalError as error:
                    halt = stopped[turn.variant.name] = error
            return JobItem(turn.name, ItemState.NOT_RUN, halt.code)

        tally.work(turns, step, workers)
        for name, halt in stopped.items():
            if isinstance(halt, CapSpent):
                tally.warnings.append(f"{name} stopped: {halt}")
            else:
                tally.raise_alarm(Alarm(halt.code, f"{name} stopped: {halt}", ends_pass=False))

    def _forecast(self, turn: ShadowTask) -> JobItem:
        fixture, clock = turn.fixture, self.leases.clock
        late = JobItem(turn.name, ItemState.LATE, f"refused: it started at {iso(fixture.starts_at)}")
        with self.leases.hold(f"shadow/{turn.name}") as lease:
            if lease.checkpoint.finished_for:
                return JobItem(turn.name, ItemState.SKIPPED, "it is already forecast")
            if (left := (fixture.starts_at - clock.now()).total_seconds()) <= 0:
                return late
            job = ForecastRequest(fixture.question, Supplied(), turn.variant, Origin.SHADOW)
            trace = self.service.run(job, self.scope(), Deadline(min(FORECAST_S, left)), always_answer=False)
            if clock.now() >= fixture.starts_at:
                return late
            forecast = self.service.save(trace, Deadline(_STORING_S)).forecast
            lease.checkpoint = Checkpoint(finished_for=turn.variant.name)
        detail = "" if forecast.status is Status.OK else f"{forecast.status}: {', '.join(forecast.reasons)}"
        return JobItem(turn.name, ItemState.FORECAST, detail, forecast.trace_id, forecast.probabilities)

    def _named(self, question_id: str) -> ShadowQuestion:
        if not (
            question_id.isascii() and 0 < len(question_id) < 200 and (found := self.fixtures.get(question_id))
        ):
            raise InputError(f"id: there is no shadow question {question_id[:80]!r}", field="id")
        return found
