"""Break the scores down by category, by number of outcomes, by confidence and by having a price."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from foresay.domain.text import clip
from foresay.scoring.calibration import Bin, Murphy, calibration
from foresay.scoring.columns import Columns, Mask
from foresay.scoring.graded import Graded, GradedRow, Rule
from foresay.scoring.intervals import Floats, Interval

MAX_CATEGORIES = 15
_OUTCOME_COUNTS = {"1 or 2": 0.0, "3 to 5": 3.0, "6 to 20": 6.0, "over 20": 21.0}
_CONFIDENCES = {"under 60%": 0.0, "60% to 80%": 0.6, "80% to 95%": 0.8, "95% and over": 0.95}


@dataclass(frozen=True, slots=True)
class Brier:
    """The Brier score under each rule. Lower is better, and None means that the rule cannot be applied."""

    arena: float | None = None
    single_binary: float | None = None
    multiclass: float | None = None


@dataclass(frozen=True, slots=True)
class Slice:
    """The scores of one group of forecasts, such as those in the category Sports."""

    name: str
    n_forecasts: int
    n_events: int
    brier: Brier
    ci: Interval | None
    """The 95% interval of the Brier score, under the headline rule (`Scores.rule`)."""
    crowd_brier: float | None
    skill: float | None
    ece: float | None
    murphy: Murphy | None
    reliability: tuple[Bin, ...]
    ece_first_outcome: float | None = None


def splits(graded: Graded, columns: Columns) -> dict[str, tuple[Slice, ...]]:
    """Return the slices of each split, by the split's name. Empty slices and splits are left out."""
    rows = graded.rows
    rules = graded.brier_rules
    losses = {rule: columns.losses(rule) for rule in rules}
    crowd, skills = columns.crowd_losses(Rule.ARENA), columns.skills(Rule.ARENA)

    def score_slice(name: str, chosen: Mask) -> Slice:
        samples = {rule: columns.sample(losses[rule], rule, chosen) for rule in rules}
        outcomes = chosen[columns.row]
        fit = calibration(columns.p[outcomes], columns.y[outcomes])
        return Slice(
            name=name,
            n_forecasts=int(chosen.sum()),
            n_events=samples[graded.rule].n_events,
            brier=Brier(**{rule.value: sample.mean for rule, sample in samples.items()}),
            ci=columns.loss_interval(samples[graded.rule], graded.rule),
            crowd_brier=None if graded.first_only else columns.sample(crowd, Rule.ARENA, chosen).mean,
            skill=None if graded.first_only else columns.sample(skills, Rule.ARENA, chosen).mean,
            ece=None if graded.first_only else fit.ece,
            murphy=fit.murphy,
            reliability=fit.bins,
            ece_first_outcome=calibration(columns.p_first[chosen], columns.y_first[chosen]).ece,
        )

    counts = [len(row.question.labels) if row.question else None for row in rows]
    stated = [row.forecast.confidence if row.forecast else None for row in rows]
    groups = {
        "price": _priced_and_not(~np.isnan(crowd)),
        "category": _categories(rows),
        "outcome_count": _bands(np.array(counts, dtype=float), _OUTCOME_COUNTS),
        "confidence": _bands(np.array([_confidence(row) for row in rows], dtype=float), _CONFIDENCES),
        "stated_confidence": _bands(np.array(stated, dtype=float), _CONFIDENCES),
    }
    parts = {
        split: [score_slice(name, mask) for name, mask in masks if mask.any()]
        for split, masks in groups.items()
    }
    return {split: tuple(slices) for split, slices in parts.items() if slices}


def _priced_and_not(priced: Mask) -> Iterator[tuple[str, Mask]]:
    """Yield the forecasts that had a price and those that had none, if there are some of each."""
    if priced.any() and not priced.all():
        yield "priced", priced
        yield "unpriced", ~priced


def _confidence(row: GradedRow) -> float:
    """Return the highest probability in a forecast. A single probability p counts as max(p, 1 - p)."""
    top = max(row.probabilities)
    return top if len(row.probabilities) > 1 else max(top, 1 - top)


def _bands(values: Floats, floors: dict[str, float]) -> Iterator[tuple[str, Mask]]:
    """Yield each band's name, and a mask of the values from its floor up to the next band's."""
    values = np.round(values, 9)
    ceilings = [*list(floors.values())[1:], np.inf]
    for (name, floor), ceiling in zip(floors.items(), ceilings, strict=True):
        yield name, (values >= floor) & (values < ceiling)


def _categories(rows: Sequence[GradedRow]) -> Iterator[tuple[str, Mask]]:
    """Yield a name and a mask for each of the commonest categories, then one for the rest."""
    names = [row.question.category if row.question else "" for row in rows]
    commonest = [name for name, _ in Counter(filter(None, names)).most_common(MAX_CATEGORIES)]
    numbers = {name: number for number, name in enumerate(commonest)}
    numbered = np.array([numbers.get(name, -1) for name in names])
    for name, number in numbers.items():
        yield clip(name, 60), numbered == number
    if numbers:
        yield "(the rest)", numbered == -1
