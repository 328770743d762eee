"""Decide whether forecasts B are better than forecasts A, on the questions that both answered."""

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Annotated

from pydantic import AliasChoices, Field

from foresay.domain.errors import FieldError, Notice, WarningCodes, flag, keep_codes, notice
from foresay.domain.forecast import Doubt, Forecast, Status
from foresay.domain.records import without_cycle_collection
from foresay.scoring.bootstrap import bootstrap_interval
from foresay.scoring.changes import MovedQuestion, SplitDifference, largest_changes, split_differences
from foresay.scoring.failures import no_call_share, too_many_fallbacks
from foresay.scoring.figures import counted, percent
from foresay.scoring.forecastbench import BrierIndex, brier_index
from foresay.scoring.graded import RULES_WITH_UNITS, Graded, GradedRow, Rule
from foresay.scoring.intervals import ALPHA, FLOAT_NOISE, Interval, Sample, holm
from foresay.scoring.pairing import Pair, pair_sides

MIN_GAIN = 0.01
MIN_EVENTS_TO_PROMOTE = 10


class Verdict(StrEnum):
    """The conclusion of a comparison: B should replace A, B is worse, or the data cannot tell."""

    PROMOTE = "promote"
    WORSE = "worse"
    INCONCLUSIVE = "inconclusive"


@dataclass(frozen=True, slots=True)
class Comparison:
    """The paired difference in score between sides A and B, with a verdict and its reasons."""

    rule: Rule
    n_events: int
    delta: float | None
    """B's score minus A's. Negative means that B is better. None if they share no scored event."""
    ci: Interval | None
    """The interval that the verdict uses: 95%, or wider where several variants meet one reference."""
    verdict: Verdict
    reasons: tuple[str, ...]
    n_forecasts: int
    score_a: Annotated[float | None, Field(validation_alias=AliasChoices("score_a", "brier_a"))]
    score_b: Annotated[float | None, Field(validation_alias=AliasChoices("score_b", "brier_b"))]
    """Each side's score under `rule`, whichever that is, on the forecasts that both sides made."""
    detectable: float | None
    """The smallest true difference that a sample like this would detect four times in five."""
    min_gain: float
    skill_delta: float | None
    """B's skill against the market minus A's, on the forecasts for which both have a price."""
    complete: bool
    warnings: tuple[Notice, ...]
    no_call_share_a: float | None = None
    no_call_share_b: float | None = None
    """The share of each side's paired forecasts that asked no model."""
    brier_index_a: BrierIndex | None = None
    brier_index_b: BrierIndex | None = None
    doubts_a: dict[Doubt, int] = field(default_factory=dict)
    doubts_b: dict[Doubt, int] = field(default_factory=dict)
    """How many of each side's forecasts have each doubt. Any doubt makes the verdict inconclusive."""
    bootstrap_ci: Interval | None = None
    """The percentile bootstrap over events, if it was asked for. No verdict uses it."""
    splits: dict[str, tuple[SplitDifference, ...]] = field(default_factory=dict)
    """The difference by category, source and horizon. These are exploratory."""
    changes: tuple[MovedQuestion, ...] = ()
    """The questions that moved the difference most, if they were asked for."""
    n_tried_on_test: int | None = None
    """On the test half: how many variants the store has run there."""
    relative: bool = False
    """True if the numbers are in several units, so that each loss is a share of its unit's mean loss."""
    warning_codes: WarningCodes = ()

    def __post_init__(self) -> None:
        keep_codes(self)


@without_cycle_collection()
def compare(
    a: Graded,
    b: Graded,
    *,
    rule: str | None = None,
    min_gain: float = MIN_GAIN,
    complete: bool = True,
    bootstrap: bool = False,
    changes: int = 0,
) -> Comparison:
    """Compare B with A on the forecasts that both made.

    B is promoted when it lowers the score by more than `min_gain` on ten events or more, the 95% interval
    excludes zero, skill against the market does not fall, and neither side has missing forecasts. B
    is worse when the whole interval is above zero. A side with a doubt, or with over 5% fallbacks, allows
    neither verdict. Pass `complete=False` if a run stopped early: B is then never promoted.
    `changes` lists that many of the questions that moved the difference most.
    """
    if not 0 <= min_gain < float("inf"):
        raise FieldError("min_gain", f"must be zero or more, not {min_gain}")
    if changes < 0:
        raise FieldError("changes", f"must be zero or more, not {changes}")
    pair = pair_sides(a, b, rule)
    splits = split_differences([row for row, _ in pair.scored], pair.differences)
    result = replace(_judge(pair, min_gain, complete, ALPHA), splits=splits)
    if changes:
        result = replace(result, changes=largest_changes(pair.scored, pair.differences, changes))
    return replace(result, bootstrap_ci=bootstrap_interval(pair.differences)) if bootstrap else result


