"""The `foresay doctor` command, which reports what is missing from a setup."""

from typing import Annotated

import typer

from foresay.cli.common import AsJson, OnStack, open_app, print_json, print_table


def doctor(
    stack: OnStack = None,
    aws: Annotated[bool, typer.Option("--aws", help="Also check that these credentials can deploy.")] = False,
    live: Annotated[
        bool, typer.Option("--live", help="Also make one real, cheap call to each configured service.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Say which keys, services and permissions are missing, and what to do. Only --live spends money."""
    from foresay.cli import checks

    app = open_app()
    results = checks.check_machine(app)
    if live:
        from foresay.cli import live_checks

        results += live_checks.check_services(app)
    if aws or stack:
        from foresay.cli import aws_checks

        results += aws_checks.check_account(app, stack)
    healthy = all(check.state != checks.BROKEN for check in results)
    if as_json:
        print_json({"ok": healthy, "checks": results})
    else:
        print_table(("check", "state", "what to do"), [(c.name, c.state, c.advice) for c in results])
    raise typer.Exit(0 if healthy else 1)
