"""Decides how many trials a forecast needs. With `adaptive`, it stops when more would not help."""

from collections.abc import Mapping, Sequence

from foresay.forecasters.panel.settings import PanelSettings
from foresay.toolkit import Priors

EXTREME_PRICE = 0.02
CLOSE_ENOUGH = 0.05
# A gap of exactly 0.05 between two-digit numbers must count as close, whatever the floats make of it.
_ROUNDING = 1e-9
# How often `adaptive` draws again in 637 published sets of trials, by five models, beside an open price.
_SECOND_BESIDE_A_PRICE, _THIRD_BESIDE_A_PRICE, _THIRD_WITHOUT_A_PRICE = 0.27, 0.14, 0.2


def price_decides(variant: PanelSettings, labels: Sequence[str], price: Mapping[str, float]) -> bool:
    """Return whether these prices are so extreme that `adaptive` asks no model."""
    all_extreme = all(p < EXTREME_PRICE or p > 1 - EXTREME_PRICE for p in price.values())
    return variant.adaptive and 0 < len(price) == len(labels) and all_extreme


def trial_counts(variant: PanelSettings, *, priced: bool) -> list[int]:
    """Return how many trials have been drawn after each draw, such as [1, 2, 3].

    One trial is enough only if there is a price for it to agree with.
    """
    early = [count for count in ([1, 2] if priced else [2]) if variant.adaptive and count < variant.trials]
    return [*early, variant.trials]


def settled(answers: Sequence[Sequence[float]], price: Sequence[float] | None) -> bool:
    """Return whether the answers so far agree with each other, or a lone answer with the price.

    Each answer lists every outcome at every horizon, and the largest gap decides.
    """
    if len(answers) == 1 and price:
        answers = [answers[0], list(price) * (len(answers[0]) // len(price))]
    gaps = (max(column) - min(column) for column in zip(*answers, strict=True))
    return len(answers) > 1 and max(gaps) <= CLOSE_ENOUGH + _ROUNDING


def chance_of_trial(position: int, priors: Priors, variant: PanelSettings) -> float:
    """Return how likely it is that a trial is drawn, for estimates.

    The largest gap decides, so each separate probability in an answer is one more chance to disagree.
    """
    question = priors.question
    trial = position // len(variant.models_for(len(question.labels)))
    priced = bool(priors.prices) and len(priors.prices) == len(question.labels)
    again = [_SECOND_BESIDE_A_PRICE, _THIRD_BESIDE_A_PRICE] if priced else [_THIRD_WITHOUT_A_PRICE]
    by_count = zip(trial_counts(variant, priced=priced), [1.0, *again], strict=False)
    chance = next((chance for drawn, chance in by_count if trial < drawn), 0.0)
    return 1 - (1 - chance) ** (max(1, len(question.labels) - 1) * max(1, len(question.horizons)))
