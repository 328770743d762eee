"""The `foresay arena` command, which forecasts and submits Prophet Arena's open windows."""

from typing import Annotated

import typer

from foresay.cli.common import AsJson, OnStack, open_app
from foresay.cli.jobs import Workers, make_passes, require_keys
from foresay.domain.errors import FieldError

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

    from foresay.cli.common import warn_if_keyless
    from foresay.live.job_report import JobReport
    from foresay.runtime.deadline import Deadline
    from foresay.services.arena import NO_KEY

    foresay, one_pass = open_app(stack), once or dry_run or redo_fallbacks
    named = foresay.variant(variant) if variant else None
    if not foresay.scheduled_jobs.arena.has_key:
        raise FieldError("ARENA_API_KEY", NO_KEY)
    warn_if_keyless(foresay, variant)
    require_keys(foresay, [named or foresay.served.get(Deadline(60))])
    poller = replace(foresay.scheduled_jobs.poller, redo_fallbacks=redo_fallbacks)

    def make_pass() -> JobReport:
        chosen = named or foresay.served.get(Deadline(60))
        return poller.run(chosen, dry_run=dry_run, limit=limit, workers=workers)

    make_passes(make_pass, None if one_pass else interval, foresay, _NO_WINDOWS, as_json)
