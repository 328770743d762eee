"""Print scores and comparisons in the terminal."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from foresay.cli.common import print_err, print_out, print_table
from foresay.domain.forecast import Doubt, Status, explain_doubts

if TYPE_CHECKING:
    from foresay.scoring.compare import Comparison
    from foresay.scoring.forecastbench import BrierIndex
    from foresay.scoring.report import Report
    from foresay.scoring.returns import Returns
    from foresay.scoring.scores import Scores


def figure(value: float | None, sign: str = "") -> str:
    """Format a score to four decimal places, or a dash for None. `sign="+"` always shows the sign."""
    return "-" if value is None else f"{value:{sign}.4f}"


def with_interval(value: float | None, ci: tuple[float, float] | None, sign: str = "+") -> str:
    """Format a value with its interval, such as "+0.0120 [-0.0030, +0.0270]"."""
    return figure(value, sign) + (f" [{figure(ci[0], sign)}, {figure(ci[1], sign)}]" if ci else "")


def print_doubts(sides: Mapping[str, Mapping[Doubt, int]]) -> None:
    """Print the doubts of some sides and what would remove each, or nothing if they have none."""
    lines = explain_doubts(sides)
    if lines:
        print_out("\n- ".join(["Doubts, which rule out a verdict:", *lines]) + "\n")


def warn_of_doubts(sides: Mapping[str, Mapping[Doubt, int]]) -> None:
    """Print the same to stderr, for when stdout holds JSON."""
    for line in explain_doubts(sides):
        print_err(f"doubt: {line}")


def print_report(report: "Report") -> None:
    """Print a report's doubts, scores, counts and comparisons."""
    print_doubts({name: scores.doubts for name, scores in report.variants.items()})
    with_labels = {
        name: s for name, s in report.variants.items() if s.n_forecasts > s.n_numbers or not s.n_numbers
    }
    if with_labels:
        _print_label_scores(with_labels)
    if any(scores.n_numbers for scores in report.variants.values()):
        _print_number_scores(report.variants)
    print_table(
        ("variant", "scored", "failed", "degraded", "missing", "excluded", "not run", "evidence", "cost"),
        [
            (name, s.n_forecasts, s.n_failed, s.n_degraded, s.n_missing, s.n_excluded, s.n_not_run)
            + (s.evidence, "unknown" if s.cost_usd is None else f"${s.cost_usd:.2f}")
            for name, s in report.variants.items()
        ],
    )
    print_out("")
    if len({scores.n_forecasts for scores in report.variants.values()}) > 1:
        print_out("These scores cover different forecasts. The comparisons below use only those in common.")
    for name, scores in report.variants.items():
        for line in _remarks(scores):
            print_out(f"{name}: {line}")
    _print_indices({name: scores.brier_index for name, scores in report.variants.items()})
    market = report.market
    scored = "" if market.brier is None else f"{market.rule} Brier {figure(market.brier)}. "
    if with_labels:
        print_out(f"The market: {scored}{market.note}")
    for name, comparison in (*report.comparisons.items(), *report.number_comparisons.items()):
        print_out(f"{name} against {next(iter(report.variants))}: {verdict_line(comparison)}")
    for each in report.hindsight:
        print_out(
            f"{each.loose_policy} evidence flattered the {each.rule.label} by"
            f" {with_interval(each.inflation, each.ci)}"
        )
    humans = report.humans
    if humans:
        print_out(
            f"Against the median of {humans.n_humans} people on {humans.n_events} events: {humans.rule} Brier"
            f" {with_interval(humans.delta, humans.ci)}; rank {humans.rank} of {humans.rank_of}"
        )


def _print_label_scores(variants: "Mapping[str, Scores]") -> None:
    print_table(
        ("variant", "events", "arena Brier", "single_binary", "multiclass", "log", "skill [95%]", "ECE"),
        [
            (f"{name} (incomplete)" if s.incomplete else name, s.n_events)
            + tuple(map(figure, (s.brier.arena, s.brier.single_binary, s.brier.multiclass, s.log_score)))
            + (with_interval(s.skill, s.skill_ci), figure(s.ece if s.bias is None else s.ece_first_outcome))
            for name, s in variants.items()
        ],
    )
    print_out("")


def _print_number_scores(variants: "Mapping[str, Scores]") -> None:
    print_table(
        ("variant", "unit", "forecasts", "WIS [95%]", "CRPS", "50% covers", "90% covers"),
        [
            (
                name,
                unit.unit or "-",
                unit.n_forecasts,
                with_interval(unit.wis, unit.wis_ci, ""),
                figure(unit.crps),
            )
            + tuple(figure((unit.coverage or {}).get(width)) for width in ("50", "90"))
            for name, scores in variants.items()
            for unit in scores.by_unit
        ],
    )
    print_out("")


