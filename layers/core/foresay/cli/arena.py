"""The `foresay arena` command, which forecasts and submits Prophet Arena's open windows."""

from typing import Annotated

import typer

from foresay.cli.common import AsJson, OnStack, open_app, print_err
from foresay.cli.jobs import Workers, print_items, print_problems, print_result, require_keys
from foresay.domain.errors import InputError, KeyRejected

app = typer.Typer(help="Compete in Prophet Arena.")

_NO_WINDOWS = "No window is waiting for a forecast."


@app.command()
def run(
    once: Annotated[bool, typer.Option("--once", help="Make one pass, and stop.")] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="One pass that forecasts, and pays, but submits nothing.")
    ] = False,
    redo_fallbacks: Annotated[
        bool, typer.Option("--redo-fallbacks", help="One pass that retries every fallback now.")
    ] = False,
    variant: Annotated[str | None, typer.Option(help="The served one by default.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="At most this many windows a pass.")] = None,
    interval: Annotated[float, typer.Option(min=1, max=86_400, help="Seconds between passes.")] = 60,
    workers: Workers = 8,
    stack: OnStack = None,
    as_json: AsJson = False,
) -> None:
    """Register, then forecast and submit every open window and the weekly release."""
    from dataclasses import replace

    from foresay.cli.predict import warn_if_keyless
    from foresay.live.job_report import INTERRUPTED
    from foresay.runtime.deadline import Deadline
    from foresay.services.arena import NO_KEY

    foresay, one_pass = open_app(stack), once or dry_run or redo_fallbacks
    named = foresay.variant(variant) if variant else None
    if not foresay.scheduled_jobs.arena.has_key:
        raise InputError(f"ARENA_API_KEY: {NO_KEY}", field="ARENA_API_KEY")
    warn_if_keyless(foresay, variant)
    require_keys(foresay, [named or foresay.served.get(Deadline(60))])
    poller = replace(foresay.scheduled_jobs.poller, redo_fallbacks=redo_fallbacks)
    while True:
        chosen = named or foresay.served.get(Deadline(60))
        report = poller.run(chosen, dry_run=dry_run, limit=limit, workers=workers)
        # Keep polling after a spent quota, which resets by itself. A rejected key does not.
        fatal = report.alarm and report.alarm.code in (KeyRejected.code, INTERRUPTED)
        if one_pass or (report.ended and fatal):
            break
        if as_json:
            print_err(f"{report.status}: {report.counts}")
        elif report.items:
            print_items(report, _NO_WINDOWS)
        print_problems(report)
        try:
            foresay.clock.sleep(interval)
        except KeyboardInterrupt:
            break
    print_result(report, _NO_WINDOWS, as_json)
