"""Decides how many trials a forecast needs. With `adaptive`, it stops when more would not help."""

from collections.abc import Mapping, Sequence

from foresay.domain.variant import Variant

EXTREME_PRICE = 0.02
CLOSE_ENOUGH = 0.05
# A gap of exactly 0.05 between two-digit numbers must count as close, whatever the floats make of it.
_ROUNDING = 1e-9


def price_replaces_answer(variant: Variant, labels: Sequence[str], price: Mapping[str, float]) -> bool:
    """Return whether calibration would put these prices in place of whatever the forecaster answers."""
    return variant.price_weight == 1 and len(price) == len(labels)


def price_decides(variant: Variant, labels: Sequence[str], price: Mapping[str, float]) -> bool:
    """Return whether these prices are so extreme that `adaptive` asks no model."""
    all_extreme = all(p < EXTREME_PRICE or p > 1 - EXTREME_PRICE for p in price.values())
    return variant.adaptive and len(price) == len(labels) and all_extreme


def rounds(variant: Variant, *, priced: bool) -> list[int]:
    """Return how many trials have been drawn after each round, such as [1, 2, 3].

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
