"""One trial: asking a model for a forecast, and reading a probability for every outcome from its reply."""

from collections.abc import Sequence
from dataclasses import dataclass

from foresay import Context, Distribution, Evidence, IncompleteReply, Reply, ServiceError
from foresay.forecasters.panel.pacing import Pace
from foresay.forecasters.panel.parse import SAME_FOR_EVERY_DATE, Parsed, parse_reply
from foresay.forecasters.panel.prompt import RolePrompt, forecast_prompt
from foresay.forecasters.panel.quantiles import read_quantiles
from foresay.forecasters.panel.settings import PanelSettings, prompt_settings
from foresay.toolkit import (
    RULES_OUT_EVERYTHING,
    EvidenceKind,
    Priors,
    Reason,
    ShapeKind,
    StopReason,
    rules_out_everything,
)


@dataclass(frozen=True, slots=True)
class Trial:
    """One model's answer: a probability for every outcome, or else a distribution."""

    values: list[float]
    every_horizon: list[float]
    """Its probabilities for all the dates that it was asked about, one after another."""
    rationale: str
    confidence: float | None
    shape: ShapeKind | None
    partial: bool
    distribution: Distribution | None = None


def prompt_that_fits(
    sources: list[Evidence], priors: Priors, timing: Pace, ctx: Context
) -> tuple[RolePrompt, list[Evidence]]:
    """Return the trials' prompt and its evidence, less the weakest sources if they do not fit."""
    question, variant = priors.question, prompt_settings(ctx)
    shown = (EvidenceKind.PRICE, EvidenceKind.SERIES)
    figures = [
        item for item in priors.figures if (variant.base_rate or item.kind in shown) and item not in sources
    ]
    models = set(variant.models_for(len(question.labels)))
    for kept in range(len(sources), -1, -1):
        evidence = [*sources[:kept], *figures]
        prompt = forecast_prompt(question, evidence, priors.shape, ctx, timing.length)
        whole = f"{prompt.system}{prompt.text}{prompt.schema}"
        if all(ctx.fits(whole, model, prompt.answer_tokens) for model in models):
            break
    if kept < len(sources):
        ctx.warn(
            f"dropped the {len(sources) - kept} weakest of {len(sources)} sources to fit the model's context",
            "context_full",
        )
    return prompt, evidence


def run_trial(prompt: RolePrompt, model: str, sample: int, priors: Priors, ctx: Context) -> Trial:
    """Ask one model once. A reply with no forecast in it raises `ServiceError`."""
    reply = ask(prompt, model, sample, ctx)
    trial = read_trial(reply.text, reply, model, priors, ctx)
    if not trial:
        why = "the reply held no usable answer" if reply.whole else str(IncompleteReply(reply))
        ctx.reject(reply, why)
        raise ServiceError(why)
    return trial


def read_trial(text: str, reply: Reply, model: str, priors: Priors, ctx: Context) -> Trial | None:
    """Read the forecast in `text`, which is all or part of a reply, and record in the trace how it was read.

    It returns None if the text holds no forecast.
    """
    question, labels = priors.question, priors.question.labels
    if question.scale:
        stated = read_quantiles(text, priors)
        ctx.accept(reply, "quantiles", stated.repairs)
        if not stated.distribution:
            return None
        return Trial([], [], stated.rationale, stated.confidence, None, False, stated.distribution)
    day = question.horizon.date() if question.horizon and len(question.horizons) > 1 else None
    parsed = parse_reply(text, labels, cut_off=not reply.whole, day=day)
    known, repairs = priors.by_position(parsed.probabilities), list(parsed.repairs)
    if not known:
        ctx.accept(reply, parsed.path, repairs, parsed.labels)
        return None
    if SAME_FOR_EVERY_DATE in repairs:
        ctx.warn(
            f"{model} was asked about several dates, and gave one answer for all of them",
            "one_answer_for_all",
        )

    belief = _belief(parsed, model, ctx)
    shape = priors.shape.with_belief(belief)
    one_will_do = parsed.path == prompt_settings(ctx).reply == "p_yes" or shape.is_two_way(len(labels))
    if one_will_do and len(known) == 1 < len(labels) and (reply.whole or parsed.path == "p_yes"):
        share = (1 - sum(known.values())) / (len(labels) - 1)
        known = dict.fromkeys(range(len(labels)), share) | known
        repairs.append("spread the rest evenly")
    missing = len(labels) - len(known)
    if missing:
        priced = 0 if one_will_do else len(priors.prices.keys() - known.keys())
        repairs.append(f"filled in {missing} left out: {priced} at the price, the others from what remains")
    values = priors.completed(known, shape)
    if rules_out_everything(values, shape):
        ctx.accept(reply, parsed.path, [*repairs, RULES_OUT_EVERYTHING], parsed.labels)
        return None
    ctx.accept(reply, parsed.path, repairs, parsed.labels)
    # Only `adaptive` compares the other dates, and reading each of them parses the reply again.
    is_adaptive = isinstance(ctx.variant, PanelSettings) and ctx.variant.adaptive
    every_horizon = _at_every_horizon(text, reply, priors) if day and is_adaptive else values
    return Trial(values, every_horizon, parsed.rationale, parsed.confidence, belief, missing > 0)


def comparable(trials: Sequence[Trial]) -> list[list[float]]:
    """Return the probabilities by which trials are compared. For a number, they are of a few thresholds."""
    beliefs = [trial.distribution for trial in trials if trial.distribution]
    thresholds = [belief.ppf(level) for belief in beliefs for level in (0.1, 0.5, 0.9)]
    return [list(map(belief.cdf, thresholds)) for belief in beliefs] or [
        trial.every_horizon for trial in trials
    ]


def degrade_if_partial(trials: Sequence[Trial], ctx: Context) -> None:
    """Mark the forecast as degraded if one of the trials that it rests on left outcomes out."""
    if any(trial.partial for trial in trials):
        ctx.degrade(Reason.PARTIAL_REPLY, "a reply left outcomes out, and they were filled in")


def _at_every_horizon(text: str, reply: Reply, priors: Priors) -> list[float]:
    """Return a reply's probabilities for all of a question's dates, so that each date draws alike."""
    question, values = priors.question, []
    for horizon in question.horizons:
        parsed = parse_reply(text, question.labels, cut_off=not reply.whole, day=horizon.date())
        values += priors.completed(priors.by_position(parsed.probabilities), priors.shape)
    return values


def _belief(parsed: Parsed, model: str, ctx: Context) -> ShapeKind | None:
    """Return the shape that a reply believes, and warn if it gave probability to outcomes of its own."""
    invented = [repr(decision.written) for decision in parsed.labels if not decision.matched]
    if not invented:
        return parsed.shape
    ctx.warn(
        f"dropped what {model} gave to outcomes that the event does not have: {', '.join(invented)}",
        "invented_outcomes",
    )
    # Its one winner may be the outcome that it invented.
    return ShapeKind.AT_MOST if parsed.shape is ShapeKind.ONE_WINS else parsed.shape


def ask(prompt: RolePrompt, model: str | None, sample: int, ctx: Context) -> Reply:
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
            enforce_enums=prompt.role != "trial",
            stand_in=prompt.stand_in,
        )
    except IncompleteReply as incomplete:
        if incomplete.reply.stop is StopReason.CUT_OFF:
            return incomplete.reply
        raise
