"""Combines several trials into one forecast."""

from collections.abc import Callable, Sequence
from statistics import fmean, median

from foresay.toolkit import expit, logit


def pool(trials: Sequence[Sequence[float]], how: str) -> list[float]:
    """Combine the trials' probabilities for each outcome by their `mean`, `median` or mean `logit`."""
    averages: dict[str, Callable[[Sequence[float]], float]] = {
        "mean": fmean,
        "median": median,
        "logit": _logit_mean,
    }
    average = averages[how]
    return [column[0] if len(set(column)) == 1 else average(column) for column in zip(*trials, strict=True)]


def _logit_mean(probabilities: Sequence[float]) -> float:
    return expit(fmean(map(logit, probabilities)))
