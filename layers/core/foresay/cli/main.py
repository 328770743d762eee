"""Assemble the `foresay` command, and turn errors into exit statuses."""

import gc
import io
import json
import sys
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import cache
from typing import Annotated

import typer

from foresay.cli import (
    arena,
    calibrate,
    corpus,
    datasets,
    demo,
    doctor,
    metaculus,
    predict,
    probe,
    running,
    runs,
    score,
    serve,
    shadow,
    studies,
    traces,
    trade,
    variants,
)
from foresay.cli.common import only_json_on_stdout, print_err
from foresay.domain.errors import ForesayError, InputError
from foresay.version import __version__

app = typer.Typer(
    help="A harness for forecasting studies whose backtests can be believed.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    invoke_without_command=True,
)
for command in (
    *(demo.demo, predict.predict, running.replay, running.forecast, score.score, score.compare, score.export),
    *(
        serve.serve,
        calibrate.calibrate,
        probe.probe,
        trade.trade,
        doctor.doctor,
        studies.reproduce,
        studies.prune,
    ),
):
    # Without short_help, Typer truncates each description in the list of commands.
    app.command(short_help=command.__doc__)(command)
for name, group in (
    *(("runs", runs), ("traces", traces), ("datasets", datasets), ("corpus", corpus), ("variants", variants)),
    *(("arena", arena), ("metaculus", metaculus), ("shadow", shadow)),
):
    app.add_typer(group.app, name=name)


@app.callback()
def root(context: typer.Context, version: Annotated[bool, typer.Option("--version")] = False) -> None:
    if version or not context.invoked_subcommand:
        typer.echo(f"foresay {__version__}" if version else context.get_help())
        raise typer.Exit


@cache
def _command() -> Callable[..., int | None]:
    """Build the command once. Calling `app` would read every subcommand's options again each time."""
    return typer.main.get_command(app)


def run(arguments: Sequence[str]) -> int:
    """Run one command and return its exit status: 0 done, 1 incomplete or failed, 2 bad input."""
    try:
        with only_json_on_stdout() if "--json" in arguments else nullcontext():
            return _command()(list(arguments), prog_name="foresay", standalone_mode=False) or 0
    except ForesayError as error:
        code, message = error.code, str(error)
        status = 2 if isinstance(error, InputError) else 1
    except OSError as error:
        code, message, status = "failed", str(error), 1
    except Exception as error:
        # Typer does not export the classes of its usage errors, so they are recognised by this method.
        format_message = getattr(error, "format_message", None)
        if not format_message:
            raise
        code, message, status = InputError.code, f"{format_message()} See --help.", 2
    if "--json" in arguments:
        typer.echo(json.dumps({"error": {"code": code, "message": message}}))
    print_err(f"error: {message}")
    return status


def main() -> None:
    """Run the command given on the command line, and exit with its status."""
    # Collect garbage less often: imports and datasets create many long-lived objects.
    gc.set_threshold(200_000, 50)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A title may hold letters that the terminal's encoding lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    status = run(sys.argv[1:])
    # Skip the collection at exit, which would walk every object that the imports made.
    gc.freeze()
    sys.exit(status)
