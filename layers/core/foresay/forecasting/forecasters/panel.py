"""`panel`: research the question, ask a model several times, and pool its answers.

Every built-in variant that asks a model in one pass is this forecaster with other settings.
"""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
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
from foresay.forecasting.forecasters.baseline import from_priors
from foresay.forecasting.pacing import Pace, pace
from foresay.forecasting.parse import SAME_FOR_EVERY_DATE, Parsed, parse_reply
from foresay.forecasting.planning import QUERY_LIMITS, planning_prompt, read_queries
from foresay.forecasting.pooling import pool
from foresay.forecasting.priors import Priors
from foresay.forecasting.prompt import RolePrompt, forecast_prompt
from foresay.forecasting.sampling import price_decides, rounds, settled
from foresay.research.queries import dated_query, title_query

# Shares of the time left.
_PLANNER_SHARE = 0.65
_FIRST_MODEL_SHARE = 0.65
_WRAP_UP_S = 0.25
_QUERY_TOKENS = 80
# A vendor can read a cached prompt only once the first reply has begun.
_HEAD_START_S = 4
_FAILURES = {"planner": Reason.PLANNER_FAILED, "critic": Reason.CRITIC_FAILED}


@dataclass(frozen=True, slots=True)
class _Trial:
    """One model's answer, with a probability for every outcome."""

    values: list[float]
    every_horizon: list[float]
    """Its probabilities for all the dates that it was asked about, one after another."""
    rationale: str
    confidence: float | None
    shape: ShapeKind | None
    partial: bool


def forecast(question: Question, ctx: Context) -> Prediction:
    """Gather sources, run the variant's trials on them, and pool the trials that answer in time."""
    # Every horizon then asks in the same words, and the journal pays once.
    question, variant = question.across_horizons(), ctx.variant
    # Asking for the price waits for its lookup, which can otherwise run beside the research.
    may_skip = variant.adaptive or variant.price_weight == 1
    if may_skip and price_decides(variant, question.labels, ctx.price):
        answer = from_priors(Priors.of(question, ctx.figures))
        return replace(
            answer, rationale=f"{answer.rationale} A model would not change it, so none was asked."
        )

    timing = pace(question, ctx)
    sources = _gather_sources(question, timing.research_s, ctx)
    priors = Priors.of(question, ctx.figures)
    prompt, evidence = _prompt_that_fits(sources, priors, timing, ctx)
    trials = _run_trials(prompt, priors, timing, ctx)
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


def _gather_sources(question: Question, seconds: float, ctx: Context) -> list[Evidence]:
    """Return the best supplied sources, then the pages and series that are found in `seconds`."""
    sources = [] if ctx.variant.search == "none" else list(ctx.best(ctx.evidence))
    hurried = ctx.within(seconds)
    jobs = [partial(_research, question, hurried)] if ctx.searches else []
    if ctx.variant.search != "none":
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
    gaps = _propose_queries("critic", question, sources, ctx) if ctx.variant.critic else []
    new = [query for query in gaps if query not in (title, *planned)]
    return ctx.search(*new, add_to=sources) if new else sources


def _propose_queries(role: str, question: Question, sources: Sequence[Evidence], ctx: Context) -> list[str]:
    """Ask the planner or the critic what to search for. Neither sees a probability."""
    prompt, model = planning_prompt(role, question, sources, ctx), ctx.variant.research_model
    needs_s = ctx.seconds_for(_QUERY_TOKENS, model, prompt.effort)
    if needs_s > ctx.remaining * _PLANNER_SHARE:
        ctx.warn(f"the {role} was skipped, since {model} needs {needs_s:.0f} s that the deadline lacks")
        return []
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


def _prompt_that_fits(
    sources: list[Evidence], priors: Priors, timing: Pace, ctx: Context
) -> tuple[RolePrompt, list[Evidence]]:
    """Return the trials' prompt and its evidence, less the weakest sources if they do not fit."""
    question, variant = priors.question, ctx.variant
    figures = [item for item in priors.figures if variant.base_rate or item.kind is EvidenceKind.PRICE]
    models = set(variant.trial_models(len(question.labels)))
    for kept in range(len(sources), -1, -1):
        evidence = [*sources[:kept], *figures]
        prompt = forecast_prompt(question, evidence, priors.shape, ctx, timing.length)
        whole = f"{prompt.system}{prompt.text}{prompt.schema}"
        if all(ctx.fits(whole, model, prompt.answer_tokens) for model in models):
            break
    if kept < len(sources):
        ctx.warn(
            f"dropped the {len(sources) - kept} weakest of {len(sources)} sources to fit the model's context"
        )
    return prompt, evidence


