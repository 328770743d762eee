"""Compute all the scores for one set of forecasts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Literal

import numpy as np

from foresay.domain.errors import Notice, WarningCodes, keep_codes, notice
from foresay.domain.evidence import Tier, weakest
from foresay.domain.forecast import MICROS_PER_USD, Doubt, Status
from foresay.domain.names import is_binary
from foresay.scoring.breakdown import Bin, Brier, Murphy, Slice, calibration, splits
from foresay.scoring.failures import (
    Failure,
    GateAudit,
    ResultWords,
    failures,
    forecast_warnings,
    gate_audit,
    no_call_share,
    result_words,
    too_many_fallbacks,
)
from foresay.scoring.forecastbench import BrierIndex, brier_index
from foresay.scoring.graded import Graded, GradedRow, Rule
from foresay.scoring.intervals import Interval
from foresay.scoring.numbers import UnitScores, by_unit, coverage, quantile_calibration
from foresay.scoring.rules import LOG_CLIP, Columns


@dataclass(frozen=True, slots=True)
class BrierIntervals:
    """The 95% interval of the Brier score under each rule. `Scores.no_interval` explains a None."""

    arena: Interval | None = None
    single_binary: Interval | None = None
    multiclass: Interval | None = None


@dataclass(frozen=True, slots=True)
class PriceAge:
    """How old the market's prices were when the forecasts were made. An old price is easier to beat."""

    median_hours: float
    max_hours: float


@dataclass(frozen=True, slots=True)
class Scores:
    """The counts, Brier scores, skill and calibration of one set of forecasts.

    The Brier score is the mean of (probability - result)², so lower is better. A figure is None when there is
    nothing to compute it from.
    """

    n_forecasts: int
    n_events: int
    n_failed: int
    n_missing: int
    n_excluded: int
    n_not_run: int
    brier: Brier
    crowd_brier: float | None
    """The market's Brier score on the priced outcomes. None when there are no prices."""
    skill: float | None
    """The market's Brier score minus ours, on the priced outcomes. Positive means that we beat it."""
    skill_ci: Interval | None
    ece: float | None
    """The expected calibration error. Zero is perfect."""
    cost_usd: float | None
    evidence: Tier | Literal["unknown"] | None
    """The weakest tier of evidence that any forecast used. Outside calls leave it and the cost unknown."""
    warnings: tuple[Notice, ...]
    n_degraded: int
    rule: Rule
    """The headline rule: `arena`, or `single_binary` where only first outcomes are known."""
    brier_ci: BrierIntervals
    n_priced_events: int
    skill_score: float | None
    """skill / crowd_brier: the share of the market's error that was removed."""
    price_age: PriceAge | None
    ece_first_outcome: float | None
    murphy: Murphy | None
    reliability: tuple[Bin, ...]
    """The reliability diagram. It and `murphy` cover every outcome under `arena`, else the first only."""
    splits: dict[str, tuple[Slice, ...]]
    result_words: ResultWords | None
    audit: GateAudit | None
    incomplete: str = ""
    """Why these scores are no result: over 5% of the forecasts fell back. Empty if they did not."""
    failures: tuple[Failure, ...] = ()
    n_contaminated: int = 0
    no_call_share: float | None = None
    """The share of the forecasts that asked no model."""
    log_score: float | None = None
    log_score_ci: Interval | None = None
    log_clip: float = LOG_CLIP
    rps: float | None = None
    """The ranked probability score of the `n_ordered` forecasts whose outcomes have an order."""
    rps_ci: Interval | None = None
    n_ordered: int = 0
    brier_index: BrierIndex | None = None
    doubts: dict[Doubt, int] = field(default_factory=dict)
    """How many forecasts have each reason not to be believed."""
    no_interval: str = ""
    """Why the headline score has no interval, and what would be enough. Empty if it has one."""
    n_numbers: int = 0
    """How many of `n_forecasts` are of a number or a date."""
    wis: float | None = None
    wis_ci: Interval | None = None
    crps: float | None = None
    crps_ci: Interval | None = None
    """These four are None where the numbers are in several units. `by_unit` then has them."""
    coverage: dict[str, float] | None = None
    """How often the central 50% and 90% intervals held the result."""
    by_unit: tuple[UnitScores, ...] = ()
    quantile_calibration: tuple[Bin, ...] = ()
    metaculus_baseline: float | None = None
    """Metaculus's baseline score, on the questions with one winner or both bounds. Higher is better."""
    reliability_first_outcome: tuple[Bin, ...] = ()
    """The reliability diagram of Yes alone, where every question is Yes or No. There a bias shows."""
    bias: float | None = None
    """In those questions, the mean probability of Yes minus how often it happened."""
    n_open: int = 0
    """Forecasts of questions that have not resolved, which `n_forecasts` leaves out."""
    warning_codes: WarningCodes = ()

    def __post_init__(self) -> None:
        keep_codes(self)

    @property
    def priced_brier(self) -> float | None:
        """Return the Brier score on the priced outcomes alone, to set beside the market's."""
        return None if self.crowd_brier is None or self.skill is None else self.crowd_brier - self.skill


