"""`panel`: research the question, ask a model several times, and pool its answers.

Every built-in variant that asks a model in one pass is this forecaster with other settings.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from statistics import fmean

from foresay import Context, Distribution, Prediction, Question, ServiceError, StandIn, takes
from foresay.forecasters.panel.gathering import gather_sources
from foresay.forecasters.panel.pacing import Pace, pace
from foresay.forecasters.panel.planning import search_as_planned
from foresay.forecasters.panel.pooling import pool
from foresay.forecasters.panel.prompt import RolePrompt
from foresay.forecasters.panel.quantiles import stand_in_quantiles
from foresay.forecasters.panel.sampling import chance_of_trial, price_decides, settled, trial_counts
from foresay.forecasters.panel.settings import PanelSettings, panel_settings
from foresay.forecasters.panel.settings import PromptSettings as PromptSettings
from foresay.forecasters.panel.settings import prompt_settings as prompt_settings
from foresay.forecasters.panel.trials import (
    Trial,
    comparable,
    degrade_if_partial,
    prompt_that_fits,
    run_trial,
)
from foresay.toolkit import HEAD_START_S, FatalError, Priors, Reason, shared_belief

# The share of the time left that the first model gets, where there is a second.
_FIRST_MODEL_SHARE = 0.65


@takes(PanelSettings)
def forecast(question: Question, ctx: Context) -> Prediction:
    """Gather sources, run the variant's trials on them, and pool the trials that answer in time."""
    # Every horizon then asks in the same words, and the journal pays once.
    question, variant = question.across_horizons(), panel_settings(ctx)
    # Asking for the price waits for its lookup, which can otherwise run beside the research.
    if variant.adaptive and price_decides(variant, question.labels, ctx.price):
        return Priors.of(question, ctx.figures).in_place_of_a_model()

    timing = pace(question, ctx)
    sources = gather_sources(question, timing.research_s, ctx, search_as_planned)
    priors = Priors.of(question, ctx.figures)
    prompt, evidence = prompt_that_fits(sources, priors, timing, ctx)
    trials = _run_trials(prompt, priors, timing, ctx)
    values = pool([trial.values for trial in trials], variant.pool)
    beliefs = [trial.distribution for trial in trials if trial.distribution]
    pooled = Distribution.pooled(beliefs) if beliefs else None

    def distance(trial: Trial) -> tuple[bool, float]:
        if pooled and trial.distribution:
            return not trial.rationale, abs(trial.distribution.ppf(0.5) - pooled.ppf(0.5))
        return not trial.rationale, sum((a - b) ** 2 for a, b in zip(trial.values, values, strict=True))

    confidences = [trial.confidence for trial in trials if trial.confidence is not None]
    return Prediction(
        pooled or dict(zip(question.labels, values, strict=True)),
        min(trials, key=distance).rationale or "The model gave no rationale.",
        fmean(confidences) if confidences else None,
        shared_belief(trial.shape for trial in trials),
        evidence=evidence,
    )


def _run_trials(prompt: RolePrompt, priors: Priors, timing: Pace, ctx: Context) -> list[Trial]:
    """Draw trials a few at a time, until more would not help. If none answers, ask the second model."""
    variant, labels = panel_settings(ctx), priors.question.labels
    models = variant.models_for(len(labels)) * variant.trials
    price = list(priors.prices.values()) if len(priors.prices) == len(labels) > 0 else None
    first_choice = ctx.within(ctx.remaining * (_FIRST_MODEL_SHARE if variant.fallback_model else 1))
    outcomes: list[Trial | Exception] = []
    trials: list[Trial] = []
    for count in trial_counts(variant, priced=price is not None):
        if trials and first_choice.remaining < timing.reply_s:
            ctx.warn(
                "there was no time for the further trials that `adaptive` would have drawn", "step_skipped"
            )
            break
        wanted = range(len(outcomes), len(models) // variant.trials * count)
        outcomes += _draw(prompt, models, wanted, priors, timing, first_choice)
        trials = [outcome for outcome in outcomes if isinstance(outcome, Trial)]
        # After a failure the rule cannot be followed, and a resume that repairs it starts from here.
        if len(trials) < len(outcomes) or settled(comparable(trials), price):
            break
    if 0 < len(trials) < len(outcomes):
        ctx.degrade(Reason.FEWER_TRIALS, f"only {len(trials)} of {len(outcomes)} trials gave an answer")
    if not trials and variant.fallback_model:
        outcomes += _draw(prompt, [*models, variant.fallback_model], [len(models)], priors, timing, ctx)
        trials = [outcome for outcome in outcomes if isinstance(outcome, Trial)]
        if trials:
            ctx.degrade(Reason.SECOND_MODEL, f"{variant.fallback_model} answered in place of {models[0]}")
    if not trials:
        raise ServiceError(f"no trial gave an answer: {'; '.join(dict.fromkeys(map(str, outcomes)))}")
    degrade_if_partial(trials, ctx)
    return trials


def _draw(
    prompt: RolePrompt,
    models: Sequence[str],
    wanted: Sequence[int],
    priors: Priors,
    timing: Pace,
    ctx: Context,
) -> list[Trial | Exception]:
    """Run the trials at these positions in `models` together, and return each one's answer or failure.

    Where time allows, a model's trials share the vendor's cache of their prompt.
    """
    has_time = ctx.remaining > 2 * timing.reply_s + HEAD_START_S
    repeated = {model for model in models if models.count(model) > 1}
    cached = {model for model in repeated if has_time and ctx.caches(prompt.system + prompt.text, model)}

    def run(at: int) -> Trial:
        # Numbered for each model, so that variants with more or fewer trials share their draws.
        model, sample = models[at], models[:at].count(models[at])
        stand_in = StandIn(
            _stand_in_answer(at, priors), chance=chance_of_trial(at, priors, panel_settings(ctx)), share=1
        )
        return run_trial(
            replace(prompt, cache=model in cached, stand_in=stand_in), model, sample, priors, ctx
        )

    with ctx.stage("trials"):
        outcomes = ctx.gather(*(partial(run, at) for at in wanted))
    for outcome in outcomes:
        if isinstance(outcome, Exception) and not isinstance(outcome, ServiceError | FatalError):
            raise outcome
    return outcomes


def _stand_in_answer(trial: int, priors: Priors) -> str:
    """Return a trial's reply in a dry run. The trials disagree, so that each one that may be drawn is."""
    if priors.question.scale:
        return stand_in_quantiles(priors, trial)
    return f'{{"probabilities": [{{"n": 1, "p": {0.01 if trial % 2 else 0.99}}}]}}'
