"""Collects the rows of a file that cannot be read, so that one does not hide the others."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from pydantic import ValidationError

from foresay.datasets.files import located
from foresay.datasets.options import DEFAULT_OPTIONS, NeedsOptionError, ReadOptions
from foresay.domain.errors import InputError
from foresay.domain.event import as_input_error
from foresay.domain.phrase import Phrase, flag
from foresay.domain.text import clip

MOST_LISTED = 20
SKIPPED = "bad rows, skipped"
"""The reason under which a dataset's `left_out` counts them."""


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
def one_row(place: str, options: ReadOptions = DEFAULT_OPTIONS) -> Iterator[None]:
    """Read one row. Within `reading`, an input error is kept for the end, and ends only this block."""
    try:
        yield
    except (InputError, ValidationError) as raised:
        error = as_input_error(raised) if isinstance(raised, ValidationError) else raised
        # A forecast of several rows is placed by its first, unless the one at fault has been named.
        if not error.has_its_row:
            error.at(place).has_its_row = True
        if options.rows is None or isinstance(error, NeedsOptionError):
            raise error from None
        options.rows[place] = InputError(str(error), field=error.field)
    else:
        if options.rows is not None:
            options.rows.setdefault(place, None)


def skipped_note(count: int) -> list[str]:
    """Return the warning that goes with a result for which some rows were skipped."""
    return [f"Bad rows that were skipped: {count:,}."] if count else []
