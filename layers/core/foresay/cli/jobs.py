"""Check keys and print job reports for the commands that answer a venue."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from foresay.cli.common import print_err, print_json, print_out, print_table, warn
from foresay.domain.errors import KeyRejected, warnings_as_json

if TYPE_CHECKING:
    from foresay.domain.variant import Variant
    from foresay.live.job_report import JobItem, JobReport
    from foresay.wiring import App

Workers = Annotated[int, typer.Option(min=1, max=64, help="Forecasts at once.")]


def require_keys(app: "App", variants: "list[Variant]") -> None:
    """Refuse variants whose models lack a key, since every forecast would be a fallback."""
    for variant in variants:
        app.models.require_keys(variant)


def make_passes(
    make_pass: "Callable[[], JobReport]", interval: float | None, app: "App", if_empty: str, as_json: bool
) -> None:
    """Make one pass, or one every `interval` seconds until stopped, and print the last report."""
    from foresay.live.job_report import INTERRUPTED

    while True:
        report = make_pass()
        # Keep polling after a spent quota, which resets by itself. A rejected key does not.
        fatal = report.alarm and report.alarm.code in (KeyRejected.code, INTERRUPTED)
        if interval is None or (report.ended and fatal):
            break
        if as_json:
            print_err(f"{report.status}: {report.counts}")
        elif report.items:
            print_items(report, if_empty)
        print_problems(report)
        try:
            app.clock.sleep(interval)
        except KeyboardInterrupt:
            break
    print_result(report, if_empty, as_json)


def print_items(report: "JobReport", if_empty: str) -> None:
    """Print a job's items and their counts, or the message `if_empty` when it has none."""
    shown = [item for item in report.items if item.state != "open"]
    if shown:
        rows = [(item.name, item.state, _detail(item), item.trace_id) for item in shown]
        print_table(("item", "state", "detail", "trace"), rows)
    counts = [f"{count:,} {state.replace('_', ' ')}" for state, count in report.counts.items()]
    print_out(", ".join(counts) or if_empty)


def print_problems(report: "JobReport") -> None:
    """Print a job's warnings and its error, if any, to stderr."""
    warn(report.warnings)
    if report.alarm:
        print_err(f"error: {report.alarm.message}")


def print_result(report: "JobReport", if_empty: str, as_json: bool) -> None:
    """Print a job's report as text or JSON, and exit with status 1 unless the job is complete."""
    if as_json:
        result = {"status": report.status, "counts": report.counts, "items": report.items}
        alarm = report.alarm
        error = {"error": {"code": alarm.code, "message": alarm.message}} if alarm else {}
        print_json(result | warnings_as_json(report.warnings) | error)
    elif report.items or not report.alarm:
        print_items(report, if_empty)
    print_problems(report)
    if report.status != "complete":
        raise typer.Exit(1)


def favourite(probabilities: dict[str, float]) -> str:
    """Format the likeliest outcome with its probability, such as "Yes 70%", or else the tie."""
    from foresay.domain.forecast import favourites

    if not probabilities:
        return "none"
    labels = favourites(probabilities)
    name = labels[0][:60] if len(labels) == 1 else f"{len(labels)} outcomes tie at"
    return f"{name} {probabilities[labels[0]]:.0%}"


def _detail(item: "JobItem") -> str:
    likeliest = favourite(item.probabilities) if item.probabilities else ""
    return "; ".join(filter(None, (likeliest, item.detail)))
