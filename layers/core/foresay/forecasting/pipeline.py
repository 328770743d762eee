"""Question and cutoff in; forecast and trace out. Live calls and replays run the same code."""

import logging
import threading
import time
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from foresay.domain.evidence import audit, weakest
from foresay.domain.forecast import Forecast, Reason
from foresay.domain.times import Clock
from foresay.domain.trace import Trace, for_storage
from foresay.forecasting.answering import conclude, form_opinion
from foresay.forecasting.citations import check_citations
from foresay.forecasting.gathering import Gathered
from foresay.forecasting.request import ForecastRequest
from foresay.forecasting.trials import Prediction
from foresay.llm.calls import Models
from foresay.research.context import Context
from foresay.research.prices import Prices
from foresay.research.researcher import Researcher
from foresay.runtime.deadline import Deadline
from foresay.runtime.meter import Meter
from foresay.runtime.threads import spawn
from foresay.storage.cache import Cache
from foresay.storage.ledger import Budget, Ledger

_DIGITS = 10

log = logging.getLogger(__name__)


@dataclass
class Pipeline:
    models: Models
    researcher: Researcher
    prices: Prices
    ledger: Ledger
    cache: Cache
    clock: Clock
    code_version: str
    _warmed: set[tuple[str, ...]] = field(default_factory=set)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def forecast(
        self, job: ForecastRequest, scope: Budget, deadline: Deadline, *, always_answer: bool = False
    ) -> Trace:
        """Raises a `Halt`, unless `always_answer`: then nothing is raised, and the status tells."""
        now, variant = self.clock.now(), job.variant
        meter = Meter(self.ledger, scope)
        work = Context(job.question, job.cutoff(now), variant, now, self.models, meter, self.cache)
        work.always_answer = always_answer
        work.warnings += job.warnings
        if work.cutoff.since and work.cutoff.since > work.today:
            work.warnings.append(
                f"since={variant.since} is after the forecast's date, so it drops every dated source"
            )
        if job.run_id and (variant.research_model or len(variant.trial_models(len(job.question.labels))) > 1):
            work.memo = f"{job.run_id}/{variant.hash()}/{job.question.id}"
        self._warm_up(variant.all_models)

        gathered, opinion, researched_at = Gathered(work), None, now
        try:
            gathered.collect(job.supplied, self.researcher, self.prices, deadline)
            researched_at = self.clock.now()
            opinion = form_opinion(gathered, deadline)
        except Exception as error:
            if not always_answer:
                raise
            log.exception("the pipeline failed, so the baseline answers")
            work.degrade(Reason.INTERNAL_ERROR, f"the pipeline failed with {type(error).__name__}")
        return self._trace(job, gathered, opinion, job.as_of or researched_at)

    def _warm_up(self, models: tuple[str, ...]) -> None:
        """Loading the SDK takes as long as a search, so the two overlap."""
        with self._lock:
            if models and models not in self._warmed:
                self._warmed.add(models)
                spawn(self.models.warm_up, models)

    def _trace(
        self, job: ForecastRequest, gathered: Gathered, opinion: Prediction | None, as_of: datetime
    ) -> Trace:
        work, variant = gathered.work, job.variant
        answer = conclude(opinion, gathered)

        def by_label(values: Sequence[float]) -> dict[str, float]:
            return _rounded(dict(zip(job.question.labels, values, strict=True)))

        figures = filter(None, (gathered.price, gathered.base_rate))
        forecast = Forecast(
            id=job.question.id,
            probabilities=by_label(answer.final),
            event_id=job.question.event_id,
            as_of=as_of,
            variant=variant.name,
            variant_hash=variant.hash(),
            status=answer.status,
            reasons=tuple(dict.fromkeys(work.reasons)),
            uncalibrated=by_label(answer.coherent) if answer.coherent != answer.final else None,
            confidence=answer.confidence,
            price=_rounded(gathered.price.values) if gathered.price else {},
            price_at=gathered.price.observed_at if gathered.price else None,
            rationale=answer.rationale,
            tier=weakest(item.tier for item in answer.used),
            evidence_urls=tuple(item.url for item in answer.used if item.url),
            audit=audit(gathered.texts, gathered.rejections),
            cost_micros=work.meter.micros,
            trace_id=uuid.uuid4().hex[:20],
        )
        return Trace(
            trace_id=forecast.trace_id,
            created_at=work.now,
            origin=job.origin,
            question=job.question,
            cutoff=work.cutoff,
            forecast=forecast,
            seconds=time.monotonic() - work.started,
            run_id=job.run_id,
            code_version=self.code_version,
            queries=tuple(work.queries),
            evidence=(*map(for_storage, gathered.texts), *figures),
            rejections=tuple(gathered.rejections),
            calls=tuple(work.calls),
            citations=tuple(check_citations(answer.rationale, answer.used)),
            repairs=answer.repairs,
            stages=tuple(sorted(work.stages, key=lambda stage: stage.start_s)),
            warnings=tuple(dict.fromkeys(work.warnings)),
        )


def _rounded(probabilities: Mapping[str, float]) -> dict[str, float]:
    """The price is rounded as the forecast is, so that repeating it has a skill of exactly 0."""
    return {label: round(p, _DIGITS) for label, p in probabilities.items()}
