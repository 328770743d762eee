"""Holds the options and output helpers that commands share. Results go to stdout, and the rest to stderr."""

import inspect
import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from functools import cache, wraps
from typing import TYPE_CHECKING, Annotated, Any, TextIO

import typer

from foresay.datasets.options import DEFAULT_OPTIONS, ReadOptions
from foresay.domain.errors import InputError

if TYPE_CHECKING:
    from foresay.wiring import App


AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
OnStack = Annotated[str | None, typer.Option("--stack", help="Work on this deployed stack instead of here.")]
Encoding = Annotated[
    str | None, typer.Option(help="The encoding of the text files read, such as cp1250. [default: detected]")
]
Columns = Annotated[
    list[str] | None,
    typer.Option("--column", metavar="OURS=THEIRS", help="Say which column is which, as in title=Frage."),
]
DayFirst = Annotated[bool, typer.Option("--day-first", help="Read 03/04/2026 in a table as 3 April.")]
MonthFirst = Annotated[bool, typer.Option("--month-first", help="Read 03/04/2026 in a table as March 4.")]

SkipBadRows = Annotated[
    bool, typer.Option("--skip-bad-rows", help="Go on without the rows that cannot be read.")
]
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def read_options(
    encoding: Encoding = None,
    columns: Columns = None,
    day_first: DayFirst = False,
    month_first: MonthFirst = False,
    skip_bad_rows: SkipBadRows = False,
) -> ReadOptions:
    """Build `ReadOptions` from its flags. Each warning about a file is printed once."""
    if day_first and month_first:
        raise InputError("give either --day-first or --month-first", field="day_first")
    named: dict[str, str] = {}
    for typed in columns or ():
        ours, equals, theirs = (part.strip() for part in typed.partition("="))
        if not (ours and equals) or named.setdefault(ours, theirs) != theirs:
            message = f"--column: {typed[:80]!r} should be OURS=THEIRS, such as title=Frage, once for each"
            raise InputError(message, field="columns")
    order = day_first if day_first or month_first else None
    return ReadOptions(encoding, cache(lambda line: warn([line])), named, order, skip_bad_rows=skip_bad_rows)


def reads_files(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the flags that say how to read files, in place of its parameter `reading`."""
    flags = inspect.signature(read_options).parameters
    own = inspect.signature(command).parameters.values()
    shown = [new for old in own for new in (flags.values() if old.name == "reading" else [old])]

    @wraps(command)
    def with_flags(**given: Any) -> None:
        reading = read_options(**{name: given.pop(name) for name in flags})
        command(**given, reading=reading)

    with_flags.__annotations__ = {each.name: each.annotation for each in shown}
    with_flags.__signature__ = inspect.Signature(shown)  # type: ignore[attr-defined]
    return with_flags


def open_app(stack: str | None = None, options: ReadOptions = DEFAULT_OPTIONS) -> "App":
    """Build the `App` for this machine, or for a deployed stack if one is named."""
    # Imported late, so that `--help` loads none of the forecasting code.
    from foresay import wiring

    return wiring.open_app(stack, options)


def has_no_subcommand(context: typer.Context) -> bool:
    """Say whether a command group was typed with no subcommand.

    The group's own options apply only then, so giving them before a subcommand is an error.
    """
    if context.invoked_subcommand and any(context.params.values()):
        raise InputError(f"put --stack and --json after `{context.invoked_subcommand}`")
    return not context.invoked_subcommand


_json_out: list[TextIO] = []


@contextmanager
def only_json_on_stdout() -> Iterator[None]:
    """Send all that is printed to stderr, such as a forecaster's own lines, except by `print_json`."""
    _json_out.append(sys.stdout)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        _json_out.pop()


def print_json(value: object) -> None:
    """Print a value to stdout as one line of JSON."""
    from foresay.domain.records import to_jsonable

    print_encoded(json.dumps(to_jsonable(value), allow_nan=False))


def print_encoded(line: str | bytes) -> None:
    """Print JSON that is already encoded to stdout."""
    typer.echo(line, file=_json_out[-1] if _json_out else None)


def print_out(text: str) -> None:
    """Print text to stdout, without any terminal control codes that a title or a reply may hold."""
    typer.echo(_CONTROL.sub("", text))


def print_err(text: str) -> None:
    """Print text to stderr, without terminal control codes."""
    typer.echo(_CONTROL.sub("", text), err=True)


def warn(warnings: Iterable[str]) -> None:
    """Print each distinct warning to stderr."""
    for warning in dict.fromkeys(warnings):
        print_err(f"warning: {warning}")


def warn_if_keyless(app: "App", chosen: object) -> None:
    """Tell the user when no variant was chosen and, for lack of a model key, `baseline` is used."""
    from foresay.domain.diagnosis import NO_MODEL_KEY

    if not chosen and not app.settings.foresay_variant and app.names.default_variant() == "baseline":
        print_err(NO_MODEL_KEY)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print a table to stdout, showing None as "-"."""
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    table = Table(
        *(Column(heading, overflow="fold") for heading in headings), box=box.SIMPLE_HEAD, show_edge=False
    )
    for row in rows:
        table.add_row(*(Text(_CONTROL.sub("", "-" if cell is None else str(cell))) for cell in row))
    Console(width=None if sys.stdout.isatty() else 200).print(table)
