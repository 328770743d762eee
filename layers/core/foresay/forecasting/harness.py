"""The harness: a question and a cutoff go in, and a forecast and its trace come out.

Live calls and replays run this same code, with our forecasters or anyone's.
"""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from datetime import datetime
from random import Random
from secrets import token_hex

from foresay.domain.cutoff import Cutoff, CutoffOrigin, Policy, read_since
from foresay.domain.distribution import Quantiles
from foresay.domain.errors import InputError, Notice, OutOfTime, notice
from foresay.domain.evidence import audit, weakest
from foresay.domain.forecast import Doubt, Forecast
from foresay.domain.prediction import Prediction
from foresay.domain.question import Question, Supplied
from foresay.domain.records import decode, digest, encode
from foresay.domain.text import Secrets
from foresay.domain.times import Clock
from foresay.domain.trace import Origin, Trace, for_storage
from foresay.domain.variant import Variant
from foresay.forecasting.answering import Conclusion, check_citations, conclude, guess_warning
from foresay.forecasting.contamination import TrainingCutoff, training_cutoff
from foresay.forecasting.context import Context
from foresay.forecasting.deferral import AwaitingBatch, Deferrals
from foresay.forecasting.generation import Generation
from foresay.forecasting.priors import Priors
from foresay.forecasting.registry import outside_hosts
from foresay.forecasting.rooms import Rooms, guessed_need, need_of
from foresay.forecasting.supervision import run_forecaster
from foresay.llm.calls import Models
from foresay.research.attempt import Attempt, Control, TraceLog
from foresay.research.base_rates import SeriesPriors
from foresay.research.clients import GetClients
from foresay.research.dry_run import DryRun
from foresay.research.gate import admit_question, without_observations
from foresay.research.given import Given
from foresay.research.researcher import Research, Researcher
from foresay.research.searching import choose_provider
from foresay.runtime.admission import Need, admitted
from foresay.runtime.breaker import Breakers, Circuit
from foresay.runtime.deadline import Deadline
from foresay.runtime.journal import Journal, JournalScope, Reader
from foresay.runtime.meter import Meter
from foresay.runtime.threads import spawn
from foresay.services.search.table import assumed_provider
from foresay.storage.cache import Cache, DryCache
from foresay.storage.ledger import Budget, Ledger
from foresay.storage.protocols import Store

_DIGITS = 10
_SIZING_SHARE = 0.2
_NO_MONEY = Budget("dry run", 0, "")


@dataclass(frozen=True, slots=True)
class ForecastRequest:
    """A request to forecast one question with one variant, live or as of a past time."""

    question: Question
    supplied: Supplied
    variant: Variant
    origin: Origin
    as_of: datetime | None = None
    """The time to forecast from. None means a live forecast."""
    as_of_origin: CutoffOrigin = CutoffOrigin.AS_OF
    run_id: str | None = None
    warnings: tuple[Notice, ...] = ()
    journal_scope: JournalScope | None = None
    """The run or window that it is part of. With None, no model reply is stored or reused."""
    deferrals: Deferrals | None = None
    """With this, no model is called. A reply that is lacking is noted here, for a batch or a dry run."""
    variant_hash: str = ""
    """The variant's hash, if the caller has it already."""

    def cutoff(self, now: datetime) -> Cutoff:
        """Return the limits on this forecast's evidence, from its as-of time and its variant."""
        since = read_since(self.variant.since, self.as_of or now) if self.variant.since else None
        origin = self.as_of_origin if self.as_of else CutoffOrigin.LIVE
        return Cutoff(self.as_of, origin, self.variant.evidence, since)

    def random(self) -> Random:
        """Return the forecast's random numbers, which are the same in every run and for every variant."""
        # A snapshot tells apart the forecasts of one question. Another cutoff may depend on its result.
        snapshot = self.as_of if self.as_of_origin is CutoffOrigin.SNAPSHOT else None
        return Random(digest(self.question.id, self.question.title, snapshot))


