"""Asking the models in parallel, and pooling whatever comes back in time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from foresay.domain.errors import FatalError
from foresay.domain.evidence import Evidence
from foresay.domain.forecast import Reason
from foresay.domain.shape import ShapeKind
from foresay.domain.trace import ModelCall
from foresay.forecasting.coherence import fill_missing
from foresay.forecasting.parse import parse_reply
from foresay.forecasting.pooling import pool
from foresay.forecasting.priors import Priors
from foresay.forecasting.prompt import forecast_prompt
from foresay.research.context import Context
from foresay.runtime.deadline import Deadline
from foresay.runtime.threads import spawn

# With a second model named, the first may not use up all the time.
_FIRST_MODEL_SHARE = 0.65


@dataclass(frozen=True, slots=True)
class Prediction:
    values: list[float]
    rationale: str
    confidence: float | None = None
    partial: bool = False


def run_trials(
    work: Context, evidence: Sequence[Evidence], anchors: Priors, deadline: Deadline
) -> Prediction | None:
    variant, prompt = work.variant, forecast_prompt(work, evidence, anchors.shape)

    def trial(model: str, repeat: int, deadline: Deadline) -> Prediction | None:
        def read(call: ModelCall) -> tuple[ModelCall, Prediction | None]:
            return _read(call, anchors, only_first=variant.reply == "p_yes")

        return work.ask(model, prompt, read, deadline, effort=variant.effort, repeat=repeat)

    def ask_all(models: Sequence[str], deadline: Deadline) -> list[Prediction]:
        with work.stage("trials"):
            futures = [spawn(trial, model, repeat, deadline) for repeat, model in enumerate(models)]
            deadline.wait(*futures)
        opinions = []
        for future in filter(lambda future: future.done(), futures):
            try:
                opinions.append(future.result())
            except FatalError as halt:
                work.degrade_or_raise(halt)
        return [opinion for opinion in opinions if opinion]

    models = variant.trial_models(len(work.question.labels))
    share = _FIRST_MODEL_SHARE if variant.fallback_model else 1
    opinions = ask_all(models, deadline.within(deadline.remaining * share))
    if opinions and len(opinions) < len(models):
        work.degrade(Reason.FEWER_TRIALS, f"only {len(opinions)} of {len(models)} trials gave an answer")
    if not opinions and variant.fallback_model and (opinions := ask_all([variant.fallback_model], deadline)):
        work.degrade(Reason.SECOND_MODEL, f"{variant.fallback_model} answered in place of {models[0]}")
    if any(opinion.partial for opinion in opinions):
        work.degrade(Reason.PARTIAL_REPLY, "a reply left outcomes out, and they were filled in")
    return _pooled(opinions, variant.pool) if opinions else None


def _read(call: ModelCall, anchors: Priors, *, only_first: bool) -> tuple[ModelCall, Prediction | None]:
    labels, shape = anchors.question.labels, anchors.shape
    cut_off = call.stop_reason in ("max_tokens", "length")
    parsed = parse_reply(call.reply or "", labels, cut_off=cut_off)
    call = replace(call, parse_path=parsed.path, repairs=parsed.repairs, labels=parsed.labels)
    if not (known := anchors.by_position(parsed.probabilities)):
        return call, None
    two_way = len(labels) == 2 and shape.kind is ShapeKind.ONE_WINS
    if parsed.path == "p_yes" and (only_first or two_way) and len(labels) > 1:
        known = dict.fromkeys(range(len(labels)), (1 - known[0]) / (len(labels) - 1)) | {0: known[0]}
        call = replace(call, repairs=(*call.repairs, "spread the rest evenly"))
    if missing := len(labels) - len(known):
        priced = {at: price for at, price in anchors.prices.items() if at not in known}
        repair = f"filled in {missing} left out: {len(priced)} at the price, the others from what remains"
        call, known = replace(call, repairs=(*call.repairs, repair)), known | priced
    values = fill_missing(known, anchors.expected(), shape)
    return call, Prediction(values, parsed.rationale, parsed.confidence, partial=missing > 0)


def _pooled(opinions: Sequence[Prediction], how: str) -> Prediction:
    values = pool([opinion.values for opinion in opinions], how)

    def distance(opinion: Prediction) -> tuple[bool, float]:
        return not opinion.rationale, sum((a - b) ** 2 for a, b in zip(opinion.values, values, strict=True))

    confidences = [opinion.confidence for opinion in opinions if opinion.confidence is not None]
    return Prediction(
        values, min(opinions, key=distance).rationale, fmean(confidences) if confidences else None
    )