def _run_trials(prompt: RolePrompt, priors: Priors, timing: Pace, ctx: Context) -> list[_Trial]:
    """Draw trials in rounds, until more would not help. If none answers, ask the variant's second model."""
    variant, labels = ctx.variant, priors.question.labels
    models = variant.trial_models(len(labels))
    price = list(priors.prices.values()) if len(priors.prices) == len(labels) else None
    first_choice = ctx.within(ctx.remaining * (_FIRST_MODEL_SHARE if variant.fallback_model else 1))
    outcomes: list[_Trial | Exception] = []
    trials: list[_Trial] = []
    for count in rounds(variant, priced=price is not None):
        if trials and first_choice.remaining < timing.reply_s:
            ctx.warn("there was no time for the further trials that `adaptive` would have drawn")
            break
        wanted = range(len(outcomes), len(models) // variant.trials * count)
        outcomes += _draw(prompt, models, wanted, priors, timing, first_choice)
        trials = [outcome for outcome in outcomes if isinstance(outcome, _Trial)]
        # After a failure the rule cannot be followed, and a resume that repairs it starts from here.
        if len(trials) < len(outcomes) or settled([trial.every_horizon for trial in trials], price):
            break
    if 0 < len(trials) < len(outcomes):
        ctx.degrade(Reason.FEWER_TRIALS, f"only {len(trials)} of {len(outcomes)} trials gave an answer")
    if not trials and variant.fallback_model:
        outcomes += _draw(prompt, [*models, variant.fallback_model], [len(models)], priors, timing, ctx)
        trials = [outcome for outcome in outcomes if isinstance(outcome, _Trial)]
        if trials:
            ctx.degrade(Reason.SECOND_MODEL, f"{variant.fallback_model} answered in place of {models[0]}")
    if not trials:
        raise ServiceError(f"no trial gave an answer: {'; '.join(dict.fromkeys(map(str, outcomes)))}")
    if any(trial.partial for trial in trials):
        ctx.degrade(Reason.PARTIAL_REPLY, "a reply left outcomes out, and they were filled in")
    return trials


def _draw(
    prompt: RolePrompt,
    models: Sequence[str],
    wanted: Sequence[int],
    priors: Priors,
    timing: Pace,
    ctx: Context,
) -> list[_Trial | Exception]:
    """Run the trials at these positions in `models` together, and return each one's answer or failure.

    Where time allows, a model's first trial gets a head start, and the others read its prompt from the cache.
    """
    has_time = ctx.remaining > 2 * timing.reply_s + _HEAD_START_S
    repeated = {model for model in models if models.count(model) > 1}
    cached = {model for model in repeated if has_time and ctx.caches(prompt.system + prompt.text, model)}
    first_ended = {model: threading.Event() for model in models}

    def run(at: int) -> _Trial:
        # Numbered for each model, so that variants with more or fewer trials share their draws.
        model, sample = models[at], models[:at].count(models[at])
        if model in cached and sample and models.index(model) in wanted:
            first_ended[model].wait(_HEAD_START_S)
        try:
            return _trial(replace(prompt, cache=model in cached), model, sample, priors, ctx)
        finally:
            first_ended[model].set()

    with ctx.stage("trials"):
        outcomes = ctx.gather(*(partial(run, at) for at in wanted))
    for outcome in outcomes:
        if isinstance(outcome, Exception) and not isinstance(outcome, ServiceError | FatalError):
            raise outcome
    return outcomes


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
    values = priors.completed(known, shape)
    every_horizon = _at_every_horizon(reply, priors) if day and ctx.variant.adaptive else values
    return _Trial(values, every_horizon, parsed.rationale, parsed.confidence, belief, missing > 0)


def _at_every_horizon(reply: Reply, priors: Priors) -> list[float]:
    """Return a reply's probabilities for all of a question's dates, so that each date draws alike."""
    question, values = priors.question, []
    for horizon in question.horizons:
        parsed = parse_reply(reply.text, question.labels, cut_off=not reply.whole, day=horizon.date())
        values += priors.completed(priors.by_position(parsed.probabilities), priors.shape)
    return values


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
            cache=prompt.cache,
        )
    except IncompleteReply as incomplete:
        if incomplete.reply.stop is StopReason.CUT_OFF:
            return incomplete.reply
        raise