def score(
    graded: Graded, *, n_excluded: int = 0, n_not_run: int = 0, warnings: Sequence[Notice] = ()
) -> Scores:
    """Compute the scores of graded forecasts.

    `n_excluded`, `n_not_run` and `warnings` describe the run. They are reported, and change no score.
    """
    columns = Columns(graded.rows)
    forecasts = graded.forecasts
    samples = {rule: columns.sample(columns.losses(rule), rule) for rule in graded.brier_rules}
    log, ranked = (columns.sample(columns.losses(rule), rule) for rule in (Rule.LOG, Rule.RPS))
    means = {rule.value: sample.mean for rule, sample in samples.items()}
    cis = {rule.value: columns.loss_interval(sample, rule) for rule, sample in samples.items()}
    skills = None if graded.first_only else columns.skill_sample()
    skill = skills.mean if skills else None
    priced = skill is not None
    crowd = columns.sample(columns.crowd_losses(Rule.ARENA), Rule.ARENA).mean if priced else None
    fit, doubts = calibration(columns.p, columns.y), graded.doubts
    observed = Doubt.OUTSIDE_CALLS not in doubts
    numbers = Columns(graded.numbers)
    units = tuple(by_unit(graded.numbers)) if graded.numbers else ()
    only = units[0] if len(units) == 1 else UnitScores("", 0, None, None, None, None, None)
    baselines = np.concatenate([side.losses(Rule.METACULUS) for side in (columns, numbers)])
    baselines = baselines[~np.isnan(baselines)]
    of_first = calibration(columns.p_first, columns.y_first)
    errors = columns.sample(columns.p_first - columns.y_first, Rule.SINGLE_BINARY)
    is_yes_no = graded.first_only or all(map(is_binary, {row.labels for row in graded.rows}))
    return Scores(
        n_forecasts=len(graded.all_rows),
        n_events=len({*columns.event_ids, *numbers.event_ids}),
        n_failed=sum(forecast.status is Status.FALLBACK for forecast in forecasts),
        n_missing=graded.n_missing,
        n_excluded=n_excluded,
        n_not_run=n_not_run,
        brier=Brier(**means),
        crowd_brier=crowd,
        skill=skill,
        skill_ci=skills.interval() if skills and priced else None,
        ece=None if graded.first_only else fit.ece,
        cost_usd=graded.cost_micros / MICROS_PER_USD if observed else None,
        evidence=weakest({forecast.tier for forecast in forecasts}) if observed else "unknown",
        warnings=tuple(
            dict.fromkeys(
                [
                    *forecast_warnings(forecasts),
                    *warnings,
                    *graded.warnings,
                    *_skipped(graded),
                    *_of_units(units),
                ]
            )
        ),
        n_open=graded.n_open,
        n_degraded=sum(forecast.status is Status.DEGRADED for forecast in forecasts),
        rule=graded.rule,
        brier_ci=BrierIntervals(**cis),
        n_priced_events=skills.n_events if skills else 0,
        skill_score=skill / crowd if skill is not None and crowd else None,
        price_age=price_age(graded.rows) if priced else None,
        ece_first_outcome=of_first.ece,
        murphy=fit.murphy,
        reliability=fit.bins,
        splits=splits(graded, columns),
        result_words=result_words(forecasts),
        audit=gate_audit(forecasts),
        incomplete=too_many_fallbacks(forecasts),
        failures=failures(forecasts),
        n_contaminated=sum(forecast.contaminated for forecast in forecasts),
        no_call_share=no_call_share(forecasts),
        log_score=log.mean,
        log_score_ci=columns.loss_interval(log, Rule.LOG),
        rps=ranked.mean,
        rps_ci=columns.loss_interval(ranked, Rule.RPS),
        n_ordered=int(ranked.weights.sum()),
        brier_index=brier_index(graded.rows),
        doubts=doubts,
        no_interval=samples[graded.rule].why_no_interval if graded.rows or not units else "",
        n_numbers=len(graded.numbers),
        wis=only.wis,
        wis_ci=only.wis_ci,
        crps=only.crps,
        crps_ci=only.crps_ci,
        coverage=coverage(numbers) if units else None,
        by_unit=units,
        quantile_calibration=quantile_calibration(numbers) if units else (),
        metaculus_baseline=-float(baselines.mean()) if len(baselines) else None,
        reliability_first_outcome=of_first.bins if is_yes_no else (),
        bias=errors.mean if is_yes_no else None,
    )


def price_age(rows: Sequence[GradedRow]) -> PriceAge | None:
    """Return the median and the greatest age of the rows' prices, or None if no age is known."""
    hours = [row.price_age_s / 3600 for row in rows if row.price_age_s is not None]
    return PriceAge(median(hours), max(hours)) if hours else None


def _skipped(graded: Graded) -> Iterator[Notice]:
    missing = [row for row in graded.rows if row.forecast is None]
    if missing:
        prior = "1/n" if missing[0].question else "0.5"
        yield notice(
            "not_forecast",
            f"Resolved questions with no forecast, scored as {prior}: {len(missing):,}.",
            count=len(missing),
        )
    unscored = sum(row.quantiles is None for row in graded.numbers)
    if unscored:
        yield notice(
            "numbers_unscored",
            f"Numbers that failed or were not forecast, and have no bounds to make a prior from:"
            f" {unscored:,}."
            " They have no score, and a comparison counts them against this side.",
            count=unscored,
        )


def _of_units(units: Sequence[UnitScores]) -> Iterator[Notice]:
    if len(units) > 1:
        yield notice(
            "mixed_units",
            "The numbers are in different units, so a plain mean of WIS or CRPS would mean nothing."
            " They are scored by unit, and compared by a relative score. For a hub, --where target=NAME"
            " chooses one.",
        )
    elif units and not units[0].unit and units[0].n_forecasts > 1:
        yield notice(
            "no_unit",
            "The numbers state no unit. Their mean WIS and CRPS mean something only if they share one.",
        )
