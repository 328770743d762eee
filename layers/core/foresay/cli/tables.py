"""Print scores and comparisons in the terminal."""

from typing import TYPE_CHECKING

from foresay.cli.common import print_out, print_table

if TYPE_CHECKING:
    from foresay.scoring.compare import Comparison
    from foresay.scoring.report import Report
    from foresay.scoring.scores import Scores


def figure(value: float | None, sign: str = "") -> str:
    """Format a score to four decimal places, or a dash for None. `sign="+"` always shows the sign."""
    return "-" if value is None else f"{value:{sign}.4f}"


def with_interval(value: float | None, ci: tuple[float, float] | None) -> str:
    """Format a value with its interval, such as "+0.0120 [-0.0030, +0.0270]"."""
    return figure(value, "+") + (f" [{figure(ci[0], '+')}, {figure(ci[1], '+')}]" if ci else "")


def print_report(report: "Report") -> None:
    """Print a report's scores, counts and comparisons."""
    print_table(
        ("variant", "events", "arena Brier", "single_binary", "multiclass", "skill [95%]", "ECE"),
        [
            (name, s.n_events, *map(figure, (s.brier.arena, s.brier.single_binary, s.brier.multiclass)))
            + (with_interval(s.skill, s.skill_ci), figure(s.ece))
            for name, s in report.variants.items()
        ],
    )
    print_out("")
    print_table(
        ("variant", "scored", "failed", "missing", "excluded", "not run", "evidence", "cost"),
        [
            (name, s.n_forecasts, s.n_failed, s.n_missing, s.n_excluded, s.n_not_run)
            + (s.evidence, f"${s.cost_usd:.2f}")
            for name, s in report.variants.items()
        ],
    )
    market = report.market
    scored = "" if market.brier is None else f"{market.rule} Brier {figure(market.brier)}. "
    print_out(f"\nThe market: {scored}{market.note}")
    for name, comparison in report.comparisons.items():
        print_out(f"{name} against {next(iter(report.variants))}: {verdict_line(comparison)}")
    for each in report.hindsight:
        print_out(
            f"{each.loose_policy} evidence flattered the {each.rule} Brier by"
            f" {with_interval(each.inflation, each.ci)}"
        )
    humans = report.humans
    if humans:
        print_out(
            f"Against the median of {humans.n_humans} people on {humans.n_events} events: {humans.rule} Brier"
            f" {with_interval(humans.delta, humans.ci)}; rank {humans.rank} of {humans.rank_of}"
        )


def print_details(scores: "Scores") -> None:
    """Print one variant's skill score, Murphy decomposition and signs of leakage."""
    if scores.skill_score is not None:
        age = f"; median price age {scores.price_age.median_hours:,.1f} h" if scores.price_age else ""
        print_out(f"Skill score {figure(scores.skill_score, '+')}{age}")
    murphy, words = scores.murphy, scores.result_words
    if murphy:
        print_out(
            f"Murphy: reliability {figure(murphy.reliability)}, resolution {figure(murphy.resolution)},"
            f" uncertainty {figure(murphy.uncertainty)}"
        )
    if words:
        print_out(
            f"Evidence URLs with a result word, a crude sign of leakage: {words.n_flagged} of {words.n_urls}"
        )
    print_out("--report FILE.html adds the reliability diagram and the splits.")


def verdict_line(comparison: "Comparison") -> str:
    """Summarise a comparison in one line: its verdict, the change in Brier score and the events."""
    change = with_interval(comparison.delta, comparison.ci)
    return f"{comparison.verdict}; {comparison.rule} Brier {change} on {comparison.n_events:,} events"
