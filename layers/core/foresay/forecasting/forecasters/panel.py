"""`panel`: research the question, ask a model several times, and pool its answers.

Every built-in variant that asks a model in one pass is this forecaster with other settings.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean

from foresay.domain.errors import FatalError, OutOfTime, ServiceError
from foresay.domain.evidence import Evidence, EvidenceKind
from foresay.domain.forecast import Reason
from foresay.domain.matching import first_outcome
from foresay.domain.prediction import Prediction
from foresay.domain.question import Question
from foresay.domain.reply import IncompleteReply, Reply, StopReason
from foresay.domain.shape import ShapeKind, shared_belief
from foresay.forecasting.context import Context
from foresay.forecasting.parse import SAME_FOR_EVERY_DATE, Parsed, parse_reply
from foresay.forecasting.planning import QUERY_LIMITS, planning_prompt, read_queries
from foresay.forecasting.pooling import pool
from foresay.forecasting.priors import Priors
from foresay.forecasting.prompt import RolePrompt, forecast_prompt
from foresay.research.queries import dated_query, title_query

# Shares of the time left. The trials need the larger part of a short deadline.
_RESEARCH_SHARE = 0.5
_PLANNER_SHARE = 0.65
_FIRST_MODEL_SHARE = 0.65
_WRAP_UP_S = 0.25
# The critic's round is a model call and a search.
CRITIC_NEEDS_S = 6
_FAILURES = {"planner": Reason.PLANNER_FAILED, "critic": Reason.CRITIC_FAILED}


@dataclass(frozen=True, slots=True)
class _Trial:
    """One model's answer, with a probability for every outcome."""

    values: list[float]
    rationale: str
    confidence: float | None
    shape: ShapeKind | None
    partial: bool


def forecast(question: Question, ctx: Context) -> Prediction:
    """Gather sources, run the variant's trials on them, and pool the trials that answer in time."""
    # Every horizon then asks in the same words, and the journal pays once.
    question, variant = question.across_horizons(), ctx.variant
    sources = _gather_sources(question, ctx)
    priors = Priors.of(question, ctx.figures)
    figures = [item for item in priors.figures if variant.base_rate or item.kind is EvidenceKind.PRICE]
    evidence = [*sources, *figures]

    trials = _run_trials(forecast_prompt(question, evidence, priors.shape, ctx), priors, ctx)
    values = pool([trial.values for trial in trials], variant.pool)

    def distance(trial: _Trial) -> tuple[bool, float]:
        return not trial.rationale, sum((a - b) ** 2 for a, b in zip(trial.values, values, strict=True))

    confidences = [trial.confidence for trial in trials if trial.confidence is not None]
    return Prediction(
        dict(zip(question.labels, values, strict=True)),
        min(trials, key=distance).rationale or "The model gave no rationale.",
        fmean(confidences) if confidences else None,
        shared_belief(trial.shape for trial in trials),
        evidence=evidence,
    )


def _gather_sources(question: Question, ctx: Context) -> list[Evidence]:
    """Return the best supplied sources, then the pages and series that are found in a share of the time."""
    sources = [] if ctx.variant.search == "none" else list(ctx.best(ctx.evidence))
    seconds = ctx.remaining * _RESEARCH_SHARE
    hurried = ctx.within(seconds)
    jobs = [partial(_research, question, hurried)] if ctx.searches else []
    jobs += [partial(_read_series, name, hurried) for name in question.series]
    known = {item.url for item in sources}
    for found in ctx.within(seconds + _WRAP_UP_S).gather(*jobs) if jobs else ():
        if isinstance(found, OutOfTime):
            ctx.degrade(Reason.SEARCH_FAILED, "the research did not finish in time")
        elif isinstance(found, Exception):
            raise found
        else:
            sources += [item for item in found if item.url not in known]
    return sources


def _read_series(name: str, ctx: Context) -> list[Evidence]:
    series = ctx.series(name)
    return [series] if series else []


def _research(question: Question, ctx: Context) -> list[Evidence]:
    """Search the title and the planner's queries, then let the critic search for what is missing."""
    title = dated_query(title_query(question), ctx.today, replay=not ctx.live)
    # The title is searched while the planner thinks, so a failed planner costs no time.
    ctx.prefetch(title)
    planned = _propose_queries("planner", question, [], ctx) if ctx.variant.planner else []
    sources = ctx.search(title, *planned)
    if not ctx.variant.critic:
        return sources
    if ctx.remaining < CRITIC_NEEDS_S:
        ctx.warn(f"the critic was skipped, since it needs {CRITIC_NEEDS_S} s of the time for research")
        return sources
    gaps = _propose_queries("critic", question, sources, ctx)
    return ctx.search(*(query for query in gaps if query not in (title, *planned)), add_to=sources)


