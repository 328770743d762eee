"""The commands that pack a study, reproduce one, and clean up."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from foresay.cli.common import AsJson, OnStack, open_app, print_err, print_json, print_out, warn

if TYPE_CHECKING:
    from foresay.studies.housekeeping import Removal
    from foresay.wiring import App

Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]
Replies = Annotated[
    bool, typer.Option("--replies", help="Also remove paid replies and searches that no run uses.")
]


def pack(
    run_id: str,
    out: Annotated[Path | None, typer.Option(help="The file to write. [default: RUN.zip]")] = None,
    without_text: Annotated[
        bool,
        typer.Option(
            "--without-text", help="Leave out replies and sources. It can then be scored, but not rerun."
        ),
    ] = False,
    stack: OnStack = None,
    as_json: AsJson = False,
) -> None:
    """Write a run as one file, which anyone can check with `foresay reproduce`."""
    from foresay.api.studies import pack_run

    made = pack_run(open_app(stack), run_id, out or Path(f"{run_id}.zip"), with_text=not without_text)
    warn(made["warnings"])
    if as_json:
        print_json(made)
    else:
        print_out(
            f"Wrote {made['file']} ({made['bytes'] / 1e6:,.1f} MB): the questions, {made['n_forecasts']:,}"
            f" forecasts and their scores,"
            f" {made['n_replies']:,} replies, {made['n_sources']:,} sources, and"
            f" {', '.join(made['code']) or 'no code'}."
        )


def reproduce(
    file: Annotated[Path, typer.Argument(help="A file from `foresay runs pack`.")],
    trust_code: Annotated[
        bool, typer.Option("--trust-code", help="Run the forecasters that it holds.")
    ] = False,
    keep: Annotated[
        bool, typer.Option("--import", help="If it is the same, add its run to your store.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Rerun a packed study with no key, network or spending, and say whether it is the same."""
    from foresay.studies import reproducing
    from foresay.studies.archive import open_pack

    with open_pack(file) as packed:
        result = reproducing.reproduce(packed, trust_code=trust_code)
        if keep and result.same:
            reproducing.import_run(packed, open_app())
    warn(result.warnings)
    if as_json:
        print_json(result)
    elif result.same:
        print_out(
            f"same: {result.n_rerun:,} of {result.n_forecasts:,} forecasts were made again, and all were"
            f" scored again"
        )
    else:
        print_out(f"not the same: {result.n_different:,} differences. The first are:")
        for each in result.differences:
            print_out(f"- {each.variant}{f', {each.id}' if each.id else ''}: {each.what}")
    raise typer.Exit(0 if result.same else 1)


def delete(
    run_id: str, replies: Replies = False, yes: Yes = False, stack: OnStack = None, as_json: AsJson = False
) -> None:
    """Delete a run with its forecasts and traces. What it spent stays in the ledger."""
    from foresay.studies.housekeeping import run_removal

    app = open_app(stack)
    _remove(lambda: run_removal(run_id, app, with_paid=replies), app, yes, as_json)


def prune(replies: Replies = False, yes: Yes = False, stack: OnStack = None, as_json: AsJson = False) -> None:
    """Remove the stored pages, prices and series that no run uses."""
    from foresay.studies.housekeeping import pruning

    app = open_app(stack)
    _remove(lambda: pruning(app, with_paid=replies), app, yes, as_json)


def _remove(plan: "Callable[[], Removal]", app: "App", yes: bool, as_json: bool) -> None:
    removal = plan()
    if removal.counts and not yes:
        print_err(f"This removes {removal.describe()}. Go on? [y/N]")
        yes = sys.stdin.readline().strip().lower() in ("y", "yes")
        # A run may have begun while the question waited.
        removal = plan() if yes else removal
    if yes and removal.counts:
        removal.carry_out(app.store)
        app.store.table.compact()
    declined = bool(removal.counts) and not yes
    if as_json:
        print_json({"removed": not declined, "counts": removal.counts, "bytes": removal.bytes})
    else:
        print_out(
            "Nothing was removed. --yes goes on without asking."
            if declined
            else f"Removed {removal.describe()}."
        )
    raise typer.Exit(int(declined))
