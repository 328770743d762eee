"""The choices that a user can make about how files are read, and what they do with a row that is bad.

Bad rows are collected until the end of their file, so that one does not hide the others.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from foresay.datasets.files import located
from foresay.domain.errors import FieldError, InputError
from foresay.domain.fields import ALIASES, field_named
from foresay.domain.phrase import Phrase, flag
from foresay.domain.text import clip

MOST_LISTED = 20
SKIPPED = "bad rows, skipped"
"""The reason under which a dataset's `left_out` counts them."""


class NeedsOptionError(InputError):
    """No row of a file can be read until the user settles something about it, as the advice says."""


@dataclass(frozen=True, slots=True)
class ReadOptions:
    """Says how to read a user's files. By default everything is detected."""

    encoding: str | None = None
    """The encoding of text files, such as "cp1250"."""
    warn: Callable[[str], None] | None = None
    """Receives each warning about how a file was read. Without it, a dataset keeps them in `warnings`."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """Maps our name for a column or key to the file's own: `{"title": "Frage"}`. "" leaves it unread."""
    day_first: bool | None = None
    """Whether 03/04/2026 is in April (True) or in March (False). With None, its column decides."""
    on_columns: Callable[[Mapping[str, str | None]], None] | None = None
    """Receives a file's columns or keys, each with the field that it became, or None if it was not read."""
    skip_bad_rows: bool = False
    """Whether to go on without the rows that cannot be read."""
    on_skipped: Callable[[int], None] | None = None
    """Receives the number of rows that were skipped in a file."""
    rows: dict[str, InputError | None] | None = None
    """The rows of the file that is being read, each with its error if it has one. `bad_rows` keeps it."""

    def __post_init__(self) -> None:
        try:
            "a".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise FieldError(
                "encoding", f"{self.encoding!r} is not a text encoding such as utf-8 or cp1250"
            ) from None
        chosen: dict[str, str] = {}
        for typed, theirs in self.columns.items():
            ours = field_named(typed)
            if not ours:
                raise column_error(f"{typed[:80]!r} is not one of {', '.join(ALIASES)}")
            if chosen.setdefault(ours, theirs) != theirs:
                raise column_error(f"{ours} is given twice")
        object.__setattr__(self, "columns", chosen)


def column_error(problem: str) -> InputError:
    """Build the error for a bad choice of columns, which the command line gives one at a time."""
    return InputError(flag("column", "column") + f": {problem}", field="columns")


DEFAULT_OPTIONS = ReadOptions()


@contextmanager
def reading(name: str, options: ReadOptions) -> Iterator[ReadOptions]:
    """Give the options for reading one file. At the end, refuse its bad rows or report them as skipped."""
    rows: dict[str, InputError | None] = {}
    with located(name):
        yield replace(options, rows=rows)
    errors = [error for error in rows.values() if error]
    if not errors:
        return
    listed = [clip(str(error), 500) for error in errors[:MOST_LISTED]]
    listed += [f"and {len(errors) - MOST_LISTED:,} more"] * (len(errors) > MOST_LISTED)
    problem = Phrase(f"{len(errors):,} rows are bad:", *("\n  " + line for line in listed))
    problem = Phrase(listed[0]) if len(errors) == 1 else problem
    if len(errors) == len(rows):
        raise InputError(f"{name}: " + problem, field=errors[0].field)
    if not options.skip_bad_rows:
        advice = f"to go on without {'them' if len(errors) > 1 else 'that row'}, give " + flag(
            "skip_bad_rows"
        )
        raise InputError(f"{name}: " + problem, field=errors[0].field, advice=advice)
    if options.warn:
        for line in listed:
            options.warn(f"{name}: skipped {line}")
    if options.on_skipped:
        options.on_skipped(len(errors))


@contextmanager
def one_row(place: str, options: ReadOptions) -> Iterator[None]:
    """Read one row. Within `reading`, an input error is kept for the end, and the rest of the block is
    skipped."""
    try:
        with located(place):
            yield
    except InputError as error:
        if options.rows is None or isinstance(error, NeedsOptionError):
            raise
        options.rows[place] = InputError(str(error), field=error.field)
    else:
        if options.rows is not None:
            options.rows.setdefault(place, None)


def skipped_note(count: int) -> list[str]:
    """Return the warning that goes with a result for which some rows were skipped."""
    return [f"Bad rows that were skipped: {count:,}."] if count else []