def _propose_queries(role: str, question: Question, sources: Sequence[Evidence], ctx: Context) -> list[str]:
    """Ask the planner or the critic what to search for. Neither sees a probability."""
    prompt, model = planning_prompt(role, question, sources, ctx), ctx.variant.research_model
    try:
        with ctx.stage(role):
            reply = _ask(prompt, model, 0, ctx.within(ctx.remaining * _PLANNER_SHARE))
        proposed = read_queries(reply.text, question, ctx)
        if proposed:
            ctx.accept(reply, "queries", proposed.repairs)
            return proposed.queries[: QUERY_LIMITS[role]]
        ctx.reject(reply)
    except FatalError:
        return []  # The context has recorded it.
    except ServiceError:
        pass
    ctx.degrade(_FAILURES[role], f"the {role} gave no usable reply, so it added no search")
    return []


def _run_trials(prompt: RolePrompt, priors: Priors, ctx: Context) -> list[_Trial]:
    """Ask every trial's model at once. If none answers, ask the variant's second model."""
    variant = ctx.variant
    models = variant.trial_models(len(priors.question.labels))
    errors: list[str] = []

    def ask_all(names: Sequence[str], drawn: Sequence[str], ctx: Context) -> list[_Trial]:
        # Numbered for each model, so that variants with more or fewer trials share their draws.
        samples = [[*drawn, *names[:at]].count(name) for at, name in enumerate(names)]
        jobs = [partial(_trial, prompt, *draw, priors, ctx) for draw in zip(names, samples, strict=True)]
        with ctx.stage("trials"):
            outcomes = ctx.gather(*jobs)
        for outcome in outcomes:
            if isinstance(outcome, ServiceError | FatalError):
                errors.append(str(outcome))
            elif isinstance(outcome, Exception):
                raise outcome
        return [outcome for outcome in outcomes if isinstance(outcome, _Trial)]

    share = _FIRST_MODEL_SHARE if variant.fallback_model else 1
    trials = ask_all(models, [], ctx.within(ctx.remaining * share))
    if 0 < len(trials) < len(models):
        ctx.degrade(Reason.FEWER_TRIALS, f"only {len(trials)} of {len(models)} trials gave an answer")
    if not trials and variant.fallback_model:
        trials = ask_all([variant.fallback_model], models, ctx)
        if trials:
            ctx.degrade(Reason.SECOND_MODEL, f"{variant.fallback_model} answered in place of {models[0]}")
    if not trials:
        raise ServiceError(f"no trial gave an answer: {'; '.join(dict.fromkeys(errors))}")
    if any(trial.partial for trial in trials):
        ctx.degrade(Reason.PARTIAL_REPLY, "a reply left outcomes out, and they were filled in")
    return trials


def _trial(prompt: RolePrompt, model: str, sample: int, priors: Priors, ctx: Context) -> _Trial:
    """Ask one model once, and read a probability for every outcome from its reply."""
    question, labels = priors.question, priors.question.labels
    reply = _ask(prompt, model, sample, ctx)
    day = question.horizon.date() if question.horizon and len(question.horizons) > 1 else None
    parsed = parse_reply(reply.text, labels, cut_off=not reply.whole, day=day)
    known, repairs = priors.by_position(parsed.probabilities), list(parsed.repairs)
    if not known:
        ctx.accept(reply, parsed.path, repairs, parsed.labels)
        ctx.reject(reply)
        raise ServiceError("the reply held no usable answer")
    if SAME_FOR_EVERY_DATE in repairs:
        ctx.warn(f"{model} was asked about several dates, and gave one answer for all of them")

    belief = _belief(parsed, model, ctx)
    shape = priors.shape.with_belief(belief)
    one_number_will_do = ctx.variant.reply == "p_yes" or priors.is_two_way(shape)
    if parsed.path == "p_yes" and one_number_will_do and len(labels) > 1:
        share = (1 - parsed.probabilities[first_outcome(labels)]) / (len(labels) - 1)
        known = dict.fromkeys(range(len(labels)), share) | known
        repairs.append("spread the rest evenly")
    missing = len(labels) - len(known)
    if missing:
        priced = len(priors.prices.keys() - known.keys())
        repairs.append(f"filled in {missing} left out: {priced} at the price, the others from what remains")
    ctx.accept(reply, parsed.path, repairs, parsed.labels)
    return _Trial(priors.completed(known, shape), parsed.rationale, parsed.confidence, belief, missing > 0)


def _belief(parsed: Parsed, model: str, ctx: Context) -> ShapeKind | None:
    """Return the shape that a reply believes, and warn if it gave probability to outcomes of its own."""
    invented = [repr(decision.written) for decision in parsed.labels if not decision.matched]
    if not invented:
        return parsed.shape
    ctx.warn(f"dropped what {model} gave to outcomes that the event does not have: {', '.join(invented)}")
    # Its one winner may be the outcome that it invented.
    return ShapeKind.AT_MOST if parsed.shape is ShapeKind.ONE_WINS else parsed.shape


def _ask(prompt: RolePrompt, model: str | None, sample: int, ctx: Context) -> Reply:
    """Return a model's reply, even one that was cut off: the numbers often come before the cut."""
    try:
        return ctx.generate(
            prompt.text,
            model=model,
            schema=prompt.schema,
            sample=sample,
            system=prompt.system,
            effort=prompt.effort,
            max_tokens=prompt.answer_tokens,
            role=prompt.role,
        )
    except IncompleteReply as incomplete:
        if incomplete.reply.stop is StopReason.CUT_OFF:
            return incomplete.reply
        raise
