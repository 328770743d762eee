"""Pairs two sides' forecasts of the same questions, and measures their difference under one rule."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from foresay.domain.errors import FieldError, flag
from foresay.domain.text import clip
from foresay.scoring.graded import RULES_WITH_UNITS, Graded, GradedRow, Rule
from foresay.scoring.grading import SnapshotIndex
from foresay.scoring.intervals import Floats, Sample
from foresay.scoring.rules import Columns

_NEEDS = dict.fromkeys(RULES_WITH_UNITS, "numbers or dates") | {
    Rule.RPS: "ordered outcomes, such as ranges or a ladder",
    Rule.METACULUS: "outcomes with one winner, or both bounds",
}


@dataclass(frozen=True, slots=True)
class Pair:
    """Two sides, measured on the rows that both forecast."""

    a: Graded
    b: Graded
    rows_a: list[GradedRow]
    rows_b: list[GradedRow]
    rule: Rule
    differences: Sample
    score_a: float | None
    score_b: float | None
    skill_delta: float | None
    scored: list[tuple[GradedRow, GradedRow]]
    """The rows that the rule applies to, in the order of `differences`."""
    relative: bool = False
    """True if each loss was divided by the mean loss of its unit, since the units differ."""


def pair_sides(a: Graded, b: Graded, asked: str | None, *, strict: bool = True) -> Pair:
    """Measure two sides on the rows that both forecast, under the rule asked for, or else their own.

    With `strict`, a rule that fits none of their questions is refused.
    """
    first_only = a.first_only or b.first_only
    only_numbers = bool(a.numbers or b.numbers) and not (a.rows and b.rows)
    rule = _choose_rule(asked or (Rule.WIS if only_numbers else None), first_only and not only_numbers)
    rows_a, rows_b = _paired_rows(a.rows_for(rule), b.rows_for(rule))
    if first_only and rule is Rule.LOG:
        rows_a, rows_b = _first_outcomes(rows_a), _first_outcomes(rows_b)
    left, right = Columns(rows_a), Columns(rows_b)
    losses_a, losses_b = left.losses(rule), right.losses(rule)
    relative = rule in RULES_WITH_UNITS and len({row.unit for row in rows_a}) > 1
    if rule in RULES_WITH_UNITS:
        losses_a, losses_b = _in_units(losses_a, losses_b, [row.unit for row in rows_a], relative)
    shared = ~np.isnan(losses_b - losses_a)
    if (
        rule in _NEEDS
        and asked
        and strict
        and a.all_rows
        and b.all_rows
        and not shared.any()
        and (rows_a or not a.rows_for(rule))
    ):
        raise FieldError("rule", f"{rule} needs {_NEEDS[rule]}, and no shared question has them")
    score_a, score_b = (left.sample(losses, rule, shared).mean for losses in (losses_a, losses_b))
    skill_rule = Rule.SINGLE_BINARY if first_only else Rule.ARENA
    skills = None if any(row.truth for row in rows_a) else right.skills(skill_rule) - left.skills(skill_rule)
    skill_delta = None if skills is None else left.sample(skills, skill_rule).mean
    scored = list(compress(zip(rows_a, rows_b, strict=True), shared))
    differences = right.minus(left, rule, losses_b - losses_a)
    return Pair(a, b, rows_a, rows_b, rule, differences, score_a, score_b, skill_delta, scored, relative)


def _in_units(a: Floats, b: Floats, units: Sequence[str], relative: bool) -> tuple[Floats, Floats]:
    """Return two sides' losses, failures charged for. If `relative`, they are shares of the unit's mean.

    A failure is charged the worst loss of its unit, or twice the other side's, so that failing never helps.
    """
    both = np.array([a, b])
    numbers = np.unique(np.array(units, dtype=str), return_inverse=True)[1]
    worst = np.zeros(len(units))
    np.fmax.at(worst, numbers, np.fmax(a, b))
    both = np.where(np.isnan(both), np.maximum(worst[numbers], 2 * both[::-1]), both)
    if relative:
        means = both.mean(axis=0)
        scored = ~np.isnan(means)
        sizes = np.bincount(numbers, np.where(scored, means, 0)) / np.maximum(np.bincount(numbers, scored), 1)
        both = both / np.where(sizes > 0, sizes, 1)[numbers]
    return both[0], both[1]


def _choose_rule(asked: str | None, first_only: bool) -> Rule:
    if asked is None:
        return Rule.SINGLE_BINARY if first_only else Rule.ARENA
    if asked not in list(Rule):
        raise FieldError("rule", f"{asked!r} is not one of {', '.join(Rule)}")
    if first_only and asked not in (Rule.SINGLE_BINARY, Rule.LOG):
        raise FieldError(
            "rule",
            f"{asked} needs every outcome's probability and result, but a side has only p_yes "
            "or is scored against an actuals file; use single_binary or log",
        )
    return Rule(asked)


def _paired_rows(a: Sequence[GradedRow], b: Sequence[GradedRow]) -> tuple[list[GradedRow], list[GradedRow]]:
    """Return the rows that both sides forecast, as two lists in the same order."""
    left, right = (SnapshotIndex((row.id, row) for row in side).by_id for side in (a, b))
    rows_a, rows_b = [], []
    for question_id, snapshots_a in left.items():
        snapshots_b = right.get(question_id, {})
        # A question that each side asked once is paired whatever its cutoffs, so cutoffs can be compared.
        asked_once = len(snapshots_a) == len(snapshots_b) == 1
        for at, row in snapshots_a.items():
            other = next(iter(snapshots_b.values())) if asked_once else snapshots_b.get(at)
            if other and other.forecast and row.forecast:
                _require_same_question(row, other)
                rows_a.append(row)
                rows_b.append(_in_order_of(row, other))
    return rows_a, rows_b


def _in_order_of(a: GradedRow, b: GradedRow) -> GradedRow:
    """Return row B with its outcomes in A's order, since two datasets may list them differently."""
    if a.question is b.question or len(a.happened) < 2 or len(b.happened) < 2 or a.labels == b.labels:
        return b
    order = [b.labels.index(label) for label in a.labels]
    probabilities = tuple(b.probabilities[at] for at in order)
    return replace(
        b,
        question=a.question,
        probabilities=probabilities,
        happened=tuple(b.happened[at] for at in order),
        prices=tuple(b.prices[at] for at in order),
        p_first=probabilities[0] if order[0] else b.p_first,
    )


def _require_same_question(a: GradedRow, b: GradedRow) -> None:
    """Refuse two rows that share an id but have different outcomes or results.

    Ids alone prove nothing: two unrelated tables may both have a question 1.
    """
    if (
        not a.question
        or not b.question
        or (a.question is b.question and (a.happened, a.truth) == (b.happened, b.truth))
    ):
        return
    results_a = dict(zip(a.labels, a.happened, strict=False))
    results_b = dict(zip(b.labels, b.happened, strict=False))
    if set(a.question.labels) != set(b.question.labels) or (a.truth and b.truth and a.unit != b.unit):
        differing = "outcomes" if a.happened else "units"
    elif (a.truth and b.truth and a.truth.value != b.truth.value) or any(
        results_b.get(label, result) != result for label, result in results_a.items()
    ):
        differing = "results"
    else:
        return
    raise FieldError(
        "id",
        f"the sides have different {differing} for {clip(a.id, 120)!r}; if they did forecast the same"
        " questions, score both " + flag("against") + " one dataset",
    )


def _first_outcomes(rows: Sequence[GradedRow]) -> list[GradedRow]:
    return [
        replace(row, probabilities=(row.p_first,), happened=row.happened[:1], prices=row.prices[:1])
        for row in rows
    ]