@dataclass
class Harness:
    """Runs any forecaster under the cutoff, the cap and the deadline."""

    clients: GetClients
    ledger: Ledger
    store: Store
    clock: Clock
    code_version: str
    series_priors: SeriesPriors = field(default_factory=SeriesPriors)
    secrets: Secrets = field(default_factory=Secrets)
    _rooms: Rooms = field(default_factory=Rooms)
    _breakers: dict[object, Breakers] = field(default_factory=dict)
    _warmed: set[tuple[str, ...]] = field(default_factory=set)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def models(self) -> Models:
        return self.clients().models

    @property
    def researcher(self) -> Researcher:
        return self.clients().researcher

    def forecast(
        self, request: ForecastRequest, budget: Budget, deadline: Deadline, *, always_answer: bool = False
    ) -> Trace:
        """Forecast one question and return its trace.

        A spent cap, a rejected key or a service that is down raises, unless `always_answer` is set. Then
        the baseline answers, and the forecast's status says so. With `request.deferrals`, a forecast that
        lacks a reply raises `AwaitingBatch`, and is run again when its batch has brought that reply.
        """
        with self._attempt(request, budget, deadline, always_answer) as attempt:
            # The price and base rate that came with the question, as far as they pass the gate.
            given = Given(request.supplied, attempt, self.clients, self.series_priors)
            generation = Generation(self.clients, request.deferrals)
            context = Context(attempt, given, Research(self.clients), generation)
            from_price = _from_price_alone(given, attempt)
            prediction = from_price or run_forecaster(context, generation, attempt)
            # The same figures as plain values, for coherence and the fallback.
            priors = Priors(attempt.question, given.price, given.base_rate, given.history)
        if prediction and request.variant.all_models and not request.deferrals:
            # Its cost sizes the room for the next.
            self._rooms.add(attempt.journal.reader.variant_hash, attempt.meter)
        conclusion = conclude(prediction, priors, attempt)
        trace = self._trace(request, attempt, priors, conclusion, forecaster_ran=not from_price)
        return self._without_keys(trace) if request.variant.is_users_own else trace

    @contextmanager
    def _attempt(
        self, request: ForecastRequest, budget: Budget, deadline: Deadline, always_answer: bool
    ) -> Iterator[Attempt]:
        """Start an attempt, and keep room under the cap for it. When the block ends, it can spend no more.

        With no room the forecaster still runs, since the journal may hold all that it needs, but may buy
        nothing.
        """
        attempt = self._start(request, budget, deadline, always_answer)
        deferrals, log = request.deferrals, attempt.log
        # A batched run keeps room for its forecasts itself, since they outlast any one attempt.
        need = Need() if deferrals else self.need(request, attempt.deadline)
        # `admitted` gives the error if there is no room. A lone paid call keeps its room by its reservation.
        with (
            admitted(self.ledger, budget, need, attempt.deadline)
            if need.usual and not need.lone
            else nullcontext() as refusal
        ):

            def may_spend() -> None:
                # With part of its work in the journal it needs less room, so each call's reservation decides.
                if refusal and not any(step.stored_micros for step in log.steps):
                    raise refusal

            if refusal:
                attempt.meter.may_spend = may_spend
            try:
                yield attempt
            except AwaitingBatch:
                pass  # It is raised below, where a forecaster that swallowed it is caught too.
            finally:
                attempt.control.ended = True
                if deferrals and deferrals.calls:
                    # A search that began in the background must reach the journal, for the next round.
                    attempt.wait_for_calls()
                attempt.meter.close()
        if attempt.control.fatal:
            raise attempt.control.fatal
        if deferrals and deferrals.calls:
            deferrals.spent_micros = attempt.meter.micros
            raise AwaitingBatch

    def _start(
        self, request: ForecastRequest, budget: Budget, deadline: Deadline, always_answer: bool
    ) -> Attempt:
        question, variant, now = request.question, request.variant, self.clock.now()
        variant_hash = request.variant_hash or variant.hash()
        reader = Reader(
            question.event_id, question.id, variant_hash, variant.name, len(question.horizons) > 1
        )
        dry = request.deferrals.dry if request.deferrals else None
        cache = DryCache(self.store, dry.found, dry.empty_journal) if dry else Cache(self.store)
        journal = Journal(cache, request.journal_scope, reader)
        if request.as_of is None or variant.evidence is Policy.HINDSIGHT:
            # Today's date reaches these prompts, so a second attempt must see the first one's.
            now = journal.started_at(now)
        if variant.timeout_s:
            deadline = deadline.within(variant.timeout_s)
        cutoff, log = request.cutoff(now), TraceLog(warnings=list(request.warnings))
        question, withheld = admit_question(question, cutoff)
        if withheld:
            log.rejections.append(withheld)
            log.warn(
                notice(
                    "description_withheld",
                    "the description was withheld, since it may have been edited after the cutoff",
                )
            )
        if cutoff.since and cutoff.since > (cutoff.at or now):
            log.warn(
                notice(
                    "since_after_cutoff",
                    f"since={variant.since} is after the forecast's date, so it drops every dated source",
                )
            )
        self._warm_up(() if dry else variant.all_models)
        control = Control(always_answer, dry)
        meter = Meter(self.ledger, budget, self._circuit(request, always_answer))
        return Attempt(
            question, cutoff, variant, now, deadline, meter, journal, control, log, request.random()
        )

    def _circuit(self, request: ForecastRequest, always_answer: bool) -> Circuit:
        """Return a forecast's breakers. Each attempt at a run has its own, so a resume tries afresh."""
        scope, live = request.journal_scope, always_answer or not request.run_id
        key = None if live else (request.run_id, scope and scope.attempt)
        breakers = self._breakers.get(key) or self._breakers.setdefault(key, Breakers(self.clock, live=live))
        question = request.question
        return Circuit(breakers, hash((question.event_id, question.title)), request.variant.all_models)

    def _warm_up(self, models: tuple[str, ...]) -> None:
        """Load the models' clients in the background, since that takes as long as a search."""
        with self._lock:
            if models and models not in self._warmed:
                self._warmed.add(models)
                spawn(self.models.warm_up, models)

    def _trace(
        self,
        request: ForecastRequest,
        attempt: Attempt,
        priors: Priors,
        conclusion: Conclusion,
        *,
        forecaster_ran: bool,
    ) -> Trace:
        log, variant, now = attempt.log, request.variant, self.clock.now()

        belief, uncalibrated = conclusion.answer.belief, conclusion.answer.uncalibrated
        if conclusion.is_guess:
            log.warn(guess_warning(priors))

        steps, calls = log.closed_steps()
        read, rejections = list(log.evidence), [*log.rejections, *log.dropped_pages.values()]
        # What a forecaster has read may have swayed it, whether or not it says so.
        seen = () if conclusion.status == "fallback" else tuple(log.tiers)
        hosts = outside_hosts(variant)
        training = self.training_cutoff(variant) if request.as_of else None
        forecast = Forecast(
            id=request.question.id,
            probabilities={} if isinstance(belief, Quantiles) else _rounded(belief),
            quantiles=belief if isinstance(belief, Quantiles) else None,
            is_guess=conclusion.is_guess,
            event_id=request.question.event_id,
            as_of=request.as_of or now,
            variant=variant.name,
            variant_hash=attempt.journal.reader.variant_hash,
            status=conclusion.status,
            reasons=tuple(dict.fromkeys(log.reasons)),
            uncalibrated=uncalibrated and _rounded(uncalibrated),
            confidence=conclusion.confidence,
            price=_rounded(priors.price.values) if priors.price else {},
            books=priors.price.books if priors.price else {},
            model_calls=len(calls),
            price_at=priors.price.observed_at if priors.price else None,
            rationale=conclusion.rationale,
            tier=weakest([*seen, *(item.tier for item in conclusion.used)]),
            evidence_urls=tuple(item.url for item in conclusion.used if item.url),
            audit=audit(read, rejections),
            cost_micros=sum(step.cost_micros for step in steps),
            trace_id=token_hex(10),
            spent_micros=sum(charge.cost_micros for step in steps for charge in step.charges),
            reused_replies=sum(call.reused for call in calls),
            contaminated=bool(request.as_of and training and training.contaminates(request.as_of)),
            cause=log.cause(),
            setting=log.setting(),
            shape=conclusion.answer.shape,
            doubts=(*attempt.cutoff.origin.doubts, *[Doubt.OUTSIDE_CALLS] * bool(hosts)),
            outside_hosts=hosts,
            replaced_models=tuple(
                f"{asked} by {ours}" for asked, ours in sorted(log.replaced_models.items())
            ),
            research=log.research(asked=forecaster_ran and variant.search != "none"),
        )
        return Trace(
            trace_id=forecast.trace_id,
            created_at=now if request.journal_scope else attempt.now,
            origin=request.origin,
            question=attempt.question,
            cutoff=attempt.cutoff,
            forecast=forecast,
            seconds=log.elapsed,
            run_id=request.run_id,
            code_version=self.code_version,
            queries=tuple(log.queries),
            evidence=(*map(for_storage, read), *map(without_observations, priors.figures)),
            rejections=tuple(rejections),
            calls=tuple(calls),
            citations=tuple(check_citations(conclusion.rationale, conclusion.used)),
            repairs=conclusion.answer.repairs,
            stages=tuple(sorted(log.stages, key=lambda stage: stage.start_s)),
            warnings=tuple(dict.fromkeys(log.warnings)),
            steps=tuple(steps),
            journal_keys=attempt.journal.keys if request.run_id else None,
            routes=log.routes if request.run_id else {},
        )

    def _without_keys(self, trace: Trace) -> Trace:
        """Redact a trace. A user's code can quote a key in an error, a note or a rationale."""
        stored = encode(trace).decode()
        redacted = self.secrets.redact(stored)
        return trace if redacted == stored else decode(Trace, redacted)

    def training_cutoff(self, variant: Variant) -> TrainingCutoff | None:
        """Return the last day that a variant's models or calibration saw, or None if it has neither."""
        return training_cutoff(variant, self.models.table) if variant.is_trained else None

    def need(self, request: ForecastRequest, deadline: Deadline) -> Need:
        """Return the room under the cap that a forecast needs, going by its variant's recent ones.

        The first of a built-in variant is sized by a dry run. If that fails, its calls will say why.
        """
        variant = request.variant
        if not variant.all_models:
            return Need()

        def first() -> Need | None:
            if variant.is_users_own:
                # A user's code is not run an extra time unasked.
                return guessed_need(self.models.table[variant.all_models[0]], variant.effort)
            dry = DryRun(stand_ins=True, empty_journal=True)
            self.dry_run(request, dry, deadline.remaining)
            return need_of(dry)

        def sized() -> Need | None:
            # The prices of models are read from the store, which can hang.
            return deadline.within(deadline.remaining * _SIZING_SHARE).run(first, "pricing the forecast")

        try:
            return self._rooms.need(
                request.variant_hash or variant.hash(), first if self.models.table.loaded else sized
            )
        except (InputError, OutOfTime):
            return Need()

    def dry_run(
        self, request: ForecastRequest, dry: DryRun, seconds: float, failure: str = ""
    ) -> Trace | None:
        """Run a forecast without calling a service.

        It returns None if it ended at a reply that it lacks. With `failure`, that call fails for this reason.
        """
        # Its own breakers, so that nothing which it meets counts against a service.
        harness = replace(self, _breakers={})
        request = replace(request, deferrals=Deferrals(lambda request: failure, dry=dry))
        try:
            return harness.forecast(request, _NO_MONEY, Deadline(seconds), always_answer=dry.empty_journal)
        except AwaitingBatch:
            return None

    def assuming_keys(self, variant: Variant, *, replay: bool) -> "Harness":
        """Return a harness for dry runs of a variant whose keys are held elsewhere, or are not yet set."""
        table, researcher = self.models.table, self.researcher
        models = Models(table, self.models.router.assuming_keys(table[name] for name in variant.all_models))
        if (
            variant.searches
            and not variant.corpus
            and not choose_provider(researcher.providers, variant.search, replay=replay)
        ):
            provider = assumed_provider(variant.search)
            researcher = replace(researcher, providers={provider.name: provider})
        return self.using(models, researcher)

    def using(self, models: Models, researcher: Researcher) -> "Harness":
        """Return a harness with these clients in place of its own."""
        clients = replace(self.clients(), models=models, researcher=researcher)
        return replace(self, clients=lambda: clients, _rooms=Rooms())


def _from_price_alone(given: Given, attempt: Attempt) -> Prediction | None:
    """Return the price as the answer if it would replace that of a forecaster that costs money."""
    variant, question = attempt.variant, attempt.question
    # Asking for the price waits for its lookup, which can otherwise run beside the research.
    price = given.price if variant.paid and variant.price_weight == 1 else None
    if price and len(price.best_values) == len(question.labels):
        return Priors(question, price, given.base_rate).in_place_of_a_model()
    return None


def _rounded(probabilities: Mapping[str, float]) -> dict[str, float]:
    """Round probabilities. The price is rounded too, so that repeating it has a skill of exactly 0."""
    return {label: round(p, _DIGITS) for label, p in probabilities.items()}