def compare_several(
    a: Graded, others: Mapping[str, Graded], *, rule: str | None, unfinished: Container[str] = ()
) -> dict[str, Comparison]:
    """Compare each of several sides with A, as `compare` does, with intervals widened for their number.

    Otherwise chance would often promote one of many equal variants. The `unfinished` are never promoted.
    """
    pairs = {name: pair_sides(a, b, rule, strict=False) for name, b in others.items()}
    alphas = holm({name: pair.differences.p_value for name, pair in pairs.items()})
    return {
        name: _judge(pair, MIN_GAIN, name not in unfinished, alphas[name]) for name, pair in pairs.items()
    }


def _judge(pair: Pair, min_gain: float, complete: bool, alpha: float) -> Comparison:
    a, b, sample = pair.a, pair.b, pair.differences
    problems = _completeness_problems(a, b, complete)
    # A gain is asked for as on the Brier scale, where a poor score is about 1.
    min_gain *= {Rule.METACULUS: 100}.get(
        pair.rule, (pair.score_a or 0) if pair.rule in RULES_WITH_UNITS else 1
    )
    made_a, made_b = _forecasts(pair.rows_a), _forecasts(pair.rows_b)
    failed = [*_failure("A", a, made_a), *_failure("B", b, made_b)]
    doubted = [*_doubts("A", a), *_doubts("B", b)]
    if failed or doubted:
        verdict, reasons = Verdict.INCONCLUSIVE, [*failed, *doubted, *problems]
    else:
        verdict, reasons = _verdict(sample, alpha, min_gain, pair.skill_delta, problems)
    return Comparison(
        rule=pair.rule,
        n_events=sample.n_events,
        delta=sample.mean,
        ci=sample.interval(alpha),
        verdict=verdict,
        reasons=(*reasons, *_interval_notes(sample, alpha)),
        n_forecasts=len(sample.values),
        score_a=pair.score_a,
        score_b=pair.score_b,
        detectable=sample.detectable(alpha),
        min_gain=min_gain,
        skill_delta=pair.skill_delta,
        complete=not (problems or failed),
        warnings=tuple(_warnings(pair)),
        no_call_share_a=no_call_share(made_a),
        no_call_share_b=no_call_share(made_b),
        brier_index_a=brier_index(pair.rows_a),
        brier_index_b=brier_index(pair.rows_b),
        doubts_a=a.doubts,
        doubts_b=b.doubts,
        relative=pair.relative,
    )


def _forecasts(rows: Sequence[GradedRow]) -> list[Forecast]:
    return [row.forecast for row in rows if row.forecast]


def _failure(name: str, side: Graded, paired: Sequence[Forecast]) -> Iterator[str]:
    """Say so if too many of a side's forecasts fell back, overall or among those that are compared."""
    why = too_many_fallbacks(side.forecasts) or too_many_fallbacks(paired)
    if why:
        yield f"{name} is incomplete: {why}."


def _completeness_problems(a: Graded, b: Graded, complete: bool) -> list[str]:
    """List what rules out promotion whatever the scores: missing forecasts, or an unfinished run."""
    problems = [
        f"{name} is incomplete: it lacks {counted(missing, 'forecast')}."
        for name, missing in (("A", a.n_missing), ("B", b.n_missing))
        if missing
    ]
    return problems if complete else [*problems, "A run is incomplete."]


