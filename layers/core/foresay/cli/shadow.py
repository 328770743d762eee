"""The `foresay shadow` commands, which generate, forecast, resolve and score live test questions."""

from pathlib import Path
from typing import Annotated

import typer

from foresay.cli.common import AsJson, OnStack, open_app, print_json, print_out, print_table
from foresay.cli.jobs import Workers, favourite, print_result, require_keys
from foresay.domain.errors import FieldError
from foresay.storage.outputs import write_file

app = typer.Typer(help="Run the shadow set, and resolve live forecasts.")


@app.command()
def generate(
    source: Annotated[
        list[str] | None,
        typer.Option(help="mlb, nba, nhl, wnba, yahoo or coinbase. Repeatable; all by default."),
    ] = None,
    hours: Annotated[int, typer.Option(min=1, max=168, help="Take games that start this soon.")] = 24,
    stack: OnStack = None,
    as_json: AsJson = False,
) -> None:
    """Add questions on games and prices that have not started."""
    job = open_app(stack).scheduled_jobs.generator.generate(source or (), hours)
    print_result(job, "No new questions.", as_json)


@app.command()
def forecast(
    ids: Annotated[
        list[str] | None, typer.Argument(metavar="[ID]...", help="All that are due by default.")
    ] = None,
    variant: Annotated[
        list[str] | None, typer.Option(help="Repeatable. FORESAY_SHADOW_VARIANTS, else the served one.")
    ] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Only the N questions that start soonest.")] = None,
    workers: Workers = 8,
    stack: OnStack = None,
    as_json: AsJson = False,
) -> None:
    """Forecast each question once with each variant. A late forecast is refused."""
    from foresay.cli.common import warn_if_keyless
    from foresay.live.job_report import JobReport

    foresay, job = open_app(stack), JobReport()
    variants = foresay.shadow_variants(variant or ())
    warn_if_keyless(foresay, variant or foresay.settings.foresay_shadow_variants)
    require_keys(foresay, variants)
    due = foresay.scheduled_jobs.shadow.due(variants, ids or ())
    soonest = set(list(dict.fromkeys(item.fixture.question.id for item in due))[:limit])
    chosen = [item for item in due if item.fixture.question.id in soonest]
    foresay.scheduled_jobs.shadow.forecast(chosen, job, workers)
    print_result(job, "Nothing is waiting for a forecast. `foresay shadow generate` adds questions.", as_json)


@app.command()
def resolve(
    key: Annotated[str | None, typer.Argument(help="To resolve one question by hand: its key or id.")] = None,
    winner: Annotated[list[str] | None, typer.Option(help="An outcome that came true. Repeatable.")] = None,
    no_winner: Annotated[bool, typer.Option("--no-winner", help="No outcome came true.")] = False,
    void: Annotated[bool, typer.Option("--void", help="Never score it.")] = False,
    known_at: Annotated[
        str | None,
        typer.Option(help="When the result became known. Later forecasts do not count. [default: now]"),
    ] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Correct a result entered by hand.")] = False,
    stack: OnStack = None,
    as_json: AsJson = False,
) -> None:
    """Look up the result of every live forecast: the endpoint's, the arena's and the shadow set's."""
    from foresay.domain.times import read_time
    from foresay.live.job_report import JobReport

    n_results = bool(winner) + no_winner + void
    if key is None and (n_results or known_at or replace):
        raise FieldError("key", "name the question to resolve by hand; `foresay shadow list` shows them")
    if key is not None and n_results != 1:
        raise FieldError("winner", "give one of --winner, --no-winner and --void")
    when = read_time(known_at, "known_at").first if known_at else None
    resolver = open_app(stack).scheduled_jobs.resolver
    if key is None:
        job = resolver.run()
    else:
        job = JobReport([resolver.by_hand(key, None if void else winner or (), when, replace=replace)])
    print_result(job, "Nothing is waiting for a result.", as_json)


@app.command("list")
def list_open(
    limit: Annotated[int, typer.Option(min=1, max=10_000)] = 50,
    after: Annotated[str | None, typer.Option(help="Where the last page ended.")] = None,
    stack: OnStack = None,
    as_json: AsJson = False,
) -> None:
    """List the live questions that have a forecast and no result yet, soonest first."""
    page = open_app(stack).live_history.open_events(limit, after)
    if as_json:
        print_json(page)
        return
    rows = [
        (event.key, event.origin, event.horizon and f"{event.horizon:%Y-%m-%d %H:%M}", event.title)
        + (
            "\n".join(
                f"{name}: {last.quantiles or favourite(last.probabilities)}"
                for name, last in event.variants.items()
            ),
        )
        for event in page.events
    ]
    if rows:
        print_table(("key", "from", "decided (UTC)", "question", "forecasts"), rows)
    if page.after:
        print_out(f"For more: --after {page.after}")
    elif not rows:
        print_out("No live question is open.")


@app.command()
def score(
    variant: Annotated[str | None, typer.Option(help="Only this one.")] = None,
    report: Annotated[Path | None, typer.Option(help="Also write the HTML report to this file.")] = None,
    stack: OnStack = None,
    as_json: AsJson = False,
) -> None:
    """Score the shadow set's forecasts, variant by variant. `foresay score live` covers all live ones."""
    from foresay.cli.common import warn
    from foresay.cli.tables import print_report
    from foresay.domain.trace import Origin
    from foresay.live.history.scores import entrants_from
    from foresay.scoring.report import build_report, render_report
    from foresay.storage.outputs import check_writable

    check_writable(report, "report")
    foresay = open_app(stack)
    entrants = entrants_from(foresay.live_history, Origin.SHADOW, variant)
    built = build_report("The shadow set", entrants, status="complete", created_at=foresay.clock.now())
    warn(f"{name}: {warning}" for name, scores in built.variants.items() for warning in scores.warnings)
    if report:
        write_file(report, render_report(built).encode())
    if as_json:
        print_json({"variants": built.variants, "comparisons": built.comparisons})
    else:
        print_report(built)
