"""Builds the report on one or more variants, and renders it as one self-contained HTML file.

The console shares its templates and its stylesheet.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cache
from importlib.resources import files

import numpy as np
from jinja2 import BaseLoader, ChoiceLoader, Environment, PackageLoader, PrefixLoader, StrictUndefined

from foresay.domain.cutoff import Policy
from foresay.domain.errors import FieldError, Notice, WarningCodes, keep_codes
from foresay.domain.text import well_formed
from foresay.scoring import figures
from foresay.scoring.breakdown import GradedColumns, Grid, Miss, grid, worst_misses
from foresay.scoring.compare import MIN_GAIN, Comparison, compare, compare_several
from foresay.scoring.failures import forecast_warnings
from foresay.scoring.fan_plot import fan_plot
from foresay.scoring.figures import counted
from foresay.scoring.graded import Graded, Rule
from foresay.scoring.humans import HumanComparison
from foresay.scoring.intervals import Interval
from foresay.scoring.numbers import Fan, fans
from foresay.scoring.returns import Returns
from foresay.scoring.rules import LOG_CLIP, Columns
from foresay.scoring.scores import PriceAge, Scores, price_age, score
from foresay.version import __version__

_SIDES_DRAWN = 4


@dataclass(frozen=True, slots=True)
class Entrant:
    """One named set of graded forecasts to put in a report, such as a variant's or a file's."""

    name: str
    graded: Graded
    n_excluded: int = 0
    n_not_run: int = 0
    warnings: Sequence[Notice] = ()
    policy: Policy | None = None
    policy_group: str = ""
    """A key that is equal for entrants that differ only in their evidence policy."""


@dataclass(frozen=True, slots=True)
class Market:
    """The Brier score of the market's prices, taken as forecasts, on the outcomes that had a price."""

    rule: Rule
    note: str
    brier: float | None = None
    ci: Interval | None = None
    n_forecasts: int = 0
    n_events: int = 0
    price_age: PriceAge | None = None


@dataclass(frozen=True, slots=True)
class Inflation:
    """The gain in Brier score that a variant got only from a looser evidence policy."""

    strict: str
    strict_policy: Policy
    loose: str
    loose_policy: Policy
    rule: Rule
    n_events: int
    strict_brier: float | None
    loose_brier: float | None
    inflation: float | None
    """The strict Brier score minus the loose one. Positive means that hindsight flattered the score."""
    ci: Interval | None


@dataclass(frozen=True, slots=True)
class Report:
    """Everything that the report shows. Its lists are capped, so that it can be stored and sent whole."""

    title: str
    status: str
    created_at: datetime
    rule: Rule
    """The rule used for comparisons: `arena`, unless some variant has only first outcomes."""
    warnings: tuple[Notice, ...]
    variants: dict[str, Scores]
    comparisons: dict[str, Comparison]
    """The comparison of each later variant (B) with the first (A), by the later one's name."""
    market: Market
    hindsight: tuple[Inflation, ...]
    grid: Grid
    misses: tuple[Miss, ...]
    humans: HumanComparison | None = None
    returns: Returns | None = None
    """What trading the forecasts would have earned. Only `score --returns` fills it in."""
    number_comparisons: dict[str, Comparison] = field(default_factory=dict)
    """Where there are labels too: the same comparisons on the numbers and dates, by WIS."""
    fans: tuple[Fan, ...] = ()
    release: str = ""
    """The version of Foresay that scored it. The first release, which knew of no doubts, left it out."""
    warning_codes: WarningCodes = ()

    def __post_init__(self) -> None:
        keep_codes(self)

    @property
    def is_open(self) -> bool:
        """Whether there are forecasts, and none of their questions has resolved."""
        every = self.variants.values()
        return any(scores.n_open for scores in every) and not any(scores.n_forecasts for scores in every)

    @property
    def all_priced(self) -> bool:
        """Whether the market's score and every variant's cover the same outcomes."""
        return all(
            scores.n_forecasts - scores.n_numbers == self.market.n_forecasts and _is_all_priced(scores)
            for scores in self.variants.values()
        )


def build_report(
    title: str,
    entrants: Sequence[Entrant],
    *,
    status: str,
    warnings: Sequence[Notice] = (),
    created_at: datetime,
    humans: HumanComparison | None = None,
) -> Report:
    """Score each entrant, compare each later one with the first, and return the report.

    Nothing is promoted unless `status` is "complete". It becomes "incomplete" if an entrant has too many
    fallbacks, which costs only that entrant its promotion. Entrants must have different names.
    """
    sides = {entrant.name: (entrant.graded, Columns(entrant.graded.rows)) for entrant in entrants}
    if len(sides) < len(entrants):
        raise FieldError("variant", "two variants in one report have the same name")
    rule = Rule.SINGLE_BINARY if any(entrant.graded.first_only for entrant in entrants) else Rule.ARENA
    priced = _most_priced(sides.values(), rule)
    later = {entrant.name: entrant.graded for entrant in entrants[1:]}
    unfinished = {
        each.name for each in entrants if status != "complete" or entrants[0].n_not_run or each.n_not_run
    }
    has_labels, has_numbers = (
        any(side.rows_for(kind) for side, _ in sides.values()) for kind in (rule, Rule.WIS)
    )

    def compared(rule: Rule) -> dict[str, Comparison]:
        return compare_several(entrants[0].graded, later, rule=rule, unfinished=unfinished) if later else {}

    headline = Rule.WIS if has_numbers and not has_labels else rule
    drawn = [each for each in entrants[:_SIDES_DRAWN] if each.graded.numbers]
    variants = {entrant.name: _scores(entrant) for entrant in entrants}
    if status == "complete" and any(scores.incomplete for scores in variants.values()):
        status = "incomplete"
    return Report(
        title=title,
        status=status,
        created_at=created_at,
        rule=rule,
        warnings=tuple(dict.fromkeys(warnings)),
        variants=variants,
        comparisons=compared(headline),
        number_comparisons=compared(Rule.WIS)
        if has_numbers and has_labels and entrants[0].graded.numbers
        else {},
        fans=tuple(fan for each in drawn for fan in fans(each.name, each.graded.numbers)),
        market=_market(priced, rule),
        hindsight=tuple(_inflations(entrants, headline)),
        grid=grid(sides, rule, priced[1] if priced else None),
        misses=worst_misses(sides, rule),
        humans=humans,
        release=__version__,
    )


