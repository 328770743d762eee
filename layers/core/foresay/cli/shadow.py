"""`foresay shadow`."""

from pathlib import Path
from typing import Annotated

import typer

from foresay.cli.common import AsJson, OnStack, open_app, print_json, print_out, print_table
from foresay.cli.passes import Workers, favourite, finish, require_keys
from foresay.domain.errors import InputError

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
    finish(
        open_app(stack).scheduled_jobs.generator.generate(source or (), hours), "No new questions.", as_json
    )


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
    from foresay.cli.predict import notice_default
    from foresay.live.job_report import JobReport

    here, tally = open_app(stack), JobReport()
    variants = here.shadow_variants(variant or ())
    notice_default(here, variant or here.settings.foresay_shadow_variants)
    require_keys(here, variants)
    turns = here.scheduled_jobs.shadow.due(variants, ids or ())
    soonest = set(list(dict.fromkeys(turn.fixture.question.id for turn in turns))[:limit])
    here.scheduled_jobs.shadow.forecast(
        [turn for turn in turns if turn.fixture.question.id in soonest], tally, workers
    )
    finish(tally, "Nothing is waiting for a forecast. `foresay shadow generate` adds questions.", as_json)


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

    verdicts = bool(winner) + no_winner + void
    if key is None and (verdicts or known_at or replace):
        raise InputError(
            "key: name the question to resolve by hand; `foresay shadow list` shows them", field="key"
        )
    if key is not None and verdicts != 1:
        raise InputError("winner: give one of --winner, --no-winner and --void", field="winner")
    when = read_time(known_at, "known_at").first if known_at else None
    resolver = open_app(stack).scheduled_jobs.resolver
    if key is None:
        tally = resolver.run()
    else:
        tally = JobReport([resolver.by_hand(key, None if void else winner or (), when, replace=replace)])
    finish(tally, "Nothing is waiting for a result.", as_json)


@app.command("list")
def list_open(
    limit: Annotated[int, typer.Option(min=1, max=10_000)] = 50,
    after: Annotated[str | None, typer.Option(help="Where the last page ended.")] = None,
    stack: OnStack = None,
    as_json: AsJson = False,
) -> None:
    """The live questions that have a forecast and no result yet, soonest first."""
    page = open_app(stack).live_history.open_events(limit, after)
    if as_json:
        print_json(page)
        return
    rows = [
        (event.key, event.origin, event.horizon and f"{event.horizon:%Y-%m-%d %H:%M}", event.title)
        + ("\n".join(f"{name}: {favourite(last.probabilities)}" for name, last in event.variants.items()),)
        for event in page.events
    ]
    if rows:
        print_table(("key", "from", "decided (UTC)", "question", "forecasts"), rows)
    if page.after or not rows:
        print_out(f"For more: --after {page.after}" if page.after else "No live question is open.")


@app.command()
def score(
    variant: Annotated[str | None, typer.Option(help="Only this one.")] = None,
    report: Annotated[Path | None, typer.Option(help="Also write the HTML report to this file.")] = None,
    stack: OnStack = None,
    as_json: AsJson = False,
) -> None:
    """Score the shadow set's forecasts, variant by variant. `foresay score live` covers all live ones."""
    from foresay.cli.common import check_writable, warn, write_file
    from foresay.cli.tables import print_report
    from foresay.domain.trace import Origin
    from foresay.live.history.scores import entrants_from
    from foresay.scoring.page import render_report
    from foresay.scoring.report import build_report

    check_writable(report, "report")
    here = open_app(stack)
    entrants = entrants_from(here.live_history, Origin.SHADOW, variant)
    built = build_report("The shadow set", entrants, status="complete", created_at=here.clock.now())
    warn(f"{name}: {warning}" for name, scores in built.variants.items() for warning in scores.warnings)
    if report:
        write_file(report, render_report(built).encode())
    if as_json:
        print_json({"variants": built.variants, "comparisons": built.comparisons})
    else:
        print_report(built)