def _verdict(
    sample: Sample, alpha: float, min_gain: float, skill_delta: float | None, problems: list[str]
) -> tuple[Verdict, list[str]]:
    delta, ci = sample.mean, sample.interval(alpha)
    if delta is None or ci is None:
        return Verdict.INCONCLUSIVE, problems
    unchecked = []
    if skill_delta is None:
        unchecked.append("Skill against the market went unchecked: the sides share no prices.")
    if ci[0] > FLOAT_NOISE:
        loss = f"B is worse by {delta:.4f}, and the whole 95% interval is a loss."
        return Verdict.WORSE, [loss, *problems, *unchecked]
    obstacles = []
    if delta >= -FLOAT_NOISE:
        obstacles.append("B shows no gain.")
    elif -delta <= min_gain + FLOAT_NOISE:
        obstacles.append(f"B's gain of {-delta:.4f} is not over the {min_gain:.3g} required.")
    if ci[1] >= -FLOAT_NOISE:
        obstacles.append("The 95% interval includes zero.")
    if skill_delta is not None and skill_delta < -FLOAT_NOISE:
        obstacles.append(f"Skill against the market falls by {-skill_delta:.4f}.")
    if sample.n_events < MIN_EVENTS_TO_PROMOTE:
        obstacles.append(
            f"A promotion needs {MIN_EVENTS_TO_PROMOTE} events, and there are {sample.n_events}."
        )
    if obstacles or problems:
        return Verdict.INCONCLUSIVE, [*obstacles, *problems, *unchecked]
    return Verdict.PROMOTE, [
        f"B gains {-delta:.4f}, over the {min_gain:.3g} required, and the 95% interval excludes zero.",
        *(unchecked or ["Skill against the market does not fall."]),
        "Both sides are complete.",
    ]


def _interval_notes(sample: Sample, alpha: float) -> Iterator[str]:
    if sample.mean is None:
        yield "The two sides share no scored event."
    elif sample.why_no_interval:
        yield sample.why_no_interval
    elif alpha < ALPHA:
        yield (
            "Several variants meet this reference, so the interval is widened by Holm's method to hold its"
            f" 95% for them all. Alone it is a {percent(1 - alpha, 1)} interval."
        )


def _doubts(name: str, side: Graded) -> Iterator[str]:
    for doubt, count in side.doubts.items():
        yield f"{name} has the doubt {doubt} on {counted(count, 'forecast')}, so there is no verdict."


def _warnings(pair: Pair) -> Iterator[Notice]:
    rows_a, rows_b, rule = pair.rows_a, pair.rows_b, pair.rule
    if pair.relative:
        yield notice(
            "mixed_units",
            "The numbers are in different units, so each loss is taken relative to the mean of its unit.",
        )
    if len(pair.a.rows_for(rule)) < len(pair.a.all_rows):
        kind, other = (
            ("numbers and dates", Rule.WIS) if rule not in RULES_WITH_UNITS else ("outcomes", Rule.ARENA)
        )
        yield notice(
            "other_kind",
            f"The rule {rule} leaves out the questions with {kind}. "
            + flag("rule")
            + f" {other} compares those.",
            rule=str(other),
        )
    for name, side, rows in (("A", pair.a, rows_a), ("B", pair.b, rows_b)):
        unpaired = sum(row.forecast is not None for row in side.rows_for(rule)) - len(rows)
        if unpaired:
            yield notice(
                "unpaired",
                f"Left out: {counted(unpaired, 'forecast')} that only {name} made.",
                about=name,
                count=unpaired,
            )
        failed = sum(row.forecast.status is Status.FALLBACK for row in rows if row.forecast)
        if failed:
            yield notice(
                "fallbacks", f"{name} includes {counted(failed, 'fallback')}.", about=name, count=failed
            )
    pairs = list(zip(rows_a, rows_b, strict=True))
    reworded = sum(x.question.title != y.question.title for x, y in pairs if x.question and y.question)
    if reworded:
        yield notice(
            "different_titles",
            f"The sides have different titles for {counted(reworded, 'question')}.",
            count=reworded,
        )
    moved = sum(x.snapshot_at != y.snapshot_at for x, y in pairs if x.snapshot_at and y.snapshot_at)
    if moved:
        yield notice(
            "different_cutoffs",
            f"The sides have different cutoffs for {counted(moved, 'question')}.",
            count=moved,
        )