def print_details(scores: "Scores") -> None:
    """Print one variant's skill score, Murphy decomposition and signs of leakage."""
    if scores.skill_score is not None:
        age = f"; median price age {scores.price_age.median_hours:,.1f} h" if scores.price_age else ""
        print_out(f"Skill score {figure(scores.skill_score, '+')}{age}")
    if scores.log_score is not None:
        print_out(f"The log score is in natural logs, with probabilities clipped at {scores.log_clip:g}")
    if scores.metaculus_baseline is not None:
        print_out(f"Metaculus baseline score {scores.metaculus_baseline:+.2f}, where higher is better")
    if scores.bias is not None:
        print_out(f"Bias {figure(scores.bias, '+')}: the mean probability of Yes, less how often it happened")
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


def print_returns(returns: "Returns") -> None:
    """Print what trading the forecasts would have earned, and what was not traded."""
    print_out("")
    dollars = (f"{usd:,.2f}" for usd in (returns.staked_usd, returns.fees_usd, returns.profit_usd))
    counts = (returns.trades, returns.n_events, returns.won, returns.refunded)
    print_table(
        ("trades", "events", "won", "refunded", "staked $", "fees $", "profit $", "return [95%]"),
        [(*counts, *dollars, with_interval(returns.roi, returns.roi_ci))],
    )
    if returns.not_traded:
        print_out("Not traded: " + ", ".join(f"{count:,} {why}" for why, count in returns.not_traded.items()))
    print_out(returns.note)


def print_comparison(a: str, b: str, result: "Comparison") -> None:
    """Print both sides' doubts and scores, the verdict and its reasons."""
    print_doubts({"A": result.doubts_a, "B": result.doubts_b})
    sides = (
        ("A", a, result.score_a, result.no_call_share_a),
        ("B", b, result.score_b, result.no_call_share_b),
    )
    for letter, name, value, share in sides:
        calls = "" if share is None else f"  ({share:.1%} made no model call)"
        print_out(f"{letter} {figure(value)}  {name}{calls}")
    _print_indices({"A": result.brier_index_a, "B": result.brier_index_b})
    print_out("\n".join(["", verdict_line(result), *result.reasons]))
    print_out(f"The smallest difference it could detect: {figure(result.detectable)}")
    if result.bootstrap_ci:
        print_out(f"The percentile bootstrap: {with_interval(result.delta, result.bootstrap_ci)}")


def verdict_line(comparison: "Comparison") -> str:
    """Summarise a comparison in one line: its verdict, the change in score and the events."""
    change = with_interval(comparison.delta, comparison.ci)
    return (
        f"{comparison.verdict}; {'relative ' * comparison.relative}{comparison.rule.label} {change} on"
        f" {comparison.n_events:,} events"
    )


def _remarks(scores: "Scores") -> Iterator[str]:
    """Yield the lines about one variant that only some runs need."""
    if scores.incomplete:
        yield f"incomplete, since {scores.incomplete}"
    for failure in scores.failures:
        if failure.status is Status.DEGRADED:
            yield f"degraded: {failure}"
    parts = scores.splits.get("price", ())
    if parts:
        each = [f"{figure(getattr(p.brier, scores.rule))} on {p.n_forecasts:,} {p.name}" for p in parts]
        yield f"{scores.rule.label} {' and '.join(each)} forecasts"
    if scores.rps is not None:
        yield f"ranked probability score {figure(scores.rps)} on {scores.n_ordered:,} ordered forecasts"
    # Of a variant that never calls a model, the share says nothing.
    if scores.no_call_share and (scores.no_call_share < 1 or scores.cost_usd):
        yield f"{scores.no_call_share:.1%} of forecasts made no model call"


def _print_indices(indices: "Mapping[str, BrierIndex | None]") -> None:
    known = {name: index for name, index in indices.items() if index}
    for name, index in known.items():
        parts = {"markets": index.markets, "series": index.series, "overall": index.overall}
        shown = ", ".join(f"{part} {value:.1f}" for part, value in parts.items() if value is not None)
        print_out(f"{name}: raw Brier Index: {shown}")
    if known:
        print_out(next(iter(known.values())).note)


def print_changes(result: "Comparison") -> None:
    """Print where a comparison's difference comes from: its splits, and the questions that moved it most."""
    parts = [(name, part) for name, split in result.splits.items() for part in split]
    if parts:
        print_out("\nSplits. They are exploratory: among so many, chance alone makes some differ.")
        rows = [(name, part.name, part.n_events, with_interval(part.delta, part.ci)) for name, part in parts]
        print_table(("split", "part", "events", "B - A"), rows)
    for change in result.changes:
        print_out(f"\n{change.contribution:+.4f}  {change.title or change.id}")
        print_out(f"  happened: {', '.join(change.result) or 'none of the outcomes'}")
        for side, given, trace in (("A", change.a, change.trace_id_a), ("B", change.b, change.trace_id_b)):
            ranked = sorted(given.items(), key=lambda item: (item[0] in change.result, item[1]), reverse=True)
            numbers = ", ".join(
                f"{label} {p}" if isinstance(p, str) else f"{label} {p:.4g}" for label, p in ranked[:4]
            )
            print_out(f"  {side}: {numbers}{f'  (trace {trace})' if trace else ''}")
