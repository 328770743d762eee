"""The `foresay metaculus` command, which forecasts a tournament's open questions and sends the forecasts."""

from contextlib import ExitStack
from dataclasses import replace
from datetime import timedelta
from typing import Annotated

import typer

from foresay.cli.common import AsJson, OnStack, open_app
from foresay.cli.jobs import Workers, make_passes, require_keys
from foresay.domain.errors import FieldError, InputError

app = typer.Typer(help="Compete in Metaculus's tournaments.")
_COLLECT_EVERY = timedelta(hours=1)


@app.command()
def run(
    tournament: Annotated[
        list[str], typer.Option(help="A slug, such as bot-testing-area, or an id. May be repeated.")
    ],
    variant: Annotated[str | None, typer.Option(help="The served one by default.")] = None,
    once: Annotated[bool, typer.Option("--once", help="Make one pass, and stop.")] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="One pass that forecasts, and pays, but sends nothing.")
    ] = False,
    again_after_days: Annotated[
        float | None, typer.Option(min=0.01, max=1000, help="Forecast again when ours is this old.")
    ] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="At most this many questions a pass.")] = None,
    interval: Annotated[float, typer.Option(min=1, max=86_400, help="Seconds between passes.")] = 300,
    workers: Workers = 8,
    stack: OnStack = None,
    as_json: AsJson = False,
) -> None:
    """Forecast each open question once, send it with a private comment, and collect the results."""
    from filelock import FileLock, Timeout

    from foresay.cli.common import warn_if_keyless
    from foresay.domain.records import digest
    from foresay.live.job_report import JobReport
    from foresay.runtime.deadline import Deadline
    from foresay.services.metaculus import NO_TOKEN, TOKEN

    foresay = open_app(stack)
    named, jobs = foresay.variant(variant) if variant else None, foresay.scheduled_jobs.tournaments
    if not jobs.site.token:
        raise InputError(f"{TOKEN} {NO_TOKEN}", field=TOKEN)
    warn_if_keyless(foresay, variant)
    require_keys(foresay, [named or foresay.served.get(Deadline(60))])
    again_after, collect_at = (
        timedelta(days=again_after_days) if again_after_days else None,
        foresay.clock.now(),
    )
    # With the locks below, whatever is still leased in a local store was left by a process that was killed.
    jobs = replace(jobs, loop=replace(jobs.loop, alone=not stack))

    def make_pass() -> JobReport:
        nonlocal collect_at
        report = JobReport()
        due = jobs.due(tournament, again_after, report)[:limit]
        jobs.answer(due, named or foresay.served.get(Deadline(60)), report, workers, dry_run=dry_run)
        if foresay.clock.now() >= collect_at:
            collect_at = foresay.clock.now() + _COLLECT_EVERY
            jobs.collect(tournament, report)
        return report

    with ExitStack() as locks:
        for name in set(tournament):
            try:
                locks.enter_context(
                    FileLock(foresay.home / "locks" / f"metaculus-{digest(name)}.lock", timeout=0)
                )
            except Timeout:
                raise FieldError("tournament", f"another process is already serving {name}") from None
        make_passes(
            make_pass,
            None if once or dry_run else interval,
            foresay,
            "No question is waiting for a forecast.",
            as_json,
        )