def compare_entrants(
    a: Entrant,
    b: Entrant,
    *,
    rule: str | None = None,
    min_gain: float = MIN_GAIN,
    bootstrap: bool = False,
    changes: int = 0,
) -> Comparison:
    """Compare B with A, and add each side's own warnings to those of the comparison."""
    complete = not (a.n_not_run or b.n_not_run)
    result = compare(
        a.graded,
        b.graded,
        rule=rule,
        min_gain=min_gain,
        complete=complete,
        bootstrap=bootstrap,
        changes=changes,
    )
    sides_by_warning: dict[Notice, set[str]] = {}
    for name, side in (("A", a), ("B", b)):
        for warning in (*forecast_warnings(side.graded.forecasts), *side.warnings, *side.graded.warnings):
            sides_by_warning.setdefault(warning, set()).add(name)
    own = [warning.about(" and ".join(sorted(names))) for warning, names in sides_by_warning.items()]
    return replace(result, warnings=(*own, *result.warnings))


def _is_all_priced(scores: Scores) -> bool:
    if scores.priced_brier is None or scores.brier.arena is None:
        return True
    return math.isclose(scores.priced_brier, scores.brier.arena, abs_tol=1e-9)


def _scores(entrant: Entrant) -> Scores:
    return score(
        entrant.graded, n_excluded=entrant.n_excluded, n_not_run=entrant.n_not_run, warnings=entrant.warnings
    )


def _n_priced(side: GradedColumns, rule: Rule) -> int:
    return int(np.isfinite(side[1].crowd_losses(rule)).sum())


def _most_priced(sides: Iterable[GradedColumns], rule: Rule) -> GradedColumns | None:
    """Return the side with the most priced forecasts, or None if no side has a price."""
    best = max(sides, key=lambda side: _n_priced(side, rule), default=None)
    return best if best and _n_priced(best, rule) else None


def _market(side: GradedColumns | None, rule: Rule) -> Market:
    if side is None:
        return Market(rule, "There were no market prices, so skill against the market is unknown.")
    graded, columns = side
    sample = columns.sample(columns.crowd_losses(rule), rule)
    coverage = f"{sample.n_events:,} of {counted(len(columns.event_ids), 'event')}"
    return Market(
        rule=rule,
        note=f"The price, on priced outcomes only, in {coverage}.",
        brier=sample.mean,
        ci=columns.loss_interval(sample, rule),
        n_forecasts=_n_priced(side, rule),
        n_events=sample.n_events,
        price_age=price_age(graded.rows),
    )


def _inflations(entrants: Sequence[Entrant], rule: Rule) -> Iterator[Inflation]:
    """Compare each entrant with the one in its policy group that has the strictest evidence policy."""
    groups: dict[str, list[tuple[Policy, Entrant]]] = {}
    for entrant in entrants:
        if entrant.policy_group and entrant.policy:
            groups.setdefault(entrant.policy_group, []).append((entrant.policy, entrant))
    for members in groups.values():
        strictest, strict = min(members, key=lambda member: list(Policy).index(member[0]))
        for policy, loose in members:
            if policy is strictest:
                continue
            pair = compare(strict.graded, loose.graded, rule=rule)
            yield Inflation(
                strict=strict.name,
                strict_policy=strictest,
                loose=loose.name,
                loose_policy=policy,
                rule=rule,
                n_events=pair.n_events,
                strict_brier=pair.score_a,
                loose_brier=pair.score_b,
                inflation=None if pair.delta is None else 0 - pair.delta,
                ci=None if pair.ci is None else (0 - pair.ci[1], 0 - pair.ci[0]),
            )


def environment(*loaders: BaseLoader) -> Environment:
    """Build a Jinja environment that escapes HTML and has the report's filters and templates.

    Templates from `loaders` can import the report's macros, such as those in `scoring/parts.html`.
    """
    scoring_loader = PrefixLoader({"scoring": PackageLoader("foresay.scoring")})
    built = Environment(
        loader=ChoiceLoader([*loaders, scoring_loader]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    built.filters.update({function.__name__: function for function in figures.FILTERS})
    built.globals.update(
        axis=figures.axis, fan_plot=fan_plot, HEAT_EDGES=figures.HEAT_EDGES, LOG_CLIP=LOG_CLIP
    )
    return built


@cache
def stylesheet() -> str:
    """Return the CSS that the report and the console share."""
    return (files("foresay.scoring") / "templates" / "foresay.css").read_text(encoding="utf-8")


def load_templates() -> None:
    """Compile the report's templates now, so that rendering it later is quick."""
    built = _report_environment()
    for name in built.list_templates(["html"]):
        built.get_template(name)


def render_report(report: Report) -> str:
    """Return the report as an HTML page that loads nothing from the network."""
    template = _report_environment().get_template("scoring/report.html")
    return well_formed(template.render(report=report, stylesheet=stylesheet()))


_report_environment = cache(environment)
