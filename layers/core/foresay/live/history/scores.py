"""Scores live forecasts, as they were made, against their results."""

from dataclasses import replace
from datetime import datetime

import numpy as np

from foresay.datasets.catalog import LIVE
from foresay.domain.errors import InputError, notice
from foresay.domain.question import Case, Resolution
from foresay.domain.trace import Origin, Trace
from foresay.live.history.entries import (
    LiveForecast,
    LiveResult,
    Skill,
    SkillPoint,
    VariantSkill,
    live_forecast_of,
)
from foresay.live.history.occasions import LATE, ResolvedOccasions, resolved_occasions, why_unscored
from foresay.live.history.store import LiveHistory
from foresay.scoring.graded import Graded, Rule
from foresay.scoring.grading import grade
from foresay.scoring.report import Entrant
from foresay.scoring.rules import Columns
from foresay.scoring.scores import score

_RECENT_RESULTS, _MAX_POINTS = 10, 24


def live_entrant(history: LiveHistory, variant: str | None = None) -> Entrant:
    """Grade one variant's live forecasts for a report, or all variants together if none is named."""
    return _entrant(_require_occasions(history, None), variant)


def entrants_from(history: LiveHistory, origin: Origin, variant: str | None = None) -> list[Entrant]:
    """Grade the live forecasts from one origin, such as the shadow set, with an entrant per variant."""
    found = _require_occasions(history, origin)
    return [replace(_entrant(found, name), name=name) for name in ([variant] if variant else found.variants)]


def _require_occasions(history: LiveHistory, origin: Origin | None) -> ResolvedOccasions:
    found = resolved_occasions(history, origin)
    if not found.variants:
        raise InputError(
            f"there is no {origin or LIVE} forecast yet; `foresay shadow generate` and then"
            " `foresay shadow forecast` make some",
            field="forecasts",
        )
    return found


def _entrant(found: ResolvedOccasions, variant: str | None) -> Entrant:
    choices = ", ".join(f"{LIVE}:{name}" for name in found.variants)
    if variant and variant not in found.variants:
        raise InputError(f"{LIVE}:{variant}: name one of the variants: {choices}", field="variant")
    parts = [_graded(found, name) for name in ([variant] if variant else found.variants)]
    rows = tuple(row for part in parts for row in part.all_rows)
    graded = Graded(cost_micros=sum(part.cost_micros for part in parts)).with_rows(rows)
    reasons = found.reasons(variant or None)
    warnings = [
        notice("not_scored", f"{count:,} forecasts are not scored: {why}", count=count, why=str(why))
        for why, count in reasons.items()
    ]
    settings = {row.forecast.variant_hash for row in rows if row.forecast}
    if len(parts) > 1:
        warnings.append(
            notice(
                "several_variants",
                f"these are {len(parts)} variants together; to score one, name it: {choices}",
                count=len(parts),
            )
        )
    elif len(settings) > 1:
        warnings.append(
            notice(
                "several_settings",
                f"the variant had {len(settings)} different settings under this one name",
                count=len(settings),
            )
        )
    return Entrant(f"{LIVE}:{variant}" if variant else LIVE, graded, reasons[LATE], warnings=warnings)


def refresh_skill(history: LiveHistory, now: datetime) -> Skill | None:
    """Compute and store each variant's live scores. Returns None if nothing can be scored yet."""
    found = resolved_occasions(history)
    graded = {name: _graded(found, name) for name in found.variants}
    variants = tuple(_skill(name, each) for name, each in graded.items() if each.all_rows)
    skill = Skill(now, variants, _recent_results(found)) if variants else None
    history.set_skill(skill)
    return skill


def result_of(trace: Trace, history: LiveHistory) -> LiveResult | None:
    """Return a live forecast's result and score, or None if it had a cutoff or its question is open."""
    entry = live_forecast_of(trace)
    resolution = history.result_for(entry) if trace.cutoff.live else None
    return _result(entry, resolution) if resolution else None


def _result(entry: LiveForecast, resolution: Resolution) -> LiveResult:
    """Score one live forecast under the arena's rule, or say why it does not count."""
    question, forecast = entry.question, entry.forecast
    winners = resolution.winners if resolution.value is None else (resolution.describe(question.scale),)
    unscored = why_unscored(entry, resolution) or ""
    result = LiveResult(
        forecast.trace_id,
        question.title,
        forecast.variant,
        entry.origin,
        winners,
        resolution.known_at,
        unscored,
        site_scores=resolution.site_scores,
        status=forecast.status,
    )
    if unscored:
        return result
    case = Case(question, snapshot_at=entry.as_of, resolution=resolution)
    graded = grade([forecast], [case], count_missing=False)
    if question.scale:
        return replace(result, wis=score(graded).wis)
    columns = Columns(graded.rows)
    brier, crowd_brier, skill = (
        columns.sample(values(Rule.ARENA), Rule.ARENA).mean
        for values in (columns.losses, columns.crowd_losses, columns.skills)
    )
    return replace(result, brier=brier, crowd_brier=crowd_brier, skill=skill)


def _recent_results(found: ResolvedOccasions) -> tuple[LiveResult, ...]:
    occasions = sorted(found.occasions, key=lambda each: each.resolution.known_at or each.at)
    scored = [(entry, each.resolution) for each in reversed(occasions) for entry in each.entries]
    return tuple(_result(*pair) for pair in scored[:_RECENT_RESULTS])


def _graded(found: ResolvedOccasions, variant: str) -> Graded:
    forecasts, cases, occasion_at = [], [], {}
    for each in found.occasions:
        for entry in each.entries:
            if entry.forecast.variant == variant:
                question = each.with_unique_ids(entry.question)
                forecasts.append(replace(entry.forecast, id=question.id, event_id=question.event_id))
                cases.append(Case(question, snapshot_at=entry.as_of, resolution=each.resolution))
                occasion_at[entry.forecast.trace_id] = each.at
    graded = grade(forecasts, cases, count_missing=False)
    # A comparison pairs rows by their snapshot time.
    rows = (
        replace(row, snapshot_at=occasion_at[row.forecast.trace_id])
        for row in graded.all_rows
        if row.forecast
    )
    return graded.with_rows(rows)


def _skill(variant: str, graded: Graded) -> VariantSkill:
    scores = score(graded)
    return VariantSkill(
        variant=variant,
        n_forecasts=scores.n_forecasts,
        n_events=scores.n_events,
        brier=scores.brier.arena,
        n_priced_events=scores.n_priced_events,
        priced_brier=scores.priced_brier,
        crowd_brier=scores.crowd_brier,
        skill=scores.skill,
        skill_ci=scores.skill_ci,
        n_failed=scores.n_failed,
        doubts=scores.doubts,
        over_time=_skill_over_time(graded),
    )


def _skill_over_time(graded: Graded) -> tuple[SkillPoint, ...]:
    """Return the skill so far at evenly chosen forecasts. The last point covers them all."""
    columns = Columns(graded.rows)
    skills, made_at = columns.skills(Rule.ARENA), np.array([row.snapshot_at for row in graded.rows])
    times = sorted(set(made_at[~np.isnan(skills)]))
    count = min(len(times), _MAX_POINTS)
    points = []
    for step in range(1, count + 1):
        at = times[step * len(times) // count - 1]
        sample = columns.skill_sample(made_at <= at)
        points.append(SkillPoint(at, sample.n_events, sample.mean or 0.0, sample.interval()))
    return tuple(points)
